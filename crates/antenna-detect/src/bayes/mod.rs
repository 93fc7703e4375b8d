//! The Bayesian count.
//!
//! A Gaussian channel makes each sequence's m coefficients Gaussian: of variance σ² if no antenna sent
//! it, and about σ²(1 + g) otherwise. So the evidence depends only on the sequences' energies, and
//! is integrated over σ², over g, and over which sequences were sent.

mod dispersion;
mod kernel;
mod noise_sample;
mod receivers;

use mimo_core::{Frame, FrameView, argmax, log_sum_exp};
use pilot_sync::{Assignment, Burst, Layout, MatchedFilter, Projection, Projector, Timing};
use puruspe::ln_gamma;
use smallvec::SmallVec;

use crate::count::PerCount;
use crate::{Count, Error};
use dispersion::DispersionFit;
use kernel::{Energies, Noise};
use noise_sample::NoiseSample;
use receivers::Receivers;

#[derive(Clone, Debug)]
pub(crate) struct Bayes {
    layout: Layout,
    noise_var: Option<f64>,
    /// Of each count, divided among its choices of sequences.
    log_prior: PerCount,
    on_symbols: Projector,
    /// For asynchronous frames.
    filter: Option<MatchedFilter>,
}

/// Side information from the burst search.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Context {
    leading_noise: NoiseSample,
    search_penalty: f64,
}

/// Counts from 0 to this have equal priors, and each larger one has [`LARGE_COUNT_PRIOR_RATIO`] times that:
/// few transmitters have more antennas, and noise is easily mistaken for a fifth.
const FLAT_PRIOR_MAX_COUNT: usize = 4;
const LARGE_COUNT_PRIOR_RATIO: f64 = 0.025;
/// A stated noise variance has the weight of this many dimensions: an accuracy of about 0.8 dB.
const STATED_DIMENSIONS: f64 = 32.0;
/// The maximum weight, in dimensions, of noise that was observed elsewhere.
const MAX_PRIOR_DIMENSIONS: f64 = 256.0;
/// The prior density of ln σ² where a stated or leading noise level is wrong. It decreases with
/// the fifth power of the error, up to an error of [`MAX_NOISE_ERROR_RATIO`] times.
const WRONG_LEVEL_DENSITY: f64 = 1e-3;
const MAX_NOISE_ERROR_RATIO: f32 = 100.0;
/// This fraction of the strongest sequence's energy is added to all, so that a real transmitter's
/// leakage into other sequences is not counted as antennas.
const LEAKAGE_FLOOR: f64 = 1.5e-4;
/// More receivers than this only measure a sequence's energy more finely than the model holds.
const MAX_RECEIVERS: f64 = 64.0;
/// A count depends on the noise level when the use of every sequence has this probability.
const NOISE_AMBIGUITY_PROBABILITY: f64 = 0.02;

impl Bayes {
    pub fn new(layout: &Layout, timing: &Timing, noise_var: Option<f64>) -> Result<Self, Error> {
        let sequences = layout.book().sequences() as f64;
        let log_choices = |n: f64| match layout.assignment() {
            Assignment::Any => {
                ln_gamma(sequences + 1.0) - ln_gamma(n + 1.0) - ln_gamma(sequences - n + 1.0)
            }
            _ => 0.0,
        };
        let log_prior = |count: usize| {
            (if count > FLAT_PRIOR_MAX_COUNT { LARGE_COUNT_PRIOR_RATIO.ln() } else { 0.0 })
                - log_choices(count as f64)
        };
        let filter = match timing {
            Timing::Synchronous => None,
            Timing::Asynchronous { pulse, samples_per_symbol, .. } => Some(
                MatchedFilter::new(*pulse, *samples_per_symbol).map_err(pilot_sync::Error::from)?,
            ),
        };
        Ok(Self {
            layout: layout.clone(),
            noise_var,
            log_prior: (0..=layout.max_tx()).map(log_prior).collect(),
            on_symbols: Projector::new(layout, &Timing::Synchronous)?,
            filter,
        })
    }

    /// Counts a frame with the timing of `projector`.
    pub fn count(&self, frame: FrameView<'_>, projector: &Projector) -> Result<Count, Error> {
        let Some(filter) = &self.filter else { return self.count_symbols(frame) };
        // `max_tx` antennas give a first delay, and the count there a more accurate one.
        let (mut count, mut symbols) =
            (Count { antennas: self.layout.max_tx(), ..Count::default() }, Frame::default());
        for _ in 0..2 {
            let delay_symbols =
                projector.fit(frame, |fits| fits.peak(count.antennas.max(1)).delay)?;
            filter.symbols(frame, delay_symbols, self.layout.book().length(), &mut symbols);
            count = Count { delay_symbols, ..self.count_symbols(symbols.view())? };
        }
        Ok(count)
    }

