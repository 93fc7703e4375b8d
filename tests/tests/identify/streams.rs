//! `--follow`, directories, and signals that change.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use iq_io::Recording;

use crate::*;

/// One second of [`generate_bursts`] holds one burst.
const FOLLOW: &str = "--follow --json --sample-rate 16k";
const NAMES: [&str; 4] = ["QPSK", "16QAM", "BPSK", "QPSK"];

/// A burst of each of [`NAMES`], each followed by as much noise.
fn generate_bursts() -> Vec<u8> {
    let noise = generate_noise(1, SAMPLES, 0.02);
    let encode = |name: &str| {
        [generate_waveform(name.parse().unwrap()), noise.clone()].map(|f| encode_cf32(f.row(0)))
    };
    NAMES.map(encode).concat().concat()
}

fn spawn_piped(sandbox: &Sandbox, line: &str) -> Child {
    let mut command = Command::new(end_to_end::program());
    command.current_dir(sandbox.path("")).args(line.split_whitespace()).env_remove("RUST_LOG");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The modulations that `child` prints, as it prints them.
fn read_names(child: &mut Child) -> impl Iterator<Item = Value> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["modulation"].clone())
}

#[test]
fn follow_answers_a_pipe_before_it_ends() {
    let sandbox = Sandbox::new();
    let mut child = spawn_piped(&sandbox, &format!("identify - --format cf32 {FOLLOW}"));
    let (mut input, mut names) = (child.stdin.take().unwrap(), read_names(&mut child));
    // The pipe may deliver a part of a sample.
    generate_bursts().chunks(1001).for_each(|bytes| input.write_all(bytes).unwrap());
    assert_eq!(names.by_ref().take(2).collect::<Vec<_>>(), NAMES[..2]);
    drop(input);
    assert_eq!(names.collect::<Vec<_>>(), NAMES[2..]);
    assert!(child.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn follow_reads_a_growing_file_and_prints_what_is_pending_on_interrupt() {
    let (sandbox, bytes) = (Sandbox::new(), generate_bursts());
    let mut file = std::fs::File::create(sandbox.path("growing.cf32")).unwrap();
    let mut child = spawn_piped(&sandbox, &format!("identify growing.cf32 {FOLLOW}"));
    let mut names = read_names(&mut child);
    // The second part ends with the last burst, which is therefore pending.
    let (first, second) = bytes[..bytes.len() * 7 / 8].split_at(bytes.len() * 5 / 8 + 3);
    file.write_all(first).unwrap();
    assert_eq!(names.next().unwrap(), NAMES[0]);
    file.write_all(second).unwrap();
    assert_eq!(names.by_ref().take(2).collect::<Vec<_>>(), NAMES[1..3]);
    let interrupt = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert_eq!(names.collect::<Vec<_>>(), NAMES[3..]);
    assert!(child.wait().unwrap().success());
}

#[test]
fn follow_ends_quietly_when_its_output_is_closed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cf32", generate_bursts());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(end_to_end::program());
    command.arg("identify").arg(sandbox.path("a.cf32")).args(FOLLOW.split_whitespace());
    let output = command.env_remove("RUST_LOG").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[test]
fn follow_prints_a_table_of_the_selected_samples() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cf32", generate_bursts());
    let table = sandbox.run("identify a.cf32 --follow --start 12000 --length 16000");
    let [headings, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    assert_mentions(headings, &["start", "modulation", "power"]);
    assert_mentions(row, &["16QAM"]);
    let start: u64 = row.split_whitespace().next().unwrap().parse().unwrap();
    assert!(start.abs_diff(16_000) < 50, "{start}");
}

#[test]
fn follow_rejects_what_it_cannot_do() {
    let sandbox = with_capture();
    assert_mentions(&sandbox.fail(2, "identify qpsk.cf32 qpsk.cf32 --follow"), &["one recording"]);
    assert_mentions(&sandbox.fail(2, "identify qpsk.cf32 --follow --report a.html"), &["--report"]);
    assert_mentions(&sandbox.fail(1, "identify absent.cf32 --follow"), &["absent.cf32"]);
    assert_mentions(&sandbox.fail(1, "identify - --format wav --follow"), &["raw samples"]);
    assert_mentions(&sandbox.fail(1, "identify - --format cu8 --follow"), &["32 samples"]);
}

#[test]
fn a_directory_gives_each_of_its_recordings_once() {
    let sandbox = with_capture();
    std::fs::create_dir_all(sandbox.path("all/empty")).unwrap();
    sandbox.run("identify qpsk.cf32 --annotate all/b.sigmf-meta");
    sandbox.write("all/a.npy", encode_npy(&[&generate_waveform(Modulation::Bpsk)]));
    sandbox.write("all/notes.txt", "not a recording");
    sandbox.write("all/.hidden.npy", "not a recording");
    let answers = sandbox.json("identify all --json");
    assert_eq!(answers.iter().map(|a| &a["modulation"]).collect::<Vec<_>>(), ["BPSK", "QPSK"]);
    assert_mentions(&sandbox.fail(1, "identify all/empty"), &["empty", "directory"]);
}

#[test]
fn annotations_name_each_burst_and_each_frame_of_a_pool() {
    let sandbox = Sandbox::new();
    sandbox.write("bursts.cf32", generate_bursts());
    let names = ["QPSK", "16QAM", "16QAM", "QPSK", "16QAM", "QPSK"];
    let frames = names.map(|name| receive_frame(&generate_symbols(name.parse().unwrap(), 1, 256)));
    sandbox.write("pool.npy", encode_npy(&frames.each_ref()));
    for (input, expected) in [("bursts.cf32", &NAMES[..]), ("pool.npy --pool --sps 1", &names)] {
        sandbox.run(&format!("identify {input} --annotate a.sigmf-meta --force"));
        let recording = Recording::open(sandbox.path("a.sigmf-meta")).unwrap();
        let annotations = recording.annotations().unwrap();
        assert_eq!(annotations.iter().flat_map(|a| a.label()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_rows_of_a_matrix_are_frames_if_they_share_no_signal() {
    let (sandbox, rows) = (Sandbox::new(), generate_symbols(Modulation::Qpsk, 3, 256));
    let mut writer = NpyWriter::new(Vec::new(), &[3, 256]).unwrap();
    writer.write(rows.as_slice()).unwrap();
    sandbox.write("matrix.npy", writer.finish().unwrap());
    let answers = sandbox.json("identify matrix.npy --json --sps 1");
    assert_eq!(answers.iter().map(|answer| &answer["frame"]).collect::<Vec<_>>(), [0, 1, 2]);
    assert_mentions(&answers[0]["warnings"].to_string(), &["share no signal"]);
    assert_eq!(identify_frame(&rows, "--sps 1")["tx_antennas"], 3);
}
