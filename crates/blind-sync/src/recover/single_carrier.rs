//! Tests the hypothesis that segments are a single-carrier signal of a given symbol rate.

use std::ops::Range;

use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{max_by_score, mean};

use super::context::TrackContext;
use super::demodulate::{Demodulated, SynchronisedSegment};
use super::segment::BurstSegment;
use super::symbol_rate::SymbolRateCandidate;
use super::symbol_test::SymbolTest;
use super::vote::{vote_by_weight, vote_without_symbol_rate};
use crate::band::Band;
use crate::candidate::{SignalCandidate, SymbolMetrics};
use crate::families::CarrierLine;
use crate::families::statistics::TrackSymbols;
use crate::parallel;
use crate::pulse_shape::{self, Shape};
use crate::signal::{Signal, Waveform};

/// A track may hold other signals if the symbol rate is under this fraction of its width.
const SHARED_BAND_RATE_FRACTION: f64 = 0.25;
/// A signal underfills a track if it occupies less than this fraction of its width.
const MIN_OCCUPIED_FRACTION: f64 = 0.55;
/// The carrier line fraction over the kurtosis, for BPSK in noise.
const BPSK_LINE_TO_KURTOSIS: Range<f64> = 0.6..1.0;

/// Demodulates `segments` at the rate of `hypothesis`; `None` if that is not a symbol rate.
pub(super) fn fit_single_carrier(
    context: &TrackContext<'_>,
    segments: &[&BurstSegment],
    hypothesis: &SymbolRateCandidate,
) -> Option<SignalCandidate> {
    let &SymbolRateCandidate { rate, is_ambiguous, has_line_comb, is_assumed, .. } = hypothesis;
    let track_width = context.track.band().width();
    let synchronised = parallel::map(segments, |&segment| {
        SynchronisedSegment::correct_coarse_cfo(segment, rate)?.correct_fine_cfo()
    });
    let synchronised: Vec<_> = synchronised.into_iter().flatten().collect();
    let add = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let psd = synchronised.iter().map(SynchronisedSegment::estimate_psd).reduce(add)?;
    if !pulse_shape::is_compatible_with_rate(&psd) {
        return None;
    }
    let shape = context.settings.rolloff.map_or_else(|| Shape::fit(&psd), Shape::with_rolloff);
    let results = parallel::map(&synchronised, |segment| segment.demodulate(shape));
    let mut results: Vec<Demodulated> = results.into_iter().flatten().collect();
    let votes: Vec<_> = results.iter().map(|r| (r.family, r.symbol_count())).collect();
    let vote = vote_by_weight(&votes)?;
    results.retain(|result| result.family.waveform == vote.waveform);
    if rate < SHARED_BAND_RATE_FRACTION * track_width {
        let carrier = max_by_score(&results, |r| r.symbol_count() * r.line_power_fraction)?.carrier;
        results.retain(|result| wrap_cycles(result.carrier - carrier).abs() < rate);
    }

    // A carrier line was removed before demodulation, so the symbols are not the signal's.
    if vote.carrier_line != CarrierLine::Absent {
        return context.build_candidate_without_rate(Some(vote), segments);
    }

    let test = pool_statistics(&results, is_ambiguous);
    tracing::debug!(samples_per_symbol = rate.recip(), waveform = ?vote.waveform, ?test, "testing symbol rate");
    let has_cyclic_prefix =
        || vote_without_symbol_rate(segments).is_some_and(|f| f.waveform == Waveform::Multicarrier);
    if test.rejects_rate()
        || (is_assumed && vote.waveform != Waveform::Linear)
        || (test.may_be_multicarrier() && has_cyclic_prefix())
    {
        return None;
    }
    let symbols =
        if test.is_resolved() { TrackSymbols::Resolved } else { TrackSymbols::Unresolved };
    let family = context.classify_track(Some(vote), symbols)?;
    if family.carrier_line != CarrierLine::Absent {
        return None;
    }

    // The variance of a rate estimate falls as the cube of the length.
    let rate = weighted_mean(&results, 3, &|r| r.rate);
    let bandwidth = rate * (1.0 + shape.rolloff());
    let symbol_rate = family.has_symbol_rate.then_some(rate);
    let metrics = SymbolMetrics {
        negative_excess_kurtosis: test.kurtosis,
        line_power_fraction: test.line_power_fraction,
        is_confirmed: symbol_rate.is_some() && test.is_confirmed(),
        is_autocorrelated: test.is_autocorrelated(),
        underfills_band: symbol_rate.is_some() && bandwidth < MIN_OCCUPIED_FRACTION * track_width,
    };
    let mut signal = Signal { symbol_rate, ..context.build_signal(family.waveform, segments) };
    if family.waveform == Waveform::Linear {
        let centre = signal.band.centre();
        let offset = weighted_mean(&results, 1, &|r| wrap_cycles(r.carrier - centre));
        signal.band = Band::around(centre + offset, bandwidth);
        let densities: Vec<f64> = synchronised.iter().map(|s| s.power_density()).collect();
        signal.power_density = mean(&densities) / (1.0 + shape.rolloff());
        signal.shape = Some(shape);
        // Of the autocorrelated signals, only BPSK has a carrier line that noise alone accounts for.
        let is_unambiguous = !(has_line_comb || metrics.is_autocorrelated)
            || BPSK_LINE_TO_KURTOSIS.contains(&(test.line_power_fraction / test.kurtosis));
        signal.spectral_snr =
            (test.has_carrier && is_unambiguous).then(|| pulse_shape::estimate_snr(&psd, shape));
        signal.symbol_segments =
            results.into_iter().flat_map(|result| result.symbol_segments).collect();
    }
    Some(SignalCandidate::new(signal, family, metrics, context.track))
}

fn pool_statistics(results: &[Demodulated], is_rate_ambiguous: bool) -> SymbolTest {
    let carrier_fraction = weighted_mean(results, 1, &|r| (r.line_power_fraction > 0.0).into());
    SymbolTest {
        symbol_count: results.iter().map(|result| result.novel_count as f64).sum(),
        kurtosis: weighted_mean(results, 1, &|r| r.negative_excess_kurtosis),
        line_power_fraction: weighted_mean(results, 1, &|r| r.line_power_fraction),
        has_carrier: 2.0 * carrier_fraction > 1.0,
        has_distinct_points: 2.0 * weighted_mean(results, 1, &|r| r.has_distinct_points.into())
            > 1.0,
        autocorrelation: weighted_mean(results, 1, &|r| r.autocorrelation),
        is_rate_ambiguous,
    }
}

/// The mean of `value`, weighted by each symbol count to the power `exponent`.
fn weighted_mean(
    results: &[Demodulated],
    exponent: i32,
    value: &dyn Fn(&Demodulated) -> f64,
) -> f64 {
    let weight = |result: &Demodulated| result.symbol_count().powi(exponent);
    results.iter().map(|result| weight(result) * value(result)).sum::<f64>()
        / results.iter().map(weight).sum::<f64>()
}
