//! The mechanism under datasets and sweeps: resumable shards of chunks, and their merge.
//!
//! While a run is unfinished, its state is in the directory's `shards/`: `plan.json`, and for each
//! shard a checkpoint and its segment of each part. A merge concatenates those segments.
//!
//! `plan.json` is also the run's readers-writer lock. A process holds it shared while it works on a
//! shard, and exclusively while it merges or removes the shards.

mod merge;
mod record;
mod shard;
mod slurm;
mod start;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use self::record::RunRecord;
pub use self::slurm::{Slurm, Submission};
use crate::dataset::DatasetWriter;
use crate::error::Error;
use crate::files::{self, LockMode};
use crate::manifest::WORK_DIRECTORY;
use crate::sweep::Sweeper;
use crate::task_output::TaskOutput;
use crate::{Extensions, Grid, Manifest, Overwrite, Sweep, Task};

/// A [`Job`](crate::Job) in progress in a directory, or finished there.
///
/// Any number of processes may work in the directory at once. Whatever the threads, shards and
/// interruptions, the finished files are byte-identical.
pub struct Run {
    dir: PathBuf,
    record: RunRecord,
    grid: Grid,
    output: Box<dyn TaskOutput>,
    overwrite: Overwrite,
    is_cancelled: Arc<AtomicBool>,
}

impl Run {
    /// The maximum number of shards.
    pub const MAX_SHARDS: u32 = record::MAX_SHARDS;

    /// Joins whatever run `dir` contains.
    ///
    /// # Errors
    /// If `dir` has no readable plan or manifest, or its run has [`Extensions`].
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let record = RunRecord::find(dir)?;
        if !record.extensions.is_empty() {
            let names = record.extensions.join(", ");
            let message = format!("needs the program that started it, for its {names}");
            return Err(Error::invalid_directory(dir, message));
        }
        Self::from_record(dir, record, &Extensions::default())
    }

    /// Sets which existing files the results may replace.
    pub fn with_overwrite(self, overwrite: Overwrite) -> Self {
        Self { overwrite, ..self }
    }

    /// Makes its work end with [`Error::Cancelled`] once the flag is set. It can be resumed.
    pub fn with_cancellation(self, is_cancelled: Arc<AtomicBool>) -> Self {
        Self { is_cancelled, ..self }
    }

    /// The output directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The number of shards.
    pub fn shard_count(&self) -> u32 {
        self.record.shards
    }

    /// The number of frames in one shard, or in all.
    pub fn frames(&self, shard: Option<u32>) -> u64 {
        let count_frames = |shard| self.grid.plan().count_trials(self.chunk_range(shard));
        shard.map_or(self.grid.frames(), count_frames)
    }

    /// Whether the merged results have been published.
    pub fn is_finished(&self) -> bool {
        self.dir.join(Manifest::FILE).exists()
    }

    /// Finishes every shard, and merges. `progress` receives each increase in finished frames.
    ///
    /// # Errors
    /// As [`Self::work`] and [`Self::merge`].
    pub fn complete(&self, progress: impl Fn(u64) + Sync) -> Result<Manifest, Error> {
        (0..self.shard_count()).try_for_each(|shard| self.compute_shard(shard, &progress))?;
        self.merge_shards(true)
    }

    fn from_record(
        dir: &Path,
        mut record: RunRecord,
        extensions: &Extensions,
    ) -> Result<Self, Error> {
        let impairments = extensions.impairments.iter().cloned();
        let mut grid = impairments.fold(Grid::new(&record.job.scenario)?, Grid::with_impairment);
        if let Task::Sweep(Sweep { model: Some(model), .. }) = &record.job.task {
            // The scenario's own seed is used only if the model was trained on the held-out one.
            grid = grid.with_held_out_seed();
            if grid.overlaps_training(model.parse(extensions)?.1.feature_config()?) {
                grid = grid.with_held_out_seed();
            }
        }
        record.job.scenario = grid.scenario().clone();
        let output: Box<dyn TaskOutput> = match &record.job.task {
            Task::Dataset { format } => Box::new(DatasetWriter::new(&grid, *format)?),
            Task::Sweep(sweep) => Box::new(Sweeper::new(&grid, sweep, extensions)?),
        };
        Ok(Self {
            dir: dir.to_owned(),
            record,
            grid,
            output,
            overwrite: Overwrite::default(),
            is_cancelled: Arc::default(),
        })
    }

    /// Waits for the run's lock; `None` once the run is finished.
    fn lock_run(&self, mode: LockMode) -> Result<Option<File>, Error> {
        if self.is_finished() {
            return Ok(None);
        }
        let lock = files::lock_existing(&RunRecord::path(&self.dir), mode);
        if self.is_finished() { Ok(None) } else { lock.map(Some) }
    }

    /// Checks that the results will replace no protected file.
    fn check_outputs(&self) -> Result<(), Error> {
        // An interrupted merge may have published some results, which the next one verifies.
        if self.staging_path(Manifest::FILE).exists() {
            return Ok(());
        }
        let check = |name| self.overwrite.check(&self.dir.join(name), &|_| Ok(false));
        self.output.file_names().into_iter().try_for_each(check)
    }

    fn work_directory(&self) -> PathBuf {
        self.dir.join(WORK_DIRECTORY)
    }

    fn staging_path(&self, name: &str) -> PathBuf {
        self.work_directory().join(format!("all.{name}.part"))
    }

    fn require_space(&self, frame_count: u64) -> Result<(), Error> {
        files::require_space(&self.dir, frame_count.saturating_mul(self.output.bytes_per_frame()))
    }
}
