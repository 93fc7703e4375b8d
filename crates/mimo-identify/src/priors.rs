//! What is known before the samples are examined.

use crate::pilots::PilotReceiver;
use crate::trained::Model;

/// The user's knowledge of the signal, prepared for the signal models.
#[derive(Clone, Copy)]
pub(crate) struct Priors<'a> {
    /// In Hz.
    pub sample_rate: Option<f64>,
    /// The names that no answer may have.
    pub excluded_modulations: &'a [&'static str],
    pub samples_per_symbol: Option<f64>,
    pub rolloff: Option<f64>,
    /// Whether the search is restricted to part of the sampled band.
    pub is_band_restricted: bool,
    /// The approximate maximum number of symbols to examine in a segment of a capture.
    pub max_symbols: usize,
    /// The receiver for the pilots that open each frame.
    pub pilots: Option<&'a PilotReceiver>,
    pub trained_model: Option<&'a Model>,
}
