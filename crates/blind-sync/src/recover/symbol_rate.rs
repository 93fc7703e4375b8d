//! Chooses the symbol rates among the cyclic frequencies of the segments.

use mimo_core::FrameView;
use mimo_dsp::carrier::CarrierEstimate;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::{max_by_score, negative_excess_kurtosis};

use super::carrier::find_power_line;
use super::conditioning::MIN_SYMBOLS;
use super::demodulate::{MIN_MEAN_AUTOCORRELATION, SynchronisedSegment, mean_period};
use super::envelope::{CyclicLine, EnvelopeSpectrum};
use super::features;
use super::segment::BurstSegment;
use super::symbol_test::SymbolTest;
use crate::pulse_shape;

/// A symbol rate, and the indices of the segments that have it.
pub(super) struct SymbolRateCandidate {
    pub(super) rate: f64,
    pub(super) members: Vec<usize>,
    /// Whether the line is barely significant, or one of a comb.
    pub(super) is_ambiguous: bool,
    pub(super) has_line_comb: bool,
    /// Whether there is no line, and the rate is that of the settings.
    pub(super) is_assumed: bool,
}

/// The evidence, in nats, for a line to be tried, and for it to be unambiguous.
const MIN_EVIDENCE: f64 = 3.0;
const CONCLUSIVE_EVIDENCE: f64 = 12.0;
/// A burst under this time-bandwidth product has only a weak line, and is cheap to try, so it needs
/// only this evidence.
const SHORT_BURST_TIME_BANDWIDTH: f64 = 1500.0;
const SHORT_BURST_MIN_EVIDENCE: f64 = -2.5;
const MAX_RATES: usize = 4;
/// Of a comb, this many of the strongest lines are tried, down to this fraction of the strongest.
const MAX_LINES: usize = 10;
const MIN_LINE_POWER_RATIO: f64 = 0.02;
/// Noise reaches this normalised power at one given rate with a probability of 1/400.
const LINE_DETECTION_THRESHOLD: f64 = 6.0;
/// A segment with a line of its own joins a rate at which it has this fraction of that line's power.
const MEMBER_POWER_RATIO: f64 = 0.3;
/// One without joins at this normalised power, which noise reaches with a probability of 1/20.
const WEAK_MEMBER_THRESHOLD: f64 = 3.0;
/// Another line must score this much higher than the strongest.
const SCORE_MARGIN: f64 = 0.04;
/// The weight of the symbols' autocorrelation in that score.
const AUTOCORRELATION_WEIGHT: f64 = 0.6;
/// The standard deviation of the kurtosis of Gaussian samples, times the root of their count.
const KURTOSIS_STD_DEV: f64 = 2.0;
/// A harmonic is within this many symbol rates of a multiple, and above this fraction of the rate.
const HARMONIC_TOLERANCE: f64 = 0.01;
const MIN_HARMONIC_RATIO: f64 = 0.9;
/// A line that is no harmonic makes a comb if it has this fraction of the strongest line's power.
const COMB_POWER_RATIO: f64 = 0.4;

/// Groups segments by symbol rate. Bursts too short to show a line alone are pooled.
pub(super) fn group_by_symbol_rate(segments: &[BurstSegment]) -> Vec<SymbolRateCandidate> {
    let mut remaining: Vec<usize> = (0..segments.len()).collect();
    let mut candidates = Vec::new();
    while candidates.len() < MAX_RATES
        && let Some(RateEstimate { rate, strongest_line_rate, is_ambiguous, has_line_comb }) =
            estimate_common_rate(&remaining.iter().map(|&i| &segments[i]).collect::<Vec<_>>())
    {
        let is_member = |&i: &usize| {
            let envelope = &segments[i].envelope;
            let max_power = envelope.strongest_line().normalised_power;
            let threshold = match envelope.evidence(max_power, 1) > MIN_EVIDENCE {
                true => (MEMBER_POWER_RATIO * max_power).min(2.0 * LINE_DETECTION_THRESHOLD),
                false => WEAK_MEMBER_THRESHOLD,
            };
            let power_at = |rate| envelope.find_line_near(rate).normalised_power;
            power_at(rate).max(power_at(strongest_line_rate)) > threshold
        };
        let (members, others): (Vec<usize>, _) = remaining.iter().partition(|i| is_member(i));
        if members.is_empty() {
            break;
        }
        let is_assumed = false;
        candidates.push(SymbolRateCandidate {
            rate,
            members,
            is_ambiguous,
            has_line_comb,
            is_assumed,
        });
        remaining = others;
    }
    candidates
}

