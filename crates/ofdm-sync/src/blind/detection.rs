//! Detection of a cyclic prefix: an autocorrelation peak whose lag product is periodic.

use std::f64::consts::TAU;
use std::ops::{Range, RangeInclusive};

use mimo_core::{C32, C64, Frame, FrameView};
use mimo_dsp::fft;
use mimo_dsp::peak::interpolate_parabolic_peak;
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::{mean_power, total_power};

use super::bands::list_bands;
use super::lag_product::compute_moving_average;
use super::periodicity::{Periodicity, estimate_periodicity};
use super::spectra::{LINE_RATIO, Spectra};
use crate::transmission::Transmission;

/// The fewest subcarriers of a signal that is detected.
pub(super) const MIN_SUBCARRIERS: usize = 12;
/// A shorter frame cannot hold the symbols that the tests need.
const MIN_SAMPLES: usize = 512;
/// The probability that noise gives a band a peak worth the periodicity test.
const PEAK_FALSE_ALARM_PROBABILITY: f64 = 0.05;
/// The highest peaks of a band, whose periodicity is tested,
const HIGHEST_PEAK_COUNT: usize = 3;
/// with this many of the shortest lags, since a frame's repeated pilots give higher peaks.
const SHORTEST_PEAK_COUNT: usize = 2;
/// The power beside a peak's main lobe, relative to the peak. Two equal paths give 0.25.
const MAX_SHOULDER_RATIO: f32 = 0.35;
/// The local maxima that are compared with their surroundings, at most.
const MAX_MAXIMA: usize = 24;
/// The periodicity test's threshold: about 10⁻⁶ for 100 periods, if the statistic is normal.
const MIN_Z_SCORE: f64 = 5.6;
/// Once a peak has passed that test, a higher one at a longer lag needs only this z-score to give
/// the FFT size: a preamble's repetitions are periodic too, but at a fraction of it.
const MIN_PREFERRED_Z_SCORE: f64 = 3.5;
/// The FFT lengths that the periodicity test examines.
const TESTED_SYMBOLS: usize = 256;
/// The exponent of a band's width in its score, so that the wider band wins a near tie.
const WIDTH_PREFERENCE: f64 = 0.1;
/// Two bands are one signal if their FFT sizes and periods agree within this fraction,
const MAX_RELATIVE_MISMATCH: f64 = 0.02;
/// and their subcarriers lie on one lattice within this fraction of the spacing.
const MAX_LATTICE_OFFSET: f64 = 0.1;

/// A band with a cyclic prefix. Its estimates are coarse.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Detection {
    /// The frequencies that hold it, in cycles per sample.
    pub band: RangeInclusive<f64>,
    /// The frequency of a subcarrier near the middle of the band, in cycles per sample.
    pub carrier: f64,
    /// The length of a symbol without its prefix, in samples.
    pub fft_size: f64,
    /// The length of a symbol with its prefix, in samples.
    pub period: f64,
    /// The autocorrelation at `fft_size`, relative to the power.
    pub correlation: f64,
    /// The highest autocorrelation at any lag that was tested: near 1 if the signal is looped.
    pub max_correlation: f64,
    /// The examined samples with the most power in the band.
    pub samples: Range<usize>,
}

impl Detection {
    /// The width of the band, in cycles per sample.
    pub fn bandwidth(&self) -> f64 {
        self.band.end() - self.band.start()
    }

    /// Whether the band overlaps the one of `width` around `centre`.
    pub fn overlaps(&self, centre: f64, width: f64) -> bool {
        *self.band.start() < centre + width / 2.0 && centre - width / 2.0 < *self.band.end()
    }

    /// Whether `other` is a part of the same signal, beyond a fade or unused subcarriers.
    fn is_same_signal(&self, other: &Self) -> bool {
        let agrees = |a: f64, b: f64| (a / b - 1.0).abs() < MAX_RELATIVE_MISMATCH;
        let distance = (self.carrier - other.carrier).abs();
        let subcarriers = distance * self.fft_size;
        // An error in the FFT size accumulates over the distance.
        let tolerance = MAX_LATTICE_OFFSET + distance * (self.fft_size - other.fft_size).abs();
        agrees(self.fft_size, other.fft_size)
            && agrees(self.period, other.period)
            && distance < self.bandwidth() + other.bandwidth()
            && (subcarriers - subcarriers.round()).abs() < tolerance
    }
}

/// A local maximum of the autocorrelation.
#[derive(Clone, Copy)]
struct Peak {
    /// In samples.
    lag: f64,
    snr: f64,
}

