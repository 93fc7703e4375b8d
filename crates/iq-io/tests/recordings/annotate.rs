//! `Annotator`, and the atomic writes that it relies on.

use std::fs;
use std::path::Path;

use iq_io::{AnnotateOptions, Annotation, Annotator, Error, ErrorKind, OpenOptions, Recording};
use serde_json::{Value, json};

use crate::npy::build_npy;
use crate::sigmf::{BYTES, build_metadata, build_tar};
use crate::wav::build_wav;
use crate::{TestDirectory, assert_error, encode_floats, hash_sha512, list_segments};

const DEFAULT: AnnotateOptions =
    AnnotateOptions { sample_rate: None, centre_frequency: None, force: false };
const FORCED: AnnotateOptions = AnnotateOptions { force: true, ..DEFAULT };

/// Writes one annotation in place of those with the same label, and returns the file's contents.
fn annotate(recording: &Recording, path: &Path, options: AnnotateOptions) -> Result<Value, Error> {
    let new = Annotation::new(1, 2, "QPSK").with("mimoscope:snr_db", 9.5).with_band(-1.0, 1.0);
    Annotator::new(recording, path, options)?.write(&[new], |old| old.label() == Some("QPSK"))?;
    Ok(serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
}

fn annotate_in_place(path: &Path, options: AnnotateOptions) -> Result<Value, Error> {
    annotate(&Recording::open(path)?, path, options)
}

/// The name and contents of every file.
fn snapshot_files(directory: &TestDirectory) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(directory.path("")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

#[test]
fn everything_is_kept_and_new_annotations_are_absolute_sorted_and_not_repeated() {
    let directory = TestDirectory::new();
    let foreign = json!({ "name": "lab", "version": "2", "optional": true });
    let mut before = build_metadata(json!({
        "core:offset": 1000, "core:sample_rate": 4, "core:extensions": [foreign], "lab:x": [0.1, null],
    }));
    before["captures"] = json!([{ "core:sample_start": 1000, "lab:gain": 31 }]);
    before["annotations"] =
        json!([{ "core:sample_start": 1000, "lab:by": "é" }, { "core:sample_start": 1003 }]);
    let path = directory.write_sigmf("a", before.clone(), BYTES);
    let mut after = annotate_in_place(&path, DEFAULT).unwrap();
    let files = snapshot_files(&directory);
    annotate_in_place(&path, DEFAULT).unwrap();
    assert_eq!((files.len(), &files), (2, &snapshot_files(&directory)));

    let new = after["annotations"].as_array_mut().unwrap().remove(1);
    assert_eq!((&new["core:sample_start"], &new["core:label"]), (&json!(1001), &json!("QPSK")));
    let declared = after["global"]["core:extensions"].as_array_mut().unwrap().remove(1);
    assert_eq!(declared["name"], "mimoscope");
    assert_eq!(after.to_string(), before.to_string());
}

#[test]
fn superseded_annotations_are_removed_and_other_numbers_keep_their_text() {
    let directory = TestDirectory::new();
    let numbers =
        ["1700000000.123456789", "340282366920938463463374607431768211455", "1.10", "1e3"];
    let [time, serial, gain, rate] = numbers;
    directory.write("a.sigmf-data", BYTES);
    let text = format!(
        r#"{{"global": {{"core:datatype": "ci8", "core:sample_rate": {rate}, "lab:id": [{serial}]}},
        "captures": [{{"core:sample_start": 0, "lab:gain": {gain}}}],
        "annotations": [{{"core:sample_start": 0, "lab:time": {time}}},
            {{"core:sample_start": 3, "core:label": "QPSK"}}]}}"#
    );
    let path = directory.write("a.sigmf-meta", text);
    for target in [directory.path("copy.sigmf-meta"), path.clone()] {
        annotate(&Recording::open(&path).unwrap(), &target, DEFAULT).unwrap();
        let text = fs::read_to_string(&target).unwrap();
        assert!(numbers.iter().all(|number| text.contains(number)), "{text}");
        let annotations = Recording::open(target).unwrap().annotations().unwrap();
        assert_eq!(Vec::from_iter(annotations.iter().map(|each| each.start)), [0, 1]);
    }
}

