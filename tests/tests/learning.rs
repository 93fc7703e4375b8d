//! `features`, `train`, `evaluate` and `identify --model`.

use end_to_end::Sandbox;
use serde_json::Value;

/// A sandbox with `train.toml` and `test.toml`, which differ in their seeds and sizes.
fn create_sandbox(frames: [u32; 2], rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("train.toml", format!("seed = 1\nframes = {}\n{rest}", frames[0]));
    sandbox.write("test.toml", format!("seed = 2\nframes = {}\n{rest}", frames[1]));
    sandbox
}

fn measure_accuracy(sandbox: &Sandbox, arguments: &str) -> f64 {
    sandbox.json(&format!("evaluate {arguments} --json"))[0]["accuracy"].as_f64().unwrap()
}

/// The fraction of the test frames for which `model.json` gives the label in `column`.
fn measure_identify_accuracy(sandbox: &Sandbox, column: &str) -> f64 {
    sandbox.run("simulate test.toml --out test");
    let labels = sandbox.text("test/labels.csv");
    let mut rows = labels.lines().map(|line| line.split(','));
    let column_index = rows.next().unwrap().position(|name| name == column).unwrap();
    let answers = sandbox.json("identify test/iq.npy --sps 1 --model model.json --json");
    let predicted = answers.iter().map(|answer| answer[column].to_string().replace('"', ""));
    let correct = predicted
        .zip(rows)
        .filter(|(predicted, row)| row.clone().nth(column_index) == Some(predicted));
    correct.count() as f64 / answers.len() as f64
}

const EASY: &str = "symbols = 256\nsnr_db = 20\nmodulations = ['BPSK', 'QPSK', '16QAM']\n\
    [link]\nkind = 'direct'\ntx_antennas = [1, 2]\nrx_antennas = 3";

#[test]
fn the_default_model_classifies_unseen_frames() {
    let sandbox = create_sandbox([50, 10], EASY);
    sandbox.run("simulate train.toml --out train");
    assert!(sandbox.run("train train --out model.json").contains("boosted on 300 rows"));
    assert!(measure_identify_accuracy(&sandbox, "modulation") > 0.9);
    assert!(measure_accuracy(&sandbox, "test --model model.json") > 0.9);
}

#[test]
fn a_model_counts_antennas_with_pilots_or_without_and_rejects_other_counts() {
    for pilots in ["", "\npilots = 'hadamard:8'"] {
        let sandbox = create_sandbox([30, 10], &format!("{EASY}{pilots}"));
        sandbox.run("train train.toml --target tx-antennas --backend committee --out model.json");
        assert!(measure_identify_accuracy(&sandbox, "tx_antennas") > 0.9, "{pilots}");

        sandbox.write("three.toml", sandbox.text("test.toml").replace("[1, 2]", "3"));
        sandbox.run("simulate three.toml --out three");
        let answers = sandbox.json("identify three/iq.npy --sps 1 --model model.json --json");
        let rejected = answers.iter().filter(|answer| answer["verdict"] == "unknown");
        assert!(rejected.count() >= 27, "{pilots}");
    }
}

#[test]
fn a_model_trained_on_a_written_table_reads_samples() {
    let sandbox = create_sandbox([50, 10], EASY);
    sandbox.run("features train.toml --out table.arff");
    sandbox.run("train table.arff --backend c45 --out model.json");
    assert!(measure_identify_accuracy(&sandbox, "modulation") > 0.9);
}

#[test]
fn every_form_of_the_data_and_any_threads_give_one_result() {
    let sandbox = create_sandbox([20, 1], "symbols = 128\nsnr_db = 5");
    sandbox.run("simulate train.toml --out train");
    sandbox.run("features train --features paper --out table.csv");
    sandbox.run("features train --features paper --out table.arff");
    let confusion = |data: &str| {
        let line = format!("evaluate {data} --backend committee --folds 3 --pca 10 --json");
        sandbox.json(&line).remove(0)["confusion"].take()
    };
    let expected = confusion("train --features paper --threads 1");
    for data in ["train.toml --features paper --threads 3", "table.csv", "table.arff"] {
        assert_eq!(confusion(data), expected, "{data}");
    }
    sandbox.run("features train --features paper --out table.npy");
    assert!(String::from_utf8_lossy(&sandbox.read("table.npy")).contains("'shape': (400, 30"));
}

