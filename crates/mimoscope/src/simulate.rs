//! `mimoscope simulate`.

use mimo_experiments::{Format, Task};

use crate::batch::BatchArgs;

#[derive(clap::Args)]
pub struct Args {
    /// How to store the samples [default: npy, or as the manifest says]
    #[arg(long, value_enum)]
    format: Option<FormatArg>,
    #[command(flatten)]
    batch: BatchArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatArg {
    Npy,
    Sigmf,
}

pub fn run(args: &Args, threads: Option<usize>) -> anyhow::Result<()> {
    args.batch.run(threads, |manifest_task| {
        let format = match (args.format, manifest_task) {
            (Some(FormatArg::Sigmf), _) => Format::Sigmf,
            (None, Some(&Task::Dataset { format })) => format,
            _ => Format::Npy,
        };
        Task::Dataset { format }
    })
}
