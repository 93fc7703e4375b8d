//! Kernels for moments, the M-th power nonlinearity, phasors and impulse limiting.

use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes};
use mimo_core::{C32, C64, to_c64};

use super::blocks::{ACCUMULATION_BLOCKS, valid_lane_mask};
use super::rows::{Rows, Series};
use crate::alphabet::{MthPowerWeights, RADIUS_BINS};

/// Means over time for a pair of rows (a, b), whose Stokes vector is
/// s = (|a|² − |b|², 2 Re a b*, 2 Im a b*).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairMoments {
    /// s sᵀ.
    pub stokes: [[f64; 3]; 3],
    /// a², a b and b².
    pub pseudo: [C64; 3],
}

mimo_core::kernel! {
    /// The mean of |u|⁴.
    pub(crate) fn fourth_moment(simd, series: Series<'_>) -> f64 {
        let mut total = 0.0;
        for chunk in series.blocks.chunks(ACCUMULATION_BLOCKS) {
            let mut sum = Lanes::splat(simd, 0.0);
            for block in chunk {
                let power = block.lanes(simd).norm_sqr();
                sum = power.mul_add(power, sum);
            }
            total += f64::from(sum.sum());
        }
        total / series.len as f64
    }

    pub(crate) fn peak_power(_simd, samples: &[C32]) -> f32 {
        // Powers are not negative, so their bits sort as they do, and integers vectorise.
        f32::from_bits(samples.iter().map(|z| z.norm_sqr().to_bits()).fold(0, u32::max))
    }

    pub(crate) fn pair_moments(
        simd,
        a: &[ComplexBlock],
        b: &[ComplexBlock],
        len: usize,
    ) -> PairMoments {
        let zero = Lanes::splat(simd, 0.0);
        let mut moments = PairMoments::default();
        for (a, b) in a.chunks(ACCUMULATION_BLOCKS).zip(b.chunks(ACCUMULATION_BLOCKS)) {
            let (mut stokes, mut pseudo) =
                ([[zero; 3]; 3], [ComplexLanes { re: zero, im: zero }; 3]);
            for (a, b) in a.iter().zip(b) {
                let (a, b) = (a.lanes(simd), b.lanes(simd));
                let cross = a * b.conj();
                let s = [a.norm_sqr() - b.norm_sqr(), cross.re + cross.re, cross.im + cross.im];
                for i in 0..3 {
                    for j in 0..=i {
                        stokes[i][j] = s[i].mul_add(s[j], stokes[i][j]);
                    }
                }
                pseudo =
                    [a.mul_add(a, pseudo[0]), a.mul_add(b, pseudo[1]), b.mul_add(b, pseudo[2])];
            }
            for i in 0..3 {
                moments.pseudo[i] += to_c64(pseudo[i].sum()) / len as f64;
                for (j, sum) in stokes[i][..=i].iter().enumerate() {
                    moments.stokes[i][j] += f64::from(sum.sum()) / len as f64;
                    moments.stokes[j][i] = moments.stokes[i][j];
                }
            }
        }
        moments
    }

    /// Each symbol's phase times `order`, as a phasor weighted by the table's entry for its radius.
    pub(crate) fn raise_to_mth_power(
        simd,
        input: &[ComplexBlock],
        order: usize,
        table: &MthPowerWeights,
        out: &mut [ComplexBlock],
    ) {
        for (block, out) in input.iter().zip(out) {
            let u = block.lanes(simd);
            let radius = u.norm_sqr().sqrt();
            let unit = u.scale(radius.constant(1.0) / (radius + 1e-3));
            let mut power = unit;
            for bit in (0..order.ilog2()).rev() {
                power = power * power;
                if order >> bit & 1 == 1 {
                    power = power * unit;
                }
            }
            // Adding 2²³ leaves the nearest integer in the low bits.
            let last = radius.constant((RADIUS_BINS - 1) as f32);
            let bins = ((radius * table.bins_per_unit).min(last) + (1 << 23) as f32).to_array();
            let mut weights = [C32::ZERO; LANES];
            for (weight, bin) in weights.iter_mut().zip(bins) {
                *weight = table.weights[bin.to_bits() as usize % RADIUS_BINS];
            }
            *out = (power * ComplexLanes::load(simd, &weights)).to_block();
        }
    }

    /// Replaces each u of `len` by sin(2π Re u) + i sin(2π Im u), and returns the mean of the cosines.
    pub(crate) fn apply_lattice_harmonic(simd, blocks: &mut [ComplexBlock], len: usize) -> f64 {
        let mut sum = Lanes::splat(simd, 0.0);
        for (block_index, block) in blocks.iter_mut().enumerate() {
            let u = block.lanes(simd);
            let (i, q) = (u.re.cis_cycles(), u.im.cis_cycles());
            sum = (i.re + q.re).mul_add(valid_lane_mask(simd, len - block_index * LANES), sum);
            *block = ComplexLanes { re: i.im, im: q.im }.to_block();
        }
        f64::from(sum.sum()) / (2 * len) as f64
    }

    /// Σ cos 2π Re u + cos 2π Im u over the `blocks` of u = wᵀz, for each w of the concatenated
    /// `weights`, where z are the `rows`.
    pub(crate) fn sum_lattice_harmonics(simd, rows: &Rows, blocks: Range<usize>, weights: &[C32]) -> Vec<f32> {
        let (row_count, zero) = (rows.row_count(), ComplexLanes::splat(simd, C32::ZERO));
        let (block_count, rows) = (rows.block_count(), rows.blocks());
        let mut sums = Vec::with_capacity(weights.len() / row_count);
        for weights in weights.chunks_exact(row_count) {
            let mut sum = zero;
            for block_index in blocks.clone() {
                let mut u = zero;
                for (row, &weight) in weights.iter().enumerate() {
                    u = ComplexLanes::splat(simd, weight).mul_add(rows[row * block_count + block_index].lanes(simd), u);
                }
                sum += ComplexLanes { re: u.re.cis_cycles().re, im: u.im.cis_cycles().re };
            }
            sums.push((sum.re + sum.im).sum());
        }
        sums
    }

    /// Unit phasors through each block's phase at its middle, along the slope of its neighbours.
    pub(crate) fn interpolate_phasors(simd, phases: &[f64], out: &mut [ComplexBlock]) {
        let ramp = Lanes::new(simd, std::array::from_fn(|i| i as f32 - (LANES - 1) as f32 / 2.0));
        for (block_index, out) in out.iter_mut().enumerate() {
            let (before, after) =
                (block_index.saturating_sub(1), (block_index + 1).min(phases.len() - 1));
            let slope =
                (phases[after] - phases[before]) / (TAU * ((after - before) * LANES) as f64);
            let centre = (phases[block_index] / TAU).fract();
            *out = (ramp * slope as f32 + centre as f32).cis_cycles().to_block();
        }
    }

    /// Scales down, in `rows`, each symbol period whose energy in the `whitened` rows exceeds
    /// `limit`. Returns whether there was any.
    pub(crate) fn limit_impulses(simd, whitened: &Rows, limit: f32, rows: &mut Rows) -> bool {
        let mut has_impulse = false;
        for block_index in 0..rows.block_count() {
            let mut energy = Lanes::splat(simd, 1e-20);
            for index in 0..whitened.row_count() {
                energy += whitened.row(index)[block_index].lanes(simd).norm_sqr();
            }
            let (limit, one) = (energy.constant(limit), energy.constant(1.0));
            if limit.select_less(energy, one, energy.constant(0.0)).sum() > 0.0 {
                has_impulse = true;
                let shrink = limit.select_less(energy, (one / energy).sqrt(), one);
                for index in 0..rows.row_count() {
                    let block = &mut rows.row_mut(index)[block_index];
                    *block = block.lanes(simd).scale(shrink).to_block();
                }
            }
        }
        has_impulse
    }
}
