//! `mimoscope merge`.

use std::path::PathBuf;

use mimo_experiments::Run;

use crate::output::select_overwrite;

#[derive(clap::Args)]
pub struct Args {
    /// The directory that the shards were written to
    dir: PathBuf,
    #[arg(from_global)]
    force: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let run = Run::open(&args.dir)?.with_overwrite(select_overwrite(args.force));
    let was_finished = run.is_finished();
    Ok(crate::batch::print_summary(&args.dir, &run.merge()?, was_finished)?)
}
