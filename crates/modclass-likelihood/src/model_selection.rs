//! Bayesian model selection by interleaved EM: all hypotheses advance a step at a time, and those that
//! cannot reach the best score stop early.

use std::collections::HashSet;

use mimo_core::log_sum_exp;
use mimo_dsp::stats::max_by_score;

use crate::expectation_propagation::Scratch;
use crate::hypothesis::{Hypothesis, UNCONVERGED_EP_RESIDUAL};
use crate::joint::JointFit;

/// The limit on the steps of one fit.
const MAX_STEPS: usize = 48;
/// The error of circular EP's log likelihood, in nats per symbol and interfering stream.
const EP_ERROR_PER_SYMBOL: f64 = 0.01;
/// Hypotheses within this margin of the best are retested with an extra stream and in white noise.
const RETEST_MARGIN_NATS: f64 = 8.0;
/// The remaining gain below which a fit has converged, before the per-symbol term.
const CONVERGENCE_TOLERANCE_NATS: f64 = 0.6;
/// The per-symbol term of that tolerance, in nats: scores grow with the frame length.
const CONVERGENCE_TOLERANCE_PER_SYMBOL: f64 = 6e-4;
/// Without competitors, a fit only has to be accurate enough for the goodness-of-fit test and the
/// SNR. This tolerance, in nats per symbol and stream, is about 0.1 dB.
const UNCONTESTED_TOLERANCE: f64 = 0.025;
/// A fit whose projected score is further below the best has negligible probability, and stops.
const EARLY_STOPPING_MARGIN_NATS: f64 = 3.5;
/// The prior odds for a stream over coloured noise, as the cause of a strong eigenvalue.
const EIGENVALUE_GAIN_NATS: f64 = 3.0;
/// The nats by which a subdivided grid trails the proxy whose fit it shares.
const TIE_BREAK_NATS: f64 = 0.01;

/// Scores the hypotheses, and sorts them best first. `count_priors` are from 1 up.
pub(crate) fn fit_with_pruning<'a>(
    hypotheses: &mut Vec<Hypothesis<'a>>,
    deferred: Vec<(usize, Hypothesis<'a>)>,
    count_priors: &[f64],
    scratch: &mut Scratch,
) {
    // Circular sites misjudge real streams by more than the margins below.
    if hypotheses.len() > 1 {
        let is_real = |h: &&mut Hypothesis<'_>| h.fit.states.iter().all(|s| s.alphabet.is_real);
        hypotheses.iter_mut().filter(is_real).for_each(|h| _ = h.fit.use_non_circular_sites());
    }
    run_steps(hypotheses, scratch);
    refine_e_steps(hypotheses, scratch);
    let proxies = fit_deferred(hypotheses, deferred, scratch);
    // ICA misses a stream in the span of the others, which the fit then models as noise.
    if let Some(best) = hypotheses.first() {
        let is_close = |hypothesis: &&Hypothesis<'_>| {
            hypothesis.stream_count() == best.stream_count()
                && hypothesis.score > best.score - RETEST_MARGIN_NATS
        };
        let extended: Vec<_> = hypotheses
            .iter()
            .filter(is_close)
            .filter_map(|hypothesis| hypothesis.with_extra_stream(count_priors))
            .collect();
        // A weak stream may only absorb the error of a fit with fewer, which has not converged.
        let reduced = best.without_weakest_stream(count_priors);
        hypotheses.extend(extended.into_iter().chain(reduced));
        run_steps(hypotheses, scratch);
    }

    let best_score = hypotheses.first().map_or(0.0, |best| best.score);
    let is_stopped = |h: &&mut Hypothesis<'_>| h.score + h.remaining_gain < best_score;
    hypotheses.iter_mut().filter(is_stopped).for_each(Hypothesis::extrapolate_score);
    hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));

    // EP errs by more than a lost stream gains, where the other two need the exact E-step.
    if hypotheses.iter().any(|hypothesis| hypothesis.fit.is_exact) {
        hypotheses.retain(|hypothesis| !hypothesis.fit.has_unsupported_third_stream());
    }
    rescore_counts_in_white_noise(hypotheses, scratch);
    for (proxy, candidate) in proxies {
        let has_own_fit =
            |count| hypotheses.iter().any(|h| h.stream_count() == count && h.uses_only(candidate));
        let copies: Vec<Hypothesis<'_>> = (hypotheses.iter())
            .filter(|h| h.uses_only(proxy) && !has_own_fit(h.stream_count()))
            .map(|h| Hypothesis {
                candidates: vec![candidate; h.stream_count()],
                score: h.score - TIE_BREAK_NATS,
                ..h.clone()
            })
            .collect();
        hypotheses.extend(copies);
    }
    hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));
}

/// Fits each `deferred` hypothesis whose proxy has turned out to have visible points. Returns the
/// proxy and the candidate of the others.
fn fit_deferred<'a>(
    hypotheses: &mut Vec<Hypothesis<'a>>,
    deferred: Vec<(usize, Hypothesis<'a>)>,
    scratch: &mut Scratch,
) -> Vec<(usize, usize)> {
    let (needed, blurred): (Vec<_>, Vec<_>) = deferred.into_iter().partition(|(proxy, own)| {
        let is_proxy =
            |h: &&Hypothesis<'_>| h.uses_only(*proxy) && h.stream_count() == own.stream_count();
        hypotheses.iter().filter(is_proxy).any(|proxy| !proxy.fit.is_blurred())
    });
    hypotheses.extend(needed.into_iter().map(|(_, hypothesis)| hypothesis));
    run_steps(hypotheses, scratch);
    blurred.iter().map(|(proxy, hypothesis)| (*proxy, hypothesis.candidates[0])).collect()
}