#[test]
fn any_recording_gets_a_new_pair_of_a_viewable_datatype_that_reads_the_same() {
    let directory = TestDirectory::new();
    let text = build_metadata(json!({ "core:num_channels": 2 })).to_string();
    let doubles = [0.5f64, 0.25, -1.0, 2.0].map(f64::to_le_bytes).concat();
    let global = json!({ "core:datatype": "cf64_le", "core:sha512": hash_sha512(&doubles) });
    directory.write("g.sigmf-data", &doubles);
    let ramp = |count: u8| encode_floats((0..count).map(f32::from));
    let archive = build_tar(&[("x.sigmf-meta", text.as_bytes()), ("x.sigmf-data", &BYTES)]);
    let sources = [
        ("a.ci8", BYTES.to_vec(), "ci8"),
        ("b.ci16", [&BYTES[..], &[9]].concat(), "ci16_le"),
        ("c.wav", build_wav(1, 16, hound::SampleFormat::Int), "ri16_le"),
        ("d.wav", build_wav(2, 24, hound::SampleFormat::Int), "cf32_le"),
        ("e.npy", build_npy("<c8", false, "2, 2, 3", &ramp(24)), "cf32_le"),
        ("split.npy", build_npy("<f4", false, "2, 3", &ramp(6)), "cf32_le"),
        ("doubles.npy", build_npy("<c16", false, "2,", &doubles), "cf32_le"),
        ("f.sigmf", archive, "ci8"),
        ("g.sigmf-meta", build_metadata(global).to_string().into_bytes(), "cf32_le"),
    ];
    for (name, bytes, datatype) in sources {
        let source = directory.open(name, bytes).unwrap();
        let path = directory.path(&format!("{name}.sigmf-meta"));
        let metadata = annotate(&source, &path, DEFAULT).unwrap();
        assert_eq!(metadata["global"]["core:datatype"], datatype, "{name}");
        assert_eq!(annotate(&source, &path, DEFAULT).unwrap(), metadata);
        let (copy, last) = (Recording::open(path).unwrap(), source.frames() - 1);
        assert_eq!(copy.read_frame(last).unwrap(), source.read_frame(last).unwrap(), "{name}");
        assert_eq!(copy.sample_rate(), source.sample_rate());
        assert_eq!(copy.annotations().unwrap().len(), 1);
    }
}

#[test]
fn a_copy_of_a_dataset_with_headers_holds_samples_only() {
    let directory = TestDirectory::new();
    let stored = [99, 1, 2, 3, 4, 99, 99, 5, 6, 7, 8, 98];
    directory.write("a.dat", stored);
    let mut metadata = build_metadata(json!({
        "core:dataset": "a.dat", "core:trailing_bytes": 1, "core:sha512": hash_sha512(&stored),
    }));
    let capture = |start, bytes| json!({ "core:sample_start": start, "core:header_bytes": bytes });
    metadata["captures"] = json!([capture(0, 1), capture(2, 2)]);
    let source = directory.open("a.sigmf-meta", metadata.to_string()).unwrap();
    let copied = annotate(&source, &directory.path("b.sigmf-meta"), DEFAULT).unwrap().to_string();
    assert_eq!(fs::read(directory.path("b.sigmf-data")).unwrap(), BYTES);
    assert!(!copied.contains("_bytes") && !copied.contains("dataset"), "{copied}");
    let copy = Recording::open(directory.path("b.sigmf-meta")).unwrap();
    assert_eq!(copy.read_frame(0).unwrap(), source.read_frame(0).unwrap());
}

#[test]
fn a_copy_of_several_antennas_keeps_their_offset_and_gaps() {
    let directory = TestDirectory::new();
    let mut metadata = build_metadata(json!({ "core:offset": 10 }));
    metadata["captures"] =
        json!([{ "core:sample_start": 10 }, { "core:sample_start": 13, "core:global_index": 50 }]);
    let paths = ["a", "b"].map(|name| directory.write_sigmf(name, metadata.clone(), BYTES));
    let source = OpenOptions::default().open_antennas(&paths).unwrap();
    let copied = annotate(&source, &directory.path("c.sigmf-meta"), DEFAULT).unwrap();
    assert_eq!(copied["captures"], metadata["captures"]);
    assert_eq!(copied["annotations"][0]["core:sample_start"], 11);
}

