//! The position of an SS/PBCH block in the radio frame (38.211 5.3.1, 38.213 4.1).

use super::ssb::Ssb;
use crate::cellular::{Capture, Prefix};

/// Symbols per slot.
pub const SLOT_SYMBOLS: usize = 14;
/// What the first prefix of each half-subframe adds, in FFT lengths at 15 kHz.
const LONG_PREFIX_EXCESS: f64 = 16.0 / 2048.0;

/// The times of the symbols around a block. Symbols and slots count from the start of its frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameTiming {
    /// 2^μ.
    subframe_slots: usize,
    /// The symbol of the PSS.
    ssb_symbol: isize,
    /// The sample at which the prefix of the PSS ends.
    ssb_start: f64,
    fft_size: f64,
}

impl FrameTiming {
    /// Every position that `ssb` may have at 15 kHz × `subframe_slots`. The pattern of the burst
    /// depends on the band, and only the PBCH's payload has the half-frame bit of a long burst.
    pub fn list_hypotheses(capture: &Capture, ssb: &Ssb, subframe_slots: usize) -> Vec<Self> {
        let locate_in_case_a_or_c: fn(usize) -> usize =
            |index| [2, 8][index % 2] + 14 * (index / 2);
        let locate_in_case_b: fn(usize) -> usize =
            |index| [4, 8, 16, 20][index % 4] + 28 * (index / 4);
        let (index, half_frame) = (ssb.pilot_index, 5 * subframe_slots * SLOT_SYMBOLS);
        let mut symbols: Vec<usize> = [locate_in_case_a_or_c, locate_in_case_b][..subframe_slots]
            .iter()
            .flat_map(|locate| {
                [locate(index), locate(index) + half_frame, locate(index % 4) + half_frame]
            })
            .collect();
        symbols.sort_unstable();
        symbols.dedup();
        let (ssb_start, fft_size) = (ssb.start, capture.fft_size());
        symbols
            .into_iter()
            .map(|symbol| Self { subframe_slots, ssb_symbol: symbol as isize, ssb_start, fft_size })
            .collect()
    }

    /// The slot of the block.
    pub fn ssb_slot(&self) -> isize {
        self.ssb_symbol / SLOT_SYMBOLS as isize
    }

    /// The number of `slot` within its own frame.
    pub fn number_slot(&self, slot: isize) -> usize {
        slot.rem_euclid(10 * self.subframe_slots as isize) as usize
    }

    /// The half-subframe of `symbol` of `slot`. Within one, symbols are evenly spaced.
    pub fn find_half_subframe(&self, slot: isize, symbol: usize) -> isize {
        (slot * SLOT_SYMBOLS as isize + symbol as isize)
            .div_euclid(7 * self.subframe_slots as isize)
    }

    /// The sample at which the prefix of `symbol` of `slot` ends.
    pub fn locate_symbol(&self, slot: isize, symbol: usize) -> f64 {
        let symbol_count = slot * SLOT_SYMBOLS as isize + symbol as isize - self.ssb_symbol;
        let long_count = self.find_half_subframe(slot, symbol)
            - self.find_half_subframe(0, self.ssb_symbol as usize);
        let excess = (long_count * self.subframe_slots as isize) as f64 * LONG_PREFIX_EXCESS;
        self.ssb_start
            + (symbol_count as f64 * (1.0 + Prefix::Normal.length()) + excess) * self.fft_size
    }
}
