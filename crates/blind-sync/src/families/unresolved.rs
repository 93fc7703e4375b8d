//! A symbol rate whose symbols are too near Gaussian to show their family.

use super::family::{CarrierLine, Family, Score, Specificity};
use super::statistics::{Statistics, TrackSymbols};
use crate::signal::Waveform;

pub(super) const FAMILY: Family = Family {
    waveform: Waveform::UnresolvedSymbols,
    specificity: Specificity::SpectralLine,
    has_symbol_rate: false,
    carrier_line: CarrierLine::Absent,
    score: score_signature,
};

fn score_signature(statistics: Statistics<'_>) -> Option<Score> {
    matches!(statistics, Statistics::Track(track) if track.symbols == TrackSymbols::Unresolved)
        .then_some(Score::Strong)
}
