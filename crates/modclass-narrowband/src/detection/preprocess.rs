//! Removes the scale and the DC offset of a recording, and the mirror image of a real one.

use std::borrow::Cow;
use std::ops::Range;

use mimo_core::{C32, to_c32};
use mimo_dsp::dc::estimate_offset;
use mimo_dsp::fft;
use mimo_dsp::vector::sum_and_peaks;

/// With a mean power in this range, the square of any spectral density is a normal `f32`.
const UNSCALED_POWERS: Range<f64> = 1e-6..1e4;

/// Samples of a moderate scale, without their DC offset.
pub struct Normalised<'a> {
    pub samples: Cow<'a, [C32]>,
    /// The offset that was subtracted after scaling.
    pub dc_offset: C32,
    /// The amplitude of the input that corresponds to 1.
    pub scale: f64,
}

/// `None` if the samples are all zero, or not finite.
pub fn normalise(input: &[C32]) -> Option<Normalised<'_>> {
    let (mut samples, mut estimate, mut scale) = (Cow::from(input), estimate_offset(input), 1.0);
    if !UNSCALED_POWERS.contains(&estimate.power) {
        scale = sum_and_peaks(input).1.into_iter().fold(0.0, f32::max);
        samples = input.iter().map(|z| z / scale).collect();
        estimate = estimate_offset(&samples);
    }
    if !scale.is_normal() || !estimate.power.is_finite() {
        return None;
    }
    let dc_offset = to_c32(estimate.offset);
    if dc_offset != C32::ZERO {
        samples = samples.iter().map(|z| z - dc_offset).collect();
    }
    if samples.iter().all(|z| z.im == 0.0) {
        samples = remove_negative_frequencies(&samples).into();
    }
    Some(Normalised { samples, dc_offset, scale: scale.into() })
}

/// Half of the analytic signal. A channel's filter cannot exclude the image of a signal near zero.
fn remove_negative_frequencies(samples: &[C32]) -> Vec<C32> {
    let size = fft::next_fast_length(samples.len());
    let mut analytic = fft::transform_padded(samples.iter().map(|z| z / size as f32), size);
    analytic[size / 2 + 1..].fill(C32::ZERO);
    fft::inverse(&mut analytic, size);
    analytic.truncate(samples.len());
    analytic
}
