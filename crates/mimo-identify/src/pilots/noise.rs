//! Estimates of the noise variance.

use mimo_core::Frame;

/// The upper confidence bound of a power, in standard deviations: a false-alarm probability of
/// 3e-5.
const CONFIDENCE_SIGMAS: f64 = 4.0;

/// A variance, and the number of complex samples that it was estimated from.
#[derive(Clone, Copy)]
pub(super) struct VarianceEstimate {
    pub variance: f64,
    pub sample_count: f64,
}

impl VarianceEstimate {
    pub fn from_frames<'a>(frames: impl Iterator<Item = &'a Frame>) -> Self {
        let estimates = frames.map(|frame| Self {
            variance: frame.view().mean_power(),
            sample_count: frame.as_slice().len() as f64,
        });
        estimates.fold(Self { variance: 0.0, sample_count: 0.0 }, Self::pool)
    }

    /// The pooled variance of two independent estimates.
    pub fn pool(self, other: Self) -> Self {
        let energy = self.variance * self.sample_count + other.variance * other.sample_count;
        let sample_count = self.sample_count + other.sample_count;
        Self { variance: energy / sample_count.max(1.0), sample_count }
    }

    /// The upper confidence bound on the mean power of `sample_count` further samples.
    pub fn upper_bound(self, sample_count: f64) -> f64 {
        let log_deviation = (self.sample_count.recip() + sample_count.recip()).sqrt();
        self.variance * (CONFIDENCE_SIGMAS * log_deviation).exp()
    }
}
