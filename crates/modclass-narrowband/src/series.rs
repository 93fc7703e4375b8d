//! Operations on real and complex sequences that the models share.

use std::ops::{Add, Mul, Sub};

use mimo_core::C32;
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::{dot, sum};

use crate::kernels::{fill_magnitudes, fill_phase_steps, sum_deviations};

/// The most values from which a quantile is estimated.
const MAX_QUANTILE_VALUES: usize = 1024;

/// The frequency discriminator: each sample's phase increment, in cycles.
pub fn discriminate_frequency(samples: &[C32]) -> Vec<f32> {
    let mut frequency = vec![0.0; samples.len()];
    fill_phase_steps(samples, &mut frequency);
    if let [.., previous, last] = &mut frequency[..] {
        *last = *previous;
    }
    frequency
}

pub fn compute_magnitudes(samples: &[C32]) -> Vec<f32> {
    let mut magnitudes = vec![0.0; samples.len()];
    fill_magnitudes(samples, &mut magnitudes);
    magnitudes
}

/// The mean of the values within `radius` of each one.
pub fn smooth<T>(values: &[T], radius: usize) -> Vec<T>
where
    T: Copy + Default + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>,
{
    let length = values.len();
    let mut sum = values.iter().take(radius).fold(T::default(), |sum, &value| sum + value);
    let average_at_edge = |sum: &mut T, index: usize| {
        let entering = values.get(index + radius).copied().unwrap_or_default();
        let leaving = index.checked_sub(radius + 1).map_or_else(T::default, |i| values[i]);
        *sum = *sum + (entering - leaving);
        *sum * (((index + radius + 1).min(length) - index.saturating_sub(radius)) as f32).recip()
    };
    let mut averages = Vec::with_capacity(length);
    averages.extend((0..length.min(radius + 1)).map(|index| average_at_edge(&mut sum, index)));
    let width = 2 * radius + 1;
    let gain = (width as f32).recip();
    let interior = values.get(width..).unwrap_or_default().iter().zip(values);
    averages.resize(averages.len() + interior.len(), T::default());
    for (average, (&entering, &leaving)) in averages.iter_mut().skip(radius + 1).zip(interior) {
        sum = sum + (entering - leaving);
        *average = sum * gain;
    }
    averages.extend((averages.len()..length).map(|index| average_at_edge(&mut sum, index)));
    averages
}

/// Decimation by 2 with a binomial filter. Output n is centred on input 2n + 1.5.
pub fn halve_rate(values: &[f32]) -> Vec<f32> {
    let pairs = values.as_chunks::<2>().0;
    let filter = |([a, b], [c, d]): (&[f32; 2], &[f32; 2])| 0.125 * (a + d) + 0.375 * (b + c);
    pairs.iter().zip(pairs.get(1..).unwrap_or_default()).map(filter).collect()
}

/// The distance between the values of a sequence of `length` that represent its distribution. It is
/// odd, so that it does not alias with a block structure.
pub fn select_stride(length: usize) -> usize {
    (length / MAX_QUANTILE_VALUES) | 1
}

/// A quantile of evenly spaced ones among `values`.
pub fn estimate_quantile(values: &[f32], fraction: f64) -> f32 {
    let selected: Vec<f32> = values.iter().step_by(select_stride(values.len())).copied().collect();
    quantile(&selected, fraction) as f32
}

pub fn compute_mean(values: &[f32]) -> f64 {
    f64::from(sum(values)) / values.len().max(1) as f64
}

pub fn compute_variance(values: &[f32]) -> f64 {
    let count = values.len().max(1) as f64;
    let [sum, square] = sum_deviations(values, values, compute_mean(values) as f32);
    (square / count - (sum / count).powi(2)).max(0.0)
}

/// The correlation coefficient of `values` with themselves `lag` later.
pub fn correlate_at_lag(values: &[f32], lag: usize) -> f64 {
    let later = values.get(lag..).unwrap_or_default();
    let [_, product] = sum_deviations(later, values, compute_mean(values) as f32);
    product / later.len().max(1) as f64 / compute_variance(values).max(f64::MIN_POSITIVE)
}

/// The spectral centroid, from the autocorrelation at a lag of 1 (the pulse-pair estimator).
pub fn estimate_mean_frequency(samples: &[C32]) -> f64 {
    dot(samples, samples.get(1..).unwrap_or_default()).arg() / std::f64::consts::TAU
}

pub fn logistic(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// The running integral of a sequence, in which value n covers the times n to n + 1.
pub struct Integral(Vec<f64>);

impl Integral {
    pub fn new(values: &[f32]) -> Self {
        let mut sums = vec![0.0; values.len() + 1];
        let mut total = 0.0;
        for (sum, &value) in sums[1..].iter_mut().zip(values) {
            total += f64::from(value);
            *sum = total;
        }
        Self(sums)
    }

    /// The number of values.
    pub fn duration(&self) -> f64 {
        (self.0.len() as i64 - 1) as f64
    }

    /// The integral up to `time`, which is clamped to the sequence.
    #[inline]
    pub fn at(&self, time: f64) -> f64 {
        let time = time.clamp(0.0, self.duration());
        // Signed conversions are single instructions.
        let whole = time as i64;
        let index = whole as usize;
        let next = self.0.get(index + 1).unwrap_or(&self.0[index]);
        self.0[index] + (time - whole as f64) * (next - self.0[index])
    }

    /// The mean over `length` from `start`.
    #[inline]
    pub fn average(&self, start: f64, length: f64) -> f64 {
        (self.at(start + length) - self.at(start)) / length
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn moments_and_moving_averages_match_their_definitions(
            values in prop::collection::vec(-1.0..3.0f32, 1..100), radius in 0..60usize,
        ) {
            let mean = mimo_dsp::stats::mean::<f32>;
            let squares: Vec<f32> = values.iter().map(|value| value * value).collect();
            let variance = mean(&squares) - mean(&values).powi(2);
            prop_assert!((compute_variance(&values) - variance).abs() < 1e-4);
            let averages = smooth(&values, radius);
            prop_assert_eq!(averages.len(), values.len());
            for (index, average) in averages.into_iter().enumerate() {
                let window = index.saturating_sub(radius)..values.len().min(index + radius + 1);
                prop_assert!((f64::from(average) - mean(&values[window])).abs() < 1e-4);
            }
        }
    }
}
