//! Signals with no symbol rate and no other signature, which only a test of Gaussianity divides.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::Statistics;
use crate::signal::Waveform;

pub(super) const GAUSSIAN: Family = Family {
    waveform: Waveform::NoiseLike,
    specificity: Specificity::Featureless,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: |statistics| matches!(statistics, Statistics::Samples(_)).then_some(Score::Fallback),
};

pub(super) const NON_GAUSSIAN: Family =
    Family { waveform: Waveform::NoSymbolRate, score: score_non_gaussian, ..GAUSSIAN };

/// The kurtosis of noise stays within this of zero,
const MAX_NOISE_KURTOSIS: f64 = 0.15;
/// plus this multiple of 1/√count: four standard errors.
const MAX_SCALED_NOISE_KURTOSIS: f64 = 8.0;

fn score_non_gaussian(statistics: Statistics<'_>) -> Option<Score> {
    match statistics {
        Statistics::Samples(samples) => {
            let sampling_error = MAX_SCALED_NOISE_KURTOSIS / samples.time_bandwidth.sqrt();
            (samples.kurtosis.abs() > MAX_NOISE_KURTOSIS + sampling_error).then_some(Score::Weak)
        }
        // No segment was long enough to test.
        Statistics::Track(_) => Some(Score::Fallback),
        _ => None,
    }
}
