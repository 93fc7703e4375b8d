//! A symbol's posterior over the points, for u = x + CN(0, σ²). `log2_precision` is log₂e / σ².
//!
//! The work on a symbol is one long dependency chain. Processed in stages over a batch of blocks,
//! several chains overlap, and only one stage depends on the geometry.

use std::f32::consts::{LN_2, LOG2_E};

use mimo_core::C32;
use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};

use super::bessel::compute_scaled_bessel;
use crate::alphabet::{Alphabet, Geometry};

/// The mixture weight of outliers in every fit.
pub(crate) const OUTLIER_PROBABILITY: f64 = 4e-5;

/// The blocks that go through a stage together.
pub(super) const BATCH_BLOCKS: usize = 8;

/// A block of symbols: the inputs of [`compute_posteriors`], then its outputs.
#[derive(Clone, Copy, Default)]
pub(super) struct SymbolPosterior {
    /// u.
    pub estimate: ComplexBlock,
    /// σ², and its inverse.
    pub noise_var: [f32; LANES],
    pub precision: [f32; LANES],
    /// Σ exp(−|u − x|²/σ² − ν|x|²) over the points x is `weight` / 2^`nearest`.
    pub nearest: [f32; LANES],
    pub weight: [f32; LANES],
    /// E x.
    pub mean: ComplexBlock,
    /// E|x|².
    pub power: [f32; LANES],
}

/// A posterior before it is normalised. Weights are relative to that of the nearest point.
#[derive(Clone, Copy)]
struct Moments<S> {
    /// The nearest point's squared distance over σ², in bits.
    nearest: Lanes<S>,
    weight: Lanes<S>,
    first: ComplexLanes<S>,
    second: Lanes<S>,
}

/// Completes the `posteriors`, with this `outlier_probability`.
pub(super) fn compute_posteriors(
    alphabet: &Alphabet,
    outlier_probability: f64,
    posteriors: &mut [SymbolPosterior],
) {
    let shaping = alphabet.shaping as f32;
    if shaping > 0.0 {
        absorb_shaping(posteriors, shaping);
    }
    match &alphabet.geometry {
        Geometry::Antipodal(point) => weigh_antipodal(posteriors, *point),
        Geometry::Square(levels) => match levels.len() {
            1 => weigh_square_2(posteriors, levels),
            2 => weigh_square_4(posteriors, levels),
            4 => weigh_square_8(posteriors, levels),
            _ => weigh_square(posteriors, levels),
        },
        Geometry::Cross { levels, inner_count } => weigh_cross(posteriors, levels, *inner_count),
        Geometry::Centrosymmetric(half) => weigh_centrosymmetric(posteriors, half),
        Geometry::Arbitrary(points) => weigh_arbitrary(posteriors, points),
        Geometry::Ring => weigh_ring(posteriors, alphabet.points.len()),
    }
    if shaping > 0.0 {
        restore_estimates(posteriors, shaping);
    }
    normalise(posteriors, (outlier_probability * alphabet.partition_sum) as f32);
}

