//! Tests whether samples at a trial rate are symbols. Any periodicity gives a cyclic frequency too:
//! the pilots of OFDM, or an impulse train.

/// The negative excess kurtosis of QAM at 4 dB. Below it, nothing is resolved without a carrier.
const MIN_RESOLVED_KURTOSIS: f64 = 0.3;
/// Symbols are non-Gaussian above this kurtosis and this multiple of 1/√count: two standard errors.
const MIN_KURTOSIS: f64 = 0.04;
const MIN_SCALED_KURTOSIS: f64 = 4.0;
/// An ambiguous rate needs this carrier line fraction, or any carrier and this kurtosis.
const AMBIGUOUS_MIN_LINE_FRACTION: f64 = 0.2;
const AMBIGUOUS_MIN_KURTOSIS: f64 = 0.55;
/// The pilots of OFDM can give up to this line fraction (at an unambiguous rate) and kurtosis.
const OFDM_MAX_LINE_FRACTION: f64 = 0.1;
const OFDM_MAX_KURTOSIS: f64 = 0.5;
/// Random symbols have less autocorrelation than this.
const MAX_RANDOM_AUTOCORRELATION: f64 = 0.2;
/// Symbols with more autocorrelation than this are one or two tones.
const MAX_DATA_AUTOCORRELATION: f64 = 0.7;
/// A few lines of any periodic signal can imitate this many slightly correlated symbols, so fewer
/// must have less autocorrelation.
const SHORT_SYMBOL_COUNT: f64 = 200.0;
const SHORT_MAX_AUTOCORRELATION: f64 = 1.5 * MAX_RANDOM_AUTOCORRELATION;

/// The statistics of the symbols at one trial rate.
#[derive(Clone, Copy, Debug)]
pub(super) struct SymbolTest {
    /// The symbols that repeat no earlier one, of which the other statistics are.
    pub(super) symbol_count: f64,
    /// The negative excess kurtosis.
    pub(super) kurtosis: f64,
    /// The carrier line's fraction of the M-th power.
    pub(super) line_power_fraction: f64,
    /// Whether most of the symbols have a significant carrier line.
    pub(super) has_carrier: bool,
    /// Whether most of them form separate, unequally likely points, as text does.
    pub(super) has_distinct_points: bool,
    pub(super) autocorrelation: f64,
    /// Whether the rate's line is barely significant, or one of a comb.
    pub(super) is_rate_ambiguous: bool,
}

impl SymbolTest {
    /// Whether the samples are not data symbols: Gaussian, periodic, or too unclear to confirm an
    /// ambiguous rate.
    pub(super) fn rejects_rate(&self) -> bool {
        let is_short = self.symbol_count < SHORT_SYMBOL_COUNT;
        let max_autocorrelation =
            if is_short { SHORT_MAX_AUTOCORRELATION } else { MAX_DATA_AUTOCORRELATION };
        self.kurtosis < (MIN_SCALED_KURTOSIS / self.symbol_count.sqrt()).max(MIN_KURTOSIS)
            || self.autocorrelation > max_autocorrelation
            || (self.is_rate_ambiguous && !self.is_resolved())
    }

    pub(super) fn is_resolved(&self) -> bool {
        if self.has_distinct_points {
            true
        } else if self.is_rate_ambiguous {
            self.line_power_fraction > AMBIGUOUS_MIN_LINE_FRACTION
                || (self.has_carrier && self.kurtosis > AMBIGUOUS_MIN_KURTOSIS)
        } else {
            self.has_carrier || self.kurtosis > MIN_RESOLVED_KURTOSIS
        }
    }

    /// Whether there is one unambiguous rate, a carrier, and clearly non-Gaussian symbols.
    pub(super) fn is_confirmed(&self) -> bool {
        self.has_carrier && !self.is_rate_ambiguous && self.kurtosis > MIN_RESOLVED_KURTOSIS
    }

    pub(super) fn is_autocorrelated(&self) -> bool {
        self.autocorrelation > MAX_RANDOM_AUTOCORRELATION
    }

    /// Whether the pilots of OFDM could give these statistics.
    pub(super) fn may_be_multicarrier(&self) -> bool {
        let max_line_fraction = if self.is_rate_ambiguous {
            AMBIGUOUS_MIN_LINE_FRACTION
        } else {
            OFDM_MAX_LINE_FRACTION
        };
        !self.has_distinct_points
            && self.line_power_fraction < max_line_fraction
            && self.kurtosis < OFDM_MAX_KURTOSIS
    }
}
