//! The command line of mimoscope: arguments and presentation only.
//!
//! Each subcommand is a module with an `Args` struct and a `run` function.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

mod batch;
mod data;
mod evaluate;
mod failure;
mod features;
pub mod identify;
mod logging;
mod merge;
mod output;
mod progress;
mod resume;
mod signals;
mod simulate;
mod sweep;
mod terminal;
mod train;

/// Tells how many antennas are transmitting, and with which modulation.
#[derive(Parser)]
#[command(name = "mimoscope", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Worker threads [default: one per core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Replace an output file that is not an earlier output of the same kind
    #[arg(long, global = true)]
    force: bool,
    /// Log each decision to standard error; -vv and RUST_LOG for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Tell what is transmitting in recordings
    Identify(Box<identify::Args>),
    /// Simulate a scenario's frames into a labelled dataset
    Simulate(simulate::Args),
    /// Measure a receiver's accuracy over a scenario's grid, storing no samples
    Sweep(sweep::Args),
    /// Finish an interrupted `simulate` or `sweep`
    Resume(resume::Args),
    /// Join the shards that `--shard I/N` wrote
    Merge(merge::Args),
    /// Write the features of labelled frames as a table
    Features(features::Args),
    /// Fit a classifier, and save it for `identify --model`
    Train(train::Args),
    /// Compare classifiers by cross-validation, or test a saved one
    Evaluate(evaluate::Args),
}

/// Runs the process's command line. Any verdict exits with 0, bad input with 1, bad usage with 2.
pub fn run() -> ExitCode {
    execute(Cli::parse()).into()
}

/// As [`run`], inside an interpreter. `program` is the script that Slurm jobs must start.
pub fn run_as(program: PathBuf, arguments: Vec<OsString>) -> u8 {
    batch::PROGRAM.get_or_init(|| program);
    execute(Cli::parse_from(["mimoscope".into()].into_iter().chain(arguments)))
}

/// Checks that a model may be written to `path`, as `train` does.
///
/// # Errors
/// If `path` is not writable, or holds a file that is not a model and `force` is false.
pub fn check_model_output(path: &Path, force: bool) -> anyhow::Result<()> {
    output::OutputFile::new(path, output::OutputKind::Model, force).check()
}

fn execute(cli: Cli) -> u8 {
    dispatch(cli).map_or_else(|error| failure::report_failure(&error), |()| 0)
}

fn dispatch(cli: Cli) -> anyhow::Result<()> {
    logging::install_subscriber(cli.verbose)?;
    #[cfg(unix)]
    signals::install_handler()?;
    let threads = cli.threads.map(NonZeroUsize::get);
    if let Some(threads) = threads {
        // The main thread works too, so that `--threads 1` starts no other worker.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.use_current_thread().build_global()?;
    }
    match cli.command {
        Command::Identify(args) => identify::run(&args),
        Command::Simulate(args) => simulate::run(&args, threads),
        Command::Sweep(args) => sweep::run(&args, threads),
        Command::Resume(args) => resume::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Features(args) => features::run(&args),
        Command::Train(args) => train::run(&args),
        Command::Evaluate(args) => evaluate::run(&args),
    }
}
