//! Thresholds for the synchronous GLRT of MIMO against SIMO, Λ of eq. 14.
//!
//! With nested pilots and one antenna, Λ is the noise in n − 1 sequences at m receivers, so Λ/σ² is
//! Gamma(m(n − 1)) whatever the channel.

use std::f64::consts::SQRT_2;

use crate::Error;
use crate::settings::validate_pfa;
use crate::tails::{beta_quantile, gamma_quantile};

/// A test of `tx` transmit antennas against one, with nested pilots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    /// m(n − 1), the dimensions in Λ.
    pub(crate) tested_dimensions: f64,
    /// m(L − n), the dimensions of the noise subspace.
    pub(crate) noise_dimensions: f64,
    tx: usize,
}

impl Test {
    /// The test with `rx` receive antennas and pilots of the given `length`.
    ///
    /// # Errors
    /// Unless `rx` ≥ 1 and `length` ≥ `tx` ≥ 2.
    pub fn new(rx: usize, tx: usize, length: usize) -> Result<Self, Error> {
        if rx == 0 || tx < 2 || length < tx {
            return Err(Error::NoTest { tx });
        }
        let m = rx as f64;
        Ok(Self {
            tested_dimensions: m * (tx - 1) as f64,
            noise_dimensions: m * (length - tx) as f64,
            tx,
        })
    }

    /// The threshold on Λ/σ² that one antenna exceeds with probability `pfa`.
    ///
    /// # Errors
    /// If `pfa` is outside 10⁻⁹ to 0.5.
    pub fn exact(self, pfa: f64) -> Result<f64, Error> {
        Ok(gamma_quantile(self.tested_dimensions, validate_pfa(pfa)?))
    }

    /// Proposition 1's threshold on Λ/σ² (eq. 15). Nested pilots cancel the channel's terms in
    /// eqs. 16 and 17, and leave a mean and a variance of m(n − 1).
    ///
    /// # Errors
    /// As [`Self::exact`].
    pub fn gaussian(self, pfa: f64) -> Result<f64, Error> {
        Ok(gaussian_quantile(self.tested_dimensions, validate_pfa(pfa)?))
    }

    /// Proposition 1's threshold on Λ/σ² when one antenna has a sequence of its own, whose
    /// estimated energy L‖ĥ‖²/σ² then stays in eqs. 16 and 17.
    ///
    /// # Errors
    /// As [`Self::exact`].
    pub fn gaussian_separate(self, pfa: f64, simo_energy: f64) -> Result<f64, Error> {
        let m = self.tested_dimensions / (self.tx - 1) as f64;
        let variance = 2.0 * simo_energy.max(0.0) + self.tested_dimensions + 2.0 * m;
        Ok(self.tested_dimensions - simo_energy
            + variance.sqrt() * normal_quantile(validate_pfa(pfa)?))
    }

    /// For unknown σ², the F test: the threshold on Λ over the residual energy of the SIMO fit.
    ///
    /// # Errors
    /// If `pfa` is outside 10⁻⁹ to 0.5, or the antennas use every dimension of the pilots.
    pub fn unknown_noise(self, pfa: f64) -> Result<f64, Error> {
        if self.noise_dimensions == 0.0 {
            return Err(Error::NoTest { tx: self.tx });
        }
        Ok(beta_quantile(self.tested_dimensions, self.noise_dimensions, validate_pfa(pfa)?))
    }
}

/// What a Gaussian of the same mean and variance gives for [`gamma_quantile`].
pub(crate) fn gaussian_quantile(dimensions: f64, tail: f64) -> f64 {
    dimensions + dimensions.sqrt() * normal_quantile(tail)
}

/// Q⁻¹.
fn normal_quantile(tail: f64) -> f64 {
    SQRT_2 * puruspe::inverfc(2.0 * tail)
}
