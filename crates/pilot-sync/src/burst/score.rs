//! How well L symbols fit a few pilot sequences and noise, over carrier offsets.

use std::f64::consts::LN_2;

use mimo_core::{C32, Frame, FrameView, Matrix, to_c64};
use mimo_dsp::peak::maximise_locally;
use mimo_dsp::{shift_carrier, shift_frame};
use smallvec::SmallVec;

use crate::layout::orthonormalise;
use crate::{Assignment, Error, Layout, Projection, Projector, Timing};

#[derive(Clone, Debug)]
pub(super) struct Scorer {
    layout: Layout,
    projector: Projector,
    /// For each count, the penalty in nats of its unknown sequences and gain.
    complexity: Vec<f64>,
    /// The offsets to try, in cycles per symbol, with zero first.
    offsets: Vec<f64>,
    /// A coarser grid over the offsets that `offsets` does not reach; empty for short pilots.
    distant_offsets: Vec<f64>,
    base_offset_penalty: f64,
}

/// What carrier offsets are expected.
#[derive(Clone, Copy, Debug)]
pub(super) struct OffsetPrior {
    /// The log prior odds, in nats, against there being one.
    pub penalty: f64,
    /// In cycles per symbol.
    pub max_offset: f64,
}

/// The noise that came before the pilots.
#[derive(Clone, Copy, Debug)]
pub(super) struct Background {
    pub energy: f64,
    pub dimensions: f64,
    /// Added to every variance, so that small errors of timing and offset do not count.
    pub floor: f64,
}

/// The best explanation of the pilots.
#[derive(Clone, Debug)]
pub(super) struct Fit {
    /// The log-likelihood of background and pilots, less the complexity penalty.
    pub score: f64,
    pub offset: f64,
    pub sequences: SmallVec<u16, 8>,
    pub noise_var: f64,
}

/// The floor, as a fraction of the signal's power.
const VARIANCE_FLOOR: f64 = 2e-3;
/// The penalty for the unknown gain, in nats.
const GAIN_PENALTY: f64 = 2.0;
/// The maximum number of offsets that are tried on each side of zero.
const MAX_OFFSET_STEPS: usize = 24;
/// The spacing of the offsets, in cycles over the pilots' length.
const OFFSET_STEP_CYCLES: f64 = 0.25;
/// The maximum number of distant offsets on each side of zero. They are two steps apart.
const MAX_DISTANT_OFFSETS: usize = 256;
/// Two sequences are one antenna's, split by an offset, if their channels have this coherence.
const MIN_SPLIT_COHERENCE: f64 = 0.7;
/// With this log-likelihood ratio, in nats, pilots are certain.
pub(super) const CONCLUSIVE_LOG_RATIO: f64 = 40.0;
/// Offsets are less likely by this many nats per cycle per symbol.
const OFFSET_PENALTY_SLOPE: f64 = 16.0;
/// Fewer pilots cannot distinguish an offset from another sequence.
const MIN_LENGTH_FOR_OFFSET: usize = 4;
/// A count is scored only if its weakest sequence has this multiple of the noise's energy.
const MIN_SEQUENCE_ENERGY_RATIO: f64 = 1.5;

impl Scorer {
    pub fn new(layout: &Layout, prior: OffsetPrior) -> Result<Self, Error> {
        let (sequences, length) = (layout.book().sequences(), layout.book().length());
        let choices = |count: usize| match layout.assignment() {
            Assignment::Any => {
                (0..count).map(|k| ((sequences - k) as f64 / (k + 1) as f64).ln()).sum()
            }
            _ => 0.0,
        };
        let step = OFFSET_STEP_CYCLES / length as f64;
        let steps = if length < MIN_LENGTH_FOR_OFFSET {
            0
        } else {
            MAX_OFFSET_STEPS.min((prior.max_offset / step) as usize)
        };
        let both_signs = |k: usize| [k as f64 * step, k as f64 * -step];
        let sides = (1..=steps).flat_map(both_signs);
        let distant = (MAX_OFFSET_STEPS + 2..=(prior.max_offset / step) as usize).step_by(2);
        Ok(Self {
            projector: Projector::new(layout, &Timing::Synchronous)?,
            complexity: (0..=layout.max_tx()).map(|count| GAIN_PENALTY + choices(count)).collect(),
            offsets: [0.0].into_iter().chain(sides).collect(),
            distant_offsets: distant.take(MAX_DISTANT_OFFSETS).flat_map(both_signs).collect(),
            layout: layout.clone(),
            base_offset_penalty: prior.penalty,
        })
    }

    /// The prior odds, in nats, against this offset.
    pub fn offset_penalty(&self, offset: f64) -> f64 {
        if offset == 0.0 {
            0.0
        } else {
            self.base_offset_penalty + OFFSET_PENALTY_SLOPE * offset.abs()
        }
    }

    /// The number of pilots, L.
    pub fn length(&self) -> usize {
        self.layout.book().length()
    }