/// The rate of `candidate` as timing recovery on its longest segment refines it, if the samples at
/// that rate are symbols. It needs no pulse fit, equaliser or waveform family.
pub(super) fn verify_symbol_rate(
    segments: &[BurstSegment],
    candidate: &SymbolRateCandidate,
) -> Option<f64> {
    let members = candidate.members.iter().map(|&index| &segments[index]);
    let segment = max_by_score(members, |segment| segment.baseband.time_bandwidth())?;
    let synchronised = SynchronisedSegment::correct_coarse_cfo(segment, candidate.rate)?;
    let (times, symbols) = synchronised.sample_with_default_pulse()?;
    let repeats = Repetitions::find(FrameView::single(&symbols));
    let carrier = find_power_line(&symbols, &repeats).filter(CarrierEstimate::is_significant);
    let symbols = repeats.select_novel(&symbols);
    let test = SymbolTest {
        symbol_count: symbols.len() as f64,
        kurtosis: negative_excess_kurtosis(&symbols),
        line_power_fraction: carrier.as_ref().map_or(0.0, |carrier| carrier.line_power_fraction),
        has_carrier: carrier.is_some(),
        has_distinct_points: false,
        autocorrelation: features::excess_autocorrelation(&symbols),
        is_rate_ambiguous: candidate.is_ambiguous,
    };
    tracing::debug!(samples_per_symbol = candidate.rate.recip(), ?test, "verifying symbol rate");
    (pulse_shape::is_compatible_with_rate(&synchronised.estimate_psd()) && !test.rejects_rate())
        .then(|| segment.baseband.rate / mean_period(&times))
}

struct RateEstimate {
    rate: f64,
    strongest_line_rate: f64,
    is_ambiguous: bool,
    has_line_comb: bool,
}

/// The most significant symbol rate, of one segment alone or of all together.
///
/// Frames, repeated data and the harmonics of unshaped pulses give lines too, and these may be
/// stronger. So among several lines, the rate is the one with the highest [`SymbolRateScore`].
fn estimate_common_rate(segments: &[&BurstSegment]) -> Option<RateEstimate> {
    let envelopes: Vec<&EnvelopeSpectrum> = segments.iter().map(|s| &s.envelope).collect();
    let pooled = EnvelopeSpectrum::sum(&envelopes).filter(|_| envelopes.len() > 1);
    let searches = envelopes.iter().map(|&single| (single, 1));
    let searches = searches.chain(pooled.iter().map(|pooled| (pooled, envelopes.len())));
    let scored = searches.map(|(envelope, count)| {
        (envelope, count, envelope.evidence(envelope.strongest_line().normalised_power, count))
    });
    let (envelope, count, evidence) = max_by_score(scored, |search| search.2)?;
    let time_bandwidth: f64 = segments.iter().map(|s| s.baseband.time_bandwidth()).sum();
    let is_short = time_bandwidth < SHORT_BURST_TIME_BANDWIDTH;
    let min_evidence = if is_short { SHORT_BURST_MIN_EVIDENCE } else { MIN_EVIDENCE };
    if evidence <= min_evidence {
        return None;
    }
    let CyclicLine { rate: strongest, normalised_power: max_power } = envelope.strongest_line();
    let min_power = (MIN_LINE_POWER_RATIO * max_power).max(LINE_DETECTION_THRESHOLD + count as f64);
    let mut lines = envelope.find_lines(min_power, MAX_LINES);
    lines.retain(|line| envelope.evidence(line.normalised_power, count) > min_evidence);

    let segment =
        max_by_score(segments, |s| s.envelope.find_line_near(strongest).normalised_power)?;
    let others = lines.iter().filter(|line| line.rate != strongest);
    let is_only_rate = evidence > CONCLUSIVE_EVIDENCE
        && others.clone().all(|l| envelope.evidence(l.normalised_power, count) < MIN_EVIDENCE)
        && fills_rate(segment, strongest);
    let trials = [(strongest, 0.0)].into_iter().chain(others.map(|l| (l.rate, SCORE_MARGIN)));
    let trials = trials.filter(|_| !is_only_rate);
    let scores = trials.filter_map(|(rate, margin)| {
        let trial = score_rate(segment, rate)?;
        tracing::debug!(samples_per_symbol = rate.recip(), ?trial, "scored a cyclic frequency");
        Some((rate, margin, trial))
    });
    let best = max_by_score(scores, |(_, margin, trial)| trial.score - margin);
    // A harmonic may be visible where the symbol rate itself is not.
    let rate = best.map_or(strongest, |(rate, _, trial)| rate / trial.oversampling_factor as f64);

    let has_line_comb = lines.iter().any(|line| {
        let is_unrelated = wrap_cycles(line.rate / rate).abs() > HARMONIC_TOLERANCE
            || line.rate < MIN_HARMONIC_RATIO * rate;
        is_unrelated && line.normalised_power > COMB_POWER_RATIO * max_power
    });
    let is_ambiguous = evidence < CONCLUSIVE_EVIDENCE || has_line_comb;
    Some(RateEstimate { rate, strongest_line_rate: strongest, is_ambiguous, has_line_comb })
}

