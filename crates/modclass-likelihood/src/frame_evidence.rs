//! The evidence in one frame, in a form that adds up over frames.

use mimo_core::{SpaceTimeCode, argmax, from_db, log_sum_exp};
use tracing::debug;

use crate::alphabet::Alphabet;
use crate::autoregressive;
use crate::component::{find_separating_rotation, fit_components};
use crate::expectation_propagation::{Scratch, StreamState};
use crate::fitted_stream::{FittedStream, StreamEstimate, test_streams};
use crate::hidden_stream::{limit_log_odds, score_hidden_stream};
use crate::hypothesis::Hypothesis;
use crate::hypothesis_set::{HypothesisSet, build_hypotheses};
use crate::impairments::Impairments;
use crate::kernels::to_samples;
use crate::limits::MIN_SYMBOLS_PER_STREAM;
use crate::model_selection::fit_with_pruning;
use crate::observation::Observation;
use crate::subspace::Subspace;

/// Scores are logs of prior times evidence, over that of Gaussian samples with any covariance.
#[derive(Default)]
pub(crate) struct FrameEvidence {
    pub symbols: usize,
    /// The score of each candidate on all streams.
    pub candidates: Vec<f64>,
    /// The score of streams that differ in modulation.
    pub mixed: f64,
    /// The score of each count from 0 up.
    pub counts: Vec<f64>,
    pub log_likelihoods: Vec<f64>,
    /// The log evidence that the best fit's streams are not Gaussian.
    pub non_gaussian_log_evidence: f64,
    /// The log evidence against spatially uncorrelated Gaussian noise.
    pub signal_presence_log_evidence: f64,
    /// The rank of the covariance: the maximum number of observable streams.
    pub covariance_rank: usize,
    /// The power of the signal over that of the noise.
    pub snr: f64,
    pub eigenvalues: Vec<f64>,
    /// The best fit's streams, strongest first.
    pub streams: Vec<FittedStream>,
    /// Whether some of those are copies of others, which makes their count meaningless.
    pub has_dependent_streams: bool,
    /// `None` where the frame cannot show whether a code is in use.
    pub space_time_code: Option<SpaceTimeCode>,
    pub impairments: Impairments,
}

/// The score of a hypothesis that was not fitted, in nats: a finite substitute for −∞.
pub(crate) const LOG_SCORE_FLOOR: f64 = -1e12;

/// The prior log odds that an unexplained eigenvalue is distortion rather than a stream: 6 to 1.
const WEAK_STREAM_PENALTY_NATS: f64 = 1.8;
/// The frame length at which a stream at 0 dB SNR is just detected by its kurtosis.
const FADED_STREAM_SYMBOLS: f64 = 512.0;

impl FrameEvidence {
    /// Fits the candidates, each with its `variants`, to the observation in one `subspace`.
    pub fn new(
        observation: &Observation<'_>,
        mut subspace: Subspace,
        variants: &[&[Alphabet]],
    ) -> Self {
        let (payload, pilots) = (observation.payload, observation.pilots.as_ref());
        let mut evidence = Self::for_constant_frame(observation, variants.len());
        let total: f64 = subspace.powers.iter().sum();
        let fractions = evidence.eigenvalues.iter_mut().zip(&subspace.powers);
        fractions.for_each(|(fraction, power)| *fraction = power / total);
        evidence.covariance_rank = subspace.powers.len();
        evidence.signal_presence_log_evidence = subspace.signal_presence_log_evidence();

        let prior = CountPrior::new(observation, evidence.covariance_rank);
        let rotation = find_separating_rotation(&mut subspace, pilots);
        let components = fit_components(&subspace, &rotation, variants);
        let priors: Vec<f64> =
            (1..=components.len()).map(|count| prior.log_prior_of_observable(count)).collect();
        let mut hypothesis_set = build_hypotheses(&subspace, &components, &priors, pilots);
        let mut scratch = Scratch::new(components.len(), payload.samples());
        let deferred = std::mem::take(&mut hypothesis_set.deferred);
        fit_with_pruning(&mut hypothesis_set.hypotheses, deferred, &priors, &mut scratch);

        hypothesis_set.hypotheses.iter().for_each(Hypothesis::log_scores);
        evidence.score_counts(
            &hypothesis_set.hypotheses,
            &prior,
            subspace.white_noise_log_evidence(0, 0.0),
        );
        evidence.score_candidates(&hypothesis_set);
        let count = (argmax(&evidence.counts[1..]) + 1).min(evidence.covariance_rank);
        if pilots.is_none() {
            evidence.temper_for_local_optima(count, variants);
            evidence.allow_for_weak_stream(count, &subspace);
        }
        if let Some(best) = hypothesis_set
            .hypotheses
            .iter_mut()
            .find(|hypothesis| hypothesis.stream_count() == count)
        {
            best.retest_deformations(variants, &mut scratch);
            evidence.evaluate_streams(best, &mut scratch, variants);
            // Early stopping may end the best fit before a stream's phase has converged.
            if evidence.is_rejected() {
                best.refine_fit(&mut scratch);
                evidence.evaluate_streams(best, &mut scratch, variants);
            }
        }
        if pilots.is_none() {
            evidence.allow_for_faded_stream();
        }
        score_hidden_stream(
            &evidence.streams,
            variants,
            &mut evidence.candidates,
            &mut evidence.counts,
        );
        evidence.log_scores(variants);
        evidence
    }

