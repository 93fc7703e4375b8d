//! Measures the statistics that the waveform families score. It holds no threshold of theirs.

use mimo_core::{C32, Frame};
use mimo_dsp::spectral_line::{SpectralPeak, find_strongest_line};
use mimo_dsp::stats::{max_by_score, negative_excess_kurtosis, quantile, strongest_channel};
use mimo_dsp::vector::{mean_power, mean_square, total_power};
use mimo_dsp::{Curve, Resampled, Spectrum, derotate, fft};

use super::features::slice_binary;
use super::segment::BurstSegment;
use super::tones::Tone;
use crate::families::statistics::{AutocorrelationPeak, MidpointPowers, Sidebands};

/// The centre and the half-width, in bandwidths, of the searches for squared-signal lines.
const SQUARED_LINE_WINDOWS: [(f64, f64); 3] = [(-0.75, 0.45), (0.0, 0.25), (0.75, 0.45)];
/// The autocorrelation's main lobe and near side lobes end at this many inverse bandwidths.
const MIN_PEAK_LAG: f64 = 12.0;
/// The distance from the carrier and the width, in symbol rates, of each half of the spectrum.
const SIDEBAND_OFFSET: f64 = 0.4;
const SIDEBAND_WIDTH: f64 = 0.6;

/// Projects the `midpoints` on the axis of each antenna's `symbols`, which have no carrier.
pub(super) fn measure_midpoint_powers(symbols: &Frame, midpoints: &Frame) -> MidpointPowers {
    let (mut in_phase, mut quadrature, mut total) = (0.0, 0.0, 0.0);
    for (symbols, midpoints) in symbols.rows().zip(midpoints.rows()) {
        let axis = mean_square(symbols);
        let projection = (mean_square(midpoints) * axis.conj()).re;
        let excess_power = mean_power(midpoints) - mean_power(symbols);
        in_phase += projection;
        quadrature += (excess_power * axis.norm() - projection + axis.norm_sqr()) / 2.0;
        total += axis.norm_sqr();
    }
    MidpointPowers { in_phase: in_phase / total, quadrature: quadrature / total }
}

/// The lower over the higher density of the halves of `spectrum`, which is centred on the carrier.
pub(super) fn measure_sideband_balance(spectrum: &Spectrum, symbol_rate: f64) -> f64 {
    let [low, high] = [-SIDEBAND_OFFSET, SIDEBAND_OFFSET]
        .map(|offset| spectrum.density(offset * symbol_rate, SIDEBAND_WIDTH * symbol_rate));
    low.min(high) / low.max(high)
}

/// The kurtosis of the unequalised channel at each of two sets of `times`.
pub(super) fn measure_channel_kurtoses(segment: &BurstSegment, times: [&[f64]; 2]) -> [f64; 2] {
    let channel = segment.filter_channel(segment.has_tone_pair());
    times
        .map(|times| negative_excess_kurtosis(strongest_channel(channel.interpolate(times).rows())))
}

/// The ratio of the received powers of the two binary decisions on `symbols`. The powers include
/// the tones, since a carrier may have been removed as one.
pub(super) fn measure_level_ratio(
    segment: &BurstSegment,
    times: &[f64],
    symbols: &[C32],
) -> Option<f64> {
    let bits = slice_binary(symbols)?;
    let (mut sums, mut counts) = ([0.0; 2], [0.0; 2]);
    let powers = total_power(segment.filter_channel(true).interpolate(times).rows());
    for (bit, power) in bits.map(usize::from).zip(powers) {
        (sums[bit], counts[bit]) = (sums[bit] + power, counts[bit] + 1.0);
    }
    let (a, b): (f32, f32) = (sums[0] * counts[1], sums[1] * counts[0]);
    Some(f64::from(a.max(b)) / f64::from(a.min(b)))
}

/// Demodulates `residual` coherently with `tone`, on the antenna where that is strongest.
pub(super) fn measure_sidebands(tone: &Tone, residual: &Resampled) -> Option<Sidebands> {
    let amplitudes = tone.amplitudes.iter().zip(residual.view().rows());
    let (carrier, row) = max_by_score(amplitudes, |(carrier, _)| carrier.norm())?;
    let phase =
        Curve::line(carrier.arg() / std::f64::consts::TAU, tone.frequency / residual.rate());
    let mut row = row.to_vec();
    derotate(&mut row, &phase);
    let in_phase = mean_square(&row).re;
    Some(Sidebands {
        in_phase_fraction: in_phase / mean_power(&row),
        carrier_ratio: carrier.norm_sqr() / in_phase,
        sample_count: row.len(),
    })
}

/// The lines of the square of `samples`, which occupy `width` cycles per sample.
pub(super) fn measure_squared_lines(samples: &[C32], width: f64) -> [SpectralPeak; 3] {
    let powers = compute_periodogram(samples.iter().map(|z| z * z), samples.len());
    SQUARED_LINE_WINDOWS.map(|(centre, half_width)| {
        let mut line = find_strongest_line(&powers, centre * width, half_width * width);
        line.frequency /= width;
        line
    })
}

/// Searches lags up to a quarter of the length, by the Wiener-Khinchin theorem.
pub(super) fn measure_autocorrelation_peak(
    samples: &[C32],
    width: f64,
) -> Option<AutocorrelationPeak> {
    let powers = compute_periodogram(samples.iter().copied(), 2 * samples.len());
    let scaled = powers.iter().map(|&power| C32::from(power / powers.len() as f32));
    let lags = compute_periodogram(scaled, powers.len());
    let searched = (MIN_PEAK_LAG / width) as usize..samples.len() / 4;
    let lag = max_by_score(searched, |&lag| lags[lag].into())?;
    let (peak, median) = (f64::from(lags[lag]), quantile(&lags[lag / 2..3 * lag / 2], 0.5));
    Some(AutocorrelationPeak {
        normalised_power: peak / f64::from(lags[0]),
        prominence: peak / median,
    })
}

fn compute_periodogram(samples: impl Iterator<Item = C32>, min_size: usize) -> Vec<f32> {
    total_power([&fft::transform_padded(samples, fft::next_fast_length(min_size))[..]].into_iter())
}
