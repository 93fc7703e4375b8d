//! Sequential change-point tests (GLRTs) on prefix sums of power.
//!
//! Unlike [`change_point`](crate::change_point), these stop at the first change, and give the power
//! of any range in constant time.

use std::ops::Range;

use mimo_core::{FrameView, to_c64};

/// Prefix sums of the symbols' power, which is their mean |y|² over the antennas. Ranges are
/// indices of symbols; one that extends beyond them panics, as indexing does.
#[derive(Clone, Debug)]
pub struct CumulativePower(Vec<f64>);

/// The evidence, in nats, that a power drop needs. Each symbol counts as one dimension, since a
/// single stream's power moves all the antennas together.
const DROP_EVIDENCE: f64 = 14.0;
/// The evidence that the last few symbols need to be dropped as noise.
const TAIL_EVIDENCE: f64 = 4.0;
/// The window lengths, in symbols, over which a drop is tested.
const SCALES: [usize; 4] = [8, 32, 128, 512];
/// A smaller power ratio (1.1 dB) is not a drop.
const MIN_DROP_RATIO: f64 = 1.3;
/// The evidence, in nats, for the most likely drop near a known end: the penalty of one parameter.
const EDGE_EVIDENCE: f64 = 1.0;
/// Below this power ratio (6 dB), a few symbols of signal and of noise cannot be distinguished.
const MIN_TAIL_SNR: f64 = 4.0;

impl Default for CumulativePower {
    fn default() -> Self {
        Self(vec![0.0])
    }
}

impl CumulativePower {
    /// The sums for `symbols`.
    pub fn new(symbols: FrameView<'_>) -> Self {
        let mut powers = Self::default();
        powers.extend(symbols);
        powers
    }

    /// Appends `symbols`.
    pub fn extend(&mut self, symbols: FrameView<'_>) {
        let (known, weight) = (self.0.len(), (symbols.antennas() as f64).recip());
        self.0.resize(known + symbols.samples(), 0.0);
        for row in symbols.rows() {
            self.0[known..]
                .iter_mut()
                .zip(row)
                .for_each(|(power, &z)| *power += to_c64(z).norm_sqr());
        }
        (known..self.0.len()).for_each(|i| self.0[i] = self.0[i - 1] + self.0[i] * weight);
    }

    #[inline]
    fn symbol_count(&self) -> usize {
        self.0.len() - 1
    }

    /// The sum over `range`.
    #[inline]
    pub fn sum(&self, range: Range<usize>) -> f64 {
        self.0[range.end] - self.0[range.start]
    }

    /// The mean over `range`; 0 if that is empty.
    #[inline]
    pub fn mean(&self, range: Range<usize>) -> f64 {
        self.sum(range.clone()) / range.len().max(1) as f64
    }

    /// The greatest mean of `width` consecutive symbols within `range`.
    pub fn max_window_mean(&self, range: Range<usize>, width: usize) -> f64 {
        let width = width.min(range.len());
        (range.start..=range.end - width)
            .map(|start| self.mean(start..start + width))
            .fold(0.0, f64::max)
    }

    /// The first symbol after the first significant power drop from `start` on. Powers below `floor`
    /// count as equal.
    pub fn find_first_power_drop(&self, start: usize, floor: f64) -> Option<usize> {
        for middle in (start + SCALES[0]..self.symbol_count()).step_by(SCALES[0] / 2) {
            let is_due = |width: &usize| {
                middle >= start + width && (middle - start).is_multiple_of(width / 2)
            };
            for width in SCALES.into_iter().filter(is_due) {
                let around = middle - width..self.symbol_count().min(middle + 2 * width);
                let evidence = |split| self.drop_evidence(around.clone(), split, floor);
                if evidence(middle) > DROP_EVIDENCE {
                    return (around.start + 1..around.end)
                        .max_by(|&a, &b| evidence(a).total_cmp(&evidence(b)));
                }
            }
        }
        None
    }

    /// Where the power drops most within the last `max_distance` symbols of `range`; its end if nowhere.
    pub fn find_last_edge(&self, range: Range<usize>, max_distance: usize, floor: f64) -> usize {
        let evidence = |split| self.drop_evidence(range.clone(), split, floor);
        let splits = range.end.saturating_sub(max_distance).max(range.start + 1)..range.end;
        let edge = splits.max_by(|&a, &b| evidence(a).total_cmp(&evidence(b)));
        edge.filter(|&edge| evidence(edge) > EDGE_EVIDENCE).unwrap_or(range.end)
    }

    /// The log-likelihood ratio of a lower power from `split` on, against one power throughout.
    fn drop_evidence(&self, range: Range<usize>, split: usize, floor: f64) -> f64 {
        let (before, after) = (range.start..split, split..range.end);
        if self.mean(before.clone()) < MIN_DROP_RATIO * self.mean(after.clone()) {
            return 0.0;
        }
        let cost = |range: Range<usize>| range.len() as f64 * (self.mean(range) + floor).ln();
        cost(range) - cost(before) - cost(after)
    }

    /// Where a signal that starts at the first symbol is followed by noise of about `noise_var`.
    pub fn find_signal_end(&self, noise_var: f64) -> usize {
        let floor = 1e-4 * self.max_window_mean(0..self.symbol_count().min(SCALES[2]), SCALES[0])
            + f64::MIN_POSITIVE;
        let (mut end, mut from) = (self.symbol_count(), 0);
        while let Some(drop_index) = self.find_first_power_drop(from, floor) {
            let after = self.mean(drop_index..self.symbol_count().min(drop_index + SCALES[1]));
            if after * after < (noise_var + floor) * self.mean(0..drop_index) {
                end = drop_index;
                break;
            }
            from = drop_index;
        }
        self.trim_noise_tail(end, noise_var + floor)
    }

    /// Drops the last few symbols before `end` if they are much more likely noise than signal.
    fn trim_noise_tail(&self, end: usize, noise: f64) -> usize {
        let signal = self.mean(0..end);
        if signal < MIN_TAIL_SNR * noise {
            return end;
        }
        let evidence = |from: usize| {
            (end - from) as f64 * (signal / noise).ln()
                - self.sum(from..end) * (1.0 / noise - 1.0 / signal)
        };
        let best = (end.saturating_sub(SCALES[1])..end)
            .max_by(|&a, &b| evidence(a).total_cmp(&evidence(b)));
        best.filter(|&from| evidence(from) > TAIL_EVIDENCE).unwrap_or(end)
    }
}
