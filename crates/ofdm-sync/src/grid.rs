//! OFDM demodulation into a resource grid.

use std::ops::Range;

use mimo_core::{C32, Frame, FrameView};
use mimo_dsp::fft;

use crate::kernels::{Mixer, mix};

/// The samples that are transformed in one call, which stay in the level-1 cache.
const BATCH_SAMPLES: usize = 2048;

/// Resource elements, by receive antenna, OFDM symbol and subcarrier.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid {
    /// One row per antenna, with the subcarriers of each symbol adjacent.
    elements: Frame,
    subcarrier_count: usize,
}

impl Grid {
    /// An all-zero grid.
    pub fn zeros(antenna_count: usize, symbol_count: usize, subcarrier_count: usize) -> Self {
        let elements = Frame::zeros(antenna_count, symbol_count * subcarrier_count);
        Self { elements, subcarrier_count }
    }

    /// The number of receive antennas.
    pub fn antenna_count(&self) -> usize {
        self.elements.antennas()
    }

    /// The number of OFDM symbols.
    pub fn symbol_count(&self) -> usize {
        self.elements.samples().checked_div(self.subcarrier_count).unwrap_or(0)
    }

    /// The number of subcarriers.
    pub fn subcarrier_count(&self) -> usize {
        self.subcarrier_count
    }

    /// The subcarriers of one symbol on one antenna. Panics, as indexing does, out of range.
    #[inline]
    pub fn symbol(&self, antenna: usize, symbol: usize) -> &[C32] {
        &self.elements.row(antenna)[symbol * self.subcarrier_count..][..self.subcarrier_count]
    }

    /// As [`symbol`](Self::symbol), mutably.
    #[inline]
    pub fn symbol_mut(&mut self, antenna: usize, symbol: usize) -> &mut [C32] {
        let count = self.subcarrier_count;
        &mut self.elements.row_mut(antenna)[symbol * count..][..count]
    }

    /// One row per antenna; an element's index is `symbol · subcarrier_count + subcarrier`.
    pub fn view(&self) -> FrameView<'_> {
        self.elements.view()
    }

    /// A copy of some symbols and subcarriers. Panics, as indexing does, out of range.
    pub fn crop(
        &self,
        symbols: impl ExactSizeIterator<Item = usize> + Clone,
        subcarriers: Range<usize>,
    ) -> Self {
        let mut cropped = Self::zeros(self.antenna_count(), symbols.len(), subcarriers.len());
        for antenna in 0..self.antenna_count() {
            for (index, symbol) in symbols.clone().enumerate() {
                let elements = &self.symbol(antenna, symbol)[subcarriers.clone()];
                cropped.symbol_mut(antenna, index).copy_from_slice(elements);
            }
        }
        cropped
    }

    /// The elements at `positions`, each a `(symbol, subcarrier)`, with one row per antenna.
    /// Panics, as indexing does, out of range.
    pub fn gather(&self, positions: &[(usize, usize)]) -> Frame {
        let mut gathered = Frame::zeros(self.antenna_count(), positions.len());
        for (output, row) in gathered.rows_mut().zip(self.elements.rows()) {
            for (z, (symbol, subcarrier)) in output.iter_mut().zip(positions) {
                *z = row[symbol * self.subcarrier_count + subcarrier];
            }
        }
        gathered
    }
}

/// The parameters of an OFDM demodulator at a rate with an integer FFT size.
#[derive(Clone, Copy, Debug)]
pub struct Demodulator<'a> {
    /// The length of a symbol without its prefix, in samples.
    pub fft_size: usize,
    /// The signed index of each subcarrier of the grid; 0 is at `carrier`.
    pub subcarriers: &'a [i32],
    /// The frequency to remove, in cycles per sample, with a phase of 0 at the frame's first sample.
    pub carrier: f64,
    /// How far each FFT window starts inside the cyclic prefix, in samples. The phase slope that
    /// this causes is removed.
    pub window_advance: f64,
}