    /// Counts the pilots' symbols, and again if their residual shows non-white noise. The channel
    /// may be dispersive.
    pub fn count_received(&self, pilots: FrameView<'_>, context: &Context) -> Result<Count, Error> {
        let projection = self.on_symbols.project(pilots)?;
        let count = self.decide(&projection, projection.antennas as f64, context);
        let corrected = Receivers::detect_nonwhite_noise(
            pilots,
            self.layout.book(),
            projection.sequences(count.antennas),
        )?;
        let Some(Receivers { balanced, effective_antennas }) = corrected else {
            let antennas = projection.antennas as f64;
            return self.marginalise_dispersion(count, pilots, &projection, antennas, context);
        };
        let projection = self.on_symbols.project(balanced.view())?;
        let count = self.decide(&projection, effective_antennas, context);
        self.marginalise_dispersion(
            count,
            balanced.view(),
            &projection,
            effective_antennas,
            context,
        )
    }

    /// Updates the `flat` channel's count with the evidence for echoes and fading, if they could
    /// explain one of its sequences.
    fn marginalise_dispersion(
        &self,
        flat: Count,
        pilots: FrameView<'_>,
        projection: &Projection,
        effective_antennas: f64,
        context: &Context,
    ) -> Result<Count, Error> {
        let screened = dispersion::screen_profiles(projection, self.layout.book(), flat.antennas);
        let Some((profiles, min_count)) = screened else { return Ok(flat) };
        let max_count =
            (flat.antennas + 1).min(self.layout.max_tx()).min(projection.dimensions - 1);
        let (antennas, receivers) =
            (projection.antennas as f64, effective_antennas.min(MAX_RECEIVERS));
        let power = projection.total / (antennas * projection.dimensions as f64);
        let floor = LEAKAGE_FLOOR * find_max_energy(projection) / antennas;
        let prior = self.known_noise(context).map(|noise| noise.rescaled(power, floor / power));
        let log_evidence = |noise: NoiseSample| {
            let (energy, dimensions) =
                (noise.energy * receivers / power, noise.dimensions * receivers);
            compute_residual_log_evidence((energy as f32, dimensions as f32), prior)
        };
        let mut log_posterior = flat.log_posterior;
        for count in min_count..=max_count {
            let dimensions = (projection.dimensions - count) as f64;
            let energy = projection.residual(count) / antennas + dimensions * floor;
            let fit = DispersionFit::new(pilots, self.layout.book(), projection.sequences(count))?;
            let residual = NoiseSample { energy, dimensions };
            log_posterior[count] +=
                fit.compute_log_bayes_factor(&profiles, residual, receivers, log_evidence);
        }
        Ok(self.select_count(log_posterior, context))
    }

    fn count_symbols(&self, frame: FrameView<'_>) -> Result<Count, Error> {
        Ok(self.decide(
            &self.on_symbols.project(frame)?,
            frame.antennas() as f64,
            &Context::default(),
        ))
    }

    fn decide(&self, projection: &Projection, effective_antennas: f64, context: &Context) -> Count {
        self.select_count(self.log_posterior(projection, effective_antennas, context), context)
    }

    fn select_count(&self, log_posterior: PerCount, context: &Context) -> Count {
        let is_noise_unknown = self.noise_var.is_none() && context.leading_noise.dimensions == 0.0;
        let all_in_use =
            log_posterior.get(self.layout.book().length()).filter(|_| is_noise_unknown);
        let needs_noise_var = all_in_use.is_some_and(|all| {
            all - log_sum_exp(&log_posterior) > NOISE_AMBIGUITY_PROBABILITY.ln()
        });
        Count {
            antennas: argmax(&log_posterior),
            delay_symbols: 0.0,
            needs_noise_var,
            log_posterior,
        }
    }

