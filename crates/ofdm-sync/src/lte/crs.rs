//! The cell-specific reference signals (36.211 6.10.1).

use mimo_core::{C32, Frame};

use super::cell::{Cell, Subframe};
use crate::cellular::{Capture, Coherence, Prefix, build_references, generate_gold_qpsk};
use crate::{Grid, References};

/// The subcarriers from one pilot of a port to the next.
pub const PILOT_SPACING: usize = 6;
/// The most antenna ports.
pub const MAX_PORTS: usize = 4;
/// N_RB^max,DL: the index in the sequence of the first pilot above DC.
const CENTRE_INDEX: usize = 110;
/// The least coherence score of a port. An absent one reaches it with probability 1e-7.
const MIN_PORT_SCORE: f64 = 16.0;
/// The least power of a port, relative to the strongest. Ports 0 and 1 share their sequence, so
/// inter-carrier interference from one resembles the other.
const MIN_PORT_POWER: f64 = 1e-3;

/// The least-squares channel estimates of one port in one symbol.
pub struct PilotRow {
    /// The symbol's index in its subframe.
    pub symbol: usize,
    /// The grid's subcarrier of the first pilot.
    pub first_subcarrier: usize,
    /// One row per receive antenna.
    pub gains: Frame,
}

/// A subframe's grid and the pilots of each port that a cell can have.
pub struct SubframeGrid {
    pub subframe: Subframe,
    pub grid: Grid,
    pub pilots: [Vec<PilotRow>; MAX_PORTS],
}

impl SubframeGrid {
    /// Demodulates the central `block_count` resource blocks.
    pub fn new(capture: &Capture, cell: &Cell, subframe: Subframe, block_count: usize) -> Self {
        let grid = cell.demodulate_symbols(capture, subframe, 0..cell.symbol_count(), block_count);
        let pilots = std::array::from_fn(|port| {
            let extract = |symbol| {
                let sequence =
                    generate_sequence(cell, subframe.number, symbol, grid.subcarrier_count());
                let first_subcarrier = locate_first_pilot(cell, port, symbol);
                let gains = Frame::from_fn(grid.antenna_count(), sequence.len(), |antenna, m| {
                    grid.symbol(antenna, symbol)[first_subcarrier + PILOT_SPACING * m]
                        * sequence[m].conj()
                });
                PilotRow { symbol, first_subcarrier, gains }
            };
            list_pilot_symbols(cell.prefix, port).into_iter().map(extract).collect()
        });
        Self { subframe, grid, pilots }
    }

    /// The products of adjacent pilots of `port`.
    pub fn measure_coherence(&self, port: usize) -> Coherence {
        self.pilots[port].iter().map(|row| Coherence::from_lag(row.gains.view(), 1)).sum()
    }
}

/// The symbols of a subframe in which `port` has pilots.
pub fn list_pilot_symbols(prefix: Prefix, port: usize) -> Vec<usize> {
    let slot = prefix.slot_symbols();
    if port < 2 { vec![0, slot - 3, slot, 2 * slot - 3] } else { vec![1, slot + 1] }
}

/// (v + v_shift) mod 6.
pub fn locate_first_pilot(cell: &Cell, port: usize, symbol: usize) -> usize {
    let slot = cell.prefix.slot_symbols();
    let is_shifted = if port < 2 { !symbol.is_multiple_of(slot) } else { symbol >= slot };
    (3 * (port + usize::from(is_shifted)) + cell.id) % PILOT_SPACING
}

/// The pilots of one symbol in the central `subcarrier_count` subcarriers.
pub fn generate_sequence(
    cell: &Cell,
    subframe_number: usize,
    symbol: usize,
    subcarrier_count: usize,
) -> Vec<C32> {
    let count = cell.prefix.slot_symbols();
    let (slot, symbol) = (2 * subframe_number + symbol / count, symbol % count);
    let seed = 1024 * (7 * (slot + 1) + symbol + 1) * (2 * cell.id + 1)
        + 2 * cell.id
        + usize::from(cell.prefix == Prefix::Normal);
    let half = subcarrier_count / PILOT_SPACING / 2;
    generate_gold_qpsk(seed, CENTRE_INDEX - half..CENTRE_INDEX + half)
}

/// The number of ports whose pilots are coherent: 1, 2 or 4.
pub fn count_ports(subframes: &[SubframeGrid]) -> usize {
    // The sequence repeats in each frame, so only one subframe of each number is independent.
    let mut distinct: Vec<&SubframeGrid> = subframes.iter().collect();
    distinct.sort_by_key(|grid| grid.subframe.number);
    distinct.dedup_by_key(|grid| grid.subframe.number);
    let ports: [Coherence; MAX_PORTS] =
        std::array::from_fn(|port| distinct.iter().map(|grid| grid.measure_coherence(port)).sum());
    let strongest = ports.iter().map(|port| port.mean().norm()).fold(0.0, f64::max);
    let is_present = |port: &Coherence| {
        port.score() > MIN_PORT_SCORE && port.mean().norm() > MIN_PORT_POWER * strongest
    };
    ports.iter().rposition(is_present).map_or(1, |port| (port + 1).next_power_of_two())
}

/// The pilot block in which a patch is two symbols of one resource block.
pub fn collect_references(subframes: &[SubframeGrid]) -> Option<References> {
    let collect_port = |port: usize| {
        let mut patches = Vec::new();
        for rows in subframes.iter().map(|grid| &grid.pilots[port]) {
            for (early, late) in rows[0].gains.rows().zip(rows[1].gains.rows()) {
                let pairs = early.chunks(2).zip(late.chunks(2));
                patches.extend(pairs.flat_map(|(early, late)| early.iter().chain(late)));
            }
        }
        patches
    };
    build_references(&[0, 1, 2, 3].map(collect_port), 4, MIN_PORT_POWER, &[1, 2, 4])
}
