//! `cargo xtask dataset`: the first half of an experiment, whose second is `evaluate`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use mimo_experiments::{Format, Job, Run, Scenario, Task};

/// The task's options.
#[derive(clap::Args)]
pub struct Args {
    /// A scenario file, or the name of one in data/
    #[arg(default_value = "relay-paper")]
    scenario: PathBuf,
    /// Where to write [default: target/datasets/NAME]
    #[arg(long)]
    out: Option<PathBuf>,
}

impl Args {
    /// Simulates the scenario unless that is done already, and returns the dataset's directory.
    pub fn build(&self) -> Result<PathBuf> {
        let bundled =
            crate::resolve_workspace_path("data").join(self.scenario.with_extension("toml"));
        let path = if self.scenario.is_file() { &self.scenario } else { &bundled };
        let job =
            Job { scenario: Scenario::read(path)?, task: Task::Dataset { format: Format::Npy } };
        let name = path.file_stem().context("the scenario has no name")?;
        let directory = self
            .out
            .clone()
            .unwrap_or_else(|| crate::resolve_workspace_path("target/datasets").join(name));
        let run = Run::start(&directory, &job, None)?;
        let bar = ProgressBar::new(run.frames(None));
        let manifest = run.complete(|frames| bar.inc(frames))?;
        bar.finish_and_clear();
        println!("{}: {} frames", directory.display(), manifest.frames);
        Ok(directory)
    }
}
