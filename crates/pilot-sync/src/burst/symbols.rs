//! A synchronised burst.

use mimo_core::Frame;

use crate::Error;

/// A burst at one sample per symbol.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Burst {
    /// From the frame's first sample to the centre of the first pilot pulse.
    pub delay_symbols: f64,
    /// The carrier offset that was removed, in cycles per symbol.
    pub carrier_offset: f64,
    /// The roll-off of the matched filter; `None` for a frame of symbols.
    pub rolloff: Option<f64>,
    /// The pilots.
    pub pilots: Frame,
    /// What follows the pilots, until the frame ends or the power falls to the noise's.
    pub payload: Frame,
    /// The noise just before the pilots, after the matched filter.
    pub leading_noise: Frame,
    /// The evidence for being pilots, in nats, that noise gains from the search over delays and
    /// offsets.
    pub search_penalty: f64,
}

impl Burst {
    /// The pilots of several bursts as one frame, each burst adding its antennas.
    ///
    /// # Errors
    /// If there are no bursts, or their pilots do not form equal rows.
    pub fn stacked_pilots(bursts: &[Self]) -> Result<Frame, Error> {
        let samples = bursts.iter().flat_map(|burst| burst.pilots.as_slice()).copied().collect();
        Ok(Frame::new(samples, bursts.iter().map(|burst| burst.pilots.antennas()).sum())?)
    }
}
