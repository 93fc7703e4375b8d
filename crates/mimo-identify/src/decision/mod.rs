//! The one place where evidence becomes a verdict. Nothing here is specific to a waveform family.

mod outcome;
mod policy;
mod pooling;
mod prediction;
#[cfg(test)]
mod tests;
mod timing;

use crate::hypothesis::{GoodnessOfFit, Hypothesis, PilotEvidence, SymbolTiming};
use crate::reason::Reason;
use crate::warning::Warning;
use outcome::CountDecision;
pub(crate) use outcome::Decision;
pub use outcome::Verdict;
pub(crate) use policy::DecisionPolicy;

/// Tests each hypothesis, and selects one: an identified one if there is any, and among equals the
/// first with the highest score. A hypothesis whose assumptions fail does not compete, and if none
/// is left the verdict is `no-signal`.
pub(crate) fn decide(hypotheses: &[Hypothesis], policy: &DecisionPolicy) -> Decision {
    let admissible = hypotheses.iter().enumerate().filter_map(|(index, hypothesis)| {
        let decision = evaluate_hypothesis(index, hypothesis, policy);
        let is_admissible = timing::is_admissible(hypothesis, &decision, policy);
        log_hypothesis(hypothesis, &decision, is_admissible);
        is_admissible.then_some((decision, hypothesis.score.0))
    });
    let is_identified = |decision: &Decision| decision.verdict == Verdict::Identified;
    let best = admissible.min_by(|(a, a_score), (b, b_score)| {
        is_identified(b).cmp(&is_identified(a)).then(b_score.total_cmp(a_score))
    });
    let decision = best.map(|(decision, _)| decision).unwrap_or_default();
    tracing::debug!(
        hypothesis = decision.hypothesis_index,
        verdict = %decision.verdict,
        reason = decision.reason.as_ref().map(Reason::code),
        modulation = decision.modulation.as_ref().map(|(name, _)| name.as_str()),
        confidence = decision.modulation.as_ref().map(|(_, probability)| *probability),
        tx_antennas = decision.count.value,
        "decision"
    );
    decision
}

/// The decision if `hypothesis` were the only one.
fn evaluate_hypothesis(index: usize, hypothesis: &Hypothesis, policy: &DecisionPolicy) -> Decision {
    let evidence = &hypothesis.evidence;
    let predicted = evidence.modulation_prediction.as_ref();
    let stream_modulations: Vec<Option<&str>> = (hypothesis.streams.iter())
        .map(|stream| predicted.map(|p| p.best().0).or(stream.modulation.as_deref()))
        .collect();
    let signal_test = test_signal(hypothesis, &stream_modulations, policy);
    let signal_rejection = signal_test.as_ref().err();
    let is_noise = signal_test == Ok(Verdict::NoSignal);
    let has_signal_estimates = !signal_rejection.is_some_and(invalidates_estimates);
    let is_other_signal = signal_rejection == Some(&Reason::PilotsNotFound);
    let has_waveform =
        !is_noise && !is_other_signal && signal_rejection != Some(&Reason::GaussianSymbols);

    let untrained_count = select_count(hypothesis, signal_rejection);
    let (count, count_rejection) = match &evidence.count_prediction {
        Some(prediction) if !is_noise && !untrained_count.probabilities.is_empty() => {
            prediction::combine_counts(prediction, &untrained_count, policy)
        }
        _ => (untrained_count, None),
    };
    let needs_noise_variance = evidence.pilots.as_ref().is_some_and(|p| p.needs_noise_variance)
        && signal_test != Ok(Verdict::Identified)
        && signal_rejection != Some(&Reason::NoiseVarianceRequired);

    let (verdict, reason) = match count_rejection.map_or(signal_test, Err) {
        Ok(verdict) => (verdict, None),
        Err(reason) => (Verdict::Unknown, Some(reason)),
    };
    let is_identified = verdict == Verdict::Identified;
    let name_stream = |name: &Option<&str>| name.filter(|_| is_identified).map(str::to_owned);
    let reported_streams = if is_other_signal { &[] } else { &stream_modulations[..] };
    Decision {
        hypothesis_index: Some(index),
        verdict,
        reason,
        waveform: hypothesis.waveform.filter(|_| has_waveform),
        modulation: select_modulation(hypothesis).filter(|_| is_identified),
        modulation_probabilities: list_probabilities(hypothesis),
        stream_modulations: reported_streams.iter().map(name_stream).collect(),
        count,
        space_time_code: hypothesis.space_time_code.filter(|_| is_identified),
        snr_db: hypothesis.snr_db.filter(|_| has_signal_estimates),
        warning: needs_noise_variance.then_some(Warning::NoiseVarianceRequired),
    }
}

