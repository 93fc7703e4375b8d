//! Sample statistics.

use std::ops::RangeInclusive;

use mimo_core::C32;

use crate::kernels::vector::{dot, mean_power, sum_squared_powers};

/// The mean; 0 for no values.
pub fn mean<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    // Separate sums need not wait for each other.
    let (mut sums, (chunks, tail)) = ([0.0; 4], values.as_chunks::<4>());
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &value)| *sum += value.into());
    }
    let total = tail.iter().fold(sums.iter().sum::<f64>(), |sum, &value| sum + value.into());
    total / values.len().max(1) as f64
}

/// The nearest-rank quantile at `fraction`, from 0 to 1; 0 for no values.
pub fn quantile<T: Copy + Into<f64>>(values: &[T], fraction: f64) -> f64 {
    select_quantile(values.iter().map(|&value| value.into()).collect(), fraction)
}

/// Not generic, so that the selection algorithm is compiled once.
fn select_quantile(mut values: Vec<f64>, fraction: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let rank = ((last as f64 * fraction).round() as usize).min(last);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The first item with the greatest `score`.
pub fn max_by_score<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    let scored = items.into_iter().map(|item| (score(&item), item));
    scored.reduce(|a, b| if b.0 > a.0 { b } else { a }).map(|(_, item)| item)
}

/// Antenna selection: the row with the highest mean power.
pub fn strongest_channel<'a>(rows: impl Iterator<Item = &'a [C32]>) -> &'a [C32] {
    max_by_score(rows, |row| mean_power(row)).unwrap_or_default()
}

/// 2 − E|z|⁴/(E|z|²)²: 1 for a constant envelope, 0.68 for 16QAM and 0 for circular Gaussian noise.
pub fn negative_excess_kurtosis(samples: &[C32]) -> f64 {
    let scale = mean_power(samples).max(1e-30).recip() as f32;
    2.0 - sum_squared_powers(samples, scale) / samples.len().max(1) as f64
}

/// The magnitude of the normalised autocorrelation at `lag`, from 0 to 1.
pub fn autocorrelation(samples: &[C32], lag: usize) -> f64 {
    max_autocorrelation(samples, lag..=lag)
}

/// The greatest [`autocorrelation`] among `lags`.
pub fn max_autocorrelation(samples: &[C32], lags: RangeInclusive<usize>) -> f64 {
    let powers = lags.map(|lag| dot(samples, &samples[lag.min(samples.len())..]).norm_sqr());
    let energy = mean_power(samples) * samples.len() as f64;
    powers.fold(0.0, f64::max).sqrt() / energy.max(f64::MIN_POSITIVE)
}