impl Demodulator<'_> {
    /// The unitary FFT of the symbols whose prefixes end at `starts`, in samples. These may be
    /// fractional, as under a sample-clock offset. Samples outside `frame` count as zero.
    pub fn demodulate(&self, frame: FrameView<'_>, starts: &[f64]) -> Grid {
        self.demodulate_scaled(frame, starts, &[], 1.0)
    }

    /// As [`demodulate`](Self::demodulate), for `frame` less each antenna's entry of `offsets`,
    /// times `gain`.
    pub(crate) fn demodulate_scaled(
        &self,
        frame: FrameView<'_>,
        starts: &[f64],
        offsets: &[C32],
        gain: f32,
    ) -> Grid {
        let size = self.fft_size.max(1);
        let mut grid = Grid::zeros(frame.antennas(), starts.len(), self.subcarriers.len());
        // The mixer moves the first subcarrier to bin 0, so that adjacent ones are adjacent bins.
        let origin = self.subcarriers.first().copied().unwrap_or(0);
        let runs = self.list_runs(origin, size);
        let frequency = -self.carrier - f64::from(origin) / size as f64;
        let batch_length = (BATCH_SAMPLES / size).clamp(1, starts.len().max(1));
        let mut windows = vec![C32::ZERO; batch_length * size];
        let unitary =
            Mixer { offset: C32::ZERO, gain: (size as f32).sqrt().recip(), phase: 0.0, frequency };
        let firsts: Vec<f64> =
            starts.iter().map(|start| (start - self.window_advance).round()).collect();
        for (antenna, row) in frame.rows().enumerate() {
            let offset = offsets.get(antenna).copied().unwrap_or_default();
            for (batch, firsts) in firsts.chunks(batch_length).enumerate() {
                for (&first, window) in firsts.iter().zip(windows.chunks_mut(size)) {
                    let mixer = Mixer { offset, gain, phase: -self.carrier * first, frequency };
                    mix_window(row, first as i64, mixer, window);
                }
                fft::forward(&mut windows[..firsts.len() * size], size);
                for (symbol, (first, bins)) in
                    (batch * batch_length..).zip(firsts.iter().zip(windows.chunks(size)))
                {
                    let frequency = (starts[symbol] - first) / size as f64;
                    for (bin, run) in &runs {
                        let phase = frequency * f64::from(self.subcarriers[run.start]);
                        let output = &mut grid.symbol_mut(antenna, symbol)[run.clone()];
                        mix(&bins[*bin..], Mixer { phase, frequency, ..unitary }, output);
                    }
                }
            }
        }
        grid
    }

    /// The runs of subcarriers on adjacent bins, each with its first bin. `origin` is on bin 0.
    fn list_runs(&self, origin: i32, size: usize) -> Vec<(usize, Range<usize>)> {
        let (mut runs, mut start) = (Vec::new(), 0);
        for adjacent in self.subcarriers.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
            let mut bin = fft::wrap_bin_index(adjacent[0] as isize - origin as isize, size);
            let end = start + adjacent.len();
            while start < end {
                let length = (end - start).min(size - bin);
                runs.push((bin, start..start + length));
                (bin, start) = (0, start + length);
            }
        }
        runs
    }
}

/// Fills `window` from `samples[first..]` through `mixer`, with zeros outside the slice.
fn mix_window(samples: &[C32], first: i64, mixer: Mixer, window: &mut [C32]) {
    let padding = (first.min(0).unsigned_abs() as usize).min(window.len());
    let inside = samples.get(first.max(0) as usize..).unwrap_or_default();
    let count = inside.len().min(window.len() - padding);
    if count < window.len() {
        window.fill(C32::ZERO);
    }
    let phase = mixer.phase + padding as f64 * mixer.frequency;
    mix(&inside[..count], Mixer { phase, ..mixer }, &mut window[padding..padding + count]);
}
