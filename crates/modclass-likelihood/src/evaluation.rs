//! Evaluates one frame: prunes the candidates on a preview, and fits with and without mean removal.

use mimo_core::{argmax, from_db, log_sum_exp};

use crate::alphabet::Alphabet;
use crate::fitted_stream::FittedStream;
use crate::frame_evidence::FrameEvidence;
use crate::observation::Observation;
use crate::subspace::Subspace;

/// The length of the central window of a long frame that selects the candidates for the full fit.
const PREVIEW_SYMBOLS: usize = 4096;
/// A candidate whose score is this far below the best is pruned.
const PRUNING_MARGIN_NATS: f64 = 25.0;
/// The factor by which a retried candidate has fewer points than the rejected one: one bit per
/// axis.
const MIN_ORDER_RATIO: usize = 4;
/// Quantisation levels are resolved, and so can cause a rejection, only above this SNR.
const RETRY_MIN_SNR_DB: f64 = 20.0;
/// Below this SNR, or this d²min/σ², a retried fit has only absorbed the dense constellation into
/// its noise.
const RETRY_ACCEPTANCE_SNR_DB: f64 = 10.0;
const RETRY_ACCEPTANCE_DISTANCE_SNR: f64 = 15.0;

/// `variants` holds each candidate's alphabets.
pub(crate) fn evaluate_frame(
    observation: &Observation<'_>,
    variants: &[&[Alphabet]],
) -> FrameEvidence {
    let symbols = observation.payload.samples();
    if symbols <= 2 * PREVIEW_SYMBOLS {
        return fit_with_sparse_retry(observation, variants);
    }
    let start = (symbols - PREVIEW_SYMBOLS) / 2;
    let payload = observation.payload.window(start..start + PREVIEW_SYMBOLS);
    let preview = fit_with_sparse_retry(&Observation { payload, ..observation.clone() }, variants);
    let max_score = preview.candidates[argmax(&preview.candidates)];
    let is_kept = |candidate: usize| {
        let used = preview.streams.iter().any(|stream| stream.fit.candidate == candidate);
        // A window that no candidate fits may be a pause or a preamble.
        used || preview.candidates[candidate] >= max_score - PRUNING_MARGIN_NATS
            || preview.is_rejected()
    };
    fit_candidate_subset(variants, is_kept, &preview, |subset| {
        fit_best_mean_hypothesis(observation, subset)
    })
}

/// The levels of a coarse quantiser can resemble a subset of a dense constellation, so a rejected
/// fit is repeated with the lower-order candidates only.
fn fit_with_sparse_retry(observation: &Observation<'_>, variants: &[&[Alphabet]]) -> FrameEvidence {
    let evidence = fit_best_mean_hypothesis(observation, variants);
    let point_count = |candidate: usize| variants[candidate][0].points.len();
    let is_sparser = |candidate: usize| {
        MIN_ORDER_RATIO * point_count(candidate) <= point_count(argmax(&evidence.candidates))
    };
    let diverges_at_high_snr =
        |stream: &FittedStream| stream.fit.snr_db > RETRY_MIN_SNR_DB && stream.goodness.diverges();
    if !(evidence.streams.iter().any(diverges_at_high_snr) && (0..variants.len()).any(is_sparser)) {
        return evidence;
    }
    let retry = fit_candidate_subset(variants, is_sparser, &evidence, |sparse| {
        fit_with_sparse_retry(observation, sparse)
    });
    let has_high_snr = retry.streams.iter().all(|FittedStream { fit, .. }| {
        let distance_snr = variants[fit.candidate][0].min_distance_sqr * from_db(fit.snr_db);
        fit.snr_db > RETRY_ACCEPTANCE_SNR_DB && distance_snr > RETRY_ACCEPTANCE_DISTANCE_SNR
    });
    if has_high_snr && !retry.is_rejected() && !retry.streams.is_empty() { retry } else { evidence }
}

/// Fits both hypotheses for a mean: a DC offset, or symbols of unequal frequency.
fn fit_best_mean_hypothesis(
    observation: &Observation<'_>,
    variants: &[&[Alphabet]],
) -> FrameEvidence {
    let fits = Subspace::for_mean_hypotheses(observation.payload).into_iter().map(|subspace| {
        let baseline = subspace.log_evidence;
        let evidence = FrameEvidence::new(observation, subspace, variants);
        (baseline + log_sum_exp(&evidence.counts), evidence)
    });
    let best = fits.max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or_else(
        || FrameEvidence::for_constant_frame(observation, variants.len()),
        |best| best.1,
    )
}

/// Runs `fit` on the candidates that `is_kept` selects. The others keep their score gap from
/// `previous`, raised to at least [`PRUNING_MARGIN_NATS`].
fn fit_candidate_subset(
    variants: &[&[Alphabet]],
    is_kept: impl Fn(usize) -> bool,
    previous: &FrameEvidence,
    fit: impl FnOnce(&[&[Alphabet]]) -> FrameEvidence,
) -> FrameEvidence {
    let kept: Vec<usize> = (0..variants.len()).filter(|&candidate| is_kept(candidate)).collect();
    let mut evidence = fit(&kept.iter().map(|&candidate| variants[candidate]).collect::<Vec<_>>());
    let [best, max_score] = [&evidence, previous].map(|f| f.candidates[argmax(&f.candidates)]);
    let mut candidates: Vec<f64> = previous
        .candidates
        .iter()
        .map(|score| best + (score - max_score).min(-PRUNING_MARGIN_NATS))
        .collect();
    let mut log_likelihoods = previous.log_likelihoods.clone();
    for (subset_index, &candidate) in kept.iter().enumerate() {
        candidates[candidate] = evidence.candidates[subset_index];
        log_likelihoods[candidate] = evidence.log_likelihoods[subset_index];
    }
    evidence
        .streams
        .iter_mut()
        .for_each(|stream| stream.fit.candidate = kept[stream.fit.candidate]);
    FrameEvidence { candidates, log_likelihoods, ..evidence }
}
