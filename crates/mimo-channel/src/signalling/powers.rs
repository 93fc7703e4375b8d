use std::ops::RangeInclusive;

use mimo_core::{Frame, Matrix, from_db};

use crate::error::{Error, check_antenna_count, check_range, check_shape};

/// Unequal stream powers, evenly spaced in decibels, with a mean of 1.
#[derive(Clone, Debug, PartialEq)]
pub struct StreamPowers {
    amplitudes: Vec<f64>,
}

impl StreamPowers {
    /// The valid values of `range_db`.
    pub const RANGE_DB_RANGE: RangeInclusive<f64> = 0.0..=100.0;

    /// Powers that fall by `range_db` from the first stream to the last.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(stream_count: usize, range_db: f64) -> Result<Self, Error> {
        let step_count = (check_antenna_count(stream_count)? - 1).max(1);
        let step_db = check_range("range_db", range_db, Self::RANGE_DB_RANGE)? / step_count as f64;
        let powers = (0..stream_count).map(|index| from_db(-step_db * index as f64));
        let mean_power = powers.clone().sum::<f64>() / stream_count as f64;
        Ok(Self { amplitudes: powers.map(|power| (power / mean_power).sqrt()).collect() })
    }

    /// The amplitude of each stream.
    pub fn amplitudes(&self) -> &[f64] {
        &self.amplitudes
    }

    /// Scales each row of `frame` by its stream's amplitude.
    ///
    /// # Errors
    /// If `frame` does not have one row per stream.
    pub fn apply(&self, frame: &mut Frame) -> Result<(), Error> {
        check_shape("signal", self.amplitudes.len(), frame.antennas())?;
        for (row, &amplitude) in frame.rows_mut().zip(&self.amplitudes) {
            row.iter_mut().for_each(|sample| *sample *= amplitude as f32);
        }
        Ok(())
    }

    /// Scales each column of `channel` by its stream's amplitude, which includes the powers in it.
    ///
    /// # Errors
    /// If `channel` does not have one column per stream.
    pub fn scale_columns(&self, channel: &mut Matrix) -> Result<(), Error> {
        check_shape("set of stream powers", channel.cols(), self.amplitudes.len())?;
        let entries = channel.as_mut_slice().iter_mut();
        entries
            .zip(self.amplitudes.iter().cycle())
            .for_each(|(entry, amplitude)| *entry *= amplitude);
        Ok(())
    }
}
