//! Streams, windows, and the layouts of antennas.

use serde_json::json;

use crate::*;

fn remove_file_name(mut answer: Value) -> Value {
    answer["file"].take();
    answer
}

#[test]
fn standard_input_answers_as_the_file_does() {
    let sandbox = with_capture();
    let expected = remove_file_name(sandbox.json("identify --json qpsk.cf32").remove(0));
    let array = encode_npy(&[&generate_waveform(Modulation::Qpsk)]);
    for (format, bytes) in [("cf32", sandbox.read("qpsk.cf32")), ("npy", array)] {
        let mut command = sandbox.command(["identify", "--json", "-", "--format", format]);
        let output = command.write_stdin(bytes).assert().success().get_output().stdout.clone();
        assert_eq!(remove_file_name(serde_json::from_slice(&output).unwrap()), expected);
    }
}

#[test]
fn antennas_read_the_same_from_one_file_each_interleaved_or_as_an_array() {
    let (sandbox, frame) =
        (Sandbox::new(), receive_frame(&generate_symbols(Modulation::Qpsk, 3, 400)));
    frame
        .rows()
        .zip(0..)
        .for_each(|(row, n)| sandbox.write(&format!("{n}.cf32"), encode_cf32(row)));
    let interleaved = Frame::from_fn(400, 4, |n, antenna| frame.row(antenna)[n]);
    sandbox.write("all.CF32", encode_cf32(interleaved.as_slice()));
    let expected = remove_file_name(identify_frame(&frame, "--sps 1"));
    assert_eq!(expected["tx_antennas"], 3);
    for files in ["--antennas 0.cf32 1.cf32 2.cf32 3.cf32", "--channels 4 all.CF32"] {
        let answers = sandbox.json(&format!("identify --json --sps 1 {files}"));
        assert_eq!((answers.len(), &remove_file_name(answers[0].clone())), (1, &expected));
    }
}

#[test]
fn cu8_of_three_counts_amplitude_with_a_dc_offset_is_identified() {
    let sandbox = Sandbox::new();
    let bytes = |frame: Frame| {
        Vec::from_iter(split_parts(frame.row(0)).map(|part| (127.4 + 3.0 * part).round() as u8))
    };
    sandbox.write("wave.cu8", bytes(generate_waveform(Modulation::Qpsk)));
    sandbox
        .write("symbols.cu8", bytes(receive_frame(&generate_symbols(Modulation::Qpsk, 1, 2000))));
    for input in ["wave.cu8", "symbols.cu8", "symbols.cu8 --sps 1"] {
        let answer = sandbox.json(&format!("identify --json {input}")).remove(0);
        assert_eq!(answer["modulation"], "QPSK", "{input}");
    }
}

#[test]
fn a_constant_pilot_keeps_its_dc() {
    let pilots = receive_frame(&Frame::from_fn(1, 16, |_, _| C32::ONE));
    let answer = identify_frame(&pilots, "--sps 1 --pilots hadamard:16");
    assert_eq!((&answer["verdict"], &answer["tx_antennas"]), (&json!("pilots-only"), &json!(1)));
}

#[test]
fn a_file_truncated_inside_a_sample_is_answered_with_a_warning() {
    let sandbox = with_capture();
    sandbox.write("cut.cf32", &sandbox.read("qpsk.cf32")[..8 * SAMPLES - 3]);
    let answer = sandbox.json("identify --json cut.cf32").remove(0);
    assert_eq!(answer["modulation"], "QPSK");
    assert_mentions(&answer["warnings"].to_string(), &["cut off"]);
    assert_mentions(&sandbox.fail(0, "identify cut.cf32"), &["warning: cut.cf32", "cut off"]);
}

#[test]
fn a_window_is_read_alone_and_its_answer_is_indexed_from_the_file_start() {
    let sandbox = with_capture();
    let unreadable = encode_cf32(&[C32::new(f32::NAN, 0.0); 1000]);
    sandbox.write("a.cf32", [&unreadable[..], &sandbox.read("qpsk.cf32"), &unreadable].concat());
    let answer = sandbox.json("identify --json a.cf32 --start 1k --length 8000").remove(0);
    assert_eq!(answer["modulation"], "QPSK");
    assert_near(&answer["start"], 1000.0, 100.0);
}

#[test]
fn each_tuning_of_a_recording_is_answered_on_its_own_frequency() {
    let sandbox = with_capture();
    let second = encode_cf32(generate_waveform(Modulation::Bpsk).row(0));
    // The last tuning is too short to analyse, which must not fail the others.
    let data = [&sandbox.read("qpsk.cf32")[..], &second, &second[..80]].concat();
    sandbox.write("a.433.92M.sigmf-data", data);
    let capture = |n: usize| json!({ "core:sample_start": n * SAMPLES, "core:frequency": n << 20 });
    let global = json!({ "core:datatype": "cf32_le", "core:sample_rate": 1000 });
    let meta = json!({ "global": global, "captures": [capture(0), capture(1), capture(2)] });
    sandbox.write("a.433.92M.sigmf-meta", meta.to_string());
    let answers = sandbox.json("identify --json a.433.92M.sigmf-data");
    assert_eq!(answers.len(), 2);
    for (answer, (name, hertz)) in answers.iter().zip([("QPSK", 80), ("BPSK", 80 + (1 << 20))]) {
        assert_eq!(answer["modulation"], name);
        assert_near(&answer["frequency"], hertz.into(), 1.0);
        assert_mentions(&answer["warnings"].to_string(), &["too short"]);
    }
}
