//! Open-set tests of a trained model's predictions.

use mimo_core::argmax;

use super::outcome::CountDecision;
use super::policy::DecisionPolicy;
use crate::hypothesis::{CountPrediction, ModulationPosterior, ModulationPrediction, Novelty};
use crate::reason::Reason;

/// Checks `prediction` against its training distribution and against the likelihood fit. The fit
/// cannot test a model with classes of its own.
pub(super) fn test_modulation(
    prediction: &ModulationPrediction,
    posterior: &ModulationPosterior,
    fit_rejection: Option<&Reason>,
    policy: &DecisionPolicy,
) -> Result<(), Reason> {
    if let Some(novelty) = &prediction.novelty {
        return Err(explain_novelty(novelty));
    }
    let Some(predicted) = prediction.built_in_class else { return Ok(()) };
    let covers_low_snr = prediction.min_training_snr_db.is_some_and(|db| db <= policy.low_snr_db);
    match (fit_rejection, posterior.best()) {
        (Some(Reason::GaussianSymbols | Reason::ConstantModulus), _) if covers_low_snr => Ok(()),
        (Some(reason), _) => Err(reason.clone()),
        _ if posterior.is_mixed => Err(Reason::MixedModulations),
        (_, Some(best))
            if best.probability > policy.model_veto_probability
                && best.name != predicted.name() =>
        {
            let (predicted, fitted) = (predicted.to_string(), best.name.clone());
            Err(Reason::ModelDisagrees { predicted, fitted })
        }
        _ => Ok(()),
    }
}

/// The predicted count, or the reason to reject it given the `untrained` estimate.
pub(super) fn combine_counts(
    prediction: &CountPrediction,
    untrained: &CountDecision,
    policy: &DecisionPolicy,
) -> (CountDecision, Option<Reason>) {
    let class_counts = || prediction.classes.iter().map(|&(count, _)| count);
    let max_count = class_counts().max().unwrap_or(0);
    let detected = untrained.value.unwrap_or(0);
    let may_be_higher = untrained.is_lower_bound == Some(true) && detected < max_count;
    let class_mass: f64 = class_counts().filter_map(|n| untrained.probabilities.get(n)).sum();
    let rejection = if class_mass < 1.0 - policy.model_veto_probability && !may_be_higher {
        Some(Reason::CountOutOfDistribution { count: detected })
    } else {
        prediction.novelty.as_ref().map(explain_novelty)
    };
    let mut probabilities = vec![0.0; max_count + 1];
    for &(count, probability) in &prediction.classes {
        probabilities[count] += probability;
    }
    let value = rejection.is_none().then(|| argmax(&probabilities));
    let is_lower_bound = (untrained.is_lower_bound.zip(value))
        .map(|(is_lower_bound, count)| is_lower_bound && count >= detected);
    (CountDecision { value, probabilities, is_lower_bound }, rejection)
}

fn explain_novelty(novelty: &Novelty) -> Reason {
    let Novelty { feature, is_scale_dependent } = novelty.clone();
    Reason::OutOfDistribution { feature, is_scale_dependent }
}
