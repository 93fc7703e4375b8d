//! Resolves the frequency ambiguity of an M-th power carrier estimate, from the band edges.
//!
//! The two edges of a linear signal carry the same data, so their spectral correlation is a narrow
//! peak at the carrier. Unlike the centre of the spectrum, it is not biased by noise or by an
//! adjacent signal, and little by a tilted passband.

use std::f64::consts::{PI, TAU};

use mimo_core::{C64, argmax, to_c64};

use crate::carrier::CarrierEstimate;
use crate::curve::Curve;
use crate::phase::wrap_cycles;
use crate::spectrum::Spectrum;
use crate::stats::{max_by_score, mean};
use crate::window::taper;

/// A carrier without the ambiguity of 1/M cycles per symbol.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResolvedCarrier {
    /// The phase in cycles, against the symbol index.
    pub phase: Curve,
    /// The log odds, in nats, that the constellation also rotates by 1/(2M) cycles per symbol, as
    /// that of π/4-QPSK does. `phase` excludes that rotation if it is the more probable.
    pub rotation_log_odds: f64,
}

/// The correlation is summed in Hann windows of twice this many symbols, which reject self-noise.
const BLOCK_SYMBOLS: usize = 16;
/// Each edge's filter passes and stops at these distances from it, in symbol rates.
const EDGE_PASSBAND: f64 = 0.3;
const EDGE_STOPBAND: f64 = 0.45;
/// The typical errors, in cycles per symbol, that a channel causes in the centre of the spectral
/// correlation and in that of the spectrum.
const CORRELATION_BIAS: f64 = 0.015;
const CENTRE_BIAS: f64 = 0.03;
/// The degrees of freedom of the Student's t distributions of those errors.
const CORRELATION_FREEDOM: f64 = 15.0;
const CENTRE_FREEDOM: f64 = 2.0;
/// The prior log odds against a rotating constellation.
const ROTATION_PENALTY: f64 = 1.0;
/// The aliases of a higher order are so close that its constellation is always taken as fixed.
pub const MAX_ROTATING_ORDER: u32 = 4;
/// The penalty, in nats, for a step of the carrier from one alias to another.
const STEP_PENALTY: f64 = 15.0;
/// Steps are sought only if the M-th power line spans this many cycles per symbol.
const MIN_STEP_SPAN: f64 = 0.15;

/// Chooses the alias of `estimate`, which was made from symbols at `times`, in samples of
/// `spectrum`. That must be centred to within about a fifth of the symbol `rate`. The alias may
/// change, since a step of the carrier is tracked only modulo 1/M.
pub fn resolve_carrier(
    spectrum: &Spectrum,
    rate: f64,
    times: &[f64],
    estimate: &CarrierEstimate,
) -> ResolvedCarrier {
    let (order, mut phase) = (estimate.order as usize, estimate.phase.clone());
    let correlations = correlate_band_edges(spectrum, rate, times);
    let remove_frequencies = |frequencies: &[f64]| -> Vec<C64> {
        correlations.iter().zip(frequencies).map(|(z, f)| z * C64::cis(-TAU * f)).collect()
    };
    let mut frequencies = measure_frequencies(&phase, correlations.len());
    let [low, high] = [f64::min, f64::max].map(|f| frequencies.iter().copied().reduce(f));
    if high.zip(low).is_some_and(|(high, low)| (high - low) * order as f64 > MIN_STEP_SPAN) {
        let steps = track_aliases(&remove_frequencies(&frequencies), order);
        phase = add_aliases(&phase, &frequencies, &steps, times.len());
        frequencies = measure_frequencies(&phase, correlations.len());
    }

    let (offset, variance) = estimate_angle(&remove_frequencies(&frequencies));
    let (centre, step) = (phase.mean_slope(times.len() as f64), 0.5 / order as f64);
    let score = |shift: f64| {
        let scale = (variance + CORRELATION_BIAS.powi(2)).sqrt();
        log_student(wrap_cycles(offset - shift) / scale, CORRELATION_FREEDOM)
            + log_student(wrap_cycles(centre + shift) / CENTRE_BIAS, CENTRE_FREEDOM)
    };
    let [fixed, rotating] = [0, 1].map(|parity| {
        let shifts = (0..order).map(|alias| (2 * alias + parity) as f64 * step);
        max_by_score(shifts, |&shift| score(shift)).unwrap_or(0.0)
    });
    let rotation_log_odds = score(rotating) - score(fixed) - ROTATION_PENALTY;
    let is_rotating = estimate.order <= MAX_ROTATING_ORDER && rotation_log_odds > 0.0;
    let shift = if is_rotating { rotating } else { fixed };
    let shift = shift - (centre + shift).round();
    ResolvedCarrier { phase: phase.map(|t, phase| phase + shift * t), rotation_log_odds }
}

