//! Segments of a recording: contiguous samples at one centre frequency.

use std::ops::Range;

/// A range of samples with no gap in it, received on one frequency.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuning {
    /// The sample indices.
    pub samples: Range<u64>,
    /// The centre in Hz, where the file gives it.
    pub centre_frequency: Option<f64>,
}

/// The start of a [`Tuning`]. A list of them ascends, and begins at sample 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment {
    pub start: u64,
    pub centre_frequency: Option<f64>,
    /// The samples that were not recorded just before `start`; negative if time steps back.
    pub gap_samples: i64,
}

impl Segment {
    pub fn first(centre_frequency: Option<f64>) -> Self {
        Self { start: 0, centre_frequency, gap_samples: 0 }
    }
}

/// The part of a segment that begins at sample `index`.
pub(crate) fn split_at(segments: &[Segment], index: u64) -> Segment {
    let segment = segments[segments.partition_point(|segment| segment.start <= index) - 1];
    let gap_samples = if segment.start == index { segment.gap_samples } else { 0 };
    Segment { start: index, gap_samples, ..segment }
}

/// The segments that remain when the first `count` samples are removed.
pub(crate) fn skip_samples(segments: &[Segment], count: u64) -> Vec<Segment> {
    let first = Segment::first(split_at(segments, count).centre_frequency);
    let later = segments.iter().filter(|segment| segment.start > count);
    let later = later.map(|&segment| Segment { start: segment.start - count, ..segment });
    [first].into_iter().chain(later).collect()
}

/// Both lists, split at each start that either has below `end`.
pub(crate) fn zip_segments(left: &[Segment], right: &[Segment], end: u64) -> Vec<[Segment; 2]> {
    let mut starts: Vec<_> = left.iter().chain(right).map(|segment| segment.start).collect();
    starts.retain(|&start| start == 0 || start < end);
    starts.sort_unstable();
    starts.dedup();
    starts.into_iter().map(|start| [split_at(left, start), split_at(right, start)]).collect()
}
