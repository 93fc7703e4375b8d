//! Files as recorders write them.

use serde_json::json;

use crate::*;

fn encode_ci16(modulation: Modulation) -> Vec<u8> {
    let frame = generate_waveform(modulation);
    split_parts(frame.row(0)).flat_map(|part| ((part * 8000.0) as i16).to_le_bytes()).collect()
}

/// The RIFF header and format chunk of 16-bit stereo at 10 kHz.
fn build_wav_header(riff_size: &[u8; 4]) -> Vec<u8> {
    let format = [16, 0x2_0001, 10_000, 40_000, 0x10_0004].map(u32::to_le_bytes).concat();
    [b"RIFF", &riff_size[..], b"WAVEfmt ", &format].concat()
}

fn write_sigmf(sandbox: &Sandbox, name: &str, global: Value, captures: Value, data: &[u8]) {
    let metadata = json!({ "global": global, "captures": captures });
    sandbox.write(&format!("{name}.sigmf-meta"), metadata.to_string());
    sandbox.write(&format!("{name}.sigmf-data"), data);
}

#[test]
fn wav_files_with_several_chunks_or_a_wrong_size_are_analysed_whole() {
    let (sandbox, samples) = (Sandbox::new(), encode_ci16(Modulation::Qpsk));
    let mut chunked = build_wav_header(&[0; 4]);
    for block in samples.chunks(1000) {
        chunked.extend([&b"kiwi\x02\0\0\0\0\0data"[..], &1000u32.to_le_bytes(), block].concat());
    }
    let with_size =
        |size: &[u8; 4]| [&build_wav_header(b"----")[..], b"data", size, &samples].concat();
    for (file, warning_count) in
        [(chunked, 0), (with_size(&400u32.to_le_bytes()), 1), (with_size(b"----"), 0)]
    {
        sandbox.write("a.wav", file);
        let answer = sandbox.json("identify --json a.wav").remove(0);
        assert_eq!(answer["modulation"], "QPSK");
        assert_near(&answer["length"], SAMPLES as f64, 100.0);
        assert_near(&answer["symbol_rate"], 10_000.0 / SPS, 1.0);
        assert_eq!(answer["warnings"].to_string().matches("declares").count(), warning_count);
    }
}

#[test]
fn each_side_of_a_gap_is_answered_separately() {
    let sandbox = Sandbox::new();
    let data = [Modulation::Qpsk, Modulation::Qam16].map(encode_ci16).concat();
    let captures = json!([{ "core:sample_start": 0 }, { "core:sample_start": SAMPLES, "core:global_index": 1e6 }]);
    write_sigmf(&sandbox, "a", json!({ "core:datatype": "ci16_le" }), captures, &data);
    let answers = sandbox.json("identify --json a.sigmf-meta");
    let modulations: Vec<_> = answers.iter().map(|answer| &answer["modulation"]).collect();
    assert_eq!(modulations, ["QPSK", "16QAM"]);
}

#[test]
fn members_with_different_offsets_show_one_transmit_antenna() {
    let (sandbox, frame) =
        (Sandbox::new(), receive_frame(&generate_symbols(Modulation::Qpsk, 1, 1000)));
    for (antenna, name, offset) in [(0, "a", 0), (1, "b", 100)] {
        let global = json!({ "core:datatype": "cf32_le", "core:offset": offset });
        write_sigmf(&sandbox, name, global, json!([]), &encode_cf32(&frame.row(antenna)[offset..]));
    }
    let streams = json!([{ "name": "a" }, { "name": "b" }]);
    let collection = json!({ "collection": { "core:streams": streams } });
    sandbox.write("all.sigmf-collection", collection.to_string());
    let answer = sandbox.json("identify --json --sps 1 all.sigmf-collection").remove(0);
    assert_eq!((&answer["modulation"], &answer["tx_antennas"]), (&json!("QPSK"), &json!(1)));
}

#[test]
fn one_channel_pairs_two_real_sigmf_channels() {
    let (sandbox, data) = (Sandbox::new(), encode_ci16(Modulation::Qpsk));
    let global = json!({ "core:datatype": "ri16_le", "core:num_channels": 2 });
    write_sigmf(&sandbox, "a", global, json!([]), &data);
    let answer = sandbox.json("identify --json a.sigmf-meta --channels 1").remove(0);
    assert_eq!(answer["modulation"], "QPSK");
    assert_near(&answer["carrier_offset"], OFFSET, 1e-3);
}

#[test]
fn options_override_the_rate_and_centre_in_the_name() {
    let sandbox = Sandbox::new();
    sandbox.write("g002_315M_250k.cs16", encode_ci16(Modulation::Qpsk));
    for (options, rate, centre) in
        [("", 250e3, 315e6), ("--sample-rate 1k", 1e3, 315e6), ("--frequency 1G", 250e3, 1e9)]
    {
        let answers = sandbox.json(&format!("identify --json g002_315M_250k.cs16 {options}"));
        assert_near(&answers[0]["frequency"], centre + OFFSET * rate, 1e-3 * rate);
    }
}
