//! Sample indices in SigMF: gaps, offsets, and the alignment of a collection's members.

use iq_io::{AnnotateOptions, Annotation, Annotator, Error, Recording};
use serde_json::{Value, json};

use crate::sigmf::{BYTES, build_metadata};
use crate::{TestDirectory, assert_error, list_segments, read_integers};

/// The segments' starts in 3 s at 1 kHz, with one capture per second that has these values of `key`.
fn find_starts(keys: &[(&str, Value)]) -> Vec<u64> {
    let mut metadata = build_metadata(json!({ "core:sample_rate": 1000 }));
    let build_capture = |index: usize| {
        let mut capture = json!({ "core:sample_start": 1000 * index });
        for (key, values) in keys.iter().filter(|(_, values)| !values[index].is_null()) {
            capture[key] = values[index].clone();
        }
        capture
    };
    metadata["captures"] = (0..3).map(build_capture).collect();
    let directory = TestDirectory::new();
    let recording = Recording::open(directory.write_sigmf("a", metadata, [0; 6000])).unwrap();
    recording.tunings().iter().map(|tuning| tuning.samples.start).collect()
}

fn format_times(seconds: [&str; 3]) -> (&'static str, Value) {
    ("core:datetime", seconds.map(|second| format!("2025-12-31T23:59:{second}Z")).into())
}

/// A collection whose members have these offsets, and hold their absolute indices as I.
fn open_collection(offsets: [u8; 3], retuning_index: u8) -> Result<Recording, Error> {
    let directory = TestDirectory::new();
    for (name, offset) in ["a", "b", "c"].into_iter().zip(offsets) {
        let mut metadata = build_metadata(json!({ "core:offset": offset }));
        metadata["captures"] = json!([
            { "core:sample_start": offset, "core:frequency": 1, "core:header_bytes": 1 },
            { "core:sample_start": retuning_index, "core:frequency": 2 },
        ]);
        let samples = (offset..offset + 6).flat_map(|index| [index, 0]);
        directory.write_sigmf(name, metadata, Vec::from_iter([99].into_iter().chain(samples)));
    }
    let streams = json!([{ "name": "a" }, { "name": "b" }, { "name": "c" }]);
    let collection = json!({ "collection": { "core:streams": streams } });
    directory.open("all.sigmf-collection", collection.to_string())
}

#[test]
fn a_jump_in_the_global_index_starts_a_segment() {
    for (indices, expected) in [
        (json!([500, 1500, 2500]), &[0][..]),
        (json!([500, 1501, 2501]), &[0, 1000]),
        (json!([null, 1000, 9000]), &[0, 2000]),
        (json!([500, null, 2500]), &[0]),
        (json!([0, 0, 0]), &[0, 1000, 2000]),
        (json!([0, "invalid", u64::MAX]), &[0, 2000]),
    ] {
        assert_eq!(find_starts(&[("core:global_index", indices.clone())]), expected, "{indices}");
    }
}

#[test]
fn a_jump_in_time_beyond_its_resolution_starts_a_segment() {
    for (seconds, expected) in [
        (["00", "01", "02"], &[0][..]),
        (["00", "02", "03"], &[0]),
        (["00", "01", "30"], &[0, 2000]),
        (["30", "01", "02"], &[0, 1000]),
        (["00", "01.005000", "02.005000"], &[0, 1000]),
        (["00.000000", "01.000050", "02.000100"], &[0]),
        (["00.000", "00.000", "00.000"], &[0]),
        (["00", "invalid", "02"], &[0]),
    ] {
        assert_eq!(find_starts(&[format_times(seconds)]), expected, "{seconds:?}");
    }
}

#[test]
fn a_contiguous_global_index_overrides_jitter_in_time() {
    let indices = ("core:global_index", json!([0, 1000, 2000]));
    assert_eq!(find_starts(&[indices, format_times(["00.000", "01.200", "02.100"])]), [0]);
}

#[test]
fn starts_below_the_offset_are_relative_to_the_file() {
    let directory = TestDirectory::new();
    for offset in [2, 1000] {
        let mut metadata = build_metadata(json!({ "core:offset": offset }));
        let capture = |start, hz| json!({ "core:sample_start": start, "core:frequency": hz });
        metadata["captures"] = json!([capture(0, 1e9), capture(3, 2e9)]);
        metadata["annotations"] = json!([{ "core:sample_start": 1 }]);
        let path = directory.write_sigmf("a", metadata, BYTES);
        let recording = Recording::open(&path).unwrap();
        assert_eq!(list_segments(&recording), [(0..3, Some(1e9)), (3..4, Some(2e9))]);

        let annotator = Annotator::new(&recording, &path, AnnotateOptions::default()).unwrap();
        annotator.write(&[Annotation::new(3, 1, "new")], |_| false).unwrap();
        let annotations = Recording::open(&path).unwrap().annotations().unwrap();
        let spans = annotations.iter().map(|annotation| (annotation.start, annotation.length));
        assert_eq!(Vec::from_iter(spans), [(1, 2), (3, 1)]);
    }
}

#[test]
fn members_are_aligned_by_absolute_index_in_any_order() {
    for offsets in [[10, 11, 12], [12, 11, 10], [11, 10, 12]] {
        let recording = open_collection(offsets, 14).unwrap();
        assert_eq!(read_integers(&recording, 128.0), [[(12, 0), (13, 0), (14, 0), (15, 0)]; 3]);
        assert_eq!(list_segments(&recording), [(0..2, Some(1.0)), (2..4, Some(2.0))]);
        assert!(recording.warnings()[0].contains("core:offset"));
    }
    assert_error(open_collection([10, 10, 16], 20), &["core:offset", "cannot be aligned"]);
}
