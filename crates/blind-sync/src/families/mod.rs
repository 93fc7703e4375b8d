//! The waveform families, and the one function that chooses among them.
//!
//! Each family scores the [`Statistics`] of the stages at which it has a signature. It measures
//! nothing itself, and knows no other family.

mod amplitude;
mod constant_envelope;
mod family;
mod linear;
mod multicarrier;
mod offset_quadrature;
mod real_valued;
pub(crate) mod statistics;
#[cfg(test)]
mod tests;
mod tone;
mod too_short;
mod unresolved;
mod unstructured;

use family::Score;
pub(crate) use family::{CarrierLine, Family, Specificity};
pub(crate) use linear::FAMILY as LINEAR;
use statistics::Statistics;

/// Among equal scores, the first is chosen.
static FAMILIES: [Family; 11] = [
    linear::FAMILY,
    offset_quadrature::FAMILY,
    constant_envelope::FAMILY,
    multicarrier::FAMILY,
    amplitude::FAMILY,
    too_short::FAMILY,
    tone::FAMILY,
    real_valued::FAMILY,
    unresolved::FAMILY,
    unstructured::NON_GAUSSIAN,
    unstructured::GAUSSIAN,
];

/// The family that scores `statistics` highest; `None` if none scores them. For a track, the
/// family that its segments voted for has [`Score::Moderate`] without a test of its own.
pub(crate) fn select_family(statistics: Statistics<'_>) -> Option<&'static Family> {
    let hypotheses = FAMILIES.iter().filter_map(|family| {
        let has_vote =
            matches!(statistics, Statistics::Track(track) if track.vote == Some(family.waveform));
        let score = (family.score)(statistics).max(has_vote.then_some(Score::Moderate))?;
        tracing::trace!(waveform = ?family.waveform, ?score, "family hypothesis");
        Some((family, score))
    });
    let (family, score) = hypotheses.min_by_key(|&(_, score)| std::cmp::Reverse(score))?;
    tracing::debug!(waveform = ?family.waveform, ?score, ?statistics, "selected family");
    Some(family)
}