/// Applies the tests in order: pilots, goodness of fit or the trained model, resolvability. The
/// error is the reason for `unknown`.
fn test_signal(
    hypothesis: &Hypothesis,
    stream_modulations: &[Option<&str>],
    policy: &DecisionPolicy,
) -> Result<Verdict, Reason> {
    let evidence = &hypothesis.evidence;
    let pilots = evidence.pilots.as_ref();
    let fit_rejection = match &hypothesis.goodness_of_fit {
        GoodnessOfFit::NoPayload => {
            let has_antennas = hypothesis.count.as_ref().is_some_and(|count| count.count > 0);
            let verdict = if has_antennas { Verdict::PilotsOnly } else { Verdict::NoSignal };
            return pilots.map_or(Ok(verdict), |pilots| test_pilots(pilots, policy));
        }
        _ if pilots.is_some_and(|pilots| pilots.are_absent && pilots.synchronised_payload) => {
            return Err(Reason::PilotsNotFound);
        }
        GoodnessOfFit::NoiseOnly if pilots.is_some() => return Err(Reason::NoiseLikePayload),
        GoodnessOfFit::NoiseOnly => {
            return match evidence.timing {
                SymbolTiming::Recovered { .. } => Err(Reason::NoiseLikeSymbols),
                _ => Ok(Verdict::NoSignal),
            };
        }
        GoodnessOfFit::Rejected(reason) => Some(reason),
        GoodnessOfFit::Accepted => None,
    };
    match &evidence.modulation_prediction {
        Some(predicted) => {
            prediction::test_modulation(predicted, &hypothesis.modulation, fit_rejection, policy)?;
        }
        None => fit_rejection.cloned().map_or(Ok(()), Err)?,
    }
    timing::test_resolvability(hypothesis, stream_modulations, policy)?;
    Ok(Verdict::Identified)
}

/// The verdict for pilots with no payload.
fn test_pilots(pilots: &PilotEvidence, policy: &DecisionPolicy) -> Result<Verdict, Reason> {
    let count = pilots.count.count;
    let is_uncertain = (pilots.count.probabilities.get(count))
        .is_some_and(|&probability| probability < policy.min_pilot_count_probability);
    match count {
        _ if pilots.needs_noise_variance && (count == 0 || is_uncertain) => {
            Err(Reason::NoiseVarianceRequired)
        }
        0 if pilots.exceeds_noise_power => Err(Reason::PilotsNotFound),
        0 => Ok(Verdict::NoSignal),
        _ => Ok(Verdict::PilotsOnly),
    }
}

/// Whether `reason` rejects the model under which the count and the SNR were estimated.
fn invalidates_estimates(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::NoiseLikeSymbols
            | Reason::DependentStreams
            | Reason::UnresolvedConstellation
            | Reason::LowSnr
            | Reason::PilotsNotFound
            | Reason::NoiseVarianceRequired
    )
}

fn select_count(hypothesis: &Hypothesis, rejection: Option<&Reason>) -> CountDecision {
    let Some(estimate) = &hypothesis.count else { return CountDecision::default() };
    let probabilities = estimate.probabilities.clone();
    match rejection {
        // The posterior is valid, but too broad to select a count.
        Some(Reason::NoiseVarianceRequired) => {
            CountDecision { probabilities, ..Default::default() }
        }
        Some(reason) if invalidates_estimates(reason) => CountDecision::default(),
        _ => CountDecision {
            value: Some(estimate.count),
            probabilities,
            is_lower_bound: Some(estimate.is_lower_bound),
        },
    }
}

/// The modulation that all streams share, and its probability.
fn select_modulation(hypothesis: &Hypothesis) -> Option<(String, f64)> {
    if let Some(prediction) = &hypothesis.evidence.modulation_prediction {
        let (class, probability) = prediction.best();
        return Some((class.to_owned(), probability));
    }
    let best = hypothesis.modulation.best().filter(|_| !hypothesis.modulation.is_mixed)?;
    Some((best.name.clone(), best.probability))
}

fn list_probabilities(hypothesis: &Hypothesis) -> Vec<(String, f64)> {
    match &hypothesis.evidence.modulation_prediction {
        Some(prediction) => {
            prediction.classes.iter().cloned().zip(prediction.probabilities.clone()).collect()
        }
        None => (hypothesis.modulation.candidates.iter())
            .map(|candidate| (candidate.name.clone(), candidate.probability))
            .collect(),
    }
}

fn log_hypothesis(hypothesis: &Hypothesis, decision: &Decision, is_admissible: bool) {
    let (evidence, best) = (&hypothesis.evidence, hypothesis.modulation.best());
    tracing::debug!(
        index = decision.hypothesis_index,
        waveform = hypothesis.waveform.map(tracing::field::display),
        score = hypothesis.score.0,
        goodness_of_fit = ?hypothesis.goodness_of_fit,
        modulation = best.map(|candidate| candidate.name.as_str()),
        probability = best.map(|candidate| candidate.probability),
        count = hypothesis.count.as_ref().map(|estimate| estimate.count),
        snr_db = hypothesis.snr_db,
        symbol_rate = hypothesis.parameters.symbol_rate,
        timing = ?evidence.timing,
        pilots = evidence.pilots.as_ref().map(tracing::field::debug),
        predicted = evidence.modulation_prediction.as_ref().map(|p| tracing::field::debug(p.best())),
        predicted_counts = evidence.count_prediction.as_ref().map(tracing::field::debug),
        rejection = decision.reason.as_ref().map(Reason::code),
        is_admissible,
        "hypothesis"
    );
}
