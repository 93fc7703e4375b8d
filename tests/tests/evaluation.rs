//! `--param`, `--by`, `--backend likelihood`, and datasets in other shapes.

use end_to_end::Sandbox;
use iq_io::{NpyWriter, Recording};
use mimo_core::C32;
use serde_json::{Value, json};

const SCENARIO: &str = "frames = 30\nsymbols = 128\nsnr_db = [30, -30]\n\
    modulations = ['BPSK', 'QPSK']\n[link]\nkind = 'direct'\ntx_antennas = 1\nrx_antennas = 1";

fn simulate() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", SCENARIO);
    sandbox.run("simulate s.toml --out data");
    sandbox
}

/// The results at −30 dB, which are chance at best, and at 30 dB, which are nearly perfect.
#[track_caller]
fn assert_split_by_snr(results: &[Value]) {
    assert_eq!(
        [&results[0]["by"], &results[1]["by"]],
        [&json!({"snr_db": -30}), &json!({"snr_db": 30})]
    );
    assert!(results.len() == 2 && results.iter().all(|result| result["rows"] == 60));
    assert!(results[0]["accuracy"].as_f64().unwrap() < 0.5 + 4.0 * (0.25f64 / 60.0).sqrt());
    assert!(results[1]["accuracy"].as_f64().unwrap() > 0.95);
}

#[test]
fn by_splits_every_kind_of_result() {
    let sandbox = simulate();
    for arguments in ["data --backend c45", "s.toml --backend c45", "data --backend likelihood"] {
        assert_split_by_snr(&sandbox.json(&format!("evaluate {arguments} --by snr_db --json")));
    }
    sandbox.run("train s.toml --backend smartcore:logistic --out m.json");
    assert_split_by_snr(&sandbox.json("evaluate s.toml --model m.json --by snr_db --json"));
    for data in ["data", "s.toml"] {
        assert!(sandbox.fail(1, &format!("evaluate {data} --by snr")).contains("snr_db"));
    }
}

#[test]
fn by_column_of_a_table_is_not_a_feature() {
    let sandbox = Sandbox::new();
    let rows = (0..40).map(|row| format!("0.5,{},{}\n", row % 2, ["a", "b"][row % 2]));
    sandbox.write("t.csv", format!("x,leak,class\n{}", String::from_iter(rows)));
    assert_eq!(sandbox.json("evaluate t.csv --backend c45 --json")[0]["accuracy"], 1.0);
    let results = sandbox.json("evaluate t.csv --backend c45 --by leak --json");
    assert_eq!([&results[0]["accuracy"], &results[1]["accuracy"]], [1.0, 0.0]);
    assert!(sandbox.fail(2, "evaluate t.csv --backend likelihood").contains("needs samples"));
}

#[test]
fn plot_has_a_curve_for_each_backend_and_replaces_only_a_plot() {
    let sandbox = simulate();
    let line = "evaluate data --backend likelihood,c45 --by snr_db --plot";
    for _ in 0..2 {
        assert!(sandbox.run(&format!("{line} p.svg")).contains("-30        60"));
    }
    let plot = sandbox.text("p.svg");
    assert!(plot.contains("likelihood") && plot.contains("c45") && plot.contains("snr_db"));
    sandbox.write("drawing.svg", "<svg/>");
    assert!(sandbox.fail(1, &format!("{line} drawing.svg")).contains("--force"));
}

#[test]
fn parameters_reach_the_backends_that_have_them() {
    let sandbox = simulate();
    let results = sandbox.json("evaluate data --backend committee,mlp --param trees=3 --json");
    assert_eq!(results[0]["parameters"], json!({"trees": 3}));
    assert_eq!(results[1]["parameters"]["epochs"], 300);
    let message = sandbox.fail(2, "train data --backend smartcore:svm --param k=3 --out m.json");
    assert!(message.contains("\"k\"; smartcore:svm has c, kernel, gamma"), "{message}");
    assert!(sandbox.fail(2, "evaluate data --backend c45 --param confidence=2").contains("got 2"));
}

#[test]
fn datasets_of_two_axes_and_of_real_pairs_give_the_same_table() {
    let sandbox = simulate();
    let recording = Recording::open(sandbox.path("data/iq.npy")).unwrap();
    let frames: Vec<_> = (0..120).map(|index| recording.read_frame(index).unwrap()).collect();
    let (mut complex, mut real) = (Vec::new(), Vec::new());
    NpyWriter::<_, C32>::new(&mut complex, &[120, 128]).unwrap();
    NpyWriter::<_, f64>::new(&mut real, &[120, 2, 128]).unwrap();
    for samples in frames.iter().map(|frame| frame.row(0)) {
        complex.extend(samples.iter().flat_map(|z| [z.re, z.im]).flat_map(f32::to_le_bytes));
        let parts = samples.iter().map(|z| z.re).chain(samples.iter().map(|z| z.im));
        real.extend(parts.map(f64::from).flat_map(f64::to_le_bytes));
    }
    sandbox.run("features data --features paper --out expected.csv");
    sandbox.write("labels.csv", sandbox.read("data/labels.csv"));
    for array in [complex, real] {
        sandbox.write("iq.npy", array);
        sandbox.run("features . --features paper --out actual.csv");
        assert!(sandbox.read("actual.csv") == sandbox.read("expected.csv"));
    }
}
