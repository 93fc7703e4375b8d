//! Examines every segment of a track: first against the known transmitters, and else by the full
//! search, one batch at a time.

use std::ops::Range;

use mimo_core::C64;
use mimo_dsp::stats::{negative_excess_kurtosis, strongest_channel};
use mimo_dsp::vector;

use super::channel::{Channel, ChannelFilter};
use super::context::TrackContext;
use super::known::{self, Strictness};
use super::plan::{PlannedSegment, plan_segments, take_search_batch};
use super::segment::BurstSegment;
use super::{CONCLUSIVE_TIME_BANDWIDTH, search_segments, symbol_rate};
use crate::candidate::SignalCandidate;
use crate::limits::MIN_TIME_BANDWIDTH;
use crate::parallel;
use crate::signal::Waveform;
use crate::sort::sort_by_key;
use crate::span::{covered_length, length, merge_spans};

/// Only segments of this time-bandwidth product have moments precise enough to be compared.
const MIN_COMPARED_TIME_BANDWIDTH: f64 = 4096.0;
/// Two of them have the same waveform if their kurtoses and their autocorrelation coefficients
/// differ by less than this: three standard errors of Gaussian samples.
const MOMENT_TOLERANCE: f64 = 0.1;

/// The track's candidates. `known` are the transmitters to test first. With `is_long_stream`, each
/// new transmitter is checked for whether later windows can be tested against it.
pub(crate) fn analyse_track(
    context: &TrackContext<'_>,
    known: &[&SignalCandidate],
    is_long_stream: bool,
) -> Vec<SignalCandidate> {
    let track = context.track;
    let (band, duration, power_density) = (track.band(), track.duration(), track.power_density());
    tracing::debug!(?band, duration, power_density, "analysing track");
    let channel = Channel::new(context);
    let (pending, unresolved) = split_usable(context, plan_segments(&channel));
    let mut analysis = TrackAnalysis {
        channel,
        pending,
        unresolved,
        transmitters: Vec::new(),
        candidates: Vec::new(),
        is_long_stream,
    };
    known.iter().for_each(|&transmitter| analysis.add_transmitter(transmitter.clone()));
    while !analysis.pending.is_empty() {
        analysis.search_batch();
    }
    analysis.finish()
}

/// The first of the track's cyclic frequencies that is a symbol rate, in cycles per sample.
pub(crate) fn estimate_track_symbol_rate(context: &TrackContext<'_>) -> Option<f64> {
    let channel = Channel::new(context);
    let (mut pending, _) = split_usable(context, plan_segments(&channel));
    let segments = read_segments(&channel, &take_search_batch(context, &mut pending));
    let candidates = symbol_rate::group_by_symbol_rate(&segments);
    candidates.iter().find_map(|rate| symbol_rate::verify_symbol_rate(&segments, rate))
}

struct TrackAnalysis<'a> {
    channel: Channel<'a>,
    /// The segments that are yet to be examined, and those too short to show what they are.
    pending: Vec<PlannedSegment>,
    unresolved: Vec<PlannedSegment>,
    /// The parameters against which `pending` has been tested.
    transmitters: Vec<SignalCandidate>,
    candidates: Vec<SignalCandidate>,
    is_long_stream: bool,
}

