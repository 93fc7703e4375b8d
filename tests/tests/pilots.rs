//! `identify --pilots` on simulated frames and bursts.

use end_to_end::Sandbox;
use serde_json::Value;

/// Ten frames from each of 1 to 3 antennas, in that order, in `data/iq.npy`.
fn simulate_frames(settings: &str, link: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let scenario = format!(
        "frames = 10\nmodulations = ['16QAM']\nsnr_db = 25\n{settings}\n\
         [link]\nkind = 'direct'\ntx_antennas = [1, 2, 3]\n{link}"
    );
    sandbox.write("scenario.toml", scenario);
    sandbox.run("simulate scenario.toml --out data");
    sandbox
}

#[track_caller]
fn identify_and_check_counts(sandbox: &Sandbox, options: &str) -> Vec<Value> {
    let answers = sandbox.json(&format!("identify data/iq.npy --json {options}"));
    let correct_count =
        (0..30).filter(|&frame| answers[frame]["tx_antennas"] == 1 + frame / 10).count();
    assert!(correct_count >= 29, "{options}: {correct_count} of 30");
    answers
}

/// An NPY file of real rows.
fn encode_npy<const L: usize>(rows: &[[f32; L]]) -> Vec<u8> {
    let shape = (rows.len(), L);
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape:?}}}");
    let mut bytes =
        [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat();
    bytes.extend(rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
    bytes
}

#[test]
fn pilots_without_payload_are_counted_by_each_unbiased_method() {
    let sandbox = simulate_frames("symbols = 0", "pilots = 'hadamard:12'\nassignment = 'first'");
    for options in [
        "",
        "--assignment first --max-tx 4",
        "--method glrt --pfa 1e-5",
        "--method glrt --pfa 1e-5 --noise-var 0.0032",
        "--method mdl --assignment first --noise-var 0.005",
    ] {
        let answers =
            identify_and_check_counts(&sandbox, &format!("--sps 1 --pilots hadamard:12 {options}"));
        assert!(answers.iter().all(|answer| answer["verdict"] == "pilots-only"));
    }
}

#[test]
fn a_payload_at_another_power_is_identified() {
    for power in [-6, 6] {
        let link = format!("pilots = 'dft:8'\npilot_power_db = {power}");
        let answers = identify_and_check_counts(
            &simulate_frames("symbols = 256", &link),
            "--sps 1 --pilots dft:8",
        );
        assert!(answers.iter().all(|answer| answer["modulation"] == "16QAM"));
    }
}

#[test]
fn a_burst_gets_its_delay_offset_and_modulation() {
    let link = "pilots = 'hadamard:16'\nsps = 4\ndelay_symbols = 40.3\ncarrier_offset = 0.002";
    for answer in identify_and_check_counts(
        &simulate_frames("symbols = 256", link),
        "--sps 4 --pilots hadamard:16",
    ) {
        let number = |field: &str| answer[field].as_f64().unwrap();
        assert!((number("delay_symbols") - 40.3).abs() < 0.05, "{answer}");
        assert!((number("carrier_offset") - 0.002).abs() < 1e-4, "{answer}");
        assert_eq!(answer["modulation"], "16QAM");
    }
}

#[test]
fn symbol_rate_of_a_burst_is_estimated_or_reported_as_required() {
    let link = "pilots = 'hadamard:16'\nsps = 5\ndelay_symbols = 10";
    for answer in
        identify_and_check_counts(&simulate_frames("symbols = 1000", link), "--pilots hadamard:16")
    {
        assert!((answer["symbol_rate"].as_f64().unwrap() - 0.2).abs() < 2e-4, "{answer}");
    }
    let answers = simulate_frames("symbols = 0", link)
        .json("identify data/iq.npy --json --pilots hadamard:16");
    let requires_rate = |answer: &&Value| answer["reason_code"] == "symbol-rate-required";
    assert!(answers.iter().filter(requires_rate).count() >= 25);
}

#[test]
fn a_short_burst_among_noise_is_not_taken_for_symbols() {
    let sandbox = Sandbox::new();
    let link = "kind = 'direct'\ntx_antennas = [1, 2, 3]\npilots = 'hadamard:16'\n\
                assignment = 'first'\nsps = 4\ndelay_symbols = 12";
    sandbox.write("short.toml", format!("frames = 4\nsymbols = 0\nsnr_db = 10\n[link]\n{link}"));
    sandbox.run("simulate short.toml --out data");
    let answers = sandbox.json("identify data/iq.npy --json --pilots hadamard:16");
    assert!(answers.iter().filter(|answer| answer["verdict"] == "identified").count() <= 1);
}

#[test]
fn an_assignment_that_the_pilots_contradict_is_overridden() {
    let sandbox = simulate_frames("symbols = 0", "pilots = 'hadamard:32'");
    let answers =
        identify_and_check_counts(&sandbox, "--sps 1 --pilots hadamard:32 --assignment first");
    assert!(answers[29]["warnings"][0].as_str().unwrap().contains("assignment"));
}

#[test]
fn a_users_book_need_not_be_orthogonal_or_square() {
    let sandbox = simulate_frames("symbols = 0", "pilots = 'hadamard:8'\nassignment = 'first'");
    let sylvester = |r: usize| std::array::from_fn(|c| (-1f32).powi((r & c).count_ones() as i32));
    let skewed = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, -1.0, 0.5];
    sandbox.write("book.npy", encode_npy(&[sylvester(2), skewed, sylvester(0), sylvester(1)]));
    identify_and_check_counts(&sandbox, "--sps 1 --pilots book.npy");
}

#[test]
fn a_count_that_depends_on_the_noise_variance_requires_it() {
    let sandbox = Sandbox::new();
    let link = "kind = 'direct'\ntx_antennas = 2\nrx_antennas = 16\npilots = 'hadamard:2'";
    sandbox.write("two.toml", format!("frames = 2\nsymbols = 0\nsnr_db = 20\n[link]\n{link}"));
    sandbox.run("simulate two.toml --out data");
    let command = "identify data/iq.npy --json --sps 1 --pilots hadamard:2";
    for answer in sandbox.json(command) {
        assert_eq!(answer["verdict"], "unknown");
        assert_eq!(answer["reason_code"], "noise-variance-required");
    }
    for answer in sandbox.json(&format!("{command} --noise-var 0.01")) {
        assert_eq!(answer["tx_antennas"], 2);
    }
}

#[test]
fn bad_pilots_and_options_name_their_cause() {
    let sandbox = simulate_frames("symbols = 0", "pilots = 'hadamard:8'");
    sandbox.write("dependent.npy", encode_npy(&[[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]));
    sandbox.write("tall.npy", encode_npy(&[[1.0], [2.0]]));
    for (code, options, cause) in [
        (1, "hadamard:16", "longer than the frame"),
        (1, "dependent.npy", "linearly dependent"),
        (1, "tall.npy", "[sequences, length]"),
        (2, "hadamard:6", "order 6"),
        (2, "walsh:8", "hadamard:L or dft:L"),
        (2, "hadamard:8 --max-tx 9", "must be from 1 to"),
        (2, "hadamard:8 --assignment separate --max-tx 4", "must be from 1 to"),
        (2, "hadamard:8 --method glrt --pfa 2", "pfa"),
        (2, "hadamard:8 --pfa 0.01", "glrt"),
        (2, "hadamard:8 --noise-var 0", "above 0"),
        (2, "hadamard:8 --method mdl", "noise variance"),
    ] {
        let message =
            sandbox.fail(code, &format!("identify data/iq.npy --sps 1 --pilots {options}"));
        assert!(message.contains(cause), "{options}: {message}");
    }
}
