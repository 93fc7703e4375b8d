//! The mean spectrum and a decimated spectrogram of a whole stream, in bounded memory.

use std::ops::Range;

use mimo_dsp::stats::mean;

use super::prepared::PreparedWindow;
use crate::band::Band;

/// The spectrum of a whole capture, after DC offsets and impulses are removed. Values are power
/// densities summed over the antennas: white noise of variance 1 on one antenna is at 0 dB.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpectrumSummary {
    /// The length of the capture.
    pub samples: u64,
    /// The frequencies covered: [`Band::REAL`] for a real signal, else [`Band::COMPLEX`].
    pub band: Band,
    /// The mean spectrum, in equal steps from the band's lower edge.
    pub spectrum_db: Vec<f32>,
    /// A decimated spectrum for each of up to 256 equal time intervals.
    pub spectrogram_db: Vec<Vec<f32>>,
}

/// Accumulates the spectrograms of consecutive windows.
#[derive(Clone, Debug, Default)]
pub(crate) struct SummaryBuilder {
    samples: u64,
    is_complex: bool,
    /// The sum of each window's mean spectrum times its length.
    energies: Vec<f64>,
    intervals: Vec<Interval>,
}

/// The decimated mean spectrum of a span of the stream.
#[derive(Clone, Debug)]
struct Interval {
    span: Range<u64>,
    densities: Vec<f64>,
}

const MAX_ROWS: usize = 256;
const MAX_COLUMNS: usize = 256;
/// Zero power is reported at this fraction (−120 dB) of the highest density.
const POWER_FLOOR: f64 = 1e-12;

impl SummaryBuilder {
    pub(crate) fn add_window(&mut self, window: &PreparedWindow) {
        let spectrogram = &window.spectrogram;
        let (start, row_count) = (self.samples, spectrogram.row_count());
        let length = window.sample_count();
        self.samples += length;
        self.is_complex |= !window.front_end.is_real;
        if start == 0 {
            self.energies = vec![0.0; spectrogram.fft_size];
        }
        let (bin_count, scale) = (self.energies.len(), window.power_scale());
        let interval_count = (MAX_ROWS as u64 * length).div_ceil(self.samples) as usize;
        for rows in partition(row_count, interval_count.min(row_count)) {
            let span = spectrogram.sample_span(&rows);
            let spectrum = spectrogram.mean_spectrum(rows);
            let spectrum: Vec<f64> = spectrum.iter().map(|&p| f64::from(p) * scale).collect();
            for (energy, density) in self.energies.iter_mut().zip(resample(&spectrum, bin_count)) {
                *energy += density * span.len() as f64;
            }
            self.intervals.push(Interval {
                span: start + span.start as u64..start + span.end as u64,
                densities: resample(&spectrum, bin_count.min(2 * MAX_COLUMNS)),
            });
        }
        if self.intervals.len() > 4 * MAX_ROWS {
            self.intervals = self.resample_intervals(2 * MAX_ROWS);
        }
    }

    pub(crate) fn build(&self) -> SpectrumSummary {
        let is_real = !self.is_complex && self.samples > 0;
        let spectrum: Vec<f64> = self.energies.iter().map(|e| e / self.samples as f64).collect();
        let floor = POWER_FLOOR * spectrum.iter().copied().fold(1e-100, f64::max);
        let to_decibels = |row: &[f64], max_columns: usize| -> Vec<f32> {
            let row = &row[if is_real { row.len() / 2 } else { 0 }..];
            let row = resample(row, max_columns.min(row.len()));
            row.iter().map(|power| mimo_core::to_db(power + floor) as f32).collect()
        };
        let rows = self.resample_intervals(self.intervals.len().min(MAX_ROWS));
        SpectrumSummary {
            samples: self.samples,
            band: if is_real { Band::REAL } else { Band::COMPLEX },
            spectrum_db: to_decibels(&spectrum, spectrum.len()),
            spectrogram_db: rows.iter().map(|r| to_decibels(&r.densities, MAX_COLUMNS)).collect(),
        }
    }

    /// The mean spectra of `count` equal spans.
    fn resample_intervals(&self, count: usize) -> Vec<Interval> {
        let boundary = |i: usize| (u128::from(self.samples) * i as u128 / count as u128) as u64;
        let average = |span: Range<u64>| {
            let first = self.intervals.partition_point(|known| known.span.end <= span.start);
            let mut densities = vec![0.0; self.intervals[0].densities.len()];
            for known in self.intervals[first..].iter().take_while(|i| i.span.start < span.end) {
                let overlap = known.span.end.min(span.end) - known.span.start.max(span.start);
                let weight = overlap as f64 / (span.end - span.start) as f64;
                densities.iter_mut().zip(&known.densities).for_each(|(a, b)| *a += weight * b);
            }
            Interval { span, densities }
        };
        (0..count).map(|i| average(boundary(i)..boundary(i + 1))).collect()
    }
}

/// Divides `0..length` into `count` equal ranges of at least one index each.
fn partition(length: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |i| {
        let start = i * length / count;
        start..((i + 1) * length / count).max(start + 1)
    })
}

fn resample(row: &[f64], column_count: usize) -> Vec<f64> {
    partition(row.len(), column_count).map(|range| mean(&row[range])).collect()
}