    /// For a frame with the equivalent of `effective_antennas` receivers with white noise.
    fn log_posterior(
        &self,
        projection: &Projection,
        effective_antennas: f64,
        context: &Context,
    ) -> PerCount {
        let mut posterior = PerCount::from(&self.log_prior[..]);
        if projection.total == 0.0 {
            posterior[1..].fill(f64::NEG_INFINITY);
            return posterior;
        }
        // In units of the mean power, and as if from m receivers.
        let (m, length) = (effective_antennas.min(MAX_RECEIVERS), projection.dimensions as f64);
        let scale = m * length / projection.total;
        let floor = LEAKAGE_FLOOR * scale * find_max_energy(projection);
        let row = |energy: &f64| (energy * scale + floor + 1e-9) as f32;
        let rows: SmallVec<f32, 16> = projection.energies().iter().map(row).collect();
        let mut residuals = [(0.0, 0.0); Layout::MAX_TX + 1];
        for (count, residuals) in
            residuals.iter_mut().enumerate().take(projection.dimensions.min(posterior.len()))
        {
            let noise_dimensions = length - count as f64;
            *residuals = (
                (projection.residual(count) * scale + noise_dimensions * floor) as f32,
                (m * noise_dimensions) as f32,
            );
        }
        let frame = Energies {
            rows: &rows,
            residuals: &residuals[..posterior.len()],
            assignment: self.layout.assignment(),
            receivers: m as f32,
        };
        let unknown = kernel::log_evidence(&frame, (0.0, 0.0));
        let power = projection.total / (projection.antennas as f64 * length);
        match self.known_noise(context).map(|noise| noise.rescaled(power, floor / m)) {
            None => {
                posterior.iter_mut().zip(unknown).for_each(|(value, unknown)| *value += unknown)
            }
            Some(prior) => {
                let prior = (prior.energy as f32, prior.dimensions as f32);
                let (known, normaliser) =
                    (kernel::log_evidence(&frame, prior), kernel::noise_evidence(prior));
                for (count, value) in posterior.iter_mut().enumerate() {
                    let wrong = unknown[count] + log_wrong_level_density(residuals[count], prior);
                    *value += log_sum_exp(&[known[count] - normaliser, wrong]);
                }
            }
        }
        posterior[0] += context.search_penalty;
        posterior
    }

    fn known_noise(&self, context: &Context) -> Option<NoiseSample> {
        let stated = self.noise_var.map(|variance| NoiseSample {
            energy: variance * STATED_DIMENSIONS,
            dimensions: STATED_DIMENSIONS,
        });
        let (stated, leading_noise) = (stated.unwrap_or_default(), context.leading_noise);
        let both = NoiseSample {
            energy: stated.energy + leading_noise.energy,
            dimensions: stated.dimensions + leading_noise.dimensions,
        };
        (both.dimensions > 0.0).then_some(both)
    }
}

#[inline]
fn find_max_energy(projection: &Projection) -> f64 {
    projection.energies().iter().fold(0.0, |max, &e| if e > max { e } else { max })
}

/// The likelihood of a `residual`, integrated over a noise variance whose `prior` may be wrong.
fn compute_residual_log_evidence(residual: Noise, prior: Option<NoiseSample>) -> f64 {
    let unknown = kernel::noise_evidence(residual);
    let Some(prior) = prior else { return unknown };
    let prior = (prior.energy as f32, prior.dimensions as f32);
    let known = kernel::noise_evidence((residual.0 + prior.0, residual.1 + prior.1))
        - kernel::noise_evidence(prior);
    log_sum_exp(&[known, unknown + log_wrong_level_density(residual, prior)])
}

/// The prior of the level that the `observed` noise has, if that of the `expected` noise is wrong.
fn log_wrong_level_density(observed: Noise, expected: Noise) -> f64 {
    let ratio = observed.0 / observed.1.max(1.0) * expected.1 / expected.0;
    WRONG_LEVEL_DENSITY.ln()
        - 5.0 * f64::from(ratio.max(ratio.recip()).min(MAX_NOISE_ERROR_RATIO).ln())
}

impl Context {
    pub fn from_bursts(bursts: &[Burst]) -> Self {
        let mut context = Self::default();
        for burst in bursts {
            let dimensions = burst.leading_noise.as_slice().len() as f64;
            context.leading_noise.energy += dimensions * burst.leading_noise.view().mean_power();
            context.leading_noise.dimensions += dimensions;
            context.search_penalty += burst.search_penalty;
        }
        context
    }
}

impl NoiseSample {
    /// In units of `power`, with `floor` added to the variance.
    fn rescaled(self, power: f64, floor: f64) -> Self {
        let variance = (self.energy / self.dimensions / power + floor).clamp(1e-9, 1e9);
        let dimensions = self.dimensions.min(MAX_PRIOR_DIMENSIONS);
        Self { energy: variance * dimensions, dimensions }
    }
}
