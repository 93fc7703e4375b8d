//! A spectrogram whose explained cells are lowered to the noise floor.

use std::f32::consts::PI;
use std::ops::Range;

use mimo_core::C32;
use mimo_dsp::fft;
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::{add, add_power, sum};

use super::profile::{Profile, estimate_floor};
use crate::band::{Band, Region, find_runs};

/// The limits of the transform length, which is otherwise near the root of the sample count.
const BIN_COUNTS: std::ops::RangeInclusive<usize> = 32..=1024;
/// The samples that are transformed in one call: whole rows, which fit the level-1 cache.
const BATCH_SAMPLES: usize = 2048;
/// A row is active in a band if its power there is within this ratio (10 dB) of the highest.
const ACTIVE_POWER_RATIO: f32 = 10.0;
/// The floor is at least this fraction of the highest density (−80 dB), also without noise.
const MIN_RELATIVE_FLOOR: f32 = 1e-8;

/// Powers in rows of consecutive Hann-windowed transforms, from −0.5 cycles per sample up. White
/// noise gives its variance.
pub struct Spectrogram {
    powers: Vec<f32>,
    bin_count: usize,
    /// The band that is searched.
    limits: Band,
    /// The density of the lowest part of the spectrum.
    pub noise_density: f32,
}

impl Spectrogram {
    pub fn new(samples: &[C32], limits: Band) -> Self {
        let bin_count = (samples.len().isqrt() + 1).next_power_of_two();
        let bin_count = bin_count.clamp(*BIN_COUNTS.start(), *BIN_COUNTS.end());
        let gain = (8.0 / (3.0 * bin_count as f32)).sqrt();
        // Alternating signs move the frequency −0.5 to the first bin.
        let weight = |n: usize| {
            let hann = (PI * (n as f32 + 0.5) / bin_count as f32).sin().powi(2);
            hann * if n.is_multiple_of(2) { gain } else { -gain }
        };
        let window: Vec<f32> = (0..bin_count).map(weight).collect();
        let samples = &samples[..samples.len() - samples.len() % bin_count];
        let (mut powers, mut bins) = (vec![0.0; samples.len()], Vec::new());
        for (batch, powers) in samples.chunks(BATCH_SAMPLES).zip(powers.chunks_mut(BATCH_SAMPLES)) {
            bins.clear();
            for block in batch.chunks_exact(bin_count) {
                bins.extend(block.iter().zip(&window).map(|(z, weight)| z * weight));
            }
            fft::forward(&mut bins, bin_count);
            add_power(&bins, powers);
        }
        let mut spectrogram = Self { powers, bin_count, limits, noise_density: 0.0 };
        let densities = spectrogram.average_rows(std::slice::from_ref(&(0..samples.len())));
        let peak = densities.iter().copied().fold(0.0, f32::max);
        // The mirror half of a real signal has the same floor, so all bins count.
        spectrogram.noise_density = estimate_floor(&densities).max(MIN_RELATIVE_FLOOR * peak);
        spectrogram
    }

    pub fn bin_count(&self) -> usize {
        self.bin_count
    }

    pub fn to_frequency(&self, bin: usize) -> f64 {
        bin as f64 / self.bin_count as f64 - 0.5
    }

    /// The range of `powers` whose rows overlap `span`.
    fn locate_rows(&self, span: &Range<usize>) -> Range<usize> {
        let end = span.end.next_multiple_of(self.bin_count).min(self.powers.len());
        (span.start - span.start % self.bin_count).min(end)..end
    }

    /// The mean density of each bin during `spans`.
    pub fn average_rows(&self, spans: &[Range<usize>]) -> Vec<f32> {
        let (mut sums, mut row_count) = (vec![0.0; self.bin_count], 0);
        for span in spans {
            for row in self.powers[self.locate_rows(span)].chunks_exact(self.bin_count) {
                add(row, &mut sums);
                row_count += 1;
            }
        }
        sums.into_iter().map(|sum| sum / row_count.max(1) as f32).collect()
    }

    /// The RMS over time of each bin's power, which shows a short burst better than the mean does.
    pub fn compute_profile(&self) -> Profile {
        let mut sums = vec![0.0; self.bin_count];
        for row in self.powers.chunks_exact(self.bin_count) {
            sums.iter_mut().zip(row).for_each(|(sum, power)| *sum += power * power);
        }
        // An exponential variable has a mean square of twice its squared mean.
        let scale = (2 * self.powers.len() / self.bin_count).max(1) as f32;
        let levels = sums.into_iter().map(|sum| (sum / scale).sqrt()).collect();
        Profile::new(levels, Band::FULL, self.limits, self.noise_density)
    }

    /// The middle samples of the row with the most power in `band`, and of `count` − 1 rows that are
    /// evenly spaced among the active ones.
    pub fn select_active_times(&self, band: Band, count: usize) -> Vec<usize> {
        let runs = find_runs((0..self.bin_count).map(|bin| band.contains(self.to_frequency(bin))));
        let measure_row = |row: &[f32]| runs.iter().map(|run| sum(&row[run.clone()])).sum::<f32>();
        let powers: Vec<f32> = self.powers.chunks_exact(self.bin_count).map(measure_row).collect();
        let Some(strongest) = max_by_score(0..powers.len(), |&row| powers[row].into()) else {
            return Vec::new();
        };
        let is_active = |&row: &usize| ACTIVE_POWER_RATIO * powers[row] >= powers[strongest];
        let active: Vec<usize> = (0..powers.len()).filter(is_active).collect();
        let spaced = (1..count).map(|i| active[(2 * i - 1) * active.len() / (2 * count - 2)]);
        let rows = [strongest].into_iter().chain(spaced);
        rows.map(|row| row * self.bin_count + self.bin_count / 2).collect()
    }

    /// Lowers the cells of `region` to the noise floor.
    pub fn spend_region(&mut self, region: &Region) {
        let ceiling = |bin| match region.band.contains(self.to_frequency(bin)) {
            true => self.noise_density,
            false => f32::INFINITY,
        };
        let ceilings: Vec<f32> = (0..self.bin_count).map(ceiling).collect();
        let rows = self.locate_rows(&region.span);
        for row in self.powers[rows].chunks_exact_mut(self.bin_count) {
            for (power, &ceiling) in row.iter_mut().zip(&ceilings) {
                *power = if *power < ceiling { *power } else { ceiling };
            }
        }
    }
}
