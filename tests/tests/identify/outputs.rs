//! `--report`, `--annotate` and `--symbols-out`.

use iq_io::Recording;
use serde_json::json;

use crate::*;

fn count_files(sandbox: &Sandbox) -> usize {
    sandbox.list("").len()
}

/// The fraction of `recovered` that lies nearest to what was `sent`, at the best delay and rotation.
fn measure_decoded_fraction(recovered: &[C32], sent: &[C32]) -> f64 {
    let matches = |delay: usize, rotation: C32| {
        let pairs = recovered.iter().zip(&sent[delay..]);
        pairs.filter(|&(&actual, &sent)| (actual * rotation - sent).norm() < 0.31).count()
    };
    let rotations = [C32::ONE, C32::I, -C32::ONE, -C32::I];
    let best = (0..40).flat_map(|delay| rotations.map(|rotation| matches(delay, rotation))).max();
    best.unwrap() as f64 / sent.len() as f64
}

#[test]
fn saved_symbols_are_the_ones_that_were_sent() {
    let sandbox = Sandbox::new();
    let (one, two) =
        (generate_symbols(Modulation::Qam16, 1, 1600), generate_symbols(Modulation::Qam16, 2, 600));
    for (frame, sent) in [(generate_waveform(Modulation::Qam16), one), (receive_frame(&two), two)] {
        sandbox.write("a.npy", encode_npy(&[&frame]));
        sandbox.run("identify a.npy --symbols-out symbols.npy");
        let saved = iq_io::read_matrix(sandbox.path("symbols.npy")).unwrap();
        assert_eq!(saved.antennas(), sent.antennas());
        for stream in sent.rows() {
            assert!(saved.rows().any(|row| measure_decoded_fraction(row, stream) > 0.97));
        }
    }
}

#[test]
fn a_signal_too_long_to_save_whole_is_warned_of() {
    let sandbox = with_capture();
    assert_eq!(sandbox.fail(0, "identify qpsk.cf32 --symbols-out a.npy"), "");
    sandbox.write(
        "long.cf32",
        encode_cf32(receive_frame(&generate_symbols(Modulation::Bpsk, 1, 600_000)).row(0)),
    );
    let warning = sandbox.fail(0, "identify long.cf32 --symbols-out a.npy");
    assert_mentions(&warning, &["600000 symbols are saved", "--start"]);
}

#[test]
fn several_answers_save_one_padded_frame_each() {
    let sandbox = Sandbox::new();
    let frames =
        [1, 2].map(|streams| receive_frame(&generate_symbols(Modulation::Qpsk, streams, 200)));
    sandbox.write("a.npy", encode_npy(&frames.each_ref()));
    sandbox.run("identify a.npy --sps 1 --symbols-out symbols.npy");
    let saved = Recording::open(sandbox.path("symbols.npy")).unwrap();
    assert_eq!((saved.frames(), saved.antennas(), saved.samples()), (2, 2, 200));
    assert_eq!(saved.read_frame(0).unwrap().row(1), [C32::ZERO; 200]);
}

#[test]
fn closed_pipe_still_writes_the_report() {
    let sandbox = with_capture();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = std::process::Command::new(end_to_end::program())
        .current_dir(sandbox.path(""))
        .args(["identify", "qpsk.cf32", "absent.cf32", "--report", "a.html"])
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(1));
    assert_mentions(&sandbox.text("a.html"), &["QPSK"]);
}

#[test]
fn report_is_self_contained_and_escapes_names() {
    let (sandbox, name) = (with_capture(), "=<script>\"a\",\u{1b}b.cf32");
    sandbox.write(name, sandbox.read("qpsk.cf32"));
    assert!(!sandbox.run(&format!("identify {name} --report a.html")).contains('\u{1b}'));
    let page = sandbox.text("a.html");
    assert_mentions(&page, &["QPSK", "Spectrum", "Spectrogram", "Constellation", "&#60;script"]);
    assert!(!page.contains("<script") && !page.contains("http") && !page.contains("NaN"));
    assert_eq!(sandbox.json(&format!("identify --json {name}"))[0]["file"], name);
}

