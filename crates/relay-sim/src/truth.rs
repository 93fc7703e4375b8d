use mimo_core::{Matrix, SpaceTimeCode, to_db};

use crate::Error;

/// An index into the pilot book for each transmit antenna. It dereferences to a slice.
pub type Sequences = smallvec::SmallVec<usize, 16>;

/// The ground truth of a frame. On a flat, static link its payload is y = G x + n at the symbol
/// rate, where x has unit mean power on each transmit antenna.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GroundTruth {
    /// G: receive antennas × transmit antennas. On a link that is not flat and static, it is only
    /// the response at the carrier frequency and the first sample, with ideal hardware. A receiver
    /// that is given the channel should get it from [`Self::flat_channel`].
    pub channel: Matrix,
    /// E\[n nᴴ\], impulses included.
    pub noise_covariance: Matrix,
    /// The pilot sequence that each transmit antenna sent; empty without pilots.
    pub sequences: Sequences,
    /// From the frame's first sample to the centre of the first pulse, at the channel's mean delay;
    /// 0 at one sample per symbol.
    pub delay_symbols: f64,
    /// The payload's space-time code.
    pub space_time_code: SpaceTimeCode,
    /// The row of the code matrix at which the payload starts.
    pub first_code_slot: usize,
    /// The first scenario key that invalidates y = G x + n.
    pub(crate) non_flat_key: Option<&'static str>,
    /// The SNR measured on the samples, where G does not determine it.
    pub(crate) measured_snr: Option<f64>,
}

impl GroundTruth {
    #[inline(always)]
    pub(crate) fn new(channel: Matrix, noise_covariance: Matrix) -> Self {
        Self {
            channel,
            noise_covariance,
            sequences: Sequences::new(),
            delay_symbols: 0.0,
            space_time_code: SpaceTimeCode::None,
            first_code_slot: 0,
            non_flat_key: None,
            measured_snr: None,
        }
    }

    /// The number of antennas that transmit.
    pub fn tx_antennas(&self) -> usize {
        self.channel.cols()
    }

    /// G, for a receiver that is given the channel.
    ///
    /// # Errors
    /// [`Error::NoFlatChannel`], which names the key, if multipath, Doppler, an offset or a hardware
    /// impairment makes y = G x + n false.
    pub fn flat_channel(&self) -> Result<&Matrix, Error> {
        self.non_flat_key.map_or(Ok(&self.channel), |key| Err(Error::NoFlatChannel(key)))
    }

    /// The ratio of signal power to noise power in this frame, after fading. Every path, and any
    /// distortion, counts as signal.
    pub fn received_snr_db(&self) -> f64 {
        let flat_snr = || self.channel.norm_sqr() / self.noise_covariance.trace().re;
        to_db(self.measured_snr.unwrap_or_else(flat_snr))
    }
}