#[test]
fn the_file_states_the_rate_and_centre_that_the_annotations_assume() {
    let directory = TestDirectory::new();
    let mut metadata = build_metadata(json!({ "core:sample_rate": 4 }));
    metadata["captures"] = json!([{ "core:sample_start": 0, "core:frequency": 5 }]);
    let mislabelled = directory.write_sigmf("a", metadata, BYTES);
    let no_captures = directory.write_sigmf("b", build_metadata(json!({})), BYTES);
    let options =
        AnnotateOptions { sample_rate: Some(8.0), centre_frequency: Some(9.0), ..DEFAULT };
    for (source, target) in [
        (&directory.write("c.ci8", BYTES), &directory.path("c.sigmf-meta")),
        (&mislabelled, &directory.path("d.sigmf-meta")),
        (&mislabelled, &mislabelled),
        (&no_captures, &no_captures),
    ] {
        annotate(&Recording::open(source).unwrap(), target, options).unwrap();
        let annotated = Recording::open(target).unwrap();
        assert_eq!(annotated.sample_rate(), Some(8.0));
        assert_eq!(list_segments(&annotated), [(0..4, Some(9.0))]);
    }
    let options = AnnotateOptions { sample_rate: Some(16.0), ..DEFAULT };
    let twice = annotate_in_place(&mislabelled, options).unwrap();
    assert_eq!(twice["global"]["mimoscope:original_sample_rate"], 4);
    assert_eq!(twice["captures"][0]["mimoscope:original_frequency"], 5);

    // The raw file has no centre, so its edges are baseband, but its copy now states one.
    let raw = Recording::open(directory.path("c.ci8")).unwrap();
    let rerun = annotate(&raw, &directory.path("c.sigmf-meta"), DEFAULT).unwrap();
    assert_eq!(rerun["annotations"][0]["core:freq_lower_edge"], 8.0);
}

#[test]
fn annotating_a_member_updates_its_hash_in_every_collection() {
    let (directory, metadata) = (TestDirectory::new(), build_metadata(json!({})));
    let hash = hash_sha512(metadata.to_string().as_bytes());
    let members = ["a", "b"].map(|name| directory.write_sigmf(name, metadata.clone(), BYTES));
    let write_collection = |name: &str, streams: Value| {
        let file = json!({ "collection": { "core:streams": streams, "lab:site": 1 } });
        directory.write(&format!("{name}.sigmf-collection"), file.to_string())
    };
    let collections = [
        write_collection(
            "x",
            json!([{ "name": "a", "hash": hash }, { "name": "b", "hash": hash }]),
        ),
        write_collection("y", json!([["b", hash], ["a", hash]])),
    ];
    let stale = write_collection("z", json!([["a", hash_sha512(b"")]]));
    let stale_text = fs::read(&stale).unwrap();
    annotate_in_place(&members[0], DEFAULT).unwrap();
    for collection in collections {
        assert_eq!(Recording::open(&collection).unwrap().antennas(), 2);
        assert!(fs::read_to_string(collection).unwrap().contains("lab:site"));
    }
    assert_eq!(fs::read(stale).unwrap(), stale_text);
}

#[test]
fn version_0_extensions_become_a_list() {
    let directory = TestDirectory::new();
    let global = json!({ "core:version": "0.0.2", "core:extensions": { "lab": "optional" } });
    let path = directory.write_sigmf("a", build_metadata(global), BYTES);
    for target in [directory.path("b.sigmf-meta"), path.clone()] {
        let metadata = annotate(&Recording::open(&path).unwrap(), &target, DEFAULT).unwrap();
        let declared = &metadata["global"]["core:extensions"];
        assert_eq!(declared[0], json!({ "name": "lab", "version": "0.0.0", "optional": true }));
        assert_eq!(declared[1]["name"], "mimoscope");
        assert_eq!(metadata["global"]["core:version"], "1.2.0");
    }
}

