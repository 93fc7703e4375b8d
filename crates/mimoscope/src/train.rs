//! `mimoscope train`.

use std::path::PathBuf;

use anyhow::Context;
use mimo_experiments::save_model;
use mimo_identify::Model;
use modclass_ml::Backends;

use crate::data::{DataArgs, LearnerArgs};
use crate::output::{OutputFile, OutputKind};
use crate::terminal::write_stdout_line;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The model file to write
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// boosted, committee, adaboost, c45, mlp, linfa, smartcore, or smartcore:knn, :svm, :logistic,
    /// :naive-bayes or :forest
    #[arg(long, value_name = "NAME", default_value = "boosted")]
    backend: String,
    #[command(flatten)]
    learner: LearnerArgs,
    #[arg(from_global)]
    force: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let backends = args.learner.configure_backends(&Backends::default(), &[&args.backend])?;
    let learner = args.learner.build_learner(&*backends[0], &args.data);
    let output = OutputFile::new(&args.out, OutputKind::Model, args.force);
    args.data.check_output(&output)?;
    let table = args.data.load_table(args.data.open()?)?;
    let model = Model::train(&learner, &table.data, table.feature_config.as_ref());
    let model = model.with_context(|| args.data.name())?;
    output.check()?;
    save_model(&model, &args.out)?;
    Ok(write_stdout_line(format_args!(
        "{}: {} on {} rows of {} features; classes {}",
        args.out.display(),
        learner.backend.name(),
        table.data.labels().len(),
        table.data.features().len(),
        table.data.classes().join(", "),
    ))?)
}