impl TrackAnalysis<'_> {
    fn add_transmitter(&mut self, transmitter: SignalCandidate) {
        if !self.transmitters.iter().any(|other| known::is_equivalent(other, &transmitter)) {
            let (channel, pending) = (&self.channel, &mut self.pending);
            let found =
                known::take_segments(channel, &transmitter, pending, Strictness::Significant);
            self.candidates.extend(found);
            self.transmitters.push(transmitter);
        }
    }

    fn search_batch(&mut self) {
        let context = self.channel.context;
        let batch = take_search_batch(context, &mut self.pending);
        let mut found = search_segments(context, read_segments(&self.channel, &batch));
        found.iter_mut().for_each(|candidate| keep_examined_bursts(candidate, &batch));
        found.retain(|candidate| !candidate.signal.bursts.is_empty());
        let capture_width = context.window.band().width();
        if self.candidates.is_empty()
            && !found.is_empty()
            && found.iter().all(|candidate| candidate.is_background(capture_width))
        {
            // A signal within the receiver's noise has a track of its own.
            self.pending.clear();
        }

        let is_unclaimed = |segment: &&PlannedSegment| !found.iter().any(|c| contains(c, segment));
        let mut unclaimed: Vec<_> = batch.iter().filter(is_unclaimed).cloned().collect();
        let has_progress = unclaimed.len() < batch.len();
        let needs_transmitters =
            self.is_long_stream || !self.pending.is_empty() || !unclaimed.is_empty();
        for candidate in &mut found {
            if candidate.signal.waveform != Waveform::Linear {
                self.extend_by_moments(candidate, &batch);
            } else if needs_transmitters && known::is_reproducible(&self.channel, candidate, &batch)
            {
                candidate.is_reproducible = true;
                self.add_transmitter(candidate.copy_parameters());
            }
        }
        self.retry_short_segments(&batch, &mut found, &mut unclaimed);
        self.candidates.extend(found);

        // A long segment that the majority outvoted may be of another family.
        let (long, short): (Vec<_>, Vec<_>) =
            unclaimed.into_iter().partition(|segment| has_progress && self.is_conclusive(segment));
        self.pending.extend(long);
        sort_by_key(&mut self.pending, |segment| segment.span.start as f64);
        self.unresolved.extend(short);
    }

    fn is_conclusive(&self, segment: &PlannedSegment) -> bool {
        compute_time_bandwidth(self.channel.context, segment) > CONCLUSIVE_TIME_BANDWIDTH
    }

    /// A short segment in which the search found no symbol rate belongs to a known transmitter
    /// unless it contradicts that.
    fn retry_short_segments(
        &mut self,
        batch: &[PlannedSegment],
        found: &mut Vec<SignalCandidate>,
        unclaimed: &mut Vec<PlannedSegment>,
    ) {
        let lacks_rate = |segment: &&PlannedSegment| {
            !self.is_conclusive(segment)
                && !found.iter().any(|c| c.signal.symbol_rate.is_some() && contains(c, segment))
        };
        let mut short: Vec<PlannedSegment> = batch.iter().filter(lacks_rate).cloned().collect();
        for transmitter in &self.transmitters {
            let Some(taken) = known::take_segments(
                &self.channel,
                transmitter,
                &mut short,
                Strictness::Compatible,
            ) else {
                continue;
            };
            let is_free = |span: &Range<u64>| covered_length(span, &taken.signal.bursts) == 0;
            unclaimed.retain(|segment| is_free(&segment.span));
            found.iter_mut().for_each(|candidate| candidate.signal.bursts.retain(is_free));
            self.candidates.push(taken);
        }
        found.retain(|candidate| !candidate.signal.bursts.is_empty());
    }

    /// Moves to `candidate`, which has no symbols, the long pending segments whose moments are those
    /// of one of its own in `batch`.
    fn extend_by_moments(&mut self, candidate: &mut SignalCandidate, batch: &[PlannedSegment]) {
        if self.pending.is_empty() {
            return;
        }
        let measure = |segment: &PlannedSegment| measure_moments(&self.channel, segment);
        let members = batch.iter().filter(|segment| contains(candidate, segment));
        let references: Vec<_> = parallel::map(members, measure).into_iter().flatten().collect();
        if references.is_empty() {
            return;
        }
        let is_match = |(kurtosis, correlation): (f64, C64)| {
            references.iter().any(|reference| {
                (reference.0 - kurtosis).abs() < MOMENT_TOLERANCE * (1.0 - kurtosis).max(0.3)
                    && (reference.1 - correlation).norm() < MOMENT_TOLERANCE
            })
        };
        let mut matches =
            parallel::map(&self.pending, |s| measure(s).is_some_and(is_match)).into_iter();
        let matched = self.pending.extract_if(.., |_| matches.next() == Some(true));
        let bursts = &mut candidate.signal.bursts;
        bursts.extend(matched.map(|segment| segment.span));
        *bursts = merge_spans(std::mem::take(bursts));
    }

    /// Adds each unresolved span to the candidate with the nearest burst, without any symbols.
    fn finish(self) -> Vec<SignalCandidate> {
        let mut candidates = self.candidates;
        if candidates.is_empty() {
            candidates.extend(self.channel.context.build_candidate_without_rate(None, &[]));
        }
        let mut starts: Vec<(u64, usize)> = Vec::new();
        for (index, candidate) in candidates.iter().enumerate() {
            starts.extend(candidate.signal.bursts.iter().map(|burst| (burst.start, index)));
        }
        sort_by_key(&mut starts, |&(start, _)| start as f64);
        for PlannedSegment { span, .. } in self.unresolved {
            let next = starts.partition_point(|&(start, _)| start < span.start);
            let neighbours = &starts[next.saturating_sub(1)..(next + 1).min(starts.len())];
            let nearest = neighbours.iter().min_by_key(|(start, _)| start.abs_diff(span.start));
            if let Some(candidate) = candidates.get_mut(nearest.map_or(0, |&(_, index)| index)) {
                candidate.signal.bursts.push(span);
            }
        }
        for SignalCandidate { signal, .. } in &mut candidates {
            signal.bursts = merge_spans(std::mem::take(&mut signal.bursts));
        }
        candidates.retain(|candidate| !candidate.signal.bursts.is_empty());
        candidates
    }
}

