//! The shared channel's demodulation reference signals, of configuration type 1 (38.211 7.4.1.1).
//!
//! Ports 0 and 1 share the even subcarriers, and ports 2 and 3 the odd ones. The second port of
//! each such CDM group alternates its sign.

use std::ops::Range;

use mimo_core::{C32, Frame, FrameView};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::dot;

use super::frame::SLOT_SYMBOLS;
use crate::Grid;
use crate::cellular::{Coherence, Correlator, WINDOW_PILOTS, find_peaks, generate_gold_qpsk};

/// The ports of one DM-RS symbol.
pub const PORT_COUNT: usize = 4;
/// The subcarriers of two resource blocks: the least over which a precoder is constant.
pub const BUNDLE_SUBCARRIERS: usize = 2 * WINDOW_PILOTS;
/// The subcarriers between the pilots whose products do not depend on the cover code.
pub const PRODUCT_SPACING: f64 = 4.0;
/// The power that a port leaks into the other of its group, at most: sin⁴(2π τ) for a delay τ of
/// half a prefix.
pub const MAX_LEAKAGE: f64 = 2.5e-3;
/// The pilots of a symbol in the widest carrier, of 275 resource blocks.
const MAX_PILOTS: usize = 275 * 6;
/// The least score of a symbol's pilots. Other elements reach it with probability 4e-11 per
/// offset; the test of each port follows.
const MIN_SEARCH_SCORE: f32 = 24.0;
/// The least fraction of a bundle's power that is coherent, where it has pilots: an SNR of 0 dB.
const MIN_BUNDLE_COHERENCE: f64 = 0.5;
/// The least power of the pilots in the outer half of a run's last bundle, relative to the inner.
const MIN_EDGE_POWER: f64 = 0.3;
/// The least in-phase score of a port. An absent one reaches it with probability 6e-8.
const MIN_PORT_SCORE: f64 = 14.0;
/// The least correlation of two adjacent pilot symbols that hold the same ports.
const MIN_REPETITION: f64 = 0.8;

/// What places and scrambles the pilots of a slot.
#[derive(Clone, Copy, Debug)]
pub struct PilotLayout {
    pub cell_id: usize,
    pub slot_number: usize,
    /// n_SCID.
    pub scrambling_bit: usize,
    /// The grid's subcarrier at which the sequence starts: point A, or the start of CORESET 0.
    pub origin: isize,
}

/// The least-squares channel estimates of one bundle in one symbol.
pub struct Bundle {
    /// The grid's first subcarrier of it.
    pub first_subcarrier: usize,
    /// For each CDM group, one row per receive antenna.
    pub groups: [Frame; 2],
}

/// Adjacent bundles with pilots, and the ports that they hold.
pub struct Run {
    pub bundles: Vec<Bundle>,
    pub ports: Vec<usize>,
}

/// Searches the only symbol of `grid`, which is `symbol` of slot `slot_number`, for pilots with
/// any origin. Returns their layout and the products of those that are [`PRODUCT_SPACING`] apart.
pub fn find_pilots(
    grid: &Grid,
    cell_id: usize,
    slot_number: usize,
    symbol: usize,
) -> Option<(PilotLayout, Coherence)> {
    let layouts = [0, 1].map(|scrambling_bit| PilotLayout {
        cell_id,
        slot_number,
        scrambling_bit,
        origin: 0,
    });
    let templates = layouts.map(|layout| {
        layout
            .generate_sequence(symbol, 0..MAX_PILOTS)
            .windows(3)
            .map(|r| r[0].conj() * r[2])
            .collect()
    });
    let comb_length = grid.subcarrier_count() / 2;
    let mut correlator = Correlator::new(templates, comb_length + MAX_PILOTS);
    let size = correlator.size();
    let search_comb = |comb: usize| {
        let mut products = vec![C32::ZERO; comb_length];
        for row in grid.view().rows() {
            let pairs = row[comb..].iter().zip(&row[comb + 4..]).step_by(2);
            products.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum += a.conj() * b);
        }
        let (mut powers, variance) =
            (correlator.allocate_powers(), dot(&products, &products).re as f32 / MAX_PILOTS as f32);
        correlator.add_powers(&products, &mut powers);
        let (index, power) = find_peaks(&powers, MIN_SEARCH_SCORE * variance, 1).pop()?;
        let offset =
            (index % size) as isize - if index % size < comb_length { 0 } else { size as isize };
        Some((PilotLayout { origin: 2 * offset + comb as isize, ..layouts[index / size] }, power))
    };
    let hits: Vec<(PilotLayout, f32)> = (0..2).filter_map(search_comb).collect();
    let (mut layout, _) = *max_by_score(&hits, |hit| hit.1.into())?;
    // Where both groups are used, the second has the same sequence one subcarrier higher.
    layout.origin -= isize::from(hits.iter().any(|hit| hit.0.origin == layout.origin - 1));
    let bundles = layout.extract_bundles(grid, 0, symbol);
    let groups = bundles.iter().flat_map(|bundle| &bundle.groups);
    Some((layout, groups.map(|group| Coherence::from_lag(group.view(), 2)).sum()))
}

impl PilotLayout {
    fn generate_sequence(&self, symbol: usize, indices: Range<usize>) -> Vec<C32> {
        let time = (SLOT_SYMBOLS * self.slot_number + symbol + 1) as u64;
        let seed = (time * (2 * self.cell_id as u64 + 1)) << 17;
        generate_gold_qpsk(seed as usize + 2 * self.cell_id + self.scrambling_bit, indices)
    }

