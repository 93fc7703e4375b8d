//! The common phase and the sample-clock offset over the data symbols, from their pilots.
//!
//! The pilots' signs are decided from the samples, so one tracker serves every format and width.

use std::f32::consts::TAU;

use mimo_core::{C32, Frame};

use super::tones::TonePlan;
use crate::grid::Grid;
use crate::kernels::{Mixer, mix};

/// The standard deviation of the oscillators' phase change over one symbol, in radians.
const PHASE_NOISE: f32 = 0.03;
/// The standard deviation of the sample-clock offset: the sum of two tolerances of 20 ppm.
const CLOCK_TOLERANCE: f32 = 40e-6;

/// The pilots of a packet's data symbols, as its channel predicts them.
pub(super) struct Pilots<'a> {
    plan: &'a TonePlan,
    /// For each pilot subcarrier, what the antennas may receive, up to a sign: one row for each
    /// pattern of signs over the streams.
    patterns: Vec<Frame>,
    /// The mean received energy of each pilot subcarrier.
    energies: Vec<f32>,
    /// The subcarrier at the pilots' centre of energy, where phase and slope are uncorrelated.
    centroid: f32,
}

/// The estimated rotation of each data symbol.
pub(super) struct Track {
    /// The phase at the pilots' centroid, in radians.
    phases: Vec<f32>,
    /// The relative delay that accumulates per sample.
    pub clock_offset: f32,
    /// The pilots' residual energy per subcarrier and antenna.
    pub residual_variance: f32,
}

impl<'a> Pilots<'a> {
    /// In HT the streams' pilots differ in sign, which `has_stream_patterns` states.
    pub fn new(plan: &'a TonePlan, channels: &[Frame], has_stream_patterns: bool) -> Self {
        let pattern_count = if has_stream_patterns { 1 << (channels.len() - 1) } else { 1 };
        let predict = |&index: &usize| {
            Frame::from_fn(pattern_count, channels[0].antennas(), |pattern, antenna| {
                let gains = channels.iter().map(|channel| channel.row(antenna)[index]);
                gains.enumerate().map(|(i, h)| if (pattern >> i) & 1 == 1 { -h } else { h }).sum()
            })
        };
        let patterns: Vec<Frame> = plan.pilot_indices.iter().map(predict).collect();
        let energies: Vec<f32> = patterns
            .iter()
            .map(|rows| rows.view().mean_power() as f32 * rows.samples() as f32)
            .collect();
        let tones = plan.pilot_indices.iter().map(|&index| plan.subcarriers[index] as f32);
        let moment: f32 = tones.zip(&energies).map(|(tone, energy)| tone * energy).sum();
        let centroid = moment / energies.iter().sum::<f32>();
        Self { plan, patterns, energies, centroid }
    }

    /// Tracks the phase with a Kalman filter, and regresses the phase slope on `times`: the samples
    /// from the training to each symbol of `grid`.
    pub fn track(&self, grid: &Grid, times: &[f32], noise_variance: f32) -> Track {
        let offsets: Vec<f32> =
            self.plan.pilot_indices.iter().map(|&index| self.get_offset(index)).collect();
        let energy: f32 = self.energies.iter().sum();
        let spread: f32 = offsets.iter().zip(&self.energies).map(|(k, e)| k * k * e).sum();
        let slope_per_delay = -TAU / self.plan.fft_size as f32;
        let delay_variance = noise_variance / (2.0 * spread * slope_per_delay.powi(2));
        let mut filter = PhaseFilter::new(noise_variance / (2.0 * energy));
        let mut regression = Regression::new(delay_variance / CLOCK_TOLERANCE.powi(2));
        let (mut phases, mut residual) = (Vec::with_capacity(times.len()), 0.0);
        for (symbol, &time) in times.iter().enumerate() {
            let (phase, delay) = (filter.predict(), regression.slope() * time);
            let (mut sum, mut moment) = (C32::ZERO, C32::ZERO);
            for (pilot, offset) in offsets.iter().enumerate() {
                let rotation = C32::cis(-phase - slope_per_delay * delay * offset);
                let (correlation, total_energy) = self.correlate(grid, symbol, pilot, rotation);
                (sum, moment) = (sum + correlation, moment + correlation * offset);
                residual += total_energy;
            }
            let magnitude = sum.norm_sqr().sqrt().max(f32::MIN_POSITIVE);
            residual -= 2.0 * magnitude;
            phases.push(filter.update(sum.arg()));
            let slope_error = (moment * (sum / magnitude).conj()).im / spread;
            regression.add_point(time, delay + slope_error / slope_per_delay);
        }
        let element_count = times.len() * offsets.len() * grid.antenna_count();
        let residual_variance = residual / element_count.max(1) as f32;
        Track { phases, clock_offset: regression.slope(), residual_variance }
    }

