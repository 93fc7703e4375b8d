//! The OFDM modulator of the direct link.

use std::f64::consts::TAU;

use mimo_core::simd::{ComplexBlock, LANES};
use mimo_core::{C32, Frame, Stream};

use super::DirectParams;
use super::kernel::transform_inverse;
use crate::{Error, validation};

/// The valid FFT sizes, of which only powers of two are accepted.
const FFT_SIZE_RANGE: std::ops::RangeInclusive<usize> = 16..=1 << 15;

/// Maps symbols to subcarriers, one OFDM symbol after another, and adds the cyclic prefix.
#[derive(Clone, Debug)]
pub(super) struct OfdmModulator {
    prefix_length: usize,
    /// The bit-reversed FFT bins of the data and of the pilots, in order of frequency.
    data_bins: Vec<usize>,
    pilot_bins: Vec<usize>,
    /// exp(2πi k / N) for each bin k.
    twiddles: Vec<C32>,
}

impl OfdmModulator {
    /// `None` without `ofdm_fft_size`.
    pub fn new(params: &DirectParams) -> Result<Option<Self>, Error> {
        let Some(fft_size) = params.ofdm_fft_size else {
            let dependent_keys = [
                ("ofdm_subcarriers", params.ofdm_subcarriers.is_some()),
                ("ofdm_prefix_fraction", params.ofdm_prefix_fraction.is_some()),
                ("ofdm_pilot_spacing", params.ofdm_pilot_spacing.is_some()),
            ];
            return match dependent_keys.into_iter().find(|(_, is_set)| *is_set) {
                Some((key, _)) => Err(Error::MissingKey { key, required: "`ofdm_fft_size`" }),
                None => Ok(None),
            };
        };
        if !validation::check_count("ofdm_fft_size", fft_size, FFT_SIZE_RANGE)?.is_power_of_two() {
            return Err(Error::FftSize(fft_size));
        }
        // The default lies within the flat part of the default pulse's spectrum.
        let count = params.ofdm_subcarriers.unwrap_or(fft_size * 11 / 32 * 2);
        let count = validation::check_count("ofdm_subcarriers", count, 2..=fft_size - 1)?;
        let fraction = params.ofdm_prefix_fraction.unwrap_or(0.25);
        let fraction = validation::check_range("ofdm_prefix_fraction", fraction, 0.0..=1.0)?;
        let spacing = params.ofdm_pilot_spacing.filter(|&spacing| spacing != 0);
        let spacing = spacing.map(|s| validation::check_count("ofdm_pilot_spacing", s, 2..=count));
        let spacing = spacing.transpose()?;

        let (mut data_bins, mut pilot_bins) = (Vec::new(), Vec::new());
        for (index, bin) in
            (fft_size - count.div_ceil(2)..fft_size).chain(1..=count / 2).enumerate()
        {
            let is_pilot = spacing.is_some_and(|spacing| index % spacing == spacing / 2);
            if is_pilot { &mut pilot_bins } else { &mut data_bins }
                .push(bin.reverse_bits() >> (usize::BITS - fft_size.ilog2()));
        }
        let angles = (0..fft_size).map(|bin| TAU * bin as f64 / fft_size as f64);
        Ok(Some(Self {
            prefix_length: (fraction * fft_size as f64).round() as usize,
            data_bins,
            pilot_bins,
            twiddles: angles
                .map(|angle| C32::new(libm::cos(angle) as f32, libm::sin(angle) as f32))
                .collect(),
        }))
    }

    /// Twice the frequency of the outermost subcarrier, in cycles per sample.
    pub fn bandwidth(&self) -> f64 {
        let subcarrier_count = self.data_bins.len() + self.pilot_bins.len();
        subcarrier_count.next_multiple_of(2) as f64 / self.twiddles.len() as f64
    }

    /// `symbols`, rounded up to fill whole OFDM symbols.
    pub fn round_symbol_count(&self, symbols: usize) -> usize {
        symbols.div_ceil(self.data_bins.len()).saturating_mul(self.data_bins.len())
    }

    /// The number of samples that carry `symbols` symbols.
    pub fn count_samples(&self, symbols: usize) -> usize {
        symbols.div_ceil(self.data_bins.len()).saturating_mul(self.period())
    }

    /// Replaces the symbols after the first `preamble_length` of each row by their waveform, at
    /// unit power. Subcarriers beyond the last symbol are zero.
    pub fn modulate(&self, preamble_length: usize, stream: &mut Stream, frame: &mut Frame) {
        let sample_count = self.count_samples(frame.samples() - preamble_length);
        let mut waveform = Frame::zeros(frame.antennas(), preamble_length + sample_count);
        let mut symbols = Vec::new();
        for (output, row) in waveform.rows_mut().zip(frame.rows()) {
            let (preamble, output) = output.split_at_mut(preamble_length);
            preamble.copy_from_slice(&row[..preamble_length]);
            symbols.extend(
                row[preamble_length..]
                    .chunks(self.data_bins.len())
                    .zip(output.chunks_mut(self.period())),
            );
        }
        let gain = ((self.data_bins.len() + self.pilot_bins.len()) as f32).sqrt().recip();
        let mut bins = vec![ComplexBlock::default(); self.twiddles.len()];
        let mut pilots = vec![C32::ZERO; self.pilot_bins.len()];
        for batch in symbols.chunks_mut(LANES) {
            bins.fill(ComplexBlock::default());
            for (lane, (data, _)) in (0..LANES).zip(batch.iter()) {
                stream.fill_symbols(&[C32::ONE, -C32::ONE], &mut pilots);
                for (indices, values) in [(&self.data_bins, *data), (&self.pilot_bins, &pilots)] {
                    for (&bin, value) in indices.iter().zip(values) {
                        (bins[bin].re[lane], bins[bin].im[lane]) =
                            (value.re * gain, value.im * gain);
                    }
                }
            }
            transform_inverse(&self.twiddles, &mut bins);
            for (lane, (_, output)) in (0..LANES).zip(batch) {
                for (sample, block) in output[self.prefix_length..].iter_mut().zip(&bins) {
                    *sample = C32::new(block.re[lane], block.im[lane]);
                }
                output.copy_within(bins.len().., 0);
            }
        }
        *frame = waveform;
    }

    fn period(&self) -> usize {
        self.twiddles.len() + self.prefix_length
    }
}
