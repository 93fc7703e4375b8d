//! The autocorrelation test for oversampling.

use mimo_core::{C64, FrameView, to_c64};

/// The highest autocorrelation of samples that may be symbols. At two samples per symbol, adjacent
/// samples correlate by more than twice this.
pub(crate) const MAX_SYMBOL_AUTOCORRELATION: f64 = 0.25;
/// A tone at a quarter of the sample rate correlates only at lag 2, and so on.
const MAX_LAG: usize = 4;
/// The sampling error that is subtracted, in standard deviations. White noise exceeds it at one
/// lag with probability exp(−2.5²) = 0.002.
const SAMPLING_ERROR_SIGMAS: f64 = 2.5;

/// The largest normalised autocovariance at lags 1 to [`MAX_LAG`], less its sampling error.
/// Constant samples give 1.
pub(crate) fn measure_autocorrelation(frames: &[FrameView<'_>]) -> f64 {
    let (mut sums, mut sampling_error) = ([0.0; MAX_LAG + 1], 0.0);
    for row in frames.iter().flat_map(|frame| frame.rows()) {
        let mean = row.iter().copied().map(to_c64).sum::<C64>() / row.len() as f64;
        let autocovariances: [f64; MAX_LAG + 1] = std::array::from_fn(|lag| {
            let pairs = row.iter().zip(row.iter().skip(lag));
            pairs.map(|(&a, &b)| (to_c64(a) - mean).conj() * (to_c64(b) - mean)).sum::<C64>().norm()
        });
        sums.iter_mut().zip(autocovariances).for_each(|(sum, value)| *sum += value);
        sampling_error += autocovariances[0] * SAMPLING_ERROR_SIGMAS / (row.len() as f64).sqrt();
    }
    let peak = sums[1..].iter().copied().fold(0.0, f64::max);
    if sums[0] > 0.0 { (peak - sampling_error) / sums[0] } else { 1.0 }
}
