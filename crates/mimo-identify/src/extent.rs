//! Where a signal lies in time.

use std::iter::Sum;
use std::ops::Range;

use mimo_core::FrameView;
use serde::Serialize;

/// A contiguous range of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Burst {
    /// The index of the first sample.
    pub start: u64,
    /// The number of samples.
    pub length: u64,
}

/// The samples that an answer covers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extent {
    /// The index of the first sample.
    pub start: u64,
    /// The number of samples, summed over bursts or frames.
    pub length: u64,
    /// Empty unless detection located the signal in a capture.
    pub bursts: Vec<Burst>,
    /// The indices of the frames of a pool.
    pub frames: Vec<usize>,
}

impl Burst {
    pub(crate) fn to_span(self) -> Range<u64> {
        self.start..self.start + self.length
    }
}

impl Extent {
    pub fn from_length(length: u64) -> Self {
        Self { length, ..Self::default() }
    }

    pub fn from_frames(frames: &[FrameView<'_>]) -> Self {
        Self::from_length(frames.iter().map(|frame| frame.samples() as u64).sum())
    }

    pub fn from_spans(spans: &[Range<u64>]) -> Self {
        let to_burst =
            |span: &Range<u64>| Burst { start: span.start, length: span.end - span.start };
        let bursts: Vec<Burst> = spans.iter().map(to_burst).collect();
        Self {
            start: bursts.first().map_or(0, |burst| burst.start),
            length: bursts.iter().map(|burst| burst.length).sum(),
            bursts,
            frames: Vec::new(),
        }
    }

    /// The same samples, counted from `offset` earlier.
    pub fn shift_indices(mut self, offset: u64) -> Self {
        self.start += offset;
        self.bursts.iter_mut().for_each(|burst| burst.start += offset);
        self
    }

    /// The same samples as a part of a pool, which has no common time axis.
    pub fn into_pooled(self, frame: usize) -> Self {
        Self { frames: vec![frame], ..Self::from_length(self.length) }
    }

    /// The same samples, listed as a burst if they were not.
    pub fn into_located(mut self) -> Self {
        if self.bursts.is_empty() {
            self.bursts.push(Burst { start: self.start, length: self.length });
        }
        self
    }

    /// Adds the samples of `other`. [`normalise`](Self::normalise) restores the order.
    pub fn append(&mut self, other: Self) {
        self.start = self.start.min(other.start);
        self.length += other.length;
        self.bursts.extend(other.bursts);
        self.frames.extend(other.frames);
    }

    /// Sorts the bursts and the frames, and joins the bursts that abut or overlap.
    pub fn normalise(mut self) -> Self {
        self.frames.sort_unstable();
        self.frames.dedup();
        self.bursts.sort_by_key(|burst| burst.start);
        self.bursts.dedup_by(|next, last| {
            let is_adjacent = next.start <= last.to_span().end;
            if is_adjacent {
                last.length = last.length.max(next.to_span().end - last.start);
            }
            is_adjacent
        });
        if !self.bursts.is_empty() {
            self.length = self.bursts.iter().map(|burst| burst.length).sum();
        }
        self
    }
}

impl Sum for Extent {
    fn sum<I: Iterator<Item = Self>>(extents: I) -> Self {
        let append = |mut total: Self, extent| {
            total.append(extent);
            total
        };
        extents.reduce(append).unwrap_or_default()
    }
}