#[test]
fn evaluate_reports_every_backend() {
    let sandbox = create_sandbox([10, 1], "symbols = 128\nsnr_db = 10");
    let lines = sandbox.json("evaluate train.toml --features paper --folds 2 --json");
    let names: Vec<&Value> = lines.iter().map(|line| &line["backend"]).collect();
    assert_eq!(names, ["committee", "adaboost", "c45", "mlp", "boosted", "linfa", "smartcore"]);
    for line in lines {
        let counts: Vec<Vec<f64>> = serde_json::from_value(line["confusion"].clone()).unwrap();
        assert!(counts.iter().all(|row| row.iter().sum::<f64>() == 40.0));
        assert_eq!(line["accuracy"], (0..5).map(|i| counts[i][i]).sum::<f64>() / 200.0);
    }
}

#[test]
fn the_papers_committee_and_its_votes_match_the_reference() {
    let sandbox = create_sandbox([1000, 1], "snr_db = -5\nlink.conventions = 'paper'");
    let line = "evaluate train.toml --features paper --backend committee --folds 5 --json";
    let result = sandbox.json(line).remove(0);
    assert!((result["accuracy"].as_f64().unwrap() - 0.8486).abs() < 0.03, "{result}");
    assert!((result["voted_accuracy"].as_f64().unwrap() - 0.92).abs() < 0.03, "{result}");
}

#[test]
fn shuffled_labels_score_chance() {
    let sandbox = create_sandbox([100, 1], "symbols = 128\nsnr_db = 10");
    sandbox.run("features train.toml --features paper --out table.csv");
    // Each frame gets a label of its own, which only a fold that splits its rows could learn.
    let table = sandbox.text("table.csv");
    let relabelled = table.lines().skip(1).enumerate().map(|(row, line)| {
        let label = mimo_core::Stream::new(1, row as u64 / 4).random_index(5);
        format!("{},{label}\n", line.rsplit_once(',').unwrap().0)
    });
    let header = table.lines().next().unwrap();
    sandbox.write("table.csv", format!("{header}\n{}", relabelled.collect::<String>()));
    let four_sigma = 4.0 * (0.2 * 0.8 / 500f64).sqrt();
    assert!((measure_accuracy(&sandbox, "table.csv --backend committee") - 0.2).abs() < four_sigma);
}

#[test]
fn bad_input_and_usage_name_their_cause_and_lose_nothing() {
    let sandbox = create_sandbox([2, 1], "symbols = 64");
    let table = "a,class\n1,x\n2,x\n8,y\n9,y\n";
    sandbox.write("t.csv", table);
    sandbox.write("one.csv", table.replace('y', "x"));
    sandbox.write("nan.csv", table.replace('8', "nan"));
    sandbox.run("simulate train.toml --out train");
    sandbox.run("train t.csv --out model.json");
    let model = sandbox.text("model.json");
    sandbox.write("cut.json", &model[..model.len() / 2]);
    sandbox.write("new.json", model.replace("\"format_version\":1", "\"format_version\":2"));
    for (code, line, cause) in [
        (1, "train missing.csv --out model.json", "missing.csv"),
        (1, "train one.csv --out model.json", "at least two classes"),
        (1, "train nan.csv --out model.json", "nan.csv: line 4"),
        (1, "train t.csv --pca 2 --out model.json", "2 principal components of 1"),
        (1, "train train --target tx-antennas --out model.json", "at least two classes"),
        (1, "evaluate t.csv --folds 5", "cannot make 5 folds"),
        (1, "evaluate t.csv --model cut.json", "corrupt"),
        (1, "evaluate t.csv --model new.json", "newer"),
        (1, "identify train/iq.npy --sps 1 --model model.json", "cannot read samples"),
        (2, "train t.csv --backend forest --out model.json", "committee, adaboost"),
        (2, "train t.csv --out t.csv", "is an input"),
        (2, "features train --out train/labels.csv", "is an input"),
        (2, "features train --out table.txt", ".csv, .arff or .npy"),
    ] {
        let message = sandbox.fail(code, line);
        assert!(message.contains(cause), "{line}: {message}");
    }
    assert_eq!((sandbox.text("model.json"), sandbox.text("t.csv")), (model, table.to_owned()));
}
