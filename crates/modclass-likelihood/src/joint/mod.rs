//! All streams fitted together by EM: y = A x + b + CN(0, Σ) on the whitened rows.
//!
//! The M-step is that of factor analysis, extrapolated because EM converges slowly.

mod evidence;
mod extrapolation;
mod scoring;
mod variants;

use mimo_core::{C64, Matrix};

use crate::expectation_propagation::{
    Expectation, Scratch, Sites, StreamState, enumerate_pair, run_ep_iteration,
};
use crate::initial_estimate::InitialEstimate;
use crate::kernels::{Rows, dot, mix_row};
use crate::noise_prior::NoisePrior;
use crate::single_stream::MIN_NOISE_VARIANCE;
use crate::subspace::Subspace;
pub(crate) use extrapolation::Extrapolation;

#[derive(Clone, Debug)]
struct Parameters {
    /// A.
    channel: Matrix,
    /// L, where Σ = L Lᴴ.
    noise_cholesky: Matrix,
    /// The mean of x in a frame that was centred, so that b = −A `bias`.
    bias: Matrix,
}

#[derive(Clone)]
pub(crate) struct JointFit<'a> {
    subspace: &'a Subspace,
    noise: NoisePrior,
    pub states: Vec<StreamState<'a>>,
    /// The log likelihood ratio against Gaussian samples per symbol period, at the last step.
    pub log_likelihood: f64,
    /// What that may still gain at the same parameters, as EP converges.
    pub ep_residual: f64,
    parameters: Parameters,
    /// The last M-step's result, before extrapolation.
    previous: Parameters,
    /// How `parameters` go beyond that result.
    pub extrapolation: Extrapolation,
    /// The fraction of a scoring step that is taken. It is halved after each overshoot.
    step_fraction: f64,
    /// What the whole of the last scoring step should add to the evidence, in nats.
    pub predicted_gain: f64,
    sites: Sites,
    /// Whether the E-step enumerates the points of two streams, instead of approximating them.
    pub is_exact: bool,
}

/// The zero-forcing filter W, for which W (y − b) = x + CN(0, C) is a sufficient statistic for x.
struct ZeroForcingFilter {
    weights: Matrix,
    /// C.
    noise: Matrix,
    /// ln p(y) − ln p(W y), over a Gaussian's.
    log_likelihood: f64,
}

/// The noise prior's penalty, in nats, from which the noise colour may be a missed stream.
const SIGNIFICANT_COLOUR_PENALTY: f64 = 2.0;
/// Tikhonov regularisation: keeps C finite for a vanishing stream, as if each were also observed at
/// this SNR.
const RIDGE: f64 = 2e-3;
/// Twenty times the power that this leaves a vanishing stream's estimate.
const MAX_ESTIMATE_POWER: f64 = 20.0 / RIDGE;
/// A stream's log ratio per symbol that only diverging sites reach: 30 times the highest SNR.
const MAX_LOG_RATIO: f64 = 30.0 / MIN_NOISE_VARIANCE;
/// A larger decrease of the log posterior is no EP error, but an overshoot.
const MIN_OVERSHOOT_NATS: f64 = 3.0;
/// A smaller decrease than that, but over this, only shortens the scoring steps by this ratio.
const MIN_OSCILLATION_NATS: f64 = 0.3;
const OSCILLATION_STEP_RATIO: f64 = 0.6;

impl<'a> JointFit<'a> {
    /// `pilot_noise_var` is the noise variance that the pilots gave.
    pub fn new(
        subspace: &'a Subspace,
        initial: InitialEstimate<'a>,
        pilot_noise_var: Option<f64>,
    ) -> Option<Self> {
        let InitialEstimate { channel, covariance, states } = initial;
        let noise_cholesky = covariance.plus_diagonal(MIN_NOISE_VARIANCE).cholesky()?;
        let noise = NoisePrior::new(subspace, &noise_cholesky, pilot_noise_var);
        let parameters =
            Parameters { channel, noise_cholesky, bias: Matrix::zeros(states.len(), 1) };
        Some(Self {
            subspace,
            noise,
            sites: Sites::new(states.len() * subspace.rows.block_count()),
            is_exact: false,
            states,
            log_likelihood: f64::MIN,
            ep_residual: 0.0,
            previous: parameters.clone(),
            parameters,
            extrapolation: Extrapolation::None,
            step_fraction: 1.0,
            predicted_gain: 0.0,
        })
    }

