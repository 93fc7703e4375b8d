//! A measure of the noise level.

/// Observed noise, or a conjugate prior of equal weight.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NoiseSample {
    pub energy: f64,
    pub dimensions: f64,
}
