//! The exact posterior of two streams: the second one's points are enumerated, and given each of
//! them the first is a stream alone.

use std::f32::consts::{LN_2, LOG2_E};

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, C64, to_c32, to_c64};

use super::blocks::valid_lane_mask;
use super::points::{BATCH_BLOCKS, OUTLIER_PROBABILITY, SymbolPosterior, compute_posteriors};
use super::rows::Rows;
use crate::alphabet::Alphabet;

/// The model z₂ = x₂ + e and z₁ = x₁ + β e + a, for independent circular errors a and e.
#[derive(Clone, Copy)]
pub(crate) struct PairModel<'a> {
    pub alphabets: [&'a Alphabet; 2],
    /// Each is empty for a constant phase.
    pub phasors: [&'a [ComplexBlock]; 2],
    /// β.
    pub coupling: C64,
    /// The variance of a.
    pub noise_var: f64,
    /// The inverse variance of e; 0 if the second stream is not observed on its own.
    pub second_precision: f64,
}

/// Means over the symbol periods.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairStatistics {
    /// The log density times π², less ln(`second_precision`).
    pub log_density: f64,
    /// E|a|² and E|e|².
    pub powers: [f64; 2],
    /// E a e*.
    pub cross: C64,
}

/// Sums over the second stream's points, with weights relative to 2^`log2_scale`.
#[derive(Clone, Copy)]
struct Moments<S> {
    log2_scale: Lanes<S>,
    weight: Lanes<S>,
    means: [ComplexLanes<S>; 2],
    powers: [Lanes<S>; 2],
    cross: ComplexLanes<S>,
}

mimo_core::kernel! {
    /// Replaces the two `rows` z₁ and z₂ by E a and E e.
    pub(crate) fn compute_pair_posterior(simd, model: PairModel<'_>, rows: &mut Rows) -> PairStatistics {
        let ([first, second], len, block_count) = (model.alphabets, rows.len(), rows.block_count());
        let (noise_var, precision) = ([model.noise_var as f32; LANES], [model.noise_var.recip() as f32; LANES]);
        let mut posteriors = [SymbolPosterior { noise_var, precision, ..SymbolPosterior::default() }; BATCH_BLOCKS];
        let (zero, coupling) = (Lanes::splat(simd, 0.0), ComplexLanes::splat(simd, to_c32(model.coupling)));
        let complex_zero = ComplexLanes { re: zero, im: zero };
        let empty = Moments { log2_scale: zero.constant(-1e30), weight: zero, means: [complex_zero; 2], powers: [zero; 2], cross: complex_zero };
        let (rows, mut statistics) = (rows.blocks_mut(), PairStatistics::default());
        for start in (0..block_count).step_by(BATCH_BLOCKS) {
            let posteriors = &mut posteriors[..BATCH_BLOCKS.min(block_count - start)];
            let (mut moments, mut errors) = ([empty; BATCH_BLOCKS], [complex_zero; BATCH_BLOCKS]);
            for &point in &second.points {
                for (i, posterior) in posteriors.iter_mut().enumerate() {
                    let x = ComplexLanes::splat(simd, point) * load_phasor(simd, model.phasors[1], start + i);
                    errors[i] = rows[block_count + start + i].lanes(simd) - x;
                    let u = rows[start + i].lanes(simd) - coupling * errors[i];
                    posterior.estimate = (u * load_phasor(simd, model.phasors[0], start + i).conj()).to_block();
                }
                compute_posteriors(first, OUTLIER_PROBABILITY, posteriors);
                let log_prior = -second.shaping as f32 * point.norm_sqr();
                for (i, posterior) in posteriors.iter().enumerate() {
                    let exponent = errors[i].norm_sqr() * -model.second_precision as f32 + log_prior;
                    let phasor = load_phasor(simd, model.phasors[0], start + i);
                    moments[i].add(simd, posterior, phasor, errors[i], exponent * LOG2_E);
                }
            }
            let ([mut log_density, mut a_power, mut e_power], mut cross) = ([zero; 3], complex_zero);
            for (block, sums) in (start..block_count).zip(moments) {
                let valid = valid_lane_mask(simd, len - block * LANES);
                let scale = valid / sums.weight;
                log_density += (sums.weight.ln() + sums.log2_scale * LN_2) * valid;
                (a_power, e_power) = (a_power + sums.powers[0] * scale, e_power + sums.powers[1] * scale);
                cross += sums.cross.scale(scale);
                rows[block] = sums.means[0].scale(scale).to_block();
                rows[block_count + block] = sums.means[1].scale(scale).to_block();
            }
            statistics.log_density += f64::from(log_density.sum()) / len as f64;
            statistics.powers[0] += f64::from(a_power.sum()) / len as f64;
            statistics.powers[1] += f64::from(e_power.sum()) / len as f64;
            statistics.cross += to_c64(cross.sum()) / len as f64;
        }
        statistics.log_density -= (model.noise_var * first.partition_sum * second.partition_sum).ln();
        statistics
    }
}

#[inline(always)]
fn load_phasor<S: Simd>(simd: S, phasors: &[ComplexBlock], block: usize) -> ComplexLanes<S> {
    match phasors.get(block) {
        Some(phasor) => phasor.lanes(simd),
        None => ComplexLanes::splat(simd, C32::ONE),
    }
}

impl<S: Simd> Moments<S> {
    /// Adds the point that has the error `e` and the weight 2^`log2_weight`, and that leaves the
    /// first stream this `posterior`.
    #[inline(always)]
    fn add(
        &mut self,
        simd: S,
        posterior: &SymbolPosterior,
        phasor: ComplexLanes<S>,
        e: ComplexLanes<S>,
        log2_weight: Lanes<S>,
    ) {
        let exponent = log2_weight - Lanes::new(simd, posterior.nearest);
        let log2_scale = self.log2_scale.max(exponent);
        let decay = (self.log2_scale - log2_scale).exp2();
        let weight = (exponent - log2_scale).exp2() * Lanes::new(simd, posterior.weight);
        let mean = posterior.mean.lanes(simd);
        let a = (posterior.estimate.lanes(simd) - mean) * phasor;
        let a_power = a.norm_sqr() + (Lanes::new(simd, posterior.power) - mean.norm_sqr());
        *self = Self {
            log2_scale,
            weight: self.weight.mul_add(decay, weight),
            means: [
                self.means[0].scale(decay) + a.scale(weight),
                self.means[1].scale(decay) + e.scale(weight),
            ],
            powers: [
                self.powers[0].mul_add(decay, a_power * weight),
                self.powers[1].mul_add(decay, e.norm_sqr() * weight),
            ],
            cross: self.cross.scale(decay) + (a * e.conj()).scale(weight),
        };
    }
}