    /// The best fit over the grid of offsets.
    pub fn fit_on_grid(
        &self,
        pilots: FrameView<'_>,
        background: &Background,
    ) -> Result<Fit, Error> {
        let mut best = self.fit_at(pilots, 0.0, background)?;
        if best.score + self.base_offset_penalty < background.upper_bound(pilots) {
            let shifted = self.fit_offsets(pilots, &self.offsets[1..], background)?;
            best = shifted.into_iter().fold(best, Fit::better);
        }
        Ok(best)
    }

    /// The best fit over all offsets.
    pub fn fit_refined(
        &self,
        pilots: FrameView<'_>,
        background: &Background,
    ) -> Result<Fit, Error> {
        let without_offset = self.fit_at(pilots, 0.0, background)?;
        if self.offsets.len() == 1
            || without_offset.score + self.base_offset_penalty >= background.upper_bound(pilots)
        {
            return Ok(without_offset);
        }
        let refine_into = |best: Fit, start: Option<Fit>| match start {
            Some(start) => self.refine(pilots, &start, background).map(|fit| best.better(fit)),
            None => Ok(best),
        };
        let near = self.fit_offsets(pilots, &self.offsets[1..], background)?;
        let best = refine_into(without_offset, near)?;
        let dimensions = (pilots.antennas() * pilots.samples()) as f64;
        let unstructured =
            background.gaussian_log_likelihood(pilots.mean_power() * dimensions, dimensions);
        if !self.may_have_distant_offset(pilots, &best, best.score - unstructured) {
            return Ok(best);
        }
        let Some(distant) = self.fit_distant_offsets(pilots, background)? else { return Ok(best) };
        refine_into(
            best,
            self.fit_offsets(pilots, &self.list_offsets_near(distant.offset), background)?,
        )
    }

    /// Whether the offset may lie beyond the grid that gave `fit`. A residual offset either destroys
    /// the pilots' `log_likelihood_ratio`, or splits each antenna over sequences with one channel.
    pub fn may_have_distant_offset(
        &self,
        pilots: FrameView<'_>,
        fit: &Fit,
        log_likelihood_ratio: f64,
    ) -> bool {
        if self.distant_offsets.is_empty() {
            return false;
        }
        let derotated = Matrix::from_frame(shift_frame(pilots, -fit.offset).view());
        let gram =
            Matrix::from_frame(self.basis(&fit.sequences).view()).mul_adjoint(&derotated).gram();
        let are_collinear = |a: usize, b: usize| {
            gram[(a, b)].norm_sqr() > MIN_SPLIT_COHERENCE * gram[(a, a)].re * gram[(b, b)].re
        };
        log_likelihood_ratio < CONCLUSIVE_LOG_RATIO
            || fit.sequences.len() == self.layout.max_tx()
            || (0..gram.rows()).any(|a| (0..a).any(|b| are_collinear(a, b)))
    }

    /// The best fit over the coarse grid of distant offsets, if there are any.
    pub fn fit_distant_offsets(
        &self,
        pilots: FrameView<'_>,
        background: &Background,
    ) -> Result<Option<Fit>, Error> {
        self.fit_offsets(pilots, &self.distant_offsets, background)
    }

    /// This scorer, with its grid of nonzero offsets moved to `centre`.
    pub fn with_grid_centre(&self, centre: f64) -> Self {
        let offsets = [0.0].into_iter().chain(self.list_offsets_near(centre)).collect();
        Self { offsets, ..self.clone() }
    }

    fn list_offsets_near(&self, centre: f64) -> Vec<f64> {
        self.offsets.iter().map(|offset| centre + offset).collect()
    }

    /// The fit at the offset near `start`'s at which its sequences hold the most energy.
    pub fn refine(
        &self,
        pilots: FrameView<'_>,
        start: &Fit,
        background: &Background,
    ) -> Result<Fit, Error> {
        if self.offsets.len() == 1 {
            return self.fit_at(pilots, 0.0, background);
        }
        let basis = self.basis(&start.sequences);
        let objective =
            |offset: f64| energy_in_basis(shift_frame(pilots, -offset).view(), basis.view());
        let step = OFFSET_STEP_CYCLES / self.length() as f64;
        let offset = maximise_locally(start.offset, step / 2.0, objective);
        self.fit_at(pilots, offset, background)
    }

    /// The best count for `pilots` at this offset.
    pub fn fit_at(
        &self,
        pilots: FrameView<'_>,
        offset: f64,
        background: &Background,
    ) -> Result<Fit, Error> {
        let derotated = (offset != 0.0).then(|| shift_frame(pilots, -offset));
        let projection = self.projector.project(derotated.as_ref().map_or(pilots, Frame::view))?;
        Ok(self.fit(&projection, offset, background))
    }

    /// Orthonormal rows that span these sequences.
    pub fn basis(&self, sequences: &[u16]) -> Frame {
        let book = self.layout.book();
        let mut rows = Frame::from_fn(sequences.len(), book.length(), |r, c| {
            book.sequence(sequences[r].into())[c]
        });
        orthonormalise(&mut rows, 0..sequences.len());
        rows
    }

