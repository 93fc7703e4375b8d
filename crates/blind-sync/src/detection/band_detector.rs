//! Multi-scale greatest-of CFAR detection on the log PSD.
//!
//! A receiver's noise is rarely flat, so no floor is assumed: a band of each width is compared with
//! the reference cells on both sides. Detections may therefore nest, as a weak signal does in the
//! noise that a sideband filter passes; the analysis of each decides which is the signal.

use std::ops::Range;

use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector;

use super::band_set::BandSet;
use super::kernels;
use crate::band::Band;
use crate::sort::sort_by_key;

/// A band whose density exceeds that of both its reference windows.
#[derive(Clone, Copy, Debug)]
pub(super) struct BandCandidate {
    pub(super) band: Band,
    /// The height over the higher reference window.
    pub(super) prominence_db: f64,
}

/// A spectrum in decibels, whose means are insensitive to a narrow line.
pub(super) struct LogSpectrum {
    /// Prefix sums over three periods of the spectrum, so that no window wraps; then the same
    /// decimated by 2, by 4 and so on, for wider bands.
    sums: Vec<Vec<f32>>,
    bin_count: usize,
    /// The standard deviation of one bin.
    deviation_db: f64,
}

/// The narrowest band: the main lobe of a tone.
const MIN_WIDTH_BINS: usize = 3;
/// A wide band is measured in this many cells, or up to twice as many.
const MIN_CELLS: usize = 16;
/// The threshold is this prominence plus this many standard deviations (a false-alarm probability
/// of 3·10⁻⁶ per cell).
const MIN_PROMINENCE_DB: f64 = 1.0;
const THRESHOLD_DEVIATIONS: f64 = 4.5;
/// The step at each edge is at least this fraction of the prominence, plus this many standard
/// deviations.
const MIN_EDGE_FRACTION: f64 = 0.3;
const EDGE_DEVIATIONS: f64 = 2.0;
/// Only rounding errors lie below this fraction of the strongest bin.
const POWER_FLOOR: f32 = 1e-9;
/// The widths, relative to a proposed band's, that confirm it.
const CONFIRMING_WIDTH_RATIOS: Range<f64> = 0.65..1.5;

impl LogSpectrum {
    /// `spectrum` is the mean of `row_count` periodograms.
    pub(super) fn new(mut spectrum: Vec<f32>, row_count: usize) -> Self {
        let peak = vector::find_maximum(&spectrum).1.max(1e-20);
        kernels::to_decibels(&mut spectrum, POWER_FLOOR * peak);
        let bin_count = spectrum.len();
        // Without their mean the sums stay small, and are periodic.
        let (mean, mut total) = (vector::sum(&spectrum) / bin_count as f32, 0.0);
        for value in &mut spectrum {
            (*value, total) = (total, total + (*value - mean));
        }
        let decimate = |sums: &Vec<f32>| {
            let pairs = sums[..sums.len() / 3].as_chunks().0.iter();
            (sums.len() > 3 * MIN_CELLS)
                .then(|| pairs.map(|&[first, _]| first).collect::<Vec<_>>().repeat(3))
        };
        let sums = std::iter::successors(Some(spectrum.repeat(3)), decimate).collect();
        Self { sums, bin_count, deviation_db: 4.34 / (row_count as f64 - 0.4).sqrt() }
    }

    /// The bands centred within `limits`, by descending prominence.
    pub(super) fn detect_bands(&self, limits: Band) -> Vec<BandCandidate> {
        let mut peaks: Vec<BandCandidate> =
            self.widths().flat_map(|width| self.find_peaks(width, limits)).collect();
        sort_by_key(&mut peaks, |peak| -peak.prominence_db);
        let mut kept = BandSet::default();
        peaks.retain(|peak| {
            let is_new = !kept.contains(peak.band);
            if is_new {
                kept.insert(peak.band);
            }
            is_new
        });
        peaks
    }

    /// The most prominent band of about the same centre and width as `band`.
    pub(super) fn find_similar_band(&self, band: Band) -> Option<BandCandidate> {
        let bin_count = self.bin_count as f64;
        let centres = Band::around(band.centre(), (band.width() / 2.0).max(2.0 / bin_count));
        let is_similar = |&width: &usize| {
            CONFIRMING_WIDTH_RATIOS.contains(&(width as f64 / (band.width() * bin_count)))
        };
        let peaks = self.widths().filter(is_similar).flat_map(|w| self.find_peaks(w, centres));
        max_by_score(peaks, |peak| peak.prominence_db)
    }

    /// The widths to test, in bins: eight per octave, up to nine tenths of the spectrum.
    fn widths(&self) -> impl Iterator<Item = usize> {
        let next = |&width: &usize| Some(width + (1 << width.ilog2() >> 3).max(1));
        let max_width = self.bin_count * 9 / 10;
        std::iter::successors(Some(MIN_WIDTH_BINS), next)
            .take_while(move |&width| width <= max_width)
    }

    /// The significant local maxima of the prominence, among bands of `width` bins.
    fn find_peaks(&self, width: usize, centres: Band) -> Vec<BandCandidate> {
        let scale = (width / MIN_CELLS).max(1).ilog2();
        let (sums, cell, cells) = (&self.sums[scale as usize], 1 << scale, width >> scale);
        let reference = (cells / 4).max(2).min((self.bin_count / cell - cells) / 2).max(1);
        let (inner, outer) = (1.0 / width as f64, 1.0 / (reference * cell) as f64);
        // The Hann window correlates about two adjacent bins.
        let deviation = self.deviation_db * (2.0 * inner + 2.0 * outer).sqrt();
        let threshold = (MIN_PROMINENCE_DB + THRESHOLD_DEVIATIONS * deviation) as f32;

        let (bins, half) = (self.bin_count as f64, (width as f64 - 1.0) / 2.0);
        let first_cell =
            |centre: f64| (((centre + 1.5) * bins - half) / cell as f64).ceil() as usize;
        // One more position on each side, so that the ends can be local maxima.
        let first = first_cell(centres.low).max(reference + 1) - 1;
        let end = (first_cell(centres.high) + 1).min(sums.len() - cells - reference).max(first);
        let edges = [first - reference, first, first + cells, first + cells + reference];
        let (edges, scales) = (edges.map(|i| &sums[i..]), [inner as f32, outer as f32]);
        let maxima = kernels::find_prominence_peaks(edges, scales, end - first, threshold);
        // Without this test, any wide band that contains a signal would be detected.
        let has_edges = |start: usize, prominence: f32| {
            let step = |i: usize| 2.0 * sums[i] - sums[i - reference] - sums[i + reference];
            f64::from((-step(start)).min(step(start + cells))) * outer
                > MIN_EDGE_FRACTION * f64::from(prominence)
                    + EDGE_DEVIATIONS * self.deviation_db * outer.sqrt()
        };
        let to_candidate = |(start, prominence): (usize, f32)| {
            let centre = ((start * cell) as f64 + half) / bins - 1.5;
            let band = Band::around(centre, width as f64 / bins);
            BandCandidate { band, prominence_db: prominence.into() }
        };
        let maxima = maxima.into_iter().map(|(index, prominence)| (first + index, prominence));
        maxima
            .filter(|&(start, prominence)| has_edges(start, prominence))
            .map(to_candidate)
            .collect()
    }
}
