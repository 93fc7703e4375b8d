//! `mimoscope resume`.

use std::path::PathBuf;

use mimo_experiments::Run;

use crate::output::select_overwrite;

#[derive(clap::Args)]
pub struct Args {
    /// The directory of an unfinished `simulate` or `sweep`
    dir: PathBuf,
    /// Do only this shard, and no merge
    #[arg(long, value_name = "I")]
    shard: Option<u32>,
    #[arg(from_global)]
    force: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let run = Run::open(&args.dir)?.with_overwrite(select_overwrite(args.force));
    crate::batch::execute_run(&run, args.shard).map(drop)
}
