//! One hypothesis of the model selection, and its steps of EM.

use crate::alphabet::Alphabet;
use crate::expectation_propagation::{Scratch, StreamState};
use crate::joint::{Extrapolation, JointFit};

/// A stream count and a modulation for each stream, with its fit.
#[derive(Clone)]
pub(crate) struct Hypothesis<'a> {
    /// Each stream's candidate.
    pub candidates: Vec<usize>,
    pub fit: JointFit<'a>,
    /// The log of prior times evidence, at the best step so far.
    pub score: f64,
    /// The log prior, with the pilots' evidence for this count.
    pub log_prior: f64,
    /// What the last step added to the score.
    pub score_increment: f64,
    /// An estimate of what further steps would add.
    pub remaining_gain: f64,
    /// Whether the last step reduced the noise substantially, or gained more than the one before.
    /// A fit does so on finding the points, and its final score cannot be predicted meanwhile.
    pub is_accelerating: bool,
    pub step_count: usize,
    /// The steps that gave no valid parameters.
    pub failure_count: usize,
}

/// The phases are tested for drift at this step, and then at this interval.
const DRIFT_TEST_STEP: usize = 2;
const DRIFT_TEST_INTERVAL: usize = 6;
/// The steps that bring a nearly converged fit to the optimum of a changed model.
const REFIT_STEPS: usize = 4;
/// A fit whose noise fraction falls below this ratio in one step is far from convergence.
const NOISE_DECREASE_RATIO: f64 = 0.8;
/// Above this EP residual, the sites oscillate or are far from their fixed point.
pub(crate) const UNCONVERGED_EP_RESIDUAL: f64 = 0.02;
/// The steps in which the sites converge, unless they oscillate.
const SITE_CONVERGENCE_STEPS: usize = 3;
/// The remaining gain, in units of what the scoring step predicts and of the EP residual.
const PREDICTED_GAIN_FACTOR: f64 = 1.5;
const EP_RESIDUAL_FACTOR: f64 = 3.0;
/// Likewise in units of the last increment, which decays quickly under scoring and slowly otherwise.
const SCORING_INCREMENT_FACTOR: f64 = 0.3;
const MOMENTUM_INCREMENT_FACTOR: f64 = 2.0;
/// A fit has degenerated after this many failed steps.
const MAX_FAILED_STEPS: usize = 3;
/// A step that gains less has not found the points, whatever the step before gained.
const MIN_ACCELERATING_NATS: f64 = 2.0;
/// The prior log odds below which an extra stream is not tried.
const MIN_EXTRA_STREAM_LOG_ODDS: f64 = -20.0;

impl<'a> Hypothesis<'a> {
    pub fn new(candidates: Vec<usize>, fit: JointFit<'a>, log_prior: f64) -> Self {
        Self {
            candidates,
            fit,
            score: f64::MIN,
            log_prior,
            score_increment: f64::INFINITY,
            remaining_gain: f64::INFINITY,
            is_accelerating: false,
            step_count: 0,
            failure_count: 0,
        }
    }

    pub fn stream_count(&self) -> usize {
        self.candidates.len()
    }

    pub fn is_mixed(&self) -> bool {
        !self.uses_only(self.candidates[0])
    }

    pub fn uses_only(&self, candidate: usize) -> bool {
        self.candidates.iter().all(|&own| own == candidate)
    }

    /// Logs the hypothesis with its scores.
    pub fn log_scores(&self) {
        let modulations = self.fit.states.iter().map(|state| &state.alphabet.name);
        tracing::debug!(
            stream_count = self.stream_count(),
            modulations = ?modulations.collect::<Vec<_>>(),
            score = self.score,
            log_prior = self.log_prior,
            log_likelihood = self.fit.log_likelihood,
            noise_fraction = self.fit.noise_fraction(),
            ep_residual = self.fit.ep_residual,
            step_count = self.step_count,
            "joint hypothesis"
        );
    }

    /// Runs enough further steps for two of them to test the phases for drift.
    pub fn refine_fit(&mut self, scratch: &mut Scratch) {
        (0..2 * DRIFT_TEST_INTERVAL).for_each(|_| self.run_step(scratch));
    }

