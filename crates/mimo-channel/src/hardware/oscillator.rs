use std::ops::RangeInclusive;

use mimo_core::{Frame, Stream};
use rand_distr::{Distribution, StandardNormal, Uniform};

use super::kernel::rotate_samples;
use crate::error::{Error, check_range};

/// The number of phases generated per call of the kernel.
const CHUNK_LENGTH: usize = 256;

/// Wiener phase noise of a free-running oscillator: φ\[0\] = 0, and φ\[n + 1\] − φ\[n\] ~ N(0, σ²).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PhaseNoise {
    /// σ, in cycles.
    step_cycles: f64,
    is_per_antenna: bool,
}

impl PhaseNoise {
    /// The valid values of `step_deg`.
    pub const STEP_DEG_RANGE: RangeInclusive<f64> = 0.0..=180.0;

    /// One oscillator for all antennas, with an RMS phase step of `step_deg` per sample.
    ///
    /// # Errors
    /// If `step_deg` is out of range.
    pub fn common(step_deg: f64) -> Result<Self, Error> {
        let step_cycles = check_range("step_deg", step_deg, Self::STEP_DEG_RANGE)? / 360.0;
        Ok(Self { step_cycles, is_per_antenna: false })
    }

    /// An independent oscillator for each antenna.
    ///
    /// # Errors
    /// If `step_deg` is out of range.
    pub fn per_antenna(step_deg: f64) -> Result<Self, Error> {
        Ok(Self { is_per_antenna: true, ..Self::common(step_deg)? })
    }

    /// Rotates `frame` by a new realisation of the phase noise.
    pub fn apply(&self, stream: &mut Stream, frame: &mut Frame) {
        // The ziggurat's rare tail draws call the platform's `ln`. Rounding to single precision
        // discards the last bits, in which platforms differ.
        let mut draw_step = || {
            let normal: f32 = StandardNormal.sample(stream);
            self.step_cycles * f64::from(normal)
        };
        let antenna_count = frame.antennas();
        let group_size = if self.is_per_antenna { 1 } else { antenna_count };
        for first in (0..antenna_count).step_by(group_size) {
            rotate_rows(frame, first..=first + group_size - 1, &mut draw_step);
        }
    }
}

/// An independent carrier frequency offset on each antenna, uniform within ± a maximum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CarrierOffsets {
    distribution: Uniform<f64>,
}

impl CarrierOffsets {
    /// The valid values of `max_offset`.
    pub const MAX_OFFSET_RANGE: RangeInclusive<f64> = 0.0..=0.5;

    /// Offsets of up to `max_offset` cycles per sample.
    ///
    /// # Errors
    /// If `max_offset` is out of range.
    pub fn new(max_offset: f64) -> Result<Self, Error> {
        let max = check_range("max_offset", max_offset, Self::MAX_OFFSET_RANGE)?;
        Ok(Self { distribution: Uniform::new_inclusive(-max, max).expect("the range is finite") })
    }

    /// Draws an offset f for each antenna, and multiplies its sample n by exp(2πi f n).
    pub fn apply(&self, stream: &mut Stream, frame: &mut Frame) {
        for antenna in 0..frame.antennas() {
            let offset = self.distribution.sample(stream);
            rotate_rows(frame, antenna..=antenna, || offset);
        }
    }
}

/// Rotates the rows of `antennas` by a phase that starts at 0 and accumulates steps, in cycles.
fn rotate_rows(
    frame: &mut Frame,
    antennas: RangeInclusive<usize>,
    mut next_step: impl FnMut() -> f64,
) {
    let (mut phase, mut phases) = (0f64, [0f32; CHUNK_LENGTH]);
    for start in (0..frame.samples()).step_by(CHUNK_LENGTH) {
        let phases = &mut phases[..CHUNK_LENGTH.min(frame.samples() - start)];
        for wrapped in phases.iter_mut() {
            // `fract` would call the C library on processors that are not known to have SSE 4.1.
            *wrapped = (phase - phase as i64 as f64) as f32;
            phase += next_step();
        }
        phase = phase.fract();
        for antenna in antennas.clone() {
            rotate_samples(phases, &mut frame.row_mut(antenna)[start..][..phases.len()]);
        }
    }
}