    /// Removes the rotations of `track` from `grid`.
    pub fn derotate(&self, grid: &mut Grid, times: &[f32], track: &Track) {
        let mut original = Vec::new();
        for (symbol, (phase, time)) in track.phases.iter().zip(times).enumerate() {
            let cycles_per_tone = track.clock_offset * time / self.plan.fft_size as f32;
            let phase = f64::from(cycles_per_tone * self.get_offset(0) - phase / TAU);
            let mixer =
                Mixer { offset: C32::ZERO, gain: 1.0, phase, frequency: cycles_per_tone.into() };
            for antenna in 0..grid.antenna_count() {
                let elements = grid.symbol_mut(antenna, symbol);
                elements.clone_into(&mut original);
                mix(&original, mixer, elements);
            }
        }
    }

    fn get_offset(&self, index: usize) -> f32 {
        self.plan.subcarriers[index] as f32 - self.centroid
    }

    /// The correlation of a pilot, after `rotation`, with the nearest pattern of either sign; and
    /// the sum of both energies.
    fn correlate(&self, grid: &Grid, symbol: usize, pilot: usize, rotation: C32) -> (C32, f32) {
        let index = self.plan.pilot_indices[pilot];
        let candidates = self.patterns[pilot].rows().map(|pattern| {
            let (mut correlation, mut energy) = (C32::ZERO, 0.0);
            for (antenna, expected) in pattern.iter().enumerate() {
                let received = grid.symbol(antenna, symbol)[index];
                correlation += expected.conj() * received;
                energy += expected.norm_sqr() + received.norm_sqr();
            }
            correlation *= rotation;
            (correlation * 1f32.copysign(correlation.re), energy)
        });
        let distance = |(correlation, energy): &(C32, f32)| energy - 2.0 * correlation.re;
        candidates.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or_default()
    }
}

/// A Kalman filter for a phase that advances by an unknown constant step and by phase noise.
struct PhaseFilter {
    phase: f32,
    step: f32,
    /// The variance of the phase, its covariance with the step, and the variance of the step.
    covariance: [f32; 3],
    measurement_variance: f32,
}

impl PhaseFilter {
    fn new(measurement_variance: f32) -> Self {
        let variance = measurement_variance + PHASE_NOISE.powi(2);
        Self { phase: 0.0, step: 0.0, covariance: [variance, 0.0, variance], measurement_variance }
    }

    fn predict(&mut self) -> f32 {
        let [phase, cross, step] = self.covariance;
        self.covariance = [phase + 2.0 * cross + step + PHASE_NOISE.powi(2), cross + step, step];
        self.phase = (self.phase + self.step) % TAU;
        self.phase
    }

    /// `error` is the measured phase less the predicted one.
    fn update(&mut self, error: f32) -> f32 {
        let [phase, cross, step] = self.covariance;
        let [phase_gain, step_gain] =
            [phase, cross].map(|c| c / (phase + self.measurement_variance));
        self.covariance =
            [phase * (1.0 - phase_gain), cross * (1.0 - phase_gain), step - cross * step_gain];
        self.step += step_gain * error;
        self.phase += phase_gain * error;
        self.phase
    }
}

/// A ridge regression with an intercept, updated by Welford's recursion.
#[derive(Default)]
struct Regression {
    count: f32,
    mean_x: f32,
    mean_y: f32,
    sum_xx: f32,
    sum_xy: f32,
}

impl Regression {
    fn new(ridge: f32) -> Self {
        Self { sum_xx: ridge.max(f32::MIN_POSITIVE), ..Self::default() }
    }

    fn add_point(&mut self, x: f32, y: f32) {
        let deviation = x - self.mean_x;
        self.count += 1.0;
        self.mean_x += deviation / self.count;
        self.mean_y += (y - self.mean_y) / self.count;
        self.sum_xx += deviation * (x - self.mean_x);
        self.sum_xy += deviation * (y - self.mean_y);
    }

    fn slope(&self) -> f32 {
        Some(self.sum_xy / self.sum_xx).filter(|slope| slope.is_finite()).unwrap_or(0.0)
    }
}
