//! What a model reports about one transmitter.

use std::ops::Range;

use crate::band::Band;
use crate::modulation::Modulation;

/// One transmitter that a model explains. Rates and frequencies are in cycles per sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signal {
    /// The most probable modulation.
    pub modulation: Modulation,
    /// The probability of that modulation and of those that it can be confused with.
    pub probabilities: Vec<(Modulation, f64)>,
    /// The samples of each burst. The pulses of a packet are one burst.
    pub bursts: Vec<Range<usize>>,
    /// The carrier, and the bandwidth around it.
    pub band: Band,
    /// The symbol or chip rate, where the signal has a clock.
    pub symbol_rate: Option<f64>,
    /// For FSK, from the carrier to the outermost tone; for FM, the peak deviation.
    pub frequency_deviation: Option<f64>,
    /// The mean power while the signal is on.
    pub power: f64,
    /// The SNR per symbol, or in `band` for a signal without a symbol rate.
    pub snr_db: f64,
    /// Soft symbols: near ±1, and ±1/3 for 4FSK; near 0 and 1 for OOK.
    pub symbols: Vec<f32>,
    /// An excerpt of the quantity that carries the modulation.
    pub trace: Trace,
}

/// Evenly spaced values of a demodulated quantity.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trace {
    /// The quantity.
    pub kind: TraceKind,
    /// The samples that the values cover.
    pub span: Range<usize>,
    /// The values.
    pub values: Vec<f32>,
}

/// The quantity of a [`Trace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceKind {
    /// The magnitude, relative to its peak.
    Envelope,
    /// The instantaneous frequency from the carrier, in cycles per sample.
    Frequency,
    /// The phase from the carrier, in radians.
    Phase,
}

impl Signal {
    /// The probability of `modulation`.
    pub fn confidence(&self) -> f64 {
        self.probabilities.iter().map(|&(_, probability)| probability).fold(0.0, f64::max)
    }
}
