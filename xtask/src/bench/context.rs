//! What every measurement shares: its directory and its result.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

/// Where one row is measured: a scratch directory that the product and its peers share.
pub struct Bench {
    pub directory: TempDir,
    /// The `mimoscope` executable that commands run.
    pub program: PathBuf,
}

/// One program's result on a row.
#[derive(Clone, Copy, serde::Deserialize)]
pub struct Timing {
    /// For one unit of the work.
    pub seconds: f64,
    /// A checksum of the output, which shows that two programs did the same work.
    pub check: f64,
}

impl Bench {
    /// The directory is beside the build, since the system's temporary directory may be held in
    /// memory.
    pub fn new(program: &Path) -> Result<Self> {
        fs::create_dir_all(get_cache_directory())?;
        Ok(Self { directory: TempDir::new_in(get_cache_directory())?, program: program.to_owned() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}

/// The directory that caches the peers between runs.
pub fn get_cache_directory() -> PathBuf {
    crate::resolve_workspace_path("target/bench")
}
