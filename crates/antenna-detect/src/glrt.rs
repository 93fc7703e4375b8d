//! A count from GLRTs: the smallest number of antennas that no test rejects.

use std::borrow::Cow;
use std::sync::OnceLock;

use pilot_sync::{Assignment, Layout, ProjectionEnergies};

use crate::tails::{beta_quantile, gamma_quantile};
use crate::threshold::gaussian_quantile;
use crate::{Error, Method, Settings};

#[derive(Clone, Debug)]
pub(crate) struct Glrt {
    settings: Settings,
    max_tx: usize,
    /// The book's size, where an antenna may send any sequence.
    choices: Option<usize>,
    /// The steps for the first frame's shape, which later frames mostly have too.
    prepared: OnceLock<((usize, usize), Vec<Step>)>,
}

/// The test of j antennas against `against`.
#[derive(Clone, Copy, Debug)]
struct Step {
    against: usize,
    threshold: f64,
    /// A much higher threshold, at which the step counts even though an earlier one passed.
    overriding: f64,
}

/// The overriding thresholds' false-alarm probability, relative to the requested one.
const OVERRIDING_PFA_RATIO: f64 = 1e-3;
/// Single precision leaves about a tenth of this fraction of the energy as rounding errors.
const MIN_ENERGY_FRACTION: f64 = 2e-6;

impl Glrt {
    pub fn new(layout: &Layout, settings: Settings) -> Result<Self, Error> {
        let (method, gaussian) = (settings.method, settings.method == Method::GlrtGaussian);
        if gaussian && layout.assignment() != Assignment::First {
            return Err(Error::IncompatibleConfig {
                method,
                requirement: "the assignment `first`",
            });
        }
        if settings.noise_var.is_none()
            && (gaussian || layout.book().length() <= layout.max_tx().min(2))
        {
            return Err(Error::NeedsNoiseVar(method));
        }
        let choices = (layout.assignment() == Assignment::Any).then(|| layout.book().sequences());
        Ok(Self { settings, max_tx: layout.max_tx(), choices, prepared: OnceLock::new() })
    }

    #[inline]
    pub fn count(&self, fits: &ProjectionEnergies<'_>) -> usize {
        let (steps, total) = (self.steps(fits.antennas(), fits.dimensions()), fits.total());
        let exceeds = |j: usize, threshold: f64| {
            let explained = fits.peak(j).value;
            let (noise, gain) = (
                self.settings.noise_var.unwrap_or(total - explained),
                fits.peak(steps[j].against).value - explained,
            );
            gain > threshold * noise.max(f64::MIN_POSITIVE) && gain > MIN_ENERGY_FRACTION * total
        };
        // With σ² unknown, strong antennas mask each other by inflating the noise estimate.
        let masked = (2..self.max_tx).rev().find(|&j| exceeds(j, steps[j].overriding));
        let min_count = masked.map_or(1, |j| j + 1);
        let count = (min_count..self.max_tx)
            .find(|&j| !exceeds(j, steps[j].threshold))
            .unwrap_or(self.max_tx);
        if count == 1 && !exceeds(0, steps[0].threshold) { 0 } else { count }
    }

    #[inline]
    fn steps(&self, antennas: usize, dimensions: usize) -> Cow<'_, [Step]> {
        let compute =
            || (0..self.max_tx).map(|j| self.step(j, antennas as f64, dimensions)).collect();
        let (shape, steps) = self.prepared.get_or_init(|| ((antennas, dimensions), compute()));
        if *shape == (antennas, dimensions) { Cow::Borrowed(steps) } else { Cow::Owned(compute()) }
    }

    /// Nested pilots are tested against `max_tx` antennas, as in eq. 14, if the noise level is then
    /// still known or estimable. Otherwise the test is of one more, in the strongest unused sequence.
    fn step(&self, j: usize, m: f64, dimensions: usize) -> Step {
        let Settings { method, noise_var, pfa } = self.settings;
        let all_at_once =
            j > 0 && self.choices.is_none() && (noise_var.is_some() || dimensions > self.max_tx);
        let against = if all_at_once { self.max_tx } else { j + 1 };
        let (tested_dimensions, noise_dimensions) =
            (m * (against - j) as f64, m * (dimensions - against) as f64);
        let tail = -((-pfa).ln_1p() / self.choices.map_or(1, |book| book - j) as f64).exp_m1();
        let (threshold, overriding) = match noise_var {
            Some(_) if method == Method::GlrtGaussian => {
                (gaussian_quantile(tested_dimensions, tail), f64::INFINITY)
            }
            Some(_) => (gamma_quantile(tested_dimensions, tail), f64::INFINITY),
            None if noise_dimensions == 0.0 => (f64::INFINITY, f64::INFINITY),
            None => (
                beta_quantile(tested_dimensions, noise_dimensions, tail),
                beta_quantile(tested_dimensions, noise_dimensions, OVERRIDING_PFA_RATIO * tail),
            ),
        };
        Step { against, threshold, overriding }
    }
}
