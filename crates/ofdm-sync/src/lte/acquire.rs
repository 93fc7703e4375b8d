//! Cell search by the primary and secondary synchronisation signals (36.211 6.11).

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::LazyLock;

use mimo_core::{C32, C64, to_c32};
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::vector::{combine, dot};

use super::cell::{Cell, Duplex, FRAME_SUBFRAMES, Subframe, list_subcarriers, locate_symbol};
use crate::cellular::{
    Capture, Correlator, MAX_SEARCH_ANTENNAS, SymbolTiming, find_peaks, generate_m_sequence,
    remove_magnitudes, weight_by_channel,
};

/// The subcarriers of the PSS and of the SSS.
pub const SEQUENCE_LENGTH: usize = 62;
/// The Zadoff–Chu root of each sector, N_ID⁽²⁾.
const ROOTS: [f64; 3] = [25.0, 29.0, 34.0];
/// The number of cell-identity groups, N_ID⁽¹⁾.
const GROUP_COUNT: usize = 168;
/// The delays from the prefix's timing at which the PSS is tried, in FFT lengths. They are less than
/// its resolution of 1/62 apart.
const DELAYS: [f64; 5] = [-0.026, -0.013, 0.0, 0.013, 0.026];
/// The least mean power of a PSS correlation is 1 + this / √n for n terms; noise has a mean of 1.
const MIN_PSS_DEVIATIONS: f32 = 5.0;
/// A Zadoff–Chu sequence that is shifted in frequency resembles a delayed one, so each symbol and
/// sector keeps this many peaks, for the SSS to decide among.
const PEAKS_PER_SECTOR: usize = 4;
/// The PSS peaks per timing whose SSS is tested.
const MAX_PEAKS: usize = 16;
/// The least SSS score. Noise exceeds it for one of 336 sequences with probability 0.002; the
/// reference signals then confirm the cell.
const MIN_SSS_SCORE: f32 = 12.0;
/// Synchronised cells of one sector share their PSS, so each peak keeps this many identities.
const IDENTITIES_PER_PEAK: usize = 2;

/// The m-sequences s, c and z of the SSS (36.211 6.11.2.1), each three times in a row.
static M_SEQUENCES: LazyLock<[Vec<C32>; 3]> = LazyLock::new(|| {
    [&[0, 2][..], &[0, 3], &[0, 1, 2, 4]].map(|taps| {
        generate_m_sequence(&[0, 0, 0, 0, 1], taps).repeat(3).into_iter().map(C32::from).collect()
    })
});
/// The PSS of each sector at each of [`DELAYS`].
static TEMPLATES: LazyLock<Vec<Vec<C32>>> = LazyLock::new(|| {
    (0..ROOTS.len()).flat_map(|sector| DELAYS.map(|delay| build_template(sector, delay))).collect()
});

/// A cell that the reference signals have yet to confirm.
pub struct Candidate {
    pub cell: Cell,
    /// The subframe of its first SSS.
    pub subframe: Subframe,
    /// The sample of its last PSS.
    pub end: f64,
    pub score: f32,
}

/// The PSS of one sector, in every half-frame of a block.
struct PssPeak {
    sector: usize,
    /// The sample at which each occurrence's prefix ends.
    starts: Vec<f64>,
    carrier: f64,
    power: f32,
}