mimo_core::kernel! {
    /// Under the prior exp(−ν|x|²), the posterior is the uniform prior's for u and σ² both divided
    /// by 1 + νσ². `shaping` is ν.
    fn absorb_shaping(simd, posteriors: &mut [SymbolPosterior], shaping: f32) {
        for posterior in posteriors {
            let precision = Lanes::new(simd, posterior.precision);
            let shrinkage = precision / (precision + shaping);
            posterior.estimate = posterior.estimate.lanes(simd).scale(shrinkage).to_block();
            posterior.precision = (precision + shaping).to_array();
        }
    }

    /// Inverts [`absorb_shaping`], and multiplies the weights by exp(−ν|u|²/(1 + νσ²)).
    fn restore_estimates(simd, posteriors: &mut [SymbolPosterior], shaping: f32) {
        for posterior in posteriors {
            let (shrunk, noise_var) =
                (posterior.estimate.lanes(simd), Lanes::new(simd, posterior.noise_var));
            let factor = noise_var * shaping + 1.0;
            let exponent = shrunk.norm_sqr() * factor * (shaping * LOG2_E);
            posterior.nearest = (Lanes::new(simd, posterior.nearest) + exponent).to_array();
            posterior.estimate = shrunk.scale(factor).to_block();
            posterior.precision = (noise_var.constant(1.0) / noise_var).to_array();
        }
    }

    fn weigh_antipodal(simd, posteriors: &mut [SymbolPosterior], point: C32) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| {
                antipodal_moments(u, log2_precision, ComplexLanes::splat(simd, point))
            },
        )
    }

    // Fixed lengths let the compiler unroll the built-in grids.
    fn weigh_square_2(simd, posteriors: &mut [SymbolPosterior], levels: &[f32]) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| square_moments(u, log2_precision, &levels[..1]),
        )
    }

    fn weigh_square_4(simd, posteriors: &mut [SymbolPosterior], levels: &[f32]) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| square_moments(u, log2_precision, &levels[..2]),
        )
    }

    fn weigh_square_8(simd, posteriors: &mut [SymbolPosterior], levels: &[f32]) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| square_moments(u, log2_precision, &levels[..4]),
        )
    }

    fn weigh_square(simd, posteriors: &mut [SymbolPosterior], levels: &[f32]) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| square_moments(u, log2_precision, levels),
        )
    }

    fn weigh_cross(simd, posteriors: &mut [SymbolPosterior], levels: &[f32], inner_count: usize) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| cross_moments(u, log2_precision, levels, inner_count),
        )
    }

    fn weigh_centrosymmetric(simd, posteriors: &mut [SymbolPosterior], half: &[C32]) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| point_moments::<_, true>(u, log2_precision, half),
        )
    }

    fn weigh_arbitrary(simd, posteriors: &mut [SymbolPosterior], all: &[C32]) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| point_moments::<_, false>(u, log2_precision, all),
        )
    }

    /// The Rice density, and the mean of the von Mises posterior.
    fn weigh_ring(simd, posteriors: &mut [SymbolPosterior], point_count: usize) {
        accumulate_moments(
            simd,
            posteriors,
            #[inline(always)]
            |u, log2_precision| {
                let radius = (u.norm_sqr() + 1e-12).sqrt();
                let [i0, i1] = compute_scaled_bessel(radius * log2_precision * (2.0 * LN_2));
                let weight = i0 * point_count as f32;
                Moments {
                    nearest: (radius - 1.0) * (radius - 1.0) * log2_precision,
                    weight,
                    first: u.scale(i1 * point_count as f32 / radius),
                    second: weight,
                }
            },
        )
    }

    /// Adds the outlier component, and divides the moments by the weight. Outliers have the
    /// heavy-tailed density P/π(P + |u|²)² for P = 1 + σ², and `odds` is their probability times
    /// the partition sum.
    fn normalise(simd, posteriors: &mut [SymbolPosterior], odds: f32) {
        for posterior in posteriors {
            let (u, noise_var) =
                (posterior.estimate.lanes(simd), Lanes::new(simd, posterior.noise_var));
            // Beyond this the outlier term dominates, and the sum no longer depends on it.
            let nearest = Lanes::new(simd, posterior.nearest).min(noise_var.constant(50.0));
            let power = u.norm_sqr() + noise_var;
            let denominator = ((power + 1.0) * (power + 1.0)).min(power.constant(1e12));
            let numerator = nearest.exp2() * (noise_var.mul_add(noise_var, noise_var) * odds);
            // One division serves for the outlier weight and for the inverse of the total weight.
            let scaled = Lanes::new(simd, posterior.weight).mul_add(denominator, numerator);
            let inverse = scaled.constant(1.0) / (scaled * denominator);
            let (outlier_weight, inverse_weight) =
                (numerator * (inverse * scaled), inverse * denominator * denominator);
            let weight = Lanes::new(simd, posterior.weight) + outlier_weight;
            (posterior.nearest, posterior.weight) = (nearest.to_array(), weight.to_array());
            posterior.mean = (posterior.mean.lanes(simd) + u.scale(outlier_weight))
                .scale(inverse_weight)
                .to_block();
            posterior.power = (power.mul_add(outlier_weight, Lanes::new(simd, posterior.power))
                * inverse_weight)
                .to_array();
        }
    }
}

#[inline(always)]
fn accumulate_moments<S: Simd>(
    simd: S,
    posteriors: &mut [SymbolPosterior],
    moments: impl Fn(ComplexLanes<S>, Lanes<S>) -> Moments<S>,
) {
    for posterior in posteriors {
        let m =
            moments(posterior.estimate.lanes(simd), Lanes::new(simd, posterior.precision) * LOG2_E);
        (posterior.nearest, posterior.weight) = (m.nearest.to_array(), m.weight.to_array());
        (posterior.mean, posterior.power) = (m.first.to_block(), m.second.to_array());
    }
}

/// A point of unit power, and its negative.
#[inline(always)]
fn antipodal_moments<S: Simd>(
    u: ComplexLanes<S>,
    log2_precision: Lanes<S>,
    point: ComplexLanes<S>,
) -> Moments<S> {
    let derotated = u * point.conj();
    let projection = pam_moments(derotated.re, log2_precision, &[1.0]);
    Moments {
        nearest: (derotated.im * derotated.im).mul_add(log2_precision, projection.nearest),
        first: point.scale(projection.first.re),
        ..projection
    }
}

/// A square grid is the product of two sets of levels.
#[inline(always)]
fn square_moments<S: Simd>(
    u: ComplexLanes<S>,
    log2_precision: Lanes<S>,
    levels: &[f32],
) -> Moments<S> {
    multiply_axes(
        pam_moments(u.re, log2_precision, levels),
        pam_moments(u.im, log2_precision, levels),
    )
}

