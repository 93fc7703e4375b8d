//! The delays and frequency offsets between receivers of one signal, from the peaks of their
//! cross-ambiguity function with the strongest receiver.

use mimo_core::{C32, C64, Frame, FrameView, Matrix, to_c32};

use crate::fft;
use crate::kernels::mixer::shift_carrier;
use crate::kernels::vector::{dot, mean_power, sum, sum_and_peaks, total_power};
use crate::spectral_line::{find_circular_maximum, interpolate_frequency};
use crate::stats::max_by_score;

/// Each receiver's offsets from the strongest one; 0 where none is significant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReceiverOffsets {
    /// In samples.
    pub delays: Vec<f64>,
    /// In cycles per sample.
    pub frequencies: Vec<f64>,
}

impl ReceiverOffsets {
    /// The same offsets for samples that are `factor` times as far apart.
    pub fn decimate(&self, factor: f64) -> Self {
        Self {
            delays: self.delays.iter().map(|delay| delay / factor).collect(),
            frequencies: self.frequencies.iter().map(|frequency| frequency * factor).collect(),
        }
    }
}

/// How [`align_receivers`] treats delays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampling {
    /// Symbols cannot be interpolated, so delays are whole, and short ones are left to an equaliser.
    SymbolRate,
    /// Delays may be fractional.
    Oversampled,
}

/// The samples from which the offsets are estimated.
const MAX_WINDOW_LENGTH: usize = 1 << 14;
/// Shorter frames show no significant peak.
const MIN_LENGTH: usize = 128;
/// A delay is at most this fraction of the window, so that most samples still overlap.
const WINDOWS_PER_MAX_DELAY: usize = 8;
/// An equaliser absorbs a delay up to this, in symbols.
const MAX_EQUALISED_DELAY: isize = 2;
/// An equaliser absorbs a frequency offset up to this, in half cycles per window.
const MAX_EQUALISED_HALF_CYCLES: isize = 1;
/// Oversampled products are summed in blocks of this length, which leaves offsets of up to an eighth
/// of the sample rate.
const OVERSAMPLED_DECIMATION: usize = 4;
/// A peak must exceed the noise by this, beyond the log of the number of cells searched.
const MIN_PEAK_NATS: f64 = 12.0;
/// A peak must have this multiple of the power near zero offset, which periodic data do not give.
const MIN_PEAK_RATIO: f64 = 2.5;
/// Diagonal loading of the covariance, as a fraction of its mean power: dead receivers do not count.
const LOADING: f64 = 1e-3;

/// The frame with every receiver on the time base and oscillator of the strongest, and the offsets
/// that were removed. Samples that a receiver lacks after its shift are zero. `None` if no offset
/// is significant. The frame's amplitude must be within 10⁶ of 1.
pub fn align_receivers(
    frame: FrameView<'_>,
    sampling: Sampling,
) -> Option<(Frame, ReceiverOffsets)> {
    if frame.antennas() < 2 || frame.samples() < MIN_LENGTH {
        return None;
    }
    let window = frame.window(0..MAX_WINDOW_LENGTH);
    let reference = max_by_score(0..frame.antennas(), |&row| mean_power(window.row(row)))?;
    let delays = estimate_delays(window, reference, sampling);
    let advance_rows = |frame: FrameView<'_>| {
        let mut advanced = frame.to_frame();
        advanced.rows_mut().zip(&delays).for_each(|(row, &delay)| advance(row, delay));
        advanced
    };
    let advanced = delays.iter().any(|&delay| delay != 0.0).then(|| advance_rows(frame));
    let shifted = advanced.as_ref().map_or(frame, Frame::view).window(0..MAX_WINDOW_LENGTH);
    let estimate = |row| estimate_frequency_offset(row, shifted.row(reference), sampling);
    let frequencies: Vec<f64> = shifted.rows().map(estimate).collect();
    if delays.iter().chain(&frequencies).all(|&offset| offset == 0.0) {
        return None;
    }
    let mut aligned = advanced.unwrap_or_else(|| frame.to_frame());
    aligned.rows_mut().zip(&frequencies).for_each(|(row, offset)| shift_carrier(row, -offset));
    // Cyclostationary signals have such peaks too, but only a true offset raises the covariance's rank.
    let is_improved = compute_log_determinant(aligned.view().window(0..MAX_WINDOW_LENGTH))?
        < compute_log_determinant(window)? - MIN_PEAK_RATIO.ln();
    is_improved.then_some((aligned, ReceiverOffsets { delays, frequencies }))
}

