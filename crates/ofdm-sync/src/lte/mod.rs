//! The LTE downlink (3GPP TS 36.211): FDD and TDD, with the normal or the extended prefix.

mod acquire;
mod bands;
mod cell;
mod channel;
mod crs;
mod describe;
mod pbch;
mod pdsch;
mod precoding;
mod track;

use std::ops::Range;

use mimo_core::FrameView;

use self::acquire::find_candidates;
use self::bands::{KnownCell, list_expected_bands, list_remaining_bands};
use self::cell::CENTRAL_BLOCKS;
use self::describe::describe_cell;
use self::track::Track;
use crate::Transmission;
use crate::cellular::{
    BLOCK_SUBCARRIERS, Block, Capture, MAX_IMAGE_POWER, Prefix, PrefixCorrelator, PrefixProfile,
    SymbolTiming, select_strongest,
};

/// The subcarrier spacing, in hertz.
const SPACING: f64 = 15e3;
/// The least FFT size: the central resource blocks and DC.
const MIN_FFT_SIZE: f64 = (CENTRAL_BLOCKS * BLOCK_SUBCARRIERS + 1) as f64;
/// The least prefix score in a capture of one block. With 15 sets of symbols, other signals are
/// searched in vain once in 100 captures.
const MIN_PREFIX_SCORE: f32 = 10.5;
/// The parts of a block over which the prefix correlation's variance is estimated.
const BLOCK_PARTS: usize = 4;
/// The symbol timings of a block that are searched for a PSS.
const MAX_TIMINGS: usize = 3;
/// While a cell is on, one block in this many is searched for further cells.
const SEARCH_INTERVAL: usize = 16;

/// Finds the LTE cells in `frame`, at any frequency, strongest first. `sample_rate` is in hertz;
/// without it, or below 1.1 MS/s, nothing is found.
///
/// A cell is reported only if its reference signals confirm its PSS and SSS.
pub fn search(frame: FrameView<'_>, sample_rate: Option<f64>) -> Vec<Transmission> {
    let screened = sample_rate
        .and_then(|rate| Capture::screen(frame, rate, SPACING, MIN_FFT_SIZE, find_timings));
    let Some(capture) = screened else { return Vec::new() };
    let mut search = CellSearch { capture: &capture, cells: Vec::new() };
    for index in 0..capture.block_count() {
        let time = (index as f64 + 0.5) / capture.block_count() as f64 * capture.duration();
        if index.is_multiple_of(SEARCH_INTERVAL) || search.list_cells(time).is_empty() {
            capture
                .find_timings(index)
                .iter()
                .for_each(|timing| search.search_timing(timing, time));
        }
    }
    let mut cells = search.cells;
    cells.sort_by(|a, b| b.0.power.total_cmp(&a.0.power));
    let mut sources: Vec<(Track, Transmission)> = Vec::new();
    for (track, transmission) in cells {
        let is_source = |(other, _): &(Track, _)| {
            other.cell == track.cell && track.power < MAX_IMAGE_POWER * other.power
        };
        if !sources.iter().any(is_source) {
            sources.push((track, transmission));
        }
    }
    sources.into_iter().map(|cell| cell.1).collect()
}

/// The cells that are confirmed so far.
struct CellSearch<'a> {
    capture: &'a Capture<'a>,
    cells: Vec<(Track, Transmission)>,
}

impl CellSearch<'_> {
    /// The cells that are on at sample `time`.
    fn list_cells(&self, time: f64) -> Vec<KnownCell<'_>> {
        let active = self.cells.iter().filter(|(track, _)| track.span.contains(&time));
        active
            .map(|(track, cell)| ((track.carrier() * self.capture.fft_size()).round() as i32, cell))
            .collect()
    }

    /// Searches where a cell is likeliest, and then what the cells at sample `time` leave.
    fn search_timing(&mut self, timing: &SymbolTiming, time: f64) {
        let expected = list_expected_bands(self.capture, &self.list_cells(time));
        let cells = match expected {
            Some(bands) => {
                bands.into_iter().for_each(|band| self.search_band(timing, band));
                self.list_cells(time)
            }
            None => Vec::new(),
        };
        for band in list_remaining_bands(self.capture, timing, &cells) {
            self.search_band(timing, band);
        }
    }

    fn search_band(&mut self, timing: &SymbolTiming, subcarriers: Range<i32>) {
        for candidate in find_candidates(self.capture, timing, subcarriers) {
            let is_known = |(track, _): &(Track, _)| {
                let distance =
                    (track.carrier() - candidate.subframe.carrier).abs() * self.capture.fft_size();
                let overlaps =
                    track.span.start < candidate.end && candidate.subframe.start < track.span.end;
                track.cell.id == candidate.cell.id && distance < MIN_FFT_SIZE && overlaps
            };
            if !self.cells.iter().any(is_known)
                && let Some(track) = Track::confirm(self.capture, &candidate)
            {
                let transmission = describe_cell(self.capture, &track);
                self.cells.push((track, transmission));
            }
        }
    }
}

/// The strongest symbol timings of either prefix in `block`.
fn find_timings(block: Block<'_>) -> Vec<SymbolTiming> {
    let (min_score, mut timings) = (MIN_PREFIX_SCORE + (block.count as f32).ln(), Vec::new());
    for prefix in [Prefix::Normal, Prefix::Extended] {
        let (correlator, slot) = (PrefixCorrelator::new(block, prefix), prefix.slot_symbols());
        let symbols = correlator.symbols();
        let part_length = (symbols.len() / slot).div_ceil(BLOCK_PARTS).max(1) * slot;
        let mut profiles: Vec<Vec<PrefixProfile>> = (0..slot).map(|_| Vec::new()).collect();
        for start in symbols.clone().step_by(part_length) {
            let end = symbols.end.min(start + part_length);
            for (first, profiles) in (start..end).zip(&mut profiles) {
                profiles.push(correlator.measure_profile(first..end, slot));
            }
        }
        timings.extend(correlator.find_timings(
            profiles.iter().flatten(),
            symbols.clone(),
            min_score,
        ));
        // An idle cell sends only the two symbols of each slot that hold pilots.
        for first in 0..slot {
            let pair = profiles[first].iter().chain(&profiles[(first + slot - 3) % slot]);
            timings.extend(correlator.find_timings(pair, symbols.clone(), min_score));
        }
    }
    select_strongest(timings, MAX_TIMINGS)
}
