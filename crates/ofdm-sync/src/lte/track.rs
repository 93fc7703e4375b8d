//! Confirms a cell by its reference signals, and follows its timing and carrier through a capture.

use std::ops::Range;

use mimo_core::Frame;
use mimo_dsp::stats::max_by_score;

use super::acquire::Candidate;
use super::cell::{CENTRAL_BLOCKS, Cell, FRAME_SUBFRAMES, SUBFRAME_DURATION, Subframe};
use super::crs::{PILOT_SPACING, generate_sequence, list_pilot_symbols, locate_first_pilot};
use crate::cellular::{Capture, Coherence};

/// The least score of one frame's pilots. Without the cell it is the sum of two unit exponentials,
/// and exceeds this with probability 4e-10. At most 600 frames are tested per 20 ms.
const MIN_CONFIRMATION_SCORE: f64 = 25.0;
/// The fraction of a measured error that is removed, at a high score, and the score at which half
/// of that is.
#[derive(Clone, Copy)]
struct Gain {
    max: f64,
    half_score: f64,
}

/// The gain of the correction by the frame that confirms a cell.
const ACQUISITION_GAIN: Gain = Gain { max: 1.0, half_score: 1.0 };
/// The gain of each subframe's correction. Subframes without pilots must leave the loop unchanged.
const LOOP_GAIN: Gain = Gain { max: 0.5, half_score: 15.0 };
/// The subframes at the ends of a track have at least this fraction of its mean score.
const MIN_EDGE_SCORE: f64 = 0.25;
/// The reference value of the CUSUM test for the cell's end: above the mean score of 2 without it.
const CUSUM_REFERENCE: f64 = 3.5;
/// The cell has ended once the CUSUM is this far below its maximum: after about 25 subframes.
const CUSUM_LIMIT: f64 = 40.0;
/// A TDD cell's longest run of subframes without downlink pilots.
const MAX_SILENT_SUBFRAMES: f64 = 4.0;

/// The nearest other carrier turns the products within a slot by 1/7 of a cycle. At this score
/// their phase has a standard deviation of 0.016 cycles,
const MIN_UNAMBIGUOUS_SCORE: f64 = 50.0;
/// so a phase within this many cycles is six of them from that.
const MAX_UNAMBIGUOUS_CYCLES: f64 = 0.04;

/// The subframes in which a cell is on.
pub struct Track {
    pub cell: Cell,
    /// In order of time, and never empty. Each overlaps the capture.
    pub subframes: Vec<Subframe>,
    /// The samples that they cover, which may extend beyond the capture.
    pub span: Range<f64>,
    /// The power of the pilots of ports 0 and 1.
    pub power: f64,
}

/// The products of neighbouring pilots of ports 0 and 1.
#[derive(Default)]
struct PilotProducts {
    /// Six subcarriers apart: their phase gives the timing error.
    across_frequency: Coherence,
    /// One slot apart: their phase gives the carrier error.
    across_time: Coherence,
    /// In successive pilot symbols: their phase tells apart carriers that differ by a cycle per slot.
    within_slot: Coherence,
}

impl PilotProducts {
    /// The products of one frame inside the capture, from up to half a frame before `anchor`.
    fn measure_frame(capture: &Capture, cell: &Cell, anchor: Subframe) -> Self {
        let (mut products, length) = (Self::default(), FRAME_SUBFRAMES as isize);
        let subframes = (1 - length / 2..length).map(|count| anchor.advance(count, capture));
        let inside = subframes.filter(|subframe| subframe.measure_overlap(capture) > 0.0);
        inside
            .take(FRAME_SUBFRAMES)
            .for_each(|subframe| products.add_subframe(capture, cell, subframe));
        products
    }

    fn add_subframe(&mut self, capture: &Capture, cell: &Cell, subframe: Subframe) {
        let symbols = list_pilot_symbols(cell.prefix, 0);
        let grid =
            cell.demodulate_symbols(capture, subframe, symbols.iter().copied(), CENTRAL_BLOCKS);
        let extract = |(index, &symbol): (usize, &usize)| {
            let sequence =
                generate_sequence(cell, subframe.number, symbol, grid.subcarrier_count());
            let firsts = [0, 1].map(|port| locate_first_pilot(cell, port, symbol));
            Frame::from_fn(2 * grid.antenna_count(), sequence.len(), |row, m| {
                grid.symbol(row / 2, index)[firsts[row % 2] + PILOT_SPACING * m]
                    * sequence[m].conj()
            })
        };
        let rows: Vec<Frame> = symbols.iter().enumerate().map(extract).collect();
        self.across_frequency += rows.iter().map(|row| Coherence::from_lag(row.view(), 1)).sum();
        for pair in rows.chunks(2) {
            self.within_slot += Coherence::from_pairs(pair[0].view(), pair[1].view());
        }
        for (early, late) in rows.iter().zip(&rows[2..]) {
            self.across_time += Coherence::from_pairs(early.view(), late.view());
        }
    }

