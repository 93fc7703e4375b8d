//! Finds where consecutive symbols change their constellation or their number of streams.
//!
//! Each symbol's distance to a candidate's nearest point is its max-log likelihood under that
//! candidate, up to a monotonic map, so a change of constellation changes the mean of some such
//! series. A change of the streams changes the power along some eigenvector. Binary segmentation
//! with the CUSUM statistic (Vostrikova) finds both. The changes are only proposals: fading and
//! patterned data cause them too.

use std::ops::Range;

use mimo_core::simd::{LANES, Lanes};
use mimo_core::{C32, FrameView, from_db, kernel, to_c32};
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::vector::{combine, mean_power, sum, total_power};

use super::slicer::{Slicer, SlicerSet, add_distances};
use crate::hypothesis::StreamEstimate;
use crate::measurement::correlate_rows;

/// Fewer symbols than this are not classified apart: dense constellations would be misnamed.
const MIN_PART_SYMBOLS: usize = 100;
/// The mean of this many symbols is nearly Gaussian.
const MIN_SIDE_SYMBOLS: usize = 16;
/// The threshold of the squared CUSUM statistic: six standard deviations, which 30 series of 30,000
/// symbols reach by chance about once in 10⁵.
const MIN_CHANGE_STATISTIC: f64 = 36.0;
/// Half a vector from a change, the statistic keeps more than this fraction of its value.
const SCREENING_FRACTION: f32 = 0.7;
/// A variance below this fraction of the squared mean is rounding error.
const MIN_RELATIVE_VARIANCE: f64 = 1e-6;
/// The most changes that are searched for at once, which bounds the cost.
const MAX_CHANGES: usize = 64;
/// Denser constellations are too seldom resolved to add anything.
const MAX_CANDIDATE_POINTS: usize = 256;
/// Below this d²min/σ², noise leaves e⁻¹⁰ of the ripple of a grid. A fit of mixed symbols overstates
/// σ², but by less than a sixth of the d²min of the sparser constellation.
const MIN_VISIBLE_DISTANCE_SNR: f64 = 1.0;
/// The phase is multiplied by 2, 4 and 8, which shows BPSK, QPSK and 8PSK at any rotation.
const PHASE_SQUARINGS: usize = 3;
/// Eigenvalues below this fraction of the largest are rounding error.
const MIN_EIGENVALUE_RATIO: f64 = 1e-6;

/// The prefix sums of a series and of its squares.
struct PrefixSums(Vec<[f64; 2]>);

/// The parts of `symbols` between their changes; one if there is none. `streams` are those that a
/// fit of the whole separated, if any.
pub(super) fn split_at_changes(
    symbols: FrameView<'_>,
    streams: &[StreamEstimate],
    slicers: &SlicerSet,
) -> Vec<Range<usize>> {
    let length = symbols.samples();
    let mut boundaries = vec![0];
    if length >= 2 * MIN_PART_SYMBOLS {
        let series = build_series(symbols, streams, slicers);
        if series.iter().any(|values| may_change(values)) {
            boundaries.extend(find_data_changes(&series, &Repetitions::find(symbols)));
        }
    }
    boundaries.push(length);
    boundaries.array_windows().map(|&[start, end]| start..end).collect()
}

/// The changes among the symbols that are not `repeats`, with enough of those between them. Padding
/// and preambles change every series, but not the constellation. A pattern at a change goes to the
/// later part.
fn find_data_changes(series: &[Vec<f32>], repeats: &Repetitions) -> Vec<usize> {
    let indices = repeats.select_novel(&Vec::from_iter(0..repeats.mask().len()));
    let sums: Vec<_> =
        series.iter().map(|values| PrefixSums::new(&repeats.select_novel(values))).collect();
    let (mut changes, mut previous) = (find_changes(&sums, indices.len()), 0);
    changes.retain(|&change| {
        let is_kept = (change - previous).min(indices.len() - change) >= MIN_PART_SYMBOLS;
        previous = if is_kept { change } else { previous };
        is_kept
    });
    changes.into_iter().map(|change| indices[change - 1] + 1).collect()
}

fn build_series(
    symbols: FrameView<'_>,
    streams: &[StreamEstimate],
    slicers: &SlicerSet,
) -> Vec<Vec<f32>> {
    let components = whiten_symbols(symbols);
    let mut series: Vec<Vec<f32>> = components.iter().map(|row| compute_magnitudes(row)).collect();
    let aligned = streams.iter().map(|stream| &stream.symbols);
    let mut rows: Vec<&Vec<C32>> = aligned.filter(|row| row.len() == symbols.samples()).collect();
    if rows.is_empty() {
        let Some(strongest) = components.first() else { return series };
        rows.push(strongest);
    }
    let snr = streams.iter().map(|stream| from_db(stream.snr_db)).reduce(f64::max);
    let is_visible = |slicer: &&Slicer| {
        snr.is_none_or(|snr| snr * f64::from(slicer.min_distance_sqr) > MIN_VISIBLE_DISTANCE_SNR)
    };
    for slicer in slicers.select_by_size(MAX_CANDIDATE_POINTS).filter(is_visible) {
        let mut distances = vec![0.0; symbols.samples()];
        rows.iter().for_each(|row| add_distances(slicer, row, &mut distances));
        series.push(distances);
    }
    // A fit may turn a subset of its points by any angle, at which no candidate lies.
    let pairs = rows[0].iter().zip(compute_magnitudes(rows[0]));
    let mut phasors: Vec<C32> = pairs.map(|(z, radius)| z / (radius + f32::EPSILON)).collect();
    for _ in 0..PHASE_SQUARINGS {
        phasors.iter_mut().for_each(|z| *z *= *z);
        series.push(phasors.iter().map(|z| z.re).collect());
        series.push(phasors.iter().map(|z| z.im).collect());
    }
    series
}

