//! OFDM: its cyclic prefix gives the autocorrelation an isolated peak at the useful symbol length.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::Statistics;
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::Multicarrier,
    specificity: Specificity::Structured,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

/// The highest kurtosis of clipped OFDM.
const MAX_KURTOSIS: f64 = 0.25;
/// Noise exceeds this multiple of the median squared autocorrelation with a probability of 2⁻²²,
const MIN_PROMINENCE: f64 = 22.0;
/// and this multiple of its variance with a probability of e⁻²⁰.
const MIN_PEAK_SNR: f64 = 20.0;
/// A squared autocorrelation above this means that half of the signal repeats: it is periodic.
const MAX_PEAK_POWER: f64 = 0.25;

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    let Statistics::Samples(samples) = statistics else { return None };
    let has_cyclic_prefix = samples.kurtosis < MAX_KURTOSIS
        && samples.autocorrelation_peak.measure().is_some_and(|peak| {
            peak.prominence > MIN_PROMINENCE
                && peak.normalised_power * samples.time_bandwidth > MIN_PEAK_SNR
                && peak.normalised_power < MAX_PEAK_POWER
        });
    has_cyclic_prefix.then_some(Score::Strong)
}
