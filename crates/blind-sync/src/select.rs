//! Selects the signals among a window's candidates. The detector proposes nested and overlapping
//! tracks on purpose, so that each signal is covered whole at least once. Non-maximum suppression
//! keeps the best hypothesis for each time and band; of these, strongest first, each must exceed
//! the energy that the stronger ones have spent.

use std::ops::Range;

use crate::band::Band;
use crate::candidate::{MAX_RIPPLE_DB, SignalCandidate};
use crate::detection::PreparedWindow;
use crate::families::Specificity;
use crate::limits::MIN_TIME_BANDWIDTH;
use crate::signal::{Signal, Waveform};
use crate::sort::sort_by_key;
use crate::span::{covered_length, length, merge_spans};
use crate::spent::{Emission, SpentEnergy};
use crate::transmitters::is_same_transmitter;

/// Ripple this far below the window's peak density (−30 dB) is dropped unless it is confirmed.
const MIN_RIPPLE_DENSITY_RATIO: f64 = 1e-3;
/// A featureless transient is kept if it is within this ratio (10 dB) of the peak density.
const MAX_PEAK_TO_TRANSIENT_RATIO: f64 = 10.0;

/// The fit quality of a candidate without symbols: that of a negative excess kurtosis of 0.5.
const DEFAULT_FIT_QUALITY: f64 = 0.35;
/// The weights of the energy that random and confirmed symbols explain.
const RANDOM_SYMBOLS_WEIGHT: f64 = 2.0;
const CONFIRMED_WEIGHT: f64 = 4.0;

/// A signal occupies a band that it overlaps by this fraction of the narrower one.
const OCCUPIED_BAND_OVERLAP: f64 = 0.3;
/// A candidate is a duplicate if signals with this fraction of its power occupy its band,
const MIN_OCCUPYING_POWER_RATIO: f64 = 0.1;
/// for this fraction of its time. Without modulation the second suffices, since a narrow band has
/// poor time resolution.
const MIN_OCCUPIED_TIME: f64 = 0.5;
const MIN_OCCUPIED_TIME_UNMODULATED: f64 = 0.15;
/// A signal's preamble or switching transient lies within this time-bandwidth product of a burst.
const GUARD_TIME_BANDWIDTH: f64 = 128.0;
/// Oscillator leakage between bursts has less than this fraction (−13 dB) of their power.
const MAX_LEAKAGE_POWER_RATIO: f64 = 0.05;
/// The two sidebands of a carrier have densities within this ratio (3 dB).
const MAX_SIDEBAND_RATIO: f64 = 2.0;

/// The `candidates` that are signals, given what other models have already `spent`.
pub(crate) fn select_candidates(
    window: &PreparedWindow,
    mut candidates: Vec<SignalCandidate>,
    mut spent: SpentEnergy<'_>,
) -> Vec<SignalCandidate> {
    let densities = candidates.iter().map(|candidate| candidate.signal.power_density);
    let spent_densities = spent.emissions().iter().map(|e| e.power / e.band.width());
    let peak_density = densities.chain(spent_densities).fold(0.0, f64::max);
    candidates.retain(|candidate| exceeds_background(candidate, window.band(), peak_density));
    let is_carrier = |signal: &&Signal| signal.waveform == Waveform::Amplitude;
    let signals = candidates.iter().map(|candidate| &candidate.signal);
    let carriers: Vec<Emission> = signals.filter(is_carrier).map(Emission::from_signal).collect();
    candidates.retain(|c| !carriers.iter().any(|carrier| is_sideband(window, &c.signal, carrier)));

    // The order of merit is not that of power, so the survivors are tested once more.
    let mut kept = suppress_duplicates(candidates, spent.clone());
    sort_by_key(&mut kept, |candidate| -candidate.signal.received_power());
    kept.retain(|candidate| {
        let is_signal = !spent.explains_candidate(candidate);
        if is_signal {
            spent.spend(Emission::from_signal(&candidate.signal));
        }
        is_signal
    });
    kept
}

