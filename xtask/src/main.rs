//! Reproduces the papers, checks recordings and runs the benchmarks.

mod bench;
mod dataset;
mod evaluate;
mod program;
mod recordings;
mod reproduce;

use std::path::{Path, PathBuf};

use clap::Parser;

/// Project tasks, run as `cargo xtask TASK`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Repeat both papers' experiments, and write a report
    Reproduce(reproduce::Args),
    /// Simulate a scenario into a dataset
    Dataset(dataset::Args),
    /// Compare the classifiers on a scenario's dataset
    Evaluate(evaluate::Args),
    /// Identify the recordings that DIR/index.json lists, and check each answer
    Recordings(recordings::Args),
    /// Time the product beside its peers, and print the ratios
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Recordings(args) => recordings::run(&args),
        Task::Reproduce(args) => reproduce::run(&args),
        Task::Dataset(args) => args.build().map(drop),
        Task::Evaluate(args) => evaluate::run(&args),
    }
}

/// A path under the workspace's root, wherever the task was started.
fn resolve_workspace_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}
