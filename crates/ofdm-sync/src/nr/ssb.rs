//! Cell search by the SS/PBCH block (38.211 7.4.1.4, 7.4.2 and 7.4.3).

use std::sync::LazyLock;

use mimo_core::{C32, Frame};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::{combine, dot, sum_and_peaks};

use crate::Grid;
use crate::cellular::{
    Capture, Coherence, Correlator, MAX_SEARCH_ANTENNAS, Prefix, SymbolTiming, find_peaks,
    generate_gold_qpsk, generate_m_sequence, remove_magnitudes, weight_by_channel,
};
use crate::kernels::add_conjugate_products;

/// The subcarriers and symbols of a block.
pub const SSB_SUBCARRIERS: usize = 240;
pub const SSB_SYMBOLS: usize = 4;
/// The subcarriers of the PSS and of the SSS, and the block's subcarrier at which they start.
const SEQUENCE_LENGTH: usize = 127;
const SEQUENCE_START: usize = 56;
/// The number of sectors, N_ID⁽²⁾, and of cell-identity groups, N_ID⁽¹⁾.
const SECTOR_COUNT: usize = 3;
const GROUP_COUNT: usize = 336;
/// The subcarriers from one pilot of the PBCH to the next.
pub const PILOT_SPACING: usize = 4;
/// The least real part of a PSS correlation. That of noise has a variance of 1/2, and exceeds this
/// with probability 2e-5.
const MIN_PSS_CORRELATION: f32 = 2.9;
/// The PSS peaks per timing that are tested.
const MAX_PEAKS: usize = 24;
/// The least SSS score. Noise exceeds it for one of 336 sequences with probability 5e-6.
const MIN_SSS_SCORE: f32 = 18.0;
/// The least score of the PBCH's pilots. Without them one of 8 sequences exceeds it with
/// probability 5e-5, independently of the SSS: 3e-10 for both.
const MIN_PILOT_SCORE: f64 = 12.0;
/// Synchronised cells of one sector share their PSS, so each peak keeps this many identities.
const IDENTITIES_PER_PEAK: usize = 2;

/// The m-sequences of the PSS and of the two factors of the SSS, each twice in a row.
static M_SEQUENCES: LazyLock<[Vec<C32>; 3]> = LazyLock::new(|| {
    let unit = [1, 0, 0, 0, 0, 0, 0];
    [([0, 1, 1, 0, 1, 1, 1], 4), (unit, 4), (unit, 1)].map(|(initial_bits, tap)| {
        generate_m_sequence(&initial_bits, &[0, tap]).repeat(2).into_iter().map(C32::from).collect()
    })
});

/// A confirmed SS/PBCH block.
#[derive(Clone, Debug)]
pub struct Ssb {
    pub cell_id: usize,
    /// ī_SSB: the low bits of its index, with the half-frame bit where a burst has 4 blocks.
    pub pilot_index: usize,
    /// The sample at which the prefix of its PSS ends.
    pub start: f64,
    /// The frequency of its subcarrier 120, in cycles per sample.
    pub carrier: f64,
    /// The products of the PBCH's adjacent pilots.
    pub coherence: Coherence,
    /// The least-squares channel on the PBCH's first symbol, for each receive antenna.
    pub channel: Frame,
}

impl Ssb {
    /// The SNR of the PBCH's pilots, from the differences of adjacent ones.
    pub fn measure_snr(&self) -> f64 {
        let pilots = self.channel.view();
        let (early, late) =
            (pilots.window(0..pilots.samples() - 1), pilots.window(1..pilots.samples()));
        let power = Coherence::from_pairs(early, late).mean().norm() / pilots.antennas() as f64;
        power / (early.mean_power().midpoint(late.mean_power()) - power)
    }
}

/// The blocks with the symbol `timing`, at any frequency.
pub fn find_blocks(capture: &Capture, timing: &SymbolTiming) -> Vec<Ssb> {
    // The products of adjacent subcarriers are nearly real for any delay within the prefix, and so
    // are the templates. One complex correlation therefore serves two symbols.
    let subcarriers = capture.list_subcarriers();
    let templates =
        (0..SECTOR_COUNT).map(|sector| get_pss(sector).windows(2).map(|x| x[0] * x[1]).collect());
    let mut correlator = Correlator::new(templates, subcarriers.len());
    let (size, mut peaks) = (correlator.size(), Vec::new());
    let [mut even, mut odd] = [(); 2].map(|()| vec![C32::ZERO; subcarriers.len()]);
    for starts in timing.list_symbol_starts().chunks(14) {
        let grid = capture.demodulate(starts, &subcarriers, timing.carrier, Prefix::Normal);
        for (pair, starts) in starts.chunks(2).enumerate() {
            multiply_adjacent(&grid, 2 * pair, &mut even);
            multiply_adjacent(&grid, 2 * pair + starts.len() - 1, &mut odd);
            even.iter_mut().zip(&odd).for_each(|(even, odd)| *even = C32::new(even.re, odd.re));
            for (sector, correlations) in correlator.correlate(&even).chunks(size).enumerate() {
                let largest = sum_and_peaks(correlations).1;
                for part in (0..starts.len()).filter(|&part| largest[part] > MIN_PSS_CORRELATION) {
                    let values: Vec<f32> =
                        correlations.iter().map(|z| [z.re, z.im][part]).collect();
                    for (offset, value) in find_peaks(&values, MIN_PSS_CORRELATION, 2) {
                        let centre =
                            subcarriers[0] + (offset + SSB_SUBCARRIERS / 2 - SEQUENCE_START) as i32;
                        let carrier = timing.carrier + f64::from(centre) / capture.fft_size();
                        peaks.push((value, sector, starts[part], carrier));
                    }
                }
            }
        }
    }
    peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
    let strongest = peaks.into_iter().take(MAX_PEAKS);
    strongest
        .flat_map(|(_, sector, start, carrier)| confirm_block(capture, sector, start, carrier))
        .collect()
}

