use mimo_core::SpaceTimeCode;

use crate::MAX_FRAME_SAMPLES;

/// An invalid link parameter or frame.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of its range.
    #[error("`{name}` must be from {min} to {max}, got {value}")]
    Range {
        /// The parameter's scenario key.
        name: &'static str,
        /// Its value.
        value: f64,
        /// The minimum.
        min: f64,
        /// The maximum.
        max: f64,
    },
    /// Neither payload nor pilots.
    #[error("`symbols` must be at least 1 on a link without pilots, got 0")]
    EmptyFrame,
    /// More than [`MAX_FRAME_SAMPLES`].
    #[error(
        "`symbols` gives {antennas} antennas × {samples} samples; a frame holds at most {MAX_FRAME_SAMPLES}"
    )]
    LargeFrame {
        /// The larger of the transmit and receive antenna counts.
        antennas: usize,
        /// The samples per antenna.
        samples: usize,
    },
    /// The payload does not have one row per transmit antenna.
    #[error("`payload` must have {expected} rows, one per transmit antenna, got {actual}")]
    Streams {
        /// The transmit antennas.
        expected: usize,
        /// The payload's rows.
        actual: usize,
    },
    /// The pilot book is invalid.
    #[error("`pilots`: {0}")]
    Pilots(pilot_sync::Error),
    /// The pilot book has too few sequences for the antennas.
    #[error("`tx_antennas` = {antennas} needs {required} sequences, but `pilots` has {sequences}")]
    TooFewSequences {
        /// The transmit antennas.
        antennas: usize,
        /// The number of sequences that the assignment requires.
        required: usize,
        /// The book's sequences.
        sequences: usize,
    },
    /// A pilot power is set without pilots.
    #[error("`pilot_power_db` needs `pilots`")]
    PowerWithoutPilots,
    /// A delay is set at one sample per symbol.
    #[error("`delay_symbols` and `delay_spread_symbols` need pulses: set `sps` above 1")]
    DelayWithoutPulses,
    /// The FFT size is not a power of two.
    #[error("`ofdm_fft_size` must be a power of two, got {0}")]
    FftSize(usize),
    /// A key is set without the key that it depends on.
    #[error("`{key}` needs {required}")]
    MissingKey {
        /// The key that is set.
        key: &'static str,
        /// The missing key, or the alternatives.
        required: &'static str,
    },
    /// Two keys that exclude each other are both set.
    #[error("`{0}` and `{1}` both scale the delays: set only one")]
    ConflictingKeys(&'static str, &'static str),
    /// `delay_profile` is neither a name nor a valid list of taps.
    #[error("`delay_profile` = {value:?}: {message}")]
    DelayProfile {
        /// The key's value.
        value: String,
        /// The requirement that it violates.
        message: String,
    },
    /// The space-time code needs more antennas than the transmitter has.
    #[error("`space_time_code` = \"{code}\" needs `{key}` of at least {}, got {actual}", code.antenna_count())]
    TooFewAntennas {
        /// The code.
        code: SpaceTimeCode,
        /// The key of the antenna count.
        key: &'static str,
        /// Its value.
        actual: usize,
    },
    /// The method cannot model an impairment of this link.
    #[error("`{method}` does not support a link with `{key}`; use `simulate`")]
    UnsupportedImpairment {
        /// The method.
        method: &'static str,
        /// The impairment's key.
        key: &'static str,
    },
    /// No constant matrix describes the frame; see [`GroundTruth::flat_channel`](crate::GroundTruth::flat_channel).
    #[error("with `{0}` the frame is not y = G x + n, so no channel matrix G describes it")]
    NoFlatChannel(&'static str),
    /// The pulse is invalid.
    #[error(transparent)]
    Pulse(#[from] pilot_sync::PulseError),
    /// A channel is invalid.
    #[error(transparent)]
    Channel(#[from] mimo_channel::Error),
}
