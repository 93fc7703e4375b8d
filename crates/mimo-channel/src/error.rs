use std::ops::RangeInclusive;

use crate::MAX_ANTENNAS;

/// An invalid channel parameter or operand.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The antenna count is zero or exceeds [`MAX_ANTENNAS`].
    #[error("the antenna count must be from 1 to {MAX_ANTENNAS}, got {0}")]
    Antennas(usize),
    /// |ρ| exceeds [`Correlation::MAX`](crate::Correlation::MAX).
    #[error("the magnitude of `rho` must be at most {max}, got {0}", max = crate::Correlation::MAX)]
    Correlation(f64),
    /// A negative or infinite variance, or a NaN.
    #[error("`variance` must be finite and not negative, got {0}")]
    Variance(f64),
    /// The matrix is not a covariance matrix.
    #[error("`covariance` must be square and positive definite")]
    Covariance,
    /// An operand does not match the dimensions of the channel.
    #[error("the {operand} must have {expected} antennas to match the channel, got {actual}")]
    Shape {
        /// The operand, such as `"signal"` or `"noise"`.
        operand: &'static str,
        /// The antenna count at that end of the channel.
        expected: usize,
        /// The operand's antenna count.
        actual: usize,
    },
    /// A parameter is out of range.
    #[error("`{name}` must be from {min} to {max}, got {value}")]
    Range {
        /// The parameter.
        name: &'static str,
        /// Its value.
        value: f64,
        /// The minimum.
        min: f64,
        /// The maximum.
        max: f64,
    },
    /// A profile whose taps have one delay cannot be scaled to a positive delay spread.
    #[error("an RMS delay spread of {0} needs a profile with at least two distinct delays")]
    SingleDelay(f64),
    /// Shaping cannot remove this much entropy from the constellation.
    #[error("`entropy_loss_bits` must be below {limit:.3} for {constellation}, got {requested}")]
    EntropyLoss {
        /// The constellation's name.
        constellation: String,
        /// The requested loss, in bits per symbol.
        requested: f64,
        /// The loss at which only the innermost points remain.
        limit: f64,
    },
}

pub(crate) fn check_antenna_count(count: usize) -> Result<usize, Error> {
    (1..=MAX_ANTENNAS).contains(&count).then_some(count).ok_or(Error::Antennas(count))
}

pub(crate) fn check_variance(variance: f64) -> Result<f64, Error> {
    (0.0..=f32::MAX.into()).contains(&variance).then_some(variance).ok_or(Error::Variance(variance))
}

pub(crate) fn check_shape(
    operand: &'static str,
    expected: usize,
    actual: usize,
) -> Result<(), Error> {
    (expected == actual).then_some(()).ok_or(Error::Shape { operand, expected, actual })
}

pub(crate) fn check_range(
    name: &'static str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<f64, Error> {
    let (min, max) = (*range.start(), *range.end());
    range.contains(&value).then_some(value).ok_or(Error::Range { name, value, min, max })
}
