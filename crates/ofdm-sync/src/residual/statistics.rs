//! The tests of a spectrogram for a continuous signal, a spectral line and a burst.

use mimo_dsp::stats::{mean, quantile};

use super::spectrogram::Spectrogram;
use super::{CELL_COUNT, CellSet, GUARD_SUBCARRIERS};

/// The normal quantile of each test: noise fails one of 10⁵ with probability 10⁻⁴.
const Z_SCORE: f32 = 6.0;
/// The ripple that a receiver's filters may give its noise beside a signal (0.6 dB).
const MAX_RIPPLE: f32 = 1.15;
/// The noise may be this multiple of its estimate (3 dB).
const MAX_NOISE_RATIO: f32 = 2.0;
/// The side lobes' density d spacings from an edge is at most this over d, relative to the band's:
/// twice the sum of sinc² over the subcarriers, 1 / (2π² d).
const SIDE_LOBE_LEVEL: f32 = 0.1;
/// The distances in bins at which a line is compared with the spectrum: beyond the main lobe of a
/// tone, and of a signal that is narrow for a cell.
const LINE_DISTANCES: [usize; 2] = [3, 12];
/// The blocks, and the cells, over which a burst is summed.
const BURST_BLOCKS: [usize; 4] = [1, 4, 16, 64];
const BURST_CELLS: [usize; 2] = [1, 8];

type Cells = [f32; CELL_COUNT];

/// What explains the spectrum in one class of time.
pub(super) struct Floor {
    pub occupied: CellSet,
    /// As the signals' receivers measure it.
    pub noise_density: f64,
    /// The shortest of the signals' FFT sizes, in samples.
    pub symbol_length: f64,
}

impl Floor {
    pub fn explains_spectrogram(&self, spectrogram: &Spectrogram) -> bool {
        let cell_length = spectrogram.bins.len() / CELL_COUNT;
        let levels = std::array::from_fn(|cell| {
            mean(&spectrogram.bins[cell * cell_length..][..cell_length]) as f32
        });
        let gaps = self.list_gaps();
        let side_lobes = self.predict_side_lobes(&gaps);
        // The taper halves the number of independent bins.
        let cell_terms = (cell_length / 2) as f32;
        let is_steady = self.is_floor(spectrogram, &levels, &gaps, &side_lobes, cell_terms);
        let has_burst = |block_count: usize| {
            let count = block_count as f32;
            let impulse_bound = bound_mean(count);
            let bounds = BURST_CELLS.map(|width| bound_mean(count * cell_terms * width as f32));
            spectrogram.blocks.chunks_exact(block_count).any(|blocks| {
                let mut cells = [0.0; CELL_COUNT];
                blocks.iter().for_each(|block| {
                    cells.iter_mut().zip(block).for_each(|(sum, x)| *sum += x / count)
                });
                let exceeds = |valleys: &Cells, density: f32| {
                    BURST_CELLS.into_iter().zip(bounds).any(|(width, bound)| {
                        let measure_excess = |&cell: &usize| {
                            let side_lobe = (bound * valleys[cell])
                                .min(impulse_bound * side_lobes[cell] * density);
                            cells[cell] - bound * levels[cell] - side_lobe
                        };
                        let mut runs = gaps.iter().flat_map(|gap| gap.chunks_exact(width));
                        runs.any(|run| run.iter().map(measure_excess).sum::<f32>() > 0.0)
                    })
                };
                // Side lobes fluctuate together, so they keep their shape in each block.
                exceeds(&[0.0; CELL_COUNT], 0.0)
                    && exceeds(&remove_peaks(&cells, &gaps), self.measure_density(&cells))
            })
        };
        let is_explained = is_steady && !BURST_BLOCKS.into_iter().any(has_burst);
        tracing::debug!(
            occupied = format_args!("{:064b}", self.occupied.reverse_bits()),
            is_steady,
            is_explained,
            "residual"
        );
        is_explained
    }