    /// Continues from the last M-step's result, under a model that has changed.
    pub fn restart(&mut self) {
        self.undo_extrapolation();
        (self.log_likelihood, self.step_fraction) = (f64::MIN, 1.0);
    }

    /// One E-step and one M-step; `None` if the fit has degenerated. With `test_drift`, streams of
    /// constant phase are tested for drift.
    pub fn step(&mut self, scratch: &mut Scratch, test_drift: bool) -> Option<()> {
        let filter = self.design_filter()?;
        let (previous_log_likelihood, previous_noise) = (self.log_likelihood, self.noise);
        self.noise.adapt(self.subspace, &self.parameters.noise_cholesky);
        let expectation = self.e_step(&filter, scratch, test_drift)?;
        let decrease = (previous_log_likelihood - self.log_likelihood - self.ep_residual)
            * self.symbols()
            + self.noise.penalty
            - previous_noise.penalty;
        if decrease > MIN_OVERSHOOT_NATS
            && !matches!(self.extrapolation, Extrapolation::None | Extrapolation::Momentum(1))
        {
            self.undo_extrapolation();
            (self.log_likelihood, self.noise) = (previous_log_likelihood, previous_noise);
            return Some(());
        }
        if decrease > MIN_OSCILLATION_NATS && self.extrapolation == Extrapolation::Scoring {
            self.step_fraction *= OSCILLATION_STEP_RATIO;
        }
        self.noise.update_weight(self.noise_fraction());
        let next = self.m_step(&filter, expectation.gradient, &scratch.rows)?;
        let last_gain = if previous_log_likelihood > f64::MIN { -decrease } else { 0.0 };
        self.extrapolate(next, last_gain);
        self.update_phase_trajectories(scratch, test_drift);
        Some(())
    }

    /// Each stream's estimate u = x + noise, with the others cancelled and its phase trajectory
    /// removed. `None` if the sites have diverged.
    pub fn equalise_streams(&mut self, scratch: &mut Scratch) -> Option<Rows> {
        self.parameters = self.previous.clone();
        let symbols = self.subspace.rows.len();
        scratch.estimates = Rows::zeros(self.states.len(), symbols);
        // The estimates are reported with circular noise.
        let pseudo_variances = std::mem::take(&mut self.sites.pseudo_variances);
        self.e_step(&self.design_filter()?, scratch, false)?;
        self.sites.pseudo_variances = pseudo_variances;
        let estimates = std::mem::replace(&mut scratch.estimates, Rows::zeros(0, symbols));
        let power =
            dot(estimates.blocks(), estimates.blocks()).re / (symbols * self.states.len()) as f64;
        (power < MAX_ESTIMATE_POWER).then_some(estimates)
    }

    /// The mean fraction of noise in the streams' estimates.
    pub fn noise_fraction(&self) -> f64 {
        let fractions = self.states.iter().map(|state| state.means.noise_fraction());
        fractions.sum::<f64>() / self.states.len() as f64
    }

    fn symbols(&self) -> f64 {
        self.subspace.rows.len() as f64
    }

    fn design_filter(&self) -> Option<ZeroForcingFilter> {
        let Parameters { channel, noise_cholesky, .. } = &self.parameters;
        let (size, streams) = (channel.rows(), channel.cols());
        let inverse_cholesky = noise_cholesky.solve_lower(Matrix::identity(size));
        let whitened = (&inverse_cholesky * channel).adjoint();
        let cholesky = whitened.gram().plus_diagonal(RIDGE).cholesky()?;
        let inverse = cholesky.solve_lower(Matrix::identity(streams));
        let (upper, projected) = (inverse.adjoint(), &(&inverse * &whitened) * &inverse_cholesky);
        let ln_det = |cholesky: &Matrix| {
            (0..cholesky.rows()).map(|i| cholesky[(i, i)].re.powi(2)).product::<f64>().ln()
        };
        // The energy in the noise subspace.
        let energy = |rows: &Matrix| {
            real_inner_product((rows * &self.subspace.covariance).as_slice(), rows.as_slice())
        };
        let residual_energy =
            energy(&inverse_cholesky) - energy(&projected) - RIDGE * streams as f64;
        Some(ZeroForcingFilter {
            log_likelihood: size as f64
                - ln_det(noise_cholesky)
                - ln_det(&cholesky)
                - residual_energy,
            weights: &upper * &projected,
            noise: &upper * &inverse,
        })
    }

