//! The role of each subcarrier of a grid, and which symbols carry data.

use std::ops::Range;

use mimo_core::{C32, C64, to_c64};
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::{add_power, mean_power};

use crate::grid::Grid;
use crate::kernels::add_conjugate_products;
use crate::transmission::SubcarrierRole;

/// A subcarrier this far below the typical one (−20 dB) holds only leakage.
const LEAKAGE_RATIO: f64 = 0.01;
/// A subcarrier with this multiple of the noise's power is occupied, however deep its fade,
const MIN_POWER_RATIO: f64 = 1.6;
/// if its power also exceeds that by this many standard deviations.
const MIN_POWER_Z_SCORE: f64 = 5.0;
/// A subcarrier this far below both of its neighbours is null; a fade is wider.
const NOTCH_RATIO: f32 = 0.1;
/// A pilot's coherence exceeds the data's by this many standard deviations,
const MIN_PILOT_Z_SCORE: f64 = 3.0;
/// and by this much at least.
const MIN_PILOT_COHERENCE: f64 = 0.2;
/// A data symbol's power is within this factor of its burst's median.
const MAX_POWER_RATIO: f64 = 2.0;

/// The mean power of each subcarrier.
pub(super) fn measure_powers(grids: &[Grid]) -> Vec<f32> {
    let mut powers = vec![0.0; grids.first().map_or(0, Grid::subcarrier_count)];
    let mut count = 0;
    for row in grids.iter().flat_map(|grid| grid.view().rows()) {
        for symbol in row.chunks(powers.len().max(1)) {
            add_power(symbol, &mut powers);
            count += 1;
        }
    }
    powers.iter().map(|power| power / count.max(1) as f32).collect()
}

/// The role of each subcarrier, from its mean power and its symbols in `grid`.
pub(super) fn assign_roles(
    grid: &Grid,
    powers: &[f32],
    noise_variance: f64,
) -> Vec<SubcarrierRole> {
    let strong: Vec<f32> = {
        let limit = quantile(powers, 0.9).midpoint(noise_variance) as f32 / 4.0;
        powers.iter().copied().filter(|&power| power >= limit).collect()
    };
    let level = quantile(&strong, 0.5);
    let deviation = ((grid.symbol_count() * grid.antenna_count()) as f64).sqrt().recip();
    let above_noise = noise_variance * (MIN_POWER_RATIO + MIN_POWER_Z_SCORE * deviation);
    let threshold = (level * noise_variance).sqrt().min(above_noise).max(LEAKAGE_RATIO * level);
    let is_notch = |k: usize| {
        let neighbours = powers.get(k.wrapping_sub(1)).zip(powers.get(k + 1));
        neighbours.is_some_and(|(low, high)| powers[k] < NOTCH_RATIO * low.min(*high))
    };
    let occupied: Vec<usize> =
        (0..powers.len()).filter(|&k| f64::from(powers[k]) > threshold && !is_notch(k)).collect();
    let all_coherences = measure_coherences(grid);
    let coherences: Vec<f64> = occupied.iter().map(|&k| all_coherences[k]).collect();
    let margin = MIN_PILOT_Z_SCORE / (grid.symbol_count() as f64).sqrt();
    let pilot_threshold = quantile(&coherences, 0.5) + margin.max(MIN_PILOT_COHERENCE);
    let mut roles = vec![SubcarrierRole::Null; powers.len()];
    for (&k, coherence) in occupied.iter().zip(coherences) {
        let is_pilot = coherence > pilot_threshold;
        roles[k] = if is_pilot { SubcarrierRole::Pilot } else { SubcarrierRole::Data };
    }
    roles
}

/// |Σ u²| / Σ |u|² for the products u = yₜᴴ yₜ₊₁ of adjacent symbols on each subcarrier. It is near 1 for constant or
/// BPSK pilots, whatever their slow rotation, and near 0 for complex data.
fn measure_coherences(grid: &Grid) -> Vec<f64> {
    let mut sums = vec![(C64::ZERO, f64::MIN_POSITIVE); grid.subcarrier_count()];
    let mut products = vec![C32::ZERO; sums.len()];
    for symbol in 1..grid.symbol_count() {
        products.fill(C32::ZERO);
        for antenna in 0..grid.antenna_count() {
            let [early, late] = [symbol - 1, symbol].map(|symbol| grid.symbol(antenna, symbol));
            add_conjugate_products(early, late, &mut products);
        }
        for ((square, power), product) in sums.iter_mut().zip(products.iter().copied().map(to_c64))
        {
            (*square, *power) = (*square + product * product, *power + product.norm_sqr());
        }
    }
    sums.into_iter().map(|(square, power)| square.norm() / power).collect()
}

/// The number of subcarriers that one symbol occupies, (Σ p)² / Σ p², as a median over the symbols.
/// It tells OFDM from a keyed tone, which also has a periodic lag product.
pub(super) fn count_simultaneous_subcarriers(grid: &Grid) -> f64 {
    let count = |symbol: usize| {
        let mut powers = vec![0.0; grid.subcarrier_count()];
        (0..grid.antenna_count()).for_each(|a| add_power(grid.symbol(a, symbol), &mut powers));
        let sum = |exponent| powers.iter().map(|&p| f64::from(p).powi(exponent)).sum::<f64>();
        sum(1).powi(2) / sum(2).max(f64::MIN_POSITIVE)
    };
    quantile(&(0..grid.symbol_count()).map(count).collect::<Vec<_>>(), 0.5)
}

/// The symbols of `grid` without the training symbols and those of another power at its ends.
pub(super) fn locate_data_symbols(grid: &Grid, is_training: &[bool]) -> Range<usize> {
    let measure =
        |symbol| (0..grid.antenna_count()).map(|a| mean_power(grid.symbol(a, symbol))).sum();
    let powers: Vec<f64> = (0..grid.symbol_count()).map(measure).collect();
    let median = quantile(&powers, 0.5);
    let is_data = |symbol: &usize| {
        (median / MAX_POWER_RATIO..=median * MAX_POWER_RATIO).contains(&powers[*symbol])
    };
    // A preamble ends with its last training symbol.
    let first =
        is_training[..is_training.len() / 2].iter().rposition(|&is| is).map_or(0, |i| i + 1);
    let start = (first..powers.len()).find(is_data).unwrap_or(powers.len());
    start..(start..powers.len()).rfind(is_data).map_or(start, |last| last + 1)
}
