//! The subcarriers on which a PSS is sought. The search's cost is proportional to their number.

use std::ops::Range;

use mimo_core::from_db;
use mimo_dsp::stats::{mean, quantile};
use mimo_dsp::vector::add_power;

use super::acquire::SEQUENCE_LENGTH;
use crate::Transmission;
use crate::cellular::{Capture, SymbolTiming};

/// The subcarriers on each side of an expected carrier: the PSS, and an offset of 480 kHz.
const NEAR_SUBCARRIERS: i32 = 64;
/// A cell with this SNR has no second cell at another carrier within its band: that would interfere.
const MIN_EXCLUSIVE_SNR_DB: f64 = 15.0;
/// Every this many symbols give the spectrum. It is coprime to the symbols in a slot.
const SYMBOL_STEP: usize = 5;
/// The power of a PSS's subcarriers that may hold a cell, relative to the floor: seven standard
/// deviations over 20 ms, and about what an idle cell adds at 0 dB.
const MIN_POWER_RATIO: f64 = 1.12;
/// The noise floor is at most this multiple of the noise within a cell.
const MAX_FLOOR_RATIO: f64 = 2.0;

/// A confirmed cell, with its carrier in subcarriers of the capture.
pub type KnownCell<'a> = (i32, &'a Transmission);

/// The subcarriers around each of `cells`, where other cells of its channel lie, or else around the
/// capture's centre. `None` if the capture is too narrow to divide.
pub fn list_expected_bands(capture: &Capture, cells: &[KnownCell<'_>]) -> Option<Vec<Range<i32>>> {
    let mut centres: Vec<i32> = cells.iter().map(|cell| cell.0).collect();
    centres.sort_unstable();
    centres.dedup_by(|b, a| *b - *a < NEAR_SUBCARRIERS / 4);
    centres.resize(centres.len().max(1), 0);
    let bands = centres.iter().map(|centre| centre - NEAR_SUBCARRIERS..centre + NEAR_SUBCARRIERS);
    (capture.fft_size() > f64::from(4 * NEAR_SUBCARRIERS)).then(|| bands.collect())
}

/// The subcarriers that may hold a cell other than `cells` and those of their channels.
pub fn list_remaining_bands(
    capture: &Capture,
    timing: &SymbolTiming,
    cells: &[KnownCell<'_>],
) -> Vec<Range<i32>> {
    let subcarriers = capture.list_subcarriers();
    let whole = subcarriers[0]..subcarriers[0] + subcarriers.len() as i32;
    let to_band = |&(centre, cell): &KnownCell<'_>| {
        let snr_db = cell.snr_db.filter(|&snr_db| snr_db > MIN_EXCLUSIVE_SNR_DB)?;
        let half_width = cell.numerology.active_subcarriers as i32 / 2 + 1;
        let to_index = |k: i32| (k.clamp(whole.start, whole.end) - whole.start) as usize;
        Some((to_index(centre - half_width)..to_index(centre + half_width + 1), from_db(snr_db)))
    };
    let exclusive: Vec<_> = cells.iter().filter_map(to_band).collect();
    if exclusive.is_empty() {
        return vec![whole];
    }
    // With the cell's own timing, its side lobes fall on the nulls of the other subcarriers.
    let starts: Vec<f64> = timing.list_symbol_starts().into_iter().step_by(SYMBOL_STEP).collect();
    let mut powers = vec![0.0; subcarriers.len()];
    for starts in starts.chunks(8) {
        let grid = capture.demodulate(starts, &subcarriers, timing.carrier, timing.prefix);
        let symbols = grid.view().rows().flat_map(|row| row.chunks(subcarriers.len()));
        symbols.for_each(|symbol| add_power(symbol, &mut powers));
    }
    let is_outside = |first: &usize| {
        exclusive.iter().all(|(band, _)| first + SEQUENCE_LENGTH < band.start || *first >= band.end)
    };
    let firsts: Vec<usize> = (0..powers.len() - SEQUENCE_LENGTH).filter(is_outside).collect();
    let levels: Vec<f64> = firsts.iter().map(|&k| mean(&powers[k..=k + SEQUENCE_LENGTH])).collect();
    let noise_levels = exclusive.iter().map(|(band, snr)| mean(&powers[band.clone()]) / snr);
    let floor = noise_levels.fold(quantile(&levels, 0.1), |a, b| a.min(MAX_FLOOR_RATIO * b));
    let mut bands: Vec<Range<i32>> = Vec::new();
    for (&first, _) in firsts.iter().zip(levels).filter(|pair| pair.1 > MIN_POWER_RATIO * floor) {
        let (start, end) = (subcarriers[first], subcarriers[first + SEQUENCE_LENGTH] + 1);
        let start = bands.pop_if(|last| last.end >= start).map_or(start, |last| last.start);
        bands.push(start..end);
    }
    bands
}
