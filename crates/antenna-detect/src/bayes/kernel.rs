//! Each count's evidence: sixteen gains at once, each with its integral over the noise level.

use std::f32::consts::{LN_2, TAU};

use mimo_core::kernel;
use mimo_core::simd::{LANES, Lanes, Simd};
use pilot_sync::{Assignment, Layout};

/// The energy of some noise, and its dimensions.
pub(super) type Noise = (f32, f32);

/// A frame in units of its mean power.
pub(super) struct Energies<'a> {
    /// The energy in each sequence, in the order of a projection.
    pub rows: &'a [f32],
    /// The residual of each count from 0 up.
    pub residuals: &'a [Noise],
    pub assignment: Assignment,
    /// m.
    pub receivers: f32,
}

/// The frame under one count.
struct Hypothesis<'a> {
    active: &'a [f32],
    /// Weaker sequences that may have been sent instead of the active ones.
    alternatives: &'a [f32],
    receivers: f32,
    noise: f32,
    noise_dimensions: f32,
}

/// ν: the sent sequences' variances are inverse-gamma of this shape about σ²(1 + g), which ties
/// them to within a few dB and allows a rare wider gap.
const NU: f32 = 12.0;
/// ln Γ(ν).
const LN_GAMMA_NU: f64 = 17.502307845873887;
/// g is log-uniform up to e to this power, 45 dB.
const LN_MAX_GAIN: f32 = 10.4;
/// ln(1 + g) at the minimum g, for each count n from 1 up. That g is 4/n, since the antennas share
/// their power, but at least 1. Weaker pilots cannot be distinguished from noise.
const LN_MIN_RATIOS: [f32; LANES] = {
    let mut ratios = [LN_2; LANES];
    (ratios[0], ratios[1], ratios[2]) = (1.609, 1.099, 0.847);
    ratios
};
/// The gains span this many standard deviations on each side of the mode.
const GRID_DEVIATIONS: f32 = 4.5;
/// Keeps products of tiny weights out of the slow subnormal range.
const MIN_WEIGHT: f32 = 1e-18;
/// Counts are taken through each stage together, so that their long chains of latency overlap.
const BATCH_SIZE: usize = 4;

/// ln ∫ σ^(−2D) exp(−energy/σ²) d ln σ².
pub(super) fn noise_evidence((energy, dimensions): Noise) -> f64 {
    ln_gamma(dimensions.into()) - f64::from(dimensions) * f64::from(energy).ln()
}

kernel! {
    /// For each count, ln ∫∫ p(energies | σ², g) p(g) dg d ln σ², summed over the choices of
    /// sequences, with the `prior` noise added to the frame's.
    pub(super) fn log_evidence(simd, frame: &Energies<'_>, prior: Noise) -> [f64; Layout::MAX_TX + 1] {
        let mut evidence = [0.0; Layout::MAX_TX + 1];
        evidence[0] = noise_evidence((frame.residuals[0].0 + prior.0, frame.residuals[0].1 + prior.1));
        let normaliser = ln_gamma(f64::from(frame.receivers + NU)) - LN_GAMMA_NU;
        let (starts, steps) = frame.gain_grids(simd, prior);
        let cells = Lanes::new(simd, std::array::from_fn(|lane| lane as f32 + 0.5));
        let (mut ratios, mut noise_vars, mut terms) = ([cells; BATCH_SIZE], [cells; BATCH_SIZE], [cells; BATCH_SIZE]);
        for first in (1..frame.residuals.len()).step_by(BATCH_SIZE) {
            let counts = first..frame.residuals.len().min(first + BATCH_SIZE);
            for (count, ratio) in counts.clone().zip(&mut ratios) {
                *ratio = (cells * steps[count - 1] + starts[count - 1]).exp();
            }
            for (i, count) in counts.clone().enumerate() {
                noise_vars[i] = frame.hypothesis(count, prior).estimate_noise_variance(ratios[i]);
            }
            for (i, count) in counts.clone().enumerate() {
                terms[i] = frame.hypothesis(count, prior).log_integrand(noise_vars[i], ratios[i]);
            }
            for (count, terms) in counts.zip(terms) {
                let max_term = max_lane(terms);
                let sum = (terms - max_term).exp().sum() * (steps[count - 1] / LN_MAX_GAIN);
                evidence[count] = f64::from(max_term) + f64::from(sum.ln()) + count as f64 * normaliser;
            }
        }
        evidence
    }
}