    /// A copy that has converged again after `modify` changed its model.
    pub fn refit(&self, modify: impl FnOnce(&mut JointFit<'a>), scratch: &mut Scratch) -> Self {
        let mut copy = Self::new(self.candidates.clone(), self.fit.clone(), self.log_prior);
        modify(&mut copy.fit);
        copy.fit.restart();
        (0..REFIT_STEPS).for_each(|_| copy.run_step(scratch));
        copy
    }

    /// Adds the gain that the last step predicts, to the score of a fit that was stopped early.
    pub fn extrapolate_score(&mut self) {
        let gain = self.remaining_gain.min(self.fit.predicted_gain);
        (self.score, self.remaining_gain) = (self.score + gain, self.remaining_gain - gain);
    }

    /// Forgets the score, which a different E-step gave.
    pub fn reset_score(&mut self) {
        (self.score, self.remaining_gain, self.step_count) = (f64::MIN, f64::INFINITY, 0);
    }

    /// Residual interference can make one stream look shaped or compressed before the joint fit.
    /// Unless all streams are, the fit is repeated without deformations, and the better one is kept.
    pub fn retest_deformations(&mut self, variants: &[&'a [Alphabet]], scratch: &mut Scratch) {
        let is_deformed = |state: &StreamState<'_>| state.alphabet.penalty > 0.0;
        if !self.fit.states.iter().any(is_deformed) || self.fit.states.iter().all(is_deformed) {
            return;
        }
        let remove_deformations = |fit: &mut JointFit<'a>| {
            for (state, &candidate) in fit.states.iter_mut().zip(&self.candidates) {
                if is_deformed(state) {
                    state.alphabet = &variants[candidate][0];
                }
            }
        };
        let plain = self.refit(remove_deformations, scratch);
        if plain.score > self.score {
            *self = plain;
        }
    }

    pub fn with_extra_stream(&self, count_priors: &[f64]) -> Option<Self> {
        let log_odds =
            count_priors.get(self.stream_count())? - count_priors[self.stream_count() - 1];
        let fit = (log_odds > MIN_EXTRA_STREAM_LOG_ODDS)
            .then(|| self.fit.with_extra_stream())
            .flatten()?;
        let candidates =
            [&self.candidates[..], &self.candidates[self.stream_count() - 1..]].concat();
        Some(Self::new(candidates, fit, self.log_prior + log_odds))
    }

    pub fn without_weakest_stream(&self, count_priors: &[f64]) -> Option<Self> {
        let count = self.stream_count();
        let log_odds = count_priors.get(count.checked_sub(2)?)? - count_priors[count - 1];
        let (index, fit) = self.fit.without_weakest_stream()?;
        let mut candidates = self.candidates.clone();
        candidates.remove(index);
        Some(Self::new(candidates, fit, self.log_prior + log_odds))
    }

    pub fn run_step(&mut self, scratch: &mut Scratch) {
        if self.step_count >= SITE_CONVERGENCE_STEPS
            && self.fit.ep_residual > UNCONVERGED_EP_RESIDUAL
            && self.fit.use_exact_pair()
        {
            self.reset_score();
        }
        let (previous_score, noise) = (self.score, self.fit.noise_fraction());
        // Streams often share an oscillator, so one that drifts makes the others likely to.
        let test_drift = self.step_count % DRIFT_TEST_INTERVAL == DRIFT_TEST_STEP
            || self.fit.states.iter().any(|state| !state.trajectory.is_constant());
        self.step_count += 1;
        if self.fit.step(scratch, test_drift).is_none() {
            // The extrapolation, or sites that have not converged, gave no valid covariance.
            self.is_accelerating = false;
            self.fit.undo_extrapolation();
            self.failure_count += 1;
            if self.failure_count >= MAX_FAILED_STEPS {
                self.remaining_gain = 0.0;
            }
            return;
        }
        let score = self.fit.evidence() + self.log_prior;
        self.score = self.score.max(score);
        // The first step cannot show how much the sites will gain.
        let increment =
            if previous_score > f64::MIN { self.score - previous_score } else { f64::INFINITY };
        self.is_accelerating = self.fit.noise_fraction() < NOISE_DECREASE_RATIO * noise
            || increment > self.score_increment.max(MIN_ACCELERATING_NATS);
        self.score_increment = increment;
        self.remaining_gain = self.estimate_remaining_gain(scratch.rows.len() as f64);
    }

    fn estimate_remaining_gain(&self, symbols: f64) -> f64 {
        let increment_factor = match self.fit.extrapolation {
            Extrapolation::Scoring => SCORING_INCREMENT_FACTOR,
            _ => MOMENTUM_INCREMENT_FACTOR,
        };
        PREDICTED_GAIN_FACTOR * self.fit.predicted_gain
            + increment_factor * self.score_increment
            + EP_RESIDUAL_FACTOR * self.fit.ep_residual * symbols
    }
}
