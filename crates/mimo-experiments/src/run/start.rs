//! Creating a run's directory, joining the run in it, or replacing that run.

use std::fs;
use std::path::Path;

use iq_io::AtomicFile;

use super::Run;
use super::record::RunRecord;
use crate::axes::Axes;
use crate::error::{Error, WithPath};
use crate::manifest::PLAN_FILE;
use crate::{Extensions, Job, Manifest, ModelFile, Overwrite, Scenario, Sweep, Task, files};

impl Run {
    /// Starts `job` in `dir`, or joins the same job there. Other results are never overwritten.
    ///
    /// With `shards` as `None`, a new run has one shard and an earlier run keeps its count.
    ///
    /// # Errors
    /// If the job is invalid, the disk is too small, or `dir` contains another run or a file with
    /// the name of a result.
    pub fn start(dir: &Path, job: &Job, shards: Option<u32>) -> Result<Self, Error> {
        Self::start_with_overwrite(dir, job, shards, Overwrite::default())
    }

    /// As [`Self::start`]. With [`Overwrite::Always`], a different or corrupt run in `dir` is
    /// removed first, and the results replace any files of their names.
    ///
    /// # Errors
    /// As [`Self::start`], and if another process is working on the run to remove.
    pub fn start_with_overwrite(
        dir: &Path,
        job: &Job,
        shards: Option<u32>,
        overwrite: Overwrite,
    ) -> Result<Self, Error> {
        Self::start_with_extensions(dir, job, shards, overwrite, &Extensions::default())
    }

    /// As [`Self::start_with_overwrite`], with a user's own code. Every process that works on the
    /// run or merges it starts it this way.
    ///
    /// # Errors
    /// As [`Self::start_with_overwrite`].
    pub fn start_with_extensions(
        dir: &Path,
        job: &Job,
        shards: Option<u32>,
        overwrite: Overwrite,
        extensions: &Extensions,
    ) -> Result<Self, Error> {
        if let Some(count) = shards.filter(|count| !(1..=Self::MAX_SHARDS).contains(count)) {
            let message = format!("can hold 1 to {} shards, got {count}", Self::MAX_SHARDS);
            return Err(Error::invalid_directory(dir, message));
        }
        let record = RunRecord::new(job.clone(), extensions.list_names(), shards.unwrap_or(1));
        let mut run = Self::from_record(dir, record, extensions)?.with_overwrite(overwrite);
        if overwrite == Overwrite::Always {
            run.remove_conflicting_results()?;
            run.remove_conflicting_shards(shards)?;
        }
        if !run.is_started() {
            run.create_work_directory()?;
        }
        let existing = RunRecord::find(dir)?;
        let is_finished = run.is_finished();
        if let Some(message) = run.find_conflict(&existing, shards.filter(|_| !is_finished)) {
            return Err(Error::ConflictingRun { dir: dir.to_owned(), message });
        }
        if !is_finished {
            run.record = existing;
        }
        Ok(run)
    }

    /// Removes the work directory if no process holds the run's lock, and `may_remove` accepts the
    /// directory under that lock. Returns whether it did.
    pub(super) fn try_remove_shards(&self, may_remove: impl Fn() -> bool) -> Result<bool, Error> {
        let lock = files::try_lock_existing(&RunRecord::path(&self.dir))?;
        if lock.is_none() || !may_remove() {
            return Ok(false);
        }
        // On NFS an open file would keep its directory from being removed.
        drop(lock);
        fs::remove_dir_all(self.work_directory()).with_path(&self.work_directory()).map(|()| true)
    }

    /// A merge publishes the manifest before it removes the work directory, hence this order.
    fn is_started(&self) -> bool {
        self.work_directory().exists() || self.is_finished()
    }

    /// Creates the work directory atomically, so that of concurrent processes the first succeeds
    /// and the others join it.
    fn create_work_directory(&self) -> Result<(), Error> {
        let plan = files::to_json(&self.record);
        let mut contents = vec![(PLAN_FILE, &plan[..])];
        if let Task::Sweep(Sweep { model: Some(model), .. }) = &self.record.job.task {
            contents.push((ModelFile::NAME, &model.json));
        }
        let create = || {
            fs::create_dir_all(&self.dir).with_path(&self.dir)?;
            self.check_outputs()?;
            self.require_space(self.frames(Some(0)))?;
            AtomicFile::create_directory(&self.work_directory(), &contents).with_path(&self.dir)
        };
        match create() {
            Err(error) if !self.is_started() => Err(error),
            // Another process has started and finished the run since `is_started` was tested.
            Ok(()) if self.is_finished() => files::remove_directory(&self.work_directory()),
            _ => Ok(()),
        }
    }

    /// Why this run cannot join `existing`, if it cannot.
    fn find_conflict(&self, existing: &RunRecord, shards: Option<u32>) -> Option<String> {
        if !self.has_job(&existing.job, &existing.extensions) {
            return Some("holds the results of a different plan".into());
        }
        let requested = shards.filter(|&shards| shards != existing.shards)?;
        Some(format!("was started with {} shards, not {requested}", existing.shards))
    }

    fn has_job(&self, job: &Job, extensions: &[String]) -> bool {
        // An earlier release's manifest omits the keys that have been added since.
        let link = Axes::new(&job.scenario.link).map(|axes| axes.to_table());
        let scenario = link.map(|link| Scenario { link, ..job.scenario.clone() });
        job.task == self.record.job.task
            && extensions == self.record.extensions
            && scenario.is_ok_and(|s| s == *self.grid.scenario())
    }

    /// Removes a manifest and the files that it lists, unless they are this job's and intact.
    fn remove_conflicting_results(&self) -> Result<(), Error> {
        if !self.is_finished() {
            return Ok(());
        }
        let path = self.dir.join(Manifest::FILE);
        let manifest = Manifest::read(&path).ok();
        if manifest
            .as_ref()
            .is_some_and(|m| self.has_job(&m.job, &m.extensions) && m.verify(&self.dir).is_ok())
        {
            return Ok(());
        }
        self.require_space(self.frames(Some(0)))?;
        let mut names = manifest.iter().flat_map(|manifest| manifest.files.keys());
        names.try_for_each(|name| files::remove_file(&self.dir.join(name)))?;
        files::remove_file(&path)
    }

    fn remove_conflicting_shards(&self, shards: Option<u32>) -> Result<(), Error> {
        let has_conflict = || {
            RunRecord::read(&self.dir).is_ok_and(|existing| {
                existing.generator != self.record.generator
                    || self.find_conflict(&existing, shards).is_some()
            })
        };
        if has_conflict() && !self.try_remove_shards(has_conflict)? && has_conflict() {
            let message = "holds a different plan, on which another process is working";
            return Err(Error::invalid_directory(&self.dir, message));
        }
        Ok(())
    }
}
