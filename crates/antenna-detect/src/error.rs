use crate::Method;
use crate::limits::MAX_HML_ANTENNAS;

/// An invalid setting or frame.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No method has this name.
    #[error("unknown method {0:?}; choose from {names}", names = Method::ALL.map(Method::name).join(", "))]
    UnknownMethod(String),
    /// The noise variance is not a positive number.
    #[error("`noise_var` must be above 0 and finite, got {0}")]
    NoiseVar(f64),
    /// The false-alarm probability is out of range.
    #[error("the false-alarm probability (pfa) must be from 1e-9 to 0.5, got {0}")]
    FalseAlarms(f64),
    /// The method cannot work without the noise level.
    #[error("the {0} method needs the noise variance, `noise_var`, with these pilots")]
    NeedsNoiseVar(Method),
    /// The method is incompatible with the pilots' layout or the timing.
    #[error("the {method} method needs {requirement}")]
    IncompatibleConfig {
        /// The method.
        method: Method,
        /// What it needs.
        requirement: &'static str,
    },
    /// The number of antennas is out of range for HML.
    #[error(
        "hml fits 1 to {MAX_HML_ANTENNAS} antennas, and no more than there are sequences, got {0}"
    )]
    HmlAntennas(usize),
    /// A test has no degrees of freedom.
    #[error(
        "a test of {tx} transmit antennas against one needs two or more, a receive antenna and enough pilots"
    )]
    NoTest {
        /// The transmit antennas under the MIMO hypothesis.
        tx: usize,
    },
    /// The channel does not match the payload.
    #[error(
        "the channel must be finite and not zero, with a row for each of the {0} receive antennas"
    )]
    Channel(usize),
    /// There are too many combinations of symbols to search.
    #[error(
        "{streams} streams of {points} points are more than the 2^24 combinations that recovery searches"
    )]
    SearchTooLarge {
        /// The number of streams.
        streams: usize,
        /// The points of the constellation.
        points: usize,
    },
    /// The pilots or the frame are unusable.
    #[error(transparent)]
    Pilots(#[from] pilot_sync::Error),
}
