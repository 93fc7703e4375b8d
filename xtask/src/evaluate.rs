//! `cargo xtask evaluate`: the second half of an experiment, whose first is `dataset`.

use anyhow::Result;
use indicatif::ProgressBar;
use mimo_experiments::{Dataset, Frames, build_default_learner};
use mimo_identify::{FeatureSet, Target};
use modclass_ml::{Backends, cross_validate};

/// The task's options.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    dataset: crate::dataset::Args,
    /// paper, joint or power
    #[arg(long, default_value = "paper")]
    features: FeatureSet,
    /// The backends to compare
    #[arg(long, value_delimiter = ',', default_value = "committee,adaboost,c45,mlp,boosted")]
    backend: Vec<String>,
    /// Folds of the cross-validation
    #[arg(long, default_value_t = 10)]
    folds: usize,
}

/// Cross-validates each backend on the scenario's dataset, which is simulated if it is missing.
pub fn run(args: &Args) -> Result<()> {
    let all = Backends::default();
    let backends = args.backend.iter().map(|name| all.get(name)).collect::<Result<Vec<_>, _>>()?;
    let dataset = Dataset::open(&args.dataset.build()?)?;
    let frames = Frames::Stored(&dataset);
    let bar = ProgressBar::new(frames.count());
    let table =
        frames.table(&frames.feature_config(args.features, Target::Modulation)?, || bar.inc(1))?;
    bar.finish_and_clear();
    for backend in backends {
        let evaluation = cross_validate(
            &build_default_learner(backend, args.features),
            &table.data,
            args.folds,
        )?;
        println!("\n{}: {}", backend.name(), evaluation.summary(table.data.classes()));
    }
    Ok(())
}
