//! Bad input exits with 1 and bad usage with 2, each with its cause.

use serde_json::json;

use crate::*;

#[test]
fn bad_input_is_named_with_its_cause() {
    let sandbox = with_capture();
    let mut non_finite = generate_waveform(Modulation::Qpsk);
    non_finite.row_mut(0)[4321].im = f32::INFINITY;
    let sigmf = |name: &str, key: &str, value: Value| {
        let meta = json!({ "global": { "core:datatype": "ci8", key: value } });
        sandbox.write(&format!("{name}.sigmf-meta"), meta.to_string());
        sandbox.write(&format!("{name}.sigmf-data"), [1; 200]);
    };
    sigmf("hash", "core:sha512", json!("ab".repeat(64)));
    sigmf("lost", "core:dataset", json!("gone.dat"));
    sigmf("wide", "core:num_channels", json!(1_000_000));
    sandbox.write("capture.iq", [1; 200]);
    sandbox.write("empty.cf32", []);
    sandbox.write("short.cf32", encode_cf32(&non_finite.row(0)[..3]));
    sandbox.write("inf.cf32", encode_cf32(non_finite.row(0)));
    sandbox.write("half.npy", &encode_npy(&[&non_finite])[..4000]);
    sandbox.write("rows.npy", encode_npy(&[&Frame::zeros(100, 128)]));
    for (file, cause) in [
        ("capture.iq", &["--format", "cf32", "cu8"][..]),
        ("absent.cf32", &["No such file"]),
        ("empty.cf32", &["empty"]),
        ("short.cf32", &["too few samples"]),
        ("inf.cf32", &["sample 4321 is not finite"]),
        ("hash.sigmf-meta", &["hash"]),
        ("lost.sigmf-meta", &["gone.dat is missing"]),
        ("wide.sigmf-meta", &["limit"]),
        ("half.npy", &["claims"]),
        ("rows.npy", &["limit of 16", "[frames, antennas, samples]"]),
    ] {
        for options in ["", "--sps 1"] {
            let message = sandbox.fail(1, &format!("identify {file} {options}"));
            assert_mentions(&message, cause);
            assert_eq!(message.matches(file).count(), 1, "{message}");
        }
    }
    assert_mentions(&sandbox.fail(1, "identify qpsk.cf32 --start 1M"), &["past the end"]);
}

#[test]
fn one_bad_file_does_not_stop_the_others() {
    let sandbox = with_capture();
    sandbox.write("nan.cf32", encode_cf32(&[C32::new(f32::NAN, 0.0); 100]));
    let line = "identify --json absent.cf32 qpsk.cf32 nan.cf32 qpsk.cf32";
    let output = sandbox.command(line.split(' ')).assert().code(1).get_output().clone();
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches(r#""identified""#).count(), 2);
    assert_eq!(String::from_utf8_lossy(&output.stderr).lines().count(), 2);
}

#[test]
fn a_frame_over_the_size_limit_is_rejected_before_it_is_read() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge.cf32")).unwrap().set_len(1 << 36).unwrap();
    for options in ["--sps 1", "--pilots hadamard:4"] {
        let message = sandbox.fail(1, &format!("identify huge.cf32 {options}"));
        assert_mentions(&message, &["huge.cf32", "limit", "--length"]);
    }
}

#[test]
fn a_model_that_is_truncated_or_shares_no_candidate_is_rejected() {
    let sandbox = with_capture();
    sandbox.write("s.toml", "frames = 4\nsymbols = 64\nsnr_db = [20]");
    sandbox.run("simulate s.toml --out data");
    sandbox.run("train data --features paper --backend c45 --out m.json");
    let line = "identify qpsk.cf32 --model m.json";
    assert_mentions(&sandbox.fail(2, &format!("{line} --modulations 4PAM")), &["candidates"]);
    sandbox.write("m.json", &sandbox.read("m.json")[..200]);
    assert_mentions(&sandbox.fail(1, line), &["m.json", "corrupt"]);
}

#[test]
fn invalid_options_are_usage_errors() {
    let sandbox = with_capture();
    for (options, cause) in [
        ("--sps 0.5", "at least 1, got 0.5"),
        ("--sps nan", "at least 1, got NaN"),
        ("--rolloff 2", "from 0 to 1, got 2"),
        ("--modulations QPSK,SSB", "SSB"),
        ("--format ci12", "cu8"),
        ("--sample-rate 0", "above 0"),
        ("--channels 0", "--channels"),
        ("--length 0", "at least 1"),
        ("--band 2:1", "below"),
        ("--band 0:0.1 --sps 1", "--band"),
        ("--max-tx 2", "--pilots"),
        ("--report qpsk.cf32", ".html"),
        ("qpsk.cf32 --annotate a.sigmf-meta", "one recording"),
        ("-", "--format"),
    ] {
        assert_mentions(&sandbox.fail(2, &format!("identify qpsk.cf32 {options}")), &[cause]);
    }
}
