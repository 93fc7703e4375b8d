//! The channel from a cell to a receiver.

use mimo_core::{C32, Frame, Stream, from_db};
use mimo_dsp::shift_carrier;

use crate::error::{Error, check_parameter};

/// A Rayleigh channel of three equally strong taps, with an offset and noise.
#[derive(Clone, Copy, Debug)]
pub struct CellLink {
    /// The receive antennas.
    pub antenna_count: usize,
    /// The samples between the taps.
    pub tap_spacing: usize,
    /// The samples before the signal.
    pub delay: usize,
    /// In cycles per sample.
    pub carrier: f64,
    /// The mean SNR of an element of unit power.
    pub snr_db: f64,
}

impl Default for CellLink {
    fn default() -> Self {
        Self { antenna_count: 1, tap_spacing: 1, delay: 321, carrier: 0.0123, snr_db: 30.0 }
    }
}

impl CellLink {
    /// What the antennas receive of `sent`, which has the samples of each transmit antenna.
    ///
    /// # Errors
    /// If `antenna_count` is not 1 to 16, or `delay` or `tap_spacing` exceeds 2²⁴ samples.
    pub fn propagate(&self, sent: &[Vec<C32>], stream: &mut Stream) -> Result<Frame, Error> {
        let Self { antenna_count: count, delay, tap_spacing, .. } = self;
        check_parameter((1..=16).contains(count), "antenna_count", "be 1 to 16", count)?;
        for (name, length) in [("delay", delay), ("tap_spacing", tap_spacing)] {
            check_parameter(*length <= 1 << 24, name, "be at most 2^24", length)?;
        }
        let length =
            self.delay + sent.iter().map(Vec::len).max().unwrap_or(0) + 3 * self.tap_spacing;
        let mut received = Frame::zeros(self.antenna_count, length);
        for row in received.rows_mut() {
            stream.fill_gaussian(from_db(-self.snr_db) as f32, row);
            for samples in sent {
                let mut taps = [C32::ZERO; 3];
                stream.fill_gaussian(1.0 / 3.0, &mut taps);
                for (index, tap) in taps.into_iter().enumerate() {
                    let delayed = &mut row[self.delay + index * self.tap_spacing..];
                    delayed.iter_mut().zip(samples).for_each(|(sum, z)| *sum += tap * z);
                }
            }
            shift_carrier(row, self.carrier);
        }
        Ok(received)
    }
}
