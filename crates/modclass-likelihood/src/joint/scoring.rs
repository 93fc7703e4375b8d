//! Fisher scoring along the directions in which EM is slow.
//!
//! The covariance of the samples fixes A Aᴴ + Σ, and EM finds that sum in a step or two. Only the
//! streams' departure from a Gaussian determines the rest, and EM's step there is too short by the
//! fraction of missing information: 10 to 100 times, where the points overlap.
//!
//! For a change δ of A, with Σ changed by −D = −(δ Aᴴ + A δᴴ), the log posterior per symbol is about
//!
//! 2 Re tr gᴴδ − Σₖ δₖᴴ Jₖ δₖ − ½ λ tr (Σ⁻¹D)².
//!
//! Its maximum is δ = J⁻¹(g − X A), for the Hermitian X with Σ X Σ / λ = D.

use mimo_core::{C64, Matrix};

use super::{JointFit, Parameters, real_inner_product};
use crate::complexity_penalty::StreamInformation;

/// The change δ, the gain that it predicts in nats, and the Σ that it starts from.
pub(super) struct ScoringStep {
    change: Matrix,
    pub gain: f64,
    noise: Matrix,
}

/// The information on a stream's amplitude over that on its direction. It equals the order of the
/// cumulants that carry it: 4 at a low SNR, and more as the points appear.
const AMPLITUDE_INFORMATION_RATIO: f64 = 7.0;
/// The samples' weight on Σ, over the mean squared efficiency of the streams.
const EFFICIENCY_FACTOR: f64 = 1.5;
/// The sampling error of the information in a frame, which bounds the step of a Gaussian stream.
const MIN_FRAME_INFORMATION: f64 = 10.0;
/// The prior's level follows Σ with a lag, so it leaves this much of the noise level free.
const MAX_FREE_FRACTION: f64 = 0.9;
/// Conjugate gradients stop at this fraction of the residual's energy, or after these many steps.
const RESIDUAL_TOLERANCE: f64 = 0.01;
const MAX_ITERATIONS: usize = 5;
/// The trust region: the norm of δ over that of A.
const MAX_RELATIVE_STEP: f64 = 0.2;
/// The least that a step leaves of the noise amplitude in any direction.
const MIN_NOISE_RATIO: f64 = 0.5;
/// The fractions of the step's change of Σ that are tried, until one leaves that much.
const DEFORMATION_FRACTIONS: [f64; 4] = [1.0, 0.5, 0.2, 0.0];

/// J⁻¹ of one stream, less the part that EM's own step covers.
struct ColumnCompliance {
    /// For a change of direction.
    direction: f64,
    /// For a change of amplitude and of phase.
    amplitude: f64,
    phase: f64,
}

/// The quadratic model above.
struct Curvature<'a> {
    channel: &'a Matrix,
    noise: Matrix,
    columns: Vec<ColumnCompliance>,
    /// 1/λ, and what adds to it for a change of the noise level alone, which has no prior.
    noise_compliance: f64,
    level_compliance: f64,
}

impl JointFit<'_> {
    /// The scoring step that extends EM's from the present parameters to `next`.
    pub(super) fn compute_scoring_step(&self, next: &Parameters) -> ScoringStep {
        let Parameters { channel, noise_cholesky, .. } = &self.parameters;
        let (noise, next_noise) = (noise_cholesky.gram(), next.noise_cholesky.gram());
        // EM's step is the gradient times the inverse of the complete-data information.
        let mut weighted_channel = channel.clone();
        noise_cholesky.solve_factored(&mut weighted_channel);
        let mut gradient = &next.channel - channel;
        gradient.add_scaled(&(&(&next_noise - &noise) * &weighted_channel), -1.0);
        noise_cholesky.solve_factored(&mut gradient);

        let change = self.estimate_curvature(noise).solve(&gradient);
        let gain = self.symbols() * real_inner_product(gradient.as_slice(), change.as_slice());
        ScoringStep { change, gain: gain.max(0.0), noise: next_noise }
    }

    fn estimate_curvature(&self, noise: Matrix) -> Curvature<'_> {
        let (channel, symbols) = (&self.parameters.channel, self.symbols());
        let mut efficiency = 0.0;
        let columns = (self.states.iter().enumerate())
            .map(|(k, state)| {
                let (means, power) = (&state.means, compute_column_power(channel, k));
                efficiency += StreamInformation::new(means, power).efficiency().powi(2);
                let floor = MIN_FRAME_INFORMATION / symbols;
                let invert = |information: f64| {
                    ((information + floor).recip() - means.noise_fraction()).max(0.0)
                };
                let direction = means.excess_information * (1.0 + means.noise_var).powi(2);
                ColumnCompliance {
                    direction: invert(direction),
                    amplitude: invert(AMPLITUDE_INFORMATION_RATIO * direction),
                    phase: match state.trajectory.is_constant() {
                        true => invert(
                            direction.max(0.5 * means.phase_information * (1.0 + means.noise_var)),
                        ),
                        false => 0.0,
                    },
                }
            })
            .collect();
        let prior_weight = self.noise.weight / symbols;
        let weight = prior_weight + EFFICIENCY_FACTOR * efficiency / self.states.len() as f64;
        let free_fraction = MAX_FREE_FRACTION * prior_weight / weight * channel.rows() as f64
            / self.subspace.powers.len() as f64;
        Curvature {
            channel,
            noise,
            columns,
            noise_compliance: weight.recip(),
            level_compliance: free_fraction / (1.0 - free_fraction) / weight,
        }
    }
}