    fn score(&self) -> f64 {
        self.across_frequency.score() + self.across_time.score()
    }

    /// `subframe` with a part of the measured errors removed.
    fn correct(&self, capture: &Capture, subframe: Subframe, gain: Gain) -> Subframe {
        let weigh = |sum: &Coherence| {
            gain.max * sum.cycles() * sum.score() / (sum.score() + gain.half_score)
        };
        let slot_duration = SUBFRAME_DURATION / 2.0 * capture.fft_size();
        Subframe {
            start: subframe.start
                - weigh(&self.across_frequency) * capture.fft_size() / PILOT_SPACING as f64,
            carrier: subframe.carrier + weigh(&self.across_time) / slot_duration,
            ..subframe
        }
    }
}

impl Track {
    /// Tracks `candidate` in both directions from the first frame whose pilots confirm it.
    pub fn confirm(capture: &Capture, candidate: &Candidate) -> Option<Self> {
        let cell = candidate.cell;
        let anchors =
            (0..).step_by(FRAME_SUBFRAMES).map(|count| candidate.subframe.advance(count, capture));
        let (anchor, products) = (anchors.take_while(|anchor| anchor.start < candidate.end))
            .map(|anchor| (anchor, PilotProducts::measure_frame(capture, &cell, anchor)))
            .find(|(_, products)| products.score() > MIN_CONFIRMATION_SCORE)?;
        let anchor =
            resolve_carrier(capture, &cell, products.correct(capture, anchor, ACQUISITION_GAIN))?;
        let mut scored = follow_cell(capture, &cell, anchor.advance(-1, capture), -1);
        scored.reverse();
        scored.extend(follow_cell(capture, &cell, anchor, 1));
        let min_score =
            MIN_EDGE_SCORE * scored.iter().map(|entry| entry.1).sum::<f64>() / scored.len() as f64;
        let has_pilots = |entry: &(Subframe, f64)| entry.1 > min_score;
        let kept =
            &scored[scored.iter().position(has_pilots)?..=scored.iter().rposition(has_pilots)?];
        let subframes: Vec<Subframe> = kept.iter().map(|entry| entry.0).collect();
        let (start, end) = (subframes.first()?.start, subframes.last()?.advance(1, capture).start);
        let margin = MAX_SILENT_SUBFRAMES * SUBFRAME_DURATION * capture.fft_size();
        let span = if start < margin { 0.0 } else { start }..if end + margin > capture.duration() {
            f64::INFINITY
        } else {
            end
        };
        Some(Self { cell, subframes, span, power: products.across_frequency.mean().norm() })
    }

    /// The mean carrier, in cycles per sample.
    pub fn carrier(&self) -> f64 {
        self.subframes.iter().map(|subframe| subframe.carrier).sum::<f64>()
            / self.subframes.len() as f64
    }
}

/// `anchor` with the most coherent of the carriers that pilots one slot apart cannot distinguish.
/// Where cells overlap, the prefix gives the mean of their carriers, which may be that far off.
fn resolve_carrier(capture: &Capture, cell: &Cell, anchor: Subframe) -> Option<Subframe> {
    let within_slot = PilotProducts::measure_frame(capture, cell, anchor).within_slot;
    if within_slot.score() > MIN_UNAMBIGUOUS_SCORE
        && within_slot.cycles().abs() < MAX_UNAMBIGUOUS_CYCLES
    {
        return Some(anchor);
    }
    let step = (SUBFRAME_DURATION / 2.0 * capture.fft_size()).recip();
    let hypotheses = [0.0, -1.0, 1.0, -2.0, 2.0, -3.0, 3.0]
        .map(|n| Subframe { carrier: anchor.carrier + n * step, ..anchor });
    max_by_score(hypotheses, |&anchor| {
        let products = PilotProducts::measure_frame(capture, cell, anchor);
        products.within_slot.mean().re + products.across_frequency.mean().norm()
    })
}

/// The subframes from `first` in the direction `step`, as far as Page's CUSUM test finds pilots,
/// each with its score.
fn follow_cell(
    capture: &Capture,
    cell: &Cell,
    first: Subframe,
    step: isize,
) -> Vec<(Subframe, f64)> {
    let (mut subframes, mut subframe) = (Vec::new(), first);
    let (mut cusum, mut kept_count) = (0.0, 0);
    while subframe.measure_overlap(capture) > 0.0 && cusum > -CUSUM_LIMIT {
        let mut products = PilotProducts::default();
        products.add_subframe(capture, cell, subframe);
        subframe = products.correct(capture, subframe, LOOP_GAIN);
        subframes.push((subframe, products.score()));
        cusum += products.score() - CUSUM_REFERENCE;
        if cusum > 0.0 {
            (cusum, kept_count) = (0.0, subframes.len());
        }
        subframe = subframe.advance(step, capture);
    }
    subframes.truncate(kept_count);
    subframes
}