impl Energies<'_> {
    #[inline(always)]
    fn hypothesis(&self, count: usize, prior: Noise) -> Hypothesis<'_> {
        Hypothesis {
            active: &self.rows[self.assignment.rows(count)],
            alternatives: if self.assignment == Assignment::Any {
                &self.rows[count..]
            } else {
                &[]
            },
            receivers: self.receivers,
            noise: self.residuals[count].0 + prior.0,
            noise_dimensions: self.residuals[count].1 + prior.1,
        }
    }

    /// For each count from 1 up, the start and the step of sixteen cells of ln(1 + g) that hold the
    /// posterior. With no noise dimensions, they span the prior.
    #[inline(always)]
    fn gain_grids<S: Simd>(&self, simd: S, prior: Noise) -> ([f32; LANES], [f32; LANES]) {
        let (mut ratios, mut variances) = ([1.0; LANES], [1e4; LANES]);
        for count in 1..self.residuals.len() {
            let hypothesis = self.hypothesis(count, prior);
            if hypothesis.noise_dimensions > 0.0 {
                ratios[count - 1] =
                    hypothesis.estimate_scale() * hypothesis.noise_dimensions / hypothesis.noise;
                variances[count - 1] = (count as f32 * hypothesis.effective_dimensions()).recip()
                    + hypothesis.noise_dimensions.recip();
            }
        }
        let (lowest, highest) = (Lanes::new(simd, LN_MIN_RATIOS), Lanes::splat(simd, LN_MAX_GAIN));
        let centres = Lanes::new(simd, ratios).ln().max(lowest).min(highest);
        let half_widths = Lanes::new(simd, variances).sqrt() * GRID_DEVIATIONS;
        let starts = (centres - half_widths).max(lowest);
        (
            starts.to_array(),
            (((centres + half_widths).min(highest) - starts) * (1.0 / LANES as f32)).to_array(),
        )
    }
}