fn compute_time_bandwidth(context: &TrackContext<'_>, segment: &PlannedSegment) -> f64 {
    length(&segment.span) as f64 * context.track.find_region(&segment.span).band.width()
}

/// The segments that are long enough to analyse, and the others.
fn split_usable(
    context: &TrackContext<'_>,
    segments: Vec<PlannedSegment>,
) -> (Vec<PlannedSegment>, Vec<PlannedSegment>) {
    segments.into_iter().partition(|s| compute_time_bandwidth(context, s) >= MIN_TIME_BANDWIDTH)
}

fn read_segments(channel: &Channel<'_>, batch: &[PlannedSegment]) -> Vec<BurstSegment> {
    let rates = channel.context.symbol_rate_range();
    parallel::map(batch, |segment| {
        BurstSegment::new(channel.read_baseband(&segment.span, ChannelFilter::WIDE), &rates)
    })
}

fn contains(candidate: &SignalCandidate, segment: &PlannedSegment) -> bool {
    covered_length(&segment.span, &candidate.signal.bursts) > 0
}

/// Removes from a linear `candidate` the bursts that gave no symbols. Any other gets the density of
/// its own segments of `batch`, in place of the track's.
fn keep_examined_bursts(candidate: &mut SignalCandidate, batch: &[PlannedSegment]) {
    let signal = &mut candidate.signal;
    if signal.waveform == Waveform::Linear {
        let spans = merge_spans(signal.symbol_segments.iter().map(|s| s.span.clone()).collect());
        signal.bursts.retain(|burst| covered_length(burst, &spans) > 0);
    }
    signal.bursts = merge_spans(std::mem::take(&mut signal.bursts));
    let average = |weight: &dyn Fn(&Range<u64>) -> u64| {
        let energy: f64 = batch.iter().map(|s| s.density * weight(&s.span) as f64).sum();
        energy / batch.iter().map(|s| weight(&s.span)).sum::<u64>() as f64
    };
    let ratio = average(&|span| covered_length(span, &signal.bursts)) / average(&length);
    if signal.waveform != Waveform::Linear && ratio.is_normal() {
        signal.power_density *= ratio;
    }
}

/// The negative excess kurtosis of a long segment, and its autocorrelation coefficient at a lag of
/// half an inverse bandwidth, which shows the centre and the width of its spectrum.
fn measure_moments(channel: &Channel<'_>, segment: &PlannedSegment) -> Option<(f64, C64)> {
    if compute_time_bandwidth(channel.context, segment) < MIN_COMPARED_TIME_BANDWIDTH {
        return None;
    }
    let baseband = channel.read_baseband(&segment.span, ChannelFilter::NARROW);
    let samples = strongest_channel(baseband.frame.rows());
    let correlation = vector::dot(samples, samples.get(1..)?) / vector::dot(samples, samples).re;
    Some((negative_excess_kurtosis(samples), correlation))
}
