//! A stream's phase over time: constant, or a carrier offset with or without Wiener phase noise.

use std::f64::consts::TAU;

use mimo_core::C32;
use mimo_core::simd::{ComplexBlock, LANES};

use crate::kernels::{Series, interpolate_phasors, to_samples};

#[derive(Clone, Debug, Default)]
pub(crate) struct PhaseTrajectory {
    /// Radians at the middle of each block; empty for a constant phase.
    phases: Vec<f64>,
    /// A unit phasor for each symbol; empty for a constant phase.
    pub phasors: Vec<ComplexBlock>,
    /// The complexity penalty of the trajectory, in nats.
    pub penalty: f64,
}

/// The prior penalty, in nats, of a carrier offset, and again of a random walk.
const MODEL_PRIOR_PENALTY: f64 = 1.5;
/// The prior variance of an offset, in radians per block.
const SLOPE_VARIANCE: f64 = 0.5;
/// The limit of the KPSS statistic, whose mean is 1/15 for white residuals about a line.
const KPSS_THRESHOLD: f64 = 0.1;
/// The running product moves to the log domain at this value, before it can overflow.
const MAX_PRODUCT: f64 = 1e200;

impl PhaseTrajectory {
    pub fn new(phases: Vec<f64>, penalty: f64) -> Self {
        let mut blocks = vec![ComplexBlock::default(); phases.len()];
        interpolate_phasors(&phases, &mut blocks);
        Self { phases, phasors: blocks, penalty }
    }

    pub fn is_constant(&self) -> bool {
        self.phases.is_empty()
    }

    /// Derotates the `samples` of a whole stream.
    pub fn remove_from(&self, samples: &mut [C32]) {
        if !self.is_constant() {
            let phasors = to_samples(Series { blocks: &self.phasors, len: samples.len() });
            samples.iter_mut().zip(phasors).for_each(|(sample, phasor)| *sample *= phasor.conj());
        }
    }

    /// The mean carrier offset in cycles per symbol.
    pub fn frequency(&self) -> f64 {
        match self.phases[..] {
            [first, .., last] => (last - first) / (TAU * ((self.phases.len() - 1) * LANES) as f64),
            _ => 0.0,
        }
    }

    /// One Newton step, under the phase model with the highest evidence. `phase_gradients` are each
    /// block's Σ Im u x̂*/σ², and `information` is the Fisher information per symbol. Returns the
    /// constant phase that moves from the trajectory to the stream's gain.
    pub fn refine(
        &mut self,
        phase_gradients: &[f64],
        information: f64,
        symbols: usize,
        symmetry: usize,
    ) -> f64 {
        if information * (symbols as f64) < 1.0 {
            return 0.0;
        }
        let measure = |(block_index, phase_gradient): (usize, &f64)| {
            let precision = information * (symbols - block_index * LANES).min(LANES) as f64;
            Measurement {
                phase: self.phases.get(block_index).unwrap_or(&0.0)
                    + 2.0 * phase_gradient / precision,
                precision,
            }
        };
        let mut measurements: Vec<Measurement> =
            phase_gradients.iter().enumerate().map(measure).collect();
        let line = Line::fit(&measurements);
        let constant_phase_loss = residual_loss(&measurements, |_| line.mean);
        measurements
            .iter_mut()
            .enumerate()
            .for_each(|(block_index, m)| m.phase -= line.evaluate(block_index));

        let slope_penalty =
            MODEL_PRIOR_PENALTY + 0.5 * (line.slope_precision * SLOPE_VARIANCE).ln_1p();
        let (walk, walk_penalty) =
            fit_random_walk(&measurements, (0.6 / symmetry as f64).powi(2).min(0.05));
        let penalty = slope_penalty + walk_penalty;
        if residual_loss(&measurements, |block_index| walk[block_index]) + penalty
            >= constant_phase_loss
        {
            let was_constant = self.is_constant();
            *self = Self::default();
            return if was_constant { 0.0 } else { line.mean };
        }
        *self = Self::new(
            walk.iter()
                .enumerate()
                .map(|(block_index, w)| w + line.evaluate(block_index))
                .collect(),
            penalty,
        );
        0.0
    }
}

/// A block's phase estimate from its own symbols alone.
#[derive(Clone, Copy)]
struct Measurement {
    phase: f64,
    precision: f64,
}

/// Half the weighted sum of squared residuals of `phase`: its negative log likelihood.
fn residual_loss(measurements: &[Measurement], phase: impl Fn(usize) -> f64) -> f64 {
    measurements
        .iter()
        .enumerate()
        .map(|(block_index, m)| 0.5 * m.precision * (m.phase - phase(block_index)).powi(2))
        .sum()
}

