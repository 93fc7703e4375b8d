use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::simd::LANES;
use mimo_core::{C32, C64, Frame, FrameView, Matrix, to_c32, to_c64};

use super::kernel::{Branch, DelayLine, apply_delay_line};
use super::taps::Taps;
use super::{DelayFilter, DelayProfile};
use crate::error::{Error, check_range, check_shape};

/// One realisation of [`MultipathFading`](crate::MultipathFading):
///
/// y_r\[n\] = Σ_p Σ_t H_p\[n\](r, t) x_t(n − τ_p − a_t − b_r), with H_p\[n\] = Σ_m A_mp exp(2πi f_m n),
///
/// for tap delays τ, transmit antenna delays a and receive antenna delays b.
#[derive(Clone, Debug, PartialEq)]
pub struct MultipathChannel {
    tap_delays: Vec<f64>,
    tx_delays: Vec<f64>,
    rx_delays: Vec<f64>,
    frequencies: Vec<f64>,
    /// A, indexed by receive antenna, sinusoid, tap and transmit antenna.
    gains: Vec<C32>,
}

impl MultipathChannel {
    /// Sets the delay of each transmit antenna, in samples. The default is 0.
    ///
    /// # Errors
    /// If there is not one delay per antenna, or a delay is out of range.
    pub fn set_tx_delays(&mut self, delays: &[f64]) -> Result<(), Error> {
        copy_delays(delays, &mut self.tx_delays)
    }

    /// Sets the delay of each receive antenna, in samples. The default is 0.
    ///
    /// # Errors
    /// If there is not one delay per antenna, or a delay is out of range.
    pub fn set_rx_delays(&mut self, delays: &[f64]) -> Result<(), Error> {
        copy_delays(delays, &mut self.rx_delays)
    }

    /// H_p\[n\] of each tap p, at sample n = `time`.
    pub fn compute_tap_matrices(&self, time: f64) -> Vec<Matrix> {
        let phasors = self.compute_phasors(time);
        let compute_matrix = |tap_index| self.sum_components(&phasors, tap_index..tap_index + 1);
        (0..self.tap_delays.len()).map(compute_matrix).collect()
    }

    /// Σ_p H_p\[n\], the frequency response at the carrier, at sample n = `time`.
    pub fn compute_narrowband_matrix(&self, time: f64) -> Matrix {
        self.sum_components(&self.compute_phasors(time), 0..self.tap_delays.len())
    }

    /// The noise-free output for `input`, with the same number of samples.
    ///
    /// # Errors
    /// If `input` does not have one row per transmit antenna.
    pub fn apply(&self, filter: &DelayFilter, input: FrameView<'_>) -> Result<Frame, Error> {
        check_shape("signal", self.tx_delays.len(), input.antennas())?;
        let (rx_count, sample_count) = (self.rx_delays.len(), input.samples());
        let mut output = Frame::zeros(rx_count, sample_count);
        if sample_count == 0 {
            return Ok(output);
        }
        let margin = filter.length() + LANES;
        let mut extended_input = Vec::with_capacity(input.antennas() * (sample_count + 2 * margin));
        input.rows().for_each(|row| filter.append_extended_row(row, margin, &mut extended_input));

        // Receive antennas with the same delay share the filtered inputs.
        let mut first_antenna = 0;
        for group in self.rx_delays.chunk_by(|a, b| a == b) {
            let (branches, coefficients) = self.design_branches(filter, group[0]);
            let gains_per_antenna = self.gains.len() / rx_count;
            let gains =
                &self.gains[first_antenna * gains_per_antenna..][..group.len() * gains_per_antenna];
            let taps =
                Taps { branches, coefficients, gains: gains.into() }.fold_if_faster(sample_count);
            let delay_line = DelayLine {
                extended_input: &extended_input,
                sample_count,
                margin,
                is_periodic: filter.is_periodic(),
                branches: &taps.branches,
                coefficients: &taps.coefficients,
                frequencies: &self.frequencies,
                gains: &taps.gains,
            };
            let rows = &mut output.as_mut_slice()[first_antenna * sample_count..];
            apply_delay_line(&delay_line, &mut rows[..group.len() * sample_count]);
            first_antenna += group.len();
        }
        Ok(output)
    }

    pub(super) fn zeros(
        rx_count: usize,
        tx_count: usize,
        tap_delays: Vec<f64>,
        frequencies: Vec<f64>,
    ) -> Self {
        Self {
            gains: vec![C32::ZERO; rx_count * frequencies.len() * tap_delays.len() * tx_count],
            tx_delays: vec![0.0; tx_count],
            rx_delays: vec![0.0; rx_count],
            tap_delays,
            frequencies,
        }
    }

    /// A_mp ← A_mp + `scale` · `matrix`.
    pub(super) fn add_component(
        &mut self,
        sinusoid_index: usize,
        tap_index: usize,
        matrix: &Matrix,
        scale: f64,
    ) {
        for rx in 0..matrix.rows() {
            let start = self.locate_gains(rx, sinusoid_index, tap_index);
            let gains = self.gains[start..].iter_mut();
            gains.zip(matrix.row(rx)).for_each(|(gain, entry)| *gain += to_c32(entry * scale));
        }
    }

    /// The index in `gains` of row `rx` of A_mp.
    fn locate_gains(&self, rx: usize, sinusoid_index: usize, tap_index: usize) -> usize {
        let row =
            (rx * self.frequencies.len() + sinusoid_index) * self.tap_delays.len() + tap_index;
        row * self.tx_delays.len()
    }

    fn compute_phasors(&self, time: f64) -> Vec<C64> {
        let pairs = self.frequencies.iter().map(|frequency| libm::sincos(TAU * frequency * time));
        pairs.map(|(sin, cos)| C64::new(cos, sin)).collect()
    }

    fn sum_components(&self, phasors: &[C64], tap_indices: Range<usize>) -> Matrix {
        Matrix::from_fn(self.rx_delays.len(), self.tx_delays.len(), |rx, tx| {
            let terms = phasors.iter().enumerate().map(|(sinusoid_index, phasor)| {
                let get_gain =
                    |tap| to_c64(self.gains[self.locate_gains(rx, sinusoid_index, tap) + tx]);
                phasor * tap_indices.clone().map(get_gain).sum::<C64>()
            });
            terms.sum()
        })
    }

    /// The filter of each tap and transmit antenna, and the coefficients that they index.
    fn design_branches(&self, filter: &DelayFilter, rx_delay: f64) -> (Vec<Branch>, Vec<f32>) {
        let branch_count = self.tap_delays.len() * self.tx_delays.len();
        let mut branches = Vec::with_capacity(branch_count);
        let mut coefficients = Vec::with_capacity(branch_count * filter.length());
        for tap_delay in &self.tap_delays {
            for (antenna, tx_delay) in self.tx_delays.iter().enumerate() {
                let start = coefficients.len();
                let offset =
                    filter.append_coefficients(tap_delay + tx_delay + rx_delay, &mut coefficients);
                branches.push(Branch { antenna, offset, coefficients: start..coefficients.len() });
            }
        }
        (branches, coefficients)
    }
}

fn copy_delays(delays: &[f64], destination: &mut [f64]) -> Result<(), Error> {
    check_shape("list of delays", destination.len(), delays.len())?;
    for &delay in delays {
        check_range("delay", delay, DelayProfile::DELAY_RANGE)?;
    }
    destination.copy_from_slice(delays);
    Ok(())
}
