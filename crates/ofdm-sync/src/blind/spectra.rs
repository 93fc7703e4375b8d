//! The spectra of a bounded sample of a frame, from which detection works.

use std::ops::Range;

use mimo_core::{C32, Frame, FrameView};
use mimo_dsp::fft;
use mimo_dsp::vector::{add_power, mean_power, sum};

/// The length of a block in samples. A third of it bounds the FFT size that can be detected.
const MAX_BLOCK_LENGTH: usize = 1 << 16;
/// The samples that are transformed at most, over all blocks and antennas.
const MAX_SAMPLES: usize = 1 << 18;
/// More antennas add little, since they receive the same symbols.
const MAX_ANTENNAS: usize = 4;
/// The bins in a cell, whose level then has a standard deviation of at most 12%.
const MIN_CELL_BINS: usize = 64;
/// The cells in the spectrum at most.
const MAX_CELLS: usize = 512;
/// A bin above this multiple of its cell's level is a spectral line: noise exceeds it with a
/// probability of e⁻⁶.
pub(super) const LINE_RATIO: f32 = 6.0;

/// Bins are in order of frequency, with zero frequency at half the size.
pub(super) struct Spectra {
    /// The FFT of each block, with one row per antenna.
    blocks: Vec<Frame>,
    /// The first sample of each block.
    pub starts: Vec<usize>,
    /// The samples in a block, before padding.
    pub block_length: usize,
    /// The power of each bin, summed over blocks and antennas.
    pub power: Vec<f32>,
    /// The bins in a cell.
    pub cell_length: usize,
    /// The mean power of each cell's bins, without spectral lines.
    pub levels: Vec<f32>,
}

impl Spectra {
    /// Transforms the strongest block of each of a few equal parts of `frame`, scaled to a power
    /// near 1. `None` if there is no finite power.
    pub fn new(frame: FrameView<'_>) -> Option<Self> {
        let block_length = frame.samples().min(MAX_BLOCK_LENGTH);
        let size = fft::next_fast_length(block_length);
        let available = frame.samples().checked_div(block_length)?;
        let row_budget = MAX_SAMPLES / size;
        let antenna_count = (row_budget / available.min(2)).min(MAX_ANTENNAS);
        let rows = select_strongest_rows(frame, antenna_count);
        let block_count = (row_budget / rows.len()).min(available);
        let measure = |start: usize| mean_power(&rows[0][start..][..block_length]);
        let mut blocks = Vec::new();
        for part in 0..block_count {
            let end = (part + 1) * frame.samples() / block_count - block_length;
            let starts = (part * frame.samples() / block_count..=end).step_by(block_length);
            let powers = starts.chain([end]).map(|start| (start, measure(start)));
            blocks.extend(powers.max_by(|a, b| a.1.total_cmp(&b.1)));
        }
        let max_power = blocks.iter().map(|block| block.1).fold(0.0, f64::max);
        let scale =
            Some((max_power * size as f64).sqrt().recip() as f32).filter(|s| s.is_normal())?;
        let mut power = vec![0.0; size];
        let transform = |&(start, _): &(usize, f64)| {
            let mut block = Frame::zeros(rows.len(), size);
            for (bins, row) in block.rows_mut().zip(&rows) {
                bins.iter_mut()
                    .zip(&row[start..][..block_length])
                    .for_each(|(z, x)| *z = x * scale);
                fft::forward(bins, size);
                bins.rotate_left(size / 2);
                add_power(bins, &mut power);
            }
            block
        };
        let starts = blocks.iter().map(|block| block.0).collect();
        let blocks = blocks.iter().map(transform).collect();
        let cell_length = (size / MAX_CELLS).max(MIN_CELL_BINS);
        let levels: Vec<f32> = power.chunks(cell_length).map(estimate_level).collect();
        let is_finite = levels.iter().all(|level| level.is_finite());
        is_finite.then_some(Self { blocks, starts, block_length, power, cell_length, levels })
    }

    /// The number of bins.
    pub fn size(&self) -> usize {
        self.power.len()
    }

    /// The bins of `cells`.
    pub fn to_bins(&self, cells: &Range<usize>) -> Range<usize> {
        cells.start * self.cell_length..(cells.end * self.cell_length).min(self.size())
    }

    /// The frequency of `bin`, in cycles per sample.
    pub fn to_frequency(&self, bin: usize) -> f64 {
        (bin as f64 - (self.size() / 2) as f64) / self.size() as f64
    }

    /// The indices of the blocks, from the highest power in `bins` down.
    pub fn rank_blocks(&self, bins: &Range<usize>) -> Vec<usize> {
        let measure = |block: &Frame| mean_power(&block.row(0)[bins.clone()]);
        let powers: Vec<f64> = self.blocks.iter().map(measure).collect();
        let mut indices: Vec<usize> = (0..powers.len()).collect();
        indices.sort_by(|&a, &b| powers[b].total_cmp(&powers[a]));
        indices
    }

    /// The samples of a block in `bins`, which are whole cells, centred on the middle bin, at `output_size` samples for
    /// each FFT length and with spectral lines attenuated.
    pub fn extract_band(&self, block: usize, bins: &Range<usize>, output_size: usize) -> Frame {
        let block = &self.blocks[block];
        let mut padded = Frame::zeros(block.antennas(), output_size);
        let mut gains = Vec::with_capacity(bins.len());
        let levels = &self.levels[bins.start / self.cell_length..];
        for (cell, level) in self.power[bins.clone()].chunks(self.cell_length).zip(levels) {
            gains.extend(cell.iter().map(|power| (LINE_RATIO * level / power).min(1.0).sqrt()));
        }
        for (output, row) in padded.rows_mut().zip(block.rows()) {
            for ((z, bin), gain) in output.iter_mut().zip(&row[bins.clone()]).zip(&gains) {
                *z = bin * gain;
            }
            output.rotate_left(bins.len() / 2);
            fft::inverse(output, output_size);
        }
        padded.view().window(0..self.block_length * output_size / self.size()).to_frame()
    }
}

/// The `count` rows with the highest power, and at least one.
pub(super) fn select_strongest_rows(frame: FrameView<'_>, count: usize) -> Vec<&[C32]> {
    if frame.antennas() == 1 {
        return vec![frame.row(0)];
    }
    let mut rows: Vec<(f64, &[C32])> = frame.rows().map(|row| (mean_power(row), row)).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    rows.into_iter().take(count.max(1)).map(|(_, row)| row).collect()
}

/// The winsorised mean, iterated until no value is a spectral line.
fn estimate_level(power: &[f32]) -> f32 {
    const MAX_ITERATIONS: usize = 6;
    let mut level = sum(power) / power.len() as f32;
    for _ in 0..MAX_ITERATIONS {
        let limit = LINE_RATIO * level;
        if !power.iter().fold(false, |found, &value| found | (value > 2.0 * limit)) {
            break;
        }
        level = power.iter().map(|value| value.min(limit)).sum::<f32>() / power.len() as f32;
    }
    level
}
