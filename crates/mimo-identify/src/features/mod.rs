//! Feature configurations: from samples to the rows that a learner sees.

mod channels;
mod config;
mod custom;
mod evidence;
mod kernel;
mod oversampled;
mod row;

use std::fmt;
use std::sync::Arc;

use hos_features::{Moments, NAMES, Part};
use mimo_core::{Constellation, Frame, FrameView, Modulation};
use modclass_likelihood::{Analysis, Classifier, MIN_SYMBOLS, Observation};

pub use self::config::{FeatureConfig, FeatureSet, PilotFeatureConfig, SimulationRecord, Target};
pub use self::custom::{ExtensionError, FeatureExtractor};
pub use self::oversampled::recover_symbols;
use self::row::Row;
use crate::error::Error;
use crate::pilots::{PilotReceiver, PulseConfig};

/// Computes the features of a [`FeatureConfig`]. Prepare it once, and share it between threads.
#[derive(Clone)]
pub struct Extractor {
    feature_config: FeatureConfig,
    names: Vec<String>,
    /// For `joint` features.
    classifier: Option<Arc<Classifier>>,
    receiver: Option<Arc<PilotReceiver>>,
    /// For `custom` features.
    custom: Option<Arc<dyn FeatureExtractor>>,
}

impl Extractor {
    /// Checks the feature configuration and prepares what it needs.
    ///
    /// # Errors
    /// If the feature configuration's candidates or pilots are invalid, or its features are custom.
    pub fn new(feature_config: &FeatureConfig) -> Result<Self, Error> {
        if feature_config.features == FeatureSet::Custom {
            return Err(Error::BadModel("its features are custom, and their extractor is missing"));
        }
        Self::prepare(feature_config)
    }

    /// Computes the features of `extractor`, on symbols that are synchronised as `feature_config`
    /// says.
    ///
    /// # Errors
    /// If the pilots are invalid.
    pub fn custom(
        feature_config: &FeatureConfig,
        extractor: Arc<dyn FeatureExtractor>,
    ) -> Result<Self, Error> {
        let features = FeatureSet::Custom;
        let prepared = Self::prepare(&FeatureConfig { features, ..feature_config.clone() })?;
        Ok(Self { names: extractor.names(), custom: Some(extractor), ..prepared })
    }

    fn prepare(feature_config: &FeatureConfig) -> Result<Self, Error> {
        let build_classifier = || {
            let candidates = feature_config.candidates.iter().copied().map(Constellation::from);
            Classifier::new(&candidates.collect::<Vec<_>>()).map(Arc::new)
        };
        let classifier =
            (feature_config.features == FeatureSet::Joint).then(build_classifier).transpose()?;
        let receiver = feature_config.pilots.as_ref().map(|pilots| {
            let pulse =
                PulseConfig { samples_per_symbol: pilots.sps, rolloff: Some(pilots.rolloff) };
            PilotReceiver::new(&pilots.options()?, pulse).map(Arc::new)
        });
        let (names, receiver) = (list_column_names(feature_config), receiver.transpose()?);
        Ok(Self {
            feature_config: feature_config.clone(),
            names,
            classifier,
            receiver,
            custom: None,
        })
    }

    /// The feature configuration.
    pub fn feature_config(&self) -> &FeatureConfig {
        &self.feature_config
    }

    /// The features' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The rows of one frame, one after another: one for `joint`, and else one for each antenna.
    ///
    /// # Errors
    /// If the frame is too short, too large or not finite.
    pub fn extract_features(&self, frame: FrameView<'_>) -> Result<Vec<f32>, Error> {
        match &self.receiver {
            Some(receiver) => receiver.observe(&[frame], |observations| {
                self.extract_from_observation(&observations[0], None)
            }),
            None => self.extract_from_observation(&Observation::blind(frame), None),
        }
    }

