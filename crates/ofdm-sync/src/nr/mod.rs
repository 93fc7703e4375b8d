//! The NR downlink in FR1 (3GPP TS 38.211), at 15 and 30 kHz.

mod band;
mod describe;
mod dmrs;
mod frame;
mod pdsch;
mod slots;
mod ssb;

use mimo_core::FrameView;

use self::describe::describe_cell;
use self::slots::SlotReceiver;
use self::ssb::{SSB_SYMBOLS, Ssb, find_blocks};
use crate::Transmission;
use crate::cellular::{
    Block, Capture, MAX_IMAGE_POWER, Prefix, PrefixCorrelator, PrefixProfile, SymbolTiming,
    select_strongest,
};

/// The subcarrier spacing of numerology 0, in hertz.
const BASE_SPACING: f64 = 15e3;
/// The least FFT size: the PSS with its guard subcarriers.
const MIN_FFT_SIZE: f64 = 144.0;
/// The least prefix score of a whole block, in a capture of one block. Other signals are searched
/// in vain once in 300 captures.
const MIN_BLOCK_SCORE: f32 = 9.0;
/// The least prefix score of eight symbols. Its variance has about 44 degrees of freedom, so noise
/// exceeds it with probability (1 − 11.5/44)⁴³, or once in 200 blocks.
const MIN_BURST_SCORE: f32 = 11.5;
/// The timings of each kind per block that are searched for a PSS.
const MAX_TIMINGS: usize = 3;

/// Finds the NR cells in `frame` by their SS/PBCH blocks, at any frequency, strongest first.
/// `sample_rate` is in hertz; without it, or below 2.16 MS/s, nothing is found.
///
/// A cell is reported only if the PBCH's reference signals confirm its PSS and SSS.
pub fn search(frame: FrameView<'_>, sample_rate: Option<f64>) -> Vec<Transmission> {
    let Some(sample_rate) = sample_rate else { return Vec::new() };
    let mut cells = Vec::new();
    for subframe_slots in [1, 2] {
        let spacing = BASE_SPACING * subframe_slots as f64;
        let screened = Capture::screen(frame, sample_rate, spacing, MIN_FFT_SIZE, find_timings);
        let Some(capture) = screened else { continue };
        let timings = (0..capture.block_count()).flat_map(|index| capture.find_timings(index));
        let blocks = timings.flat_map(|timing| find_blocks(&capture, &timing));
        let groups = group_by_cell(blocks.collect(), capture.fft_size());
        for blocks in &groups {
            let power = measure_power(blocks);
            let is_source = |other: &Vec<Ssb>| {
                other[0].cell_id == blocks[0].cell_id
                    && power < MAX_IMAGE_POWER * measure_power(other)
            };
            if groups.iter().any(is_source) {
                continue;
            }
            cells.push((
                power,
                describe_cell(&SlotReceiver { capture: &capture, blocks, subframe_slots }),
            ));
        }
    }
    cells.sort_by(|a, b| b.0.total_cmp(&a.0));
    cells.into_iter().map(|cell| cell.1).collect()
}

/// The symbol timings that hold throughout `block`, then the others that hold over only a few
/// symbols, as in an idle cell.
fn find_timings(block: Block<'_>) -> Vec<SymbolTiming> {
    let correlator = PrefixCorrelator::new(block, Prefix::Normal);
    let (symbols, margin) = (correlator.symbols(), (block.count as f32).ln());
    let locate = |first: usize, count: usize| first..symbols.end.min(first + count * SSB_SYMBOLS);
    let firsts = symbols.clone().step_by(SSB_SYMBOLS);
    let profiles: Vec<PrefixProfile> =
        firsts.clone().map(|first| correlator.measure_profile(locate(first, 1), 1)).collect();
    let whole = correlator.find_timings(&profiles, symbols.clone(), MIN_BLOCK_SCORE + margin);
    let mut timings = select_strongest(whole, MAX_TIMINGS);
    let find_bursts = |(i, first): (usize, usize)| {
        correlator.find_timings(
            profiles[i..].iter().take(2),
            locate(first, 2),
            MIN_BURST_SCORE + margin / 2.0,
        )
    };
    let bursts = firsts.enumerate().flat_map(find_bursts);
    let others = bursts.filter(|burst| !timings.iter().any(|timing| timing.includes(burst)));
    timings.extend(select_strongest(others.collect(), MAX_TIMINGS));
    timings
}

/// The power of the PBCH's pilots in the strongest of `blocks`.
fn measure_power(blocks: &[Ssb]) -> f64 {
    blocks.iter().map(|ssb| ssb.coherence.mean().norm()).fold(0.0, f64::max)
}

/// The blocks of each identity and frequency, in order of time. Of a block that several timings
/// found, the most coherent estimate is kept.
fn group_by_cell(mut blocks: Vec<Ssb>, fft_size: f64) -> Vec<Vec<Ssb>> {
    blocks.sort_by(|a, b| b.coherence.score().total_cmp(&a.coherence.score()));
    let mut cells: Vec<Vec<Ssb>> = Vec::new();
    for ssb in blocks {
        let is_same_cell = |other: &Ssb| {
            other.cell_id == ssb.cell_id && (other.carrier - ssb.carrier).abs() * fft_size < 1.0
        };
        match cells.iter_mut().find(|cell| is_same_cell(&cell[0])) {
            Some(cell) if cell.iter().any(|other| (other.start - ssb.start).abs() < fft_size) => {}
            Some(cell) => cell.push(ssb),
            None => cells.push(vec![ssb]),
        }
    }
    cells.iter_mut().for_each(|cell| cell.sort_by(|a, b| a.start.total_cmp(&b.start)));
    cells
}
