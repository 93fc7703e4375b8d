//! From frames to a table of features, and from the table to a model.

use std::path::Path;

use mimo_core::{FrameView, Modulation};
use mimo_identify::{Extractor, FeatureConfig, FeatureSet, Model, PilotFeatureConfig, Target};
use modclass_ml::{Backend, Backends, Learner};
use relay_sim::{Conventions, DirectParams, LinkParams};

use crate::error::{Error, WithPath};
use crate::table::Classes;
use crate::{Dataset, Grid, Point, Table, files};

/// The relay paper keeps this many principal components of its 28 features.
const PAPER_COMPONENTS: usize = 10;
/// The pilot detector's default limit on the antenna count.
const DEFAULT_MAX_TX: usize = 8;

/// Labelled frames, stored or still to be simulated.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Frames<'a> {
    /// A dataset's.
    Stored(&'a Dataset),
    /// A scenario's, which are simulated and never stored.
    Simulated(&'a Grid),
}

impl Frames<'_> {
    /// The number of frames.
    pub fn count(self) -> u64 {
        match self {
            Self::Stored(dataset) => dataset.labels().len() as u64,
            Self::Simulated(grid) => grid.frames(),
        }
    }

    /// The seed of the frames' random streams, if mimoscope simulated them.
    pub fn seed(self) -> Option<u64> {
        match self {
            Self::Stored(dataset) => dataset.scenario().map(|scenario| scenario.seed),
            Self::Simulated(grid) => Some(grid.seed()),
        }
    }

    /// The default feature configuration for these frames.
    ///
    /// Its features depend on scale only under `paper` conventions, where scale carries the class.
    /// They depend on phase only on the relay link, whose precoding fixes it.
    ///
    /// # Errors
    /// If the frames differ in their pilots, or a dataset's scenario is invalid.
    pub fn feature_config(
        self,
        features: FeatureSet,
        target: Target,
    ) -> Result<FeatureConfig, Error> {
        let dataset = match self {
            Self::Simulated(grid) => return derive_grid_feature_config(grid, features, target),
            Self::Stored(dataset) => dataset,
        };
        if let Some(scenario) = dataset.scenario() {
            return derive_grid_feature_config(&Grid::new(scenario)?, features, target);
        }
        let named = dataset.labels().iter().filter_map(|label| label.modulation.parse().ok());
        let mut candidates: Vec<Modulation> = Vec::new();
        for modulation in named {
            if let Err(index) = candidates.binary_search(&modulation) {
                candidates.insert(index, modulation);
            }
        }
        if candidates.is_empty() {
            candidates = Modulation::PAPER.into();
        }
        let symbol_count = (dataset.shape().1 as f64 / dataset.sps().unwrap_or(1.0)) as usize;
        let min_snr_db = dataset.labels().iter().filter_map(|label| label.snr_db).reduce(f64::min);
        Ok(FeatureConfig {
            target,
            symbols: Some((symbol_count, symbol_count)),
            min_snr_db: min_snr_db.filter(|snr| snr.is_finite()),
            ..FeatureConfig::new(features, &candidates)
        })
    }

    /// Every frame's features and class, on rayon's threads. `progress` is called once per frame.
    ///
    /// Oversampled frames without pilots are synchronised blindly.
    ///
    /// # Errors
    /// [`Error::Oversampled`] if a dataset of unknown samples per symbol is clearly oversampled;
    /// others if a frame or a label is unusable.
    pub fn table(
        self,
        feature_config: &FeatureConfig,
        progress: impl Fn() + Sync,
    ) -> Result<Table, Error> {
        self.extract_table(&Extractor::new(feature_config)?, &progress)
    }

    /// As [`table`](Self::table), with any `extractor`, such as a custom one or a model's.
    ///
    /// # Errors
    /// As [`table`](Self::table).
    pub fn extract_table(
        self,
        extractor: &Extractor,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Table, Error> {
        let mut builder = TableBuilder { width: extractor.names().len(), ..Default::default() };
        self.measure_all(
            extractor.feature_config(),
            &|frame, sps| extract_frame(extractor, frame, sps),
            &mut |frame, class, values| {
                builder.add(frame, class, values);
                progress();
            },
        )?;
        builder.finish(extractor)
    }

    /// Calls `measure` with each frame and its samples per symbol on rayon's threads, and `collect`
    /// with each frame's index, class and result in order.
    pub(crate) fn measure_all<T: Send>(
        self,
        feature_config: &FeatureConfig,
        measure: &Measure<'_, T>,
        collect: &mut (dyn FnMut(u64, &str, T) + Send),
    ) -> Result<(), Error> {
        let mut add_frame =
            |frame, modulation: &str, tx_antennas: Option<usize>, result| match feature_config
                .target
            {
                Target::Modulation => collect(frame, modulation, result),
                Target::TxAntennas => collect(frame, &tx_antennas.unwrap_or(0).to_string(), result),
            };
        match self {
            Self::Simulated(grid) => grid.run(
                |sample| measure(sample.frame, Some(sample.point.sps())),
                |label, result| add_frame(label.frame, label.name, Some(label.tx_antennas), result),
            ),
            Self::Stored(dataset) => {
                check_dataset(dataset, feature_config)?;
                dataset.run(
                    |frame| measure(frame, dataset.sps()),
                    |index, result| {
                        let label = &dataset.labels()[index];
                        add_frame(index as u64, &label.modulation, label.tx_antennas, result);
                    },
                )
            }
        }
    }
}

type Measure<'a, T> = dyn Fn(FrameView<'_>, Option<f64>) -> Result<T, Error> + Sync + 'a;

