//! The search for the slots that carry a shared channel of mapping type A.

use std::ops::Range;

use mimo_core::C32;

use super::dmrs::{PRODUCT_SPACING, PilotLayout, Run, find_pilots};
use super::frame::{FrameTiming, SLOT_SYMBOLS};
use super::ssb::{SSB_SUBCARRIERS, SSB_SYMBOLS, Ssb};
use crate::Grid;
use crate::cellular::{Capture, Prefix};

/// The symbols in which a slot's first pilots can be.
const FIRST_PILOT_SYMBOLS: [usize; 2] = [2, 3];
/// The subframes on each side of a block that are searched.
const SEARCH_SUBFRAMES: isize = 10;
/// The most slots with pilots that are kept, and the most resource elements on all antennas.
const MAX_SLOTS: usize = 12;
const MAX_ELEMENTS: usize = 1 << 20;

/// A slot with pilots. The grid has every subcarrier of the capture.
pub struct Slot {
    pub grid: Grid,
    /// The half-subframe of each symbol.
    pub half_subframes: [isize; SLOT_SYMBOLS],
    /// Each pilot symbol, in order, with its runs. There is none, and no grid, if the slot has ports above 3.
    pub pilots: Vec<(usize, Vec<Run>)>,
}

/// The receiver of one cell's slots.
pub struct SlotReceiver<'a> {
    pub capture: &'a Capture<'a>,
    /// The cell's blocks, in order of time. There is at least one.
    pub blocks: &'a [Ssb],
    /// 2^μ.
    pub subframe_slots: usize,
}

impl SlotReceiver<'_> {
    /// The subcarrier of the cell that is nearest to zero frequency, in cycles per sample, and the
    /// number of subcarriers from it to the blocks' centre.
    pub fn split_carrier(&self) -> (f64, f64) {
        let offset = (self.blocks[0].carrier * self.capture.fft_size()).round();
        (self.blocks[0].carrier - offset / self.capture.fft_size(), offset)
    }

    /// Every subcarrier of the symbols at `starts`.
    pub fn demodulate(&self, starts: &[f64]) -> Grid {
        self.capture.demodulate(
            starts,
            &self.capture.list_subcarriers(),
            self.split_carrier().0,
            Prefix::Normal,
        )
    }

    /// Whether the symbol at `start` belongs to one of the blocks.
    pub fn is_in_block(&self, start: f64) -> bool {
        let period = (1.0 + Prefix::Normal.length()) * self.capture.fft_size();
        self.blocks
            .iter()
            .any(|ssb| (0.0..SSB_SYMBOLS as f64).contains(&((start - ssb.start) / period + 0.5)))
    }

    /// The first slots with pilots around the blocks.
    pub fn find_slots(&self) -> Vec<Slot> {
        let slot_elements =
            self.capture.view().antennas() * SLOT_SYMBOLS * self.capture.fft_size() as usize;
        let max_count = (MAX_ELEMENTS / slot_elements).clamp(1, MAX_SLOTS);
        let (mut slots, mut searched_until) = (Vec::new(), f64::NEG_INFINITY);
        let reach = SEARCH_SUBFRAMES * self.subframe_slots as isize;
        for ssb in self.blocks {
            if ssb.start < searched_until || slots.len() == max_count {
                continue;
            }
            let mut hypotheses =
                FrameTiming::list_hypotheses(self.capture, ssb, self.subframe_slots);
            let next_start = hypotheses[0].locate_symbol(hypotheses[0].ssb_slot() + reach, 0);
            for distance in -reach..reach {
                let receive = |timing: &FrameTiming| {
                    let slot = timing.ssb_slot() + distance;
                    let is_new = timing.locate_symbol(slot, SLOT_SYMBOLS / 2) > searched_until;
                    Some((*timing, is_new.then(|| self.receive_slot(timing, slot))??))
                };
                if slots.len() < max_count
                    && let Some((timing, slot)) = hypotheses.iter().find_map(receive)
                {
                    hypotheses = vec![timing];
                    slots.push(slot);
                }
            }
            searched_until = next_start;
        }
        slots
    }

    fn receive_slot(&self, timing: &FrameTiming, slot: isize) -> Option<Slot> {
        let (first_symbol, layout, delay) = FIRST_PILOT_SYMBOLS.into_iter().find_map(|symbol| {
            let (layout, delay) = self.search_symbol(timing, slot, symbol)?;
            Some((symbol, layout, delay))
        })?;
        let starts: [f64; SLOT_SYMBOLS] =
            std::array::from_fn(|symbol| timing.locate_symbol(slot, symbol) + delay);
        let grid = self.demodulate(&starts);
        let pilots: Vec<(usize, Vec<Run>)> = (first_symbol..SLOT_SYMBOLS)
            .map(|symbol| (symbol, layout.find_runs(&grid, symbol)))
            .filter(|(_, runs)| !runs.is_empty())
            .collect();
        let half_subframes = std::array::from_fn(|symbol| timing.find_half_subframe(slot, symbol));
        // Ports 4 to 7 are not separated, and would be mistaken for ports 0 to 3.
        let is_double = pilots.get(1).is_some_and(|second| second.0 == first_symbol + 1);
        if is_double && !layout.is_repeated(&grid, first_symbol) {
            let (grid, pilots) = Default::default();
            return Some(Slot { grid, half_subframes, pilots });
        }
        (!pilots.is_empty()).then_some(Slot { grid, half_subframes, pilots })
    }

    /// The layout of the pilots in `symbol` of `slot`, and their delay in samples.
    fn search_symbol(
        &self,
        timing: &FrameTiming,
        slot: isize,
        symbol: usize,
    ) -> Option<(PilotLayout, f64)> {
        let (start, size) = (timing.locate_symbol(slot, symbol), self.capture.fft_size());
        if start < 0.0 || start + size > self.capture.duration() {
            return None;
        }
        let mut grid = self.demodulate(&[start]);
        if self.is_in_block(start) {
            let block = self.locate_block_subcarriers();
            (0..grid.antenna_count())
                .for_each(|antenna| grid.symbol_mut(antenna, 0)[block.clone()].fill(C32::ZERO));
        }
        let (layout, products) =
            find_pilots(&grid, self.blocks[0].cell_id, timing.number_slot(slot), symbol)?;
        Some((layout, -products.cycles() / PRODUCT_SPACING * size))
    }

    /// The grid's subcarriers that the blocks occupy.
    pub fn locate_block_subcarriers(&self) -> Range<usize> {
        let size = self.capture.fft_size();
        let first = (size / 2.0).floor() + self.split_carrier().1 - (SSB_SUBCARRIERS / 2) as f64;
        first.min(size) as usize..(first + SSB_SUBCARRIERS as f64).min(size) as usize
    }
}
