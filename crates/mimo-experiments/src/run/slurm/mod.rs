//! A run as a Slurm job array, with its merge as a dependent job.

mod client;
mod options;
mod stage;

use std::ffi::OsString;
use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::client::{QueuedTask, SubmittedJob};
use self::stage::Stage;
use super::Run;
use super::merge::format_ranges;
use super::record::RunRecord;
use crate::error::{Error, WithPath};
use crate::files::{self, LockMode};
use crate::manifest::PLAN_FILE;
use crate::{ModelFile, Overwrite};

/// How to submit a [`Run`].
#[derive(Clone, Debug)]
pub struct Slurm {
    /// The `mimoscope` program, at a path that every node sees.
    pub program: PathBuf,
    /// The user's `sbatch` options, for both the array and the merge.
    pub options: Vec<OsString>,
    /// The maximum number of shards of an array that run at once: Slurm's `%N`.
    pub max_running: Option<NonZeroU32>,
}

/// What a submission did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submission {
    /// The new array's job ID, and its shards in Slurm's notation, if any were missing.
    pub array: Option<(u64, String)>,
    /// The number of shards that earlier submissions still have queued or running.
    pub in_progress: usize,
    /// The job that will merge; `None` if the run is finished already.
    pub merge: Option<u64>,
}

/// The jobs submitted so far, kept in the work directory.
#[derive(Default, Serialize, Deserialize)]
struct Jobs {
    arrays: Vec<u64>,
    merge: Option<u64>,
    /// The cluster that `sbatch` named for them. Job IDs and dependencies are local to it.
    cluster: Option<String>,
}

const LOG_DIRECTORY: &str = "slurm";
const JOBS_FILE: &str = "slurm.json";
const LOCK_FILE: &str = "slurm.lock";

impl Slurm {
    /// Submits the shards that are neither done nor in the queue, and a merge to follow them.
    ///
    /// # Errors
    /// [`Error::Slurm`] if `sbatch` or `squeue` fails. A run with no job and no computed frame is
    /// then removed, so that the directory accepts another shard count.
    pub fn submit(&self, run: &Run) -> Result<Submission, Error> {
        let submission = self.submit_missing(run);
        if submission.is_err() && run.try_remove_shards(|| is_unused(run)).unwrap_or(false) {
            fs::remove_dir(run.dir().join(LOG_DIRECTORY)).ok();
        }
        submission
    }

    fn submit_missing(&self, run: &Run) -> Result<Submission, Error> {
        let Some(run_lock) = run.lock_run(LockMode::Shared)? else {
            return Ok(Submission::default());
        };
        run.check_outputs()?;
        let _submission_lock = files::create_lock(&run.work_directory().join(LOCK_FILE))?;
        // `sbatch --wait` returns only after the merge, which needs the run's lock.
        drop(run_lock);
        let jobs_path = run.work_directory().join(JOBS_FILE);
        let mut jobs = Jobs::read(&jobs_path)?;
        // The queue is read first: a shard that ends in between is then found done.
        let (merges, tasks): (Vec<_>, Vec<_>) =
            jobs.list_queued()?.into_iter().partition(|task| Some(task.job) == jobs.merge);
        let mut missing = run.find_missing_shards();
        missing.retain(|&shard| !tasks.iter().any(|task| task.index == Some(shard)));
        let mut submission =
            Submission { array: None, in_progress: tasks.len(), merge: jobs.merge };
        if missing.is_empty() && !merges.is_empty() {
            return Ok(submission);
        }
        jobs.arrays.retain(|&job| tasks.iter().any(|task| task.job == job));
        jobs.cluster.take_if(|_| jobs.arrays.is_empty());
        if !missing.is_empty() {
            let indices = format_ranges(&missing);
            let stage = Stage::Shards { indices: &indices, max_running: self.max_running };
            let job = self.submit_stage(run, stage, jobs.cluster.as_deref())?;
            jobs.arrays.push(job.id);
            (jobs.merge, jobs.cluster) = (None, job.cluster);
            submission.array = Some((job.id, indices));
            files::write_atomically(&jobs_path, &files::to_json(&jobs))?;
        }
        let job = self.submit_stage(run, Stage::Merge(&jobs.arrays), jobs.cluster.as_deref())?;
        (jobs.merge, jobs.cluster) = (Some(job.id), job.cluster);
        // The merge may have finished already, and removed the work directory.
        if !run.is_finished()
            && let Err(error) = files::write_atomically(&jobs_path, &files::to_json(&jobs))
            && !run.is_finished()
        {
            return Err(error);
        }
        Ok(Submission { merge: jobs.merge, ..submission })
    }

    fn submit_stage(
        &self,
        run: &Run,
        stage: Stage<'_>,
        cluster: Option<&str>,
    ) -> Result<SubmittedJob, Error> {
        let dir = std::path::absolute(run.dir()).with_path(run.dir())?;
        let log_directory = dir.join(LOG_DIRECTORY);
        fs::create_dir_all(&log_directory).with_path(&log_directory)?;
        let script = RunRecord::path(&dir).with_file_name(stage.script_name());
        let script_text = stage.format_script(run.overwrite == Overwrite::Always);
        files::write_synced(&script, script_text.as_bytes())?;

        let mut arguments = vec![format!("--job-name=mimoscope-{}", stage.name()).into()];
        arguments.extend(options::build_log_options(
            &log_directory,
            stage.name(),
            stage.id_pattern(),
        ));
        arguments.extend(self.options.iter().filter_map(|option| options::remove_quiet(option)));
        arguments.extend(cluster.map(|name| format!("--clusters={name}").into()));
        arguments.extend(stage.format_option().map(OsString::from));
        client::submit_job(&arguments, [&script, &self.program, &dir])
    }
}

/// Whether the work directory has neither a shard's files nor a record of a job.
fn is_unused(run: &Run) -> bool {
    let is_setup_file = |path: PathBuf| {
        [PLAN_FILE, ModelFile::NAME, LOCK_FILE].iter().any(|name| path.ends_with(name))
            || path.extension().is_some_and(|extension| extension == "sh")
    };
    fs::read_dir(run.work_directory())
        .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(|e| is_setup_file(e.path()))))
}

impl Jobs {
    fn read(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_slice(&fs::read(path).with_path(path)?)
            .map_err(|cause| Error::corrupt(path, cause))
    }

    /// The tasks of these jobs that are pending or running.
    fn list_queued(&self) -> Result<Vec<QueuedTask>, Error> {
        if self.arrays.is_empty() && self.merge.is_none() {
            return Ok(Vec::new());
        }
        let mut tasks = client::list_queue(self.cluster.as_deref())?;
        tasks.retain(|task| self.arrays.contains(&task.job) || self.merge == Some(task.job));
        Ok(tasks)
    }
}
