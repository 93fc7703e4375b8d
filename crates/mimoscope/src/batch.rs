//! What `simulate`, `sweep`, `resume` and `merge` have in common: a run's directory and shards.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::OnceLock;

use mimo_experiments::{Error, Job, Manifest, Run, Scenario, Slurm, Task};

use crate::failure::usage_error;
use crate::output::select_overwrite;
use crate::progress;
use crate::terminal::write_stdout_line;

/// The command that runs this program, where that is not the process's executable.
pub static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

#[derive(clap::Args)]
pub struct BatchArgs {
    /// A scenario file, or the manifest.json of results to reproduce
    scenario: PathBuf,
    /// The directory for the results; an unfinished run there is resumed
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Do only shard I of N, counting from 0; `merge` joins them
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Submit N shards as a Slurm job array, and their merge; with %M, at most M run at once
    #[arg(long, value_name = "N[%M]", conflicts_with = "shard")]
    slurm: Option<JobArray>,
    /// Options for sbatch, such as `-- --partition=short --time=30`
    #[arg(last = true, requires = "slurm", value_name = "SBATCH_OPTIONS")]
    sbatch: Vec<OsString>,
    #[arg(from_global)]
    force: bool,
}

#[derive(Clone, Copy)]
struct Shard {
    index: u32,
    total: u32,
}

#[derive(Clone, Copy)]
struct JobArray {
    shard_count: u32,
    max_running: Option<NonZeroU32>,
}

impl BatchArgs {
    /// Runs the scenario. `task` gets the task of the manifest, if that is what was given.
    pub fn run(
        &self,
        threads: Option<usize>,
        task: impl FnOnce(Option<&Task>) -> Task,
    ) -> anyhow::Result<()> {
        let slurm = self.build_slurm(threads)?;
        let is_manifest = self.scenario.extension().is_some_and(|e| e.eq_ignore_ascii_case("json"));
        let original = is_manifest.then(|| Manifest::read(&self.scenario)).transpose()?;
        let scenario = match &original {
            Some(manifest) => manifest.job.scenario.clone(),
            None => Scenario::read(&self.scenario)?,
        };
        let job = Job { scenario, task: task(original.as_ref().map(|m| &m.job.task)) };
        let shards =
            self.slurm.map(|array| array.shard_count).or(self.shard.map(|shard| shard.total));
        let run = Run::start_with_overwrite(&self.out, &job, shards, select_overwrite(self.force));
        let run = run.map_err(|error| match error {
            Error::Scenario(cause) => Error::ScenarioFile { path: self.scenario.clone(), cause },
            other => other,
        })?;
        match slurm {
            Some(slurm) if !run.is_finished() => submit_run(&slurm, &run),
            _ => {
                let produced = execute_run(&run, self.shard.map(|shard| shard.index))?;
                original
                    .zip(produced)
                    .inspect(|(original, produced)| warn_if_different(original, produced));
                Ok(())
            }
        }
    }

    fn build_slurm(&self, threads: Option<usize>) -> anyhow::Result<Option<Slurm>> {
        let is_reserved = |option: &&OsString| {
            let option = option.to_string_lossy();
            ["-a", "--array", "--wrap"].iter().any(|name| option.starts_with(name))
        };
        if let Some(option) = self.sbatch.iter().find(is_reserved) {
            return Err(usage_error(format!(
                "--slurm sets sbatch's {} itself; to throttle, use --slurm N%M",
                option.display()
            )));
        }
        let cpus = threads.map(|threads| format!("--cpus-per-task={threads}").into());
        let options = cpus.into_iter().chain(self.sbatch.clone()).collect();
        let Some(JobArray { max_running, .. }) = self.slurm else { return Ok(None) };
        let program = PROGRAM.get().cloned().map_or_else(std::env::current_exe, Ok)?;
        Ok(Some(Slurm { program, options, max_running }))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        match numbers {
            Some((index, total)) if index < total && total <= Run::MAX_SHARDS => {
                Ok(Self { index, total })
            }
            _ => {
                Err(format!("write I/N, with I from 0 to N − 1 and N at most {}", Run::MAX_SHARDS))
            }
        }
    }
}

impl FromStr for JobArray {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (count, limit) = text.split_once('%').map_or((text, None), |(n, m)| (n, Some(m)));
        match (count.parse(), limit.map(str::parse).transpose()) {
            (Ok(shard_count @ 1..=Run::MAX_SHARDS), Ok(max_running)) => {
                Ok(Self { shard_count, max_running })
            }
            _ => Err(format!("write N or N%M, with N from 1 to {} and M from 1", Run::MAX_SHARDS)),
        }
    }
}

/// Finishes one shard, or else the whole run, whose manifest it then returns.
pub fn execute_run(run: &Run, shard: Option<u32>) -> anyhow::Result<Option<Manifest>> {
    let (was_finished, bar) =
        (run.is_finished(), progress::create_bar("frames", run.frames(shard)));
    let advance = |frames| bar.inc(frames);
    if let Some(shard) = shard.filter(|_| !was_finished) {
        run.work(shard, advance)?;
        bar.finish_and_clear();
        write_stdout_line(format!(
            "{}: shard {shard} of {} is done",
            run.dir().display(),
            run.shard_count()
        ))?;
        return Ok(None);
    }
    let manifest = run.complete(advance)?;
    bar.finish_and_clear();
    print_summary(run.dir(), &manifest, was_finished)?;
    Ok(Some(manifest))
}

pub fn print_summary(dir: &Path, manifest: &Manifest, was_finished: bool) -> io::Result<()> {
    let files: Vec<&str> = manifest.files.keys().map(String::as_str).collect();
    let state = if was_finished { " (finished already, and intact)" } else { "" };
    write_stdout_line(format!(
        "{}: {} frames in {}{state}",
        dir.display(),
        manifest.frames,
        files.join(", ")
    ))
}

fn submit_run(slurm: &Slurm, run: &Run) -> anyhow::Result<()> {
    let submission = slurm.submit(run)?;
    match submission.array {
        Some((job, shards)) => {
            write_stdout_line(format!("job {job}: shards {shards} of {}", run.shard_count()))?
        }
        None => write_stdout_line("no shard is missing")?,
    }
    if submission.in_progress > 0 {
        write_stdout_line(format!(
            "still queued or running: {} of {} shards",
            submission.in_progress,
            run.shard_count()
        ))?;
    }
    if let Some(job) = submission.merge {
        write_stdout_line(format!("job {job}: merge into {}", run.dir().display()))?;
    }
    Ok(())
}

/// A copy made from a manifest should match it; another release may simulate differently.
fn warn_if_different(original: &Manifest, produced: &Manifest) {
    if original.job == produced.job && original.files != produced.files {
        tracing::warn!("the files differ from those that {} recorded", original.generator);
    }
}
