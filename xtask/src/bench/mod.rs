//! `cargo xtask bench`: the product and its peers on the same work, in one run.

mod captures;
mod commands;
mod context;
mod frames;
mod inputs;
mod keyed;
mod learning;
mod peers;
mod row;
mod scaling;
mod simulation;
mod standards;
mod statistics;
mod table;
mod timer;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use context::{Bench, Timing, get_cache_directory};
use peers::Peers;
use row::{Baseline, Row};
use table::Line;

/// The task's options.
#[derive(clap::Args)]
pub struct Args {
    /// The rows to run [default: all]
    #[arg(value_name = "ROW", value_parser = build_row_name_parser())]
    rows: Vec<String>,
    /// Run the peers with this Python, and install nothing into it
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    /// Time the product alone
    #[arg(long, conflicts_with = "python")]
    no_peers: bool,
    /// Time this `mimoscope` executable in the rows that run commands [default: build it]
    #[arg(long, value_name = "PROGRAM")]
    program: Option<PathBuf>,
    /// An executable of the first release [default: build it from the repository]
    #[arg(long, value_name = "PROGRAM", conflicts_with = "no_peers")]
    release_program: Option<PathBuf>,
}

const ROW_GROUPS: [&[Row]; 7] = [
    frames::ROWS,
    captures::ROWS,
    keyed::ROWS,
    standards::ROWS,
    simulation::ROWS,
    statistics::ROWS,
    learning::ROWS,
];
const SCALING: &str = "threads";

/// Prints the tables as Markdown on standard output, and progress on standard error.
pub fn run(args: &Args) -> Result<()> {
    let is_selected = |name: &str| args.rows.is_empty() || args.rows.iter().any(|row| row == name);
    let mut peers = Peers::new(args.python.as_deref(), args.release_program.as_deref())?;
    let program =
        std::path::absolute(args.program.clone().map_or_else(crate::program::build, Ok)?)?;
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;

    let mut lines = Vec::new();
    for row in list_rows().filter(|row| is_selected(row.name)) {
        let peers = (!args.no_peers).then_some(&mut peers);
        lines.extend(measure_row(row, &Bench::new(&program)?, peers).context(row.name)?);
    }
    let speedups = is_selected(SCALING).then(|| scaling::measure(&Bench::new(&program)?));
    table::print_results(&lines, &speedups.transpose()?.unwrap_or_default(), &peers.notes());
    ensure!(lines.iter().all(Line::checks_agree), "the product and a peer gave different results");
    Ok(())
}

fn measure_row(row: &'static Row, bench: &Bench, peers: Option<&mut Peers>) -> Result<Vec<Line>> {
    eprintln!("{}: mimoscope", row.name);
    let own_timing = (row.measure)(bench)?;
    let mut lines = Vec::new();
    if let Some(peers) = peers {
        for baseline in row.baselines {
            eprintln!("{}: {}", row.name, baseline.name());
            let peer_timing = match *baseline {
                Baseline::Script(peer, task) => peers.run(peer, task, bench)?,
                Baseline::Release => match peers.get_release_program() {
                    Some(program) => Some((row.measure)(&Bench::new(program)?)?),
                    None => None,
                },
                Baseline::Own(_, measure) => Some(measure(&Bench::new(&bench.program)?)?),
            };
            lines.extend(peer_timing.map(|peer_timing| Line {
                row,
                own_timing,
                baseline_timing: Some((baseline, peer_timing)),
            }));
        }
    }
    if lines.is_empty() {
        lines.push(Line { row, own_timing, baseline_timing: None });
    }
    Ok(lines)
}

fn build_row_name_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(list_rows().map(|row| row.name).chain([SCALING]))
}

fn list_rows() -> impl Iterator<Item = &'static Row> {
    ROW_GROUPS.into_iter().flatten()
}
