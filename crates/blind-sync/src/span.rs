//! Ranges of sample indices.

use std::ops::Range;

use crate::sort::sort_by_key;

/// The number of samples in `span`.
pub(crate) fn length(span: &Range<u64>) -> u64 {
    span.end.saturating_sub(span.start)
}

/// The number of samples in both spans.
pub(crate) fn overlap_length(a: &Range<u64>, b: &Range<u64>) -> u64 {
    length(&(a.start.max(b.start)..a.end.min(b.end)))
}

/// The number of samples of `span` that lie within `sorted_spans`.
pub(crate) fn covered_length(span: &Range<u64>, sorted_spans: &[Range<u64>]) -> u64 {
    let first = sorted_spans.partition_point(|other| other.end <= span.start);
    let overlaps = sorted_spans[first..].iter().map(|other| overlap_length(span, other));
    overlaps.take_while(|&count| count > 0).sum()
}

/// The union of `spans`, sorted, with none adjacent.
pub(crate) fn merge_spans(mut spans: Vec<Range<u64>>) -> Vec<Range<u64>> {
    sort_by_key(&mut spans, |span| span.start as f64);
    spans.dedup_by(|next, last| {
        let is_adjacent = next.start <= last.end;
        if is_adjacent {
            last.end = last.end.max(next.end);
        }
        is_adjacent
    });
    spans
}

/// Divides `span` into the minimum number of equal ranges of at most `max_length` samples.
pub(crate) fn split_span(
    span: Range<u64>,
    max_length: u64,
) -> impl Iterator<Item = Range<u64>> + Clone {
    let length = u128::from(span.end - span.start);
    let count = length.div_ceil(max_length.max(1).into());
    let boundary = move |index: u128| span.start + (length * index / count) as u64;
    (0..count).map(move |index| boundary(index)..boundary(index + 1))
}

/// The samples that are in both lists of sorted spans.
pub(crate) fn intersect_spans(a: &[Range<u64>], b: &[Range<u64>]) -> Vec<Range<u64>> {
    let intersect = |span: &Range<u64>| {
        let first = b.partition_point(|other| other.end <= span.start);
        let (start, end) = (span.start, span.end);
        let others = b[first..].iter().take_while(move |other| other.start < end);
        others.map(move |other| start.max(other.start)..end.min(other.end))
    };
    a.iter().flat_map(intersect).collect()
}
