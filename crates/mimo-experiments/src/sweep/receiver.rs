//! The receiver that a sweep scores, and its priors at each point.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use mimo_core::Modulation;
use mimo_identify::{Assignment, Identifier, Method, Model, Options, PilotOptions, Target};
use relay_sim::Link;
use serde::{Deserialize, Serialize};

use crate::error::{Error, WithPath};
use crate::{Digest, Extensions, Grid, Point, ScenarioError};

/// The receiver that a sweep scores. The default is the likelihood classifier.
///
/// Where the link has pilots, the receiver knows their book, assignment and pulse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sweep {
    /// The candidates, if not the scenario's own modulations.
    pub candidates: Option<Vec<Modulation>>,
    /// A trained model, in place of the likelihood classifier. It is scored on the frames of the
    /// scenario's seed plus 2⁶³, since those of the seed itself may be its training frames.
    pub model: Option<ModelFile>,
    /// An antenna detector, whose count is then all that is scored.
    pub method: Option<Method>,
    /// The false-alarm probability of a detector that has a threshold.
    pub pfa: Option<f64>,
    /// The maximum number of antennas to count from pilots.
    pub max_tx: Option<usize>,
    /// Whether the count from pilots is given the noise variance.
    pub known_noise: bool,
}

/// A saved model. A sweep keeps a copy, so that every shard and any later run score the same one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelFile {
    #[serde(flatten)]
    digest: Digest,
    #[serde(skip)]
    pub(crate) json: Vec<u8>,
}

pub(super) struct Receivers {
    /// What the report calls them.
    pub name: String,
    /// What they estimate, the main target first.
    pub targets: &'static [Target],
    identifiers: Vec<Identifier>,
    /// Each point's index into `identifiers`: points with equal priors use the same one.
    identifier_indices: Vec<usize>,
}

/// A receiver's prior knowledge of a link.
#[derive(PartialEq)]
struct ReceiverPriors {
    sps: Option<f64>,
    rolloff: Option<f64>,
    pilots: Option<PilotOptions>,
}

impl ModelFile {
    /// The name of a sweep's copy.
    pub(crate) const NAME: &str = "model.json";

    /// Reads a model that `mimoscope train` wrote.
    ///
    /// # Errors
    /// If the file is unreadable or not a model that reads samples.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let json = fs::read(path).with_path(path)?;
        let file = Self { digest: Digest::from_bytes(&json), json };
        file.parse(&Extensions::default()).map_err(std::io::Error::other).with_path(path)?;
        Ok(file)
    }

    /// The saved form of `model`, whose backend and features may be a run's [`Extensions`].
    ///
    /// # Errors
    /// If the model cannot be saved.
    pub fn from_model(model: &Model) -> Result<Self, Error> {
        let json = model.to_json()?.into_bytes();
        Ok(Self { digest: Digest::from_bytes(&json), json })
    }

    /// Reads a sweep's copy, after its digest has come from a manifest or a plan.
    pub(crate) fn load(&mut self, path: &Path) -> Result<(), Error> {
        self.digest.verify(path)?;
        self.json = fs::read(path).with_path(path)?;
        Ok(())
    }

    pub(crate) fn parse(
        &self,
        extensions: &Extensions,
    ) -> Result<(Target, Model), mimo_identify::Error> {
        let Extensions { backends, features, .. } = extensions;
        let model = Model::from_json_with_features(&self.json, backends, features.clone())?;
        Ok((model.feature_config()?.target, model))
    }
}

impl Receivers {
    pub fn new(grid: &Grid, sweep: &Sweep, extensions: &Extensions) -> Result<Self, Error> {
        let model = sweep.model.as_ref().map(|model| model.parse(extensions)).transpose()?;
        let has_payload = grid.points().iter().any(|point| point.symbols > 0);
        let (name, targets): (String, &[Target]) = match (&model, sweep.method) {
            (_, Some(method)) => (format!("the {method} count"), &[Target::TxAntennas]),
            (Some((Target::TxAntennas, _)), _) => ("a trained count".into(), &[Target::TxAntennas]),
            _ if !has_payload => ("the bayes count".into(), &[Target::TxAntennas]),
            (Some(_), _) => ("a trained model".into(), &[Target::Modulation]),
            _ => ("the likelihood classifier".into(), &[Target::Modulation, Target::TxAntennas]),
        };
        let candidates = sweep.candidates.as_ref().unwrap_or(&grid.scenario().modulations);
        let common = Options {
            candidates: candidates.iter().map(|modulation| modulation.constellation()).collect(),
            model: model.map(|(_, model)| Arc::new(model)),
            ..Options::default()
        };
        let (mut distinct_priors, mut identifiers, mut identifier_indices) =
            (Vec::new(), Vec::new(), Vec::new());
        for point in grid.points() {
            let priors = ReceiverPriors::for_point(point, sweep)?;
            let index = distinct_priors
                .iter()
                .rposition(|other| *other == priors)
                .unwrap_or(distinct_priors.len());
            if index == distinct_priors.len() {
                let ReceiverPriors { sps, rolloff, ref pilots } = priors;
                let options = Options { sps, rolloff, pilots: pilots.clone(), ..common.clone() };
                identifiers.push(Identifier::new(options)?);
                distinct_priors.push(priors);
            }
            identifier_indices.push(index);
        }
        Ok(Self { name, targets, identifiers, identifier_indices })
    }

    pub fn identifier_index(&self, point: usize) -> usize {
        self.identifier_indices[point]
    }

    pub fn identifier(&self, point: usize) -> &Identifier {
        &self.identifiers[self.identifier_index(point)]
    }
}

impl ReceiverPriors {
    fn for_point(point: &Point, sweep: &Sweep) -> Result<Self, ScenarioError> {
        let sps = point.sps();
        if let Some(params) = point.direct().filter(|params| params.pilots.is_some())
            && let Link::Direct(link) = point.link()?
            && let Some(book) = link.book()
        {
            let pilots = PilotOptions {
                book: book.clone(),
                assignment: match params.assignment {
                    relay_sim::Assignment::Any => Assignment::Any,
                    relay_sim::Assignment::First => Assignment::First,
                    relay_sim::Assignment::Separate => Assignment::Separate,
                },
                max_tx: sweep.max_tx,
                noise_var: sweep.known_noise.then(|| link.noise_var()),
                method: sweep.method.unwrap_or_default(),
                pfa: sweep.pfa,
            };
            let rolloff = (sps > 1.0).then_some(params.rolloff);
            return Ok(Self { sps: Some(sps), rolloff, pilots: Some(pilots) });
        }
        if sweep.method.is_some()
            || sweep.pfa.is_some()
            || sweep.max_tx.is_some()
            || sweep.known_noise
        {
            let message = "an antenna detector and its options need a direct link with pilots";
            return Err(ScenarioError::invalid_key("link.pilots", message));
        }
        Ok(Self { sps: (sps == 1.0).then_some(sps), rolloff: None, pilots: None })
    }
}