/// Refits close hypotheses with a dearer E-step, where circular EP's error could decide between them.
fn refine_e_steps(hypotheses: &mut Vec<Hypothesis<'_>>, scratch: &mut Scratch) {
    let Some(best) = hypotheses.first() else { return };
    let error = EP_ERROR_PER_SYMBOL * ((best.stream_count() - 1) * scratch.rows.len()) as f64;
    let min_score = best.score - RETEST_MARGIN_NATS - error;
    let close_count = hypotheses.iter().take_while(|h| h.score > min_score).count();
    let is_dense_psk = |h: &Hypothesis<'_>| h.fit.states.iter().all(|s| s.alphabet.is_dense_psk());
    let is_other_psk = |h: &Hypothesis<'_>| is_dense_psk(h) && !h.uses_only(best.candidates[0]);
    let has_close_psks = is_dense_psk(best) && hypotheses[..close_count].iter().any(is_other_psk);
    for (rank, hypothesis) in hypotheses.iter_mut().enumerate() {
        // The score of a fit whose sites have not converged says little.
        let is_close = rank < close_count || hypothesis.fit.ep_residual > UNCONVERGED_EP_RESIDUAL;
        let is_changed = is_close
            && (hypothesis.fit.use_exact_pair()
                || (has_close_psks
                    && is_dense_psk(hypothesis)
                    && hypothesis.fit.use_non_circular_sites()));
        if is_changed {
            // The score means nothing until the new sites have settled, which takes a step.
            hypothesis.fit.step(scratch, false);
            hypothesis.fit.restart();
            hypothesis.reset_score();
        }
    }
    run_steps(hypotheses, scratch);
}

/// Advances the fits together, until each has converged or cannot reach the best score.
fn run_steps(hypotheses: &mut Vec<Hypothesis<'_>>, scratch: &mut Scratch) {
    let symbols = scratch.rows.len() as f64;
    let project_score = |hypothesis: &Hypothesis<'_>| hypothesis.score + hypothesis.remaining_gain;
    while let Some(best) = max_by_score(hypotheses.iter(), |hypothesis| hypothesis.score) {
        let margin = EARLY_STOPPING_MARGIN_NATS * best.fit.compute_temperature();
        let may_become_best = |h: &&Hypothesis<'_>| project_score(h) + margin >= best.score;
        let has_competitors = hypotheses.iter().filter(may_become_best).count() > 1;
        let needs_step = |hypothesis: &Hypothesis<'_>| {
            let tolerance = match has_competitors {
                true => CONVERGENCE_TOLERANCE_NATS + CONVERGENCE_TOLERANCE_PER_SYMBOL * symbols,
                false => UNCONTESTED_TOLERANCE * symbols * hypothesis.stream_count() as f64,
            };
            let is_improving = hypothesis.remaining_gain > tolerance;
            hypothesis.step_count < MAX_STEPS
                && (hypothesis.is_accelerating || (may_become_best(&hypothesis) && is_improving))
        };
        let pending: Vec<usize> =
            (0..hypotheses.len()).filter(|&index| needs_step(&hypotheses[index])).collect();
        if pending.is_empty() {
            break;
        }
        let min_count = hypotheses.iter().map(Hypothesis::stream_count).min();
        for index in pending.into_iter().rev() {
            let hypothesis = &mut hypotheses[index];
            hypothesis.run_step(scratch);
            if Some(hypothesis.stream_count()) > min_count
                && hypothesis.step_count > 1
                && hypothesis.fit.has_spurious_stream()
            {
                hypotheses.remove(index);
            }
        }
    }
    hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));
    // Keeps the best initialisation of each hypothesis.
    let mut seen = HashSet::new();
    hypotheses.retain(|hypothesis| {
        hypothesis.score > f64::MIN && seen.insert(hypothesis.candidates.clone())
    });
}

/// A weak stream appears mainly as excess power, which is identifiable only in white noise. So
/// close counts are rescored under that prior; the modulation is not, being too sensitive to noise
/// colour.
fn rescore_counts_in_white_noise(hypotheses: &mut [Hypothesis<'_>], scratch: &mut Scratch) {
    let mut best_per_count: Vec<&Hypothesis<'_>> = Vec::new();
    for hypothesis in hypotheses
        .iter()
        .filter(|hypothesis| hypothesis.score > hypotheses[0].score - RETEST_MARGIN_NATS)
    {
        if best_per_count.iter().all(|best| best.stream_count() != hypothesis.stream_count()) {
            best_per_count.push(hypothesis);
        }
    }
    if best_per_count.len() < 2 {
        return;
    }
    let mut correction = |best: &Hypothesis<'_>| {
        let white = best.refit(JointFit::assume_white_noise, scratch);
        // A stream's modulation may be misfitted, and the eigenvalues then still show it.
        let eigenvalue_gain =
            f64::from(best.fit.explains_strong_eigenvalues()) * EIGENVALUE_GAIN_NATS;
        (best.stream_count(), log_sum_exp(&[0.0, white.score - best.score]).max(eigenvalue_gain))
    };
    let corrections: Vec<(usize, f64)> = best_per_count.into_iter().map(&mut correction).collect();
    for hypothesis in hypotheses.iter_mut() {
        hypothesis.score += corrections
            .iter()
            .find(|correction| correction.0 == hypothesis.stream_count())
            .map_or(0.0, |b| b.1);
    }
    hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));
}
