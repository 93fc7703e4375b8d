//! The spectrum beside a signal: its noise floor, and the adjacent signals.

use std::ops::Range;

use mimo_dsp::fft::wrap_bin_index;
use mimo_dsp::stats::{mean, quantile};

use super::prepared::PreparedWindow;
use crate::band::Band;

pub(crate) struct Surroundings {
    /// In the capture's units.
    pub(crate) noise_density: f64,
    /// For each bin from −0.5 cycles per sample up, the amplitude gain that lowers an adjacent
    /// signal to the noise floor. Zeroing it instead would hide the noise from later stages. It is
    /// empty if there is no adjacent signal.
    gains: Vec<f32>,
}

/// The flanks reach from and to these distances from the centre, in bandwidths.
const FLANK: Range<f64> = 0.35..1.55;
/// The spectrum is smoothed over this fraction of the bandwidth to each side; or, up to the second
/// fraction, until each value is the mean of this many periodogram bins.
const SMOOTHING_RADII: Range<f64> = 0.03..0.125;
const MIN_AVERAGED_BINS: f64 = 64.0;
/// The noise floor is this quantile of the flanks outside the band.
const NOISE_QUANTILE: f64 = 0.2;
/// An adjacent signal has at least this fraction (−4 dB) of the band's density, which no side lobe
/// has, on average over this fraction of the bandwidth.
const MIN_ADJACENT_DENSITY_RATIO: f64 = 0.4;
const ADJACENT_WIDTH: f64 = 0.25;
/// The valley between the two is this factor (3 dB) below both, plus this many standard deviations.
const MIN_VALLEY_DEPTH: f64 = 2.0;
const VALLEY_DEVIATIONS: f64 = 3.0;

impl Surroundings {
    /// Measures the flanks of `band` during `spans`.
    pub(crate) fn measure(window: &PreparedWindow, band: Band, spans: &[Range<u64>]) -> Self {
        let (spectrum, row_count) = window.spectrogram.mean_spectrum_during(spans);
        let (size, width) = (spectrum.len(), band.width() * spectrum.len() as f64);
        let radius = (0.5 * MIN_AVERAGED_BINS / row_count as f64)
            .clamp(SMOOTHING_RADII.start * width, SMOOTHING_RADII.end * width)
            as isize;
        // The Hann window correlates about two adjacent bins.
        let deviation = (row_count as f64 * (radius + 1) as f64).sqrt().recip();
        let centre = ((band.centre() + 0.5) * size as f64).round() as isize;
        let flank_length = ((FLANK.end * width).ceil() as usize).min(size / 2);
        let sides = [-1, 1].map(|sign: isize| {
            let bins = (-radius..=flank_length as isize + radius).map(|i| centre + sign * i);
            let densities: Vec<f32> = bins.map(|bin| spectrum[wrap_bin_index(bin, size)]).collect();
            (sign, densities.windows(2 * radius as usize + 1).map(mean).collect::<Vec<f64>>())
        });

        let (inner, edge) = ((FLANK.start * width) as usize, (0.5 * width).ceil() as usize);
        let gather = |bins: Range<usize>| -> Vec<f64> {
            sides.iter().flat_map(|(_, side)| &side[bins.clone()]).copied().collect()
        };
        let density = quantile(&gather(0..inner + 1), 0.5);
        let valleys = sides.each_ref().map(|(_, side)| {
            let min_depth = MIN_VALLEY_DEPTH * (1.0 + VALLEY_DEVIATIONS * deviation);
            let adjacent_bins = (ADJACENT_WIDTH * width).ceil() as usize;
            Some(inner + find_valley(&side[inner..], density, min_depth, adjacent_bins)?)
        });
        let flanks = gather(edge.min(flank_length)..flank_length + 1);
        let valley_densities = sides.iter().zip(valleys).filter_map(|(s, i)| Some(s.1[i?]));
        let floor = valley_densities.fold(quantile(&flanks, NOISE_QUANTILE), f64::min);

        let mut gains = vec![1.0; if valleys == [None; 2] { 0 } else { size }];
        for ((sign, side), valley) in sides.iter().zip(valleys) {
            for (i, density) in side.iter().enumerate().skip(valley.unwrap_or(usize::MAX)) {
                let gain = (floor / density.max(f64::MIN_POSITIVE)).min(1.0).sqrt();
                gains[wrap_bin_index(centre + sign * i as isize, size)] = gain as f32;
            }
        }
        // Between two adjacent signals, the flanks may show no noise at all.
        let is_enclosed = valleys.iter().all(Option::is_some);
        let noise =
            if is_enclosed { floor.min(quantile(&spectrum, NOISE_QUANTILE)) } else { floor };
        Self { noise_density: noise * window.power_scale(), gains }
    }

    pub(crate) fn has_adjacent_signal(&self) -> bool {
        !self.gains.is_empty()
    }

    /// The gain at `frequency` that suppresses the adjacent signals.
    pub(crate) fn interpolate_gain(&self, frequency: f64) -> f64 {
        if self.gains.is_empty() {
            return 1.0;
        }
        let position = (frequency + 0.5) * self.gains.len() as f64;
        let (bin, fraction) = (position.floor() as isize, position - position.floor());
        let [a, b] = [bin, bin + 1].map(|bin| self.gains[wrap_bin_index(bin, self.gains.len())]);
        f64::from(a) + f64::from(b - a) * fraction
    }
}

/// The index of the minimum of `flank` before the first adjacent signal, if there is one.
fn find_valley(flank: &[f64], density: f64, min_depth: f64, adjacent_bins: usize) -> Option<usize> {
    let mut valley = 0;
    for (i, ahead) in flank.windows(adjacent_bins.max(1)).enumerate() {
        if flank[i] < flank[valley] {
            valley = i;
        }
        let adjacent = mean(ahead);
        if adjacent > MIN_ADJACENT_DENSITY_RATIO * density
            && adjacent.min(density) > min_depth * flank[valley]
            && flank[i] > min_depth * flank[valley]
        {
            return Some(valley);
        }
    }
    None
}
