use std::f64::consts::PI;
use std::ops::RangeInclusive;

use crate::error::{Error, check_range};

/// The maximum error of the autocorrelation at any lag within a frame.
const AUTOCORRELATION_TOLERANCE: f64 = 1e-6;
/// The limit on the number of sinusoids, which meets the tolerance up to 13 Doppler periods.
const MAX_SINUSOID_COUNT: usize = 64;

/// The Clarke–Jakes Doppler spectrum of isotropic scattering, whose autocorrelation is J₀(2π f_D τ).
///
/// A tap is a sum of M sinusoids with independent Gaussian amplitudes, so it is exactly Gaussian.
/// Their frequencies f_D cos(π (m + ½) / M) are the nodes of the Gauss–Chebyshev quadrature of J₀.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Jakes {
    max_doppler: f64,
}

impl Jakes {
    /// No time variation.
    pub const STATIC: Self = Self { max_doppler: 0.0 };
    /// The valid values of `max_doppler`.
    pub const MAX_DOPPLER_RANGE: RangeInclusive<f64> = 0.0..=0.5;

    /// The spectrum with a maximum Doppler shift f_D of `max_doppler` cycles per sample.
    ///
    /// # Errors
    /// If `max_doppler` is out of range.
    pub fn new(max_doppler: f64) -> Result<Self, Error> {
        Ok(Self { max_doppler: check_range("max_doppler", max_doppler, Self::MAX_DOPPLER_RANGE)? })
    }

    /// f_D, in cycles per sample.
    pub fn max_doppler(self) -> f64 {
        self.max_doppler
    }

    /// The frequencies, in cycles per sample, of the fewest equal-power sinusoids whose
    /// autocorrelation is within 10⁻⁶ of J₀ over `sample_count` samples; at most 64.
    pub fn compute_frequencies(self, sample_count: usize) -> Vec<f64> {
        // The quadrature's error at x = 2π f_D τ is 2 |J_2M(x)| ≤ 2 (x/2)^2M / (2M)!.
        let half_x = PI * self.max_doppler * sample_count as f64;
        let (mut count, mut error_bound) = (1, half_x * half_x);
        while error_bound > AUTOCORRELATION_TOLERANCE && count < MAX_SINUSOID_COUNT {
            count += 1;
            error_bound *= half_x * half_x / (2 * count * (2 * count - 1)) as f64;
        }
        let angles = (0..count).map(|index| PI * (index as f64 + 0.5) / count as f64);
        angles.map(|angle| self.max_doppler * libm::cos(angle)).collect()
    }
}
