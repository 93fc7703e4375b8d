//! The bands that the strongest signal of a spectrum may occupy.

use mimo_dsp::fft::wrap_bin_index;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{max_by_score, mean, quantile};

use crate::band::Band;

/// The quantile of a spectrum that is taken to be noise.
const FLOOR_QUANTILE: f64 = 0.15;
/// A bin holds signal if it exceeds the floor by this ratio (2 dB).
const MIN_SIGNAL_RATIO: f32 = 1.6;
/// A band ends at this fraction of its continuous part's level (−20 dB),
const EDGE_RATIO: f32 = 0.01;
/// or at a valley beyond which the level rises again by this ratio (7 dB).
const VALLEY_RATIO: f32 = 5.0;
/// The bins that a spectral line occupies under the Hann window, after smoothing.
const LINE_BINS: usize = 5;
/// The continuous part's level is measured within this many bins of the peak.
const PEAK_RADIUS_BINS: isize = 8;
/// A peak with this multiple of that level is a spectral line.
const MIN_LINE_RATIO: f32 = 5.0;
/// A band wraps around ±0.5 only if that makes it narrower by this ratio.
const MAX_WRAPPED_WIDTH_RATIO: f64 = 0.6;

/// The mean of the levels near the lowest ones, which a quantile alone would underestimate.
pub fn estimate_floor(levels: &[f32]) -> f32 {
    let limit = MIN_SIGNAL_RATIO * quantile(levels, FLOOR_QUANTILE) as f32;
    mean(&levels.iter().copied().filter(|&level| level <= limit).collect::<Vec<_>>()) as f32
}

/// A smoothed spectrum, and its strongest bin.
pub struct Profile {
    levels: Vec<f32>,
    /// The frequencies that the bins cover, the first being centred on its lower edge.
    extent: Band,
    /// The bins within the search limits.
    is_searched: Vec<bool>,
    peak_bin: isize,
    /// The level of the lowest part of the spectrum.
    pub floor: f32,
    /// The median level: that of the noise where a receiver's stopband is lower.
    pub median: f32,
}

impl Profile {
    pub fn new(levels: Vec<f32>, extent: Band, limits: Band, min_floor: f32) -> Self {
        let count = levels.len();
        let at = |bin: usize| levels[bin % count];
        let smoothed = |bin| 0.5 * at(bin) + 0.25 * (at(bin + count - 1) + at(bin + 1));
        let levels: Vec<f32> = (0..count).map(smoothed).collect();
        let floor = estimate_floor(&levels).max(min_floor);
        let median = (quantile(&levels, 0.5) as f32).max(floor);
        let mut profile = Self { levels, extent, is_searched: vec![], peak_bin: 0, floor, median };
        let bins = 0..count as isize;
        profile.is_searched =
            bins.clone().map(|bin| limits.contains(profile.to_frequency(bin as f64))).collect();
        profile.peak_bin = max_by_score(bins, |&bin| profile.level(bin).into()).unwrap_or(0);
        profile
    }

    fn to_frequency(&self, bin: f64) -> f64 {
        self.extent.centre + self.extent.width * (bin / self.levels.len() as f64 - 0.5)
    }

    /// The level of `bin`, modulo the bin count; 0 outside the search limits.
    fn level(&self, bin: isize) -> f32 {
        let index = wrap_bin_index(bin, self.levels.len());
        if self.is_searched[index] { self.levels[index] } else { 0.0 }
    }

    pub fn peak_level(&self) -> f32 {
        self.level(self.peak_bin)
    }

    pub fn has_signal(&self) -> bool {
        self.peak_level() > MIN_SIGNAL_RATIO * self.floor
    }

    /// Whether the peak is a spectral line.
    pub fn has_line(&self) -> bool {
        self.peak_level() > MIN_LINE_RATIO * self.continuous_level()
    }

    /// The Wiener filter at `frequency`, with a margin that suppresses the bins of noise.
    pub fn compute_wiener_gain(&self, frequency: f64) -> f64 {
        let position = (frequency - self.extent.centre) / self.extent.width + 0.5;
        let level = self.level((position * self.levels.len() as f64).round() as isize);
        (1.0 - MIN_SIGNAL_RATIO * self.median / level).max(0.0).into()
    }

    /// The levels of the bins in `band`.
    pub fn list_levels(&self, band: Band) -> Vec<f32> {
        let bins =
            (0..self.levels.len()).filter(|&bin| band.contains(self.to_frequency(bin as f64)));
        bins.map(|bin| self.levels[bin]).collect()
    }

    /// The power above the median level in `band`.
    pub fn measure_power(&self, band: Band) -> f64 {
        let excess: f32 = self.list_levels(band).iter().map(|l| (l - self.median).max(0.0)).sum();
        f64::from(excess) * self.extent.width / self.levels.len() as f64
    }

    /// The highest level near the peak that a spectral line does not account for.
    fn continuous_level(&self) -> f32 {
        let offsets = -PEAK_RADIUS_BINS..=PEAK_RADIUS_BINS;
        let mut levels: Vec<f32> = offsets.map(|i| self.level(self.peak_bin + i)).collect();
        levels.sort_by(|a, b| b.total_cmp(a));
        levels[LINE_BINS]
    }

    /// The band around the peak and every bin within `ratio` of it, down to `floor`. A `ratio` of 1
    /// gives the peak's own lobe.
    pub fn find_band(&self, ratio: f32, floor: f32) -> Band {
        let count = self.levels.len() as isize;
        let threshold = (ratio * self.peak_level()).max(MIN_SIGNAL_RATIO.powi(2) * floor);
        let is_included = |&bin: &isize| bin == self.peak_bin || self.level(bin) > threshold;
        let bins: Vec<isize> = (0..count).filter(is_included).collect();
        let (mut low, mut high) = (bins[0], bins[bins.len() - 1]);
        if let Some(&[before, after]) = bins.array_windows().max_by_key(|[a, b]| b - a)
            && ((before + count - after) as f64) < MAX_WRAPPED_WIDTH_RATIO * (high - low) as f64
        {
            (low, high) = (after, before + count);
        }
        let edge_level = (EDGE_RATIO * self.continuous_level()).max(MIN_SIGNAL_RATIO * floor);
        let (low, high) =
            (self.find_edge(low, -1, edge_level), self.find_edge(high, 1, edge_level));
        let bin_count = (high - low + 1).min(count);
        Band {
            centre: match bin_count == count {
                true => self.extent.centre,
                false => wrap_cycles(self.to_frequency((low + high) as f64 / 2.0)),
            },
            width: self.extent.width * bin_count as f64 / count as f64,
        }
    }

    /// The first bin from `start`, in `direction`, that is under `edge_level` or in a valley.
    fn find_edge(&self, start: isize, direction: isize, edge_level: f32) -> isize {
        let mut lowest = start;
        for bin in (1..self.levels.len() as isize).map(|step| start + direction * step) {
            if self.level(bin) < edge_level {
                return bin;
            } else if self.level(bin) < self.level(lowest) {
                lowest = bin;
            } else if self.level(bin) > VALLEY_RATIO * self.level(lowest) {
                break;
            }
        }
        lowest
    }
}
