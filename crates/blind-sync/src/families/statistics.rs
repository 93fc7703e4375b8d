//! The measurements that the families score. Kurtoses are negative excess kurtoses,
//! 2 − E|z|⁴/(E|z|²)²: 1 for a constant envelope and 0 for Gaussian samples.

use std::fmt;

use mimo_dsp::spectral_line::SpectralPeak;

use crate::signal::Waveform;

/// The statistics of one stage of a track's analysis.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Statistics<'a> {
    /// A tone in a segment, before any symbol rate is sought.
    Carrier(&'a CarrierStatistics<'a>),
    /// A segment that was demodulated at a trial symbol rate.
    Symbols(&'a SymbolStatistics<'a>),
    /// A segment with no symbol rate.
    Samples(&'a SampleStatistics<'a>),
    /// The segments of a track, together.
    Track(&'a TrackStatistics),
}

/// A statistic that costs an FFT, and is measured only if a family asks for it.
pub(crate) struct OnDemand<'a, T>(pub(crate) &'a dyn Fn() -> T);

impl<T: fmt::Debug> OnDemand<'_, T> {
    pub(super) fn measure(&self) -> T {
        let value = self.0();
        tracing::debug!(?value, "measured statistic");
        value
    }
}

impl<T> fmt::Debug for OnDemand<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[derive(Debug)]
pub(crate) struct CarrierStatistics<'a> {
    pub(crate) origin: CarrierOrigin,
    /// Its distance from the band's centre, as a fraction of the bandwidth.
    pub(crate) offset_fraction: f64,
    pub(crate) sidebands: OnDemand<'a, Option<Sidebands>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CarrierOrigin {
    /// The strongest tone, with its power over that of the next.
    Tone { dominance_ratio: f64 },
    /// The DC offset that preprocessing removed, with its power over that of the rest.
    DcOffset { power_ratio: f64 },
}

/// What remains of a channel without its carrier.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sidebands {
    /// The power in phase with the carrier less that in quadrature, over the total.
    pub(crate) in_phase_fraction: f64,
    /// The carrier's power over that in-phase excess.
    pub(crate) carrier_ratio: f64,
    pub(crate) sample_count: usize,
}

#[derive(Debug)]
pub(crate) struct SymbolStatistics<'a> {
    pub(crate) symbol_count: usize,
    /// Of the equalised dominant stream.
    pub(crate) kurtosis: f64,
    /// Its greatest autocorrelation at short lags.
    pub(crate) autocorrelation: f64,
    /// The significant M-th power line before equalisation.
    pub(crate) line: Option<PowerLine>,
    /// The one after it, if the equaliser was used.
    pub(crate) equalised_line: Option<PowerLine>,
    /// Where the signal lies between the symbols, if `line` has order 2.
    pub(crate) midpoints: Option<MidpointPowers>,
    /// The lower over the higher density of the spectrum's two halves.
    pub(crate) sideband_balance: f64,
    /// Whether the two strongest tones have similar powers.
    pub(crate) has_tone_pair: bool,
    /// The kurtosis of the whole channel at the symbol centres and at the midpoints.
    pub(crate) channel_kurtoses: OnDemand<'a, [f64; 2]>,
    /// The higher over the lower received power of the two binary decisions, if the symbols lie on
    /// one axis.
    pub(crate) level_ratio: OnDemand<'a, Option<f64>>,
}

/// A line in the M-th power of the symbols.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PowerLine {
    pub(crate) order: u32,
    /// Whether the constellation rotates by half its symmetry angle per symbol.
    pub(crate) is_rotating: bool,
    /// The log odds, in nats, that it does not.
    pub(crate) fixed_log_odds: f64,
    /// The line's fraction of the M-th power.
    pub(crate) power_fraction: f64,
}

/// The midpoints' power along and across the symbols' axis, relative to the symbols'
/// pseudo-variance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MidpointPowers {
    pub(crate) in_phase: f64,
    pub(crate) quadrature: f64,
}

impl MidpointPowers {
    /// At the midpoints BPSK stays on its axis, or crosses zero where the data alternate. MSK is
    /// off the axis, and OQPSK is on the other.
    pub(super) fn are_off_axis(self) -> bool {
        /// BPSK with random data has about 0.5 in phase and none in quadrature.
        const MAX_IN_PHASE_RATIO: f64 = 0.25;
        const MIN_QUADRATURE_RATIO: f64 = 0.12;
        self.in_phase < MAX_IN_PHASE_RATIO && self.quadrature > MIN_QUADRATURE_RATIO
    }
}

#[derive(Debug)]
pub(crate) struct SampleStatistics<'a> {
    /// About the number of independent samples.
    pub(crate) time_bandwidth: f64,
    pub(crate) kurtosis: f64,
    /// The strongest tone's fraction of the channel's power.
    pub(crate) tone_power_fraction: f64,
    /// Whether the squared samples have a line that can be tracked as a carrier.
    pub(crate) has_squared_carrier: bool,
    /// The strongest lines of the squared samples below, at and above the centre, with frequencies
    /// in bandwidths.
    pub(crate) squared_lines: [SpectralPeak; 3],
    pub(crate) autocorrelation_peak: OnDemand<'a, Option<AutocorrelationPeak>>,
}

/// The highest squared autocorrelation at a lag beyond the main lobe.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AutocorrelationPeak {
    /// Over the value at lag 0.
    pub(crate) normalised_power: f64,
    /// Over the median of the lags around it.
    pub(crate) prominence: f64,
}

/// The widest band, in spectrogram bins, that a tone alone fills.
pub(super) const MAX_LINE_WIDTH_BINS: f64 = 7.5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct TrackStatistics {
    /// The family with the greatest weight among the segments, if there are any.
    pub(crate) vote: Option<Waveform>,
    pub(crate) symbols: TrackSymbols,
    /// The bandwidth in bins of the detector's spectrogram.
    pub(crate) width_bins: f64,
    /// The bandwidth in cycles per sample, and its product with the duration.
    pub(crate) width: f64,
    pub(crate) time_bandwidth: f64,
    /// Whether the track joins several narrow tracks of similar density.
    pub(crate) is_tone_group: bool,
}

/// What demodulation of a track's segments gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TrackSymbols {
    /// There is no symbol rate.
    Absent,
    /// Nearly Gaussian symbols with no carrier.
    Unresolved,
    Resolved,
}
