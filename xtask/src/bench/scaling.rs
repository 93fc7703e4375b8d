//! Each batch command on one thread and on two.

use std::fs;

use anyhow::Result;

use super::Bench;

/// Runs on one and two threads alternate, so that a transient slowdown affects both.
const REPETITIONS: usize = 3;

pub struct Speedup {
    pub work: &'static str,
    /// On one thread, and on two.
    pub seconds: [f64; 2],
}

const COMMANDS: [(&str, &str); 6] = [
    ("`simulate`, 10,000 relay frames", "simulate large.toml --out out"),
    ("`sweep`, 1,000 frames", "sweep small.toml --out out"),
    ("`identify`, 1,000 frames", "identify small/iq.npy --sps 1 --json"),
    ("`features`, joint, 1,000 frames", "features small --features joint --out out/table.csv"),
    ("`train`, boosted, 20,000 × 10", "train train.csv --backend boosted --out out/model.json"),
    ("`evaluate`, committee, 20,000 × 10", "evaluate train.csv --backend committee"),
];

pub fn measure(bench: &Bench) -> Result<Vec<Speedup>> {
    fs::write(bench.path("large.toml"), "frames = 2000\nsnr_db = 10")?;
    fs::write(bench.path("small.toml"), "frames = 200\nsnr_db = 10")?;
    bench.run_command("simulate small.toml --out small", 2)?;
    bench.write_tables()?;
    let time = |(work, line)| {
        eprintln!("threads: {line}");
        let mut seconds = [f64::INFINITY; 2];
        for _ in 0..REPETITIONS {
            for (min_seconds, threads) in seconds.iter_mut().zip(1..) {
                *min_seconds = min_seconds.min(bench.time_commands(&[line], threads)?.0);
            }
        }
        Ok(Speedup { work, seconds })
    };
    COMMANDS.into_iter().map(time).collect()
}