/// Whether `candidate` is neither the receiver's noise nor a weak transient.
fn exceeds_background(candidate: &SignalCandidate, capture_band: Band, peak_density: f64) -> bool {
    let signal = &candidate.signal;
    let is_ripple = !candidate.is_confirmed()
        && candidate.prominence_db < MAX_RIPPLE_DB
        && signal.power_density < MIN_RIPPLE_DENSITY_RATIO * peak_density;
    let is_transient = candidate.specificity() == Specificity::Featureless
        && !candidate.is_continuous
        && signal.time_bandwidth() <= MIN_TIME_BANDWIDTH * signal.bursts.len() as f64
        && signal.power_density <= peak_density / MAX_PEAK_TO_TRANSIENT_RATIO;
    !(is_ripple || is_transient || candidate.is_background(capture_band.width()))
}

/// Whether the amplitude-modulated `carrier` predicts `signal`, as the mirror image of its other
/// sideband. In isolation, a sideband of on-off keying can be ideal BPSK.
fn is_sideband(window: &PreparedWindow, signal: &Signal, carrier: &Emission) -> bool {
    let mirror =
        Band::around(2.0 * carrier.band.centre() - signal.band.centre(), signal.band.width());
    let is_symmetric = || {
        let [a, b] = [signal.band, mirror].map(|band| window.measure_density(band, &signal.bursts));
        a.max(b) < MAX_SIDEBAND_RATIO * a.min(b)
    };
    carrier.power > signal.received_power()
        && !mirror.overlaps(signal.band, OCCUPIED_BAND_OVERLAP)
        && carrier.measure_activity(&signal.bursts) > MIN_OCCUPIED_TIME
        && is_symmetric()
}

/// The best of `candidates` for each time and band that `spent` does not explain, one for each transmitter.
fn suppress_duplicates(
    mut candidates: Vec<SignalCandidate>,
    mut spent: SpentEnergy<'_>,
) -> Vec<SignalCandidate> {
    sort_by_key(&mut candidates, |candidate| -compute_score(candidate));
    sort_by_key(&mut candidates, |candidate| -f64::from(rank_specificity(candidate)));
    let mut kept: Vec<SignalCandidate> = Vec::new();
    for mut candidate in candidates {
        let known = kept.iter().position(|k| is_same_transmitter(&k.signal, &candidate.signal));
        let occupied = find_occupied_spans(&candidate, spent.emissions(), known.is_some());
        let signal = &candidate.signal;
        let occupied_length: u64 = signal.bursts.iter().map(|b| covered_length(b, &occupied)).sum();
        let limit = match candidate.is_unmodulated() {
            true => MIN_OCCUPIED_TIME_UNMODULATED,
            false => MIN_OCCUPIED_TIME,
        };
        let is_duplicate = occupied_length as f64 > limit * signal.duration() as f64;
        // The other bursts of confirmed symbols are a signal, however few they are.
        if is_duplicate && known.is_none() && !candidate.is_confirmed() {
            continue;
        }
        remove_occupied_bursts(&mut candidate.signal, &occupied);
        if candidate.signal.bursts.is_empty() || spent.explains_candidate(&candidate) {
            continue;
        }
        spent.spend(Emission::from_signal(&candidate.signal));
        match known {
            Some(index) => {
                kept[index].is_reproducible |= candidate.is_reproducible;
                kept[index].signal.merge(candidate.signal);
            }
            None => kept.push(candidate),
        }
    }
    kept
}

/// The primary sort key: a higher rank is considered first, whatever its energy.
fn rank_specificity(candidate: &SignalCandidate) -> u8 {
    match candidate.specificity() {
        // An intermittent band is more likely a signal than a continuous one.
        Specificity::Featureless => u8::from(!candidate.is_continuous),
        Specificity::SpectralLine => 2,
        _ if candidate.metrics.underfills_band => 3,
        _ => 4,
    }
}

