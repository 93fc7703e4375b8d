//! The E-step of the constellation fit.

use mimo_core::simd::{LANES, Lanes, Simd};
use mimo_core::{C32, kernel};

/// The prior probability of an element that belongs to another signal or channel.
const OUTLIER_PROBABILITY: f32 = 0.01;
/// Levels more than this many times √variance away contribute under 2·10⁻⁴ of the peak.
const MAX_LEVEL_DISTANCE: f32 = 3.0;

/// The levels of one axis of BPSK or square QAM, at unit power.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub level_count: f32,
    pub spacing: f32,
}

/// One vector of equalised elements.
#[derive(Clone, Copy)]
pub(super) struct ElementBlock {
    re: [f32; LANES],
    im: [f32; LANES],
    variances: [f32; LANES],
    /// 1 for an element, and 0 for padding.
    mask: [f32; LANES],
    /// The Gaussian densities, times π.
    references: [f32; LANES],
    max_variance: f32,
}

impl ElementBlock {
    pub const EMPTY: Self = Self {
        re: [0.0; LANES],
        im: [0.0; LANES],
        variances: [1.0; LANES],
        mask: [0.0; LANES],
        references: [1.0; LANES],
        max_variance: 0.0,
    };

    #[inline]
    pub fn set_element(&mut self, lane: usize, symbol: C32, variance: f32) {
        (self.re[lane], self.im[lane]) = (symbol.re, symbol.im);
        (self.variances[lane], self.mask[lane]) = (variance, 1.0);
        self.max_variance = self.max_variance.max(variance);
    }
}

/// Σ exp(−(x − a)² `precision`) / M over the levels a within `reach`, and the posterior means of a
/// and a².
#[inline(always)]
fn evaluate_axis<S: Simd>(
    axis: Axis,
    x: Lanes<S>,
    precision: Lanes<S>,
    reach: f32,
) -> [Lanes<S>; 3] {
    let count = ((2.0 * reach / axis.spacing).ceil() + 1.0).min(axis.level_count);
    let first = (x * axis.spacing.recip() + (axis.level_count - count) / 2.0).max(x.constant(0.0));
    let first = first.min(x.constant(axis.level_count - count)).round();
    let mut level = (first + (1.0 - axis.level_count) / 2.0) * axis.spacing;
    let (mut total, mut mean, mut power) = (x.constant(1e-15), x.constant(0.0), x.constant(0.0));
    for _ in 0..count as usize {
        let weight = (-((x - level) * (x - level) * precision)).exp();
        total += weight;
        mean = weight.mul_add(level, mean);
        power = (weight * level).mul_add(level, power);
        level = level + axis.spacing;
    }
    let scale = x.constant(1.0) / total;
    [total * axis.level_count.recip(), mean * scale, power * scale]
}

kernel! {
    /// The signal power. The weights keep faded elements from dominating it.
    pub(super) fn measure_power(simd, blocks: &[ElementBlock]) -> f32 {
        let (mut power, mut total) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        for block in blocks {
            let (re, im) = (Lanes::new(simd, block.re), Lanes::new(simd, block.im));
            let variance = Lanes::new(simd, block.variances);
            let weight = Lanes::new(simd, block.mask) / ((variance + 0.5) * (variance + 0.5));
            power += weight * (re * re + im * im - variance);
            total += weight;
        }
        power.sum() / total.sum()
    }

    /// Sets the densities for Gaussian symbols of this `power`.
    pub(super) fn set_references(simd, blocks: &mut [ElementBlock], power: f32) {
        for block in blocks {
            let (re, im) = (Lanes::new(simd, block.re), Lanes::new(simd, block.im));
            let precision = re.constant(1.0) / (Lanes::new(simd, block.variances) + power);
            let density = (-((re * re + im * im) * precision)).exp() * precision;
            block.references = density.max(re.constant(1e-12)).to_array();
        }
    }

    /// The log-likelihood ratio against Gaussian symbols and the inliers' number, then their sums
    /// of |z|², Re(z* a) and |a|² over the stated variances.
    pub(super) fn accumulate_statistics(
        simd,
        axes: [Axis; 2],
        blocks: &[ElementBlock],
        gain: f32,
        noise_scale: f32,
    ) -> [f32; 5] {
        let mut sums = [Lanes::splat(simd, 0.0); 5];
        for block in blocks {
            let (re, im) = (Lanes::new(simd, block.re), Lanes::new(simd, block.im));
            let mask = Lanes::new(simd, block.mask);
            let stated_precision = re.constant(1.0) / Lanes::new(simd, block.variances);
            let precision = stated_precision * (gain * gain / noise_scale);
            let reach = MAX_LEVEL_DISTANCE * (block.max_variance * noise_scale).sqrt() / gain.abs();
            let in_phase = evaluate_axis(axes[0], re * gain.recip(), precision, reach);
            let quadrature = evaluate_axis(axes[1], im * gain.recip(), precision, reach);
            let density = in_phase[0] * quadrature[0] * stated_precision;
            let inlier = density * ((1.0 - OUTLIER_PROBABILITY) / noise_scale)
                / Lanes::new(simd, block.references);
            let responsibility = mask * inlier / (inlier + OUTLIER_PROBABILITY);
            let weight = responsibility * stated_precision;
            sums[0] += mask * (inlier + OUTLIER_PROBABILITY).ln();
            sums[1] += responsibility;
            sums[2] += weight * (re * re + im * im);
            sums[3] += weight * (re * in_phase[1] + im * quadrature[1]);
            sums[4] += weight * (in_phase[2] + quadrature[2]);
        }
        [sums[0].sum(), sums[1].sum(), sums[2].sum(), sums[3].sum(), sums[4].sum()]
    }
}
