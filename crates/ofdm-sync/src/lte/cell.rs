//! A cell's frame structure (36.211 4 and 6.12).

use crate::Grid;
use crate::cellular::{BLOCK_SUBCARRIERS, Capture, Prefix};

/// The duration of a subframe, in FFT lengths.
pub const SUBFRAME_DURATION: f64 = 15.0;
/// Subframes per radio frame.
pub const FRAME_SUBFRAMES: usize = 10;
/// The central resource blocks, which every cell has and which hold the PSS, SSS and PBCH.
pub const CENTRAL_BLOCKS: usize = 6;
/// The channel bandwidths in resource blocks, in the order of the MIB's field.
pub const BANDWIDTHS: [usize; 6] = [6, 15, 25, 50, 75, 100];

/// Frame structure type 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duplex {
    Fdd,
    Tdd,
}

/// What the PSS and SSS state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub id: usize,
    pub prefix: Prefix,
    pub duplex: Duplex,
}

/// The position of one subframe in a capture.
#[derive(Clone, Copy, Debug)]
pub struct Subframe {
    /// Its number in the radio frame.
    pub number: usize,
    /// The sample at which its first prefix starts.
    pub start: f64,
    /// The frequency of the DC subcarrier, in cycles per sample.
    pub carrier: f64,
}

impl Subframe {
    /// The subframe that is `count` later.
    pub fn advance(self, count: isize, capture: &Capture) -> Self {
        let number = (self.number as isize + count).rem_euclid(FRAME_SUBFRAMES as isize) as usize;
        let start = self.start + count as f64 * SUBFRAME_DURATION * capture.fft_size();
        Self { number, start, ..self }
    }

    /// The fraction of it that lies inside `capture`.
    pub fn measure_overlap(self, capture: &Capture) -> f64 {
        let end = self.advance(1, capture).start;
        (end.min(capture.duration()) - self.start.max(0.0)).max(0.0) / (end - self.start)
    }
}

/// The time from a subframe's start to the end of the prefix of its `symbol`, in FFT lengths. A
/// slot's first prefix takes up what the others leave.
pub fn locate_symbol(prefix: Prefix, symbol: usize) -> f64 {
    let count = prefix.slot_symbols();
    let slot_end = (symbol / count + 1) as f64 * SUBFRAME_DURATION / 2.0;
    slot_end - (count - symbol % count) as f64 * (1.0 + prefix.length()) + prefix.length()
}

/// The signed index of each of the `count` central subcarriers. DC is not one of them.
pub fn list_subcarriers(count: usize) -> Vec<i32> {
    (-(count as i32) / 2..=count as i32 / 2).filter(|&index| index != 0).collect()
}

impl Cell {
    /// The grid of `symbols`, counted from `subframe`, over the central `block_count` resource blocks.
    pub fn demodulate_symbols(
        &self,
        capture: &Capture,
        subframe: Subframe,
        symbols: impl IntoIterator<Item = usize>,
        block_count: usize,
    ) -> Grid {
        let locate =
            |symbol| subframe.start + locate_symbol(self.prefix, symbol) * capture.fft_size();
        let starts: Vec<f64> = symbols.into_iter().map(locate).collect();
        let subcarriers = list_subcarriers(block_count * BLOCK_SUBCARRIERS);
        capture.demodulate(&starts, &subcarriers, subframe.carrier, self.prefix)
    }

    /// Symbols per subframe.
    pub fn symbol_count(&self) -> usize {
        2 * self.prefix.slot_symbols()
    }
}
