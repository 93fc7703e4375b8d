//! The bands in which to look for a cyclic prefix.

use std::cmp::Reverse;
use std::ops::Range;

use mimo_dsp::stats::quantile;

/// The quantiles of the levels that may be the noise floor: the first where signals fill the
/// spectrum, the second where the receiver's filter attenuates its edges.
const FLOOR_QUANTILES: [f64; 2] = [0.04, 0.5];
/// A cell is occupied above this multiple of the floor: five standard deviations of its level.
const OCCUPIED_RATIO: f32 = 2.0;
/// Two runs of cells are one band if the gap, a fade or null subcarriers, is below this fraction
/// of their widths.
const MAX_GAP_FRACTION: f64 = 0.15;
/// A band's edges are trimmed to this fraction of its median level (−17 dB), where the side lobes
/// of OFDM begin.
const EDGE_RATIO: f32 = 0.02;
/// A valley lies below this fraction of its run's median level (−10 dB),
const VALLEY_RATIO: f32 = 0.1;
/// and is wider than this fraction of the parts beside it, which a null subcarrier is not.
const MAX_NOTCH_FRACTION: f64 = 0.04;
/// The narrowest part of a run that is examined alone, as a fraction of it.
const MIN_PART_FRACTION: f64 = 0.05;
/// The bands that are examined at most, widest first.
const MAX_BANDS: usize = 8;

/// Ranges of cells within `searched`. They may overlap.
pub(super) fn list_bands(levels: &[f32], searched: Range<usize>) -> Vec<Range<usize>> {
    let mut bands: Vec<Range<usize>> = Vec::new();
    for fraction in FLOOR_QUANTILES {
        let threshold = OCCUPIED_RATIO * quantile(levels, fraction) as f32;
        let runs = find_runs(levels, searched.clone(), threshold, MAX_GAP_FRACTION);
        let parts: Vec<_> = runs.iter().flat_map(|run| split_run(levels, run, threshold)).collect();
        for run in runs.into_iter().chain(parts) {
            let band = trim_edges(levels, run);
            let is_similar = |other: &Range<usize>| {
                8 * (band.start.abs_diff(other.start) + band.end.abs_diff(other.end)) <= band.len()
            };
            if band.len() > 1 && !bands.iter().any(is_similar) {
                bands.push(band);
            }
        }
    }
    // A signal that fills the spectrum is its own floor.
    if bands.iter().all(|band| 4 * band.len() < 3 * searched.len()) && !searched.is_empty() {
        bands.push(searched);
    }
    bands.sort_by_key(|band| Reverse(band.len()));
    bands.truncate(MAX_BANDS);
    bands
}

/// The parts of `run` between its valleys, which may be fades or the gaps between signals.
fn split_run(levels: &[f32], run: &Range<usize>, threshold: f32) -> Vec<Range<usize>> {
    let valley = VALLEY_RATIO * quantile(&levels[run.clone()], 0.5) as f32;
    let mut parts = find_runs(levels, run.clone(), threshold.max(valley), MAX_NOTCH_FRACTION);
    parts.retain(|part| part.len() as f64 >= MIN_PART_FRACTION * run.len() as f64);
    parts
}

/// The runs of cells above `threshold`, joined across small gaps.
fn find_runs(
    levels: &[f32],
    searched: Range<usize>,
    threshold: f32,
    max_gap_fraction: f64,
) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for cell in searched.filter(|&cell| levels[cell] > threshold) {
        let mut run = cell..cell + 1;
        while let Some(previous) = runs.pop_if(|previous| {
            let gap = (run.start - previous.end) as f64;
            // A narrow neighbour is another signal.
            gap <= max_gap_fraction * (previous.len() + run.len()) as f64
                && gap <= previous.len().min(run.len()) as f64
        }) {
            run.start = previous.start;
        }
        runs.push(run);
    }
    runs
}

fn trim_edges(levels: &[f32], run: Range<usize>) -> Range<usize> {
    let inside = &levels[run.clone()];
    // Side lobes may be wider than the signal, so the median is taken over power, not over cells.
    let mut sorted = inside.to_vec();
    sorted.sort_by(f32::total_cmp);
    let mut remaining = sorted.iter().sum::<f32>() / 2.0;
    let median = sorted.into_iter().find(|level| {
        remaining -= level;
        remaining <= 0.0
    });
    let is_strong = |&level: &f32| level >= EDGE_RATIO * median.unwrap_or(0.0);
    let first = inside.iter().position(is_strong).unwrap_or(0);
    let last = inside.iter().rposition(is_strong).unwrap_or(0);
    run.start + first..run.start + last + 1
}
