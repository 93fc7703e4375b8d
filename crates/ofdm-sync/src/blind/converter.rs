//! Conversion of a detected band to its native rate.

use mimo_core::{C32, Frame, to_c32};
use mimo_dsp::fft;
use mimo_dsp::vector::sum_and_peaks;

use super::detection::Detection;
use crate::resample::Resampler;

/// The native rate over the detected bandwidth at least, which leaves the filter a transition band.
const MIN_OVERSAMPLING: f64 = 1.3;

/// A band at the rate at which its FFT size is an integer.
pub(super) struct Converter {
    /// In cycles per input sample.
    pub carrier: f64,
    /// In input samples.
    pub fft_size: f64,
    /// In cycles per input sample.
    pub bandwidth: f64,
    /// The FFT size at the native rate.
    pub native_size: usize,
}

impl Converter {
    /// Tunes to the subcarrier in the middle of the band of `detection`.
    pub fn new(detection: &Detection) -> Self {
        let (fft_size, bandwidth) = (detection.fft_size, detection.bandwidth());
        let middle = detection.band.start().midpoint(*detection.band.end());
        Self {
            carrier: detection.carrier
                + ((middle - detection.carrier) * fft_size).round() / fft_size,
            fft_size,
            bandwidth,
            native_size: fft::next_fast_length((MIN_OVERSAMPLING * bandwidth * fft_size) as usize),
        }
    }

    /// Native samples per input sample.
    pub fn ratio(&self) -> f64 {
        self.native_size as f64 / self.fft_size
    }

    /// `rows` without their means, times `gain`, at the native rate.
    pub fn convert(&self, rows: &[&[C32]], gain: f32) -> Option<Frame> {
        let mut centred = Frame::zeros(rows.len(), rows.first()?.len());
        for (output, row) in centred.rows_mut().zip(rows) {
            let mean = to_c32(sum_and_peaks(row).0 / row.len() as f64);
            output.iter_mut().zip(*row).for_each(|(z, x)| *z = (x - mean) * gain);
        }
        let resampler = Resampler::new(self.ratio(), self.bandwidth / self.ratio())?;
        Some(resampler.downconvert(centred.view(), self.carrier))
    }

    /// The signed indices of the subcarriers in the band, with a margin.
    pub fn list_subcarriers(&self) -> Vec<i32> {
        let half_count =
            (self.bandwidth * self.fft_size * 0.55 + 2.0).min(self.fft_size / 2.0) as i32;
        let half_count = half_count.min(self.native_size as i32 / 2);
        (-half_count..half_count).collect()
    }
}
