//! FSK, MSK, FM and chirps, in which only the phase changes.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::{MidpointPowers, Statistics, SymbolStatistics, TrackSymbols};
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::ConstantEnvelope,
    specificity: Specificity::Structured,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

/// A kurtosis above that of any shaped OQPSK.
const CONCLUSIVE_KURTOSIS: f64 = 0.95;
/// The kurtosis of a constant envelope at 7 dB.
const MIN_KURTOSIS: f64 = 0.7;
/// At symbol times the kurtosis must exceed this multiple of 1/√count: 2.5 standard errors.
const MIN_SCALED_KURTOSIS: f64 = 5.0;
/// The lower kurtosis of centres and midpoints must reach this fraction of the higher,
const MIN_MIDPOINT_RATIO: f64 = 0.8;
/// and this fraction of the equalised symbols'.
const MIN_EQUALISED_RATIO: f64 = 0.65;
/// The two halves of a symmetric spectrum have at least this density ratio (−2.2 dB).
const MIN_SIDEBAND_BALANCE: f64 = 0.6;
/// Hard-limited PSK has these log odds for a fixed constellation, a line with this fraction of the
/// M-th power, and less autocorrelation than this.
const MIN_FIXED_LOG_ODDS: f64 = 2.5;
const MIN_PSK_LINE_FRACTION: f64 = 0.3;
const MAX_PSK_AUTOCORRELATION: f64 = 0.15;

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    match statistics {
        Statistics::Symbols(symbols) => {
            let is_excluded =
                (has_binary_phase(symbols) || is_limited_psk(symbols)) && !symbols.has_tone_pair;
            (!is_excluded && is_constant_between_symbols(symbols)).then_some(Score::Conclusive)
        }
        Statistics::Samples(samples) if samples.kurtosis > CONCLUSIVE_KURTOSIS => {
            Some(Score::Conclusive)
        }
        Statistics::Samples(samples) => (samples.kurtosis > MIN_KURTOSIS).then_some(Score::Strong),
        // Separate tones give a pair of lines in the squared signal, as offset modulations do.
        Statistics::Track(track) => (track.is_tone_group
            && track.symbols == TrackSymbols::Absent
            && track.vote == Some(Waveform::OffsetQuadrature))
        .then_some(Score::Strong),
        Statistics::Carrier(_) => None,
    }
}

/// Whether the carrier line shows two phases, fixed or rotating. They too may change at a nearly
/// constant amplitude, but FSK that resembles them has tones, or a spectrum on one side of the
/// carrier.
fn has_binary_phase(symbols: &SymbolStatistics<'_>) -> bool {
    let Some(line) = symbols.line.filter(|line| line.order == 2) else { return false };
    let is_on_one_axis = !symbols.midpoints.is_some_and(MidpointPowers::are_off_axis)
        && !symbols.equalised_line.is_some_and(|line| line.is_rotating);
    line.is_rotating || (is_on_one_axis && symbols.sideband_balance > MIN_SIDEBAND_BALANCE)
}

/// Whether the symbols are independent points of fixed PSK, whose envelope a limiter has flattened.
/// FSK gives M independent phases only with steps that are odd multiples of π/M, so they rotate.
fn is_limited_psk(symbols: &SymbolStatistics<'_>) -> bool {
    symbols.autocorrelation < MAX_PSK_AUTOCORRELATION
        && symbols.line.is_some_and(|line| {
            matches!(line.order, 4 | 8)
                && line.fixed_log_odds > MIN_FIXED_LOG_ODDS
                && line.power_fraction > MIN_PSK_LINE_FRACTION
        })
}

/// At a midpoint a linear signal mixes two symbols, which halves its kurtosis at any SNR. Multipath
/// reduces that difference, but then the equalised symbols have a much higher value.
fn is_constant_between_symbols(symbols: &SymbolStatistics<'_>) -> bool {
    let [centres, midpoints] = symbols.channel_kurtoses.measure();
    let lower = centres.min(midpoints);
    lower * (symbols.symbol_count as f64).sqrt() > MIN_SCALED_KURTOSIS
        && lower > MIN_MIDPOINT_RATIO * centres.max(midpoints)
        && lower > MIN_EQUALISED_RATIO * symbols.kurtosis
}
