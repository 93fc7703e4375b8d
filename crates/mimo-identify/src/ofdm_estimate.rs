//! What an answer states about an OFDM signal.

pub use ofdm_sync::Standard;
use serde::Serialize;

/// The numerology of an OFDM signal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OfdmParameters {
    /// In Hz, or per sample without a sample rate.
    pub subcarrier_spacing: f64,
    /// The length of a symbol without its prefix, in samples.
    pub fft_size: f64,
    /// In samples.
    pub cyclic_prefix: f64,
    /// The number of subcarriers that carry data or pilots.
    pub active_subcarriers: usize,
}

impl OfdmParameters {
    pub(crate) fn with_sample_rate(self, sample_rate: Option<f64>) -> Self {
        Self { subcarrier_spacing: self.subcarrier_spacing * sample_rate.unwrap_or(1.0), ..self }
    }
}

/// The estimates of a hypothesis that only OFDM has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OfdmEstimate {
    /// With the spacing in cycles per sample.
    pub parameters: OfdmParameters,
    pub standard: Option<Standard>,
    pub cell_id: Option<u16>,
    pub modulation_fractions: Vec<(String, f64)>,
}
