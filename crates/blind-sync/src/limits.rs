//! The limits on a capture.

/// The minimum number of samples in a capture.
pub const MIN_SAMPLES: u64 = 32;
/// The maximum number of antennas in a capture.
pub const MAX_ANTENNAS: usize = 16;
/// A burst with a smaller time-bandwidth product (about its number of independent samples) is too
/// short to analyse.
pub(crate) const MIN_TIME_BANDWIDTH: f64 = 32.0;
