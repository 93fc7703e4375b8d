use mimo_core::softmax;
use smallvec::SmallVec;

/// One value for each count from 0 up.
pub(crate) type PerCount = SmallVec<f64, 9>;

/// How many antennas sent the pilots.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Count {
    /// The number of transmit antennas. Only the Bayesian count and the GLRTs can answer 0.
    pub antennas: usize,
    /// From the frame's first sample to the centre of the first pilot pulse, under that count.
    pub delay_symbols: f64,
    /// Whether the count depends on a noise level that the pilots do not reveal, since every sequence
    /// may be in use.
    pub needs_noise_var: bool,
    pub(crate) log_posterior: PerCount,
}

impl Count {
    /// The probability of each count from 0 up; none unless the method is Bayesian.
    pub fn probabilities(&self) -> Vec<f64> {
        softmax(&self.log_posterior)
    }

    /// The logarithms of [`Self::probabilities`], up to a constant.
    pub fn log_posterior(&self) -> &[f64] {
        &self.log_posterior
    }
}
