//! A trained model's prediction for a signal, as evidence for the decision.

use mimo_core::{Constellation, Modulation, argmax};
use modclass_likelihood::{Analysis, MIN_SYMBOLS, Observation};
use rayon::prelude::*;

use super::model::Model;
use crate::error::Error;
use crate::features::{FeatureConfig, Target};
use crate::hypothesis::{CountPrediction, Evidence, ModulationPrediction, Novelty};

/// The maximum number of windows, each of the training frames' length, that vote on a signal.
const MAX_WINDOWS: usize = 16;

/// The likelihood classifier's result for the same payloads.
#[derive(Clone, Copy)]
pub(crate) struct LikelihoodFit<'a> {
    pub analysis: &'a Analysis,
    pub candidates: &'a [Constellation],
}

impl Model {
    /// Predicts the model's target by soft voting over windows of `payloads`. `fit` restricts the
    /// classes to its candidates, and saves a second fit where the features need the same one.
    pub(crate) fn predict(
        &self,
        payloads: &[Observation<'_>],
        fit: Option<LikelihoodFit<'_>>,
    ) -> Result<Evidence, Error> {
        let (extractor, detector) = (self.extractor()?, self.novelty_detector.as_ref());
        let feature_config = extractor.feature_config();
        let windows = split_into_windows(payloads, feature_config);
        let reusable_fit = fit.filter(|fit| {
            let feature_config_names =
                feature_config.candidates.iter().map(|modulation| modulation.name());
            payloads.len() == 1
                && payloads[0].payload.samples() == windows[0].payload.samples()
                && fit.candidates.iter().map(Constellation::name).eq(feature_config_names)
        });
        let analysis = reusable_fit.map(|fit| fit.analysis);
        let rows =
            windows.par_iter().map(|window| extractor.extract_from_observation(window, analysis));
        let mut values = rows.collect::<Result<Vec<_>, _>>()?.concat();
        // Scale-dependent features overflow on a very large signal, which still gets an answer.
        values.iter_mut().for_each(|value| *value = value.clamp(f32::MIN, f32::MAX));

        // A minority of out-of-distribution rows, such as a dead antenna's, does not vote.
        let rows = values.chunks(extractor.names().len());
        let (inliers, outliers): (Vec<_>, Vec<_>) =
            rows.partition(|row| detector.is_none_or(|detector| detector.contains(row)));
        let novelty = detector.filter(|_| inliers.len() < outliers.len()).map(|detector| Novelty {
            feature: extractor.names()[detector.most_anomalous_feature_index(outliers[0])].clone(),
            is_scale_dependent: feature_config.scale_dependent,
        });
        let voting_rows = if novelty.is_some() { outliers } else { inliers };
        let votes = self.classifier().predict_mean_probabilities(&voting_rows.concat())?;
        let (classes, probabilities) = self.restrict_classes(fit.map(|fit| fit.candidates), &votes);

        let mut evidence = Evidence::default();
        if feature_config.target == Target::TxAntennas {
            let counts = classes.iter().flat_map(|class| class.parse());
            let classes = counts.zip(probabilities).collect();
            evidence.count_prediction = Some(CountPrediction { classes, novelty });
        } else {
            let are_built_in = self.built_in_classes().all(|class| class.is_some());
            evidence.modulation_prediction = Some(ModulationPrediction {
                built_in_class: classes[argmax(&probabilities)]
                    .parse()
                    .ok()
                    .filter(|_| are_built_in),
                classes,
                probabilities,
                min_training_snr_db: feature_config.min_snr_db,
                novelty,
            });
        }
        Ok(evidence)
    }

    /// The classes and their normalised `votes`, without the modulations that are not among the
    /// `candidates`, unless that leaves none.
    fn restrict_classes(
        &self,
        candidates: Option<&[Constellation]>,
        votes: &[f32],
    ) -> (Vec<String>, Vec<f64>) {
        let is_candidate = |class: Option<Modulation>| {
            class.zip(candidates).is_none_or(|(m, all)| all.iter().any(|c| c.name() == m.name()))
        };
        let has_candidate = self.built_in_classes().any(is_candidate);
        let all = self.classifier().classes().iter().zip(votes).zip(self.built_in_classes());
        let (classes, votes): (Vec<String>, Vec<f64>) = all
            .filter(|&(_, modulation)| is_candidate(modulation) || !has_candidate)
            .map(|((class, &vote), _)| (class.clone(), f64::from(vote) + f64::MIN_POSITIVE))
            .unzip();
        let total: f64 = votes.iter().sum();
        (classes, votes.iter().map(|vote| vote / total).collect())
    }
}

/// The features' variance falls with the frame length, so long payloads are split into windows of
/// the training frames' length.
fn split_into_windows<'a>(
    payloads: &[Observation<'a>],
    feature_config: &FeatureConfig,
) -> Vec<Observation<'a>> {
    let max_length = feature_config.symbols.map_or(usize::MAX, |(_, max)| max.max(MIN_SYMBOLS));
    let ranges = payloads.iter().flat_map(|observation| {
        let length = observation.payload.samples().min(max_length);
        let count = observation.payload.samples().checked_div(length).unwrap_or(1);
        (0..count).map(move |index| (observation, index * length..(index + 1) * length))
    });
    let stride = ranges.clone().count().div_ceil(MAX_WINDOWS).max(1);
    let to_window = |(observation, range): (&Observation<'a>, _)| Observation {
        payload: observation.payload.window(range),
        pilots: observation.pilots.clone(),
    };
    ranges.step_by(stride).map(to_window).collect()
}