/// The candidates with the symbol `timing` whose PSS lies on `subcarriers`, strongest first.
pub fn find_candidates(
    capture: &Capture,
    timing: &SymbolTiming,
    subcarriers: Range<i32>,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for peak in find_pss_peaks(capture, timing, subcarriers.collect()) {
        for duplex in [Duplex::Fdd, Duplex::Tdd] {
            candidates.extend(detect_sss(
                capture,
                &peak,
                Cell { id: peak.sector, prefix: timing.prefix, duplex },
            ));
        }
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates
}

/// Correlates every symbol with each PSS across the subcarriers, and sums the half-frames' powers.
fn find_pss_peaks(capture: &Capture, timing: &SymbolTiming, subcarriers: Vec<i32>) -> Vec<PssPeak> {
    let starts = timing.list_symbol_starts();
    let mut correlator = Correlator::new(TEMPLATES.iter().cloned(), subcarriers.len());
    let (size, period) = (correlator.size(), FRAME_SUBFRAMES * timing.prefix.slot_symbols());
    let (mut peaks, mut powers) = (Vec::new(), correlator.allocate_powers());
    for first in 0..period.min(starts.len()) {
        let starts: Vec<f64> = starts[first..].iter().step_by(period).copied().collect();
        let mut grid = capture.demodulate(&starts, &subcarriers, timing.carrier, timing.prefix);
        let antenna_count = grid.antenna_count().min(MAX_SEARCH_ANTENNAS);
        powers.fill(0.0);
        for term in 0..antenna_count * starts.len() {
            let symbol = grid.symbol_mut(term % antenna_count, term / antenna_count);
            remove_magnitudes(symbol);
            correlator.add_powers(symbol, &mut powers);
        }
        let term_count = (antenna_count * starts.len()) as f32;
        let min_power = term_count + MIN_PSS_DEVIATIONS * term_count.sqrt();
        for (sector, powers) in powers.chunks(DELAYS.len() * size).enumerate() {
            for (index, power) in find_peaks(powers, min_power, PEAKS_PER_SECTOR) {
                let centre = subcarriers[0] + (index % size + SEQUENCE_LENGTH / 2) as i32;
                let delay = DELAYS[index / size] * capture.fft_size();
                peaks.push(PssPeak {
                    sector,
                    starts: starts.iter().map(|start| start + delay).collect(),
                    carrier: wrap_cycles(timing.carrier + f64::from(centre) / capture.fft_size()),
                    power: (power - term_count) / term_count.sqrt(),
                });
            }
        }
    }
    peaks.sort_by(|a, b| b.power.total_cmp(&a.power));
    peaks.truncate(MAX_PEAKS);
    peaks
}

/// Coherent detection of the SSS, with the channel from the PSS. `format.id` is the sector.
fn detect_sss(capture: &Capture, peak: &PssPeak, format: Cell) -> Vec<Candidate> {
    let slot = format.prefix.slot_symbols();
    let [sss_time, pss_time] = match format.duplex {
        Duplex::Fdd => [slot - 2, slot - 1],
        Duplex::Tdd => [2 * slot - 1, 2 * slot + 2],
    }
    .map(|symbol| locate_symbol(format.prefix, symbol) * capture.fft_size());
    let gap = pss_time - sss_time;
    let starts: Vec<f64> = peak.starts.iter().flat_map(|&start| [start - gap, start]).collect();
    let subcarriers = list_subcarriers(SEQUENCE_LENGTH);
    let grid = capture.demodulate(&starts, &subcarriers, peak.carrier, format.prefix);
    let (pss, mut weighted) = (generate_pss(peak.sector), [[C32::ZERO; SEQUENCE_LENGTH]; 2]);
    for antenna in 0..grid.antenna_count() {
        for i in 0..peak.starts.len() {
            let [sss, received] = [2 * i, 2 * i + 1].map(|symbol| grid.symbol(antenna, symbol));
            weight_by_channel(sss, received, &pss, &mut weighted[i % 2]);
        }
    }
    let variance = dot(weighted.as_flattened(), weighted.as_flattened()).re as f32;
    let [even, odd] = weighted.map(|weighted| correlate_sss(&weighted, peak.sector));
    // Index 2g + h is group g, starting in half-frame h.
    let scores: Vec<f32> =
        (0..even.len()).map(|i| (even[i] + odd[i ^ 1]).norm_sqr() / variance).collect();
    let end = peak.starts[peak.starts.len() - 1];
    let describe_candidate = |(index, score): (usize, f32)| {
        let subframe = Subframe {
            number: index % 2 * FRAME_SUBFRAMES / 2,
            start: peak.starts[0] - pss_time,
            carrier: peak.carrier,
        };
        Candidate {
            cell: Cell { id: index / 2 * ROOTS.len() + peak.sector, ..format },
            subframe,
            end,
            score,
        }
    };
    find_peaks(&scores, MIN_SSS_SCORE, IDENTITIES_PER_PEAK)
        .into_iter()
        .map(describe_candidate)
        .collect()
}

/// The Zadoff–Chu sequence of length 63, `delay` FFT lengths late, with its middle value on DC
/// punctured.
fn build_template(sector: usize, delay: f64) -> Vec<C32> {
    let get_value = |n: f64| C64::cis(-PI * ROOTS[sector] * n * (n + 1.0) / 63.0 - TAU * delay * n);
    (0..63).map(|n| if n == 31 { C32::ZERO } else { to_c32(get_value(n.into())) }).collect()
}

fn generate_pss(sector: usize) -> Vec<C32> {
    let mut pss = TEMPLATES[sector * DELAYS.len() + DELAYS.len() / 2].clone();
    pss.remove(SEQUENCE_LENGTH / 2);
    pss
}

/// The correlation of `values` with each group's SSS in subframes 0 and 5. Its even and odd values
/// are cyclic shifts of one m-sequence, so nine correlations of length 31 give all 336.
fn correlate_sss(values: &[C32; SEQUENCE_LENGTH], sector: usize) -> Vec<C32> {
    let [s, c, z] = &*M_SEQUENCES;
    let shifts: [&[C32]; 31] = std::array::from_fn(|n| &s[n..]);
    let correlate = |descrambled: [C32; 31]| {
        let mut correlations = [C32::ZERO; 32];
        combine(&shifts, &descrambled, &mut correlations);
        correlations
    };
    let even = correlate(std::array::from_fn(|n| values[2 * n] * c[n + sector].re));
    let odd: [_; 8] = std::array::from_fn(|shift| {
        correlate(std::array::from_fn(|n| {
            values[2 * n + 1] * (c[n + sector + 3].re * z[n + shift].re)
        }))
    });
    let correlate_group = |group: usize| {
        let q = (group + group / 30 * (group / 30 + 1) / 2) / 30;
        let m = group + q * (q + 1) / 2;
        let (m0, m1) = (m % 31, (m % 31 + m / 31 + 1) % 31);
        [even[m0] + odd[m0 % 8][m1], even[m1] + odd[m1 % 8][m0]]
    };
    (0..GROUP_COUNT).flat_map(correlate_group).collect()
}