/// Whether the spectrum of `segment` is flat over `rate`, which is then no harmonic of a lower one.
fn fills_rate(segment: &BurstSegment, rate: f64) -> bool {
    /// The central half of one symbol rate has up to 1.2 times the density of the whole for a
    /// root-raised cosine. At a harmonic it has 1.7 or more, and 1.35 at an SNR of 0 dB.
    const MAX_DENSITY_RATIO: f64 = 1.25;
    let width = rate / segment.baseband.rate;
    let densities = [-0.25, 0.0, 0.25].map(|f| segment.spectrum.density(f * width, width / 2.0));
    let limit = MAX_DENSITY_RATIO * segment.spectrum.density(0.0, width);
    densities.iter().all(|&density| density < limit)
}

/// The statistics of a segment sampled at a trial rate.
#[derive(Debug)]
struct SymbolRateScore {
    /// The negative excess kurtosis less its standard error and the weighted autocorrelation, outside
    /// periodic patterns: high for independent symbols.
    score: f64,
    /// The samples per symbol.
    oversampling_factor: usize,
}

/// The better score of the segment without its tones and with them, since they may be its data's.
fn score_rate(segment: &BurstSegment, rate: f64) -> Option<SymbolRateScore> {
    let synchronised = SynchronisedSegment::correct_coarse_cfo(segment, rate)?;
    let restored = synchronised.restore_tones();
    max_by_score([&synchronised].into_iter().chain(&restored).filter_map(score_symbols), |s| {
        s.score
    })
}

fn score_symbols(segment: &SynchronisedSegment<'_>) -> Option<SymbolRateScore> {
    let (_, symbols) = segment.sample_with_default_pulse()?;
    let novel = Repetitions::find(FrameView::single(&symbols)).select_novel(&symbols);
    let autocorrelation = features::excess_autocorrelation(&novel);
    // Unequally likely symbols are autocorrelated too, but only at their rate are they resolved.
    let is_resolved = autocorrelation > MIN_MEAN_AUTOCORRELATION && segment.has_unequal_data();
    let score = match is_resolved {
        true => 1.0,
        false => negative_excess_kurtosis(&novel) - AUTOCORRELATION_WEIGHT * autocorrelation,
    } - KURTOSIS_STD_DEV / (novel.len() as f64).sqrt();
    let oversampling_factor = features::estimate_oversampling_factor(&novel);
    (novel.len() >= MIN_SYMBOLS).then_some(SymbolRateScore { score, oversampling_factor })
}

/// Whether the tones of the longest of `segments` come from unequally likely symbols, which are
/// otherwise taken for a modulated carrier.
pub(super) fn has_data_tones(segments: &[BurstSegment]) -> bool {
    let restore = || {
        let with_tones = segments.iter().filter(|segment| segment.original().is_some());
        let longest = max_by_score(with_tones, |segment| segment.baseband.time_bandwidth())?;
        let rate = estimate_common_rate(&[longest])?.rate;
        SynchronisedSegment::correct_coarse_cfo(longest, rate)?.restore_data_tones()
    };
    restore().is_some()
}
