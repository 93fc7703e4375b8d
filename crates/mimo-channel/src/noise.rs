use std::ops::RangeInclusive;

use mimo_core::{C32, Frame, Matrix, Stream, from_db};
use rand_distr::{Distribution, StandardNormal};

use crate::error::{Error, check_range, check_variance};

/// Circular Gaussian noise at a receiver, independent from sample to sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Noise {
    pub(crate) variance: f32,
    /// The lower triangular L that colours the white draw across antennas.
    pub(crate) colouring: Option<Matrix>,
}

impl Noise {
    /// Zero noise.
    pub const NONE: Self = Self { variance: 0.0, colouring: None };

    /// Noise of this variance per complex sample, independent between antennas.
    ///
    /// # Errors
    /// If `variance` is negative or not finite.
    pub fn white(variance: f64) -> Result<Self, Error> {
        Ok(Self { variance: check_variance(variance)? as f32, colouring: None })
    }

    /// Noise with this covariance E\[n nᴴ\] between antennas.
    ///
    /// # Errors
    /// If `covariance` is not square and positive definite.
    pub fn coloured(covariance: &Matrix) -> Result<Self, Error> {
        Ok(Self { variance: 1.0, colouring: Some(covariance.cholesky().ok_or(Error::Covariance)?) })
    }
}

/// Bernoulli–Gaussian noise: white Gaussian background noise, and Gaussian impulses that occur
/// independently on each antenna and sample.
///
/// A total variance σ² is divided as σ² = σ_b² (1 + p R), for a background variance σ_b², an
/// impulse probability p and an impulse variance R σ_b².
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImpulsiveNoise {
    /// p.
    probability: f64,
    /// R.
    power_ratio: f64,
}

impl ImpulsiveNoise {
    /// The valid values of `probability`.
    pub const PROBABILITY_RANGE: RangeInclusive<f64> = 0.0..=1.0;
    /// The valid values of `power_db`.
    pub const POWER_DB_RANGE: RangeInclusive<f64> = 0.0..=80.0;

    /// Impulses with this `probability` per sample, `power_db` above the background noise.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(probability: f64, power_db: f64) -> Result<Self, Error> {
        Ok(Self {
            probability: check_range("probability", probability, Self::PROBABILITY_RANGE)?,
            power_ratio: from_db(check_range("power_db", power_db, Self::POWER_DB_RANGE)?),
        })
    }

    /// The background's part σ_b² of `total_variance`.
    pub fn background_variance(&self, total_variance: f64) -> f64 {
        total_variance / (1.0 + self.probability * self.power_ratio)
    }

    /// Adds the impulses' part of `total_variance` to `frame`. The caller adds the background, as
    /// [`Noise::white`] of [`Self::background_variance`].
    ///
    /// # Errors
    /// If `total_variance` is negative or not finite.
    pub fn add_impulses(
        &self,
        total_variance: f64,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<(), Error> {
        let variance = self.power_ratio * self.background_variance(check_variance(total_variance)?);
        let scale = (variance / 2.0).sqrt() as f32;
        let (mut samples, log_miss) =
            (frame.as_mut_slice().iter_mut(), libm::log1p(-self.probability));
        // The number of samples before the next impulse is geometric.
        let draw_gap =
            |stream: &mut Stream| (libm::log(1.0 - stream.uniform()) / log_miss) as usize;
        while self.probability > 0.0
            && let Some(sample) = samples.nth(draw_gap(stream))
        {
            *sample +=
                scale * C32::new(StandardNormal.sample(stream), StandardNormal.sample(stream));
        }
        Ok(())
    }
}
