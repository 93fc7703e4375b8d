//! Signals with too few independent samples to show a symbol rate or any other signature.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::{MAX_LINE_WIDTH_BINS, Statistics, TrackSymbols};
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::TooShort,
    specificity: Specificity::SpectralLine,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

/// The time-bandwidth product of the fewest symbols that can be classified (32), with their excess
/// bandwidth and the detector's margin.
const MIN_TIME_BANDWIDTH: f64 = 64.0;
/// A band this wide, in cycles per sample, fills few bins only because the capture is short.
const MIN_UNRESOLVED_WIDTH: f64 = 0.05;

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    let Statistics::Track(track) = statistics else { return None };
    let is_too_short = track.symbols == TrackSymbols::Absent
        && track.vote != Some(Waveform::Tone)
        && track.width > MIN_UNRESOLVED_WIDTH
        && track.width_bins <= MAX_LINE_WIDTH_BINS
        && track.time_bandwidth < MIN_TIME_BANDWIDTH;
    is_too_short.then_some(Score::Unmodulated)
}