/// For each block, the cyclic autocorrelation at a lag of one symbol, whose angle is the carrier.
fn correlate_band_edges(spectrum: &Spectrum, rate: f64, times: &[f64]) -> Vec<C64> {
    let [upper, lower] = [0.5, -0.5].map(|edge| {
        let response = |f: f64| taper(f / rate - edge, EDGE_PASSBAND, EDGE_STOPBAND);
        let filtered = spectrum.filter((0.5 + EDGE_STOPBAND) * rate, 4.0 * rate, &response);
        filtered.interpolate(times)
    });
    let weight =
        |i: usize| (PI * (i as f64 + 0.5) / (2 * BLOCK_SYMBOLS) as f64).sin().powi(2) as f32;
    let weights: [f32; 2 * BLOCK_SYMBOLS] = std::array::from_fn(weight);
    let sum_block = |block: usize| -> C64 {
        let sums = upper.rows().zip(lower.rows()).map(|(upper, lower)| {
            let terms = weights.iter().zip(block * BLOCK_SYMBOLS..).map(|(weight, k)| {
                (upper[k + 1] * lower[k].conj() + lower[k + 1] * upper[k].conj()) * -weight
            });
            to_c64(terms.sum())
        });
        sums.sum()
    };
    (0..(times.len().saturating_sub(1) / BLOCK_SYMBOLS).saturating_sub(1)).map(sum_block).collect()
}

/// The slope of `phase` at the centre of each block.
fn measure_frequencies(phase: &Curve, block_count: usize) -> Vec<f64> {
    let at = |block: usize| phase.at((block as f64 + 0.5) * BLOCK_SYMBOLS as f64);
    (0..block_count).map(|block| (at(block + 1) - at(block)) / BLOCK_SYMBOLS as f64).collect()
}

/// The angle of the sum of `phasors` in cycles, and its variance.
fn estimate_angle(phasors: &[C64]) -> (f64, f64) {
    const MIN_BLOCK_COUNT: usize = 3;
    let sum: C64 = phasors.iter().sum();
    let quadrature: f64 = phasors.iter().map(|z| (z * sum.conj()).im.powi(2)).sum();
    let variance = quadrature / (TAU * sum.norm_sqr()).powi(2);
    let is_valid = phasors.len() >= MIN_BLOCK_COUNT && variance.is_finite();
    if is_valid { (sum.arg() / TAU, variance) } else { (0.0, f64::INFINITY) }
}

/// The logarithm of Student's t density, to within a constant.
fn log_student(deviation: f64, freedom: f64) -> f64 {
    -0.5 * (freedom + 1.0) * (deviation * deviation / freedom).ln_1p()
}

/// The angle of each of `phasors`, as a piecewise constant multiple of 1/`order` cycles with or
/// without half a step, by the Viterbi algorithm.
fn track_aliases(phasors: &[C64], order: usize) -> Vec<f64> {
    // Blocks two apart do not overlap, so their noise is independent.
    let pairs = || phasors.iter().zip(phasors.iter().skip(2));
    let signal = mean(&pairs().map(|(a, b)| (a * b.conj()).re).collect::<Vec<_>>()).max(0.0);
    let noise = mean(&pairs().map(|(a, b)| (a - b).norm_sqr() / 2.0).collect::<Vec<_>>());
    let scale = 2.0 * signal.sqrt() / noise.max(f64::MIN_POSITIVE);
    let decode = |parity: f64| {
        let angles: Vec<f64> = (0..order).map(|k| (k as f64 + parity) / order as f64).collect();
        let (mut scores, mut history) = (vec![0.0; order], Vec::new());
        for phasor in phasors {
            let floor = scores[argmax(&scores)] - STEP_PENALTY;
            for (score, angle) in scores.iter_mut().zip(&angles) {
                *score = score.max(floor) + scale * (phasor * C64::cis(-TAU * angle)).re;
            }
            history.push(scores.clone());
        }
        let mut state = argmax(&scores);
        let (total, mut path) = (scores[state], vec![0.0; phasors.len()]);
        for (angle, scores) in path.iter_mut().zip(&history).rev() {
            if scores[state] < scores[argmax(scores)] - STEP_PENALTY {
                state = argmax(scores);
            }
            *angle = angles[state];
        }
        (total, path)
    };
    max_by_score([0.0, 0.5].map(decode), |path| path.0).unwrap_or_default().1
}

/// `phase` with the frequency of each block moved by the change of its alias since the first, and
/// by whole cycles so that it stays near zero.
fn add_aliases(phase: &Curve, frequencies: &[f64], aliases: &[f64], symbol_count: usize) -> Curve {
    let mut added = 0.0;
    let values = (0..symbol_count).map(|k| {
        let block = (k.saturating_sub(BLOCK_SYMBOLS / 2) / BLOCK_SYMBOLS).min(aliases.len() - 1);
        let value = phase.at(k as f64) + added;
        added += aliases[block] - aliases[0] - (frequencies[block] + aliases[block]).round();
        value
    });
    Curve::from_blocks(1, values.collect())
}
