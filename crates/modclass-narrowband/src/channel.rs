//! One band of a recording, at baseband and at a rate that suits its width.

use std::borrow::Cow;
use std::ops::Range;

use mimo_core::{C32, FrameView};
use mimo_dsp::vector::mean_power;
use mimo_dsp::{Resampled, Spectrum, taper};

use crate::band::Band;

/// Samples per reciprocal bandwidth. The discriminator and the envelope need more than one.
const OVERSAMPLING: f64 = 2.5;
/// The filter's stopband edge over its passband edge.
const STOPBAND_RATIO: f64 = 1.3;
/// A block has at least this many samples, and this many per reciprocal bandwidth.
const MIN_BLOCK_LENGTH: usize = 8192;
const BLOCK_TIME_BANDWIDTH: f64 = 512.0;
/// Blocks overlap by their length over this, which covers the filter's impulse response. A shift by a
/// multiple of this many bins keeps the phase continuous from block to block.
const BLOCKS_PER_OVERLAP: usize = 8;
/// The input's power follows this fraction of a change in the channel's,
const MIN_POWER_DROP_RATIO: f64 = 0.4;
/// within this many standard deviations of the other signals' power.
const POWER_DROP_SIGMAS: f64 = 2.0;

/// A filtered and resampled band. The models work in its samples and frequencies.
pub struct Channel<'a> {
    pub samples: Vec<C32>,
    /// The samples at the recording's rate and full bandwidth.
    pub input: &'a [C32],
    /// Channel samples per input sample.
    pub rate: f64,
    /// The input frequency that is shifted to zero.
    pub centre: f64,
    /// The passband's width, in cycles per channel sample.
    pub width: f64,
    /// The variance of the noise, from the lowest part of the input's spectrum.
    pub noise_power: f64,
}

impl<'a> Channel<'a> {
    /// `noise_density` is the variance of the white noise of `input`, and `gain` weights the
    /// frequencies within `band`. Without the `spectrum` of `input`, it is filtered in blocks.
    pub fn new(
        input: &'a [C32],
        spectrum: Option<&Spectrum>,
        band: Band,
        noise_density: f64,
        gain: &dyn Fn(f64) -> f64,
    ) -> Self {
        let (size, bin_step) = spectrum
            .map_or((select_block_length(band), BLOCKS_PER_OVERLAP as f64), |s| (s.size(), 1.0));
        let centre_bin = (band.centre * size as f64 / bin_step).round() * bin_step;
        let centre = centre_bin / size as f64;
        let (pass, stop) = (band.width / 2.0, STOPBAND_RATIO * band.width / 2.0);
        let response = |f: f64| taper(centre + f - band.centre, pass, stop) * gain(centre + f);
        let filter = |spectrum: &Spectrum| {
            spectrum.downconvert(centre_bin as isize, stop, OVERSAMPLING * band.width, &response)
        };
        let (samples, rate) = match spectrum.map(filter) {
            Some(resampled) => (resampled.view().row(0).to_vec(), resampled.rate()),
            None => filter_blocks(input, size, &filter),
        };
        // The square of the smoothstep has a mean of 13/35.
        let noise_bandwidth = (2.0 * (pass + (stop - pass) * 13.0 / 35.0)).min(1.0);
        let (width, noise_power) = (band.width / rate, noise_density * noise_bandwidth);
        Self { samples, input, rate, centre, width, noise_power }
    }

    /// Whether the input's power falls from the `high` spans to the `low` ones as the channel's does.
    /// It does not if the channel holds one tone of FSK, or one flank of FM.
    pub fn is_power_modulated(&self, high: &[Range<usize>], low: &[Range<usize>]) -> bool {
        let measure = |spans: &[Range<usize>]| {
            let [mut total, mut in_band, mut count] = [0.0; 3];
            for span in spans.iter().filter(|span| !span.is_empty()) {
                let input = &self.input[self.to_input_span(span)];
                let length = input.len() as f64;
                if length > 0.0 {
                    total += length * mean_power(input);
                    in_band += length * mean_power(&self.samples[span.clone()]);
                    count += length;
                }
            }
            [total / count, in_band / count, count]
        };
        let ([total_high, high, high_count], [total_low, low, low_count]) =
            (measure(high), measure(low));
        let sigma = total_low * (high_count.recip() + low_count.recip()).sqrt();
        total_high - total_low + POWER_DROP_SIGMAS * sigma > MIN_POWER_DROP_RATIO * (high - low)
    }

    /// The input samples that the channel's `span` covers.
    pub fn to_input_span(&self, span: &Range<usize>) -> Range<usize> {
        let convert = |index: usize| match index >= self.samples.len() {
            true => self.input.len(),
            false => ((index as f64 / self.rate).round() as usize).min(self.input.len()),
        };
        convert(span.start)..convert(span.end)
    }
}

/// The transform length with which `band` is filtered in blocks.
pub fn select_block_length(band: Band) -> usize {
    ((BLOCK_TIME_BANDWIDTH / band.width) as usize).next_power_of_two().max(MIN_BLOCK_LENGTH)
}

/// Overlap-save filtering: the samples and their rate. Short transforms stay in the cache, and their
/// plans take less time to make than one long transform takes to run.
fn filter_blocks(
    input: &[C32],
    length: usize,
    filter: &dyn Fn(&Spectrum) -> Resampled,
) -> (Vec<C32>, f64) {
    let margin = length / (2 * BLOCKS_PER_OVERLAP);
    let (mut samples, mut rate) = (Vec::new(), 1.0);
    for start in (0..input.len()).step_by(length - 2 * margin) {
        let available =
            &input[start.saturating_sub(margin)..input.len().min(start + length - margin)];
        let mut block = Cow::from(available);
        if available.len() < length {
            block = vec![C32::ZERO; length].into();
            block.to_mut()[margin.saturating_sub(start)..][..available.len()]
                .copy_from_slice(available);
        }
        let resampled = filter(&Spectrum::new(FrameView::single(&block)));
        rate = resampled.rate();
        let [first, end] = [margin, length - margin].map(|index| (index as f64 * rate) as usize);
        if start == 0 {
            samples.reserve_exact(((input.len() + length) as f64 * rate) as usize);
        }
        samples.extend_from_slice(&resampled.view().row(0)[first..end]);
    }
    samples.truncate((input.len() as f64 * rate) as usize);
    (samples, rate)
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;
    use mimo_dsp::vector::dot;

    use super::*;

    #[test]
    fn filtering_in_blocks_matches_one_transform() {
        let mut input = vec![C32::ZERO; 1 << 16];
        Stream::new(1, 0).fill_gaussian(1.0, &mut input);
        let spectrum = Spectrum::new(FrameView::single(&input));
        for (centre_bin, width) in [(-400.0, 0.04), (104.0, 0.3), (0.0, 0.7)] {
            let band = Band { centre: centre_bin / 1024.0, width };
            let [whole, blocks] = [Some(&spectrum), None]
                .map(|s| Channel::new(&input, s, band, 1.0, &|_| 1.0).samples);
            assert_eq!(whole.len(), blocks.len());
            // The ends differ, since one transform is circular. The phase may differ by a constant.
            let inner = whole.len() / 20..whole.len() * 19 / 20;
            let (a, b) = (&whole[inner.clone()], &blocks[inner]);
            let coherence = dot(a, b).norm() / dot(a, a).re.max(dot(b, b).re);
            assert!(coherence > 0.9999, "width {width}: coherence {coherence}");
        }
    }
}
