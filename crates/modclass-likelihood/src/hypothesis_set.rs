//! Selects the (stream count, modulation) hypotheses that get a joint fit.

use mimo_core::{C64, argmax};

use crate::component::Component;
use crate::hypothesis::Hypothesis;
use crate::initial_estimate::InitialEstimate;
use crate::joint::JointFit;
use crate::observation::PilotEstimate;
use crate::subspace::Subspace;

/// The hypotheses that pass the screening.
pub(crate) struct HypothesisSet<'a> {
    pub hypotheses: Vec<Hypothesis<'a>>,
    /// Hypotheses that subdivide the grid of another by less than the noise, and that other's
    /// candidate. They share its score, unless its joint fit resolves the points after all.
    pub deferred: Vec<(usize, Hypothesis<'a>)>,
    /// Each candidate's score minus the best one's, from the single-stream fits alone.
    pub screening_score_gaps: Vec<f64>,
}

/// The prior penalty, in nats, on streams that differ in modulation, before that of each choice.
pub(crate) const MIXED_PENALTY: f64 = 4.0;
/// A candidate is fitted jointly if its screening score is within this margin of the best.
const SCREENING_MARGIN_NATS: f64 = 8.0;
/// The fraction of the best score that widens that margin, since screening ignores interference.
const SCREENING_MARGIN_FRACTION: f64 = 0.08;
/// The log evidence above which a component is certainly a stream, before the selection bias.
const STREAM_EVIDENCE_NATS: f64 = 8.0;
/// The nats that ICA can gain on noise, per dimension searched.
const SELECTION_BIAS_PER_DIMENSION: f64 = 2.0;
/// The log evidence above which a component may be a stream.
const POSSIBLE_STREAM_NATS: f64 = 2.0;
/// A count whose log prior is this far below the mode's is not fitted.
const COUNT_PRIOR_MARGIN_NATS: f64 = 50.0;
/// The ranking bonus of a component that lies wholly in the dominant eigenvectors.
const SIGNAL_SUBSPACE_BONUS_NATS: f64 = 10.0;

/// `count_priors` holds the log prior of each count from 1 up.
pub(crate) fn build_hypotheses<'a>(
    subspace: &'a Subspace,
    components: &[Component<'a>],
    count_priors: &[f64],
    pilots: Option<&PilotEstimate>,
) -> HypothesisSet<'a> {
    let candidate_count = components[0].fits.len();
    let pilot_noise_var = pilots.and_then(|pilots| pilots.noise_var);
    let candidate_penalty = (candidate_count as f64).ln();
    let mut set = HypothesisSet {
        hypotheses: Vec::new(),
        deferred: Vec::new(),
        screening_score_gaps: vec![f64::MIN; candidate_count],
    };
    for count in select_counts(subspace, components, count_priors) {
        let selected = select_components(components, count);
        let prior = count_priors[count - 1];
        let mut add_hypothesis = |candidates: Vec<usize>,
                                  initial: Option<InitialEstimate<'a>>,
                                  penalty: f64,
                                  proxy: Option<usize>| {
            let fit = initial.and_then(|initial| JointFit::new(subspace, initial, pilot_noise_var));
            let hypothesis = fit.map(|fit| Hypothesis::new(candidates, fit, prior - penalty));
            match proxy {
                Some(proxy) => set.deferred.extend(hypothesis.map(|h| (proxy, h))),
                None => set.hypotheses.extend(hypothesis),
            }
        };
        let totals: Vec<f64> = (0..candidate_count)
            .map(|c| selected.iter().map(|s| s.fits[c].evidence).sum())
            .collect();
        let max_score = totals[argmax(&totals)];
        let best = selected[0].fits[argmax(&totals)].alphabet;
        let margin = SCREENING_MARGIN_NATS + SCREENING_MARGIN_FRACTION * max_score.max(0.0);
        for (candidate, total) in totals.iter().enumerate() {
            set.screening_score_gaps[candidate] =
                set.screening_score_gaps[candidate].max(total - max_score);
            // Residual interference is improper too, and makes a real stream resemble a denser one.
            let own = selected[0].fits[candidate].alphabet;
            let may_be_masked =
                count > 1 && best.is_pam() && own.is_real && own.points.len() < best.points.len();
            if max_score - total < margin || may_be_masked {
                let candidates = vec![candidate; count];
                let proxy = (0..candidate_count).find(|&other| {
                    max_score - totals[other] < margin
                        && selected
                            .iter()
                            .all(|s| s.fits[other].may_stand_in_for(&s.fits[candidate]))
                });
                if let Some(pilots) = pilots.filter(|pilots| pilots.most_likely_count() == count) {
                    let alphabet = selected[0].fits[candidate].alphabet;
                    add_hypothesis(
                        candidates.clone(),
                        InitialEstimate::from_pilots(subspace, pilots, alphabet),
                        candidate_penalty,
                        proxy,
                    );
                }
                let initial = InitialEstimate::from_components(&selected, &candidates);
                add_hypothesis(candidates, Some(initial), candidate_penalty, proxy);
            }
        }
        let mixed_penalty = MIXED_PENALTY + count as f64 * candidate_penalty;
        if selected.iter().map(|s| s.fits[s.best].evidence).sum::<f64>() - mixed_penalty > max_score
        {
            let candidates: Vec<usize> = selected.iter().map(|s| s.best).collect();
            let initial = InitialEstimate::from_components(&selected, &candidates);
            add_hypothesis(candidates, Some(initial), mixed_penalty, None);
        }
    }
    set
}

