//! Speeds EM up: by a scoring step where its model explains the fit's progress, and otherwise by
//! momentum. The model fails while a fit is finding the points of a dense constellation.

use mimo_core::Matrix;

use super::{JointFit, Parameters};
use crate::limits::MIN_SYMBOLS_PER_STREAM;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extrapolation {
    None,
    Scoring,
    /// The number of steps since the momentum restarted.
    Momentum(usize),
}

/// A scoring step is taken if it predicts this fraction of what the last step gained.
const MIN_PREDICTED_FRACTION: f64 = 0.1;
/// The same after a scoring step, which should have left little to gain.
const MIN_REPEATED_FRACTION: f64 = 0.03;
/// Unconverged sites bias the gradient, so their residual times this counts against a step's gain.
const EP_RESIDUAL_WEIGHT: f64 = 0.3;
/// The limit of the momentum coefficient, which grows as 1 − 1/steps.
const MAX_MOMENTUM: f64 = 0.8;
/// A noise amplitude that falls below this ratio in one step restarts the momentum, which could
/// take it below zero.
const RESTART_NOISE_RATIO: f64 = 0.8;

impl JointFit<'_> {
    /// Returns to the last M-step's result.
    pub fn undo_extrapolation(&mut self) {
        if self.extrapolation == Extrapolation::Scoring {
            self.step_fraction *= 0.5;
        }
        (self.parameters, self.extrapolation) = (self.previous.clone(), Extrapolation::None);
    }

    /// Moves to the M-step's result `next`, and beyond it. The last step gained `last_gain` nats.
    pub(super) fn extrapolate(&mut self, next: Parameters, last_gain: f64) {
        let step = self.compute_scoring_step(&next);
        let bias = EP_RESIDUAL_WEIGHT * self.ep_residual * self.symbols();
        let fraction = self.step_fraction * step.gain / (step.gain + bias);
        self.predicted_gain = self.step_fraction * step.gain;
        let min_fraction = match self.extrapolation {
            Extrapolation::Scoring => MIN_REPEATED_FRACTION,
            _ => MIN_PREDICTED_FRACTION,
        };
        // Among many local maxima, long steps reach a worse one than short steps do.
        let is_smooth = self.symbols() >= MIN_SYMBOLS_PER_STREAM * self.states.len() as f64;
        let scored = (is_smooth && self.predicted_gain > min_fraction * last_gain.max(0.0))
            .then(|| step.apply(&next, fraction))
            .flatten();
        (self.parameters, self.extrapolation) = match scored {
            Some(parameters) => (parameters, Extrapolation::Scoring),
            None => self.apply_momentum(&next),
        };
        self.previous = next;
    }

    fn apply_momentum(&self, next: &Parameters) -> (Parameters, Extrapolation) {
        let is_decreasing = |i| {
            next.noise_cholesky[(i, i)].re
                < RESTART_NOISE_RATIO * self.previous.noise_cholesky[(i, i)].re
        };
        let step_count = match self.extrapolation {
            _ if (0..next.noise_cholesky.rows()).any(is_decreasing) => 1,
            Extrapolation::Momentum(step_count) => step_count + 1,
            _ => 1,
        };
        let momentum = (1.0 - (step_count as f64).recip()).min(MAX_MOMENTUM);
        let extrapolate = |next: &Matrix, previous: &Matrix| {
            let mut result = next.clone().scaled(1.0 + momentum);
            result.add_scaled(previous, -momentum);
            result
        };
        let parameters = Parameters {
            channel: extrapolate(&next.channel, &self.previous.channel),
            noise_cholesky: extrapolate(&next.noise_cholesky, &self.previous.noise_cholesky),
            bias: next.bias.clone(),
        };
        (parameters, Extrapolation::Momentum(step_count))
    }
}
