//! Running whole commands, start-up and files included.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Bench;
use super::timer::measure_min_time_with_setup;

/// The directory for a command's results, which is emptied before each timed run.
pub const OUTPUT_DIRECTORY: &str = "out";

impl Bench {
    /// Runs the program with the space-separated arguments in `line`, and returns standard output.
    pub fn run_command(&self, line: &str, threads: usize) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.directory).args(line.split(' '));
        let output = command.arg(format!("--threads={threads}")).output()?;
        ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    /// The minimum time to run `lines` in sequence, and the last one's output.
    pub fn time_commands(&self, lines: &[&str], threads: usize) -> Result<(f64, Vec<u8>)> {
        let out = self.path(OUTPUT_DIRECTORY);
        fs::create_dir_all(&out)?;
        measure_min_time_with_setup(
            || Ok(fs::remove_dir_all(&out).and_then(|()| fs::create_dir(&out))?),
            || lines.iter().try_fold(Vec::new(), |_, line| self.run_command(line, threads)),
        )
    }

    /// The minimum time of `identify ARGUMENTS --json` on one thread, and its answers.
    pub fn time_identify(&self, arguments: &str) -> Result<(f64, Vec<Value>)> {
        let (seconds, output) =
            self.time_commands(&[&format!("identify {arguments} --json")], 1)?;
        let answers = serde_json::Deserializer::from_slice(&output).into_iter();
        Ok((seconds, answers.collect::<Result<_, _>>()?))
    }
}
