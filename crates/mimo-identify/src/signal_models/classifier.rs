//! From symbols to a hypothesis: the likelihood fit, and a trained model's prediction.

use mimo_core::{C32, Constellation};
use modclass_likelihood::{self as likelihood, Analysis, Classifier, Observation, StreamFit};

use crate::error::Error;
use crate::hypothesis::{
    Candidate, CountEstimate, GoodnessOfFit, Hypothesis, ModulationPosterior, Score,
    SignalParameters, StreamEstimate, Waveform,
};
use crate::reason::Reason;
use crate::trained::{LikelihoodFit, Model};

/// Unscrambled data often favours half of QPSK's points, so only higher orders are tested.
const MIN_SUBSET_TEST_ORDER: usize = 8;
/// The mean of exp(jMφ/2) at which three quarters of the symbols lie on half of the points.
const MAX_SUBSET_MOMENT: f32 = 0.5;
/// For equally likely points |Σ exp(jMφ/2)|² / N is exponential: a false-alarm probability of 10⁻⁶.
const SUBSET_TEST_NATS: f32 = 14.0;

/// Counts, separates and classifies the streams in synchronised symbols.
pub(super) struct SymbolClassifier {
    classifier: Classifier,
    candidates: Vec<Constellation>,
    /// For each candidate.
    min_distances_sqr: Vec<f64>,
}

impl SymbolClassifier {
    pub fn new(candidates: &[Constellation]) -> Result<Self, Error> {
        let classifier = Classifier::new(candidates)?;
        let min_distances_sqr = classifier.min_distances_sqr().collect();
        Ok(Self { classifier, candidates: candidates.to_vec(), min_distances_sqr })
    }

    /// The hypothesis for `payloads`, which share a transmitter and were sent at `symbol_rate`
    /// symbols per sample. This is the only caller of the likelihood classifier.
    pub fn classify(
        &self,
        payloads: &[Observation<'_>],
        symbol_rate: f64,
        trained_model: Option<&Model>,
    ) -> Result<Hypothesis, Error> {
        let analysis = self.classifier.classify_pooled(payloads)?;
        self.log_candidates(&analysis);
        // A model that reads the pilots is applied where they are known.
        let evidence = trained_model.filter(|model| !model.counts_by_pilots()).map(|model| {
            let fit = LikelihoodFit { analysis: &analysis, candidates: &self.candidates };
            model.predict(payloads, Some(fit))
        });
        let evidence = evidence.transpose()?.unwrap_or_default();
        Ok(Hypothesis { evidence, ..self.build_hypothesis(analysis, symbol_rate) })
    }

    fn build_hypothesis(&self, analysis: Analysis, symbol_rate: f64) -> Hypothesis {
        let goodness_of_fit = match convert_test_result(analysis.verdict) {
            GoodnessOfFit::Accepted if analysis.streams.iter().any(|s| self.favours_subset(s)) => {
                GoodnessOfFit::Rejected(Reason::NoConstellationFits)
            }
            result => result,
        };
        let strongest = analysis.streams.first();
        let residual_carrier_offset = strongest
            .filter(|_| goodness_of_fit == GoodnessOfFit::Accepted)
            .map(|stream| stream.carrier_offset * symbol_rate);
        let to_candidate = |(index, &probability): (usize, &f64)| Candidate {
            name: self.candidates[index].name().to_owned(),
            probability,
            min_distance_sqr: self.min_distances_sqr[index],
        };
        let to_stream = |fit: StreamFit| StreamEstimate {
            modulation: Some(self.candidates[fit.candidate].name().to_owned()),
            snr_db: fit.snr_db,
            symbols: fit.symbols,
        };
        Hypothesis {
            parameters: SignalParameters { residual_carrier_offset, ..Default::default() },
            modulation: ModulationPosterior {
                candidates: analysis.probabilities.iter().enumerate().map(to_candidate).collect(),
                is_mixed: analysis.has_mixed_modulations,
            },
            count: Some(CountEstimate {
                count: analysis.count,
                probabilities: analysis.count_probabilities,
                is_lower_bound: analysis.count_is_lower_bound,
            }),
            streams: analysis.streams.into_iter().map(to_stream).collect(),
            snr_db: analysis.snr_db,
            space_time_code: analysis.space_time_code,
            impairments: analysis.impairments,
            ..Hypothesis::new(Some(Waveform::SingleCarrier), Score::SUPPORTED, goodness_of_fit)
        }
    }

    /// Whether a stream that is fitted as M-PSK lies mostly on the points of M/2-PSK. That is the
    /// lower order with some disturbed symbols, as around a cycle slip: the likelihood assumes
    /// equally likely points, so it cannot show this.
    fn favours_subset(&self, stream: &StreamFit) -> bool {
        let points = self.candidates[stream.candidate].points();
        let is_psk = points.iter().all(|point| (point.norm_sqr() - 1.0).abs() < 1e-3);
        if !is_psk || points.len() < MIN_SUBSET_TEST_ORDER {
            return false;
        }
        let order = (points.len() / 2) as f32;
        let phasors: Vec<C32> = stream.symbols.iter().map(|z| C32::cis(order * z.arg())).collect();
        // The differences show a subset whose phase moves from one half of the points to the other.
        let differences = phasors.array_windows().map(|[a, b]| b * a.conj());
        let count = phasors.len() as f32;
        [phasors.iter().sum::<C32>(), differences.sum()].iter().any(|sum| {
            sum.norm() > MAX_SUBSET_MOMENT * count && sum.norm_sqr() > SUBSET_TEST_NATS * count
        })
    }

    fn log_candidates(&self, analysis: &Analysis) {
        for (index, candidate) in self.candidates.iter().enumerate() {
            tracing::debug!(
                name = candidate.name(),
                probability = analysis.probabilities.get(index),
                nats_per_symbol = analysis.log_likelihoods.get(index),
                "candidate constellation"
            );
        }
    }
}

/// The likelihood crate's verdict is the result of its goodness-of-fit tests.
fn convert_test_result(result: likelihood::Verdict) -> GoodnessOfFit {
    let reason = match result {
        likelihood::Verdict::Identified => return GoodnessOfFit::Accepted,
        likelihood::Verdict::NoSignal => return GoodnessOfFit::NoiseOnly,
        likelihood::Verdict::Unknown(likelihood::Reason::ConstantModulus) => {
            Reason::ConstantModulus
        }
        likelihood::Verdict::Unknown(likelihood::Reason::NoiseLike) => Reason::GaussianSymbols,
        likelihood::Verdict::Unknown(likelihood::Reason::RotatedConstellation { order }) => {
            Reason::RotatedConstellation { order }
        }
        likelihood::Verdict::Unknown(likelihood::Reason::DependentStreams) => {
            Reason::DependentStreams
        }
        _ => Reason::NoConstellationFits,
    };
    GoodnessOfFit::Rejected(reason)
}
