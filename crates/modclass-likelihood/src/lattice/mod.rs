//! Finds the lattice of a QAM stream that ICA and the fourth-power phase estimator leave outside
//! EM's basin of attraction: a shaped one, which has little kurtosis, or a dense one in a short
//! frame. The empirical characteristic function peaks at the reciprocal lattice, whatever the
//! points' probabilities.
//!
//! The contrast is T(w) = −mean(cos 2π Re u + cos 2π Im u)/2 for u = wᵀz, on white rows z. At an
//! offset δ from weights that put the points on half-integers, T = exp(−π²(|δ|² + |w|²σ²)).

mod separation;

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use mimo_core::{C32, C64, Frame, Stream, to_c32, to_c64};

use crate::alphabet::{Alphabet, MAX_EXPANSION, MIN_EXPANSION};
use crate::carrier::estimate_carrier;
use crate::kernels::{
    Rows, Series, apply_lattice_harmonic, dot, fourth_moment, mix_row, pair_moments,
    sum_lattice_harmonics, to_samples,
};
use crate::phase_trajectory::PhaseTrajectory;
pub(crate) use separation::separate_on_lattices;

/// A peak of the contrast.
pub(crate) struct Lattice {
    /// The weights of the rows that give a lattice of unit spacing, without the `trajectory`.
    pub weights: Vec<C64>,
    pub trajectory: PhaseTrajectory,
    /// The fraction of that combination's power that is noise.
    pub noise_fraction: f64,
    /// T.
    contrast: f64,
}

/// The uncertainty of a stream's initial estimate.
struct SearchRegion {
    is_shaped: bool,
    /// The lattice spacing at unit power, over the unshaped constellation's.
    expansions: Range<f64>,
    phase_std_dev: f64,
    leakage_std_dev: f64,
}

/// Uniform QAM at a high SNR has a lower E|u|⁴.
const MIN_SHAPED_FOURTH_MOMENT: f64 = 1.42;
/// A stream with a greater |E u²| is no square or cross QAM.
const MAX_PSEUDO_POWER: f64 = 0.3;
/// More symbols would not make a peak easier to find.
const MAX_SEARCH_SYMBOLS: usize = 768;
/// The errors of the initial phase and of each leakage coefficient, times the root of the length.
const UNIFORM_STD_DEVS: [f64; 2] = [0.8, 1.1];
const SHAPED_STD_DEVS: [f64; 2] = [2.5, 3.2];
/// The noise that the phase estimator assumes. For a shaped QAM it covers the unknown expansion.
const UNIFORM_NOISE_FRACTION: f64 = 0.03;
const SHAPED_NOISE_FRACTION: f64 = 0.125;
/// Three standard deviations of a QAM's sample amplitude, times the root of the length.
const MAX_GAIN_ERROR: f64 = 1.0;
/// Likewise for its sample E|u|⁴.
const MAX_MOMENT_ERROR: f64 = 2.0;
/// The factors on the errors of successive starts, since those of ICA are heavy-tailed.
const ERROR_FACTORS: [f64; 5] = [1.0, 1.0, 2.0, 1.0, 4.0];
/// The distance between starts, in weight space, at which one of them lies on the peak.
const START_SPACING: f64 = 0.5;
/// A search uses at least this fraction of its starts, which covers that tail for a coarse lattice.
const MIN_START_FRACTION: f64 = 0.125;
/// One start in this many is scored on all symbols, after a preview of at least these many blocks.
const SHORTLIST_RATIO: usize = 6;
const MIN_PREVIEW_BLOCKS: usize = 6;
/// The number of best starts that Newton's method refines, and its number of steps.
const REFINED_STARTS: usize = 4;
const NEWTON_STEPS: usize = 5;
/// The contrast that the search does not reach by chance, in standard deviations.
const MIN_CONTRAST_STD_DEVS: f64 = 5.5;
/// The sidelobes of a constellation's outline stay below this contrast in a long stream.
const MIN_CONTRAST: f64 = 0.12;
/// Neither a sidelobe nor noise reaches this contrast.
const CONCLUSIVE_CONTRAST: f64 = 0.6;

