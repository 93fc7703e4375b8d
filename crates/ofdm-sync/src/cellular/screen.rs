//! Symbol timing and fractional carrier offset from the cyclic prefix (van de Beek, Sandell and
//! Börjesson, 1997), at a known FFT size. It spares signals without that prefix a cell search.

use std::f32::consts::LN_2;
use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::{C32, FrameView, to_c32};
use mimo_dsp::peak::interpolate_parabolic_peak;
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::sum_and_peaks;

use super::kernels::{SymbolPeriod, fold_lag_products};
use super::prefix::{Prefix, SymbolTiming};

/// The timing hypotheses per symbol: four per normal prefix.
const PHASE_COUNT: usize = 60;
/// The least variance, relative to the squared mean. It keeps a tone's rounding errors from scoring.
const MIN_RELATIVE_VARIANCE: f32 = 1e-6;

/// The correlation of a set of symbols over one prefix length at each phase, less its mean.
pub struct PrefixProfile {
    correlations: [C32; PHASE_COUNT],
    variance: f32,
}

/// Part `index` of a frame's `count` equally long ones.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub frame: FrameView<'a>,
    /// In samples.
    pub fft_size: f64,
    pub index: usize,
    pub count: usize,
}

/// The autocorrelation of a block at the FFT size, by symbol and phase within the symbol.
pub struct PrefixCorrelator<'a> {
    frame: FrameView<'a>,
    prefix: Prefix,
    fft_size: f64,
    /// The indices of the block's symbols in the frame.
    indices: Range<usize>,
    /// The block's symbols on each antenna.
    symbols: Vec<Vec<SymbolPeriod>>,
    /// The inverse of the largest component.
    scale: f32,
}

impl<'a> PrefixCorrelator<'a> {
    /// A correlator for the symbols of `block`, whose FFT size must be at least 64.
    pub fn new(block: Block<'a>, prefix: Prefix) -> Self {
        let Block { frame, fft_size, index, count } = block;
        let period = fft_size * prefix.symbol_period();
        let (length, lag) = (period as usize, fft_size.round() as usize);
        let locate = |symbol: usize| (symbol as f64 * period + 0.5) as usize;
        let symbol_count =
            (0..).take_while(|&n| locate(n) + lag + length <= frame.samples()).count();
        let indices = index * symbol_count / count..(index + 1) * symbol_count / count;
        let mut peak = f32::MIN_POSITIVE;
        let measure_row = |row: &[C32]| {
            let measure_mean = |symbol: usize| {
                let samples = &row[locate(symbol).min(row.len())..];
                let (sum, [re, im]) = sum_and_peaks(&samples[..length.min(samples.len())]);
                peak = peak.max(re).max(im);
                to_c32(sum / length.min(samples.len()).max(1) as f64)
            };
            let means: Vec<C32> = (indices.start..=indices.end).map(measure_mean).collect();
            let describe_symbol = |(symbol, &[a, b]): (usize, &[C32; 2])| SymbolPeriod {
                start: locate(symbol),
                means: [a, a + (b - a) * (fft_size / period) as f32],
            };
            indices.clone().zip(means.array_windows()).map(describe_symbol).collect()
        };
        let symbols = frame.rows().map(measure_row).collect();
        Self { frame, prefix, fft_size, indices, symbols, scale: peak.recip() }
    }

    /// The indices of the block's symbols.
    pub fn symbols(&self) -> Range<usize> {
        self.indices.clone()
    }

    /// The profile of every `step`-th of `symbols`, which lie in the block.
    pub fn measure_profile(&self, symbols: Range<usize>, step: usize) -> PrefixProfile {
        let period = self.fft_size * self.prefix.symbol_period();
        let width = (self.fft_size * self.prefix.length()).round() as usize;
        let mut sums = vec![C32::ZERO; 1 + period as usize];
        for (row, all) in self.frame.rows().zip(&self.symbols) {
            let symbols = &all[symbols.start - self.indices.start..][..symbols.len()];
            let lag = self.fft_size.round();
            fold_lag_products(row, symbols, step, lag as usize, self.scale, &mut sums[1..]);
        }
        sums.extend_from_within(1..=width);
        let mut total = C32::ZERO;
        for sum in &mut sums {
            total += *sum;
            *sum = total;
        }
        let correlations: [C32; PHASE_COUNT] = std::array::from_fn(|phase| {
            let first = (phase as f64 * period / PHASE_COUNT as f64 + 0.5) as u32 as usize;
            sums[first + width] - sums[first]
        });
        let mean = correlations.iter().sum::<C32>() / PHASE_COUNT as f32;
        let correlations = correlations.map(|z| z - mean);
        let variance = correlations.iter().map(C32::norm_sqr).sum::<f32>() / PHASE_COUNT as f32;
        PrefixProfile { correlations, variance: variance + MIN_RELATIVE_VARIANCE * mean.norm_sqr() }
    }

    /// The timings of `symbols` at the peaks of the sum of `profiles`, if one exceeds `min_score`.
    ///
    /// Without a prefix, a score exceeds t with probability at most exp(−t), at each of about 30
    /// independent phases.
    pub fn find_timings<'p>(
        &self,
        profiles: impl IntoIterator<Item = &'p PrefixProfile>,
        symbols: Range<usize>,
        min_score: f32,
    ) -> Vec<SymbolTiming> {
        let (mut sums, mut variance) = ([C32::ZERO; PHASE_COUNT], f32::MIN_POSITIVE);
        for profile in profiles {
            sums.iter_mut().zip(&profile.correlations).for_each(|(sum, z)| *sum += z);
            variance += profile.variance;
        }
        if !sums.iter().any(|sum| sum.norm_sqr() > min_score * variance) {
            return Vec::new();
        }
        // The mean and the variance include the peaks, and would hide a weaker cell; medians do not.
        let find_median = |values: [f32; PHASE_COUNT]| quantile(&values, 0.5) as f32;
        let centre = C32::new(find_median(sums.map(|z| z.re)), find_median(sums.map(|z| z.im)));
        let powers = sums.map(|sum| (sum - centre).norm_sqr());
        let variance = variance.min(find_median(powers) / LN_2 + f32::MIN_POSITIVE);
        let describe_peak = |i: usize| {
            let around =
                [PHASE_COUNT - 1, 0, 1].map(|j| f64::from(powers[(i + j) % PHASE_COUNT]).sqrt());
            let position = (i as f64 + interpolate_parabolic_peak(around)) / PHASE_COUNT as f64;
            (around[1] >= around[0].max(around[2])).then(|| SymbolTiming {
                prefix: self.prefix,
                carrier: f64::from((sums[i] - centre).arg()) / TAU / self.fft_size.round(),
                score: powers[i] / variance,
                phase: (position + self.prefix.length() / self.prefix.symbol_period()).fract(),
                period: self.fft_size * self.prefix.symbol_period(),
                symbols: symbols.start.saturating_sub(2)..symbols.end + 2,
            })
        };
        (0..PHASE_COUNT)
            .filter(|&i| powers[i] > min_score * variance)
            .filter_map(describe_peak)
            .collect()
    }
}