    /// Every whole bundle in row `row` of `grid`, which is the slot's `symbol`.
    fn extract_bundles(&self, grid: &Grid, row: usize, symbol: usize) -> Vec<Bundle> {
        let first = (self.origin.min(0).unsigned_abs()).div_ceil(BUNDLE_SUBCARRIERS);
        let end =
            (grid.subcarrier_count() as isize - self.origin).max(0) as usize / BUNDLE_SUBCARRIERS;
        let sequence = self.generate_sequence(symbol, first * WINDOW_PILOTS..end * WINDOW_PILOTS);
        let extract = |(index, sequence): (usize, &[C32])| {
            let first_subcarrier = ((index * BUNDLE_SUBCARRIERS) as isize + self.origin) as usize;
            let groups = [0, 1].map(|group| {
                Frame::from_fn(grid.antenna_count(), WINDOW_PILOTS, |antenna, m| {
                    grid.symbol(antenna, row)[first_subcarrier + 2 * m + group] * sequence[m].conj()
                })
            });
            Bundle { first_subcarrier, groups }
        };
        (first..).zip(sequence.chunks(WINDOW_PILOTS)).map(extract).collect()
    }

    /// Whether the symbol after `symbol` repeats its channel. Ports 4 to 7 change their sign there.
    pub fn is_repeated(&self, grid: &Grid, symbol: usize) -> bool {
        let [early, late] =
            [symbol, symbol + 1].map(|symbol| self.extract_bundles(grid, symbol, symbol));
        let groups = early.iter().zip(&late).flat_map(|(a, b)| a.groups.iter().zip(&b.groups));
        let (mut across_time, mut across_frequency) = (Coherence::default(), Coherence::default());
        for (early, late) in groups.filter(|(early, _)| has_pilots(early.view())) {
            across_time += Coherence::from_pairs(early.view(), late.view());
            across_frequency += Coherence::from_lag(early.view(), 2);
        }
        across_time.mean().norm() > MIN_REPETITION * across_frequency.mean().norm()
    }

    /// The runs in `symbol` of the slot `grid`, whose mean delay is zero.
    pub fn find_runs(&self, grid: &Grid, symbol: usize) -> Vec<Run> {
        let mut runs: Vec<Vec<Bundle>> = vec![Vec::new()];
        for bundle in self.extract_bundles(grid, symbol, symbol) {
            match runs.last_mut() {
                Some(run) if bundle.groups.iter().any(|group| has_pilots(group.view())) => {
                    run.push(bundle)
                }
                _ => runs.push(Vec::new()),
            }
        }
        let runs = runs.into_iter().map(|bundles| Run { ports: detect_ports(&bundles), bundles });
        runs.filter(|run| !run.ports.is_empty()).map(Run::trim_edges).collect()
    }
}

impl Run {
    /// Drops a bundle at either end whose outer resource block lacks the pilots.
    fn trim_edges(mut self) -> Self {
        let is_partial = |bundle: &Bundle, outer: usize| {
            let [outer, inner] = [outer, 1 - outer].map(|half| {
                let pilots = half * WINDOW_PILOTS / 2..(half + 1) * WINDOW_PILOTS / 2;
                let halves = bundle.groups.iter().map(|group| group.view().window(pilots.clone()));
                halves.map(|half| Coherence::from_lag(half, 2).mean().re).sum::<f64>()
            });
            outer < MIN_EDGE_POWER * inner
        };
        self.bundles.pop_if(|last| is_partial(last, 1));
        if self.bundles.first().is_some_and(|first| is_partial(first, 0)) {
            self.bundles.remove(0);
        }
        self
    }
}

impl Bundle {
    /// The pilots of the group of `port`, with that port's cover code removed.
    pub fn remove_cover(&self, port: usize) -> Frame {
        let group = &self.groups[port / 2];
        Frame::from_fn(group.antennas(), WINDOW_PILOTS, |antenna, m| {
            group.row(antenna)[m] * [1.0, -1.0][port * m % 2]
        })
    }

    /// The channel of `port` on each pair of pilots.
    fn despread(&self, port: usize) -> Frame {
        let pilots = self.remove_cover(port);
        Frame::from_fn(pilots.antennas(), WINDOW_PILOTS / 2, |antenna, pair| {
            (pilots.row(antenna)[2 * pair] + pilots.row(antenna)[2 * pair + 1]) / 2.0
        })
    }

    /// The channel of `port` by the filter [1 2 1] / 4, which also rejects the other port's slope.
    /// Every third column has independent noise.
    pub fn despread_without_slope(&self, port: usize) -> Frame {
        let pilots = self.remove_cover(port);
        Frame::from_fn(pilots.antennas(), WINDOW_PILOTS - 2, |antenna, m| {
            let x = &pilots.row(antenna)[m..];
            (x[0] + x[1] * 2.0 + x[2]) / 4.0
        })
    }
}

fn has_pilots(group: FrameView<'_>) -> bool {
    Coherence::from_lag(group, 2).mean().re
        > MIN_BUNDLE_COHERENCE * group.mean_power() * group.antennas() as f64
}

/// The ports whose pilots are coherent, and stronger than another port's leakage.
fn detect_ports(bundles: &[Bundle]) -> Vec<usize> {
    let measure = |port: usize, despread: fn(&Bundle, usize) -> Frame, lag: usize| -> Coherence {
        bundles.iter().map(|bundle| Coherence::from_lag(despread(bundle, port).view(), lag)).sum()
    };
    let powers: [f64; PORT_COUNT] =
        std::array::from_fn(|port| measure(port, Bundle::despread_without_slope, 3).mean().re);
    let min_power = MAX_LEAKAGE * powers.into_iter().fold(0.0, f64::max);
    let is_present = |&port: &usize| {
        powers[port] > min_power
            && measure(port, Bundle::despread, 1).in_phase_score() > MIN_PORT_SCORE
    };
    (0..PORT_COUNT).filter(is_present).collect()
}
