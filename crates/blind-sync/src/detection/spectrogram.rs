//! The power of one window, by time and frequency.

use std::f32::consts::PI;
use std::ops::Range;

use mimo_core::{C32, Frame};
use mimo_dsp::{fft, vector};

use crate::band::Band;
use crate::parallel;

/// Hann-windowed periodograms that overlap by half, summed over the antennas.
pub(super) struct Spectrogram {
    /// Row-major, each row from −0.5 cycles per sample up, in units of power density.
    cells: Vec<f32>,
    /// The sum of each [`BLOCK_ROWS`] rows, which shortens the mean of many.
    block_sums: Vec<f32>,
    pub(super) fft_size: usize,
    samples: usize,
}

/// This many rows are one parallel task.
const BLOCK_ROWS: usize = 32;

impl Spectrogram {
    /// The FFT size for a window of this length, which balances frequency and time resolution.
    fn choose_fft_size(samples: u64) -> usize {
        let balanced = (3 * samples.isqrt()).min(samples / 16);
        (balanced.clamp(16, 2048) as usize).next_power_of_two()
    }

    /// `frame` must hold at least 16 samples.
    pub(super) fn new(frame: &Frame) -> Self {
        let fft_size = Self::choose_fft_size(frame.samples() as u64);
        // Alternating signs put the lowest frequency first.
        let gain = (8.0 / 3.0 / fft_size as f32).sqrt();
        let window: Vec<f32> = (0..fft_size)
            .map(|n| (PI * n as f32 / fft_size as f32).sin().powi(2) * [gain, -gain][n % 2])
            .collect();
        let (samples, hop) = (frame.samples(), fft_size / 2);
        let mut cells = vec![0.0; samples / hop * fft_size];
        let block_sums =
            parallel::map(cells.chunks_mut(BLOCK_ROWS * fft_size).zip(0..), |(cells, block)| {
                let (mut buffer, mut sum) = (vec![C32::ZERO; fft_size], vec![0.0; fft_size]);
                for (cells, row) in cells.chunks_mut(fft_size).zip(block * BLOCK_ROWS..) {
                    let start = (row * hop).saturating_sub(hop / 2).min(samples - fft_size);
                    // A new page that is read before it is written costs two page faults.
                    cells.fill(0.0);
                    for antenna in frame.rows() {
                        vector::multiply(&antenna[start..], &window, &mut buffer);
                        fft::forward(&mut buffer, fft_size);
                        vector::add_power(&buffer, cells);
                    }
                    vector::add(cells, &mut sum);
                }
                sum
            });
        Self { cells, block_sums: block_sums.concat(), fft_size, samples }
    }

    pub(super) fn row_count(&self) -> usize {
        self.cells.len() / self.fft_size
    }

    /// The samples that these rows represent.
    pub(super) fn sample_span(&self, rows: &Range<usize>) -> Range<usize> {
        let hop = self.fft_size / 2;
        rows.start * hop..if rows.end == self.row_count() { self.samples } else { rows.end * hop }
    }

    /// The mean of these rows.
    pub(super) fn mean_spectrum(&self, rows: Range<usize>) -> Vec<f32> {
        self.average_rows([rows].into_iter()).0
    }

    /// The mean of the rows that represent `spans`, and their number.
    pub(super) fn mean_spectrum_during(&self, spans: &[Range<u64>]) -> (Vec<f32>, usize) {
        let to_row = |sample: u64| (sample as usize + self.fft_size / 4) / (self.fft_size / 2);
        self.average_rows(spans.iter().map(|span| {
            let first = to_row(span.start).min(self.row_count() - 1);
            first..to_row(span.end).clamp(first + 1, self.row_count())
        }))
    }

    fn average_rows(&self, ranges: impl Iterator<Item = Range<usize>>) -> (Vec<f32>, usize) {
        let (size, mut count) = (self.fft_size, 0);
        let mut total = vec![0.0; size];
        for mut rows in ranges {
            count += rows.len();
            while !rows.is_empty() {
                let is_block = rows.start.is_multiple_of(BLOCK_ROWS) && rows.len() >= BLOCK_ROWS;
                let (cells, step) =
                    if is_block { (&self.block_sums, BLOCK_ROWS) } else { (&self.cells, 1) };
                vector::add(&cells[rows.start / step * size..][..size], &mut total);
                rows.start += step;
            }
        }
        let scale = (count.max(1) as f32).recip();
        total.iter_mut().for_each(|power| *power *= scale);
        (total, count.max(1))
    }

    /// Each row's mean within `band`.
    pub(super) fn band_powers(&self, band: Band) -> Vec<f32> {
        self.cells.chunks(self.fft_size).map(|row| mean_in_band(row, band)).collect()
    }
}

/// The mean of `spectrum` within `band`.
pub(super) fn mean_in_band(spectrum: &[f32], band: Band) -> f32 {
    let fft_size = spectrum.len();
    let first = fft::wrap_bin_index(((band.low + 0.5) * fft_size as f64).ceil() as isize, fft_size);
    let count = ((band.width() * fft_size as f64).round() as usize).clamp(1, fft_size);
    let wrapped = (first + count).saturating_sub(fft_size);
    let total = vector::sum(&spectrum[first..first + count - wrapped]);
    (total + if wrapped > 0 { vector::sum(&spectrum[..wrapped]) } else { 0.0 }) / count as f32
}
