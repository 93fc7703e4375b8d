//! Parameter validation. Each error names the scenario key.

use std::ops::RangeInclusive;

use mimo_channel::{Correlation, MAX_ANTENNAS};
use mimo_core::{C64, from_db};

use crate::Error;
use crate::limits::MAX_FRAME_SAMPLES;

pub(crate) fn check_range(
    name: &'static str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<f64, Error> {
    let (min, max) = (*range.start(), *range.end());
    range.contains(&value).then_some(value).ok_or(Error::Range { name, value, min, max })
}

pub(crate) fn check_count(
    name: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<usize, Error> {
    check_range(name, value as f64, *range.start() as f64..=*range.end() as f64).map(|_| value)
}

pub(crate) fn check_antenna_count(
    name: &'static str,
    value: usize,
    min: usize,
) -> Result<usize, Error> {
    check_count(name, value, min..=MAX_ANTENNAS)
}

pub(crate) fn check_frame_size(
    symbols: usize,
    antennas: usize,
    samples: usize,
) -> Result<(), Error> {
    match (symbols, antennas.saturating_mul(samples)) {
        (0, _) => Err(Error::EmptyFrame),
        (_, ..=MAX_FRAME_SAMPLES) => Ok(()),
        _ => Err(Error::LargeFrame { antennas, samples }),
    }
}

/// Converts `db` to a power ratio. Beyond 120 dB a sample's rounding error would add to the noise.
pub(crate) fn to_power_ratio(name: &'static str, db: f64) -> Result<f64, Error> {
    check_range(name, db, -120.0..=120.0).map(from_db)
}

/// ρ from its signed magnitude and its phase.
pub(crate) fn to_correlation_coefficient(correlation: f64, phase_deg: f64) -> Result<C64, Error> {
    let magnitude = check_range("correlation", correlation, -Correlation::MAX..=Correlation::MAX)?;
    let phase = check_range("correlation_phase_deg", phase_deg, -360.0..=360.0)?.to_radians();
    Ok(magnitude * C64::new(libm::cos(phase), libm::sin(phase)))
}
