//! Scores come from frames that the model has not seen, with the right labels and sample rate.

use std::fs;

use end_to_end::Sandbox;
use serde_json::Value;

/// Two classes at an SNR where only a model that has seen the frames can tell them apart.
const NOISY: &str = "symbols = 32\nsnr_db = -20\nmodulations = ['16QAM', '64QAM']";
const CLEAN: &str = "symbols = 400\nsnr_db = 25\nmodulations = ['BPSK', 'QPSK', '16QAM']\n\
    [link]\nkind = 'direct'\ntx_antennas = 1\nrx_antennas = 2";

/// Trains `m.json`, which memorises the first 200 of the 400 frames of `test.toml`, from `data`.
fn train_on_overlap(data: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("train.toml", format!("frames = 100\n{NOISY}"));
    sandbox.write("test.toml", format!("frames = 200\n{NOISY}"));
    for name in ["train", "test"] {
        sandbox.run(&format!("simulate {name}.toml --out {name}"));
        sandbox.run(&format!("features {name} --features paper --out {name}.csv"));
    }
    sandbox.run(&format!("train {data} --features paper --backend committee --out m.json"));
    sandbox
}

fn evaluate(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("evaluate {arguments} --model m.json --json")).remove(0)
}

#[track_caller]
fn assert_chance(result: &Value, frame_count: u32) {
    assert_eq!(result["rows"], 4 * frame_count);
    let four_sigma = 4.0 * (0.25 / f64::from(frame_count)).sqrt();
    assert!((result["accuracy"].as_f64().unwrap() - 0.5).abs() < four_sigma, "{result}");
}

#[test]
fn scenario_with_the_training_seed_is_scored_on_another_seed() {
    let sandbox = train_on_overlap("train.toml");
    assert_chance(&evaluate(&sandbox, "train.toml"), 200);
    assert!(sandbox.fail(0, "evaluate train.toml --model m.json").contains("trained on seed 1"));
    assert_eq!(evaluate(&sandbox, "train.toml --include-training-frames")["accuracy"], 1.0);
}

#[test]
fn stored_training_frames_are_excluded_whatever_their_form() {
    for training_data in ["train", "train.csv"] {
        let sandbox = train_on_overlap(training_data);
        for (overlapping, identical) in [("test", "train"), ("test.csv", "train.csv")] {
            let result = evaluate(&sandbox, overlapping);
            assert_eq!(result["excluded_frames"], 200);
            assert_chance(&result, 200);
            let message = sandbox.fail(1, &format!("evaluate {identical} --model m.json"));
            assert!(message.contains("all 200 frames"), "{message}");
        }
    }
}

#[test]
fn frames_with_the_training_seed_at_another_snr_are_excluded() {
    let sandbox = train_on_overlap("train");
    for (seed, expected) in [(1, 200), (2, 0)] {
        let scenario = sandbox.text("test.toml").replace("-20", "-19");
        sandbox.write("s.toml", format!("seed = {seed}\n{scenario}"));
        sandbox.run(&format!("simulate s.toml --out seed{seed}"));
        assert_eq!(evaluate(&sandbox, &format!("seed{seed}"))["excluded_frames"], expected);
    }
}

#[test]
fn sweep_avoids_a_training_seed_that_is_its_held_out_seed() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("frames = 100\n{NOISY}"));
    sandbox.write("t.toml", format!("seed = {}\nframes = 100\n{NOISY}", 1 + (1u64 << 63)));
    sandbox.run("train t.toml --features paper --backend committee --out m.json");
    sandbox.run("sweep s.toml --model m.json --out out");
    let table = sandbox.text("out/accuracy.csv");
    let accuracy: f64 = table.lines().nth(1).unwrap().split(',').nth(3).unwrap().parse().unwrap();
    assert!(accuracy < 0.5 + 4.0 * (0.25f64 / 200.0).sqrt(), "{table}");
}

/// A dataset of [`CLEAN`] frames without its manifest, as a user would have.
fn create_user_dataset(sandbox: &Sandbox, name: &str, seed: u32, sps: u32) {
    sandbox.write("s.toml", format!("seed = {seed}\nframes = 15\n{CLEAN}\nsps = {sps}"));
    sandbox.run(&format!("simulate s.toml --out {name}"));
    fs::remove_file(sandbox.path(&format!("{name}/manifest.json"))).unwrap();
}

#[test]
fn labels_are_joined_on_frame() {
    let sandbox = Sandbox::new();
    create_user_dataset(&sandbox, "data", 1, 1);
    sandbox.run("features data --features paper --out expected.csv");
    let labels = sandbox.text("data/labels.csv");
    let mut lines: Vec<&str> = labels.lines().collect();
    lines[1..].sort_by_key(|line| line.split(',').nth(1));
    sandbox.write("data/labels.csv", lines.join("\n"));
    sandbox.run("features data --features paper --out sorted.csv");
    assert_eq!(sandbox.text("sorted.csv"), sandbox.text("expected.csv"));
    for (row, expected) in [
        ("\n1,BPSK", "lines 2 and 3 both have `frame` 1"),
        ("\n45,BPSK", "line 2: `frame` must be an index from 0 to 44"),
        ("\n0,", "line 2: `modulation` is missing"),
        ("\n0,NA", "line 2: `modulation` is missing"),
    ] {
        sandbox.write("data/labels.csv", labels.replace("\n0,BPSK", row));
        let message = sandbox.fail(1, "train data --out m.json");
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn oversampled_frames_need_sps_and_train_a_model_for_captures() {
    let sandbox = Sandbox::new();
    create_user_dataset(&sandbox, "train", 1, 4);
    create_user_dataset(&sandbox, "test", 2, 4);
    sandbox.run("train train --sps 4 --backend committee --out m.json");
    for line in
        ["train train --out m.json", "features train --out t.csv", "evaluate test --model m.json"]
    {
        let message = sandbox.fail(1, line);
        assert!(message.contains("oversampled") && message.contains("--sps"), "{message}");
    }
    let result = evaluate(&sandbox, "test --sps 4");
    assert!(result["rows"] == 45 && result["accuracy"].as_f64() > Some(0.9), "{result}");
    assert_eq!(evaluate(&sandbox, "s.toml")["confusion"], result["confusion"]);
    assert!(sandbox.fail(1, "train s.toml --sps 2 --out m.json").contains("is 4, not 2"));

    let answers = sandbox.json("identify test/iq.npy --model m.json --json");
    let is_correct = |answer: &&Value| {
        let class = answer["frame"].as_u64().unwrap() as usize % 3;
        answer["modulation"] == ["BPSK", "QPSK", "16QAM"][class]
    };
    assert!(answers.iter().filter(is_correct).count() >= 36);
}

#[test]
fn oversampled_frames_too_short_to_detect_are_still_timed_and_scored() {
    let sandbox = Sandbox::new();
    let scenario = CLEAN.replace("400", "48").replace(", '16QAM'", ", '8PSK'");
    sandbox
        .write("s.toml", format!("frames = 30\n{scenario}\nsps = 2.5\ndelay_spread_symbols = 1"));
    let result = sandbox.json("evaluate s.toml --backend committee --folds 3 --json").remove(0);
    assert!(result["rows"] == 90 && result["accuracy"].as_f64() > Some(0.85), "{result}");
}
