//! Runs `mimoscope identify` on each case of a directory's `index.json`, and checks the answers.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The maximum relative error of a symbol rate.
const RATE_TOLERANCE: f64 = 0.001;

#[derive(clap::Args)]
pub struct Args {
    /// The directory that holds `index.json`
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Run only the cases whose file's name contains one of these, such as `symbols/`
    only: Vec<String>,
    /// Check this executable instead of building one
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

/// One entry of `index.json`. Paths are relative to its directory.
#[derive(Deserialize)]
struct Case {
    file: String,
    #[serde(default)]
    args: Vec<String>,
    /// Fields of the answer. A null modulation means that naming any is wrong.
    expect: Map<String, Value>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let index = args.directory.join("index.json");
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&index)?)?);
    let mut cases: Vec<Case> = read().with_context(|| index.display().to_string())?;
    cases.retain(|case| {
        args.only.is_empty() || args.only.iter().any(|pattern| case.file.contains(pattern))
    });
    ensure!(!cases.is_empty(), "{}: no case to run", index.display());

    let program =
        std::path::absolute(args.program.clone().map_or_else(crate::program::build, Ok)?)?;
    let width = cases.iter().map(|case| case.file.len()).max().unwrap_or(0);
    let mut failure_count = 0;
    for case in &cases {
        let started = Instant::now();
        let outcome = run_identify(&program, &args.directory, case)
            .and_then(|answers| check_answers(case, &answers));
        failure_count += usize::from(outcome.is_err());
        let (mark, text) =
            outcome.map_or_else(|failure| ("MISS", format!("{failure:#}")), |text| ("ok", text));
        println!("{mark:4}  {:width$}  {:5} ms  {text}", case.file, started.elapsed().as_millis());
    }
    println!("{} of {} cases got their expected answer", cases.len() - failure_count, cases.len());
    ensure!(failure_count == 0, "{failure_count} cases failed");
    Ok(())
}

fn run_identify(program: &Path, directory: &Path, case: &Case) -> anyhow::Result<Vec<Value>> {
    let mut command = Command::new(program);
    let output = command
        .current_dir(directory)
        .args(["identify", "--json", &case.file])
        .args(&case.args)
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(lines.collect::<Result<_, _>>()?)
}

/// The longest signal of every frame must have the expected fields. Returns a summary of the
/// answer.
fn check_answers(case: &Case, answers: &[Value]) -> anyhow::Result<String> {
    let frames = answers.chunk_by(|a, b| a["frame"] == b["frame"]);
    let longest: Vec<&Value> = frames
        .filter_map(|frame| frame.iter().rev().max_by_key(|a| a["length"].as_u64()))
        .collect();
    let first = longest.first().context("no answer")?;
    let is_mismatch = |answer: &&&Value| {
        !case.expect.iter().all(|(field, value)| field_matches(answer, field, value))
    };
    let mismatches: Vec<_> = longest.iter().filter(is_mismatch).collect();
    let format_frame_count = |count| match longest.len() {
        1 => String::new(),
        all => format!(" ({count} of {all} frames)"),
    };
    if let Some(answer) = mismatches.first() {
        let expected = Value::from(case.expect.clone());
        anyhow::bail!(
            "{}; expected {expected}{}",
            summarise_answer(answer),
            format_frame_count(mismatches.len())
        );
    }
    Ok(summarise_answer(first) + &format_frame_count(longest.len()))
}

fn field_matches(answer: &Value, field: &str, expected: &Value) -> bool {
    match (field, answer[field].as_f64().zip(expected.as_f64())) {
        // Streams that differ in modulation leave the field null, and yet name some.
        ("modulation", _) if expected.is_null() => answer["verdict"] != "identified",
        ("symbol_rate", Some((actual, rate))) => (actual / rate - 1.0).abs() <= RATE_TOLERANCE,
        _ => answer[field] == *expected,
    }
}

fn summarise_answer(answer: &Value) -> String {
    let text = |field: &str| answer[field].as_str().map(str::to_owned);
    let number = |field: &str, digits: usize, name: &str| {
        answer[field].as_f64().map(|value| format!("{name} {value:.digits$}"))
    };
    let parts = [
        text("modulation").or(text("verdict")),
        text("reason"),
        number("confidence", 3, "confidence"),
        number("tx_antennas", 0, "tx"),
        number("snr_db", 1, "SNR"),
        number("symbol_rate", 1, "rate"),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn case_passes(expect: Value, answers: &[Value]) -> bool {
        check_answers(
            &serde_json::from_value(json!({ "file": "f", "expect": expect })).unwrap(),
            answers,
        )
        .is_ok()
    }

    #[test]
    fn check_uses_the_longest_signal_of_every_frame() {
        let answer =
            |frame, length, name| json!({ "frame": frame, "length": length, "modulation": name });
        let expect = json!({ "modulation": "QPSK" });
        assert!(case_passes(expect.clone(), &[answer(0, 5, "BPSK"), answer(0, 9, "QPSK")]));
        assert!(!case_passes(expect.clone(), &[answer(0, 5, "BPSK"), answer(1, 9, "QPSK")]));
        assert!(!case_passes(expect, &[]));
    }

    #[test]
    fn check_allows_the_rate_tolerance_and_null_forbids_any_modulation() {
        assert!(case_passes(json!({ "symbol_rate": 1000 }), &[json!({ "symbol_rate": 1000.9 })]));
        assert!(!case_passes(json!({ "symbol_rate": 1000 }), &[json!({ "symbol_rate": 1001.1 })]));
        assert!(case_passes(json!({ "modulation": null }), &[json!({ "verdict": "unknown" })]));
        assert!(!case_passes(json!({ "modulation": null }), &[json!({ "verdict": "identified" })]));
    }
}
