//! `shards/plan.json`: what all the shards in a directory have in common.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, WithPath};
use crate::files::{self, Digest};
use crate::manifest::{
    FORMAT_VERSION, GENERATOR, Job, Manifest, PLAN_FILE, WORK_DIRECTORY, read_versioned,
};

pub(super) const MAX_SHARDS: u32 = 100_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RunRecord {
    pub format_version: u64,
    pub generator: String,
    #[serde(flatten)]
    pub job: Job,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    pub shards: u32,
}

impl RunRecord {
    pub fn new(job: Job, extensions: Vec<String>, shards: u32) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            generator: GENERATOR.to_owned(),
            job,
            extensions,
            shards,
        }
    }

    pub fn path(dir: &Path) -> PathBuf {
        dir.join(WORK_DIRECTORY).join(PLAN_FILE)
    }

    /// The record of the finished or unfinished run in `dir`.
    pub fn find(dir: &Path) -> Result<Self, Error> {
        // A concurrent merge publishes the manifest before it removes the plan, so this order
        // always finds one of them.
        let (unfinished, manifest) = (Self::read(dir), dir.join(Manifest::FILE));
        if manifest.exists() {
            let Manifest { job, extensions, .. } = Manifest::read(&manifest)?;
            return Ok(Self::new(job, extensions, 1));
        }
        let record = unfinished?;
        if record.generator != GENERATOR {
            let message = format!("was started by {}, which must finish it", record.generator);
            return Err(Error::invalid_directory(dir, message));
        }
        Ok(record)
    }

    /// The record of the unfinished run in `dir`.
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let path = Self::path(dir);
        if !path.exists() {
            std::fs::metadata(dir).with_path(dir)?;
            let message = format!("holds no run: {WORK_DIRECTORY}/{PLAN_FILE} is missing");
            return Err(Error::invalid_directory(dir, message));
        }
        let mut record: Self = read_versioned(&path)?;
        record.job.load_model_copy(&path)?;
        if !(1..=MAX_SHARDS).contains(&record.shards) {
            let message = format!("`shards` must be from 1 to {MAX_SHARDS}, got {}", record.shards);
            return Err(Error::corrupt(&path, message));
        }
        Ok(record)
    }

    /// The hash by which a checkpoint refers to this plan.
    pub fn compute_hash(&self) -> String {
        Digest::from_bytes(&files::to_json(self)).blake3
    }
}
