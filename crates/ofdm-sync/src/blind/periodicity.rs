//! The test that tells a cyclic prefix from an echo: its lag product repeats with each symbol.

use mimo_core::{C32, C64, FrameView};
use mimo_dsp::fft;
use mimo_dsp::vector::dot;

use super::lag_product::{LagProduct, compute_moving_average};

/// The cells in an FFT length, which resolve the shortest prefix.
const CELLS_PER_LAG: usize = 96;
/// The prefixes that are searched, as fractions of the FFT length.
const PREFIX_RANGE: (f64, f64) = (1.0 / 48.0, 0.52);
/// The multiples of the period that the test sums: few for short bursts, many for weak signals.
const MULTIPLE_COUNTS: [usize; 2] = [2, 8];
/// The largest autocovariance at the lag, relative to that at the period.
const MAX_REPETITION_RATIO: f64 = 0.6;
/// A prefix gives an autocorrelation of at most its share of the period. Preambles may raise that
/// by this factor.
const MAX_CORRELATION_EXCESS: f64 = 3.0;
/// An echo makes the product at every lag repeat at its delay. So the autocorrelation at the period
/// must be below this multiple of that at the lag.
const MAX_ECHO_RATIO: f64 = 1.8;
/// Samples below this fraction of the peak power are not amplified to it.
const POWER_FLOOR: f32 = 0.05;

/// The period of a lag product.
#[derive(Clone, Copy, Debug)]
pub(super) struct Periodicity {
    /// In samples.
    pub period: f64,
    /// The test statistic, which for an aperiodic product is standard normal at each period.
    pub z_score: f64,
}

/// The autocovariance of a lag product, over cells.
struct Autocovariance {
    values: Vec<f64>,
    /// The standard deviation of a value at a large lag, for an aperiodic product.
    deviation: f64,
}

