//! The options that `features`, `train` and `evaluate` have in common.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use mimo_experiments::{Dataset, Frames, Grid, Scenario, Table, build_default_learner};
use mimo_identify::{FeatureConfig, FeatureSet, Target};
use modclass_ml::{Backend, Backends, Learner, Parameters, parse_parameter};
use serde_json::Value;

use crate::failure::usage_error;
use crate::output::{OutputFile, ensure_distinct};
use crate::progress;

/// Where the rows come from.
#[derive(clap::Args)]
pub struct DataArgs {
    /// A dataset directory, a scenario (.toml), or a CSV or ARFF table whose last column is the class
    #[arg(value_name = "DATA")]
    path: PathBuf,
    /// Samples per symbol of a dataset that has no manifest; 1 means that it holds symbols
    #[arg(long, value_name = "N", value_parser = parse_sps)]
    sps: Option<f64>,
    /// joint, paper or power [default: joint]
    #[arg(long, value_name = "SET")]
    features: Option<FeatureSet>,
    /// What to learn: modulation or tx-antennas [default: modulation]
    #[arg(long)]
    target: Option<Target>,
    /// Whether features depend on the amplitude [default: only under `paper` conventions]
    #[arg(long, value_name = "BOOL")]
    scale_dependent: Option<bool>,
    /// Whether features depend on the phase [default: only on a relay link]
    #[arg(long, value_name = "BOOL")]
    phase_dependent: Option<bool>,
}

/// A backend's hyperparameters, and the steps before it.
#[derive(clap::Args)]
pub struct LearnerArgs {
    /// A hyperparameter of the backend, such as trees=50. May be repeated
    #[arg(long = "param", value_name = "KEY=VALUE", value_parser = parse_parameter)]
    parameters: Vec<(String, Value)>,
    /// Principal components to keep, or 0 for no PCA [default: 10 for `paper` features of frames]
    #[arg(long, value_name = "N")]
    pca: Option<usize>,
    /// The seed of the learner and of the folds
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// An opened `DATA`.
pub enum DataSource {
    Dataset(Box<Dataset>),
    Scenario(Box<Grid>),
    Table(Box<Table>),
}

impl DataArgs {
    pub fn open(&self) -> anyhow::Result<DataSource> {
        if self.path.is_dir() {
            let mut dataset = Dataset::open(&self.path)?;
            if let Some(sps) = self.sps {
                dataset = dataset.with_sps(sps).with_context(|| self.name())?;
            }
            return Ok(DataSource::Dataset(dataset.into()));
        }
        if !self.is_scenario() {
            if self.sps.is_some() {
                tracing::warn!("{} is a table, so --sps does not apply", self.name());
            }
            return Ok(DataSource::Table(Table::read(&self.path)?.into()));
        }
        let grid = Grid::new(&Scenario::read(&self.path)?).with_context(|| self.name())?;
        self.sps.map(|sps| grid.check_sps(sps)).transpose().with_context(|| self.name())?;
        Ok(DataSource::Scenario(grid.into()))
    }

    /// Reads a table as it is, or computes the features of frames.
    pub fn load_table(&self, source: DataSource) -> anyhow::Result<Table> {
        let table = self.build_table(source, &|frames| self.select_feature_config(frames))?;
        // A table's columns determine its feature configuration, so an option may only agree with them.
        let agrees =
            table.feature_config.as_ref().is_some_and(|r| self.apply_overrides(r.clone()) == *r);
        let dependence = self.scale_dependent.or(self.phase_dependent);
        if !agrees && (self.features.is_some() || self.target.is_some() || dependence.is_some()) {
            let name = self.name();
            tracing::warn!("{name} is used as it is; feature and target options do not apply");
        }
        self.warn_of_singleton_classes(&table);
        Ok(table)
    }

    /// The default feature configuration of `frames`, with the options applied.
    pub fn select_feature_config(&self, frames: Frames<'_>) -> anyhow::Result<FeatureConfig> {
        let (features, target) =
            (self.features.unwrap_or_default(), self.target.unwrap_or_default());
        Ok(self.apply_overrides(frames.feature_config(features, target)?))
    }