    /// Whether the mean spectrum, whose cells are `levels`, has no peak or shoulder.
    fn is_floor(
        &self,
        spectrogram: &Spectrogram,
        levels: &Cells,
        gaps: &[Vec<usize>],
        side_lobes: &Cells,
        cell_terms: f32,
    ) -> bool {
        let cell_bound = bound_mean(spectrogram.block_count() as f32 * cell_terms);
        let free: Vec<f32> = gaps.iter().flatten().map(|&cell| levels[cell]).collect();
        let lower = quantile(&free, 0.25) as f32;
        let own_noise = self.noise_density as f32;
        // With no signal on, the noise has the shape of the receiver's passband instead of a valley.
        let (shape, noise) = match self.occupied {
            0 => ([MAX_NOISE_RATIO * lower; CELL_COUNT], own_noise),
            _ => (remove_peaks(levels, gaps).map(|level| MAX_RIPPLE * level), own_noise.max(lower)),
        };
        let density = self.measure_density(levels);
        gaps.iter().flatten().all(|&cell| {
            let ceiling = MAX_NOISE_RATIO * noise + side_lobes[cell] * density;
            levels[cell] <= cell_bound * shape[cell].min(ceiling)
        })
    }

    pub fn is_occupied(&self, cell: usize) -> bool {
        self.occupied >> cell & 1 == 1
    }

    /// The runs of free cells, which wrap around the sampled band.
    fn list_gaps(&self) -> Vec<Vec<usize>> {
        let first = self.occupied.trailing_zeros() as usize;
        let cells: Vec<usize> = (first..first + CELL_COUNT).map(|cell| cell % CELL_COUNT).collect();
        cells
            .split(|&cell| self.is_occupied(cell))
            .filter(|gap| !gap.is_empty())
            .map(<[usize]>::to_vec)
            .collect()
    }

    /// The mean density of the occupied cells; 0 if there are none.
    fn measure_density(&self, cells: &Cells) -> f32 {
        let occupied = (0..CELL_COUNT).filter(|&cell| self.is_occupied(cell));
        occupied.map(|cell| cells[cell]).sum::<f32>() / self.occupied.count_ones().max(1) as f32
    }

    /// The side lobes of unwindowed symbols in each cell of `gaps`, relative to the band's density.
    fn predict_side_lobes(&self, gaps: &[Vec<usize>]) -> Cells {
        let mut levels = [0.0; CELL_COUNT];
        let to_spacings = |cells: usize| {
            (GUARD_SUBCARRIERS + cells as f64 * self.symbol_length / CELL_COUNT as f64) as f32
        };
        for gap in gaps {
            for (index, &cell) in gap.iter().enumerate() {
                levels[cell] = [index, gap.len() - 1 - index]
                    .map(|cells| SIDE_LOBE_LEVEL / to_spacings(cells))
                    .iter()
                    .sum();
            }
        }
        levels
    }
}

/// Whether one of the bins at `indices` exceeds the mean spectrum on both of its sides.
pub(super) fn has_line(
    spectrogram: &Spectrogram,
    mut indices: impl Iterator<Item = usize>,
) -> bool {
    let (bins, bound) =
        (&spectrogram.bins, MAX_RIPPLE * bound_mean(spectrogram.block_count() as f32));
    indices.any(|index| {
        LINE_DISTANCES.into_iter().any(|distance| {
            let offsets = [distance, distance + 1].into_iter().flat_map(|d| [d, bins.len() - d]);
            bins[index]
                > bound * offsets.map(|d| bins[(index + d) % bins.len()]).fold(0.0, f32::max)
        })
    })
}

/// `cells` without their peaks: in each gap, the highest shape below them that falls from both ends.
fn remove_peaks(cells: &Cells, gaps: &[Vec<usize>]) -> Cells {
    let mut shape = [0.0; CELL_COUNT];
    for gap in gaps {
        let (mut from_start, mut from_end) = (f32::INFINITY, f32::INFINITY);
        for (&early, &late) in gap.iter().zip(gap.iter().rev()) {
            (from_start, from_end) = (from_start.min(cells[early]), from_end.min(cells[late]));
            shape[early] = from_start.max(shape[early]);
            shape[late] = from_end.max(shape[late]);
        }
    }
    shape
}

/// The quantile at [`Z_SCORE`] of the mean of `count` unit exponentials (Wilson and Hilferty, 1931).
fn bound_mean(count: f32) -> f32 {
    (1.0 - 1.0 / (9.0 * count) + Z_SCORE / (3.0 * count.sqrt())).powi(3)
}
