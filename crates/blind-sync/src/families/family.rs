//! What a waveform family declares.

use super::statistics::Statistics;
use crate::signal::Waveform;

pub(crate) struct Family {
    pub(crate) waveform: Waveform,
    pub(crate) specificity: Specificity,
    /// Whether its cyclic frequency is its symbol rate, and not a tone spacing or half or twice
    /// the rate.
    pub(crate) has_symbol_rate: bool,
    pub(crate) carrier_line: CarrierLine,
    /// The strength of its signature in the statistics; `None` if they do not show it.
    pub(super) score: fn(Statistics<'_>) -> Option<Score>,
}

/// How specific a signature is, in ascending order: it outranks any that the same signal may also
/// show by imitation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Score {
    /// The family applies if no other does.
    Fallback,
    Weak,
    Moderate,
    Strong,
    VeryStrong,
    /// No other modulation gives these statistics.
    Conclusive,
    /// The signal has no modulation to classify.
    Unmodulated,
}

/// How much of a signal's structure a family explains, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Specificity {
    /// Only power in a band.
    Featureless,
    /// A single spectral line: of the signal, its square or its envelope.
    SpectralLine,
    /// A carrier with amplitude modulation.
    ModulatedCarrier,
    /// A constant envelope or a cyclic prefix.
    Structured,
    /// Symbols at a known rate.
    Symbols,
}

/// What the strongest tone in a family's band is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CarrierLine {
    /// It does not mark the carrier.
    Absent,
    /// The carrier, at the centre of the sidebands.
    WithSidebands,
    /// The whole signal.
    Alone,
}
