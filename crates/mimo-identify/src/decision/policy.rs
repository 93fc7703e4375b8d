//! The thresholds of the decision.

use crate::correlation::MAX_SYMBOL_AUTOCORRELATION;

/// The thresholds that turn evidence into a verdict. A "distance SNR" is d²min/N0: the squared
/// minimum distance between constellation points over the noise variance, as a linear ratio.
#[derive(Clone, Debug)]
pub(crate) struct DecisionPolicy {
    /// Below this distance SNR, candidates differ less than real signals do from any of them.
    pub min_distance_snr: f64,
    /// From this distance SNR, the points are separate modes of the symbols' density.
    pub resolved_distance_snr: f64,
    /// From this distance SNR, almost no symbol lies between two points.
    pub separated_distance_snr: f64,
    /// Hardware distortion leaves at least this SNR, so only noise explains a lower one.
    pub distortion_floor_snr_db: f64,
    /// The SNRs from the spectrum and from the symbols agree within this factor (4.5 dB).
    pub max_snr_mismatch_ratio: f64,
    /// Below this SNR, samples that were only assumed to be symbols may be mere noise.
    pub min_assumed_symbol_snr_db: f64,
    /// The highest autocorrelation of the signal component of samples that are symbols.
    pub max_symbol_autocorrelation: f64,
    /// Noise around a short or weak oversampled burst dilutes its autocorrelation to this.
    pub max_white_autocorrelation: f64,
    /// A count from pilots with this probability stands although the noise variance is unknown.
    pub min_pilot_count_probability: f64,
    /// The likelihoods are calibrated, so a trained model that contradicts them at this
    /// probability has met an input that it was not trained on, such as another phase or gain.
    pub model_veto_probability: f64,
    /// At this SNR and below, a constellation may fail the tests against Gaussian and
    /// constant-modulus symbols, so a model that was trained there overrides them.
    pub low_snr_db: f64,
}

impl Default for DecisionPolicy {
    fn default() -> Self {
        Self {
            min_distance_snr: 3.5,
            resolved_distance_snr: 5.0,
            separated_distance_snr: 24.0,
            distortion_floor_snr_db: 12.0,
            max_snr_mismatch_ratio: 2.8,
            min_assumed_symbol_snr_db: -3.0,
            max_symbol_autocorrelation: MAX_SYMBOL_AUTOCORRELATION,
            max_white_autocorrelation: 0.03,
            min_pilot_count_probability: 0.9,
            model_veto_probability: 0.999,
            low_snr_db: 5.0,
        }
    }
}