impl Hypothesis<'_> {
    /// Roughly the σ²(1 + g) that fits the active sequences: two steps from the middle of their range.
    #[inline(always)]
    fn estimate_scale(&self) -> f32 {
        let (mut min, mut max) = (f32::MAX, 0.0);
        for &energy in self.active {
            (min, max) =
                (if energy < min { energy } else { min }, if energy > max { energy } else { max });
        }
        let (mut scale, weight) =
            ((min * max).sqrt() / self.receivers, self.active.len() as f32 / (self.receivers + NU));
        for _ in 0..2 {
            let mut sum = 0.0;
            for energy in self.active {
                sum += (energy + NU * scale).recip();
            }
            scale = weight / sum;
        }
        scale
    }

    /// The effective dimensions of one sent sequence, given that its variance is random.
    #[inline(always)]
    fn effective_dimensions(&self) -> f32 {
        self.receivers * NU / (self.receivers + NU)
    }

    /// A step of Newton's method in ln σ², from the answer for equal variances.
    #[inline(always)]
    fn estimate_noise_variance<S: Simd>(&self, ratio: Lanes<S>) -> Lanes<S> {
        let signal = self.active.iter().sum::<f32>() * (NU / (self.receivers + NU));
        let dimensions =
            self.noise_dimensions + self.active.len() as f32 * self.effective_dimensions();
        let noise_var = (ratio.constant(signal) / ratio + self.noise) * dimensions.recip();
        let (gradient, curvature) = self.gradient_and_curvature(noise_var, ratio);
        noise_var * newton_step(gradient, curvature).exp()
    }

    /// The integrand over x = ln(1 + g), whose prior density is in proportion to (1 + g)/g. The
    /// integral over ln σ² is Laplace's, from a point near the peak.
    #[inline(always)]
    fn log_integrand<S: Simd>(&self, noise_var: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
        let (gradient, curvature) = self.gradient_and_curvature(noise_var, ratio);
        let step = newton_step(gradient, curvature);
        let weight = (ratio.constant(TAU) / curvature).sqrt() * ratio / (ratio - 1.0);
        let to_peak = step * (gradient - step * curvature * 0.5);
        self.log_density(noise_var, ratio)
            + to_peak
            + (weight * self.sum_over_choices(noise_var, ratio)).ln()
    }

    /// The first derivative of [`Self::log_density`] in ln σ², and minus the second.
    #[inline(always)]
    fn gradient_and_curvature<S: Simd>(
        &self,
        noise_var: Lanes<S>,
        ratio: Lanes<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        let (scale, noise) = (noise_var * ratio * NU, ratio.constant(self.noise) / noise_var);
        let (mut fractions, mut spread) = (ratio.constant(0.0), ratio.constant(1e-6));
        for &energy in self.active {
            let fraction = scale / (scale + energy);
            fractions += fraction;
            spread += fraction - fraction * fraction;
        }
        let (power, prior_gradient) =
            (self.receivers + NU, self.active.len() as f32 * NU - self.noise_dimensions);
        (noise + prior_gradient - fractions * power, noise + spread * power)
    }

    /// −D ln σ² − R/σ² + Σₖ ν ln s − (m + ν) ln(eₖ + s), where s = ν σ²(1 + g).
    #[inline(always)]
    fn log_density<S: Simd>(&self, noise_var: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
        let scale = noise_var * ratio * NU;
        let mut sum = scale.ln() * (NU * self.active.len() as f32)
            - noise_var.ln() * self.noise_dimensions
            - ratio.constant(self.noise) / noise_var;
        for pair in self.active.chunks(2) {
            let product =
                if let [a, b] = pair { (scale + *a) * (scale + *b) } else { scale + pair[0] };
            sum = sum - product.ln() * (self.receivers + NU);
        }
        sum
    }

    /// The likelihood summed over all choices of sequences, over that of the strongest.
    ///
    /// Any choice swaps j active sequences for j inactive ones, so the sum is one over j of two elementary
    /// symmetric polynomials, in weights that are all at most 1.
    #[inline(always)]
    fn sum_over_choices<S: Simd>(&self, noise_var: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
        let (one, swaps) = (ratio.constant(1.0), self.active.len().min(self.alternatives.len()));
        let Some(&pivot) = self.active.last().filter(|_| swaps > 0) else { return one };
        let as_signal = one * (self.receivers + NU) / (noise_var * ratio * NU + pivot);
        let gradient = (as_signal - one / noise_var).min(ratio.constant(0.0));
        match swaps {
            1 => self.sum_over_swaps::<S, 1>(pivot, gradient),
            2 => self.sum_over_swaps::<S, 2>(pivot, gradient),
            3..=4 => self.sum_over_swaps::<S, 4>(pivot, gradient),
            5..=8 => self.sum_over_swaps::<S, 8>(pivot, gradient),
            _ => self.sum_over_swaps::<S, { Layout::MAX_TX }>(pivot, gradient),
        }
    }

    /// The sum over up to `J` swaps; a constant, so that the polynomials stay in registers.
    #[inline(always)]
    fn sum_over_swaps<S: Simd, const J: usize>(&self, pivot: f32, gradient: Lanes<S>) -> Lanes<S> {
        let dropped = symmetric_sums::<S, J>(self.active, pivot, gradient);
        let added = symmetric_sums::<S, J>(self.alternatives, pivot, gradient);
        let mut sum = gradient.constant(1.0);
        for j in 0..J {
            sum = dropped[j].mul_add(added[j], sum);
        }
        sum
    }
}

/// The elementary symmetric polynomials, of degree 1 to `J`, in exp(slope·|e − pivot|).
#[inline(always)]
fn symmetric_sums<S: Simd, const J: usize>(
    energies: &[f32],
    pivot: f32,
    gradient: Lanes<S>,
) -> [Lanes<S>; J] {
    let (mut sums, gradient) =
        ([gradient.constant(MIN_WEIGHT); J], gradient * std::f32::consts::LOG2_E);
    for energy in energies {
        let weight = (gradient * (energy - pivot).abs()).exp2();
        let mut lower = gradient.constant(1.0);
        for sum in &mut sums {
            (lower, *sum) = (*sum, lower.mul_add(weight, *sum));
        }
    }
    sums
}

#[inline(always)]
fn newton_step<S: Simd>(gradient: Lanes<S>, curvature: Lanes<S>) -> Lanes<S> {
    (gradient / curvature).max(gradient.constant(-1.5)).min(gradient.constant(1.5))
}

#[inline(always)]
fn max_lane<S: Simd>(values: Lanes<S>) -> f32 {
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    let x = values.to_array();
    let x: [f32; 8] = std::array::from_fn(|i| larger(x[i], x[i + 8]));
    let x: [f32; 4] = std::array::from_fn(|i| larger(x[i], x[i + 4]));
    larger(larger(x[0], x[2]), larger(x[1], x[3]))
}

/// Stirling's series, good to 0.003 from 1 up, at the cost of one logarithm.
#[inline(always)]
fn ln_gamma(x: f64) -> f64 {
    (x - 0.5) * x.ln() - x + 0.5 * std::f64::consts::TAU.ln() + 1.0 / (12.0 * x)
}
