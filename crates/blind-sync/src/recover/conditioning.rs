//! Prepares matched-filter outputs for classification: gain control and the removal of pauses.

use std::ops::Range;

use mimo_core::Frame;
use mimo_dsp::Curve;
use mimo_dsp::change_point::detect_active_ranges;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::mean;
use mimo_dsp::vector::total_power;

use super::baseband::Baseband;

/// The fewest symbols that can be classified.
pub(super) const MIN_SYMBOLS: usize = 32;

/// A burst keeps the edge that its power gave if at most this many symbols there are inactive. More
/// are a pause, which another signal in the band has hidden.
const MAX_RAMP_SYMBOLS: usize = 16;

/// Feed-forward gain control, which undoes slow fading and a receiver's AGC. A repeated pattern
/// need not have the constellation's mean power, so the gain is held during it.
pub(super) fn normalise_gain(symbols: &mut Frame, midpoints: &mut Frame, repeats: &Repetitions) {
    const BLOCK_LENGTH: usize = 32;
    const STEP_LENGTH: usize = 4;
    let powers = repeats.select_novel(&total_power(symbols.rows()));
    let logs = powers.as_chunks::<BLOCK_LENGTH>().0.iter().map(|block| (mean(block) + 1e-30).ln());
    let log_power = Curve::from_blocks(BLOCK_LENGTH, logs.collect()).smooth(0);
    let mut novel_count = 0.0;
    let compute_gain = |mask: &[bool]| {
        let step = f64::from(mask.iter().map(|&is_repeated| u8::from(!is_repeated)).sum::<u8>());
        novel_count += step;
        (-0.5 * log_power.at(novel_count - (step + 1.0) / 2.0) as f32).exp()
    };
    let gains: Vec<f32> = repeats.mask().chunks(STEP_LENGTH).map(compute_gain).collect();
    for row in symbols.rows_mut().chain(midpoints.rows_mut()) {
        let (chunks, tail) = row.as_chunks_mut::<STEP_LENGTH>();
        tail.iter_mut().for_each(|z| *z *= gains[chunks.len()]);
        chunks.iter_mut().zip(&gains).for_each(|(chunk, gain)| *chunk = chunk.map(|z| z * gain));
    }
}

/// The symbols that were transmitted. Bursts are detected before the matched filter, so they
/// include a few symbols of noise at each end, and short pauses.
pub(super) struct ActiveSymbols {
    ranges: Vec<Range<usize>>,
    /// From the first active symbol to the last.
    pub(super) extent: Range<usize>,
    symbol_count: usize,
}

impl ActiveSymbols {
    /// Viterbi detection on the power of `symbols`, at this `snr`; `None` if no range is active.
    pub(super) fn detect(symbols: &Frame, snr: f64) -> Option<Self> {
        const PADDING: usize = 3;
        /// In nats.
        const TRANSITION_PENALTY: f64 = 10.0;
        let powers = total_power(symbols.rows());
        let (mean_power, noise) = (mean(&powers), (1.0 + snr.max(1.0)).recip().max(0.05));
        let (slope, intercept) = ((noise.recip() - 1.0) / mean_power, noise.ln());
        let log_ratio = |&power: &f32| f64::from(power) * slope + intercept;
        // A pause is assumed beyond each end, so that one at an end needs no further transition.
        let pause = [-TRANSITION_PENALTY; PADDING];
        let log_ratios = pause.into_iter().chain(powers.iter().map(log_ratio)).chain(pause);
        let ranges =
            detect_active_ranges(log_ratios, TRANSITION_PENALTY).into_iter().map(|range| {
                let (start, end) = (range.start - PADDING, range.end - PADDING);
                // The symbol next to a pause may be on the power ramp.
                start + usize::from(start > 0)..end - usize::from(end < powers.len())
            });
        let ranges: Vec<_> = ranges.filter(|range| range.len() >= MIN_SYMBOLS).collect();
        Some(Self {
            extent: ranges.first()?.start..ranges.last()?.end,
            ranges,
            symbol_count: powers.len(),
        })
    }

    /// Whether there is no pause among them.
    pub(super) fn is_unbroken(&self) -> bool {
        self.ranges.len() == 1
    }

    /// The span of the capture for [`Self::extent`], whose symbols are at `times` in `baseband`.
    pub(super) fn locate_extent(&self, baseband: &Baseband, times: &[f64]) -> Range<u64> {
        let mut span = baseband.span.clone();
        if self.extent.start > MAX_RAMP_SYMBOLS {
            span.start = baseband.locate_time(times[0]);
        }
        if self.symbol_count - self.extent.end > MAX_RAMP_SYMBOLS {
            span.end = baseband.locate_time(times[times.len() - 1]);
        }
        span
    }

    /// Each active range's span of the capture, and its part of `symbols`. Those and their `times`,
    /// in samples of `baseband`, cover [`Self::extent`].
    pub(super) fn split(
        &self,
        baseband: &Baseband,
        times: &[f64],
        symbols: &Frame,
    ) -> impl Iterator<Item = (Range<u64>, Frame)> {
        let span = self.locate_extent(baseband, times);
        let to_sample = move |symbol: usize| baseband.locate_time(times[symbol]);
        self.ranges.iter().map(move |range| {
            let range = range.start - self.extent.start..range.end - self.extent.start;
            let start = if range.start == 0 { span.start } else { to_sample(range.start) };
            let end = if range.end == times.len() { span.end } else { to_sample(range.end) };
            (start..end, symbols.view().window(range).to_frame())
        })
    }
}
