//! Ranges of frequency and time.

use std::ops::Range;

use mimo_dsp::phase::wrap_cycles;

/// A range of frequencies, in cycles per sample. It extends beyond ±0.5 where a signal wraps around.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    /// The centre frequency.
    pub centre: f64,
    /// The distance between the edges.
    pub width: f64,
}

impl Band {
    /// The Nyquist band of complex samples.
    pub const FULL: Self = Self { centre: 0.0, width: 1.0 };

    /// Whether `frequency` lies in the band, modulo the sample rate.
    pub fn contains(self, frequency: f64) -> bool {
        wrap_cycles(frequency - self.centre).abs() <= self.width / 2.0
    }
}

/// A rectangle in time and frequency.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// The sample indices.
    pub span: Range<usize>,
    /// The frequencies.
    pub band: Band,
}

/// Joins the ascending `spans` that are at most `max_gap` apart.
pub(crate) fn merge_spans(
    spans: impl IntoIterator<Item = Range<usize>>,
    max_gap: usize,
) -> Vec<Range<usize>> {
    let mut merged: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match merged.last_mut() {
            Some(last) if span.start <= last.end + max_gap => last.end = last.end.max(span.end),
            _ => merged.push(span),
        }
    }
    merged
}

/// The runs of consecutive `true` values.
pub(crate) fn find_runs(flags: impl IntoIterator<Item = bool>) -> Vec<Range<usize>> {
    let (mut runs, mut flags, mut end) = (Vec::new(), flags.into_iter().chain([false]), 0);
    while let Some(gap) = flags.position(|flag| flag) {
        let start = end + gap;
        end = start + 1 + flags.position(|flag| !flag).unwrap_or(0);
        runs.push(start..end);
        end += 1;
    }
    runs
}

/// The summed length of `spans`.
pub(crate) fn count_samples(spans: &[Range<usize>]) -> usize {
    spans.iter().map(Range::len).sum()
}
