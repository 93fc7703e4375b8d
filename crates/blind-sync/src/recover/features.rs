//! Statistics of a symbol sequence, for the rate search and the equaliser.

use mimo_core::C32;
use mimo_dsp::stats::{max_autocorrelation, mean, quantile};
use mimo_dsp::vector::{mean_power, mean_square};

/// The circularity coefficient |E z²|/E|z|² of a real-valued signal at −3.7 dB.
const MIN_CIRCULARITY_COEFFICIENT: f64 = 0.3;

/// The greatest autocorrelation at lags 1 to 4, less its standard error. A low quantile over blocks
/// excludes a preamble.
pub(super) fn excess_autocorrelation(symbols: &[C32]) -> f64 {
    let length = (symbols.len() / 8).max(128).min(symbols.len()).max(1);
    let max_over_lags = |block| max_autocorrelation(block, 1..=4);
    let blocks: Vec<f64> = symbols.chunks_exact(length).map(max_over_lags).collect();
    (quantile(&blocks, 0.3) - (length as f64).sqrt().recip()).max(0.0)
}

/// The `samples` per symbol, 1 to 6: the period at which their differences peak.
pub(super) fn estimate_oversampling_factor(samples: &[C32]) -> usize {
    /// Oversampling gives differences under this fraction of the power of independent samples'.
    const MAX_DIFFERENCE_RATIO: f64 = 0.85;
    /// A longer period needs this multiple of the best peak so far, plus four standard errors.
    const PEAK_MARGIN: f64 = 1.1;
    let steps: Vec<f32> = samples.windows(2).map(|pair| (pair[1] - pair[0]).norm_sqr()).collect();
    let (mean_step, independent_step) = (mean(&steps), 2.0 * mean_power(samples));
    let (mut factor, mut best_peak) = (1, PEAK_MARGIN);
    for period in (2..=6).filter(|_| mean_step < MAX_DIFFERENCE_RATIO * independent_step) {
        let sum_phase = |first: usize| steps.iter().skip(first).step_by(period).sum::<f32>();
        let max_sum = f64::from((0..period).map(sum_phase).fold(0.0, f32::max));
        let peak = max_sum * period as f64 / (mean_step * steps.len() as f64);
        let tolerance = 4.0 * (period as f64 / steps.len() as f64).sqrt();
        if peak > PEAK_MARGIN * best_peak + tolerance {
            (factor, best_peak) = (period, peak);
        }
    }
    factor
}

/// Whether `samples` lie mainly along one axis through the origin.
pub(super) fn is_improper(samples: &[C32]) -> bool {
    mean_square(samples).norm() > MIN_CIRCULARITY_COEFFICIENT * mean_power(samples)
}

/// Hard decisions along the principal axis of `symbols` about their mean, if they have one.
pub(super) fn slice_binary(symbols: &[C32]) -> Option<impl Iterator<Item = bool>> {
    let mean = symbols.iter().sum::<C32>() / symbols.len() as f32;
    let centred: Vec<C32> = symbols.iter().map(|z| z - mean).collect();
    let rotation = C32::cis(-0.5 * mean_square(&centred).arg() as f32);
    is_improper(&centred).then(|| centred.into_iter().map(move |z| (z * rotation).re > 0.0))
}
