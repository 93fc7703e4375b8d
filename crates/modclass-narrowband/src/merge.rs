//! Joins the signals that successive passes found of one transmitter.

use std::ops::Range;

use crate::band::{count_samples, merge_spans};
use crate::modulation::Modulation;
use crate::signal::Signal;

/// One transmitter's symbol rates agree within this fraction.
const RATE_TOLERANCE: f64 = 0.03;
/// A signal with less than this fraction of another's power (−17 dB) may be its transient or echo.
const MAX_TRANSIENT_POWER_RATIO: f64 = 0.02;
/// A transient is narrower than this fraction of the signal.
const MAX_TRANSIENT_WIDTH_RATIO: f64 = 0.25;
/// The parts of one burst are at most this many samples apart: the margin of a spent region.
const MAX_JOINT_SAMPLES: usize = 300;

/// Adds `signal` to `signals`, unless it belongs to one of them.
pub fn insert_signal(signals: &mut Vec<Signal>, mut signal: Signal) {
    let is_near = |known: &Signal, signal: &Signal| {
        known.band.contains(signal.band.centre) || signal.band.contains(known.band.centre)
    };
    let is_product = |known: &Signal| {
        let is_transient = is_near(known, &signal)
            && signal.power < MAX_TRANSIENT_POWER_RATIO * known.power
            && signal.band.width < MAX_TRANSIENT_WIDTH_RATIO * known.band.width;
        is_transient || (is_same_modulation(known, &signal) && has_same_bursts(known, &signal))
    };
    if signals.iter().any(is_product) {
        return;
    }
    let is_whole = |known: &&mut Signal| {
        is_near(known, &signal) && (is_same_modulation(known, &signal) || is_part(&signal, known))
    };
    match signals.iter_mut().find(is_whole) {
        Some(known) => {
            signal.bursts.append(&mut known.bursts);
            signal.bursts.sort_by_key(|burst| burst.start);
            known.bursts = merge_spans(signal.bursts, 0);
            if signal.modulation == known.modulation {
                known.symbols.append(&mut signal.symbols);
            }
        }
        None => signals.push(signal),
    }
}

fn is_same_modulation(a: &Signal, b: &Signal) -> bool {
    let rates = a.symbol_rate.zip(b.symbol_rate);
    a.modulation == b.modulation && rates.is_none_or(|(a, b)| (a / b - 1.0).abs() < RATE_TOLERANCE)
}

/// Whether keyed `signal` is on only while `known` is, and has its pauses: an image or a harmonic.
fn has_same_bursts(known: &Signal, signal: &Signal) -> bool {
    let overlap = |burst: &Range<usize>| {
        let common = known.bursts.iter().map(|k| k.start.max(burst.start)..k.end.min(burst.end));
        common.map(|span| span.len()).sum::<usize>()
    };
    let overlap: usize = signal.bursts.iter().map(overlap).sum();
    let is_bursty = known.bursts.first().is_some_and(|burst| burst.start > 0);
    is_bursty && signal.symbol_rate.is_some() && 10 * overlap > 9 * count_samples(&signal.bursts)
}

/// Whether `part` is what remains of `whole` where its data pauses or is too weak to show.
fn is_part(part: &Signal, whole: &Signal) -> bool {
    match part.modulation {
        Modulation::Cw => true,
        Modulation::Fm | Modulation::Pm => {
            !matches!(whole.modulation, Modulation::Ook | Modulation::Am | Modulation::Cw)
        }
        Modulation::Am => whole.modulation == Modulation::Ook,
        // A preamble of tones, a header at another rate, or one tone in a selective fade.
        Modulation::Fsk2 | Modulation::Msk | Modulation::Ook
            if whole.frequency_deviation.is_some() =>
        {
            let is_adjacent = |a: &Range<usize>| {
                whole.bursts.iter().any(|b| {
                    a.end.abs_diff(b.start).min(a.start.abs_diff(b.end)) < MAX_JOINT_SAMPLES
                })
            };
            part.bursts.iter().any(is_adjacent)
                && count_samples(&part.bursts) < count_samples(&whole.bursts)
        }
        _ => false,
    }
}