/// A weighted least-squares line through the measurements.
struct Line {
    centre: f64,
    mean: f64,
    slope: f64,
    slope_precision: f64,
}

impl Line {
    fn fit(measurements: &[Measurement]) -> Self {
        let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
            measurements
                .iter()
                .enumerate()
                .map(|(block_index, m)| m.precision * term(block_index as f64, m.phase))
                .sum()
        };
        let total = sum(&|_, _| 1.0);
        let (centre, mean) =
            (sum(&|block_index, _| block_index) / total, sum(&|_, phase| phase) / total);
        let slope_precision = sum(&|block_index, _| (block_index - centre).powi(2));
        let slope =
            sum(&|block_index, phase| (block_index - centre) * (phase - mean)) / slope_precision;
        Self { centre, mean, slope, slope_precision }
    }

    fn evaluate(&self, block: usize) -> f64 {
        self.mean + self.slope * (block as f64 - self.centre)
    }
}

/// The Rauch–Tung–Striebel smoothed random walk with the highest evidence, among step variances up
/// to `max_step_variance`, and its penalty; zeros if no walk improves the evidence.
fn fit_random_walk(measurements: &[Measurement], max_step_variance: f64) -> (Vec<f64>, f64) {
    let line_loss = residual_loss(measurements, |_| 0.0);
    let mut walk = vec![0.0; measurements.len()];
    if passes_kpss_test(measurements, line_loss) {
        return (walk, 0.0);
    }
    let mut states = vec![(0.0, 0.0); measurements.len()];
    let constant = run_kalman_filter(measurements, 0.0, &mut states) - line_loss;
    let min_step_variance =
        10.0 / (measurements[0].precision * (measurements.len() as f64).powi(2));
    let steps = std::iter::successors(Some(max_step_variance), |step| Some(step / 4.0))
        .take_while(|&step| step > min_step_variance);
    let losses = steps.map(|step| {
        (run_kalman_filter(measurements, step, &mut states) - constant + MODEL_PRIOR_PENALTY, step)
    });
    let (loss, step) =
        losses.fold((line_loss, 0.0), |best, next| if next.0 < best.0 { next } else { best });
    if step == 0.0 {
        return (walk, 0.0);
    }
    run_kalman_filter(measurements, step, &mut states);
    let mut smoothed = states[states.len() - 1].0;
    for (out, &(mean, variance)) in walk.iter_mut().zip(&states).rev() {
        smoothed = mean + (smoothed - mean) * variance / (variance + step);
        *out = smoothed;
    }
    let penalty = loss - residual_loss(measurements, |block_index| walk[block_index]);
    (walk, penalty)
}

/// Whether the residuals of the line pass a chi-squared test and the KPSS stationarity test. Most
/// do, and need no search for a random walk.
fn passes_kpss_test(measurements: &[Measurement], loss: f64) -> bool {
    let (mut sum, mut squares, mut precision) = (0.0, 0.0, 0.0);
    for m in measurements {
        sum += m.precision * m.phase;
        (squares, precision) = (squares + sum * sum, precision + m.precision);
    }
    let blocks = measurements.len() as f64;
    squares < KPSS_THRESHOLD * blocks * precision && loss < blocks / 2.0 + blocks.sqrt()
}

/// The Kalman filter for a random walk of variance `step`. Stores each block's mean and variance,
/// and returns the negative log evidence, to within a constant.
fn run_kalman_filter(measurements: &[Measurement], step: f64, states: &mut [(f64, f64)]) -> f64 {
    let (mut mean, mut variance) = (measurements[0].phase, measurements[0].precision.recip());
    let (mut loss, mut variance_ratio_product) = (0.0, 1.0);
    states[0] = (mean, variance);
    for (m, state) in measurements.iter().zip(states).skip(1) {
        let variance_ratio = 1.0 + (variance + step) * m.precision;
        let (innovation, prior_weight) = (m.phase - mean, variance_ratio.recip());
        loss += 0.5 * innovation * innovation * m.precision * prior_weight;
        mean += innovation * (1.0 - prior_weight);
        variance = (variance + step) * prior_weight;
        *state = (mean, variance);
        // One logarithm serves many blocks.
        variance_ratio_product *= variance_ratio;
        if variance_ratio_product > MAX_PRODUCT {
            (loss, variance_ratio_product) = (loss + 0.5 * variance_ratio_product.ln(), 1.0);
        }
    }
    loss + 0.5 * variance_ratio_product.ln()
}
