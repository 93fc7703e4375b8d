//! Expectation propagation with non-circular sites, for z = x + CN(0, C).
//!
//! The residual of a partly cancelled stream lies along a line for BPSK and PAM, and along an arc
//! for a dense PSK. Here each site has a full 2 × 2 covariance, so K streams are 2K real variables.
//! The equations and names are those of `coupling` and `site_update`.

#![allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]

use std::f32::consts::{LN_2, LOG2_E};

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, C64, Matrix};

use super::blocks::valid_lane_mask;
use super::coupling::Site;
use super::points::OUTLIER_PROBABILITY;
use super::rows::Rows;
use super::site_update::{DAMPING, MAX_SITE_VARIANCE, MAX_VARIANCE_RATIO, StreamStatistics};
use super::symmetric::Symmetric;

/// The largest constellation that may have non-circular sites.
pub(crate) const MAX_NON_CIRCULAR_POINTS: usize = 16;

/// One stream. Each slice but `points` has one entry per block, unless it may be empty.
pub(crate) struct NonCircularStream<'a> {
    pub points: &'a [C32],
    /// Empty for a constant phase.
    pub phasors: &'a [ComplexBlock],
    pub sites: &'a mut [Site],
    /// Each site's E (x − t)².
    pub pseudo_variances: &'a mut [ComplexBlock],
    pub phase_gradients: &'a mut [f64],
    pub totals: &'a mut StreamStatistics,
}

/// The product of a cavity distribution and the constellation.
struct Tilted<S> {
    /// The log density of the cavity's mean u, times π.
    log_density: Lanes<S>,
    /// u − E x.
    error: ComplexLanes<S>,
    covariance: Symmetric<S>,
}