fn compute_magnitudes(symbols: &[C32]) -> Vec<f32> {
    total_power([symbols].into_iter()).into_iter().map(f32::sqrt).collect()
}

kernel! {
    /// Whether the CUSUM statistic of `values` comes near its threshold after any whole vector.
    fn may_change(simd, values: &[f32]) -> bool {
        let (length, mut deviation) = (values.len() as f32, 0.0);
        let mean = sum(values) / length;
        let chunks = values.as_chunks::<LANES>().0;
        let mut squares = Lanes::splat(simd, 0.0);
        for &chunk in chunks {
            let centred = Lanes::new(simd, chunk) - mean;
            squares = centred.mul_add(centred, squares);
        }
        let variance = squares.sum() / length + MIN_RELATIVE_VARIANCE as f32;
        let limit = SCREENING_FRACTION * MIN_CHANGE_STATISTIC as f32 * variance / length;
        let mut count = 0.0;
        for &chunk in chunks {
            deviation += (Lanes::new(simd, chunk) - mean).sum();
            count += LANES as f32;
            if count < length && deviation * deviation > limit * count * (length - count) {
                return true;
            }
        }
        false
    }
}

/// The principal components at unit power, strongest first.
fn whiten_symbols(symbols: FrameView<'_>) -> Vec<Vec<C32>> {
    let Some((powers, vectors)) = correlate_rows(symbols, symbols).eigen_hermitian() else {
        return Vec::new();
    };
    let (rows, weights): (Vec<&[C32]>, _) = (symbols.rows().collect(), vectors.adjoint());
    let rank = powers.iter().filter(|&&power| power > MIN_EIGENVALUE_RATIO * powers[0]).count();
    let project = |index: usize| {
        let weights: Vec<C32> = weights.row(index).iter().copied().map(to_c32).collect();
        let mut component = vec![C32::ZERO; symbols.samples()];
        combine(&rows, &weights, &mut component);
        let scale = mean_power(&component).sqrt().recip() as f32;
        component.iter_mut().for_each(|z| *z *= scale);
        component
    };
    (0..rank).map(project).collect()
}

/// Binary segmentation: the indices, ascending, at which the mean of some series changes.
fn find_changes(series: &[PrefixSums], length: usize) -> Vec<usize> {
    let (mut changes, mut pending) = (Vec::new(), std::collections::VecDeque::new());
    pending.push_back(0..length);
    while let Some(range) = pending.pop_front().filter(|_| changes.len() < MAX_CHANGES) {
        let peaks = series.iter().filter_map(|sums| sums.maximise_cusum(&range));
        let best = peaks.max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((change, _)) = best.filter(|&(_, statistic)| statistic > MIN_CHANGE_STATISTIC) {
            changes.push(change);
            pending.extend([range.start..change, change..range.end]);
        }
    }
    changes.sort_unstable();
    changes
}

impl PrefixSums {
    fn new(values: &[f32]) -> Self {
        let (mut sums, mut total) = (Vec::with_capacity(values.len() + 1), [0.0; 2]);
        sums.push(total);
        sums.extend(values.iter().map(|&value| f64::from(value)).map(move |value| {
            total = [total[0] + value, total[1] + value * value];
            total
        }));
        Self(sums)
    }

    /// The most likely change of the mean within `range`, and its squared standard score.
    fn maximise_cusum(&self, range: &Range<usize>) -> Option<(usize, f64)> {
        let (first, last, length) = (self.0[range.start], self.0[range.end], range.len() as f64);
        let [mean, mean_square] = [0, 1].map(|order| (last[order] - first[order]) / length);
        let variance = (mean_square - mean * mean).max(MIN_RELATIVE_VARIANCE * (1.0 + mean_square));
        let mut best = None;
        let mut best_score = 0.0;
        let splits = range.start + MIN_SIDE_SYMBOLS..range.end.saturating_sub(MIN_SIDE_SYMBOLS);
        for (split, [sum, _]) in splits.clone().zip(self.0.get(splits)?) {
            let count = (split - range.start) as i64 as f64;
            let deviation = sum - first[0] - count * mean;
            if deviation * deviation > best_score * count * (length - count) {
                best_score = deviation * deviation / (count * (length - count));
                best = Some(split);
            }
        }
        best.map(|split| (split, best_score * length / variance))
    }
}
