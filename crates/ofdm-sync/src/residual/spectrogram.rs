//! The spectrogram of some spans of a frame.

use std::ops::Range;

use mimo_core::{C32, C64, FrameView, to_c32};
use mimo_dsp::vector::{add, add_power, sum_and_peaks};
use mimo_dsp::{fft, taper};

use super::CELL_COUNT;

/// Further antennas receive the same signals.
const MAX_ANTENNAS: usize = 4;

/// Power densities without DC, from the lowest frequency, as means over the antennas. White noise
/// of variance 1 has 1.
pub(super) struct Spectrogram {
    /// The cells of each block of samples.
    pub blocks: Vec<[f32; CELL_COUNT]>,
    /// The mean of each bin over the blocks.
    pub bins: Vec<f32>,
}

impl Spectrogram {
    /// `fft_size` is a multiple of [`CELL_COUNT`]. A span that is shorter has no block, and the
    /// last block of any other overlaps the one before.
    pub fn new(frame: FrameView<'_>, spans: &[Range<usize>], fft_size: usize) -> Self {
        let spans = spans.iter().filter(|span| span.len() >= fft_size);
        let list_starts = |span: &Range<usize>| {
            let last = span.end - fft_size;
            (span.start..span.end - fft_size / 2)
                .step_by(fft_size)
                .map(move |start| start.min(last))
        };
        let starts: Vec<usize> = spans.flat_map(list_starts).collect();
        let measure_mean = |row: &[C32]| {
            let sums = starts.iter().map(|&start| sum_and_peaks(&row[start..][..fft_size]).0);
            to_c32(sums.sum::<C64>() / (starts.len() * fft_size) as f64)
        };
        let rows: Vec<_> =
            frame.rows().take(MAX_ANTENNAS).map(|row| (row, measure_mean(row))).collect();
        let weights = design_window(fft_size, rows.len());
        let (mut blocks, mut bins) = (Vec::with_capacity(starts.len()), vec![0.0; fft_size]);
        let (mut spectrum, mut powers) = (vec![C32::ZERO; fft_size], vec![0.0; fft_size]);
        let cell_length = fft_size / CELL_COUNT;
        for &start in &starts {
            powers.fill(0.0);
            for (row, mean) in &rows {
                for ((z, sample), weight) in spectrum.iter_mut().zip(&row[start..]).zip(&weights) {
                    *z = (sample - mean) * weight;
                }
                fft::forward(&mut spectrum, fft_size);
                add_power(&spectrum, &mut powers);
            }
            add(&powers, &mut bins);
            blocks.push(std::array::from_fn(|cell| {
                powers[cell * cell_length..][..cell_length].iter().sum::<f32>() / cell_length as f32
            }));
        }
        bins.iter_mut().for_each(|bin| *bin /= starts.len() as f32);
        Self { blocks, bins }
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }
}

/// A taper with an energy of 1 / `antenna_count`. Its alternating signs move zero frequency to the
/// middle bin.
fn design_window(length: usize, antenna_count: usize) -> Vec<f32> {
    let get_weight = |i: usize| taper((2 * i + 1) as f64 / length as f64 - 1.0, 0.0, 1.0);
    let energy = (0..length).map(|i| get_weight(i).powi(2)).sum::<f64>() * antenna_count as f64;
    (0..length).map(|i| (get_weight(i) * [1.0, -1.0][i % 2] / energy.sqrt()) as f32).collect()
}