mimo_core::kernel! {
    /// Updates all sites, replaces the `rows` z by their scores, and adds the log likelihood's
    /// gradient by C to the lower triangle of `gradient`. Returns the Gaussian part of the log
    /// likelihood, and the magnitude of the cross terms.
    pub(crate) fn update_non_circular_sites(
        simd,
        noise: &Matrix,
        streams: &mut [NonCircularStream<'_>],
        rows: &mut Rows,
        gradient: &mut Matrix,
    ) -> (f64, f64) {
        let (count, size, zero) = (streams.len(), 2 * streams.len(), Lanes::splat(simd, 0.0));
        let (block_count, len, rows) = (rows.block_count(), rows.len(), rows.blocks_mut());
        let complex_zero = ComplexLanes { re: zero, im: zero };
        // Row 2k of P is stream k's real part. Each entry pairs the columns of one stream.
        let (mut p, mut column) = (vec![complex_zero; size * count], vec![complex_zero; count]);
        let [mut errors, mut scores, mut shifts] = [(); 3].map(|()| vec![complex_zero; count]);
        let mut changes = vec![Symmetric::from_variances(zero, complex_zero); count];
        let mut sums = vec![complex_zero; count * count];
        let mut totals = vec![[zero; 4]; count];
        let (mut log_likelihood, mut cross_terms) = (0.0, 0.0);
        for block in 0..block_count {
            let valid = valid_lane_mask(simd, len - block * LANES);
            for (k, stream) in streams.iter().enumerate() {
                for j in 0..count {
                    let (re, im) = (noise[(k, j)].re as f32, noise[(k, j)].im as f32);
                    p[2 * k * count + j] = ComplexLanes::splat(simd, C32::new(re, -im));
                    p[(2 * k + 1) * count + j] = ComplexLanes::splat(simd, C32::new(im, re));
                }
                let site = load_site_covariance(simd, stream, block);
                p[2 * k * count + k] += ComplexLanes { re: site.xx, im: site.xy };
                p[(2 * k + 1) * count + k] += ComplexLanes { re: site.xy, im: site.yy };
                errors[k] = rows[k * block_count + block].lanes(simd) - stream.sites[block].mean.lanes(simd);
            }
            let mut loss = invert(&mut p, &mut column) * 0.5;
            for (k, stream) in streams.iter_mut().enumerate() {
                scores[k] = multiply_rows(&p, k, &errors);
                loss += (scores[k] * errors[k].conj()).re;
                let precision = get_diagonal_block(&p, k, count);
                (shifts[k], changes[k]) = update_stream(simd, stream, block, (precision, scores[k]), valid, &mut totals[k]);
            }
            let mut cross = zero;
            for k in 0..count {
                let correction = multiply_rows(&p, k, &shifts);
                let own = get_diagonal_block(&p, k, count).apply(shifts[k]);
                cross += ((correction - own) * shifts[k].conj()).re;
                scores[k] = (scores[k] + correction).scale(valid);
                rows[k * block_count + block] = scores[k].to_block();
            }
            for row in 0..size {
                for k in 0..count {
                    column[k] = changes[k].apply(p[row * count + k]);
                }
                let j = row / 2;
                for i in j..count {
                    // A column of P − P D P, of which the part that is linear over ℂ counts.
                    let curvature = (p[row * count + i] - multiply_rows(&p, i, &column)).scale(valid * 0.5);
                    let rotated = ComplexLanes { re: curvature.im, im: -curvature.re };
                    let term = if row % 2 == 0 { curvature - scores[i] * scores[j].conj() } else { rotated };
                    sums[i * count + j] += term;
                }
            }
            log_likelihood -= f64::from((loss * valid).sum());
            cross_terms += f64::from((cross * valid).sum());
        }
        for (i, (stream, totals)) in streams.iter_mut().zip(totals).enumerate() {
            for j in 0..=i {
                let sum = sums[i * count + j].sum();
                gradient[(i, j)] -= C64::new(sum.re.into(), if i == j { 0.0 } else { sum.im.into() });
            }
            *stream.totals = StreamStatistics {
                log_ratio: totals[0].sum().into(),
                noise_var: totals[1].sum().into(),
                excess_information: totals[2].sum().into(),
                phase_information: 4.0 * f64::from(totals[3].sum()),
            };
        }
        (log_likelihood, f64::abs(cross_terms))
    }
}

#[inline(always)]
fn load_site_covariance<S: Simd>(
    simd: S,
    stream: &NonCircularStream<'_>,
    block: usize,
) -> Symmetric<S> {
    let variance = Lanes::new(simd, stream.sites[block].variance);
    Symmetric::from_variances(variance, stream.pseudo_variances[block].lanes(simd))
}

/// Updates a block of sites from the stream's diagonal block of P and its `score`. Returns δ and D.
#[inline(always)]
fn update_stream<S: Simd>(
    simd: S,
    stream: &mut NonCircularStream<'_>,
    block: usize,
    (precision, score): (Symmetric<S>, ComplexLanes<S>),
    valid: Lanes<S>,
    totals: &mut [Lanes<S>; 4],
) -> (ComplexLanes<S>, Symmetric<S>) {
    let one = Lanes::splat(simd, 1.0);
    let (old_mean, old_covariance) =
        (stream.sites[block].mean.lanes(simd), load_site_covariance(simd, stream, block));
    let marginal = precision.regularise(one * 1e-6).inverse();
    let cavity = (marginal - old_covariance).regularise(marginal.trace() * 5e-6);
    let (u, cavity_precision) = (old_mean + marginal.apply(score), cavity.inverse());
    let phasor = match stream.phasors.get(block) {
        Some(phasor) => phasor.lanes(simd),
        None => ComplexLanes::splat(simd, C32::ONE),
    };
    let tilted = compute_tilted(simd, stream.points, phasor, u, cavity);
    let (mean, new_score) = (u - tilted.error, cavity_precision.apply(tilted.error));

    let ratio = cavity_precision.max_product_eigenvalue(tilted.covariance);
    let limited =
        tilted.covariance.scale(one * MAX_VARIANCE_RATIO / ratio.max(one * MAX_VARIANCE_RATIO));
    // Rounding must not leave either matrix indefinite.
    let gap = (cavity - limited).regularise(cavity.trace() * 1e-6);
    let covariance = (limited + limited.congruence(gap.inverse())).regularise(one * 1e-12);
    let max_trace = one * (2.0 * MAX_SITE_VARIANCE);
    let covariance = covariance.scale(max_trace / covariance.trace().max(max_trace));
    let site_mean = old_mean + (mean - covariance.apply(new_score) - old_mean).scale(one * DAMPING);
    let (variance, pseudo_variance) =
        (old_covariance + (covariance - old_covariance).scale(one * DAMPING)).to_variances();
    stream.sites[block] = Site { mean: site_mean.to_block(), variance: variance.to_array() };
    stream.pseudo_variances[block] = pseudo_variance.to_block();

    // The variance of the circular noise that is as informative as the cavity.
    let s = one * 2.0 / cavity_precision.trace();
    let phase_gradient = (new_score * mean.conj()).im * valid;
    stream.phase_gradients[block] = phase_gradient.sum().into();
    let terms = [
        tilted.log_density + marginal.determinant().ln() * 0.5 + marginal.quadratic_form(score),
        s,
        (new_score - u.scale(one / (s + 1.0))).norm_sqr(),
        phase_gradient * phase_gradient,
    ];
    for (total, term) in totals.iter_mut().zip(terms) {
        *total = term.mul_add(valid, *total);
    }
    let curvature = cavity_precision - cavity_precision.congruence(tilted.covariance);
    (marginal.apply(new_score - score), marginal - marginal.congruence(curvature))
}

/// The posterior of `points` times `phasor`, with the outlier component of `points::normalise`.
#[inline(always)]
fn compute_tilted<S: Simd>(
    simd: S,
    points: &[C32],
    phasor: ComplexLanes<S>,
    u: ComplexLanes<S>,
    cavity: Symmetric<S>,
) -> Tilted<S> {
    let zero = Lanes::splat(simd, 0.0);
    let log2_precision = cavity.inverse().scale(zero.constant(LOG2_E));
    let (mut distances, mut nearest) = ([zero; MAX_NON_CIRCULAR_POINTS], zero.constant(f32::MAX));
    for (distance, &point) in distances.iter_mut().zip(points) {
        *distance = log2_precision.quadratic_form(u - phasor * ComplexLanes::splat(simd, point));
        nearest = nearest.min(*distance);
    }
    let (capped, s) = (nearest.min(zero.constant(50.0)), cavity.determinant().sqrt());
    let spread = u.norm_sqr() + s + 1.0;
    let odds = OUTLIER_PROBABILITY as f32 * points.len() as f32;
    let outlier_weight = capped.exp2() * (s.mul_add(s, s) * odds / (spread * spread));
    let (mut weight, mut first) = (outlier_weight, ComplexLanes { re: zero, im: zero });
    let mut second = cavity.scale(outlier_weight);
    for (&distance, &point) in distances.iter().zip(points) {
        let (error, own) =
            (u - phasor * ComplexLanes::splat(simd, point), (nearest - distance).exp2());
        (weight, first) = (weight + own, first + error.scale(own));
        second = second + Symmetric::from_variances(error.norm_sqr(), error * error).scale(own);
    }
    let inverse_weight = zero.constant(1.0) / weight;
    let error = first.scale(inverse_weight);
    Tilted {
        log_density: (weight / (s * points.len() as f32)).ln()
            - capped * LN_2
            - OUTLIER_PROBABILITY as f32,
        error,
        covariance: second.scale(inverse_weight)
            - Symmetric::from_variances(error.norm_sqr(), error * error),
    }
}

/// Gauss–Jordan inversion in place. Returns ln det; `pivot_row` is scratch space for one row.
#[inline(always)]
fn invert<S: Simd>(p: &mut [ComplexLanes<S>], pivot_row: &mut [ComplexLanes<S>]) -> Lanes<S> {
    let (count, one) = (pivot_row.len(), p[0].re.constant(1.0));
    let (mut ln_det, mut previous) = (one.constant(0.0), one);
    for pivot in 0..2 * count {
        let value = replace_entry(&mut p[pivot * count + pivot / 2], pivot, one);
        if pivot % 2 == 1 {
            ln_det += (value * previous).ln();
        }
        previous = value;
        let inverse = one / value;
        for (out, entry) in pivot_row.iter_mut().zip(&p[pivot * count..]) {
            *out = entry.scale(inverse);
        }
        for row in p.chunks_exact_mut(count) {
            let factor = -replace_entry(&mut row[pivot / 2], pivot, one.constant(0.0));
            for (entry, pivot) in row.iter_mut().zip(&*pivot_row) {
                (entry.re, entry.im) =
                    (pivot.re.mul_add(factor, entry.re), pivot.im.mul_add(factor, entry.im));
            }
        }
        p[pivot * count..][..count].copy_from_slice(pivot_row);
    }
    ln_det
}

/// Replaces the entry of a `pair` that belongs to `column`, and returns the old one.
#[inline(always)]
fn replace_entry<S: Simd>(pair: &mut ComplexLanes<S>, column: usize, value: Lanes<S>) -> Lanes<S> {
    std::mem::replace(if column.is_multiple_of(2) { &mut pair.re } else { &mut pair.im }, value)
}

/// The two rows of `stream` in P, times `vector`.
#[inline(always)]
fn multiply_rows<S: Simd>(
    p: &[ComplexLanes<S>],
    stream: usize,
    vector: &[ComplexLanes<S>],
) -> ComplexLanes<S> {
    let (first, second) = p[2 * stream * vector.len()..].split_at(vector.len());
    let [mut a, mut b, mut c, mut d] = [vector[0].re.constant(0.0); 4];
    for ((first, second), z) in first.iter().zip(second).zip(vector) {
        (a, b) = (first.re.mul_add(z.re, a), first.im.mul_add(z.im, b));
        (c, d) = (second.re.mul_add(z.re, c), second.im.mul_add(z.im, d));
    }
    ComplexLanes { re: a + b, im: c + d }
}

#[inline(always)]
fn get_diagonal_block<S: Simd>(p: &[ComplexLanes<S>], stream: usize, count: usize) -> Symmetric<S> {
    let (first, second) = (p[2 * stream * count + stream], p[(2 * stream + 1) * count + stream]);
    Symmetric { xx: first.re, xy: first.im, yy: second.im }
}