/// The stream counts that the eigenvalues, the single-stream fits and the pilots support.
fn select_counts(subspace: &Subspace, components: &[Component<'_>], priors: &[f64]) -> Vec<usize> {
    let (size, by_eigenvalues) = (components.len(), subspace.estimate_count_from_eigenvalues());
    let count_above =
        |threshold: f64| components.iter().filter(|s| s.stream_log_evidence > threshold).count();
    // ICA optimises over every direction, and so finds some evidence in noise too.
    let significant_count =
        count_above(STREAM_EVIDENCE_NATS + SELECTION_BIAS_PER_DIMENSION * size as f64);
    let mut counts = vec![by_eigenvalues, significant_count, count_above(POSSIBLE_STREAM_NATS)];
    // The eigenvalue estimate is always below the number of antennas.
    if by_eigenvalues + 1 == subspace.powers.len() && count_above(f64::MIN) == size {
        counts.push(size);
    }
    let prior_mode = argmax(priors) + 1;
    let has_informative_prior = priors.iter().any(|&prior| prior != priors[0]);
    if has_informative_prior {
        counts.push(prior_mode);
    }
    let min_count =
        if has_informative_prior { significant_count.min(prior_mode) } else { significant_count };
    counts.iter_mut().for_each(|count| *count = (*count).max(min_count).clamp(1, size));
    counts.retain(|count| priors[count - 1] > priors[prior_mode - 1] - COUNT_PRIOR_MARGIN_NATS);
    counts.sort_unstable();
    counts.dedup();
    counts
}

/// The components that initialise a fit. A weak stream is identifiable only by its projection on
/// the dominant eigenvectors.
fn select_components<'c, 'a>(
    components: &'c [Component<'a>],
    count: usize,
) -> Vec<&'c Component<'a>> {
    let selection_score = |s: &Component<'_>| {
        s.stream_log_evidence
            + SIGNAL_SUBSPACE_BONUS_NATS * s.row[..count].iter().map(C64::norm_sqr).sum::<f64>()
    };
    let mut selected: Vec<&Component<'a>> = components.iter().collect();
    selected.sort_by(|a, b| selection_score(b).total_cmp(&selection_score(a)));
    selected.truncate(count);
    selected
}
