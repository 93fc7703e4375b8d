//! The rotation of each subcarrier from symbol to symbol, from the fourth-power line.
//!
//! A sample-clock error rotates subcarrier k in proportion to k. A carrier that is wrong by m whole
//! subcarriers rotates all of them by m times the prefix fraction, in cycles per symbol.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, argmax, to_c32};
use mimo_dsp::fft;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::{add, add_power, sum};

use crate::grid::Grid;

/// The subcarriers and the antennas whose spectra are summed, at most.
const MAX_SUBCARRIERS: usize = 96;
const MAX_ANTENNAS: usize = 4;
/// The bins in the resolution of a spectrum.
const OVERSAMPLING: usize = 4;
/// The largest clock slope, as the bins by which it moves the line of the outermost subcarrier.
const MAX_SHIFT: isize = 32;
/// The line's threshold in standard deviations of the summed spectra, for about 10⁴ trials.
const MIN_Z_SCORE: f32 = 6.0;
/// The largest error of the carrier that the prefixes give, in cycles per symbol of the line.
const MAX_RESIDUAL: f64 = 0.06;

/// An outlier lies this many median absolute deviations, or four standard ones, below the median.
const OUTLIER_DEVIATIONS: f64 = 6.0;

/// A rotation of `common` + `slope` · (k − centre) cycles per symbol on subcarrier k.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rotation {
    pub common: f64,
    pub slope: f64,
}

impl Rotation {
    /// Removes the rotation about the subcarrier at index `centre`.
    pub fn remove(self, grid: &mut Grid, centre: usize) {
        let step =
            |k: usize| C64::cis(-TAU * (self.common + self.slope * (k as f64 - centre as f64)));
        let steps: Vec<C64> = (0..grid.subcarrier_count()).map(step).collect();
        let mut phasors = vec![C64::ONE; steps.len()];
        for symbol in 0..grid.symbol_count() {
            for antenna in 0..grid.antenna_count() {
                let elements = grid.symbol_mut(antenna, symbol).iter_mut();
                elements.zip(&phasors).for_each(|(z, &phasor)| *z *= to_c32(phasor));
            }
            phasors.iter_mut().zip(&steps).for_each(|(phasor, step)| *phasor *= step);
        }
    }

    /// Of the carrier errors `offsets`, in subcarriers, the first that explains the common rotation
    /// modulo a quarter cycle, and the whole rotation that it implies.
    pub fn resolve_carrier(self, offsets: &[isize], prefix_fraction: f64) -> Option<(isize, Self)> {
        offsets.iter().find_map(|&offset| {
            let predicted = offset as f64 * prefix_fraction;
            let residual = wrap_cycles(4.0 * (self.common - predicted));
            let rotation = Self { common: predicted + residual / 4.0, ..self };
            (residual.abs() < MAX_RESIDUAL).then_some((offset, rotation))
        })
    }
}

/// The rotation of `subcarriers` about `centre`, modulo a quarter cycle. `None` if their fourth
/// powers have no line, as for 8PSK and for Gaussian symbols.
pub(super) fn estimate_rotation(
    grid: &Grid,
    subcarriers: &[usize],
    centre: usize,
) -> Option<Rotation> {
    let size = fft::next_fast_length(OVERSAMPLING * grid.symbol_count());
    let selected = subcarriers.iter().step_by(subcarriers.len().div_ceil(MAX_SUBCARRIERS).max(1));
    let spectra: Vec<(f64, Vec<f32>)> = selected
        .map(|&k| (k as f64 - centre as f64, compute_fourth_power_spectrum(grid, k, size)))
        .collect();
    let reach = spectra.iter().map(|(distance, _)| distance.abs()).fold(1.0, f64::max);
    let sum_shifted = |shift: isize| {
        let mut sums = vec![0.0; size];
        for (distance, spectrum) in &spectra {
            let first =
                fft::wrap_bin_index((shift as f64 * distance / reach).round() as isize, size);
            add(&spectrum[first..], &mut sums[..size - first]);
            add(&spectrum[..first], &mut sums[size - first..]);
        }
        let sums: Vec<f64> = sums.into_iter().map(f64::from).collect();
        let bin = argmax(&sums);
        (shift, bin, sums[bin])
    };
    let (shift, bin, peak) =
        (-MAX_SHIFT..=MAX_SHIFT).map(sum_shifted).max_by(|a, b| a.2.total_cmp(&b.2))?;
    // Each spectrum has unit mean, and at most unit variance.
    let count = spectra.len() as f32;
    let z_score = (peak as f32 - count) / count.sqrt();
    tracing::debug!(z_score, shift, frequency = bin as f64 / size as f64, "fourth-power line");
    (z_score > MIN_Z_SCORE).then(|| Rotation {
        common: wrap_cycles(bin as f64 / size as f64) / 4.0,
        slope: shift as f64 / (reach * size as f64 * 4.0),
    })
}

/// The periodogram of y⁴ / |y| along one subcarrier, summed over antennas and scaled to unit mean.
fn compute_fourth_power_spectrum(grid: &Grid, subcarrier: usize, size: usize) -> Vec<f32> {
    let mut spectrum = vec![0.0; size];
    for antenna in 0..grid.antenna_count().min(MAX_ANTENNAS) {
        let powers = compute_fourth_powers(grid, antenna, subcarrier);
        add_power(&fft::transform_padded(powers, size), &mut spectrum);
    }
    let scale = size as f32 / sum(&spectrum).max(1e-30);
    spectrum.iter().map(|power| power * scale).collect()
}

/// y⁴ / |y| along one subcarrier at unit energy. It weights the corners of QAM less than y⁴ does.
fn compute_fourth_powers(grid: &Grid, antenna: usize, subcarrier: usize) -> Vec<C32> {
    let elements = (0..grid.symbol_count()).map(|symbol| grid.symbol(antenna, symbol)[subcarrier]);
    let energy = elements.clone().map(|z| z.norm_sqr()).sum::<f32>().max(f32::MIN_POSITIVE);
    let raise = |z: C32| (z * z) * (z * z) / z.norm_sqr().sqrt().max(f32::MIN_POSITIVE);
    elements.map(|z| raise(z / energy.sqrt())).collect()
}

/// The symbols of a grid without rotation whose fourth powers agree with the other symbols'. The
/// rest hold reference signals or another modulation, or have another timing.
pub(super) fn list_consistent_symbols(grid: &Grid, subcarriers: &[usize]) -> Vec<usize> {
    let mut scores = vec![0.0; grid.symbol_count()];
    for antenna in 0..grid.antenna_count().min(MAX_ANTENNAS) {
        for &k in subcarriers.iter().step_by(subcarriers.len().div_ceil(MAX_SUBCARRIERS).max(1)) {
            let powers = compute_fourth_powers(grid, antenna, k);
            let total: C32 = powers.iter().sum();
            for (score, power) in scores.iter_mut().zip(&powers) {
                *score += f64::from((power * (total - power).conj()).re);
            }
        }
    }
    let median = quantile(&scores, 0.5);
    let deviations: Vec<f64> = scores.iter().map(|score| (score - median).abs()).collect();
    let margin = (OUTLIER_DEVIATIONS * quantile(&deviations, 0.5)).max(median / 2.0);
    (0..scores.len()).filter(|&symbol| scores[symbol] >= median - margin).collect()
}
