//! Divides a frame among the bursts that it holds, by their power.

use std::ops::Range;

use mimo_core::FrameView;
use mimo_dsp::change_point::segment_by_power;
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::total_power;

use super::PilotReceiver;
use crate::error::Error;

/// The power is averaged over cells of this many symbols.
const CELL_SYMBOLS: f64 = 4.0;
/// The samples per symbol that are assumed where they are not known.
const DEFAULT_SAMPLES_PER_SYMBOL: f64 = 4.0;
/// A gap has at least this many symbols, and as many as the pilots, which may have silent slots.
const MIN_GAP_SYMBOLS: usize = 32;
/// A gap is within this factor (3 dB) of the lowest power, and a burst is beyond it.
const MAX_GAP_POWER_RATIO: f64 = 2.0;
/// A power below this fraction (−40 dB) of the highest is a gap, whatever the lowest is.
const MIN_BURST_POWER_FRACTION: f64 = 1e-4;

impl PilotReceiver {
    /// The ranges of `frame` that hold one burst each; at least one. Oversampled bursts have half
    /// of the gap on each side, from which their noise is measured. In symbols, each range but the
    /// first starts with its pilots.
    pub fn split_bursts(
        &self,
        frame: FrameView<'_>,
        samples_per_symbol: Option<f64>,
    ) -> Result<Vec<Range<usize>>, Error> {
        let sps = samples_per_symbol.unwrap_or(DEFAULT_SAMPLES_PER_SYMBOL);
        let pilot_symbols = self.options.book.length();
        let cell_length = (CELL_SYMBOLS * sps) as usize;
        let min_gap = (pilot_symbols.max(MIN_GAP_SYMBOLS) as f64 * sps) as usize;
        let min_burst = (pilot_symbols as f64 * sps).ceil() as usize;
        let mut boundaries = vec![0];
        for gap in find_gaps(frame, cell_length, min_gap) {
            let boundary = match sps == 1.0 {
                true => self.locate_pilots(frame, gap.end, 2 * cell_length)?,
                false => gap.start.midpoint(gap.end),
            };
            let previous = boundaries[boundaries.len() - 1];
            if boundary >= previous + min_burst && boundary + min_burst <= frame.samples() {
                boundaries.push(boundary);
            }
        }
        boundaries.push(frame.samples());
        Ok(boundaries.array_windows().map(|&[start, end]| start..end).collect())
    }

    /// The symbol within `max_distance` of `edge` from which pilots are most probable.
    fn locate_pilots(
        &self,
        frame: FrameView,
        edge: usize,
        max_distance: usize,
    ) -> Result<usize, Error> {
        let length = self.options.book.length();
        let mut scores = Vec::new();
        for start in edge.saturating_sub(max_distance)..=edge + max_distance {
            let pilots = frame.window(start..start + length);
            if pilots.samples() == length {
                let analysis = self.counter.analyse(&[pilots])?;
                let log_odds = analysis.has_posterior().then(|| analysis.compute_log_odds());
                let explained_power = analysis.measure_explained_power();
                scores.push((start, log_odds.transpose()?.unwrap_or(explained_power)));
            }
        }
        Ok(max_by_score(scores, |&(_, score)| score).map_or(edge, |(start, _)| start))
    }
}

/// The ranges of at least `min_length` samples that hold only noise and lie between two bursts.
fn find_gaps(frame: FrameView<'_>, cell_length: usize, min_length: usize) -> Vec<Range<usize>> {
    if frame.samples() < 2 * min_length.max(cell_length) {
        return Vec::new();
    }
    let powers = total_power(frame.rows());
    let cells: Vec<f32> = powers.chunks_exact(cell_length).map(|cell| cell.iter().sum()).collect();
    // One stream moves all antennas together, so each symbol counts as one dimension.
    let segments = segment_by_power(&cells, CELL_SYMBOLS);
    let is_long = |cells: &Range<usize>| cells.len() * cell_length >= min_length;
    let long = segments.iter().filter(|segment| is_long(&segment.cells) && segment.power > 0.0);
    let lowest = long.map(|segment| segment.power).fold(f64::INFINITY, f64::min);
    let highest = segments.iter().map(|segment| segment.power).fold(0.0, f64::max);
    let noise_limit = Some(MAX_GAP_POWER_RATIO * lowest).filter(|&limit| limit < highest);
    let limit = noise_limit.unwrap_or(0.0).max(MIN_BURST_POWER_FRACTION * highest);
    (segments.chunk_by(|a, b| (a.power <= limit) == (b.power <= limit)))
        .filter(|run| run[0].power <= limit)
        .map(|run| run[0].cells.start..run[run.len() - 1].cells.end)
        .filter(|gap| is_long(gap) && gap.start > 0 && gap.end < cells.len())
        .map(|gap| gap.start * cell_length..gap.end * cell_length)
        .collect()
}