impl ScoringStep {
    /// `start`, moved by `fraction` of the step. `None` if no valid Σ results.
    pub fn apply(self, start: &Parameters, fraction: f64) -> Option<Parameters> {
        let channel = &start.channel;
        let size = (self.change.norm_sqr() / channel.norm_sqr()).sqrt();
        let change = self.change.scaled(fraction.min(MAX_RELATIVE_STEP / size));
        // The part A W of the change, with Wᴴ = −W, is a rotation of the streams. Cayley's transform
        // applies it without the second-order change of A Aᴴ, which a small Σ could not absorb.
        let (mixing, count) = (&channel.adjoint() * &change, channel.cols());
        let powers: Vec<f64> = (0..count).map(|k| compute_column_power(channel, k)).collect();
        let half_generator = Matrix::from_fn(count, count, |r, c| {
            0.5 * (mixing[(r, c)] - mixing[(c, r)].conj()) / (powers[r] + powers[c])
        });
        let factor = half_generator.clone().plus_diagonal(1.0);
        let rotation = factor.gram().solve_hermitian(&(&factor * &factor))?;
        let mut deformation = change;
        deformation.add_scaled(&(channel * &half_generator), -2.0);

        let total = &self.noise + &channel.gram();
        DEFORMATION_FRACTIONS.into_iter().find_map(|fraction| {
            let mut channel = channel.clone();
            channel.add_scaled(&deformation, fraction);
            let noise_cholesky = (&total - &channel.gram()).cholesky()?;
            let is_moderate =
                |i| noise_cholesky[(i, i)].re > MIN_NOISE_RATIO * start.noise_cholesky[(i, i)].re;
            (0..channel.rows()).all(is_moderate).then(|| Parameters {
                channel: &channel * &rotation,
                noise_cholesky: noise_cholesky.clone(),
                bias: &rotation.adjoint() * &start.bias,
            })
        })
    }
}

impl Curvature<'_> {
    /// δ for the `gradient` g, by conjugate gradients on X. A Aᴴ and Σ are nearly diagonal in the
    /// whitened rows, so the Jacobi preconditioner leaves little to do.
    fn solve(&self, gradient: &Matrix) -> Matrix {
        let size = self.noise.rows();
        let row_compliances: Vec<f64> = (0..size)
            .map(|r| {
                let entries = self.channel.row(r).iter().zip(&self.columns);
                entries.map(|(a, column)| a.norm_sqr() * column.direction).sum()
            })
            .collect();
        let precondition = |residual: &Matrix| {
            Matrix::from_fn(size, size, |r, c| {
                let own = self.noise_compliance * self.noise[(r, r)].re * self.noise[(c, c)].re;
                residual[(r, c)] / (own + row_compliances[r] + row_compliances[c])
            })
        };
        let dot = |a: &Matrix, b: &Matrix| real_inner_product(a.as_slice(), b.as_slice());
        let mut change = self.apply_compliances(gradient.clone());
        let mut residual = self.compute_covariance_change(&change);
        let mut direction = precondition(&residual);
        let mut energy = dot(&residual, &direction);
        let min_energy = RESIDUAL_TOLERANCE * energy + f64::MIN_POSITIVE;
        for _ in 0..MAX_ITERATIONS {
            if energy < min_energy {
                break;
            }
            let response = self.apply_compliances(&direction * self.channel);
            let mut product = self.compute_covariance_change(&response);
            product.add_scaled(&(&(&self.noise * &direction) * &self.noise), self.noise_compliance);
            let level = dot(&direction, &self.noise) / size as f64;
            product.add_scaled(&self.noise, self.level_compliance * level);
            let step = energy / dot(&direction, &product);
            change.add_scaled(&response, -step);
            residual.add_scaled(&product, -step);
            let mut next = precondition(&residual);
            let next_energy = dot(&residual, &next);
            next.add_scaled(&direction, next_energy / energy);
            (direction, energy) = (next, next_energy);
        }
        change
    }

    /// J⁻¹ times each column of `gradient`.
    fn apply_compliances(&self, mut gradient: Matrix) -> Matrix {
        let (channel, rows) = (self.channel, 0..gradient.rows());
        for (k, column) in self.columns.iter().enumerate() {
            let along =
                rows.clone().map(|r| channel[(r, k)].conj() * gradient[(r, k)]).sum::<C64>()
                    / compute_column_power(channel, k);
            let correction = C64::new(along.re * column.amplitude, along.im * column.phase)
                - along * column.direction;
            for r in rows.clone() {
                gradient[(r, k)] =
                    gradient[(r, k)] * column.direction + channel[(r, k)] * correction;
            }
        }
        gradient
    }

    /// D.
    fn compute_covariance_change(&self, change: &Matrix) -> Matrix {
        let product = change.mul_adjoint(self.channel);
        &product + &product.adjoint()
    }
}

pub(super) fn compute_column_power(channel: &Matrix, column: usize) -> f64 {
    (0..channel.rows()).map(|r| channel[(r, column)].norm_sqr()).sum::<f64>() + f64::MIN_POSITIVE
}