    /// The evidence in a frame whose samples are all equal.
    pub fn for_constant_frame(observation: &Observation<'_>, candidates: usize) -> Self {
        let (payload, pilots) = (observation.payload, observation.pilots.as_ref());
        let max_count =
            pilots.map_or(payload.antennas(), |pilots| pilots.count_log_evidence.len() - 1);
        Self {
            symbols: payload.samples(),
            candidates: vec![LOG_SCORE_FLOOR; candidates],
            mixed: LOG_SCORE_FLOOR,
            counts: (0..=max_count)
                .map(|count| if count == 0 { 0.0 } else { LOG_SCORE_FLOOR })
                .collect(),
            log_likelihoods: vec![0.0; candidates],
            eigenvalues: vec![0.0; payload.antennas()],
            ..Self::default()
        }
    }

    /// The fields that describe the frame itself, whichever model is fitted to it.
    pub fn copy_frame_statistics(&self) -> Self {
        Self {
            symbols: self.symbols,
            signal_presence_log_evidence: self.signal_presence_log_evidence,
            covariance_rank: self.covariance_rank,
            eigenvalues: self.eigenvalues.clone(),
            space_time_code: self.space_time_code,
            ..Self::default()
        }
    }

    pub fn is_rejected(&self) -> bool {
        self.streams.iter().any(|stream| stream.goodness.is_rejected())
    }

    fn log_scores(&self, variants: &[&[Alphabet]]) {
        for (stream_count, &score) in self.counts.iter().enumerate() {
            debug!(stream_count, score, "count hypothesis");
        }
        for (index, alphabets) in variants.iter().enumerate() {
            let (score, log_likelihood) = (self.candidates[index], self.log_likelihoods[index]);
            debug!(modulation = alphabets[0].name, score, log_likelihood, "modulation hypothesis");
        }
        for FittedStream { fit, goodness, sums, .. } in &self.streams {
            debug!(
                            modulation = variants[fit.candidate][0].name,
                            snr_db = fit.snr_db,
                            carrier_offset = fit.carrier_offset,
                            is_rejected = goodness.is_rejected(),
                            ?goodness,
            sum_log_ratios = ?sums.map(|sums| sums.map(|sum| sum.log_ratio)),
                            "goodness of fit"
                        );
        }
    }