    /// `analysis` is the observation's analysis among the feature configuration's candidates, if already computed.
    ///
    /// # Errors
    /// As [`Self::extract_features`].
    pub fn extract_from_observation(
        &self,
        observation: &Observation<'_>,
        analysis: Option<&Analysis>,
    ) -> Result<Vec<f32>, Error> {
        let Observation { payload, pilots } = observation;
        if let Some(extractor) = &self.custom {
            return custom::extract_rows(&**extractor, *payload, self.names.len());
        }
        if self.feature_config.counts_by_pilots() && payload.samples() < MIN_SYMBOLS {
            let (zero_frame, mut row) =
                (Frame::zeros(payload.antennas(), 1), Row::with_capacity(0));
            let pilots_only = Observation { payload: zero_frame.view(), pilots: pilots.clone() };
            return push_features(&self.feature_config, &pilots_only, None, &mut row)
                .map(|()| row.values);
        }
        let classifier = self.classifier.as_ref().filter(|_| analysis.is_none());
        let computed = classifier.map(|c| c.classify_pooled(std::slice::from_ref(observation)));
        let mut row = Row::with_capacity(self.names.len() * payload.antennas());
        push_features(
            &self.feature_config,
            observation,
            computed.transpose()?.as_ref().or(analysis),
            &mut row,
        )?;
        Ok(row.values)
    }
}

impl FeatureConfig {
    /// The feature configuration whose features have these `names`, if there is one.
    pub fn from_column_names(names: &[String], target: Target) -> Option<Self> {
        let named = names.iter().filter_map(|name| name.strip_prefix("likelihood_")?.parse().ok());
        let candidates: Vec<Modulation> = named.collect();
        let sets = [FeatureSet::Paper, FeatureSet::Joint, FeatureSet::Power];
        let dependences = [(true, false), (true, true), (false, false), (false, true)];
        let mut feature_configs = sets.into_iter().flat_map(|features| {
            dependences.map(|(scale_dependent, phase_dependent)| Self {
                target,
                scale_dependent,
                phase_dependent,
                ..Self::new(features, &candidates)
            })
        });
        feature_configs.find(|feature_config| list_column_names(feature_config) == names)
    }
}

impl fmt::Debug for Extractor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extractor")
            .field("feature_config", &self.feature_config)
            .finish_non_exhaustive()
    }
}

/// The names come from the code that computes the values, so that the two cannot diverge.
fn list_column_names(feature_config: &FeatureConfig) -> Vec<String> {
    let (zero_frame, mut row) = (Frame::zeros(1, 1), Row::with_names());
    let result =
        push_features(feature_config, &Observation::blind(zero_frame.view()), None, &mut row);
    result.ok().and(row.names).unwrap_or_default()
}

fn push_features(
    feature_config: &FeatureConfig,
    observation: &Observation<'_>,
    analysis: Option<&Analysis>,
    row: &mut Row,
) -> Result<(), Error> {
    let end_row = |row: &mut Row| {
        if feature_config.counts_by_pilots() {
            evidence::push_pilots(observation.pilots.as_ref(), row);
        }
    };
    if feature_config.features == FeatureSet::Joint {
        channels::push_statistics(feature_config, observation.payload, row)?;
        return evidence::push_analysis(&feature_config.candidates, analysis, row)
            .map(|()| end_row(row));
    }
    for samples in observation.payload.rows() {
        let moments = Moments::of(samples)?;
        match feature_config.features {
            FeatureSet::Power => row.push("power", moments.power()),
            _ => push_antenna_moments(feature_config, &moments, row),
        }
        end_row(row);
    }
    Ok(())
}

/// The relay paper's 28 features.
fn push_antenna_moments(feature_config: &FeatureConfig, moments: &Moments, row: &mut Row) {
    let (part, prefix) =
        if feature_config.phase_dependent { (Part::Real, "") } else { (Part::Magnitude, "abs_") };
    let (moments, suffix) = if feature_config.scale_dependent {
        (*moments, "")
    } else {
        (moments.normalised(), "_norm")
    };
    for (name, value) in NAMES.iter().zip(moments.features(part)) {
        row.push(format_args!("{prefix}{name}{suffix}"), value);
    }
}
