//! The searched samples, at a rate with an integer FFT size.

use std::ops::Range;

use mimo_core::{C32, Frame, FrameView, to_c32};
use mimo_dsp::fft::next_fast_length;
use mimo_dsp::vector::sum_and_peaks;

use super::prefix::{Prefix, SymbolTiming};
use super::screen::Block;
use crate::{Demodulator, Grid, Numerology, Resampler, Transmission};

/// The largest FFT size, in samples: 245.76 MS/s at 15 kHz.
const MAX_FFT_SIZE: f64 = 16384.0;
/// An FFT size within this fraction of an integer is that integer with a sample-clock offset.
const INTEGER_TOLERANCE: f64 = 2e-6;
/// The fraction of a recording's band that lies inside its anti-aliasing filter.
const USABLE_BAND: f64 = 0.92;
/// How far FFT windows start inside the prefix, as a fraction of it. Timing is that of the mean
/// delay, and more of a channel's response follows it than precedes it.
const WINDOW_ADVANCE: f64 = 0.4;
/// The duration of one acquisition, in seconds: the default period of an SS/PBCH block. A clock
/// offset of 100 ppm moves the symbols by less than half a prefix in this time.
const BLOCK_DURATION: f64 = 0.02;

/// A standard's search of one block for cyclic prefixes.
type TimingSearch = fn(Block<'_>) -> Vec<SymbolTiming>;

/// The samples, which are demodulated without DC and with a peak near 1. Times are in its samples,
/// and carriers in cycles per its sample.
pub struct Capture<'a> {
    input: FrameView<'a>,
    /// `None` where the input's FFT size is an integer.
    resampled: Option<Frame>,
    /// Each antenna's mean, and the inverse of the largest component.
    offsets: Vec<C32>,
    gain: f32,
    fft_size: usize,
    /// Its samples per sample of the input.
    ratio: f64,
    block_count: usize,
    search_timings: TimingSearch,
    /// The timings of the first blocks.
    screened: Vec<Vec<SymbolTiming>>,
}

impl<'a> Capture<'a> {
    /// The capture at `spacing` hertz per subcarrier, if `search_timings` finds any in a block.
    pub fn screen(
        input: FrameView<'a>,
        sample_rate: f64,
        spacing: f64,
        min_fft_size: f64,
        search_timings: TimingSearch,
    ) -> Option<Self> {
        let size =
            Some(sample_rate / spacing).filter(|n| (min_fft_size..=MAX_FFT_SIZE).contains(n))?;
        let count =
            (input.samples() as f64 / sample_rate / BLOCK_DURATION).round().max(1.0) as usize;
        let mut screened: Vec<Vec<SymbolTiming>> = Vec::new();
        while screened.last().is_none_or(Vec::is_empty) {
            let index = Some(screened.len()).filter(|&index| index < count)?;
            screened.push(search_timings(Block { frame: input, fft_size: size, index, count }));
        }
        let sums: Vec<_> = input.rows().map(sum_and_peaks).collect();
        let mut capture = Self {
            input,
            resampled: None,
            offsets: sums.iter().map(|sum| to_c32(sum.0 / input.samples() as f64)).collect(),
            gain: sums.iter().flat_map(|sum| sum.1).fold(f32::MIN_POSITIVE, f32::max).recip(),
            fft_size: size.round() as usize,
            ratio: 1.0,
            block_count: count,
            search_timings,
            screened,
        };
        if (size.round() / size - 1.0).abs() >= INTEGER_TOLERANCE {
            capture.resample(size)?;
        }
        Some(capture)
    }

    /// Converts from an FFT size of `size` samples to the next fast integer.
    fn resample(&mut self, size: f64) -> Option<()> {
        let mut centred = self.input.to_frame();
        for (row, offset) in centred.rows_mut().zip(std::mem::take(&mut self.offsets)) {
            row.iter_mut().for_each(|z| *z = (*z - offset) * self.gain);
        }
        (self.gain, self.fft_size) = (1.0, next_fast_length(size.ceil() as usize));
        self.ratio = self.fft_size() / size;
        let resampler = Resampler::new(self.ratio, USABLE_BAND / self.ratio)?;
        self.resampled = Some(resampler.downconvert(centred.view(), 0.0));
        // A rounded lag biases the carrier of a signal that is off centre.
        self.screened.clear();
        Some(())
    }

    /// The samples, before [`scale`](Self::scale) is applied.
    pub fn view(&self) -> FrameView<'_> {
        self.resampled.as_ref().map_or(self.input, Frame::view)
    }

    /// What is subtracted from each antenna, and the gain that follows.
    pub fn scale(&self) -> (&[C32], f32) {
        (&self.offsets, self.gain)
    }

    /// The number of acquisitions.
    pub fn block_count(&self) -> usize {
        self.block_count
    }

    /// The symbol timings in block `index`.
    pub fn find_timings(&self, index: usize) -> Vec<SymbolTiming> {
        let block =
            Block { frame: self.view(), fft_size: self.fft_size(), index, count: self.block_count };
        self.screened.get(index).cloned().unwrap_or_else(|| (self.search_timings)(block))
    }

    /// The FFT size, in samples.
    pub fn fft_size(&self) -> f64 {
        self.fft_size as f64
    }

    /// The number of samples.
    pub fn duration(&self) -> f64 {
        self.view().samples() as f64
    }

    /// Every subcarrier's signed index, in order of frequency.
    pub fn list_subcarriers(&self) -> Vec<i32> {
        (0..self.fft_size as i32).map(|bin| bin - self.fft_size as i32 / 2).collect()
    }

    /// The number of subcarriers between `carrier` and the nearer edge of the usable band.
    pub fn measure_band_margin(&self, carrier: f64) -> f64 {
        (USABLE_BAND / 2.0 / self.ratio - carrier.abs()) * self.fft_size()
    }

    /// The grid of the symbols whose prefixes end at `starts`.
    pub fn demodulate(
        &self,
        starts: &[f64],
        subcarriers: &[i32],
        carrier: f64,
        prefix: Prefix,
    ) -> Grid {
        let window_advance = WINDOW_ADVANCE * prefix.length() * self.fft_size();
        Demodulator { fft_size: self.fft_size, subcarriers, carrier, window_advance }
            .demodulate_scaled(self.view(), starts, &self.offsets, self.gain)
    }

    /// A transmission with the extent and numerology of a cell, in the searched frame's units.
    /// `span` is clipped to the frame, and the width of `subcarrier_count` to its band.
    pub fn describe_cell(
        &self,
        span: Range<f64>,
        carrier: f64,
        subcarrier_count: usize,
        prefix: Prefix,
    ) -> Transmission {
        let fft_size = self.fft_size() / self.ratio;
        let to_input = |time: f64| ((time / self.ratio).round() as usize).min(self.input.samples());

        Transmission {
            spans: std::iter::once(to_input(span.start)..to_input(span.end)).collect(),
            carrier: carrier * self.ratio,
            bandwidth: (subcarrier_count as f64 / fft_size).min(1.0),
            numerology: Numerology {
                fft_size,
                cyclic_prefix: prefix.length() * fft_size,
                active_subcarriers: subcarrier_count,
            },
            ..Transmission::default()
        }
    }
}
