//! Keeps an answer plausible where the samples cannot decide between two channel models.

use mimo_core::argmax;

use crate::alphabet::{Alphabet, Geometry};
use crate::frame_evidence::FrameEvidence;
use crate::hidden_stream::{compute_image_log_odds, limit_log_odds};

/// The log odds between counts that the samples cannot decide.
const MAX_LOG_ODDS: f64 = 1.0;

/// Keeps the `flat` fit's count plausible beside that of weak `equalised` streams.
pub(super) fn allow_flat_count(equalised: &mut FrameEvidence, flat: &FrameEvidence) {
    limit_log_odds(&mut equalised.counts, argmax(&flat.counts), MAX_LOG_ODDS);
}

/// Dependence that no model explains may have added streams, so every lower count stays plausible.
pub(super) fn allow_fewer_streams(counts: &mut [f64]) {
    for count in 1..argmax(counts) {
        limit_log_odds(counts, count, MAX_LOG_ODDS);
    }
}

/// A square QAM with an I/Q image has exactly the distribution of two PAM streams whose channels are
/// nearly in quadrature.
pub(super) fn allow_real_stream_pairs(equalised: &mut FrameEvidence, variants: &[&[Alphabet]]) {
    let own = &variants[argmax(&equalised.candidates)][0];
    let is_factor = |other: &&[Alphabet]| is_square_of(own, &other[0]);
    if let Some(image_db) = equalised.impairments.iq_image_db
        && let Some(factor) = variants.iter().position(is_factor)
    {
        // Every stream must be such a pair.
        let count = equalised.streams.len();
        let log_odds = count as f64 * compute_image_log_odds(image_db);
        limit_log_odds(&mut equalised.counts, 2 * count, log_odds);
        limit_log_odds(&mut equalised.candidates, factor, log_odds);
    }
}

/// Real streams rarely add up to a proper signal, as the halves of square QAM streams with I/Q
/// images do. So where no equaliser has joined them, that QAM stays plausible.
pub(super) fn allow_joined_real_streams(flat: &mut FrameEvidence, variants: &[&[Alphabet]]) {
    let (own, count) = (&variants[argmax(&flat.candidates)][0], flat.streams.len());
    let is_product = |other: &&[Alphabet]| is_square_of(&other[0], own);
    if count > 0
        && count.is_multiple_of(2)
        && let Some(product) = variants.iter().position(is_product)
    {
        limit_log_odds(&mut flat.counts, count / 2, MAX_LOG_ODDS);
        limit_log_odds(&mut flat.candidates, product, MAX_LOG_ODDS);
    }
}

/// Whether `qam` has the levels of the real alphabet `factor` on both axes.
fn is_square_of(qam: &Alphabet, factor: &Alphabet) -> bool {
    factor.is_real
        && factor.points.len().pow(2) == qam.points.len()
        && matches!(qam.geometry, Geometry::Square(_))
}
