use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

use mimo_core::{C64, Matrix, Stream, from_db};
use rand_distr::{Distribution, StandardUniform};

use crate::error::{Error, check_range};

/// A line-of-sight (LOS) path between two uniform linear arrays with half-wavelength spacing.
///
/// Its matrix has rank one. The angles of arrival and departure and the phase are uniform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rician {
    k_factor: f64,
}

impl Rician {
    /// The valid values of `k_factor_db`.
    pub const K_FACTOR_DB_RANGE: RangeInclusive<f64> = -120.0..=120.0;

    /// A LOS path whose power is `k_factor_db` above the total scattered power.
    ///
    /// # Errors
    /// If `k_factor_db` is out of range.
    pub fn new(k_factor_db: f64) -> Result<Self, Error> {
        Ok(Self {
            k_factor: from_db(check_range("k_factor_db", k_factor_db, Self::K_FACTOR_DB_RANGE)?),
        })
    }

    /// The scattered fraction of the power, 1 / (K + 1).
    pub(super) fn scattered_fraction(self) -> f64 {
        (self.k_factor + 1.0).recip()
    }

    /// Draws the LOS matrix, whose entries have a power of K / (K + 1), and its Doppler shift as a
    /// fraction of the maximum.
    pub(super) fn draw_path(
        self,
        rx_count: usize,
        tx_count: usize,
        stream: &mut Stream,
    ) -> (Matrix, f64) {
        let cycles: [f64; 4] = StandardUniform.sample(stream);
        let [arrival, departure, motion, phase] = cycles.map(|fraction| TAU * fraction);
        let [rx_step, tx_step] = [arrival, departure].map(|angle| PI * libm::sin(angle));
        let amplitude = (self.k_factor * self.scattered_fraction()).sqrt();
        let matrix = Matrix::from_fn(rx_count, tx_count, |rx, tx| {
            let (sin, cos) = libm::sincos(phase + rx_step * rx as f64 + tx_step * tx as f64);
            amplitude * C64::new(cos, sin)
        });
        (matrix, libm::cos(motion))
    }
}
