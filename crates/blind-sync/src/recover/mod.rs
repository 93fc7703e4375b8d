//! From a detected track to its signal candidates.

mod baseband;
mod carrier;
mod channel;
mod conditioning;
mod context;
mod demodulate;
mod envelope;
mod equalise;
mod features;
mod known;
mod known_carrier;
mod known_channel;
mod measure;
mod multipath;
mod offset;
mod plan;
mod segment;
mod single_carrier;
mod squaring;
mod symbol_rate;
mod symbol_test;
mod tones;
mod track;
mod vote;

use std::ops::Range;

pub(crate) use context::TrackContext;
pub(crate) use track::{analyse_track, estimate_track_symbol_rate};

use crate::candidate::{MIN_CLEAR_KURTOSIS, SignalCandidate};
use crate::parallel;
use crate::signal::Waveform;
use segment::BurstSegment;
use symbol_rate::SymbolRateCandidate;

/// A segment with this time-bandwidth product would show its symbol rate if it had one.
const CONCLUSIVE_TIME_BANDWIDTH: f64 = 400.0;
/// A given symbol rate is assumed without a line if the track is this many symbol rates wide.
const COMPATIBLE_BANDWIDTHS: Range<f64> = 0.8..2.5;

/// The full search: one candidate for each symbol rate, and one for the segments that have none.
fn search_segments(
    context: &TrackContext<'_>,
    mut segments: Vec<BurstSegment>,
) -> Vec<SignalCandidate> {
    if let Some(family) = vote::vote_on_carrier(&segments)
        && !symbol_rate::has_data_tones(&segments)
    {
        let all: Vec<&BurstSegment> = segments.iter().collect();
        let candidate = context.build_candidate_without_rate(Some(family), &all);
        return Vec::from_iter(candidate);
    }

    let (mut candidates, mut assigned) = fit_symbol_rates(context, &segments);
    let has_weak_line = |segment: &BurstSegment| {
        segment.squaring_carrier.as_ref().is_some_and(|carrier| !carrier.is_single_line())
    };
    let is_clear =
        candidates.iter().any(|c| c.metrics.negative_excess_kurtosis > MIN_CLEAR_KURTOSIS);
    if !is_clear && segments.iter().any(has_weak_line) {
        let rates = context.symbol_rate_range();
        let real_valued = parallel::map(&segments, |segment| segment.split_real_valued(&rates));
        let real_valued: Vec<BurstSegment> = real_valued.into_iter().flatten().collect();
        let (refitted, members) = fit_symbol_rates(context, &real_valued);
        let max_kurtosis = |candidates: &[SignalCandidate]| {
            let linear = candidates.iter().filter(|c| c.signal.waveform == Waveform::Linear);
            linear.map(|c| c.metrics.negative_excess_kurtosis).fold(0.0, f64::max)
        };
        if max_kurtosis(&refitted) > max_kurtosis(&candidates) {
            (segments, candidates, assigned) = (real_valued, refitted, members);
        }
    }
    let unassigned = (0..segments.len()).filter(|i| !assigned.contains(i)).map(|i| &segments[i]);
    let without_rate: Vec<&BurstSegment> = unassigned
        .filter(|segment| {
            candidates.is_empty() || segment.baseband.time_bandwidth() > CONCLUSIVE_TIME_BANDWIDTH
        })
        .collect();
    if candidates.is_empty() || !without_rate.is_empty() {
        let vote = vote::vote_without_symbol_rate(&without_rate);
        candidates.extend(context.build_candidate_without_rate(vote, &without_rate));
    }
    candidates
}

/// The candidates that have a symbol rate, and the indices of their segments.
fn fit_symbol_rates(
    context: &TrackContext<'_>,
    segments: &[BurstSegment],
) -> (Vec<SignalCandidate>, Vec<usize>) {
    let mut fits = Vec::new();
    for rate in propose_symbol_rates(context, segments) {
        let members: Vec<&BurstSegment> = rate.members.iter().map(|&i| &segments[i]).collect();
        let candidate = single_carrier::fit_single_carrier(context, &members, &rate);
        fits.extend(candidate.map(|candidate| (candidate, rate.members)));
    }
    offset::add_offset_modulation(context, segments, &mut fits);
    let (candidates, members): (_, Vec<Vec<usize>>) = fits.into_iter().unzip();
    (candidates, members.concat())
}

/// The rates that the segments show; failing that, the given one if the band is compatible with it.
fn propose_symbol_rates(
    context: &TrackContext<'_>,
    segments: &[BurstSegment],
) -> Vec<SymbolRateCandidate> {
    let mut rates = symbol_rate::group_by_symbol_rate(segments);
    if let Some(sps) = context.settings.samples_per_symbol
        && rates.is_empty()
        && COMPATIBLE_BANDWIDTHS.contains(&(sps * context.track.band().width()))
    {
        rates.push(SymbolRateCandidate {
            rate: sps.recip(),
            members: (0..segments.len()).collect(),
            is_ambiguous: false,
            has_line_comb: false,
            is_assumed: true,
        });
    }
    rates
}
