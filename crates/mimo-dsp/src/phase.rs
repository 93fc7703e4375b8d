//! Phase unwrapping and feed-forward phase tracking. Phases are in cycles.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, to_c64};

use crate::curve::Curve;
use crate::kernels::vector::sum_blocks;
use crate::stats::quantile;

/// A block holds the line if its sum has this fraction of the power of the strong blocks' sums,
const MIN_RELATIVE_POWER: f64 = 0.1;
/// or this multiple of the power that noise alone would give it (a probability of e⁻⁸).
const MIN_BLOCK_SNR: f64 = 8.0;
/// Those limits apply to the median of five blocks; the block itself needs this fraction of them.
const SINGLE_BLOCK_FRACTION: f64 = 0.3;
/// It also needs this fraction of the strongest of the five, which excludes noise next to a pause.
const NEIGHBOUR_FRACTION: f64 = 0.03;
/// The quantile of the blocks' powers that represents a strong block.
const STRONG_BLOCK_QUANTILE: f64 = 0.85;

/// The equivalent phase or frequency within ±0.5 cycles.
#[inline]
pub fn wrap_cycles(cycles: f64) -> f64 {
    // Baseline x86-64 rounds in a library call. Every value from 2⁵² on is an integer.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let magnitude = cycles.abs();
    let rounded = if magnitude < ROUNDER { magnitude + ROUNDER - ROUNDER } else { magnitude };
    cycles - rounded.copysign(cycles)
}

/// The phase equivalent to `cycles` that is nearest to `previous`.
#[inline]
pub fn unwrap_cycles(previous: f64, cycles: f64) -> f64 {
    previous + wrap_cycles(cycles - previous)
}

/// The unwrapped phase of the sums of about `block_length` `phasors`. It is interpolated where the
/// line vanishes, as in a fade or an idle preamble, so that noise causes no cycle slip.
pub fn track_phase(phasors: &[C32], block_length: usize) -> Curve {
    let block_length = (phasors.len() / (phasors.len() / block_length.max(1)).max(1)).max(1);
    let mut blocks = vec![(C32::ZERO, 0.0); phasors.len() / block_length];
    sum_blocks(phasors, block_length, &mut blocks);
    let sums: Vec<C64> = blocks.iter().map(|&(sum, _)| to_c64(sum)).collect();
    let powers: Vec<f64> = sums.iter().map(C64::norm_sqr).collect();
    let strong_power = quantile(&powers, STRONG_BLOCK_QUANTILE);
    let has_line = |&i: &usize| {
        let limit = (MIN_RELATIVE_POWER * strong_power).min(MIN_BLOCK_SNR * f64::from(blocks[i].1));
        let neighbours = &powers[i.saturating_sub(2)..(i + 3).min(powers.len())];
        let weak_count = neighbours.iter().filter(|&&power| power < limit).count();
        2 * weak_count <= neighbours.len()
            && powers[i] > SINGLE_BLOCK_FRACTION * limit
            && neighbours.iter().all(|power| powers[i] > NEIGHBOUR_FRACTION * power)
    };
    let (mut phases, mut phase) = (Vec::<f64>::new(), 0.0);
    for i in (0..blocks.len()).filter(has_line) {
        phase = unwrap_cycles(phase, sums[i].arg() / TAU);
        let step = phases.last().map_or(0.0, |last| (phase - last) / (i + 1 - phases.len()) as f64);
        phases.extend((phases.len()..=i).map(|block| phase - step * (i - block) as f64));
    }
    phases.resize(sums.len(), phase);
    Curve::from_blocks(block_length, phases)
}