/// The autocorrelation at `lag` relative to the power, and the most significant period of the
/// product there, among those that a prefix can give, if it exceeds `min_z_score`.
pub(super) fn estimate_periodicity(
    blocks: &[FrameView<'_>],
    lag: usize,
    min_z_score: f64,
) -> (C64, Option<Periodicity>) {
    let cell_length = lag.div_ceil(CELLS_PER_LAG);
    let lag_cells = lag as f64 / cell_length as f64;
    let products: Vec<_> =
        blocks.iter().map(|block| LagProduct::new(*block, lag, cell_length)).collect();
    let total: C64 = products.iter().map(LagProduct::sum).sum();
    let energy: f64 = products.iter().flat_map(|p| &p.energies).map(|&e| f64::from(e)).sum();
    let series: Vec<Vec<f32>> =
        products.iter().map(|product| normalise(product, total.arg(), lag_cells)).collect();
    let autocovariance = Autocovariance::new(&series, lag_cells);
    let peaks = MULTIPLE_COUNTS.map(|count| autocovariance.find_period(lag_cells, count));
    let best = peaks.into_iter().flatten().max_by(|a, b| a.1.total_cmp(&b.1));
    let correlation = total / energy;
    let is_possible = |&(period, _): &(f64, f64)| {
        let echo = measure_correlation(blocks, (period * cell_length as f64).round() as usize);
        correlation.norm() < MAX_CORRELATION_EXCESS * (1.0 - lag_cells / period)
            && echo < MAX_ECHO_RATIO * correlation.norm()
    };
    let to_periodicity = |(period, z_score): (f64, f64)| Periodicity {
        period: period * cell_length as f64,
        z_score,
    };
    (correlation, best.filter(|best| best.1 > min_z_score).filter(is_possible).map(to_periodicity))
}

/// The magnitude of the autocorrelation at `lag`, relative to the power.
fn measure_correlation(blocks: &[FrameView<'_>], lag: usize) -> f64 {
    let rows = blocks.iter().flat_map(|block| block.rows());
    let product: C64 = rows
        .clone()
        .map(|row| dot(&row[..row.len().saturating_sub(lag)], &row[lag.min(row.len())..]))
        .sum();
    product.norm() / rows.map(|row| dot(row, row).re).sum::<f64>()
}

/// The product along `angle`, divided by the local power and without its local mean.
fn normalise(product: &LagProduct, angle: f64, lag_cells: f64) -> Vec<f32> {
    let powers = compute_moving_average(&product.energies, (lag_cells / 8.0) as usize);
    let slow_powers = compute_moving_average(&product.energies, 2 * lag_cells as usize);
    let floor = POWER_FLOOR * slow_powers.into_iter().fold(f32::MIN_POSITIVE, f32::max);
    let mut series = product.project(angle);
    series.iter_mut().zip(powers).for_each(|(value, power)| *value /= power + floor);
    let means = compute_moving_average(&series, (lag_cells * 0.6) as usize);
    series.iter_mut().zip(means).for_each(|(value, mean)| *value -= mean);
    series
}

impl Autocovariance {
    fn new(series: &[Vec<f32>], lag_cells: f64) -> Self {
        let max_lag = (MULTIPLE_COUNTS[1] as f64 * (1.0 + PREFIX_RANGE.1) * lag_cells) as usize + 2;
        let (mut values, mut variance_products) = (vec![0.0; max_lag], 0.0);
        for series in series {
            let size = fft::next_fast_length(series.len() + max_lag);
            let mut bins = fft::transform_padded(series.iter().map(C32::from), size);
            bins.iter_mut().for_each(|z| *z = z.norm_sqr().into());
            fft::inverse(&mut bins, size);
            values.iter_mut().zip(bins).for_each(|(sum, z)| *sum += f64::from(z.re) / size as f64);
            let squares: Vec<f32> = series.iter().map(|value| value * value).collect();
            let variances = compute_moving_average(&squares, 2 * lag_cells as usize);
            variance_products += variances.iter().map(|&v| f64::from(v * v)).sum::<f64>();
        }
        // Bartlett's formula, for a series whose own correlation ends within a quarter of the lag.
        let short_lags = values[1..=(lag_cells / 4.0) as usize].iter();
        let inflation = 1.0 + 2.0 * short_lags.map(|c| (c / values[0]).powi(2)).sum::<f64>();
        Self { values, deviation: (variance_products * inflation).sqrt() }
    }

    /// The period, in cells, and the z-score of the highest local maximum of the sum over
    /// `multiple_count` multiples of it.
    fn find_period(&self, lag_cells: f64, multiple_count: usize) -> Option<(f64, f64)> {
        let step = 0.5 / multiple_count as f64;
        let first = lag_cells * (1.0 + PREFIX_RANGE.0);
        let count = (lag_cells * (PREFIX_RANGE.1 - PREFIX_RANGE.0) / step) as usize;
        let sum_multiples = |index: usize| -> f64 {
            let period = first + index as f64 * step;
            (1..=multiple_count).map(|multiple| self.interpolate(multiple as f64 * period)).sum()
        };
        let sums: Vec<f64> = (0..count).map(sum_multiples).collect();
        let best = mimo_core::argmax(&sums);
        // A maximum at an end belongs to a period outside the range, such as a repeated frame's.
        let is_interior = best > 0 && best + 1 < count;
        let z_score = sums.get(best)? / (self.deviation * (multiple_count as f64).sqrt());
        let period = first + best as f64 * step;
        // A burst that is sent again and again repeats at the lag itself; a prefix does not.
        let is_repeated =
            self.interpolate(lag_cells) > MAX_REPETITION_RATIO * self.interpolate(period);
        (is_interior && !is_repeated && z_score.is_finite()).then_some((period, z_score))
    }

    fn interpolate(&self, lag: f64) -> f64 {
        let index = lag as u32 as usize;
        let fraction = lag - f64::from(index as u32);
        self.values[index] + fraction * (self.values[index + 1] - self.values[index])
    }
}
