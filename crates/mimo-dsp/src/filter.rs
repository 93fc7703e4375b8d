use mimo_core::{C32, Frame, FrameView};

use crate::error::Error;
use crate::kernels::polyphase::{self, Bank};
use crate::pulse::Pulse;

/// Converts symbols to a waveform: Σₖ x\[k\] g(t − k − τ).
///
/// Each pulse has unit energy over its samples, so a [`MatchedFilter`] recovers the symbols, and
/// white noise has the same variance per sample as per symbol.
#[derive(Clone, Debug)]
pub struct PulseShaper {
    bank: Bank,
    samples_per_symbol: f64,
}

/// A filter matched to a [`Pulse`], read at any instants, to the nearest 1/256 symbol or better.
/// Samples outside the input count as zero.
#[derive(Clone, Debug)]
pub struct MatchedFilter {
    bank: Bank,
    samples_per_symbol: f64,
}

impl PulseShaper {
    /// Builds the polyphase filter bank; `samples_per_symbol` need not be an integer.
    ///
    /// # Errors
    /// If `samples_per_symbol` is outside 1 to [`Pulse::MAX_SAMPLES_PER_SYMBOL`].
    pub fn new(pulse: Pulse, samples_per_symbol: f64) -> Result<Self, Error> {
        pulse.half_width(samples_per_symbol)?;
        let bank = Bank::new(pulse, 1.0, samples_per_symbol.recip())?;
        Ok(Self { bank, samples_per_symbol })
    }

    /// Fills `out`, with the first symbol's centre `delay_symbols` after the first sample.
    pub fn shape(&self, symbols: &[C32], delay_symbols: f64, out: &mut [C32]) {
        let step = self.samples_per_symbol.recip();
        polyphase::filter_evenly(&self.bank, symbols, -delay_symbols, step, out);
    }
}

impl MatchedFilter {
    /// Builds the polyphase filter bank; `samples_per_symbol` need not be an integer.
    ///
    /// # Errors
    /// If `samples_per_symbol` is outside 1 to [`Pulse::MAX_SAMPLES_PER_SYMBOL`].
    pub fn new(pulse: Pulse, samples_per_symbol: f64) -> Result<Self, Error> {
        Ok(Self { bank: Bank::new(pulse, samples_per_symbol, 1.0)?, samples_per_symbol })
    }

    /// The samples per symbol that the filter was made for.
    pub fn samples_per_symbol(&self) -> f64 {
        self.samples_per_symbol
    }

    /// The output for a pulse centred at `instant`, in samples.
    pub fn at(&self, samples: &[C32], instant: f64) -> C32 {
        let mut out = [C32::ZERO];
        self.sample_at(samples, &[instant], &mut out);
        out[0]
    }

    /// Writes the output at each of `instants`, in samples, up to the length of `out`.
    pub fn sample_at(&self, samples: &[C32], instants: &[f64], out: &mut [C32]) {
        polyphase::filter_at(&self.bank, samples, instants, out);
    }

    /// Fills `out` with the outputs at `first`, `first + step`, …, in samples.
    pub fn sample_evenly(&self, samples: &[C32], first: f64, step: f64, out: &mut [C32]) {
        polyphase::filter_evenly(&self.bank, samples, first, step, out);
    }

    /// Y_τ: `count` symbols of every antenna, the first centred `delay_symbols` after the frame's
    /// first sample.
    pub fn symbols(&self, frame: FrameView<'_>, delay_symbols: f64, count: usize, out: &mut Frame) {
        let step = self.samples_per_symbol;
        out.resize(frame.antennas(), count);
        for (samples, symbols) in frame.rows().zip(out.rows_mut()) {
            self.sample_evenly(samples, delay_symbols * step, step, symbols);
        }
    }
}