#[test]
fn a_failure_before_or_during_the_copy_leaves_no_file() {
    let (directory, mut metadata) = (TestDirectory::new(), build_metadata(json!({})));
    metadata["annotations"] = json!(7);
    let malformed = Recording::open(directory.write_sigmf("a", metadata, BYTES)).unwrap();
    let shrunk = directory.open("b.ci8", BYTES).unwrap();
    directory.write("b.ci8", []);
    let (files, target) = (snapshot_files(&directory), directory.path("c.sigmf-meta"));
    assert_error(Annotator::new(&malformed, &target, DEFAULT), &["not a valid"]);
    assert_error(annotate(&shrunk, &target, DEFAULT), &["shrank"]);
    assert_eq!(snapshot_files(&directory), files);
}

#[test]
fn other_files_are_replaced_only_by_force_and_never_labelled() {
    let directory = TestDirectory::new();
    let mut samples = vec![0; 1 << 20];
    let mut metadata = build_metadata(json!({}));
    metadata["annotations"] = json!([{ "core:sample_start": 0, "core:label": "other" }]);
    directory.write_sigmf("other", metadata.clone(), &samples);
    directory.write("no-data.sigmf-meta", metadata.to_string());
    directory.write("malformed.sigmf-meta", "{");
    directory.write("no-metadata.sigmf-data", "samples");
    samples[700_001] = 1;
    let recording = directory.open("a.ci8", &samples).unwrap();
    for (name, cause) in [
        ("other", "another recording"),
        ("no-data", "is missing"),
        ("malformed", "not a valid"),
        ("no-metadata", "already exists"),
    ] {
        let (files, path) =
            (snapshot_files(&directory), directory.path(&format!("{name}.sigmf-meta")));
        let error = Annotator::new(&recording, &path, DEFAULT).unwrap_err();
        assert!(matches!(&error.kind, ErrorKind::WouldOverwrite(text) if text.contains(cause)));
        Annotator::new(&recording, &path, FORCED).unwrap();
        assert!(snapshot_files(&directory) == files, "checking {name} changed a file");
        let replaced = annotate(&recording, &path, FORCED).unwrap();
        assert_eq!(replaced["annotations"].as_array().unwrap().len(), 1);
        assert!(fs::read(path.with_extension("sigmf-data")).unwrap() == samples);
    }
}

#[test]
fn inputs_are_not_replaced_even_by_force() {
    let directory = TestDirectory::new();
    let paths =
        ["a", "b"].map(|name| directory.write_sigmf(name, build_metadata(json!({})), BYTES));
    let both = OpenOptions::default().open_antennas(&paths).unwrap();
    assert_error(annotate(&both, &paths[0], FORCED), &["several antennas"]);
    assert_error(annotate(&both, &directory.path("a.sigmf-data"), FORCED), &[".sigmf-meta"]);

    let options = OpenOptions { format: "ci16_be".parse().ok(), ..OpenOptions::default() };
    let truncated = options.open(directory.write("c.sigmf-data", [1; 9])).unwrap();
    assert_error(annotate(&truncated, &directory.path("c.sigmf-meta"), FORCED), &["is an input"]);
    let complete = options.open(directory.write("d.sigmf-data", BYTES)).unwrap();
    let metadata = annotate(&complete, &directory.path("d.sigmf-meta"), FORCED).unwrap();
    assert_eq!(metadata["global"]["core:datatype"], "ci16_be");
    assert_eq!(fs::read(directory.path("d.sigmf-data")).unwrap(), BYTES);
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_link_and_permissions_and_an_uncommitted_write_changes_nothing() {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    let directory = TestDirectory::new();
    let (real, link) = (directory.write("real", "old"), directory.path("link"));
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    for (commit, expected) in [(false, "old"), (true, "new")] {
        let mut file = iq_io::AtomicFile::create(&link).unwrap();
        file.write_all(b"new").unwrap();
        if commit {
            file.commit().unwrap();
        }
        assert_eq!(fs::read_to_string(&real).unwrap(), expected);
    }
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink() && fs::read_dir(directory.path("")).unwrap().count() == 2);
}
