//! Joins decided segments that agree into one answer each, across the windows of a stream.

use std::cmp::Reverse;

use crate::decided_segment::DecidedSegment;
use crate::hypothesis::Hypothesis;

/// Symbol rates and subcarrier spacings that differ by more than this fraction are not one
/// transmitter's. A short burst fixes its rate to about 0.2%.
const RATE_TOLERANCE: f64 = 0.01;
/// The estimates of one band overlap by at least this fraction of their union.
const MIN_BAND_OVERLAP: f64 = 0.5;

/// The groups so far. Each is itself a [`DecidedSegment`].
pub(crate) struct Groups {
    groups: Vec<DecidedSegment>,
    /// The most symbols that a group keeps of each stream.
    max_symbols: usize,
    /// The frames of a pool are one transmitter's, whatever their carriers.
    compares_bands: bool,
}

impl Groups {
    pub fn new(max_symbols: usize) -> Self {
        Self { groups: Vec::new(), max_symbols, compares_bands: true }
    }

    pub fn for_pool(max_symbols: usize) -> Self {
        Self { compares_bands: false, ..Self::new(max_symbols) }
    }

    /// Adds each of `segments` to the agreeing group with the most similar band, or to a new one.
    pub fn add_segments(&mut self, segments: impl IntoIterator<Item = DecidedSegment>) {
        for segment in segments {
            let overlap = |group: &DecidedSegment| match group.band().zip(segment.band()) {
                Some((a, b)) if self.compares_bands => a.intersection_over_union(b),
                _ => 1.0,
            };
            let matching = (self.groups.iter().enumerate())
                .map(|(index, group)| (index, overlap(group)))
                .filter(|&(index, overlap)| is_agreeing(&self.groups[index], &segment, overlap));
            match matching.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((index, _)) => self.groups[index].merge(segment, self.max_symbols),
                None => self.groups.push(segment),
            }
        }
    }

    /// Removes the groups that satisfy `is_final`, and returns them in the order of their starts.
    pub fn take_final(
        &mut self,
        is_final: impl Fn(&DecidedSegment) -> bool,
    ) -> Vec<DecidedSegment> {
        let mut taken: Vec<_> = self.groups.extract_if(.., |group| is_final(group)).collect();
        taken.sort_by_key(|group| group.extent().start);
        taken
    }

    /// The groups, longest first. Noise is listed only if there is nothing else.
    pub fn into_sorted(mut self) -> Vec<DecidedSegment> {
        if self.groups.iter().any(DecidedSegment::is_signal) {
            self.groups.retain(DecidedSegment::is_signal);
        }
        self.groups.sort_by_key(|group| (Reverse(group.extent().length), group.extent().start));
        self.groups
    }
}

/// Whether two segments, whose bands have this `overlap`, are one answer.
fn is_agreeing(a: &DecidedSegment, b: &DecidedSegment, overlap: f64) -> bool {
    let (first, second) = (a.decision(), b.decision());
    if !a.is_signal() || !b.is_signal() {
        return first.verdict == second.verdict;
    }
    let standard = |each: &DecidedSegment| each.hypothesis()?.ofdm.as_ref()?.standard;
    if (first.waveform, standard(a), a.cell_id()) != (second.waveform, standard(b), b.cell_id()) {
        return false;
    }
    if a.cell_id().is_some() {
        // A cell's occupied band, modulation and layers follow its load.
        return overlap > 0.0;
    }
    let has_same_rate = |get_rate: fn(&Hypothesis) -> Option<f64>| {
        is_same_rate(a.hypothesis().and_then(get_rate), b.hypothesis().and_then(get_rate))
    };
    overlap >= MIN_BAND_OVERLAP
        && first.verdict == second.verdict
        && first.modulation.as_ref().map(|m| &m.0) == second.modulation.as_ref().map(|m| &m.0)
        && first.list_mixed_modulations() == second.list_mixed_modulations()
        && is_compatible(first.count.value, second.count.value)
        && is_compatible(first.space_time_code, second.space_time_code)
        && has_same_rate(|hypothesis| hypothesis.parameters.symbol_rate)
        && has_same_rate(|hypothesis| Some(hypothesis.ofdm.as_ref()?.parameters.subcarrier_spacing))
}

/// Whether two rates are one transmitter's, or one is not known.
pub(crate) fn is_same_rate(a: Option<f64>, b: Option<f64>) -> bool {
    a.zip(b).is_none_or(|(a, b)| (a / b - 1.0).abs() < RATE_TOLERANCE)
}

/// Whether two values are equal, or one is not known.
fn is_compatible<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}