    /// The rows of `source`. Frames become features by the feature configuration that `select_feature_config` returns.
    pub fn build_table(
        &self,
        source: DataSource,
        select_feature_config: &dyn Fn(Frames<'_>) -> anyhow::Result<FeatureConfig>,
    ) -> anyhow::Result<Table> {
        let extract_table = |frames: Frames<'_>| {
            let bar = progress::create_bar("features", frames.count());
            anyhow::Ok(frames.table(&select_feature_config(frames)?, || bar.inc(1))?)
        };
        let table = match source {
            DataSource::Dataset(dataset) => extract_table(Frames::Stored(&dataset)),
            DataSource::Scenario(grid) => extract_table(Frames::Simulated(&grid)),
            DataSource::Table(table) => Ok(*table),
        };
        table.with_context(|| self.name())
    }

    /// The path, for messages.
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// Checks that `output` can be written, and is none of the files to read.
    pub fn check_output(&self, output: &OutputFile<'_>) -> anyhow::Result<()> {
        ensure_distinct(&self.path, output.path)?;
        for name in Dataset::FILE_NAMES {
            ensure_distinct(&self.path.join(name), output.path)?;
        }
        output.check()
    }

    /// A class of one row cannot be both learnt and tested, and is usually a misspelling.
    fn warn_of_singleton_classes(&self, table: &Table) {
        let mut row_counts = vec![0; table.data.classes().len()];
        table.data.labels().iter().for_each(|&label| row_counts[label] += 1);
        for (class, _) in table.data.classes().iter().zip(row_counts).filter(|(_, n)| *n == 1) {
            tracing::warn!("{}: only one row has the class {class:?}", self.name());
        }
    }

    fn is_scenario(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    }

    fn apply_overrides(&self, feature_config: FeatureConfig) -> FeatureConfig {
        FeatureConfig {
            features: self.features.unwrap_or(feature_config.features),
            target: self.target.unwrap_or(feature_config.target),
            scale_dependent: self.scale_dependent.unwrap_or(feature_config.scale_dependent),
            phase_dependent: self.phase_dependent.unwrap_or(feature_config.phase_dependent),
            ..feature_config
        }
    }
}

impl DataSource {
    /// `None` for a table.
    pub fn frames(&self) -> Option<Frames<'_>> {
        match self {
            Self::Dataset(dataset) => Some(Frames::Stored(dataset)),
            Self::Scenario(grid) => Some(Frames::Simulated(grid)),
            Self::Table(_) => None,
        }
    }
}

impl LearnerArgs {
    /// The backends of these `names`. Each takes the parameters that it has, and every parameter
    /// must be one of some backend's.
    pub fn configure_backends(
        &self,
        backends: &Backends,
        names: &[&str],
    ) -> anyhow::Result<Vec<Arc<dyn Backend>>> {
        let list_parameters =
            |name: &&str| Ok(backends.get(name).map_err(usage_error)?.parameters());
        let known = names.iter().map(list_parameters).collect::<anyhow::Result<Vec<_>>>()?;
        let is_known = |key: &str| known.iter().any(|parameters| parameters.contains_key(key));
        if let Some((key, _)) = self.parameters.iter().find(|(key, _)| !is_known(key)) {
            let lists = names.iter().zip(&known).map(|(name, parameters)| {
                let keys: Vec<&str> = parameters.keys().map(String::as_str).collect();
                format!("; {name} has {}", keys.join(", "))
            });
            return Err(usage_error(format!(
                "unknown parameter {key:?}{}",
                String::from_iter(lists)
            )));
        }
        let configure = |(name, known): (&&str, &Parameters)| {
            let changes = self.parameters.iter().filter(|(key, _)| known.contains_key(key));
            backends.configure(name, &changes.cloned().collect()).map_err(usage_error)
        };
        names.iter().zip(&known).map(configure).collect()
    }

    /// `backend` with the steps that these options put before it.
    pub fn build_learner<'a>(&self, backend: &'a dyn Backend, data: &DataArgs) -> Learner<'a> {
        let frame_features = data.features.filter(|_| data.path.is_dir() || data.is_scenario());
        let default = build_default_learner(backend, frame_features.unwrap_or_default()).pca;
        let pca = self.pca.map_or(default, |count| NonZeroUsize::new(count).map(usize::from));
        Learner { pca, seed: self.seed, ..Learner::new(backend) }
    }
}

fn parse_sps(text: &str) -> Result<f64, &'static str> {
    let sps = text.parse().ok().filter(|sps: &f64| sps.is_finite() && *sps >= 1.0);
    sps.ok_or("expected a number of at least 1")
}
