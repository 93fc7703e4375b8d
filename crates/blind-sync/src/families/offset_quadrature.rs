//! OQPSK, MSK and π/2-BPSK, in which I and Q change alternately.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::{MidpointPowers, PowerLine, SampleStatistics, Statistics};
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::OffsetQuadrature,
    specificity: Specificity::Symbols,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

/// The two squared-signal lines are symmetric to within this fraction of the bandwidth.
const SYMMETRY_TOLERANCE: f64 = 0.25;
/// Noise exceeds this multiple of the median bin with a probability of 2⁻³⁰.
const MIN_LINE_PROMINENCE: f64 = 30.0;
/// The two lines are within this power ratio (7 dB).
const MAX_LINE_POWER_RATIO: f64 = 5.0;

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    let is_rotated = |line: PowerLine| line.order == 2 && line.is_rotating;
    match statistics {
        Statistics::Symbols(symbols)
            if symbols.midpoints.is_some_and(MidpointPowers::are_off_axis)
                || symbols.line.is_some_and(is_rotated) =>
        {
            Some(Score::Strong)
        }
        Statistics::Symbols(symbols) => {
            symbols.equalised_line.is_some_and(is_rotated).then_some(Score::Moderate)
        }
        Statistics::Samples(samples) => has_line_pair(samples).then_some(Score::VeryStrong),
        _ => None,
    }
}

/// Squared, OQPSK has a line on each side of its carrier, where BPSK has one between them.
fn has_line_pair(samples: &SampleStatistics<'_>) -> bool {
    let [low, middle, high] = samples.squared_lines;
    let min_power = middle.power.max(low.power.max(high.power) / MAX_LINE_POWER_RATIO);
    (low.frequency + high.frequency).abs() < SYMMETRY_TOLERANCE
        && low.prominence.min(high.prominence) > MIN_LINE_PROMINENCE
        && low.power.min(high.power) > min_power
}
