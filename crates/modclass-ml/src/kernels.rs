//! Maths that the compiler vectorises, and the run-time choice of instructions for it.
//!
//! Nothing here fuses a multiply with an add, so every processor gives the same bits.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// The number of values that a kernel takes at once.
pub const LANES: usize = 16;

/// Runs `work` compiled for the widest available SIMD level. It and its callees must be
/// `#[inline(always)]`.
#[inline(always)]
pub fn dispatch_simd<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// x ln x, to about 10⁻⁷ x, and 0 for x ≤ 0.
#[inline(always)]
pub fn x_ln_x(x: f32) -> f32 {
    // x = 2ᵉ m with m in [√½, √2), and ln m = 2 artanh((m − 1) / (m + 1)).
    let x = if x > 0.0 { x } else { 0.0 };
    let shifted = x.to_bits() as i32 - FRAC_1_SQRT_2.to_bits() as i32;
    let m = f32::from_bits((shifted & 0x7f_ffff) as u32 + FRAC_1_SQRT_2.to_bits());
    let t = (m - 1.0) / (m + 1.0);
    let series = evaluate_polynomial(t * t, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0]);
    x * ((shifted >> 23) as f32 * LN_2 + t * series)
}

/// eˣ, to a few parts in 10⁶, with x clamped to ±40 so that products stay normal numbers.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    let x = x.clamp(-40.0, 40.0);
    let rounded = x * LOG2_E + ROUNDER;
    let remainder = x - (rounded - ROUNDER) * LN_2;
    let series =
        evaluate_polynomial(remainder, [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0]);
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    1.0 - 2.0 / (exp(2.0 * x) + 1.0)
}

/// Converts scores to probabilities proportional to their exponentials.
#[inline(always)]
pub fn softmax(scores: &mut [f32]) {
    let max_score = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = exp(*score - max_score));
    normalise(scores);
}

/// [`softmax`] for `N` rows at once; `scores` holds one array per class.
#[inline(always)]
pub fn softmax_rows<const N: usize>(scores: &mut [[f32; N]]) {
    let (mut max_score, mut sum) = ([f32::MIN; N], [0.0; N]);
    for class in scores.iter() {
        max_score
            .iter_mut()
            .zip(class)
            .for_each(|(max, &x)| *max = if x > *max { x } else { *max });
    }
    for class in scores.iter_mut() {
        for i in 0..N {
            class[i] = exp(class[i] - max_score[i]);
            sum[i] += class[i];
        }
    }
    for class in scores {
        class.iter_mut().zip(&sum).for_each(|(x, sum)| *x /= sum);
    }
}

/// Scales `weights` to a sum of 1.
#[inline(always)]
pub fn normalise(weights: &mut [f32]) {
    let sum: f32 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= sum);
}

/// `sum` += `term`, entry by entry.
#[inline(always)]
pub fn add(sum: &mut [f32], term: &[f32]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
}

/// The row-major matrix `values` of this `width`, in column-major order.
pub fn transpose(values: &[f32], width: usize) -> Vec<f32> {
    let (row_count, mut columns) = (values.len() / width, vec![0.0; values.len()]);
    for (index, row) in values.chunks_exact(width).enumerate() {
        for (column, &value) in row.iter().enumerate() {
            columns[column * row_count + index] = value;
        }
    }
    columns
}

/// Horner's method, with `coefficients` in ascending order.
#[inline(always)]
fn evaluate_polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for i in (0..N - 1).rev() {
        sum = sum * x + coefficients[i];
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn functions_match_the_standard_library(x in -39.0f32..39.0, fraction in 1e-9f32..1.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5);
            assert!((tanh(x) - x.tanh()).abs() < 1e-5);
            let exact = f64::from(fraction) * f64::from(fraction).ln();
            assert!((f64::from(x_ln_x(fraction)) - exact).abs() < 2e-7);
            assert_eq!(x_ln_x(-fraction), 0.0);
        }
    }
}