/// A cross is a wide and a tall rectangle, less the square in which they overlap.
#[inline(always)]
fn cross_moments<S: Simd>(
    u: ComplexLanes<S>,
    log2_precision: Lanes<S>,
    levels: &[f32],
    inner_count: usize,
) -> Moments<S> {
    let inner_i = pam_moments(u.re, log2_precision, &levels[..inner_count]);
    let inner_q = pam_moments(u.im, log2_precision, &levels[..inner_count]);
    let wide = multiply_axes(pam_moments(u.re, log2_precision, levels), inner_q);
    let tall = multiply_axes(inner_i, pam_moments(u.im, log2_precision, levels));
    let (nearest, zero) = (wide.nearest.min(tall.nearest), u.re.constant(0.0));
    let mut sum =
        Moments { nearest, weight: zero, first: ComplexLanes { re: zero, im: zero }, second: zero };
    for (term, sign) in [(wide, 1.0), (tall, 1.0), (multiply_axes(inner_i, inner_q), -1.0)] {
        let scale = (nearest - term.nearest).max(zero.constant(-60.0)).min(zero).exp2() * sign;
        sum.weight = term.weight.mul_add(scale, sum.weight);
        sum.first += term.first.scale(scale);
        sum.second = term.second.mul_add(scale, sum.second);
    }
    sum
}

/// The moments of a rectangular grid, from those of its in-phase and quadrature levels.
#[inline(always)]
fn multiply_axes<S: Simd>(i: Moments<S>, q: Moments<S>) -> Moments<S> {
    Moments {
        nearest: i.nearest + q.nearest,
        weight: i.weight * q.weight,
        first: ComplexLanes { re: i.first.re * q.weight, im: q.first.re * i.weight },
        second: i.second.mul_add(q.weight, q.second * i.weight),
    }
}

/// The levels ±a, ±3a, …, of which `levels` are the positive ones. The weight of −(2i + 1)a is
/// that of its mirror image times exp(−4a|u|/σ²)^(2i + 1), which halves the exponentials.
#[inline(always)]
fn pam_moments<S: Simd>(u: Lanes<S>, log2_precision: Lanes<S>, levels: &[f32]) -> Moments<S> {
    let (magnitude, zero) = (u.abs(), u.constant(0.0));
    let mut closest = (magnitude - levels[0]).abs();
    for &level in &levels[1..] {
        closest = closest.min((magnitude - level).abs());
    }
    let nearest = closest * closest * log2_precision;
    // The floor keeps the powers below out of the slow subnormal range.
    let floor = u.constant(-28.0);
    let mut mirror = (magnitude * (log2_precision * (-4.0 * levels[0]))).max(floor).exp2();
    let step = mirror * mirror;
    let [mut weight, mut first, mut second] = [zero; 3];
    for (index, &level) in levels.iter().enumerate() {
        let near = if levels.len() == 1 {
            u.constant(1.0)
        } else {
            let distance = magnitude - level;
            (distance * distance).mul_add(-log2_precision, nearest).min(zero).exp2()
        };
        if index > 0 {
            mirror = (mirror * step).max(u.constant(1e-12));
        }
        let both = near.mul_add(mirror, near);
        weight += both;
        first = near.mul_add(-mirror, near).mul_add(u.constant(level), first);
        second = both.mul_add(u.constant(level * level), second);
    }
    let first = ComplexLanes { re: first.times_sign_of(u), im: zero };
    Moments { nearest, weight, first, second }
}

/// Any points, through the scores (2 Re u x* − |x|²)/σ²; with `CENTROSYMMETRIC`, their negatives
/// too.
#[inline(always)]
fn point_moments<S: Simd, const CENTROSYMMETRIC: bool>(
    u: ComplexLanes<S>,
    log2_precision: Lanes<S>,
    points: &[C32],
) -> Moments<S> {
    let zero = u.re.constant(0.0);
    let doubled = u.scale(log2_precision + log2_precision);
    let mut max_score = zero.constant(f32::MIN);
    for x in points {
        let projection = doubled.re.mul_add(zero.constant(x.re), doubled.im * x.im);
        let projection = if CENTROSYMMETRIC { projection.abs() } else { projection };
        max_score = max_score.max(log2_precision.mul_add(zero.constant(-x.norm_sqr()), projection));
    }
    let [mut weight, mut re, mut im, mut second] = [zero; 4];
    for x in points {
        let projection = doubled.re.mul_add(zero.constant(x.re), doubled.im * x.im);
        let offset = log2_precision.mul_add(zero.constant(x.norm_sqr()), max_score);
        let near = (projection - offset).min(zero).exp2();
        let far = if CENTROSYMMETRIC { (-projection - offset).min(zero).exp2() } else { zero };
        weight += near + far;
        re = (near - far).mul_add(zero.constant(x.re), re);
        im = (near - far).mul_add(zero.constant(x.im), im);
        second = (near + far).mul_add(zero.constant(x.norm_sqr()), second);
    }
    let nearest = u.norm_sqr().mul_add(log2_precision, -max_score);
    // Rounding at a tiny σ² must not leave the nearest point without weight.
    let weight = weight.max(zero.constant(1e-18));
    Moments { nearest, weight, first: ComplexLanes { re, im }, second }
}
