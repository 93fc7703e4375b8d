//! The departures from a flat, static channel that a fit had to model.

use mimo_dsp::receiver_offsets::ReceiverOffsets;
use serde::Serialize;

/// The impairments of one signal. A field is `None` or empty where none was found.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Impairments {
    /// The RMS delay spread of the symbol-rate channel, in symbols.
    pub delay_spread_symbols: Option<f64>,
    /// The RMS Doppler spread around the carrier, in cycles per symbol.
    pub doppler_spread: Option<f64>,
    /// The power of the I/Q image relative to the signal.
    pub iq_image_db: Option<f64>,
    /// The fraction of samples that were replaced as impulses.
    pub impulse_fraction: Option<f64>,
    /// Each receiver's delay relative to the strongest one, in symbols.
    pub receiver_delays: Option<Vec<f64>>,
    /// Each receiver's frequency offset relative to the strongest one, in cycles per symbol.
    pub receiver_frequency_offsets: Option<Vec<f64>>,
}

impl Impairments {
    /// Receivers with these `offsets`, in symbols and cycles per symbol.
    pub fn from_receiver_offsets(offsets: &ReceiverOffsets) -> Self {
        let unless_zero =
            |values: &[f64]| values.iter().any(|&v| v != 0.0).then(|| values.to_vec());
        Self {
            receiver_delays: unless_zero(&offsets.delays),
            receiver_frequency_offsets: unless_zero(&offsets.frequencies),
            ..Self::default()
        }
    }

    /// Whether the flat, static model sufficed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Keeps the larger of each magnitude, and the first receiver offsets.
    pub fn merge(self, other: Self) -> Self {
        let max = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::max);
        Self {
            delay_spread_symbols: max(self.delay_spread_symbols, other.delay_spread_symbols),
            doppler_spread: max(self.doppler_spread, other.doppler_spread),
            iq_image_db: max(self.iq_image_db, other.iq_image_db),
            impulse_fraction: max(self.impulse_fraction, other.impulse_fraction),
            receiver_delays: self.receiver_delays.or(other.receiver_delays),
            receiver_frequency_offsets: self
                .receiver_frequency_offsets
                .or(other.receiver_frequency_offsets),
        }
    }
}
