use std::fmt;
use std::ops::{Range, RangeInclusive};

use mimo_core::Frame;
use mimo_dsp::receiver_offsets::ReceiverOffsets;

use crate::band::Band;
use crate::format::SymbolFormat;
use crate::pulse_shape::Shape;
use crate::sort::sort_by_key;
use crate::span::{length, merge_spans};

/// Two symbol rates within this relative difference are the same.
const RATE_TOLERANCE: f64 = 2e-3;
/// These fractions of the density in a signal's band limit its SNR to between −20 and 90 dB, the
/// range that a spectrogram resolves.
const MIN_SIGNAL_FRACTION: f64 = 1e-2;
const MIN_NOISE_FRACTION: f64 = 1e-9;

/// Identifies a transmitter within one stream. Signals share it if they agree in band, waveform
/// family and symbol rate. Transmitters are numbered from 0 as they appear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TransmitterId(pub u64);

/// One transmitter's signal. Rates and frequencies are in cycles per sample.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signal {
    /// The same in every window of a stream.
    pub transmitter: TransmitterId,
    /// The spans in which it is active, in order.
    pub bursts: Vec<Range<u64>>,
    /// The frequencies that it occupies, centred on its mean carrier.
    pub band: Band,
    /// Its power density in the capture's units, noise included.
    pub power_density: f64,
    /// The density of the noise beside it, in the same units.
    pub noise_density: f64,
    /// Its waveform family.
    pub waveform: Waveform,
    /// The symbol rate, for a linear signal.
    pub symbol_rate: Option<f64>,
    /// The pulse that fits its spectrum best, for a linear signal.
    pub shape: Option<Shape>,
    /// Es/N0 of a linear signal, from the noise density on each side of its spectrum. It is given
    /// only if the symbol rate and the carrier are unambiguous.
    pub spectral_snr: Option<RangeInclusive<f64>>,
    /// The symbols of a linear signal. Each segment has its own gain and phase.
    pub symbol_segments: Vec<SymbolSegment>,
}

/// Consecutive symbols, matched-filtered, equalised and free of the carrier.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SymbolSegment {
    /// The samples that they came from.
    pub span: Range<u64>,
    /// The mean carrier that was removed.
    pub carrier: f64,
    /// Whether the carrier is an M-th power estimate. If not, it is only the centre of the
    /// spectrum, and a small offset remains.
    pub has_carrier_estimate: bool,
    /// The offsets between the receivers that were removed, in symbols and cycles per symbol.
    pub receiver_offsets: Option<ReceiverOffsets>,
    /// The rotation or the I/Q offset that was removed.
    pub format: SymbolFormat,
    /// One sample per symbol, on each antenna.
    pub symbols: Frame,
}

impl SymbolSegment {
    /// The segment of the symbols in `range`, with the matching part of the span.
    pub fn window(&self, range: Range<usize>) -> Self {
        let count = self.symbols.samples();
        let to_sample = |symbol: usize| {
            self.span.start + length(&self.span) * symbol.min(count) as u64 / count.max(1) as u64
        };
        Self {
            span: to_sample(range.start)..to_sample(range.end),
            receiver_offsets: self.receiver_offsets.clone(),
            symbols: self.symbols.view().window(range).to_frame(),
            ..*self
        }
    }
}

/// The waveform family, found without any constellation. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Waveform {
    /// Linear modulation: PSK, QAM, PAM or APSK.
    Linear,
    /// I and Q change alternately, as in MSK, with no pulse of OQPSK or π/2-BPSK.
    OffsetQuadrature,
    /// Only the phase changes.
    ConstantEnvelope,
    /// A cyclic prefix, as in OFDM.
    Multicarrier,
    /// A carrier whose amplitude changes.
    Amplitude,
    /// An unmodulated carrier.
    Tone,
    /// Too few independent samples to show a symbol rate.
    TooShort,
    /// A symbol rate, but symbols that are nearly Gaussian and show no carrier.
    UnresolvedSymbols,
    /// A suppressed carrier with real modulation, and no symbol rate.
    RealValued,
    /// Not Gaussian, and with no symbol rate.
    NoSymbolRate,
    /// Gaussian, and with no symbol rate.
    NoiseLike,
}

impl Signal {
    /// The number of active samples.
    pub fn duration(&self) -> u64 {
        self.bursts.iter().map(length).sum()
    }

    /// About the number of independent samples.
    pub(crate) fn time_bandwidth(&self) -> f64 {
        self.band.width() * self.duration() as f64
    }

    /// Its power while it is on, without the noise, in the capture's units and summed over the
    /// antennas.
    pub fn power(&self) -> f64 {
        let density = self.power_density - self.noise_density;
        density.max(MIN_SIGNAL_FRACTION * self.power_density) * self.band.width()
    }

    /// Its power over that of the noise in one symbol rate (Es/N0), or in its band if it has no
    /// symbol rate.
    pub fn snr(&self) -> f64 {
        let noise_density = self.noise_density.max(MIN_NOISE_FRACTION * self.power_density);
        self.power() / (noise_density * self.symbol_rate.unwrap_or(self.band.width()))
    }

    /// The power in its band, noise included.
    pub(crate) fn received_power(&self) -> f64 {
        self.power_density * self.band.width()
    }

    /// Adds the bursts of `other`, a signal of the same transmitter, and averages the estimates.
    pub(crate) fn merge(&mut self, other: Self) {
        let weight = other.duration() as f64 / (self.duration() + other.duration()) as f64;
        let blend = |own: f64, other: f64| own + weight * (other - own);
        self.band = self.band.interpolate(other.band, weight);
        self.power_density = blend(self.power_density, other.power_density);
        self.noise_density = blend(self.noise_density, other.noise_density);
        self.symbol_rate = self.symbol_rate.zip(other.symbol_rate).map(|(a, b)| blend(a, b));
        if weight > 0.5 {
            (self.shape, self.spectral_snr) = (other.shape, other.spectral_snr);
        }
        self.bursts = merge_spans([std::mem::take(&mut self.bursts), other.bursts].concat());
        self.symbol_segments.extend(other.symbol_segments);
        sort_by_key(&mut self.symbol_segments, |segment| segment.span.start as f64);
    }

    /// Adds `offset` to every sample index.
    pub(crate) fn shift_indices(&mut self, offset: u64) {
        let segments = self.symbol_segments.iter_mut().map(|segment| &mut segment.span);
        for span in self.bursts.iter_mut().chain(segments) {
            *span = span.start + offset..span.end + offset;
        }
    }

    /// Whether the two have the same symbol rate, or neither has one.
    pub(crate) fn has_same_rate(&self, other: &Self) -> bool {
        match (self.symbol_rate, other.symbol_rate) {
            (Some(a), Some(b)) => (a / b - 1.0).abs() < RATE_TOLERANCE,
            (a, b) => a == b,
        }
    }
}

impl fmt::Display for Waveform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Linear => "linear modulation",
            Self::OffsetQuadrature => "offset quadrature",
            Self::ConstantEnvelope => "constant envelope",
            Self::Multicarrier => "multicarrier",
            Self::Amplitude => "amplitude modulation",
            Self::Tone => "tone",
            Self::TooShort => "too short",
            Self::UnresolvedSymbols => "unresolved symbols",
            Self::RealValued => "real-valued modulation",
            Self::NoSymbolRate => "no symbol rate",
            Self::NoiseLike => "noise-like",
        })
    }
}
