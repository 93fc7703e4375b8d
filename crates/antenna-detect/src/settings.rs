use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Error, Method};

/// The false-alarm probabilities for which the thresholds are computed accurately.
const PFA_RANGE: RangeInclusive<f64> = 1e-9..=0.5;

/// A method, and what it may assume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How to count.
    pub method: Method,
    /// The noise variance per complex sample, if known. The Bayesian count assumes that it is
    /// accurate to about 1 dB, and overrides it where the frame clearly contradicts it.
    pub noise_var: Option<f64>,
    /// For the GLRTs: the probability of counting more antennas than there are.
    pub pfa: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { method: Method::Bayes, noise_var: None, pfa: 0.01 }
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let matching =
            Self::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
        matching.ok_or_else(|| Error::UnknownMethod(name.to_owned()))
    }
}

pub(crate) fn validate_noise_var(variance: f64) -> Result<f64, Error> {
    if variance > 0.0 && variance.is_finite() {
        Ok(variance)
    } else {
        Err(Error::NoiseVar(variance))
    }
}

pub(crate) fn validate_pfa(pfa: f64) -> Result<f64, Error> {
    if PFA_RANGE.contains(&pfa) { Ok(pfa) } else { Err(Error::FalseAlarms(pfa)) }
}