/// `backend` as it is used on frames by default: after ten principal components for the paper's
/// features, and with no PCA for any others.
pub fn build_default_learner<'a>(backend: &'a dyn Backend, features: FeatureSet) -> Learner<'a> {
    let pca = (features == FeatureSet::Paper).then_some(PAPER_COMPONENTS);
    Learner { pca, ..Learner::new(backend) }
}

/// Writes a model file atomically.
///
/// # Errors
/// If the model cannot be serialised, or `path` cannot be written.
pub fn save_model(model: &Model, path: &Path) -> Result<(), Error> {
    files::write_atomically(path, model.to_json()?.as_bytes())
}

/// Reads a model file that one of `backends` fitted.
///
/// # Errors
/// If the file is unreadable, corrupt, of a newer format or of an unknown backend.
pub fn load_model(path: &Path, backends: &Backends) -> Result<Model, Error> {
    Model::from_json(&std::fs::read(path).with_path(path)?, backends)
        .map_err(std::io::Error::other)
        .with_path(path)
}

fn extract_frame(
    extractor: &Extractor,
    frame: FrameView<'_>,
    sps: Option<f64>,
) -> Result<Vec<f32>, Error> {
    match (&extractor.feature_config().pilots, sps) {
        (Some(pilots), Some(sps)) if sps != pilots.sps => Err(Error::Training(format!(
            "the frames have `sps` = {sps}, but the model's pilots have {}",
            pilots.sps
        ))),
        (None, Some(sps)) if sps > 1.0 => Ok(extractor.extract_oversampled(frame, sps)?),
        _ => Ok(extractor.extract_features(frame)?),
    }
}

fn derive_grid_feature_config(
    grid: &Grid,
    features: FeatureSet,
    target: Target,
) -> Result<FeatureConfig, Error> {
    let conventions = |point: &Point| match &point.params {
        LinkParams::Relay(relay) => Some(relay.conventions),
        LinkParams::Direct(_) | LinkParams::Narrowband(_) => None,
    };
    let points = grid.points().iter();
    let lengths = points.clone().map(|point| point.symbols);
    let default = FeatureConfig::new(features, &grid.scenario().modulations);
    let feature_config = FeatureConfig {
        target,
        scale_dependent: default.scale_dependent
            || points.clone().all(|point| conventions(point) == Some(Conventions::Paper)),
        phase_dependent: features != FeatureSet::Power
            && points.clone().all(|point| conventions(point).is_some()),
        symbols: lengths.clone().min().zip(lengths.max()),
        pilots: derive_pilot_feature_config(grid)?,
        min_snr_db: points.map(|point| point.snr_db).reduce(f64::min),
        ..default
    };
    Ok(feature_config.with_simulation(grid.seed(), grid.frames()))
}

fn derive_pilot_feature_config(grid: &Grid) -> Result<Option<PilotFeatureConfig>, Error> {
    // The detector's range exceeds the training frames' counts, so that it detects other counts.
    let links = grid.points().iter().filter_map(Point::direct);
    let max_tx = links.map(|link| link.tx_antennas).max().filter(|&max| max > DEFAULT_MAX_TX);
    let mut feature_configs = grid.points().iter().map(|point| {
        let &DirectParams { ref pilots, assignment, sps, rolloff, .. } = point.direct()?;
        Some(PilotFeatureConfig { book: pilots.clone()?, assignment, max_tx, sps, rolloff })
    });
    let first = feature_configs.next().flatten();
    if feature_configs.any(|other| other != first) {
        let message = "all frames must have the same `pilots`, `assignment`, `sps` and `rolloff`";
        return Err(Error::Training(message.into()));
    }
    Ok(first)
}

fn check_dataset(dataset: &Dataset, feature_config: &FeatureConfig) -> Result<(), Error> {
    let unlabelled = dataset.labels().iter().position(|label| label.tx_antennas.is_none());
    if let Some(frame) = unlabelled.filter(|_| feature_config.target == Target::TxAntennas) {
        let message = format!("labels.csv must give every frame's `tx_antennas`; {frame} has none");
        return Err(Error::Training(message));
    }
    if dataset.sps().is_none() && feature_config.pilots.is_none() {
        dataset.ensure_symbol_rate()?;
    }
    Ok(())
}

#[derive(Default)]
struct TableBuilder {
    width: usize,
    values: Vec<f32>,
    labels: Vec<usize>,
    frames: Vec<u64>,
    classes: Classes,
}

impl TableBuilder {
    fn add(&mut self, frame: u64, class: &str, values: Vec<f32>) {
        let label = self.classes.index(class);
        self.values.extend(values);
        self.labels.resize(self.values.len() / self.width, label);
        self.frames.resize(self.labels.len(), frame);
    }

    fn finish(self, extractor: &Extractor) -> Result<Table, Error> {
        let (names, feature_config) = (extractor.names().to_vec(), extractor.feature_config());
        let data = modclass_ml::Dataset::new(names, self.classes.names, self.values, self.labels)?;
        Ok(Table {
            data: data.with_groups(self.frames)?,
            class_column: feature_config.target.column().to_owned(),
            feature_config: Some(feature_config.clone()),
        })
    }
}