/// Cross-correlates the differential products y[n] y*[n − 1], which a frequency offset only rotates.
fn estimate_delays(frame: FrameView<'_>, reference: usize, sampling: Sampling) -> Vec<f64> {
    let max_delay = frame.samples() / WINDOWS_PER_MAX_DELAY;
    let size = fft::next_fast_length(frame.samples() + max_delay);
    let transform = |row: &[C32]| {
        let scale = (mean_power(row) + 1e-20).recip() as f32;
        let mut products: Vec<C32> = row.windows(2).map(|y| y[1] * y[0].conj() * scale).collect();
        let mean = to_c32(sum_and_peaks(&products).0 / products.len() as f64);
        products.iter_mut().for_each(|product| *product -= mean);
        fft::transform_padded(products, size)
    };
    let reference_spectrum = transform(frame.row(reference));
    let estimate = |row| {
        let mut correlation = transform(row);
        correlation.iter_mut().zip(&reference_spectrum).for_each(|(a, b)| *a *= b.conj());
        fft::inverse(&mut correlation, size);
        let find_peak = |dead_zone| find_offset_peak(&correlation, max_delay as isize, dead_zone);
        match sampling {
            Sampling::SymbolRate => find_peak(MAX_EQUALISED_DELAY).map_or(0.0, |lag| lag as f64),
            Sampling::Oversampled => {
                find_peak(0).map_or(0.0, |lag| size as f64 * interpolate_peak(&correlation, lag))
            }
        }
    };
    frame.rows().map(estimate).collect()
}

/// The frequency of the line in `row` times the conjugate of `reference`.
fn estimate_frequency_offset(row: &[C32], reference: &[C32], sampling: Sampling) -> f64 {
    let step = if sampling == Sampling::Oversampled { OVERSAMPLED_DECIMATION } else { 1 };
    let (size, scale) = (fft::next_fast_length(2 * row.len() / step), (row.len() as f32).recip());
    let sum_products =
        |(a, b): (&[C32], &[C32])| a.iter().zip(b).map(|(a, b)| a * b.conj()).sum::<C32>() * scale;
    let products = row.chunks_exact(step).zip(reference.chunks_exact(step)).map(sum_products);
    let spectrum = fft::transform_padded(products, size);
    find_offset_peak(&spectrum, size as isize / 2, MAX_EQUALISED_HALF_CYCLES)
        .map_or(0.0, |bin| interpolate_peak(&spectrum, bin) / step as f64)
}

/// The signed index, up to `max_offset`, of a significant peak beyond `dead_zone`.
fn find_offset_peak(cells: &[C32], max_offset: isize, dead_zone: isize) -> Option<isize> {
    let powers = total_power([cells].into_iter());
    let power = |index: isize| f64::from(powers[fft::wrap_bin_index(index, cells.len())]);
    let peak = find_circular_maximum(&powers, -max_offset..max_offset + 1);
    let near_zero = (-dead_zone..=dead_zone).map(power).fold(0.0, f64::max);
    let count = cells.len() as f64;
    let noise = f64::from(sum(&powers)) / count * (count.ln() + MIN_PEAK_NATS);
    (power(peak) > noise.max(MIN_PEAK_RATIO * near_zero)).then_some(peak)
}

/// The position of the peak at `index`, as a fraction of the number of cells.
fn interpolate_peak(cells: &[C32], index: isize) -> f64 {
    interpolate_frequency(index, cells.len(), |index| cells[index].norm().into())
}

/// Replaces y[n] by y[n + `delay`], by a phase ramp over the zero-padded spectrum.
fn advance(row: &mut [C32], delay: f64) {
    if delay == 0.0 {
        return;
    }
    let size = fft::next_fast_length(row.len() + delay.abs().ceil() as usize);
    let mut spectrum = fft::transform_padded(row.iter().copied(), size);
    for (bin, z) in spectrum.iter_mut().enumerate() {
        let frequency = bin as f64 / size as f64 - f64::from(2 * bin >= size);
        *z *= to_c32(C64::cis(std::f64::consts::TAU * frequency * delay) / size as f64);
    }
    fft::inverse(&mut spectrum, size);
    row.copy_from_slice(&spectrum[..row.len()]);
}

/// ln det of the covariance, at unit mean power.
fn compute_log_determinant(frame: FrameView<'_>) -> Option<f64> {
    let energy = frame.mean_power() * frame.samples() as f64;
    let entry = |r, c| dot(frame.row(c), frame.row(r)) / energy;
    Matrix::from_fn(frame.antennas(), frame.antennas(), entry)
        .plus_diagonal(LOADING)
        .ln_det_hermitian()
}
