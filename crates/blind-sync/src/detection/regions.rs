//! Detects the time-frequency rectangles that hold power, in one window.
//!
//! Spectra over long and short intervals propose bands; the power in each band over time gives its
//! bursts; and each burst's own spectrum confirms it and sets its edges.

use std::ops::Range;

use mimo_dsp::change_point::{MIN_STEP_RATIO, PowerSegment, segment_by_power};

use super::band_detector::{BandCandidate, LogSpectrum};
use super::band_set::BandSet;
use super::prepared::PreparedWindow;
use super::spectrogram::mean_in_band;
use super::stationarity::{BRANCHING_FACTOR, is_same_spectrum};
use crate::band::Band;
use crate::parallel;
use crate::span::{length, overlap_length};

/// A span of time in which a band holds power.
#[derive(Clone, Debug)]
pub(crate) struct TimeFrequencyRegion {
    pub(crate) span: Range<u64>,
    pub(crate) band: Band,
    /// In the capture's units.
    pub(crate) power_density: f64,
    /// The height over the adjacent frequencies.
    pub(crate) prominence_db: f64,
    /// Whether the band never has less power: true of a continuous signal, and of filtered noise.
    pub(crate) is_continuous: bool,
}

pub(super) struct RegionDetector<'a> {
    pub(super) window: &'a PreparedWindow,
    /// The frequencies to search.
    pub(super) limits: Band,
}

/// Bounds the time and the memory for a crowded window.
const MAX_BANDS: usize = 1024;
/// The shortest interval, in spectrogram rows, whose spectrum proposes bands.
const MIN_PROPOSAL_ROWS: usize = 4;
/// A burst of up to this many rows next to a stronger one is only its edge.
const MAX_EDGE_ROWS: usize = 2;
/// Simultaneous regions whose bands have this intersection over union are duplicates.
const DUPLICATE_IOU: f64 = 0.7;