#[test]
fn silence_and_bare_pilots_get_a_report_too() {
    let sandbox = Sandbox::new();
    sandbox.write("zeros.npy", encode_npy(&[&Frame::zeros(1, 64)]));
    sandbox
        .write("pilots.npy", encode_npy(&[&receive_frame(&Frame::from_fn(1, 8, |_, _| C32::ONE))]));
    for (input, verdict) in
        [("zeros.npy", "no-signal"), ("pilots.npy --pilots hadamard:8", "pilots-only")]
    {
        sandbox.run(&format!("identify {input} --report a.html"));
        let page = sandbox.text("a.html");
        assert!(page.contains(&format!("</i>{verdict}")) && !page.contains("NaN"));
    }
}

#[test]
fn annotations_are_absolute_at_rf_and_added_once() {
    let sandbox = with_capture();
    let existing = json!({ "core:sample_start": 1001, "core:label": "<b>", "lab:by": "me" });
    let meta = json!({
        "global": {
            "core:datatype": "cf32_le", "core:dataset": "qpsk.cf32", "core:offset": 1000,
            "core:sample_rate": 1e6, "lab:gain": 31,
        },
        "captures": [{ "core:sample_start": 1000, "core:frequency": 1e9 }],
        "annotations": [existing],
    });
    sandbox.write("a.sigmf-meta", meta.to_string());
    for _ in 0..2 {
        sandbox.run("identify a.sigmf-meta --start 2000 --annotate a.sigmf-meta");
    }
    let meta: Value = serde_json::from_slice(&sandbox.read("a.sigmf-meta")).unwrap();
    let [kept, ours] = &meta["annotations"].as_array().unwrap()[..] else { panic!("{meta}") };
    assert_eq!((kept, &meta["global"]["lab:gain"]), (&existing, &json!(31)));
    assert_eq!(ours["core:label"], "QPSK");
    assert_eq!(ours["signal:detail"], json!({ "type": "digital", "order": 4, "mod_class": "psk" }));
    assert_near(&ours["core:sample_start"], 3000.0, 100.0);
    assert_near(&ours["core:freq_lower_edge"], 1e9 + 80e3 - 130e3, 15e3);
    assert_near(&ours["core:freq_upper_edge"], 1e9 + 80e3 + 130e3, 15e3);
    assert_eq!(count_files(&sandbox), 2);
}

#[test]
fn no_output_replaces_an_input_or_another_recording() {
    let sandbox = with_capture();
    let array = encode_npy(&[&generate_waveform(Modulation::Bpsk)]);
    sandbox.write("a.npy", &array);
    std::fs::hard_link(sandbox.path("a.npy"), sandbox.path("link.npy")).unwrap();
    sandbox.run("identify a.npy --annotate a.sigmf-meta");
    let (meta, files) = (sandbox.read("a.sigmf-meta"), count_files(&sandbox));
    for (code, line, cause) in [
        (2, "a.npy --symbols-out ./a.npy", "is an input"),
        (2, "a.npy --symbols-out link.npy", "is an input"),
        (1, "--symbols-out a.npy qpsk.cf32", "not replaced"),
        (1, "qpsk.cf32 --annotate a.sigmf-meta", "another recording"),
        (1, "qpsk.cf32 --report nowhere/a.html", "cannot write nowhere/a.html"),
        (1, "absent.cf32 --report b.html --symbols-out b.npy", "absent.cf32"),
    ] {
        assert_mentions(&sandbox.fail(code, &format!("identify {line}")), &[cause]);
    }
    assert_eq!((sandbox.read("a.npy"), sandbox.read("a.sigmf-meta")), (array, meta));
    assert_eq!(count_files(&sandbox), files);
}