/// The signals with a cyclic prefix in `band`, in cycles per sample, the clearest first.
/// Bands that overlap one of the `known` signals are not examined.
pub fn detect(
    frame: FrameView<'_>,
    band: RangeInclusive<f64>,
    known: &[Transmission],
) -> Vec<Detection> {
    let spectra = (frame.samples() >= MIN_SAMPLES).then(|| Spectra::new(frame));
    let Some(spectra) = spectra.flatten() else { return Vec::new() };
    let cell_count = spectra.levels.len();
    let to_cell =
        |frequency: f64| (((frequency + 0.5) * cell_count as f64).round() as usize).min(cell_count);
    let mut bands = list_bands(&spectra.levels, to_cell(*band.start())..to_cell(*band.end()));
    for Transmission { carrier, bandwidth, .. } in known {
        let [low, high] = [-0.5, 0.5].map(|side| to_cell(carrier + side * bandwidth));
        bands.retain(|cells| cells.end <= low || high <= cells.start);
    }
    let mut candidates: Vec<(Range<usize>, Vec<Peak>)> = (bands.iter())
        .map(|cells| (spectra.to_bins(cells), find_peaks(&spectra, cells)))
        .filter(|(_, peaks)| !peaks.is_empty())
        .collect();
    // Of overlapping bands, the one that fits the signal best has the clearest peak: bins with a
    // prefix raise its SNR, and all others lower it.
    let score = |(bins, peaks): &(Range<usize>, Vec<Peak>)| {
        peaks[0].snr * (bins.len() as f64).powf(WIDTH_PREFERENCE)
    };
    candidates.sort_by(|a, b| score(b).total_cmp(&score(a)));
    let mut detections: Vec<Detection> = Vec::new();
    for (bins, peaks) in candidates {
        let (low, high) = (spectra.to_frequency(bins.start), spectra.to_frequency(bins.end));
        if detections.iter().any(|found| found.overlaps(low.midpoint(high), high - low)) {
            continue;
        }
        let Some(detection) = confirm_peaks(&spectra, &bins, &peaks) else { continue };
        match detections.iter_mut().find(|found| found.is_same_signal(&detection)) {
            Some(found) => found.band = found.band.start().min(low)..=found.band.end().max(high),
            None => detections.push(detection),
        }
    }
    detections
}

/// The significant peaks of the whitened autocorrelation of `cells`, the clearest first.
fn find_peaks(spectra: &Spectra, cells: &Range<usize>) -> Vec<Peak> {
    let bin_count = spectra.to_bins(cells).len();
    // A short transform is cheap, so it is oversampled enough to lose under 1 dB between lags.
    let size = fft::next_fast_length(bin_count.max((2 * bin_count).min(1 << 14)));
    let mut autocorrelation = whiten_band(spectra, cells, size);
    fft::inverse(&mut autocorrelation, size);
    let samples_per_lag = spectra.size() as f64 / size as f64;
    let min_lag = MIN_SUBCARRIERS * size / bin_count;
    let max_lag = (spectra.block_length as f64 / 3.0 / samples_per_lag) as usize;
    if max_lag < 2 * min_lag {
        return Vec::new();
    }
    let power = total_power([&autocorrelation[..=max_lag]].into_iter());
    let threshold = ((max_lag * bin_count / size) as f64 / PEAK_FALSE_ALARM_PROBABILITY).ln();
    let floor = estimate_variance(&power[min_lag..]);
    let is_peak = |&lag: &usize| {
        f64::from(power[lag]) > threshold * floor
            && power[lag] >= power[lag - 1].max(power[lag + 1])
            && is_narrow(&power, lag)
    };
    let mut lags: Vec<usize> = (min_lag..max_lag).filter(is_peak).collect();
    lags.sort_by(|&a, &b| power[b].total_cmp(&power[a]));
    let measure = |&lag: &usize| {
        // Multipath raises the autocorrelation at all short lags.
        let local_floor = estimate_variance(&power[lag / 2..(2 * lag).min(max_lag)]);
        let values = [lag - 1, lag, lag + 1].map(|lag| f64::from(power[lag]));
        let peak = Peak {
            lag: (lag as f64 + interpolate_parabolic_peak(values.map(f64::sqrt))) * samples_per_lag,
            snr: values[1] / floor,
        };
        (values[1] > threshold * local_floor / 2.0).then_some(peak)
    };
    let mut peaks: Vec<Peak> = lags.iter().take(MAX_MAXIMA).filter_map(measure).collect();
    let mut others = peaks.split_off(peaks.len().min(HIGHEST_PEAK_COUNT));
    others.retain(|peak| peak.snr > 2.0 * threshold);
    others.sort_by(|a, b| a.lag.total_cmp(&b.lag));
    peaks.extend(others.into_iter().take(SHORTEST_PEAK_COUNT));
    peaks
}