impl RegionDetector<'_> {
    /// The regions, and the number of proposed bands that were not searched.
    pub(super) fn detect_regions(&self) -> (Vec<TimeFrequencyRegion>, usize) {
        let (bands, skipped_count) = self.propose_bands();
        let found = parallel::map(bands, |band| -> Vec<_> {
            let bursts = self.detect_bursts(band).into_iter();
            bursts
                .filter_map(|(burst, is_continuous)| {
                    self.confirm_burst(band, &burst, is_continuous)
                })
                .collect()
        });
        let mut groups: Vec<Vec<TimeFrequencyRegion>> = Vec::new();
        for mut group in found {
            group.retain(|region| !groups.iter().any(|known| has_duplicate(known, region)));
            groups.push(group);
        }
        let mut regions = groups.concat();
        // A burst that fills the whole band has no reference cells, and is detected only in time.
        for (burst, is_continuous) in self.detect_bursts(self.limits) {
            let full_band = BandCandidate { band: self.limits, prominence_db: 0.0 };
            let region = self.build_region(&burst, full_band, burst.power, false);
            let explains = |known: &TimeFrequencyRegion| {
                !known.is_continuous && overlap_length(&known.span, &region.span) > 0
            };
            if !is_continuous && !regions.iter().any(explains) {
                regions.push(region);
            } else if self.window.front_end.is_real && regions.is_empty() {
                // A real signal has only half the band, and may fill it.
                regions.push(TimeFrequencyRegion { is_continuous, ..region });
            }
        }
        (regions, skipped_count)
    }

    /// The distinct bands of the whole window, and then of ever shorter intervals; and the number
    /// of proposals beyond [`MAX_BANDS`].
    fn propose_bands(&self) -> (Vec<Band>, usize) {
        let spectrogram = &self.window.spectrogram;
        let row_count = spectrogram.row_count();
        let (mut proposals, mut parents) = (Vec::new(), Vec::<Vec<f32>>::new());
        let counts = std::iter::successors(Some(1), |count| Some(BRANCHING_FACTOR * count));
        for count in counts.take_while(|&n| n == 1 || n * MIN_PROPOSAL_ROWS <= row_count) {
            let results = parallel::map(0..count, |i| {
                let rows = i * row_count / count..(i + 1) * row_count / count;
                let spectrum = spectrogram.mean_spectrum(rows.clone());
                // The longer interval is more sensitive to whatever the two have in common.
                let parent = parents.get(i / BRANCHING_FACTOR);
                let bands = match parent.is_some_and(|p| is_same_spectrum(&spectrum, rows.len(), p))
                {
                    true => Vec::new(),
                    false => {
                        LogSpectrum::new(spectrum.clone(), rows.len()).detect_bands(self.limits)
                    }
                };
                (bands, spectrum)
            });
            parents.clear();
            for (bands, spectrum) in results {
                proposals.extend(bands);
                parents.push(spectrum);
            }
        }
        let (mut bands, mut known, mut skipped_count) = (Vec::new(), BandSet::default(), 0);
        for band in proposals.iter().filter_map(|found| found.band.within(self.limits)) {
            match known.contains(band) {
                true => {}
                false if bands.len() == MAX_BANDS => skipped_count += 1,
                false => {
                    known.insert(band);
                    bands.push(band);
                }
            }
        }
        (bands, skipped_count)
    }

    /// The segments of the power in `band`, each with whether it is at the lowest level.
    fn detect_bursts(&self, band: Band) -> Vec<(PowerSegment, bool)> {
        let spectrogram = &self.window.spectrogram;
        // Rows overlap and bins leak; the upper limit ignores a modulation's own power ripple.
        let time_bandwidth = (0.4 * band.width() * spectrogram.fft_size as f64).clamp(0.7, 16.0);
        let bursts = segment_by_power(&spectrogram.band_powers(band), time_bandwidth);
        let is_long = |burst: &&PowerSegment| burst.cells.len() > MAX_EDGE_ROWS;
        let lowest =
            bursts.iter().filter(is_long).map(|burst| burst.power).fold(f64::MAX, f64::min);
        let is_edge = |i: usize| {
            let neighbours = &bursts[i.saturating_sub(1)..(i + 2).min(bursts.len())];
            !is_long(&&bursts[i]) && neighbours.iter().any(|other| other.power > bursts[i].power)
        };
        let kept = (0..bursts.len()).filter(|&i| bursts[i].power > 0.0 && !is_edge(i));
        kept.map(|i| (bursts[i].clone(), bursts[i].power < MIN_STEP_RATIO * lowest)).collect()
    }

    fn confirm_burst(
        &self,
        band: Band,
        burst: &PowerSegment,
        is_continuous: bool,
    ) -> Option<TimeFrequencyRegion> {
        let spectrum = self.window.spectrogram.mean_spectrum(burst.cells.clone());
        let found =
            LogSpectrum::new(spectrum.clone(), burst.cells.len()).find_similar_band(band)?;
        let found = BandCandidate { band: found.band.within(self.limits)?, ..found };
        let density = mean_in_band(&spectrum, found.band).into();
        Some(self.build_region(burst, found, density, is_continuous))
    }

    fn build_region(
        &self,
        burst: &PowerSegment,
        candidate: BandCandidate,
        density: f64,
        is_continuous: bool,
    ) -> TimeFrequencyRegion {
        let span = self.window.spectrogram.sample_span(&burst.cells);
        TimeFrequencyRegion {
            span: span.start as u64..span.end as u64,
            band: candidate.band,
            power_density: density * self.window.power_scale(),
            prominence_db: candidate.prominence_db,
            is_continuous,
        }
    }
}

/// Whether `known`, the regions of one proposed band in order of time, already has `new`.
fn has_duplicate(known: &[TimeFrequencyRegion], new: &TimeFrequencyRegion) -> bool {
    let midpoint = new.span.start.midpoint(new.span.end);
    known.get(known.partition_point(|region| region.span.end <= midpoint)).is_some_and(|known| {
        2 * overlap_length(&known.span, &new.span) > length(&new.span)
            && known.band.intersection_over_union(new.band) > DUPLICATE_IOU
    })
}
