//! A sweep's tables are those that `identify` gives on the same frames.

use std::collections::BTreeMap;

use end_to_end::Sandbox;
use serde_json::Value;

type Row = BTreeMap<String, String>;

const RELAY: &str = "frames = 12\nsymbols = 256\nsnr_db = [-5, 10]";
const PILOTS: &str = "frames = 200\nsymbols = 0\nmodulations = ['QPSK']\nsnr_db = [-5, 10]\n\
    [link]\nkind = 'direct'\ntx_antennas = [1, 2, 3]\npilots = 'hadamard:16'\nassignment = 'first'";

fn read_rows(sandbox: &Sandbox, name: &str) -> Vec<Row> {
    let text = sandbox.text(name);
    let mut lines = text.lines().map(|line| line.split(',').map(str::to_owned));
    let header: Vec<String> = lines.next().unwrap().collect();
    lines.map(|cells| header.iter().cloned().zip(cells).collect()).collect()
}

fn parse_number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn find_most_probable(answer: &Value) -> String {
    let candidates = answer["probabilities"].as_object().unwrap().iter();
    candidates
        .rev()
        .max_by(|a, b| a.1.as_f64().unwrap().total_cmp(&b.1.as_f64().unwrap()))
        .unwrap()
        .0
        .clone()
}

/// Compares the sweep in `out` with `identify` on the dataset of `s.toml`.
fn assert_matches_identify(
    sandbox: &Sandbox,
    options: &str,
    label: &str,
    answer: fn(&Value) -> String,
) {
    sandbox.run("simulate s.toml --out data");
    let answers = sandbox.json(&format!("identify data/iq.npy --sps 1 --json {options}"));
    let mut expected = BTreeMap::new();
    for (row, actual) in read_rows(sandbox, "data/labels.csv").iter().zip(&answers) {
        let key = [row["snr_db"].clone(), row[label].clone(), answer(actual)];
        *expected.entry(key).or_insert(0.0) += 1.0;
    }
    let cell = |row: &Row| {
        (["snr_db", "actual", "predicted"].map(|c| row[c].clone()), parse_number(row, "count"))
    };
    assert_eq!(
        read_rows(sandbox, "out/confusion.csv").iter().map(cell).collect::<BTreeMap<_, _>>(),
        expected
    );

    let accuracy = read_rows(sandbox, "out/accuracy.csv");
    let correct_count: f64 =
        expected.iter().filter(|(key, _)| key[1] == key[2]).map(|(_, n)| n).sum();
    assert_eq!(accuracy.iter().map(|row| parse_number(row, "correct")).sum::<f64>(), correct_count);
    for row in &accuracy {
        let fraction = parse_number(row, "correct") / parse_number(row, "frames");
        assert!((parse_number(row, "accuracy") - fraction).abs() < 1e-6);
        assert!(
            parse_number(row, "ci_low") <= fraction && fraction <= parse_number(row, "ci_high"),
            "{row:?}"
        );
    }
    assert!(sandbox.text("out/report.html").contains("<svg"));
}

#[test]
fn the_blind_classifier_is_scored_on_modulation_and_count() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", RELAY);
    sandbox.run("sweep s.toml --out out");
    let candidates = "--modulations BPSK,QPSK,8PSK,16QAM,64QAM";
    assert_matches_identify(&sandbox, candidates, "modulation", find_most_probable);
    assert!(read_rows(&sandbox, "out/tx_confusion.csv").iter().all(|row| row["actual"] == "4"));
}

#[test]
fn a_trained_model_is_scored_on_unseen_frames_and_kept_with_its_sweep() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", RELAY);
    sandbox.run("train s.toml --features paper --backend committee --out m.json");
    sandbox.run("sweep s.toml --model m.json --out out --shard 0/2");
    sandbox.run("train s.toml --features paper --backend c45 --out m.json");
    assert!(
        sandbox.fail(1, "sweep s.toml --model m.json --out out --shard 1/2").contains("different")
    );
    sandbox.run("resume out");
    // On its training frames, a committee is always correct.
    assert!(parse_number(&read_rows(&sandbox, "out/accuracy.csv")[0], "accuracy") < 0.9);
    sandbox.write("s.toml", format!("seed = {}\n{RELAY}", 1 + (1u64 << 63)));
    assert_matches_identify(&sandbox, "--model out/model.json", "modulation", find_most_probable);
    sandbox.run("sweep out/manifest.json --out again");
    assert_eq!(sandbox.text("again/manifest.json"), sandbox.text("out/manifest.json"));
}

#[test]
fn an_antenna_detector_is_scored_on_its_count() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", PILOTS);
    sandbox.run("sweep s.toml --method glrt --pfa 0.05 --out out");
    let options = "--pilots hadamard:16 --assignment first --method glrt --pfa 0.05";
    assert_matches_identify(&sandbox, options, "tx_antennas", |answer| {
        answer["tx_antennas"].as_u64().map_or("none".to_owned(), |count| count.to_string())
    });
    assert!(
        read_rows(&sandbox, "out/accuracy.csv")
            .iter()
            .all(|row| parse_number(row, "identified") > 100.0)
    );
}

#[test]
fn incompatible_receiver_fails_before_any_work() {
    let sandbox = Sandbox::new();
    for (scenario, options, cause) in [
        (RELAY, "--method glrt", "pilots"),
        (RELAY, "--model s.toml", "s.toml"),
        ("symbols = [512, 8]", "", "8 samples"),
        ("link.antennas = [4, 20]", "", "20 antennas"),
        (PILOTS, "--method mdl", "noise"),
    ] {
        sandbox.write("s.toml", scenario);
        let message = sandbox.fail(1, &format!("sweep s.toml --out out {options}"));
        assert!(message.contains(cause) && !sandbox.path("out").exists(), "{message}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn oversized_frame_is_rejected_before_it_is_allocated() {
    let sandbox = Sandbox::new();
    // Either frame takes 2 GiB, which is twice this limit on the address space.
    let script = "ulimit -v 1048576; exec \"$0\" sweep s.toml --out out --threads 1";
    for (scenario, cause) in [
        ("symbols = 67108864", "at most 16777216"),
        ("symbols = 8388608\nlink.antennas = 32", "32 antennas"),
    ] {
        sandbox.write("s.toml", scenario);
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(sandbox.path("")).args(["-c", script]).arg(end_to_end::program());
        let output = shell.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    }
}
