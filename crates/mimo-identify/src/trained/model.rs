//! Training, saving and loading a model.

use std::sync::Arc;

use mimo_core::Modulation;
use modclass_ml::{Backends, Dataset, Learner, NoveltyDetector};
use serde::{Deserialize, Serialize};

use super::custom_receiver::{Identity, Receiver, ReceiverFeatures};
use crate::error::Error;
use crate::features::{Extractor, FeatureConfig, FeatureExtractor, FeatureSet, Target};

/// A fitted classifier, with its feature configuration and a novelty detector for its training data.
///
/// Put it in [`Options::model`](crate::Options::model) to identify signals with it.
#[derive(Debug)]
pub struct Model {
    classifier: modclass_ml::Model,
    /// `None` for a table of external features.
    extractor: Option<Extractor>,
    /// `None` for such a table too, and for a custom receiver.
    pub(super) novelty_detector: Option<NoveltyDetector>,
}

/// What a model file holds beside the classifier.
#[derive(Serialize, Deserialize)]
struct Metadata<R, S> {
    #[serde(rename = "recipe")]
    feature_config: R,
    support: S,
}

/// The maximum antenna count that a class may denote, which bounds the probability vector.
const MAX_CLASS_COUNT: usize = 1024;

impl Model {
    /// Fits `learner` on `data`. It can identify signals only if it has the `feature_config` of the rows.
    ///
    /// # Errors
    ///
    /// If the learner fails, or the features or classes of `data` do not match `feature_config`.
    pub fn train(
        learner: &Learner<'_>,
        data: &Dataset,
        feature_config: Option<&FeatureConfig>,
    ) -> Result<Self, Error> {
        match feature_config {
            Some(config) => Self::train_with_extractor(learner, data, Extractor::new(config)?),
            None => Self::new(learner.fit(data)?, None, None),
        }
    }

    /// Fits `learner` on `data`, whose rows came from `extractor`.
    ///
    /// # Errors
    ///
    /// As [`train`](Self::train).
    pub fn train_with_extractor(
        learner: &Learner<'_>,
        data: &Dataset,
        extractor: Extractor,
    ) -> Result<Self, Error> {
        Self::new(learner.fit(data)?, Some(extractor), Some(NoveltyDetector::fit(data)))
    }

    /// A model whose predictions are those of `receiver`. It cannot be saved.
    ///
    /// # Errors
    ///
    /// If it has no classes, or counts antennas and has a class that is not a number.
    pub fn from_receiver(receiver: Arc<dyn Receiver>) -> Result<Self, Error> {
        let (name, classes) = (receiver.name(), receiver.classes());
        let classifier = modclass_ml::Model::from_classifier(
            name,
            classes.clone(),
            classes,
            Box::new(Identity),
        )?;
        let feature_config = FeatureConfig {
            target: receiver.target(),
            ..FeatureConfig::new(FeatureSet::Custom, &[])
        };
        let extractor = Extractor::custom(&feature_config, Arc::new(ReceiverFeatures(receiver)))?;
        Self::new(classifier, Some(extractor), None)
    }

    /// The contents of a model file.
    ///
    /// # Errors
    ///
    /// [`Error::Model`] if the backend cannot serialise its state.
    pub fn to_json(&self) -> Result<String, Error> {
        let front_end = self.extractor.as_ref().zip(self.novelty_detector.as_ref());
        let metadata = front_end.map(|(extractor, support)| Metadata {
            feature_config: extractor.feature_config(),
            support,
        });
        Ok(self.classifier.save(&metadata)?)
    }

    /// Reads the contents of a model file of this or an earlier release.
    ///
    /// # Errors
    ///
    /// If `json` is corrupt, has a newer format version, or needs a backend not in `backends`.
    pub fn from_json(json: &[u8], backends: &Backends) -> Result<Self, Error> {
        Self::from_json_with_features(json, backends, None)
    }

    /// As [`from_json`](Self::from_json), for a model that may have been trained on these `features`.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json), and if it has custom features of other names.
    pub fn from_json_with_features(
        json: &[u8],
        backends: &Backends,
        features: Option<Arc<dyn FeatureExtractor>>,
    ) -> Result<Self, Error> {
        let (classifier, metadata) = modclass_ml::Model::load(json, backends)?;
        let Some(Metadata::<FeatureConfig, _> { feature_config, support }) = metadata else {
            return Self::new(classifier, None, None);
        };
        let extractor = match features.filter(|_| feature_config.features == FeatureSet::Custom) {
            Some(features) => Extractor::custom(&feature_config, features)?,
            None => Extractor::new(&feature_config)?,
        };
        Self::new(classifier, Some(extractor), Some(support))
    }

    /// The classifier, which works on rows of features.
    pub fn classifier(&self) -> &modclass_ml::Model {
        &self.classifier
    }

    /// How its features are computed from samples, where that is known.
    ///
    /// # Errors
    ///
    /// [`Error::NoFeatureConfig`] if it was trained on a table of external features.
    pub fn feature_config(&self) -> Result<&FeatureConfig, Error> {
        Ok(self.extractor()?.feature_config())
    }

    /// What computes its features from samples.
    ///
    /// # Errors
    ///
    /// As [`feature_config`](Self::feature_config).
    pub fn extractor(&self) -> Result<&Extractor, Error> {
        self.extractor.as_ref().ok_or(Error::NoFeatureConfig)
    }

    /// Whether its features include the pilots, so that it can count a burst with no payload.
    pub(crate) fn counts_by_pilots(&self) -> bool {
        self.feature_config().is_ok_and(FeatureConfig::counts_by_pilots)
    }

    fn new(
        classifier: modclass_ml::Model,
        extractor: Option<Extractor>,
        novelty_detector: Option<NoveltyDetector>,
    ) -> Result<Self, Error> {
        if let Some(extractor) = &extractor {
            if extractor.names() != classifier.features() {
                return Err(Error::BadModel("its features are not those of its extractor"));
            }
            let is_count =
                |class: &String| class.parse().is_ok_and(|n: usize| n <= MAX_CLASS_COUNT);
            if extractor.feature_config().target == Target::TxAntennas
                && !classifier.classes().iter().all(is_count)
            {
                return Err(Error::BadModel("its classes are not antenna counts"));
            }
        }
        Ok(Self { classifier, extractor, novelty_detector })
    }

    /// Each class as a built-in modulation, if it is one.
    pub(crate) fn built_in_classes(&self) -> impl Iterator<Item = Option<Modulation>> {
        self.classifier.classes().iter().map(|class| class.parse().ok())
    }
}
