use std::ops::RangeInclusive;

use mimo_core::from_db;

use crate::error::{Error, check_range};

/// One path of a [`DelayProfile`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tap {
    /// The delay relative to the profile's mean delay.
    pub delay: f64,
    /// The fraction of the total mean power.
    pub power: f64,
}

/// A power delay profile, normalised to unit power and zero mean delay, earliest tap first.
///
/// A channel reads the delays in samples; [`Self::scaled`] converts other units.
#[derive(Clone, Debug, PartialEq)]
pub struct DelayProfile {
    taps: Vec<Tap>,
}

impl DelayProfile {
    /// The maximum number of taps.
    pub const MAX_TAP_COUNT: usize = 64;
    /// The valid delays.
    pub const DELAY_RANGE: RangeInclusive<f64> = -1e9..=1e9;
    /// The valid tap powers, in decibels.
    pub const POWER_DB_RANGE: RangeInclusive<f64> = -120.0..=120.0;

    /// A profile from pairs of a delay and a relative power in decibels.
    ///
    /// # Errors
    /// If the number of taps, a delay or a power is out of range.
    pub fn new(taps: &[(f64, f64)]) -> Result<Self, Error> {
        check_range("tap_count", taps.len() as f64, 1.0..=Self::MAX_TAP_COUNT as f64)?;
        for &(delay, power_db) in taps {
            check_range("delay", delay, Self::DELAY_RANGE)?;
            check_range("power_db", power_db, Self::POWER_DB_RANGE)?;
        }
        Ok(Self::from_valid_taps(taps))
    }

    /// One tap: flat fading.
    pub fn flat() -> Self {
        Self::from_valid_taps(&[(0.0, 0.0)])
    }

    /// The taps, earliest first.
    pub fn taps(&self) -> &[Tap] {
        &self.taps
    }

    /// The power-weighted standard deviation of the delays.
    pub fn rms_delay_spread(&self) -> f64 {
        self.taps.iter().map(|tap| tap.power * tap.delay * tap.delay).sum::<f64>().sqrt()
    }

    /// The profile with each delay multiplied by `factor`. Zero gives [`Self::flat`].
    ///
    /// # Errors
    /// If `factor` is negative, or a scaled delay is out of range.
    pub fn scaled(mut self, factor: f64) -> Result<Self, Error> {
        if check_range("factor", factor, 0.0..=f64::INFINITY)? == 0.0 {
            return Ok(Self::flat());
        }
        for tap in &mut self.taps {
            tap.delay = check_range("delay", tap.delay * factor, Self::DELAY_RANGE)?;
        }
        Ok(self)
    }

    /// The profile scaled to this RMS delay spread (3GPP TR 38.901, section 7.7.3).
    ///
    /// # Errors
    /// If `rms_delay_spread` is out of range, or is positive while all taps have the same delay.
    pub fn with_rms_delay_spread(self, rms_delay_spread: f64) -> Result<Self, Error> {
        check_range("rms_delay_spread", rms_delay_spread, 0.0..=*Self::DELAY_RANGE.end())?;
        match (rms_delay_spread, self.rms_delay_spread()) {
            (0.0, _) => Ok(Self::flat()),
            (requested, 0.0) => Err(Error::SingleDelay(requested)),
            (requested, actual) => self.scaled(requested / actual),
        }
    }

    pub(super) fn from_valid_taps(taps: &[(f64, f64)]) -> Self {
        let mut taps: Vec<_> =
            taps.iter().map(|&(delay, power_db)| Tap { delay, power: from_db(power_db) }).collect();
        taps.sort_by(|a, b| a.delay.total_cmp(&b.delay));
        // Excess delays, so that equal delays become exactly zero.
        let first_delay = taps[0].delay;
        let total_power: f64 = taps.iter().map(|tap| tap.power).sum();
        let moment: f64 = taps.iter().map(|tap| tap.power * (tap.delay - first_delay)).sum();
        for tap in &mut taps {
            tap.delay = tap.delay - first_delay - moment / total_power;
            tap.power /= total_power;
        }
        Self { taps }
    }
}
