//! The manifest of a directory of results, and the job that it records.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, WithPath};
use crate::{Digest, Format, ModelFile, Scenario, Sweep};

/// The version of manifests, datasets and shards that this release writes, and the newest it reads.
pub const FORMAT_VERSION: u64 = 1;

/// An unfinished run keeps its state in this subdirectory, which has a plan in place of a manifest.
pub(crate) const WORK_DIRECTORY: &str = "shards";
pub(crate) const PLAN_FILE: &str = "plan.json";

pub(crate) const GENERATOR: &str = concat!("mimoscope ", env!("CARGO_PKG_VERSION"));

/// What to compute from a scenario's frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Task {
    /// Store them, with their labels.
    Dataset {
        /// How the samples are stored.
        format: Format,
    },
    /// Score a receiver on them.
    Sweep(Sweep),
}

/// Everything that determines the results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The frames.
    pub scenario: Scenario,
    /// What to compute from them.
    pub task: Task,
}

/// The `manifest.json` of a finished directory. It is the last file to appear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The [`FORMAT_VERSION`] that the directory was written in.
    pub format_version: u64,
    /// The release that wrote it.
    pub generator: String,
    /// The job, which reproduces the directory.
    #[serde(flatten)]
    pub job: Job,
    /// The custom impairments and receiver, which a reproduction needs too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// The number of frames.
    pub frames: u64,
    /// Every other file, by name.
    pub files: BTreeMap<String, Digest>,
}

impl Job {
    /// Reads a sweep's copy of its model, from the directory of the manifest or plan at `path`.
    pub(crate) fn load_model_copy(&mut self, path: &Path) -> Result<(), Error> {
        match &mut self.task {
            Task::Sweep(Sweep { model: Some(model), .. }) => {
                model.load(&path.with_file_name(ModelFile::NAME))
            }
            _ => Ok(()),
        }
    }
}

impl Manifest {
    /// The file's name.
    pub const FILE: &str = "manifest.json";

    /// Reads a manifest file.
    ///
    /// # Errors
    /// If the file is unreadable, corrupt or of a newer format version.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut manifest: Self = read_versioned(path)?;
        manifest.job.load_model_copy(path)?;
        let is_outside = |name: &&String| Path::new(name).file_name() != Some(name.as_ref());
        match manifest.files.keys().find(is_outside) {
            Some(name) => Err(Error::corrupt(path, format!("{name:?} is not in its directory"))),
            None => Ok(manifest),
        }
    }

    /// Checks each file in `dir` against its hash.
    ///
    /// # Errors
    /// If a file is missing, or differs in length or hash.
    pub fn verify(&self, dir: &Path) -> Result<(), Error> {
        self.files.iter().try_for_each(|(name, digest)| digest.verify(&dir.join(name)))
    }
}

/// Checks the version before the rest, whose layout a later version may have changed.
pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let to_error = |error| Error::corrupt(path, error);
    let file = std::io::BufReader::new(std::fs::File::open(path).with_path(path)?);
    let value: Value = serde_json::from_reader(file).map_err(to_error)?;
    match value["format_version"].as_u64() {
        Some(version) if version > FORMAT_VERSION => {
            Err(Error::UnsupportedVersion { path: path.into(), version })
        }
        Some(1..) => serde_json::from_value(value).map_err(to_error),
        _ => Err(Error::corrupt(path, "it has no `format_version`, so mimoscope did not write it")),
    }
}
