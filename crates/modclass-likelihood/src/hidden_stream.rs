//! The posterior odds of one more stream than the fit can separate.

use mimo_core::argmax;

use crate::alphabet::Alphabet;
use crate::fitted_stream::FittedStream;
use crate::superposition::SUMMED_MODULATIONS;

/// The strongest I/Q image that is modelled. It is as rare as the pair of real streams that it
/// equals.
pub(crate) const MAX_IMAGE_DB: f64 = -14.0;
/// The prior log odds for an image per decibel below the strongest. In Rayleigh fading, the
/// probability that two channels mimic an image is proportional to its power.
const IMAGE_NATS_PER_DB: f64 = std::f64::consts::LN_10 / 10.0;
/// The prior log odds against a stream that the antennas cannot separate.
const HIDDEN_STREAM_PENALTY_NATS: f64 = 1.0;
/// The least that the fit keeps over an explanation that has no separated streams to report. A
/// decisive one rejects the fit instead.
const MIN_LOG_ODDS: f64 = 0.1;
/// A sum with a lower log Bayes factor has under 1% of the probability, and is left out. Every 16QAM
/// stream is a sum of QPSK, and would otherwise count little against QPSK when bursts are grouped.
const MIN_LOG_RATIO: f64 = -4.0;

/// The log odds for one stream with an I/Q image, over two real streams whose channels are nearly
/// in quadrature. Their distributions are the same, so only the prior decides.
pub(crate) fn compute_image_log_odds(image_db: f64) -> f64 {
    ((MAX_IMAGE_DB - image_db) * IMAGE_NATS_PER_DB).max(MIN_LOG_ODDS)
}

/// Raises the score at `index`, if there is one, to within `max_log_odds` of the best.
pub(crate) fn limit_log_odds(scores: &mut [f64], index: usize, max_log_odds: f64) {
    let floor = scores[argmax(scores)] - max_log_odds.max(MIN_LOG_ODDS);
    if let Some(score) = scores.get_mut(index) {
        *score = score.max(floor);
    }
}

/// Adds the hypotheses in which the `streams` are sums with one more stream to the scores of the
/// `candidates` and the `counts`.
pub(crate) fn score_hidden_stream(
    streams: &[FittedStream],
    variants: &[&[Alphabet]],
    candidates: &mut [f64],
    counts: &mut [f64],
) {
    for (family, modulation) in SUMMED_MODULATIONS.iter().enumerate() {
        let candidate = variants.iter().position(|own| own[0].name == modulation.name());
        let compute_log_ratio = |stream: &FittedStream| {
            let log_ratio = stream.sums.map(|sums| match sums[family].image_db {
                Some(image_db) => sums[family]
                    .log_ratio
                    .min(HIDDEN_STREAM_PENALTY_NATS - compute_image_log_odds(image_db)),
                None => sums[family].log_ratio,
            });
            // A stream of this modulation need not be a sum, and any other must.
            match Some(stream.fit.candidate) == candidate {
                true => log_ratio.unwrap_or(0.0).max(0.0),
                false => log_ratio.unwrap_or(f64::NEG_INFINITY),
            }
        };
        let log_ratio: f64 = streams.iter().map(compute_log_ratio).sum();
        if let Some(candidate) = candidate.filter(|_| log_ratio != 0.0 && log_ratio > MIN_LOG_RATIO)
        {
            limit_log_odds(candidates, candidate, HIDDEN_STREAM_PENALTY_NATS - log_ratio);
            limit_log_odds(counts, streams.len() + 1, HIDDEN_STREAM_PENALTY_NATS - log_ratio);
        }
    }
}
