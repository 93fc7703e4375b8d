//! Linear modulation: symbols that show no other family's signature.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::Statistics;
use crate::signal::Waveform;

pub(crate) const FAMILY: Family = Family {
    waveform: Waveform::Linear,
    specificity: Specificity::Symbols,
    has_symbol_rate: true,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    matches!(statistics, Statistics::Symbols(_)).then_some(Score::Fallback)
}
