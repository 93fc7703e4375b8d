//! OQPSK and π/2-BPSK. Both are Σₖ iᵏ bₖ p(t − kT/2) with real bₖ, as MSK is, so one synchroniser
//! serves all three, and the pulse p tells them apart. T is the period of one arm, and each bₖ is
//! a *half symbol*.

mod demodulate;
mod pulse;
mod synchronise;

use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{max_by_score, mean};

use super::context::TrackContext;
use super::segment::BurstSegment;
use crate::band::Band;
use crate::candidate::{SignalCandidate, SymbolMetrics};
use crate::families::LINEAR;
use crate::parallel;
use crate::signal::{Signal, Waveform};
use demodulate::{OffsetDemodulated, demodulate};

/// Bursts of one transmitter have symbol rates within this relative difference.
const RATE_TOLERANCE: f64 = 0.01;

/// Tries the `segments` that no confirmed linear signal among `fits` explains. Each fit is a
/// candidate and the indices of its segments; one that the new candidate explains better is removed.
pub(super) fn add_offset_modulation(
    context: &TrackContext<'_>,
    segments: &[BurstSegment],
    fits: &mut Vec<(SignalCandidate, Vec<usize>)>,
) {
    let is_linear = |fit: &SignalCandidate| fit.signal.waveform == Waveform::Linear;
    let is_open = |index: &usize| {
        let mut confirmed =
            fits.iter().filter(|(fit, _)| is_linear(fit) && fit.metrics.is_confirmed);
        !confirmed.any(|(_, members)| members.contains(index))
    };
    let open: Vec<usize> = (0..segments.len()).filter(is_open).collect();
    let Some((candidate, members)) = fit_offset_modulation(context, segments, open) else { return };
    let overlaps = |others: &[usize]| others.iter().any(|index| members.contains(index));
    let kurtosis = |fit: &SignalCandidate| fit.metrics.negative_excess_kurtosis;
    let is_better = |fit| is_linear(fit) && kurtosis(fit) > kurtosis(&candidate);
    if !fits.iter().any(|(fit, others)| overlaps(others) && is_better(fit)) {
        fits.retain(|(_, others)| !overlaps(others));
        fits.push((candidate, members));
    }
}

/// The candidate for the longest of the segments at `indices`, and those that agree with it.
fn fit_offset_modulation(
    context: &TrackContext<'_>,
    segments: &[BurstSegment],
    mut indices: Vec<usize>,
) -> Option<(SignalCandidate, Vec<usize>)> {
    let longest = *max_by_score(&indices, |&&i| segments[i].baseband.time_bandwidth())?;
    let reference = demodulate(&segments[longest])?;
    let OffsetDemodulated { rate, carrier, shape, kind, kurtosis, .. } = reference;
    if !context.symbol_rate_range().contains(&rate) {
        return None;
    }
    indices.retain(|&index| index != longest);
    let spectral_snr = Some(reference.spectral_snr.clone());
    let others = parallel::map(indices, |index| Some((index, demodulate(&segments[index])?)));
    let mut results: Vec<_> = others.into_iter().flatten().chain([(longest, reference)]).collect();
    results.retain(|(_, other)| {
        other.kind == kind && (other.rate / rate - 1.0).abs() < RATE_TOLERANCE
    });
    results.sort_by_key(|&(index, _)| index);

    let (members, results): (Vec<usize>, Vec<OffsetDemodulated>) = results.into_iter().unzip();
    let average = |value: &dyn Fn(&OffsetDemodulated) -> f64| {
        mean(&results.iter().map(value).collect::<Vec<_>>())
    };
    let centre = carrier + average(&|result| wrap_cycles(result.carrier - carrier));
    let bursts: Vec<&BurstSegment> = members.iter().map(|&index| &segments[index]).collect();
    let signal = Signal {
        band: Band::around(centre, rate * (1.0 + shape.rolloff())),
        power_density: average(&|result| result.power_density) / (1.0 + shape.rolloff()),
        symbol_rate: Some(rate),
        shape: Some(shape),
        spectral_snr,
        symbol_segments: results.into_iter().flat_map(|result| result.symbol_segments).collect(),
        ..context.build_signal(Waveform::Linear, &bursts)
    };
    let metrics = SymbolMetrics {
        negative_excess_kurtosis: kurtosis,
        is_confirmed: true,
        ..SymbolMetrics::default()
    };
    Some((SignalCandidate::new(signal, &LINEAR, metrics, context.track), members))
}
