//! Feed-forward M-th power (Viterbi and Viterbi) carrier estimation.
//!
//! Multiplying the phases by M removes the data from a constellation, or one ring of it, with
//! M-fold rotational symmetry, and leaves a spectral line at M times the carrier offset. Trying each
//! common symmetry needs no knowledge of the constellation.

use mimo_core::C32;

use crate::curve::Curve;
use crate::kernels::mixer::derotate;
use crate::kernels::nonlinearity::{Nonlinearity, apply_nonlinearity};
use crate::kernels::vector::mean_power;
use crate::phase::track_phase;
use crate::spectral_line::{LineTrack, track_line};

/// A carrier, estimated from the line in the M-th power of the symbols.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CarrierEstimate {
    /// The order M of the symmetry that produced the line.
    pub order: u32,
    /// The phase in cycles, against the symbol index. Phase and frequency are ambiguous by
    /// 1/`order`; the frequency is the alias nearest zero.
    pub phase: Curve,
    /// The line's fraction of the power after the nonlinearity.
    pub line_power_fraction: f64,
    /// The log-likelihood ratio against no line, in nats.
    pub evidence: f64,
}

impl CarrierEstimate {
    /// Whether the evidence is at least twice the detection threshold, which excludes noise.
    pub fn is_significant(&self) -> bool {
        self.evidence > SIGNIFICANT_EVIDENCE
    }
}

const NONLINEARITIES: [Nonlinearity; 7] = [
    Nonlinearity { order: 2, radii: 0.0..f32::MAX, weight_exponent: 2 },
    Nonlinearity { order: 4, radii: 0.0..f32::MAX, weight_exponent: 3 },
    // The rings of cross QAM cancel each other, so the outermost and innermost are tried alone.
    Nonlinearity { order: 4, radii: 1.22..f32::MAX, weight_exponent: 3 },
    Nonlinearity { order: 4, radii: 0.0..0.5, weight_exponent: 0 },
    Nonlinearity { order: 8, radii: 0.0..f32::MAX, weight_exponent: 1 },
    Nonlinearity { order: 12, radii: 0.8..f32::MAX, weight_exponent: 1 },
    Nonlinearity { order: 16, radii: 0.8..f32::MAX, weight_exponent: 1 },
];
/// The detection threshold in nats: a false-alarm probability of about e⁻⁶.
const MIN_EVIDENCE: f64 = 6.0;
/// The evidence, in nats, that noise does not reach.
pub const SIGNIFICANT_EVIDENCE: f64 = 2.0 * MIN_EVIDENCE;
/// A higher order has more frequency aliases, so it needs this multiple of the evidence.
const HIGHER_ORDER_MARGIN: f64 = 1.5;
/// A line with this fraction of the power ends the search.
const CONCLUSIVE_POWER_FRACTION: f64 = 0.3;
/// The same for a line that may come from only a part of the symbols: at order 2, which a real-valued
/// preamble gives any constellation, or in short windows, as where QPSK changes to 8PSK.
const CONCLUSIVE_INTERMITTENT_FRACTION: f64 = 0.6;
/// The SNR of each block sum from which the phase is tracked.
const TRACKING_BLOCK_SNR: f64 = 12.0;

/// The carrier of `symbols` of an unknown constellation, if any symmetry gives a line. A symbol
/// that is exactly zero counts as missing.
pub fn estimate_carrier(symbols: &[C32]) -> Option<CarrierEstimate> {
    estimate_with(symbols, &NONLINEARITIES, 1.0, MIN_EVIDENCE)
}

/// The carrier of a real-valued modulation, by squaring, if it is significant. The `samples` need
/// no symbol timing. Without a line, their squares would have `noise_density_factor` times their
/// mean density near zero frequency.
pub fn estimate_carrier_by_squaring(
    samples: &[C32],
    noise_density_factor: f64,
) -> Option<CarrierEstimate> {
    find_squared_line(samples, noise_density_factor, SIGNIFICANT_EVIDENCE)
}

/// As [`estimate_carrier_by_squaring`], for a line with more than `min_evidence` nats.
pub fn find_squared_line(
    samples: &[C32],
    noise_density_factor: f64,
    min_evidence: f64,
) -> Option<CarrierEstimate> {
    estimate_with(samples, &NONLINEARITIES[..1], noise_density_factor, min_evidence)
}

fn estimate_with(
    symbols: &[C32],
    nonlinearities: &[Nonlinearity],
    noise_density_factor: f64,
    min_evidence: f64,
) -> Option<CarrierEstimate> {
    let duty_cycle =
        symbols.iter().filter(|&&z| z != C32::ZERO).count() as f64 / symbols.len() as f64;
    let scale = (duty_cycle / mean_power(symbols)).sqrt() as f32;
    let mut best: Option<(u32, Vec<C32>, LineTrack)> = None;
    for nonlinearity @ &Nonlinearity { order, .. } in nonlinearities {
        let mut powered = symbols.to_vec();
        apply_nonlinearity(nonlinearity, scale, &mut powered);
        let Some(line) = track_line(&powered, noise_density_factor) else { continue };
        let threshold = best.as_ref().map_or(min_evidence, |(best_order, _, line)| {
            line.evidence * if *best_order < order { HIGHER_ORDER_MARGIN } else { 1.0 }
        });
        let is_conclusive = line.power_fraction / duty_cycle
            > if order == 2 || line.is_time_varying {
                CONCLUSIVE_INTERMITTENT_FRACTION
            } else {
                CONCLUSIVE_POWER_FRACTION
            };
        if line.evidence > threshold {
            best = Some((order, powered, line));
            if is_conclusive {
                break;
            }
        }
    }
    let (order, mut powered, line) = best?;
    derotate(&mut powered, &line.phase);
    let block_length =
        ((TRACKING_BLOCK_SNR * duty_cycle / line.power_fraction) as usize).min(symbols.len() / 3);
    let residual = track_phase(&powered, block_length);
    let phase = residual.map(|t, residual| residual + line.phase.at(t)).smooth(1);
    let alias = phase.mean_slope(symbols.len() as f64).round();
    Some(CarrierEstimate {
        order,
        phase: phase.map(|t, phase| (phase - alias * t) / f64::from(order)),
        line_power_fraction: line.power_fraction / duty_cycle,
        evidence: line.evidence,
    })
}