    fn score_counts(
        &mut self,
        hypotheses: &[Hypothesis<'_>],
        prior: &CountPrior,
        white_noise: f64,
    ) {
        self.counts[0] = prior.log_prior_of_transmitted(0) + log_sum_exp(&[0.0, white_noise]);
        for (count, score) in self.counts.iter_mut().enumerate().skip(1) {
            let observable = count.min(self.covariance_rank);
            let log_weight =
                prior.log_prior_of_transmitted(count) - prior.log_prior_of_observable(observable);
            *score =
                (marginal_score(hypotheses, |hypothesis| hypothesis.stream_count() == observable)
                    + log_weight)
                    .max(LOG_SCORE_FLOOR);
        }
    }

    fn score_candidates(
        &mut self,
        HypothesisSet { hypotheses, screening_score_gaps, .. }: &HypothesisSet<'_>,
    ) {
        let Some(best) = hypotheses.first() else { return };
        self.mixed = marginal_score(hypotheses, |hypothesis| hypothesis.is_mixed());
        for (candidate, &gap) in screening_score_gaps.iter().enumerate() {
            let uses = |hypothesis: &Hypothesis<'_>| hypothesis.uses_only(candidate);
            (self.candidates[candidate], self.log_likelihoods[candidate]) =
                match hypotheses.iter().find(|hypothesis| uses(hypothesis)) {
                    Some(own) => (marginal_score(hypotheses, uses), own.fit.log_likelihood),
                    None => (best.score + gap, best.fit.log_likelihood + gap / self.symbols as f64),
                };
        }
        let temperature = best.fit.compute_temperature();
        let max_score = self.candidates[argmax(&self.candidates)];
        for score in self.candidates.iter_mut().chain([&mut self.mixed]) {
            *score = max_score + (*score - max_score) / temperature;
        }
    }

    /// With few symbols per unknown, a blind fit of `count` streams may stop at a local optimum,
    /// where a sparser constellation or a further stream absorbs the leakage.
    fn temper_for_local_optima(&mut self, count: usize, variants: &[&[Alphabet]]) {
        let best = argmax(&self.candidates);
        if count == 1 || variants[best][0].has_constant_envelope() {
            return;
        }
        // Each stream overfits the leakage of every other.
        let shortage = MIN_SYMBOLS_PER_STREAM * count as f64 / self.symbols as f64;
        let temperature = 1.0 + (count - 1) as f64 * shortage.powi(3);
        let temper = |score: &mut f64, max_score: f64| {
            if *score > LOG_SCORE_FLOOR {
                *score = max_score + (*score - max_score) / temperature;
            }
        };
        let (max_candidate_score, max_count_score) = (self.candidates[best], self.counts[count]);
        let scores = self.candidates.iter_mut().chain([&mut self.mixed]);
        scores.for_each(|score| temper(score, max_candidate_score));
        self.counts[1..].iter_mut().for_each(|score| temper(score, max_count_score));
    }

    /// An eigenvalue that `count` streams in white noise do not explain is either distortion or a
    /// stream too weak to fit, and the samples cannot tell which.
    fn allow_for_weak_stream(&mut self, count: usize, subspace: &Subspace) {
        let evidence = |count| subspace.white_noise_log_evidence(count, 0.0);
        if count + 1 < self.covariance_rank && evidence(count + 1) > evidence(count) {
            let floor = self.counts[count] - WEAK_STREAM_PENALTY_NATS;
            self.counts[count + 1] = self.counts[count + 1].max(floor);
        }
    }

    /// One more stream may be too weak to detect. In Rayleigh fading its SNR after zero forcing is
    /// gamma distributed, with as many degrees of freedom as there are dimensions left.
    fn allow_for_faded_stream(&mut self) {
        let count = self.streams.len();
        if count == 0 || count >= self.covariance_rank || argmax(&self.counts) != count {
            return;
        }
        let mean_snr_db = self.streams.iter().map(|s| s.fit.snr_db).sum::<f64>() / count as f64;
        let limit = (FADED_STREAM_SYMBOLS / self.symbols as f64).powf(0.25) / from_db(mean_snr_db);
        // The leading term of the gamma distribution function.
        let dimensions = 1..=self.covariance_rank - count;
        let log_odds = dimensions.map(|k| (k as f64 / -(-limit).exp_m1()).ln()).sum();
        limit_log_odds(&mut self.counts, count + 1, log_odds);
    }

    fn evaluate_streams<'a>(
        &mut self,
        best: &mut Hypothesis<'a>,
        scratch: &mut Scratch,
        variants: &[&[Alphabet]],
    ) {
        // The sites may not have converged at the last step.
        let non_gaussian_log_evidence = best.fit.non_gaussian_log_evidence();
        let Some(estimates) = best.fit.equalise_streams(scratch) else { return };
        self.snr = best.fit.snr();
        let length = self.symbols as f64;
        let stream = |(index, state): (usize, &StreamState<'a>)| StreamEstimate {
            symbols: to_samples(estimates.series(index)),
            candidate: best.candidates[index],
            alphabet: state.alphabet,
            noise_var: state.means.noise_var,
            carrier_offset: state.trajectory.frequency(),
            phase_penalty: state.phase_penalty(length),
            has_cancelled_interference: best.stream_count() > 1,
        };
        let estimates = best.fit.states.iter().enumerate().map(stream).collect();
        self.streams = test_streams(estimates, variants);
        // The weight is ½, since patterned data are autocorrelated too, which no candidate models.
        let ar_evidence =
            self.streams.iter().map(|stream| autoregressive::log_evidence(&stream.fit.symbols));
        let bias = best.fit.selection_bias() + 0.5 * ar_evidence.sum::<f64>();
        self.non_gaussian_log_evidence =
            best.fit.non_gaussian_log_evidence().max(non_gaussian_log_evidence) - bias;
    }
}

/// The log prior of each count: the pilots' evidence, or uniform up to the covariance rank.
struct CountPrior {
    log_priors: Vec<f64>,
    covariance_rank: usize,
}

impl CountPrior {
    fn new(observation: &Observation<'_>, covariance_rank: usize) -> Self {
        let pilots = observation.pilots.as_ref();
        let log_priors =
            pilots.map_or(vec![0.0; covariance_rank + 1], |p| p.count_log_evidence.clone());
        Self { log_priors, covariance_rank }
    }

    fn log_prior_of_transmitted(&self, count: usize) -> f64 {
        self.log_priors.get(count).map_or(LOG_SCORE_FLOOR, |prior| prior.max(LOG_SCORE_FLOOR))
    }

    /// Counts above the covariance rank are indistinguishable from it, so their priors are added to
    /// its.
    fn log_prior_of_observable(&self, count: usize) -> f64 {
        match self.log_priors.get(count..) {
            Some(larger_counts) if count == self.covariance_rank => {
                log_sum_exp(larger_counts).max(LOG_SCORE_FLOOR)
            }
            _ => self.log_prior_of_transmitted(count),
        }
    }
}

/// The score marginalised over the hypotheses that `filter` selects.
fn marginal_score(hypotheses: &[Hypothesis<'_>], filter: impl Fn(&Hypothesis<'_>) -> bool) -> f64 {
    let scores: Vec<f64> = hypotheses.iter().filter(|h| filter(h)).map(|h| h.score).collect();
    log_sum_exp(&scores).max(LOG_SCORE_FLOOR)
}