/// Whether a stream of unit power has the moments of a shaped QAM, or of one in strong noise.
pub(crate) fn may_be_shaped(stream: Series<'_>) -> bool {
    fourth_moment(stream) > MIN_SHAPED_FOURTH_MOMENT
        && pair_moments(stream.blocks, stream.blocks, stream.len).pseudo[0].norm()
            < MAX_PSEUDO_POWER
}

/// The lattice of `alphabet` in the first of the white `rows`, into which the others may leak. The
/// search has at most `max_starts` starts.
pub(crate) fn find_lattice(
    rows: &[Series<'_>],
    alphabet: &Alphabet,
    max_starts: usize,
) -> Option<Lattice> {
    let regions = SearchRegion::list_plausible(rows[0]);
    select_best(regions.filter_map(|region| search_region(rows, alphabet, &region, max_starts)))
}

/// [`find_lattice`] for a stream that is assumed to be shaped.
fn find_shaped_lattice(
    rows: &[Series<'_>],
    alphabet: &Alphabet,
    max_starts: usize,
) -> Option<Lattice> {
    let region = SearchRegion::new(true, (rows[0].len as f64).sqrt().recip());
    search_region(rows, alphabet, &region, max_starts)
}

/// The highest of the `peaks`, or the first that is too high to be a sidelobe.
fn select_best(peaks: impl Iterator<Item = Lattice>) -> Option<Lattice> {
    let mut best: Option<Lattice> = None;
    for peak in peaks {
        if peak.contrast > CONCLUSIVE_CONTRAST {
            return Some(peak);
        }
        best = best.filter(|best| best.contrast > peak.contrast).or(Some(peak));
    }
    best
}

fn search_region(
    rows: &[Series<'_>],
    alphabet: &Alphabet,
    region: &SearchRegion,
    max_starts: usize,
) -> Option<Lattice> {
    let starts = region.draw_starts(rows.len(), alphabet, max_starts)?;
    let (typical, noise_fraction) = match region.is_shaped {
        true => {
            (alphabet.get_shaped((MIN_EXPANSION * MAX_EXPANSION).sqrt()), SHAPED_NOISE_FRACTION)
        }
        false => (alphabet, UNIFORM_NOISE_FRACTION),
    };
    let (phase, trajectory) = estimate_carrier(rows[0], typical, noise_fraction);
    // A stream that is still mixed may show a spurious drift, so a constant phase is tried too.
    let constant = (!trajectory.is_constant()).then(|| {
        let sum: C64 = to_samples(rows[0]).iter().map(|&u| to_c64(u * u * u * u)).sum();
        ((-sum).arg() / 4.0, PhaseTrajectory::default())
    });
    let carriers = constant.into_iter().chain([(phase, trajectory)]);
    let lattices = carriers.filter_map(|(phase, trajectory)| {
        find_peak(rows, &starts, phase, trajectory).filter(|lattice| {
            let power: f64 = lattice.weights.iter().map(C64::norm_sqr).sum();
            region.expansions.contains(&(power * alphabet.min_distance_sqr).sqrt().recip())
        })
    });
    select_best(lattices)
}

/// The highest peak near the `starts`, for a stream with this carrier, if it is significant.
fn find_peak(
    rows: &[Series<'_>],
    starts: &[C32],
    phase: f64,
    trajectory: PhaseTrajectory,
) -> Option<Lattice> {
    let mut contrast = Contrast::new(rows, phase, &trajectory);
    let starts = contrast.select_starts(starts);
    let peaks = starts.into_iter().map(|start| contrast.maximise(start));
    let (value, weights) = peaks.max_by(|a, b| a.0.total_cmp(&b.0))?;

    let power: f64 = weights.iter().map(C64::norm_sqr).sum();
    tracing::trace!(contrast = value, frequency = power.sqrt(), "lattice peak");
    (value > compute_threshold(rows[0].len)).then(|| Lattice {
        weights: weights.iter().map(|weight| weight * C64::cis(-phase)).collect(),
        trajectory,
        contrast: value,
        noise_fraction: -value.ln() / (PI * PI * power),
    })
}

/// Whether the lattice of `alphabet`, expanded by shaping or not, can show in a stream with this
/// `noise_fraction`.
fn is_detectable(stream: Series<'_>, alphabet: &Alphabet, noise_fraction: f64) -> bool {
    SearchRegion::list_plausible(stream).any(|region| {
        let spacing_sqr = alphabet.min_distance_sqr * region.expansions.end.powi(2);
        (-PI * PI * noise_fraction / spacing_sqr).exp() > compute_threshold(stream.len)
    })
}

/// The contrast from which a peak is a lattice, in a stream of this `length`.
fn compute_threshold(length: usize) -> f64 {
    let std_dev = 0.5 / (length.min(MAX_SEARCH_SYMBOLS) as f64).sqrt();
    (MIN_CONTRAST_STD_DEVS * std_dev).max(MIN_CONTRAST)
}

impl SearchRegion {
    /// The regions of a uniform and of a shaped QAM, each if the stream's moments allow it.
    fn list_plausible(stream: Series<'_>) -> impl Iterator<Item = Self> {
        let scale = (stream.len as f64).sqrt().recip();
        let may_be_uniform =
            fourth_moment(stream) < MIN_SHAPED_FOURTH_MOMENT + MAX_MOMENT_ERROR * scale;
        let uniform = may_be_uniform.then(|| Self::new(false, scale));
        uniform.into_iter().chain(may_be_shaped(stream).then(|| Self::new(true, scale)))
    }

    /// `scale` is the inverse root of the length.
    fn new(is_shaped: bool, scale: f64) -> Self {
        let [phase, leakage] = if is_shaped { SHAPED_STD_DEVS } else { UNIFORM_STD_DEVS };
        let margin = MIN_EXPANSION + MAX_GAIN_ERROR * scale;
        Self {
            is_shaped,
            expansions: margin.recip()..margin * if is_shaped { MAX_EXPANSION } else { 1.0 },
            phase_std_dev: phase * scale,
            leakage_std_dev: leakage * scale,
        }
    }

    /// Draws the weights of each start from the error distribution of the initial estimate. `None` if the lattice is
    /// so fine that `max_starts` would rarely find it.
    fn draw_starts(
        &self,
        row_count: usize,
        alphabet: &Alphabet,
        max_starts: usize,
    ) -> Option<Vec<C32>> {
        const STARTS_PER_CELL: f64 = 4.0;
        const MAX_CELLS_PER_START: f64 = 3.0;
        let [low, high] = [self.expansions.end, self.expansions.start]
            .map(|expansion| (expansion * alphabet.min_distance_sqr.sqrt()).recip());
        let count_cells = |width: f64| (width / START_SPACING).max(1.0);
        let leakage_cells = count_cells(3.0 * self.leakage_std_dev * low.midpoint(high));
        let cells = count_cells(high - low)
            * count_cells(4.0 * self.phase_std_dev * low.midpoint(high))
            * leakage_cells.powi(2 * (row_count as i32 - 1));
        if cells > MAX_CELLS_PER_START * max_starts as f64 {
            return None;
        }
        let count = ((STARTS_PER_CELL * cells).max(MIN_START_FRACTION * max_starts as f64)
            as usize)
            .min(max_starts);
        let mut starts = vec![C32::ZERO; count * row_count];
        Stream::new(0, 0).fill_gaussian(1.0, &mut starts);
        for (index, weights) in starts.chunks_mut(row_count).enumerate() {
            let norm = low + (high - low) * (index as f64 + 0.5) / count as f64;
            let factor = ERROR_FACTORS[index % ERROR_FACTORS.len()];
            let phase = weights[0].re * (2f64.sqrt() * factor * self.phase_std_dev) as f32;
            weights.iter_mut().for_each(|weight| *weight *= (factor * self.leakage_std_dev) as f32);
            weights[0] = C32::cis(phase);
            let scale = norm as f32 / weights.iter().map(C32::norm_sqr).sum::<f32>().sqrt();
            weights.iter_mut().for_each(|weight| *weight *= scale);
        }
        Some(starts)
    }
}

struct Contrast {
    /// The central window of the rows, without the stream's carrier.
    rows: Rows,
    /// The sines of the last evaluation.
    sines: Rows,
}

impl Contrast {
    fn new(rows: &[Series<'_>], phase: f64, trajectory: &PhaseTrajectory) -> Self {
        let length = rows[0].len.min(MAX_SEARCH_SYMBOLS);
        let start = (rows[0].len - length) / 2;
        let mut window = Frame::zeros(rows.len(), length);
        let rotation = to_c32(C64::cis(-phase));
        for (out, &row) in window.rows_mut().zip(rows) {
            let mut samples = to_samples(row);
            trajectory.remove_from(&mut samples);
            out.iter_mut().zip(&samples[start..]).for_each(|(out, z)| *out = z * rotation);
        }
        Self { rows: Rows::scaled(window.view(), 1.0), sines: Rows::zeros(1, length) }
    }

    /// The best of the concatenated `starts`, by successive halving: all are scored on a quarter of
    /// the symbols, and only the best of them on the rest.
    fn select_starts(&self, starts: &[C32]) -> Vec<Vec<C64>> {
        let (row_count, block_count) = (self.rows.row_count(), self.rows.block_count());
        let split = (block_count / 4).max(MIN_PREVIEW_BLOCKS).min(block_count);
        let mut scored: Vec<(f32, &[C32])> =
            starts.chunks(row_count).map(|start| (0.0, start)).collect();
        let shortlist_length = (scored.len() / SHORTLIST_RATIO).max(2 * REFINED_STARTS);
        for (blocks, kept_count) in
            [(0..split, shortlist_length), (split..block_count, REFINED_STARTS)]
        {
            let weights: Vec<C32> = scored.iter().flat_map(|start| start.1).copied().collect();
            let sums = sum_lattice_harmonics(&self.rows, blocks, &weights);
            scored.iter_mut().zip(sums).for_each(|(start, sum)| start.0 += sum);
            if kept_count < scored.len() {
                scored.select_nth_unstable_by(kept_count, |a, b| a.0.total_cmp(&b.0));
                scored.truncate(kept_count);
            }
        }
        scored.iter().map(|start| start.1.iter().copied().map(to_c64).collect()).collect()
    }

    fn evaluate(&mut self, weights: &[C64]) -> f64 {
        mix_row(&[(weights, self.rows.blocks())], self.sines.row_mut(0));
        -apply_lattice_harmonic(self.sines.row_mut(0), self.rows.len())
    }

    /// Newton's method on ln T, whose curvature is known. Returns T and the weights.
    fn maximise(&mut self, mut weights: Vec<C64>) -> (f64, Vec<C64>) {
        let floor = 0.5 * compute_threshold(self.rows.len());
        for index in 0..NEWTON_STEPS {
            let value = self.evaluate(&weights);
            // On a peak's slope, two steps reach most of its height.
            if index >= 2 && value < floor {
                return (value, weights);
            }
            let value = value.max(floor);
            let step = (TAU * value * self.rows.len() as f64).recip();
            for (index, weight) in weights.iter_mut().enumerate() {
                *weight += dot(self.sines.row(0), self.rows.row(index)) * step;
            }
        }
        (self.evaluate(&weights), weights)
    }
}
