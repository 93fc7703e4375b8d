//! `mimoscope features`.

use std::path::PathBuf;

use mimo_experiments::TableFormat;

use crate::data::DataArgs;
use crate::failure::usage_error;
use crate::output::{OutputFile, OutputKind};
use crate::terminal::write_stdout_line;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The table to write: .csv, .arff or .npy
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(from_global)]
    force: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let out = args.out.display();
    let format = TableFormat::from_path(&args.out)
        .ok_or_else(|| usage_error(format!("--out {out} must end in .csv, .arff or .npy")))?;
    let output = OutputFile::new(&args.out, OutputKind::Table(format), args.force);
    args.data.check_output(&output)?;
    let table = args.data.load_table(args.data.open()?)?;
    output.check()?;
    table.write(&args.out, format)?;
    let (row_count, feature_count) = (table.data.labels().len(), table.data.features().len());
    let classes = table.data.classes().join(", ");
    Ok(write_stdout_line(format_args!(
        "{out}: {row_count} rows of {feature_count} features; classes {classes}"
    ))?)
}
