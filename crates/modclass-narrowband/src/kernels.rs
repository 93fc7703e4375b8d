//! The vectorised loops over samples and symbols.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use mimo_core::simd::{ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, kernel};

/// The most levels that [`sum_slicing_errors`] counts.
pub const MAX_ORDER: usize = 8;
/// Single-precision sums run over this many values before they are added in double precision.
const FLUSH_INTERVAL: usize = 4096;
/// atan(x)/x as a polynomial in x² on 0 to 1, to 10⁻⁵ rad (Abramowitz and Stegun, 4.4.47).
const ARCTANGENT: [f32; 5] = [0.020_835_1, -0.085_133, 0.180_141, -0.330_299_5, 0.999_866];

/// The argument of `z` in cycles, without a branch, so that loops over it vectorise.
#[inline(always)]
pub fn compute_phase(z: C32) -> f32 {
    let (re, im) = (z.re.abs(), z.im.abs());
    let (small, large) = if re < im { (re, im) } else { (im, re) };
    let ratio = small / (large + f32::MIN_POSITIVE);
    let ([a, b, c, d, e], x) = (ARCTANGENT, ratio * ratio);
    let angle = ratio * ((((a * x + b) * x + c) * x + d) * x + e);
    let angle = if re < im { FRAC_PI_2 - angle } else { angle };
    (if z.re < 0.0 { PI - angle } else { angle }).copysign(z.im) * TAU.recip()
}

/// 1 in the first `length` lanes, and 0 in the others.
#[inline(always)]
fn build_mask<S: Simd>(simd: S, length: usize) -> Lanes<S> {
    Lanes::load(simd, &[1.0; LANES][..length])
}

/// The index of the nearest level, for levels at the integers from 0 to `top_index`.
#[inline(always)]
fn round_to_level<S: Simd>(position: Lanes<S>, top_index: f32) -> Lanes<S> {
    position.max(position.constant(0.0)).min(position.constant(top_index)).round()
}

/// The sums from which an eye's opening follows. An error is in half level spacings, and at most 1.
pub struct SlicingErrors {
    /// For each level, the number of transitions from and to it.
    pub transition_counts: [f32; MAX_ORDER],
    /// Σ error², with each symbol weighted by its number of transitions.
    pub at_transitions: f32,
    /// Σ error².
    pub overall: f32,
}

kernel! {
    /// out = |z|.
    pub fn fill_magnitudes(simd, samples: &[C32], out: &mut [f32]) {
        for (z, out) in samples.chunks(LANES).zip(out.chunks_mut(LANES)) {
            ComplexLanes::load(simd, z).norm_sqr().sqrt().store(out);
        }
    }

    /// out = arg(z(n + 1) z*(n)), in cycles.
    pub fn fill_phase_steps(_simd, samples: &[C32], out: &mut [f32]) {
        let later = samples.get(1..).unwrap_or_default();
        for index in 0..later.len().min(out.len()) {
            out[index] = compute_phase(later[index] * samples[index].conj());
        }
    }

    /// Σ (a − `centre`) and Σ (a − `centre`)(b − `centre`). `a` is not longer than `b`.
    pub fn sum_deviations(simd, a: &[f32], b: &[f32], centre: f32) -> [f64; 2] {
        let mut totals = [0.0; 2];
        for (a, b) in a.chunks(FLUSH_INTERVAL).zip(b.chunks(FLUSH_INTERVAL)) {
            let [mut sum, mut product] = [Lanes::splat(simd, 0.0); 2];
            for (a, b) in a.chunks(LANES).zip(b.chunks(LANES)) {
                let deviation = (Lanes::load(simd, a) - centre) * build_mask(simd, a.len());
                sum += deviation;
                product = deviation.mul_add(Lanes::load(simd, b) - centre, product);
            }
            totals = [totals[0] + f64::from(sum.sum()), totals[1] + f64::from(product.sum())];
        }
        totals
    }

    /// The number of `values` above `threshold`, and the sum of their excess over it.
    pub fn sum_excess(simd, values: &[f32], threshold: f32) -> [f64; 2] {
        let (zero, mut totals) = (Lanes::splat(simd, 0.0), [0.0; 2]);
        for block in values.chunks(FLUSH_INTERVAL) {
            let [mut count, mut sum] = [zero; 2];
            for chunk in block.chunks(LANES) {
                let excess = Lanes::load(simd, chunk) - threshold;
                let is_above = zero.select_less(excess, build_mask(simd, chunk.len()), zero);
                count += is_above;
                sum = is_above.mul_add(excess, sum);
            }
            totals = [totals[0] + f64::from(count.sum()), totals[1] + f64::from(sum.sum())];
        }
        totals
    }

    /// Σ cos(2π `frequency` time).
    pub fn sum_cosines(simd, times: &[f32], frequency: f32) -> f32 {
        let mut sum = Lanes::splat(simd, 0.0);
        for chunk in times.chunks(LANES) {
            let cosine = (Lanes::load(simd, chunk) * frequency).cis_cycles().re;
            sum = cosine.mul_add(build_mask(simd, chunk.len()), sum);
        }
        sum.sum()
    }

    /// Σ k, Σ k² and Σ k x, where k is the level index of x = `gain` value + `offset`.
    pub fn sum_decisions(simd, values: &[f32], gain: f32, offset: f32, order: usize) -> [f32; 3] {
        let [mut sum, mut square, mut product] = [Lanes::splat(simd, 0.0); 3];
        for chunk in values.chunks(LANES) {
            let position = Lanes::load(simd, chunk) * gain + offset;
            let level = round_to_level(position, (order - 1) as f32) * build_mask(simd, chunk.len());
            sum += level;
            square = level.mul_add(level, square);
            product = level.mul_add(position, product);
        }
        [sum.sum(), square.sum(), product.sum()]
    }

    /// The errors of `gain` value + `offset` from the level indices, without the first and last.
    pub fn sum_slicing_errors(
        simd, values: &[f32], gain: f32, offset: f32, order: usize,
    ) -> SlicingErrors {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let (mut counts, mut at_transitions, mut overall) = ([zero; MAX_ORDER], zero, zero);
        let top_index = (order - 1) as f32;
        for start in (2..values.len()).step_by(LANES) {
            let mask = build_mask(simd, (values.len() - start).min(LANES));
            let position = Lanes::load(simd, &values[start - 1..]) * gain + offset;
            let level = round_to_level(position, top_index);
            let mut weight = zero;
            for neighbour in [start - 2, start] {
                let other = Lanes::load(simd, &values[neighbour..]) * gain + offset;
                weight += (round_to_level(other, top_index) - level).abs().min(mask);
            }
            let error = (position - level) * 2.0;
            let square = (error * error).min(mask);
            at_transitions = weight.mul_add(square, at_transitions);
            overall += square;
            for (index, count) in counts[..order].iter_mut().enumerate() {
                *count += (level - index as f32).abs().select_less(one, weight, zero);
            }
        }
        let mut transition_counts = [0.0; MAX_ORDER];
        for index in 0..order {
            transition_counts[index] = counts[index].sum();
        }
        SlicingErrors {
            transition_counts,
            at_transitions: at_transitions.sum(),
            overall: overall.sum(),
        }
    }
}
