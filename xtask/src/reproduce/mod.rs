//! `cargo xtask reproduce`: each part runs its experiments and returns a section of the report.

mod antenna;
mod findings;
mod joint;
mod learning;
mod output;
mod relay;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use findings::Section;

/// The task's options.
/// Where the claims that are not a paper's are made.
const OWN_CLAIM_SOURCE: &str = "mimoscope";

#[derive(clap::Args)]
pub struct Args {
    /// A small run with wide intervals, for CI
    #[arg(long, conflicts_with = "full")]
    quick: bool,
    /// A long run with narrow intervals
    #[arg(long)]
    full: bool,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// The seed of all random draws
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Where to write [default: target/reproduce]
    #[arg(long)]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The relay paper's Tables 3 to 6 and Figs. 4 and 5
    Relay,
    /// Joint identification beside the relay paper's method
    Joint,
    /// The antenna paper's Figs. 3 to 10
    Antenna,
}

impl Part {
    fn build_section(self, run: &Run) -> Result<Section> {
        match self {
            Self::Relay => relay::build_section(run),
            Self::Joint => joint::build_section(run),
            Self::Antenna => antenna::build_section(run),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum RunSize {
    Quick,
    Default,
    Full,
}

/// The settings that every part shares.
struct Run {
    run_size: RunSize,
    seed: u32,
    started: Instant,
}

impl Run {
    /// The one of three values that corresponds to this run's size.
    fn select_size<T>(&self, quick: T, default: T, full: T) -> T {
        match self.run_size {
            RunSize::Quick => quick,
            RunSize::Default => default,
            RunSize::Full => full,
        }
    }

    /// The seed of one experiment. Experiments with different numbers share no frame.
    fn derive_seed(&self, experiment: u32) -> u64 {
        u64::from(self.seed) << 32 | u64::from(experiment)
    }

    /// Prints the elapsed time and the step that is starting.
    fn log_step(&self, label: impl std::fmt::Display) {
        eprintln!("{:5.0} s  {label}", self.started.elapsed().as_secs_f64());
    }
}

/// Runs the chosen parts, and writes `report.html`, `results.json` and the CSVs.
pub fn run(args: &Args) -> Result<()> {
    let run_size = match (args.quick, args.full) {
        (true, _) => RunSize::Quick,
        (_, true) => RunSize::Full,
        _ => RunSize::Default,
    };
    let directory =
        args.out.clone().unwrap_or_else(|| crate::resolve_workspace_path("target/reproduce"));
    let describe_write_error = || format!("cannot write to {}", directory.display());
    std::fs::create_dir_all(&directory).with_context(describe_write_error)?;

    let run = Run { run_size, seed: args.seed, started: Instant::now() };
    let is_selected = |part: &&Part| args.only.is_empty() || args.only.contains(part);
    let parts = Part::value_variants().iter().filter(is_selected);
    let sections = parts.map(|part| part.build_section(&run)).collect::<Result<Vec<_>>>()?;
    let report =
        output::write_report(&directory, &run, &sections).with_context(describe_write_error)?;
    run.log_step("done");
    for claim in sections.iter().flat_map(|section| &section.claims) {
        println!("{:<14}{}: {}", claim.verdict.description(), claim.source, claim.statement);
        claim.measured.iter().for_each(|measured| println!("{:16}{measured}", ""));
    }
    println!("\nOpen {}", report.display());
    Ok(())
}
