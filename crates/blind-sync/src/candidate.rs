//! A hypothesis for one track, before selection.

use crate::detection::Track;
use crate::families::{Family, Specificity};
use crate::signal::{Signal, Waveform};

/// A signal, with the detector's measurements of its track and the statistics of its symbols.
#[derive(Clone, Debug)]
pub(crate) struct SignalCandidate {
    pub(crate) signal: Signal,
    specificity: Specificity,
    pub(crate) metrics: SymbolMetrics,
    pub(crate) prominence_db: f64,
    pub(crate) is_continuous: bool,
    /// Whether its rate, pulse and carrier alone reproduce the symbols of the full search, so that
    /// its transmitter's further bursts need no search.
    pub(crate) is_reproducible: bool,
}

/// All zero and false for a signal with no symbol rate.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SymbolMetrics {
    /// 1 for noiseless PSK, and 0 for Gaussian symbols.
    pub(crate) negative_excess_kurtosis: f64,
    /// The carrier line's fraction of the power of the M-th power of the symbols.
    pub(crate) line_power_fraction: f64,
    /// Whether there is one unambiguous symbol rate, a carrier, and clearly non-Gaussian symbols.
    pub(crate) is_confirmed: bool,
    /// Whether adjacent symbols are correlated throughout.
    pub(crate) is_autocorrelated: bool,
    /// Whether the signal fills little of the analysed band, which may hold other signals.
    pub(crate) underfills_band: bool,
}

/// A band with no feature and less prominence than this is passband ripple.
pub(crate) const MAX_RIPPLE_DB: f64 = 6.0;
/// The negative excess kurtosis of PSK at 6 dB, and of noiseless QAM.
pub(crate) const MIN_CLEAR_KURTOSIS: f64 = 0.6;
/// Unconfirmed symbols count as confirmed with this time-bandwidth product, this negative excess
/// kurtosis and this carrier line fraction, which only high-SNR PSK reaches.
const CLEAR_PSK_MIN_TIME_BANDWIDTH: f64 = 400.0;
const CLEAR_PSK_MIN_KURTOSIS: f64 = 0.8;
const CLEAR_PSK_MIN_LINE_FRACTION: f64 = 0.5;
/// Continuous Gaussian noise over this fraction of the capture's band is the receiver's passband.
const PASSBAND_FRACTION: f64 = 0.7;

impl SignalCandidate {
    pub(crate) fn new(
        signal: Signal,
        family: &Family,
        metrics: SymbolMetrics,
        track: &Track,
    ) -> Self {
        Self {
            signal,
            specificity: family.specificity,
            metrics,
            prominence_db: track.time_average(|region| region.prominence_db),
            is_continuous: track.regions.iter().all(|region| region.is_continuous),
            is_reproducible: false,
        }
    }

    /// Whether no other hypothesis is likely to explain it.
    pub(crate) fn is_confirmed(&self) -> bool {
        self.metrics.is_confirmed
            && !self.metrics.is_autocorrelated
            && !self.metrics.underfills_band
    }

    pub(crate) fn specificity(&self) -> Specificity {
        self.specificity
    }

    /// Whether it has resolved data symbols, which no incoherent artifact has.
    pub(crate) fn is_clear(&self) -> bool {
        let SymbolMetrics { negative_excess_kurtosis, is_autocorrelated, underfills_band, .. } =
            self.metrics;
        (self.is_confirmed() && negative_excess_kurtosis > MIN_CLEAR_KURTOSIS)
            || (self.is_clear_psk() && !is_autocorrelated && !underfills_band)
    }

    /// Whether its symbols are confirmed, even if an interferer makes its rate ambiguous.
    pub(crate) fn is_clear_psk(&self) -> bool {
        self.signal.symbol_rate.is_some()
            && self.signal.time_bandwidth() > CLEAR_PSK_MIN_TIME_BANDWIDTH
            && self.metrics.negative_excess_kurtosis > CLEAR_PSK_MIN_KURTOSIS
            && self.metrics.line_power_fraction > CLEAR_PSK_MIN_LINE_FRACTION
    }

    /// Whether it shows no modulation.
    pub(crate) fn is_unmodulated(&self) -> bool {
        self.specificity <= Specificity::SpectralLine
    }

    /// Whether it is only the receiver's noise in a band `capture_width` wide: the passband or a
    /// ripple of it.
    pub(crate) fn is_background(&self, capture_width: f64) -> bool {
        let is_passband = self.signal.band.width() > PASSBAND_FRACTION * capture_width
            && self.signal.waveform == Waveform::NoiseLike;
        self.is_continuous
            && self.specificity == Specificity::Featureless
            && (self.prominence_db <= MAX_RIPPLE_DB || is_passband)
    }

    /// A copy without bursts and symbols.
    pub(crate) fn copy_parameters(&self) -> Self {
        let (bursts, symbol_segments) = (Vec::new(), Vec::new());
        let spectral_snr = self.signal.spectral_snr.clone();
        Self { signal: Signal { bursts, symbol_segments, spectral_snr, ..self.signal }, ..*self }
    }
}