/// The secondary sort key: the explained energy, weighted by the quality of the fit. Any band around
/// a line shows that line, so among those the densest is best.
fn compute_score(candidate: &SignalCandidate) -> f64 {
    let SignalCandidate { signal, metrics, .. } = candidate;
    if candidate.specificity() == Specificity::SpectralLine {
        return signal.power_density * signal.duration() as f64;
    }
    let kurtosis = metrics.negative_excess_kurtosis;
    let mut quality = if kurtosis > 0.0 { kurtosis.powf(1.5) } else { DEFAULT_FIT_QUALITY };
    if signal.waveform == Waveform::Linear && !metrics.is_autocorrelated {
        quality *= RANDOM_SYMBOLS_WEIGHT;
    }
    if candidate.is_confirmed() || candidate.is_clear_psk() {
        quality *= CONFIRMED_WEIGHT;
    }
    quality * signal.received_power() * signal.duration() as f64
}

/// The times at which `occupants` account for the band of `candidate`.
fn find_occupied_spans(
    candidate: &SignalCandidate,
    occupants: &[Emission],
    is_known_transmitter: bool,
) -> Vec<Range<u64>> {
    let (signal, power) = (&candidate.signal, candidate.signal.received_power());
    // Clear symbols that fill their band are no mixture of narrower signals.
    let overlapping = occupants.iter().filter(|occupant| match candidate.is_clear() {
        true => occupant.band.overlap(signal.band) > OCCUPIED_BAND_OVERLAP * signal.band.width(),
        false => occupant.band.overlaps(signal.band, OCCUPIED_BAND_OVERLAP),
    });
    let total_power: f64 = overlapping.clone().map(|occupant| occupant.power).sum();
    if candidate.specificity() > Specificity::Featureless
        && total_power < MIN_OCCUPYING_POWER_RATIO * power
    {
        return Vec::new();
    }
    let mut occupied = Vec::new();
    for occupant in overlapping {
        occupied.extend_from_slice(&occupant.spans);
        if signal.symbol_rate.is_some() || is_known_transmitter {
            continue;
        }
        let is_noise = candidate.is_unmodulated() && candidate.is_continuous;
        let is_leakage = candidate.specificity() <= Specificity::ModulatedCarrier
            && power < MAX_LEAKAGE_POWER_RATIO * occupant.power;
        let guard = (GUARD_TIME_BANDWIDTH / occupant.band.width()) as u64;
        let is_attached = |burst: &Range<u64>| {
            let padded = burst.start.saturating_sub(guard)..burst.end + guard;
            covered_length(&padded, &occupant.spans) > 0
        };
        // A signal with a structure of its own and no contact with a burst is no preamble.
        let is_preamble = |burst: &Range<u64>| {
            is_attached(burst)
                && (candidate.specificity() < Specificity::Structured
                    || covered_length(&(burst.start..burst.end + guard / 8), &occupant.spans) > 0)
        };
        let bursts = signal.bursts.iter().filter(|b| is_noise || is_leakage || is_preamble(b));
        occupied.extend(bursts.cloned());
    }
    merge_spans(occupied)
}

fn remove_occupied_bursts(signal: &mut Signal, occupied: &[Range<u64>]) {
    let is_free = |span: &Range<u64>| 2 * covered_length(span, occupied) < length(span);
    let (free, taken): (Vec<_>, Vec<_>) =
        std::mem::take(&mut signal.symbol_segments).into_iter().partition(|s| is_free(&s.span));
    let taken = merge_spans(taken.into_iter().map(|segment| segment.span).collect());
    signal.bursts.retain(|burst| is_free(burst) && covered_length(burst, &taken) == 0);
    signal.bursts.extend(free.iter().map(|segment| segment.span.clone()));
    signal.bursts = merge_spans(std::mem::take(&mut signal.bursts));
    if signal.waveform == Waveform::Linear && free.is_empty() {
        signal.bursts.clear();
    }
    signal.symbol_segments = free;
}
