//! `mimoscope sweep`.

use std::path::PathBuf;

use mimo_core::Modulation;
use mimo_experiments::{ModelFile, Sweep, Task};
use mimo_identify::Method;

use crate::batch::BatchArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    batch: BatchArgs,
    /// The candidates [default: the scenario's modulations]
    #[arg(long, value_delimiter = ',', value_name = "A,B,...")]
    modulations: Option<Vec<Modulation>>,
    /// Score this trained model instead of the likelihood classifier
    #[arg(long, value_name = "FILE", conflicts_with_all = ["modulations", "method"])]
    model: Option<PathBuf>,
    /// Score this antenna detector: bayes, glrt, glrt-gaussian, ml, mdl, correlation,
    /// correlation-no-delay or hml
    #[arg(long, value_name = "NAME")]
    method: Option<Method>,
    /// A GLRT's false-alarm probability [default: 0.01]
    #[arg(long, value_name = "ALPHA", requires = "method")]
    pfa: Option<f64>,
    /// The maximum number of antennas to count from pilots [default: the number of sequences, at most 8]
    #[arg(long, value_name = "N")]
    max_tx: Option<usize>,
    /// Give the antenna detector each point's true noise variance
    #[arg(long)]
    known_noise: bool,
}

pub fn run(args: &Args, threads: Option<usize>) -> anyhow::Result<()> {
    let sweep = Sweep {
        candidates: args.modulations.clone(),
        model: args.model.as_deref().map(ModelFile::read).transpose()?,
        method: args.method,
        pfa: args.pfa,
        max_tx: args.max_tx,
        known_noise: args.known_noise,
    };
    args.batch.run(threads, |manifest_task| match manifest_task {
        Some(task @ Task::Sweep(_)) if sweep == Sweep::default() => task.clone(),
        _ => Task::Sweep(sweep),
    })
}
