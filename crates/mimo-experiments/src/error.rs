use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// Why a scenario is invalid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScenarioError {
    /// The text is not TOML.
    #[error(transparent)]
    Syntax(#[from] Box<toml::de::Error>),
    /// A key is unknown, or its value impossible.
    #[error("`{key}`: {message}")]
    Key {
        /// The key.
        key: String,
        /// What is wrong with it.
        message: String,
    },
    /// A link parameter is invalid.
    #[error(transparent)]
    Link(#[from] relay_sim::Error),
    /// A sweep's receiver cannot take the scenario's frames.
    #[error("the receiver cannot take frames of {} antennas × {} samples: {cause}", shape.0, shape.1)]
    IncompatibleConfig {
        /// The frames' antennas and samples.
        shape: (usize, usize),
        /// The receiver's error.
        cause: Box<mimo_identify::Error>,
    },
    /// The scenario exceeds a limit.
    #[error("a scenario may have at most {0}")]
    TooLarge(&'static str),
}

/// Why an experiment failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A scenario is invalid.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// A scenario file is invalid.
    #[error("{path}: {cause}")]
    ScenarioFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: ScenarioError,
    },
    /// A file could not be read or written.
    #[error("{path}: {cause}")]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// A file is not what was written.
    #[error("{path} is corrupt: {message}")]
    Corrupt {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        message: String,
    },
    /// A file comes from a later release.
    #[error(
        "{path} has format version {version}, newer than this release reads; upgrade mimoscope"
    )]
    UnsupportedVersion {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: u64,
    },
    /// A directory does not hold what was requested, or holds something else.
    #[error("{dir} {message}")]
    InvalidDirectory {
        /// The directory.
        dir: PathBuf,
        /// What it holds.
        message: String,
    },
    /// A directory holds a run that the requested one cannot join.
    #[error("{dir} {message}")]
    ConflictingRun {
        /// The directory.
        dir: PathBuf,
        /// How the runs differ.
        message: String,
    },
    /// An output would replace a file that [`Overwrite`](crate::Overwrite) protects.
    #[error("{path} is not replaced: {reason}")]
    WouldOverwrite {
        /// The existing file.
        path: PathBuf,
        /// Why it is protected.
        reason: &'static str,
    },
    /// Shards that a merge needs are missing, unfinished or corrupt.
    #[error("{dir} cannot be merged: {}", errors.join("; "))]
    Shards {
        /// The directory.
        dir: PathBuf,
        /// The affected shards, by kind of error.
        errors: Vec<String>,
    },
    /// One of Slurm's commands failed.
    #[error("{program} failed: {message}")]
    Slurm {
        /// The command.
        program: &'static str,
        /// Its error output.
        message: String,
    },
    /// A dataset's samples could not be read.
    #[error(transparent)]
    Samples(#[from] iq_io::Error),
    /// A report's plot could not be drawn.
    #[error(transparent)]
    Plot(#[from] crate::PlotError),
    /// A table of features is invalid.
    #[error("{path}: {problem}")]
    Table {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and where.
        problem: String,
    },
    /// The frames cannot be learnt from as asked.
    #[error("{0}")]
    Training(String),
    /// The labels have no column of this name.
    #[error("there is no column {name:?}; the columns are {}", known.join(", "))]
    UnknownColumn {
        /// The requested name.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },
    /// A dataset of unknown samples per symbol does not hold symbols.
    #[error(
        "the frames are oversampled: consecutive samples have a correlation of {correlation:.2}"
    )]
    Oversampled {
        /// The RMS correlation coefficient at lag 1.
        correlation: f64,
    },
    /// Test data consists of a model's training frames.
    #[error("all {frame_count} frames are training frames of the model, or share their seed")]
    NoTestFrames {
        /// The number of frames.
        frame_count: usize,
    },
    /// The caller cancelled the work.
    #[error("cancelled")]
    Cancelled,
    /// A learner cannot use its rows.
    #[error(transparent)]
    Learning(#[from] modclass_ml::Error),
    /// A frame could not be identified.
    #[error(transparent)]
    Identify(#[from] mimo_identify::Error),
}

impl ScenarioError {
    pub(crate) fn invalid_key(key: &str, message: impl ToString) -> Self {
        Self::Key { key: key.to_owned(), message: message.to_string() }
    }
}

impl Error {
    pub(crate) fn check_cancelled(is_cancelled: &AtomicBool) -> Result<(), Self> {
        if is_cancelled.load(Ordering::Relaxed) { Err(Self::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn corrupt(path: &Path, message: impl ToString) -> Self {
        Self::Corrupt { path: path.to_owned(), message: message.to_string() }
    }

    pub(crate) fn invalid_directory(dir: &Path, message: impl ToString) -> Self {
        Self::InvalidDirectory { dir: dir.to_owned(), message: message.to_string() }
    }
}

/// Names the file in an I/O error.
pub(crate) trait WithPath<T> {
    fn with_path(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> WithPath<T> for Result<T, E> {
    fn with_path(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause: cause.into() })
    }
}
