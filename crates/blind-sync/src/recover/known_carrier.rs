//! Carrier tracking for a segment whose carrier is nearly known.

use mimo_core::C32;
use mimo_dsp::carrier::{CarrierEstimate, estimate_carrier};
use mimo_dsp::phase::track_phase;
use mimo_dsp::{Curve, derotate, vector};

/// The order and the frequency are searched in this many symbols.
const ACQUISITION_SYMBOLS: usize = 512;
/// The phase is tracked in blocks of this SNR, and of at least this many symbols.
const TRACKING_BLOCK_SNR: f64 = 12.0;
const MIN_BLOCK_SYMBOLS: usize = 64;
/// Blocks of this SNR fix a fourth-power carrier to 1°, and need no smoothing.
const PRECISE_BLOCK_SNR: f64 = 100.0;
/// The track holds if each [`ACQUISITION_SYMBOLS`] have this fraction of the acquired line's power.
const MIN_LINE_RATIO: f64 = 0.25;
/// A weaker line than this fraction of the power cannot be told from a track through noise.
const MIN_LINE_FRACTION: f64 = 0.05;

/// The significant M-th power carrier of `symbols`, as [`estimate_carrier`] gives it. A long segment
/// is acquired on an excerpt and then tracked, and is searched whole only if that track is lost.
pub(super) fn track_carrier(symbols: &[C32]) -> Option<CarrierEstimate> {
    let acquire = |symbols| estimate_carrier(symbols).filter(CarrierEstimate::is_significant);
    (symbols.len() > 2 * ACQUISITION_SYMBOLS)
        .then(|| extend_track(symbols, acquire(&symbols[..ACQUISITION_SYMBOLS])?))
        .flatten()
        .or_else(|| acquire(symbols))
}

fn extend_track(symbols: &[C32], mut estimate: CarrierEstimate) -> Option<CarrierEstimate> {
    let (order, fraction) = (estimate.order, estimate.line_power_fraction);
    if fraction < MIN_LINE_FRACTION {
        return None;
    }
    let scale = vector::mean_power(symbols).sqrt().recip() as f32;
    // Above the fourth power, amplitudes would only add noise.
    let mut powered: Vec<C32> = match order {
        2 => symbols.iter().map(|z| z * scale).map(|z| z * z).collect(),
        4 => symbols.iter().map(|z| z * scale).map(|z| z * z).map(|z| z * z).collect(),
        _ => symbols.iter().map(|z| (z / (z.norm_sqr().sqrt() + 1e-20)).powu(order)).collect(),
    };
    let frequency = f64::from(order) * estimate.phase.mean_slope(ACQUISITION_SYMBOLS as f64);
    derotate(&mut powered, &Curve::line(0.0, frequency));
    let block_length = ((TRACKING_BLOCK_SNR / fraction) as usize).max(MIN_BLOCK_SYMBOLS);
    let mut residual = track_phase(&powered, block_length);
    if block_length as f64 * fraction < PRECISE_BLOCK_SNR * (1.0 - fraction) {
        residual = residual.smooth(1);
    }
    derotate(&mut powered, &residual);
    let holds = |block: &[C32]| {
        let line = vector::sum_and_peaks(block).0.re / block.len() as f64;
        line * line.abs() > MIN_LINE_RATIO * fraction * vector::mean_power(block)
    };
    let is_locked = powered.as_chunks::<ACQUISITION_SYMBOLS>().0.iter().all(|block| holds(block))
        && holds(&powered[powered.len() - ACQUISITION_SYMBOLS..]);
    estimate.phase = residual.map(|t, phase| (phase + frequency * t) / f64::from(order));
    is_locked.then_some(estimate)
}
