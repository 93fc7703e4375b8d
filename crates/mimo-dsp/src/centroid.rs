//! Coarse carrier estimation, from the centre of a signal's spectrum.
//!
//! [`estimate_centroid`] needs no transform and gives a standard error, but assumes one signal in
//! white noise. [`estimate_band_centre`] tolerates adjacent signals and multipath.

use mimo_core::{C64, FrameView, argmax, to_c64};

use crate::curve::Curve;
use crate::peak::interpolate_parabolic_peak;
use crate::spectrum::Spectrum;
use crate::stats::{mean, quantile};
use crate::window::taper;

/// Spectral cells per symbol rate.
const CELLS_PER_RATE: usize = 64;
/// Drift is estimated from blocks of at least this many symbols,
const DRIFT_BLOCK_SYMBOLS: f64 = 128.0;
/// and from this many blocks.
const MIN_DRIFT_BLOCKS: usize = 8;
const MAX_DRIFT_BLOCKS: usize = 24;
/// A total drift under this fraction of the symbol rate does not harm the matched filter.
const MIN_DRIFT: f64 = 0.1;
/// A drift must also exceed this multiple of the interquartile range of the blocks' residuals.
const MIN_DRIFT_TO_SPREAD: f64 = 3.0;

/// The centre, within ±`max_offset`, of a linear signal with this symbol `rate`; all are in cycles
/// per sample. It is 0 unless `rate` is positive.
///
/// A passband template is correlated with the clipped logarithm of the PSD, so that the band edges
/// decide, and not an adjacent signal or a tilt from multipath.
pub fn estimate_band_centre(spectrum: &Spectrum, rate: f64, max_offset: f64) -> f64 {
    if rate.is_nan() || rate <= 0.0 {
        return 0.0;
    }
    let step = rate / CELLS_PER_RATE as f64;
    let (max_shift, half) = ((max_offset / step) as usize + 1, 3 * CELLS_PER_RATE / 4);
    let cells = spectrum.cell_densities(step, max_shift + half);
    let passband = quantile(&cells, 1.0 - 0.4 * CELLS_PER_RATE as f64 / cells.len() as f64);
    let noise = cells.windows(8).map(mean).fold(f64::MAX, f64::min);
    let (floor, ceiling) = (passband / 50.0 + f64::MIN_POSITIVE, (passband / 3.0).max(8.0 * noise));
    let logs: Vec<f64> = cells.iter().map(|cell| (cell.min(ceiling) + floor).ln()).collect();
    let template: Vec<f64> = (0..=2 * half)
        .map(|i| taper((i as f64 - half as f64) / CELLS_PER_RATE as f64, 0.35, 0.75))
        .collect();
    let scores: Vec<f64> = logs
        .windows(template.len())
        .map(|logs| logs.iter().zip(&template).map(|(log, weight)| log * weight).sum())
        .collect();
    let peak = argmax(&scores).clamp(1, scores.len() - 2);
    let offset = interpolate_parabolic_peak([peak - 1, peak, peak + 1].map(|i| scores[i]));
    (peak as f64 - max_shift as f64 + offset) * step
}

/// The carrier phase, in cycles, that [`estimate_band_centre`] implies for `frame`, whose transform
/// is `spectrum`. It includes a linear Doppler drift that is too large for a matched filter.
pub fn track_band_centre(
    frame: FrameView<'_>,
    spectrum: &Spectrum,
    rate: f64,
    max_offset: f64,
) -> Curve {
    let samples = frame.samples();
    let count = ((samples as f64 * rate / DRIFT_BLOCK_SYMBOLS) as usize).min(MAX_DRIFT_BLOCKS);
    if count >= MIN_DRIFT_BLOCKS {
        let length = samples / count;
        let blocks = (0..count).map(|i| Spectrum::new(frame.window(i * length..(i + 1) * length)));
        let centres: Vec<f64> =
            blocks.map(|block| estimate_band_centre(&block, rate, max_offset)).collect();
        // Median regression, since the lines of a preamble bias the blocks that hold it.
        let steps = centres.iter().zip(&centres[count / 3..]).map(|(a, b)| b - a);
        let slope = quantile(&steps.collect::<Vec<_>>(), 0.5) / (count / 3) as f64;
        let intercepts: Vec<f64> = (0..count).map(|i| centres[i] - slope * i as f64).collect();
        let [low, intercept, high] = [0.25, 0.5, 0.75].map(|p| quantile(&intercepts, p));
        if slope.abs() * count as f64 > (MIN_DRIFT * rate).max(MIN_DRIFT_TO_SPREAD * (high - low)) {
            let frequencies = (0..count).map(|i| intercept + slope * i as f64).collect();
            return Curve::from_blocks(length, frequencies).integrate();
        }
    }
    Curve::line(0.0, estimate_band_centre(spectrum, rate, max_offset))
}

/// The spectral centroid and its standard error, in cycles per symbol, from the phase of the
/// autocorrelation at half a symbol (delay and multiply). The error is infinite for no signal.
pub fn estimate_centroid(signal: FrameView<'_>, samples_per_symbol: f64) -> (f64, f64) {
    let lag = (samples_per_symbol / 2.0).max(1.0) as usize;
    let pairs = signal.rows().flat_map(|row| row.iter().zip(row.iter().skip(lag)));
    let correlation: C64 = pairs.map(|(&early, &late)| to_c64(late) * to_c64(early).conj()).sum();
    let energy = signal.mean_power() * (signal.antennas() * signal.samples()) as f64;
    if correlation == C64::ZERO {
        return (0.0, f64::INFINITY);
    }
    let symbol_count = signal.samples() as f64 / samples_per_symbol;
    let per_radian = samples_per_symbol / (std::f64::consts::TAU * lag as f64);
    let phase_error = 0.4 * energy / (correlation.norm() * symbol_count.sqrt());
    (correlation.arg() * per_radian, phase_error * per_radian)
}