/// Whether the peak at `lag` is as narrow as [`MIN_SUBCARRIERS`] make it. The side lobes of a
/// narrowband signal's autocorrelation are wider.
fn is_narrow(power: &[f32], lag: usize) -> bool {
    let distance = lag.div_ceil(MIN_SUBCARRIERS);
    let later = power.get(lag + distance).copied().unwrap_or(0.0);
    power[lag - distance].midpoint(later) < MAX_SHOULDER_RATIO * power[lag]
}

/// The relative deviation of each bin's power from the smoothed spectrum, zero-padded to `size`.
fn whiten_band(spectra: &Spectra, cells: &Range<usize>, size: usize) -> Vec<C32> {
    let levels = &spectra.levels[cells.clone()];
    // The average spans more than a subcarrier, so it leaves the ripple that the prefix causes.
    let smoothed = compute_moving_average(levels, 2 * levels.len() / MIN_SUBCARRIERS);
    let mut deviations = Vec::with_capacity(size);
    let cells = spectra.power[spectra.to_bins(cells)].chunks(spectra.cell_length);
    for ((cell, level), smoothed) in cells.zip(levels).zip(smoothed) {
        let (limit, scale) = (LINE_RATIO * level, smoothed.max(f32::MIN_POSITIVE).recip());
        deviations.extend(cell.iter().map(|power| C32::from(power.min(limit) * scale - 1.0)));
    }
    deviations.resize(size, C32::ZERO);
    deviations
}

/// The mean of exponentially distributed values, from the median of a sample of them.
fn estimate_variance(power: &[f32]) -> f64 {
    const SAMPLE_SIZE: usize = 512;
    let sample: Vec<f32> = power.iter().step_by(power.len() / SAMPLE_SIZE + 1).copied().collect();
    quantile(&sample, 0.5) / 2f64.ln()
}

/// The detection for the first of `peaks` whose lag product is periodic.
fn confirm_peaks(spectra: &Spectra, bins: &Range<usize>, peaks: &[Peak]) -> Option<Detection> {
    // At twice the bandwidth, rounding the lag loses at most a tenth of the correlation.
    let size = fft::next_fast_length(2 * bins.len());
    let rate = size as f64 / spectra.size() as f64;
    let max_lag = peaks.iter().map(|peak| peak.lag).fold(0.0, f64::max);
    let block_count = (TESTED_SYMBOLS * max_lag as usize).div_ceil(spectra.block_length);
    let ranked = spectra.rank_blocks(bins);
    let start = spectra.starts[*ranked.first()?];
    let blocks: Vec<Frame> = ranked
        .iter()
        .take(block_count)
        .map(|&block| spectra.extract_band(block, bins, size))
        .collect();
    let mut max_correlation: f64 = 0.0;
    let test_peak = |peak: &Peak| {
        let lag = (peak.lag * rate).round() as usize;
        let excerpts: Vec<_> =
            blocks.iter().map(|block| select_excerpt(block, TESTED_SYMBOLS * lag)).collect();
        let (correlation, periodicity) =
            estimate_periodicity(&excerpts, lag, MIN_PREFERRED_Z_SCORE);
        tracing::debug!(?bins, lag = peak.lag, peak_snr = peak.snr, ?periodicity, "prefix test");
        max_correlation = max_correlation.max(correlation.norm());
        Some((*peak, correlation, periodicity?))
    };
    let mut longest: Option<(Peak, C64, Periodicity)> = None;
    let (peak, correlation, periodicity) =
        peaks.iter().filter_map(test_peak).find_map(|tested| {
            longest = longest.filter(|earlier| earlier.0.lag > tested.0.lag).or(Some(tested));
            longest.filter(|_| tested.2.z_score > MIN_Z_SCORE)
        })?;
    let centre = spectra.to_frequency(bins.start + bins.len() / 2);
    Some(Detection {
        band: spectra.to_frequency(bins.start)..=spectra.to_frequency(bins.end),
        carrier: centre + correlation.arg() / (TAU * peak.lag),
        fft_size: peak.lag,
        period: periodicity.period / rate,
        correlation: correlation.norm(),
        max_correlation,
        samples: start..start + spectra.block_length,
    })
}

/// The `length` consecutive samples of `block` with about the highest power.
fn select_excerpt(block: &Frame, length: usize) -> FrameView<'_> {
    if length >= block.samples() {
        return block.view();
    }
    let starts = (0..=block.samples().saturating_sub(length)).step_by(length / 2);
    let excerpts = starts.map(|start| block.view().window(start..start + length));
    let strongest = mimo_dsp::stats::max_by_score(excerpts, |excerpt| mean_power(excerpt.row(0)));
    strongest.unwrap_or(block.view())
}