    /// The best count for pilots from which `offset` has been removed.
    fn fit(&self, projection: &Projection, offset: f64, background: &Background) -> Fit {
        let (mut score, mut noise_var, mut count) = (f64::NEG_INFINITY, 0.0, 1);
        for n in (1..=self.layout.max_tx())
            .filter(|&n| n == 1 || exceeds_noise(projection, n, background))
        {
            let (likelihood, variance) = background.with_pilots(projection, n);
            if likelihood - self.complexity[n] > score {
                (score, noise_var, count) = (likelihood - self.complexity[n], variance, n);
            }
        }
        Fit {
            score: score - self.offset_penalty(offset),
            offset,
            sequences: projection.sequences(count).iter().map(|&k| k as u16).collect(),
            noise_var,
        }
    }

    /// The best fit over `offsets`, if there are any.
    fn fit_offsets(
        &self,
        pilots: FrameView<'_>,
        offsets: &[f64],
        background: &Background,
    ) -> Result<Option<Fit>, Error> {
        let (mut derotated, mut best) = (pilots.to_frame(), None::<Fit>);
        let mut projection = self.projector.project(pilots)?;
        for &offset in offsets {
            for (row, original) in derotated.rows_mut().zip(pilots.rows()) {
                row.copy_from_slice(original);
                shift_carrier(row, -offset);
            }
            self.projector.project_into(derotated.view(), &mut projection)?;
            let fit = self.fit(&projection, offset, background);
            if best.as_ref().is_none_or(|best| fit.score > best.score) {
                best = Some(fit);
            }
        }
        Ok(best)
    }
}

impl Fit {
    pub fn better(self, other: Self) -> Self {
        if other.score > self.score { other } else { self }
    }
}

impl Background {
    /// No noise samples, for a signal of this power.
    pub fn empty(signal_power: f64) -> Self {
        Self {
            energy: 0.0,
            dimensions: 0.0,
            floor: VARIANCE_FLOOR * signal_power + f64::MIN_POSITIVE,
        }
    }

    /// The log-likelihood, up to a constant for each dimension, of Gaussian samples at their own
    /// variance.
    pub fn gaussian_log_likelihood(&self, energy: f64, dimensions: f64) -> f64 {
        if dimensions > 0.0 { -dimensions * (energy / dimensions + self.floor).ln() } else { 0.0 }
    }

    /// An upper bound on any fit's score: that of one sequence that explains all the energy.
    pub fn upper_bound(&self, pilots: FrameView<'_>) -> f64 {
        let (m, length) = (pilots.antennas() as f64, pilots.samples() as f64);
        self.upper_bound_from_energy(pilots.mean_power() * m * length, m, length)
    }

    /// [`Self::upper_bound`], from the pilots' energy.
    pub fn upper_bound_from_energy(&self, energy: f64, m: f64, length: f64) -> f64 {
        self.gaussian_log_likelihood(self.energy, self.dimensions + m * (length - 1.0))
            + self.gaussian_log_likelihood(energy, m)
            - GAIN_PENALTY
    }

    /// The log-likelihood and the noise variance when `count` sequences have a common variance of at
    /// least twice the noise's.
    fn with_pilots(&self, projection: &Projection, count: usize) -> (f64, f64) {
        let (signal, active) = (projection.explained(count), (projection.antennas * count) as f64);
        let (noise, noise_dimensions) = self.noise(projection, count);
        if signal * noise_dimensions >= 2.0 * noise * active {
            let variance = if noise_dimensions > 0.0 { noise / noise_dimensions } else { 0.0 };
            return (
                self.gaussian_log_likelihood(noise, noise_dimensions)
                    + self.gaussian_log_likelihood(signal, active),
                variance,
            );
        }
        let (energy, dimensions) = (noise + signal / 2.0, noise_dimensions + active);
        (self.gaussian_log_likelihood(energy, dimensions) - active * LN_2, energy / dimensions)
    }

    /// The energy and dimensions of the background plus the residual of `count` sequences.
    fn noise(&self, projection: &Projection, count: usize) -> (f64, f64) {
        let noise_dimensions = (projection.antennas * (projection.dimensions - count)) as f64;
        (self.energy + projection.residual(count), self.dimensions + noise_dimensions)
    }
}

/// Whether the last of `count` sequences is strong enough for that count to be worth scoring.
fn exceeds_noise(projection: &Projection, count: usize, background: &Background) -> bool {
    let (noise, noise_dimensions) = background.noise(projection, count);
    let last = projection.active(count).last().copied().unwrap_or(0.0);
    last * noise_dimensions
        >= MIN_SEQUENCE_ENERGY_RATIO
            * projection.antennas as f64
            * (noise + noise_dimensions * background.floor)
}

/// ‖Y Qᴴ‖² for orthonormal rows Q.
pub(super) fn energy_in_basis(pilots: FrameView<'_>, basis: FrameView<'_>) -> f64 {
    let correlation =
        |y: &[C32], q: &[C32]| to_c64(y.iter().zip(q).map(|(y, q)| y * q.conj()).sum()).norm_sqr();
    pilots.rows().map(|y| basis.rows().map(|q| correlation(y, q)).sum::<f64>()).sum()
}