    fn e_step(
        &mut self,
        filter: &ZeroForcingFilter,
        scratch: &mut Scratch,
        test_drift: bool,
    ) -> Option<Expectation> {
        let subspace = self.subspace;
        scratch.rows.resize(self.states.len());
        for k in 0..self.states.len() {
            let terms = [
                (filter.weights.row(k), subspace.rows.blocks()),
                (self.parameters.bias.row(k), subspace.ones.blocks()),
            ];
            mix_row(&terms, scratch.rows.row_mut(k));
        }
        let unmixed = self.is_exact.then(|| scratch.rows.clone());
        // An exact fit still takes each stream's statistics and phase from EP.
        let mut expectation =
            run_ep_iteration(&filter.noise, &mut self.states, &mut self.sites, test_drift, scratch);
        let is_bounded = |StreamState { means, .. }: &StreamState<'_>| {
            means.noise_var.is_finite() && means.log_ratio.abs() < MAX_LOG_RATIO
        };
        if !self.states.iter().all(is_bounded) {
            // The sites have diverged, and would otherwise stay so.
            self.sites.reset(0..self.sites.circular.len());
            return None;
        }
        if let (Some(unmixed), Some(pair)) = (unmixed, self.states.first_chunk()) {
            scratch.rows = unmixed;
            expectation = enumerate_pair(&filter.noise, pair, &mut scratch.rows);
        }
        self.log_likelihood =
            expectation.log_likelihood + filter.log_likelihood + self.noise.dropped_log_likelihood;
        self.ep_residual = expectation.ep_residual;
        self.log_likelihood.is_finite().then_some(expectation)
    }

    /// A = E[y xᴴ] E[x xᴴ]⁻¹ and Σ = E[y yᴴ] − A E[x yᴴ], where E[x] = z − C r for the `scores` r.
    fn m_step(
        &mut self,
        filter: &ZeroForcingFilter,
        mut gradient: Matrix,
        scores: &Rows,
    ) -> Option<Parameters> {
        let (subspace, ZeroForcingFilter { weights, noise, .. }) = (self.subspace, filter);
        let mut bias = self.parameters.bias.clone();
        if subspace.is_centred() {
            let mean = scores.correlation(&subspace.ones);
            gradient.add_scaled(&mean.gram(), -1.0);
            bias.add_scaled(&(noise * &mean), -1.0);
        }
        let correction = noise * &scores.correlation(&subspace.rows);
        let cross_correlation = &(weights * &subspace.covariance) - &correction;
        let mut second_moment = cross_correlation.mul_adjoint(weights);
        second_moment.add_scaled(&weights.mul_adjoint(&correction), -1.0);
        second_moment.add_scaled(&(&(noise * &gradient).plus_diagonal(1.0) * noise), 1.0);
        let channel = second_moment.solve_hermitian(&cross_correlation)?.adjoint();
        let residual = (&subspace.covariance - &(&channel * &cross_correlation))
            .plus_diagonal(MIN_NOISE_VARIANCE);
        let noise_cholesky = self.noise.estimate_covariance(subspace, residual)?;
        Some(Parameters { channel, noise_cholesky, bias })
    }

    fn update_phase_trajectories(&mut self, scratch: &Scratch, test_drift: bool) {
        let (symbols, block_count) = (self.subspace.rows.len(), self.subspace.rows.block_count());
        for (k, state) in self.states.iter_mut().enumerate() {
            if !test_drift && state.trajectory.is_constant() {
                continue;
            }
            let (phase_gradients, symmetry) = (
                &scratch.phase_gradients[k * block_count..][..block_count],
                state.alphabet.symmetry,
            );
            let phase = state.trajectory.refine(
                phase_gradients,
                state.means.phase_information,
                symbols,
                symmetry,
            );
            if phase != 0.0 {
                self.extrapolation = Extrapolation::None;
                for channel in [&mut self.parameters.channel, &mut self.previous.channel] {
                    (0..channel.rows()).for_each(|r| channel[(r, k)] *= C64::cis(phase));
                }
                // The sites were matched under the previous trajectory.
                self.sites.reset(k * block_count..(k + 1) * block_count);
            }
        }
    }
}

/// Re Σ a b*.
fn real_inner_product(a: &[C64], b: &[C64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a.re * b.re + a.im * b.im).sum()
}

#[cfg(test)]
mod tests;
