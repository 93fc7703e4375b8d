#![doc = include_str!("../README.md")]

mod constellation;
#[cfg(any(feature = "faer", feature = "ndarray"))]
mod conversions;
mod error;
mod frame;
mod matrix;
mod modulation;
mod random;
pub mod simd;
mod space_time;

pub use constellation::Constellation;
pub use error::Error;
#[cfg(feature = "faer")]
pub use faer;
pub use frame::{Frame, FrameView};
pub use matrix::Matrix;
pub use modulation::Modulation;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex;
pub use random::Stream;
pub use space_time::{CodeEntry, SpaceTimeCode};

/// A sample.
pub type C32 = num_complex::Complex<f32>;
/// A complex number in a sum, a decomposition or a likelihood.
pub type C64 = num_complex::Complex<f64>;

/// Converts to double precision.
#[inline(always)]
pub fn to_c64(z: C32) -> C64 {
    C64::new(z.re.into(), z.im.into())
}

/// Rounds to single precision.
#[inline(always)]
pub fn to_c32(z: C64) -> C32 {
    C32::new(z.re as f32, z.im as f32)
}

/// Converts `db` decibels to a power ratio, bit-identically on every platform.
pub fn from_db(db: f64) -> f64 {
    libm::pow(10.0, db / 10.0)
}

/// A power ratio in decibels.
pub fn to_db(ratio: f64) -> f64 {
    10.0 * ratio.log10()
}

/// ln Σ exp(xᵢ), without overflow; −∞ for no terms.
pub fn log_sum_exp(terms: &[f64]) -> f64 {
    let largest = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if !largest.is_finite() {
        return largest;
    }
    largest + terms.iter().map(|term| (term - largest).exp()).sum::<f64>().ln()
}

/// Probabilities in proportion to exp(`log_weights`).
pub fn softmax(log_weights: &[f64]) -> Vec<f64> {
    let total = log_sum_exp(log_weights);
    log_weights.iter().map(|weight| (weight - total).exp()).collect()
}

/// The index of the first largest value; 0 for no values.
pub fn argmax(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}
