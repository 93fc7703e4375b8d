//! An unmodulated or slowly keyed carrier.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::{MAX_LINE_WIDTH_BINS, Statistics, TrackSymbols};
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::Tone,
    specificity: Specificity::SpectralLine,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Alone,
    score: score_signature,
};

/// A tone with this fraction of the channel's power is the whole signal.
const MIN_POWER_FRACTION: f64 = 0.8;

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    let is_tone = match statistics {
        Statistics::Samples(samples) => samples.tone_power_fraction > MIN_POWER_FRACTION,
        // In so narrow a band, only resolved linear symbols show a modulation.
        Statistics::Track(track) => {
            track.width_bins <= MAX_LINE_WIDTH_BINS
                && !(track.symbols == TrackSymbols::Resolved
                    && track.vote == Some(Waveform::Linear))
        }
        _ => false,
    };
    is_tone.then_some(Score::Unmodulated)
}
