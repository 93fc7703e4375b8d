//! Digital downconversion of a band to the rate at which its FFT size is an integer.

use mimo_core::{Frame, FrameView};
use mimo_dsp::{MatchedFilter, Pulse, shift_carrier};

/// The filter's length in symbols times its roll-off. Truncation then leaves errors near −50 dB.
const SPAN_ROLLOFF_PRODUCT: f64 = 5.0;
/// The narrowest transition band, as a fraction of the lower rate. It bounds the filter's length.
const MIN_ROLLOFF: f64 = 0.08;
/// The largest interpolation factor. It bounds the output's size.
const MAX_RATIO: f64 = 16.0;

/// A mixer and a polyphase low-pass filter. Build it once for each ratio.
#[derive(Clone, Debug)]
pub struct Resampler {
    /// `None` where the ratio is 1.
    filter: Option<MatchedFilter>,
    ratio: f64,
}

impl Resampler {
    /// A resampler with `ratio` output samples per input sample, which passes `passband` cycles
    /// per output sample (both sides together) without aliasing. It keeps the density of white
    /// noise. `None` if `ratio` is outside what the filter bank supports.
    pub fn new(ratio: f64, passband: f64) -> Option<Self> {
        if !(ratio > 0.0 && ratio <= MAX_RATIO && passband.is_finite()) {
            return None;
        }
        if ratio == 1.0 {
            return Some(Self { filter: None, ratio });
        }
        let rolloff = (1.0 - passband * ratio.max(1.0)).clamp(MIN_ROLLOFF, 1.0);
        let span = 2 * (SPAN_ROLLOFF_PRODUCT / rolloff / 2.0).ceil().max(4.0) as usize;
        let pulse = Pulse::new(rolloff, span).ok()?;
        Some(Self { filter: Some(MatchedFilter::new(pulse, ratio.recip().max(1.0)).ok()?), ratio })
    }

    /// Output samples per input sample.
    pub fn ratio(&self) -> f64 {
        self.ratio
    }

    /// Shifts `carrier`, in cycles per input sample, to zero and resamples. There is no delay:
    /// output n is at input n / ratio, and the mixer's phase is 0 at the first sample. Samples
    /// outside `frame` count as zero.
    pub fn downconvert(&self, frame: FrameView<'_>, carrier: f64) -> Frame {
        let mut output = Frame::zeros(frame.antennas(), (frame.samples() as f64 * self.ratio) as _);
        let mut mixed = Vec::new();
        for (output, mut input) in output.rows_mut().zip(frame.rows()) {
            if carrier != 0.0 {
                input.clone_into(&mut mixed);
                shift_carrier(&mut mixed, -carrier);
                input = &mixed;
            }
            match &self.filter {
                Some(filter) => filter.sample_evenly(input, 0.0, self.ratio.recip(), output),
                None => output.copy_from_slice(input),
            }
        }
        output
    }
}
