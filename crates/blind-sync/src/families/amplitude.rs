//! AM, ASK and on-off keying. Without its carrier, on-off keying would be BPSK.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::{CarrierOrigin, CarrierStatistics, Statistics};
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::Amplitude,
    specificity: Specificity::ModulatedCarrier,
    has_symbol_rate: false,
    carrier_line: CarrierLine::WithSidebands,
    score: score_signature,
};

/// The carrier exceeds the next tone by this power ratio (3 dB),
const MIN_DOMINANCE_RATIO: f64 = 2.0;
/// lies within this fraction of the bandwidth from the centre,
const MAX_OFFSET_FRACTION: f64 = 0.45;
/// and has at least this multiple of the sidebands' power; on-off keying has 1.
const MIN_CARRIER_RATIO: f64 = 0.5;
/// A receiver's DC offset may have any size, so it is a carrier only at about full modulation
/// depth: between these ratios to the rest of the power.
const MIN_DC_POWER_RATIO: f64 = 0.1;
const MAX_DC_POWER_RATIO: f64 = 3.0;
/// The sidebands' in-phase excess must exceed this fraction of their power,
const MIN_IN_PHASE_FRACTION: f64 = 0.25;
/// and this multiple of 1/√count.
const MIN_STANDARD_ERRORS: f64 = 8.0;
/// The two levels of on-off keying have at least this power ratio (4.8 dB).
const MIN_LEVEL_RATIO: f64 = 3.0;

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    match statistics {
        Statistics::Carrier(carrier) => is_modulated(carrier).then_some(Score::Strong),
        Statistics::Symbols(symbols) => symbols
            .level_ratio
            .measure()
            .filter(|&ratio| ratio > MIN_LEVEL_RATIO)
            .map(|_| Score::Weak),
        _ => None,
    }
}

/// Whether the sidebands are in phase with `carrier`, and so modulate its amplitude.
fn is_modulated(carrier: &CarrierStatistics<'_>) -> bool {
    let (is_plausible, max_carrier_ratio) = match carrier.origin {
        CarrierOrigin::Tone { dominance_ratio } => {
            (dominance_ratio > MIN_DOMINANCE_RATIO, f64::MAX)
        }
        CarrierOrigin::DcOffset { power_ratio } => {
            ((MIN_DC_POWER_RATIO..MAX_DC_POWER_RATIO).contains(&power_ratio), MAX_DC_POWER_RATIO)
        }
    };
    is_plausible
        && carrier.offset_fraction < MAX_OFFSET_FRACTION
        && carrier.sidebands.measure().is_some_and(|sidebands| {
            let sampling_error = MIN_STANDARD_ERRORS / (sidebands.sample_count as f64).sqrt();
            sidebands.in_phase_fraction > MIN_IN_PHASE_FRACTION.max(sampling_error)
                && (MIN_CARRIER_RATIO..max_carrier_ratio).contains(&sidebands.carrier_ratio)
        })
}
