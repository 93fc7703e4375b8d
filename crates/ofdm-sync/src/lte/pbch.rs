//! The broadcast channel, whose CRC mask states the number of ports (36.211 6.6, 36.212 5.3.1).

use super::cell::{BANDWIDTHS, CENTRAL_BLOCKS, Cell};
use super::channel::ChannelEstimator;
use super::crs::{SubframeGrid, list_pilot_symbols};
use super::precoding::Scheme;
use crate::cellular::{BLOCK_SUBCARRIERS, generate_gold_qpsk};
use crate::coding::{ConvolutionalCode, Crc};

/// The bits of the master information block, and of the block with its CRC.
const MIB_BITS: usize = 24;
const BLOCK_BITS: usize = 40;
/// The frames over which one codeword is spread. Each can be decoded alone.
const FRAME_COUNT: usize = 4;
/// The CRC mask of each port count (36.212 table 5.3.1.1-1).
const CRC_MASKS: [(usize, u32); 3] = [(1, 0), (2, 0xffff), (4, 0x5555)];
/// The column permutation of the sub-block interleaver (36.212 table 5.1.4-2).
#[rustfmt::skip]
const COLUMN_ORDER: [usize; 32] = [
    1, 17, 9, 25, 5, 21, 13, 29, 3, 19, 11, 27, 7, 23, 15, 31,
    0, 16, 8, 24, 4, 20, 12, 28, 2, 18, 10, 26, 6, 22, 14, 30,
];

/// What a decoded master information block states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mib {
    pub port_count: usize,
    /// The bandwidth, in resource blocks.
    pub block_count: usize,
}

/// Decodes the PBCH in `grid`, the central resource blocks of a subframe 0, for each port count
/// from `min_port_count` up.
pub fn decode_mib(
    cell: &Cell,
    grid: &SubframeGrid,
    estimator: &mut ChannelEstimator,
    min_port_count: usize,
) -> Option<Mib> {
    let positions = list_positions(cell);
    let scrambling = generate_gold_qpsk(cell.id, 0..FRAME_COUNT * positions.len());
    let interleaving: Vec<usize> = (COLUMN_ORDER.into_iter())
        .flat_map(|column| [column, column + 32])
        .filter_map(|index| index.checked_sub(64 - BLOCK_BITS))
        .collect();
    CRC_MASKS.into_iter().filter(|mask| mask.0 >= min_port_count).find_map(|(port_count, mask)| {
        let elements = estimator.gather(grid, &positions, port_count);
        let layer = Scheme::from_port_count(port_count)
            .equalise(&elements, &vec![0; positions.len()])
            .pop()?;
        scrambling.chunks(positions.len()).enumerate().find_map(|(frame, scrambling)| {
            let estimates = layer.symbols.iter().zip(&layer.noise_variances).zip(scrambling);
            let soft_bits = estimates
                .flat_map(|((z, variance), c)| [z.re * c.re, z.im * c.im].map(|x| -x / variance));
            let mut coded = [[0.0; 3]; BLOCK_BITS];
            for (index, soft_bit) in (2 * frame * positions.len()..).zip(soft_bits) {
                coded[interleaving[index % BLOCK_BITS]][index / BLOCK_BITS % 3] += soft_bit;
            }
            let block_count = parse_bandwidth(&ConvolutionalCode::LTE.decode(&coded), mask)?;
            Some(Mib { port_count, block_count })
        })
    })
}

/// The first four symbols of slot 1, without the pilots of all four ports.
fn list_positions(cell: &Cell) -> Vec<(usize, usize)> {
    let slot = cell.prefix.slot_symbols();
    let pilot_symbols = [0, 2].map(|port| list_pilot_symbols(cell.prefix, port)).concat();
    (slot..slot + 4)
        .flat_map(|symbol| (0..CENTRAL_BLOCKS * BLOCK_SUBCARRIERS).map(move |k| (symbol, k)))
        .filter(|(symbol, k)| k % 3 != cell.id % 3 || !pilot_symbols.contains(symbol))
        .collect()
}

/// The bandwidth in `bits`, if their CRC holds under `mask`. Silence decodes as all zeros, which
/// is rejected.
fn parse_bandwidth(bits: &[u8], mask: u32) -> Option<usize> {
    let to_integer = |bits: &[u8]| bits.iter().fold(0, |value, &bit| value << 1 | u32::from(bit));
    let (mib, parity) = bits.split_at_checked(MIB_BITS)?;
    let is_valid = Crc::LTE_16.compute(mib) ^ to_integer(parity) == mask && bits.contains(&1);
    BANDWIDTHS.get(to_integer(&mib[..3]) as usize).copied().filter(|_| is_valid)
}
