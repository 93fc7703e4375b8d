//! DSB, and BPSK that is too weak to show its symbol rate: a line in the squared signal.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::Statistics;
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::RealValued,
    specificity: Specificity::SpectralLine,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    matches!(statistics, Statistics::Samples(samples) if samples.has_squared_carrier)
        .then_some(Score::Moderate)
}