/// The phases of the products of adjacent subcarriers in `symbol`, summed over the antennas.
fn multiply_adjacent(grid: &Grid, symbol: usize, products: &mut [C32]) {
    products.fill(C32::ZERO);
    for antenna in 0..grid.antenna_count().min(MAX_SEARCH_ANTENNAS) {
        let row = grid.symbol(antenna, symbol);
        add_conjugate_products(row, &row[1..], products);
    }
    remove_magnitudes(products);
}

/// The blocks whose SSS and PBCH pilots follow the PSS of `sector` at `start` and `carrier`.
fn confirm_block(capture: &Capture, sector: usize, start: f64, carrier: f64) -> Vec<Ssb> {
    let subcarriers: Vec<i32> =
        (0..SSB_SUBCARRIERS as i32).map(|k| k - SSB_SUBCARRIERS as i32 / 2).collect();
    let period = (1.0 + Prefix::Normal.length()) * capture.fft_size();
    let demodulate = |start: f64, symbol_count: usize| {
        let starts: Vec<f64> =
            (0..symbol_count).map(|symbol| start + symbol as f64 * period).collect();
        capture.demodulate(&starts, &subcarriers, carrier, Prefix::Normal)
    };
    let (first, pss) = (demodulate(start, 1), get_pss(sector));
    let gains = Frame::from_fn(first.antenna_count(), SEQUENCE_LENGTH, |antenna, k| {
        first.symbol(antenna, 0)[SEQUENCE_START + k] * pss[k]
    });
    let start = start
        - Coherence::from_lag(gains.view(), PILOT_SPACING).cycles() / PILOT_SPACING as f64
            * capture.fft_size();
    let grid = demodulate(start, SSB_SYMBOLS);
    let confirm_identity = |(group, _): (usize, f32)| {
        let cell_id = SECTOR_COUNT * group + sector;
        let hypotheses = (0..8).map(|index| (index, measure_pilots(&grid, cell_id, index)));
        let (pilot_index, (coherence, channel)) =
            max_by_score(hypotheses, |(_, fit)| fit.0.score())?;
        // The PBCH is wider than the PSS, and gives a finer delay.
        let start = start - coherence.cycles() / PILOT_SPACING as f64 * capture.fft_size();
        (coherence.score() > MIN_PILOT_SCORE).then_some(Ssb {
            cell_id,
            pilot_index,
            start,
            carrier,
            coherence,
            channel,
        })
    };
    let groups = find_peaks(&score_sss(&grid, sector), MIN_SSS_SCORE, IDENTITIES_PER_PEAK);
    groups.into_iter().filter_map(confirm_identity).collect()
}

fn get_pss(sector: usize) -> &'static [C32] {
    &M_SEQUENCES[0][43 * sector..][..SEQUENCE_LENGTH]
}

/// The squared correlation with each group's SSS over its variance, with the channel from the PSS.
fn score_sss(grid: &Grid, sector: usize) -> Vec<f32> {
    let mut weighted = [C32::ZERO; SEQUENCE_LENGTH];
    for antenna in 0..grid.antenna_count() {
        let [pss, sss] =
            [0, 2].map(|symbol| &grid.symbol(antenna, symbol)[SEQUENCE_START..][..SEQUENCE_LENGTH]);
        weight_by_channel(sss, pss, get_pss(sector), &mut weighted);
    }
    let ([_, x0, x1], variance) = (&*M_SEQUENCES, dot(&weighted, &weighted).re as f32);
    let shifts: Vec<&[C32]> = (0..SEQUENCE_LENGTH).map(|k| &x1[k..]).collect();
    let score_third = |third: usize| {
        let factor = &x0[15 * third + 5 * sector..];
        let descrambled: Vec<C32> = weighted.iter().zip(factor).map(|(z, x)| z * x.re).collect();
        let mut correlations = [C32::ZERO; GROUP_COUNT / 3];
        combine(&shifts, &descrambled, &mut correlations);
        correlations.map(|z| z.norm_sqr() / variance)
    };
    (0..3).flat_map(score_third).collect()
}

/// The coherence of the PBCH's pilots for ī_SSB = `index`, and their first symbol's channel.
fn measure_pilots(grid: &Grid, cell_id: usize, index: usize) -> (Coherence, Frame) {
    let seed = 2048 * (index + 1) * (cell_id / 4 + 1) + 64 * (index + 1) + cell_id % 4;
    let sequence = generate_gold_qpsk(seed, 0..144);
    // The symbol, the first subcarrier and the part of the sequence of each run of pilots.
    let runs = [(1, 0, 0..60), (2, 0, 60..72), (2, 192, 72..84), (3, 0, 84..144)];
    let runs = runs.map(|(symbol, first, part)| {
        Frame::from_fn(grid.antenna_count(), part.len(), |antenna, m| {
            grid.symbol(antenna, symbol)[first + cell_id % 4 + PILOT_SPACING * m]
                * sequence[part.start + m].conj()
        })
    });
    let coherence = runs.iter().map(|run| Coherence::from_lag(run.view(), 1)).sum();
    let [channel, ..] = runs;
    (coherence, channel)
}
