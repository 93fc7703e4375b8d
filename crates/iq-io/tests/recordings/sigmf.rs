use std::io::{Cursor, Write};

use iq_io::{OpenOptions, Recording};
use serde_json::{Value, json};

use crate::{
    TestDirectory, assert_error, hash_sha512, list_segments, read_integers, two_channel_samples,
};

pub const BYTES: [u8; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// Metadata for `ci8`, with `global` keys added.
pub fn build_metadata(global: Value) -> Value {
    let mut all = json!({ "core:datatype": "ci8", "core:version": "1.2.0" });
    all.as_object_mut().unwrap().extend(global.as_object().unwrap().clone());
    json!({ "global": all, "captures": [], "annotations": [] })
}

pub fn build_tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, name, bytes).unwrap();
    }
    builder.into_inner().unwrap()
}

/// One archive of each kind, by its extension.
pub fn build_archives(members: &[(&str, &[u8])]) -> [(&'static str, Vec<u8>); 4] {
    let uncompressed = build_tar(members);
    let mut gz = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gz.write_all(&uncompressed).unwrap();
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&uncompressed).unwrap();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for &(name, bytes) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    [
        ("sigmf", uncompressed),
        ("sigmf.gz", gz.finish().unwrap()),
        ("sigmf.xz", xz.finish().unwrap()),
        ("sigmf.zip", zip.finish().unwrap().into_inner()),
    ]
}

#[test]
fn channels_interleave_and_either_file_or_the_base_name_opens() {
    let directory = TestDirectory::new();
    directory.write_sigmf("a.433.92M", build_metadata(json!({ "core:num_channels": 2 })), BYTES);
    for name in ["a.433.92M.sigmf-meta", "a.433.92M.sigmf-data", "a.433.92M"] {
        let recording = Recording::open(directory.path(name)).unwrap();
        assert_eq!(read_integers(&recording, 128.0), two_channel_samples());
        assert_eq!((recording.sample_rate(), recording.files().len()), (None, 2));
    }
}

#[test]
fn a_collection_reads_the_same_on_disk_and_in_an_archive() {
    let (directory, one) = (TestDirectory::new(), build_metadata(json!({})).to_string());
    let hash = hash_sha512(one.as_bytes());
    let streams = json!([{ "name": "rx.0", "hash": hash }, ["rx.1", hash.to_uppercase()]]);
    let collection = json!({ "collection": { "core:streams": streams } }).to_string();
    let members: [(&str, &[u8]); 5] = [
        ("all.sigmf-collection", collection.as_bytes()),
        ("rx.0.sigmf-meta", one.as_bytes()),
        ("rx.1.sigmf-meta", one.as_bytes()),
        ("rx.0.sigmf-data", &[1, 2, 5, 6]),
        ("rx.1.sigmf-data", &[3, 4, 7, 8]),
    ];
    let paths = members.map(|(name, bytes)| directory.write(name, bytes));
    assert_eq!(read_integers(&Recording::open(&paths[0]).unwrap(), 128.0), two_channel_samples());
    assert_eq!(
        read_integers(&directory.open("a.sigmf", build_tar(&members)).unwrap(), 128.0),
        two_channel_samples()
    );
    assert_error(directory.open("b.sigmf", build_tar(&members[1..])), &["2 recordings"]);

    directory.write("rx.1.sigmf-meta", one + " ");
    assert_error(Recording::open(&paths[0]), &["rx.1.sigmf-meta", "hash"]);
}

#[test]
fn every_kind_of_archive_reads_the_same_and_a_truncated_one_is_rejected() {
    let text =
        build_metadata(json!({ "core:num_channels": 2, "core:sha512": hash_sha512(&BYTES) }))
            .to_string();
    let members: [(&str, &[u8]); 3] = [
        ("deep/er/._x.sigmf-meta", b"resource fork"),
        ("deep/er/x.sigmf-data", &BYTES),
        ("deep/er/x.sigmf-meta", text.as_bytes()),
    ];
    for (extension, bytes) in build_archives(&members) {
        let name = format!("a.{extension}");
        assert_eq!(
            read_integers(&TestDirectory::new().open(&name, &bytes).unwrap(), 128.0),
            two_channel_samples()
        );
        assert_error(TestDirectory::new().open(&name, &bytes[..bytes.len() / 2]), &[&name]);
    }
}

#[test]
fn an_archive_that_would_unpack_past_the_limit_is_rejected_at_once() {
    let mut header = tar::Header::new_gnu();
    header.set_path("a.sigmf-data").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    let mut gz = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gz.write_all(header.as_bytes()).unwrap();
    assert_error(TestDirectory::new().open("a.sigmf.gz", gz.finish().unwrap()), &["limit"]);
}

#[test]
fn headers_and_trailing_bytes_are_skipped() {
    let directory = TestDirectory::new();
    directory.write("other.dat", [99, 99, 99, 99, 1, 2, 3, 4, 99, 99, 99, 99, 5, 6, 7, 8, 98, 98]);
    for offset in [0, 1000] {
        let mut meta = build_metadata(json!({
            "core:dataset": "other.dat", "core:trailing_bytes": 2, "core:offset": offset,
        }));
        let capture =
            |start| json!({ "core:sample_start": offset + start, "core:header_bytes": 4 });
        meta["captures"] = json!([capture(0), capture(2)]);
        let recording = directory.open("a.sigmf-meta", meta.to_string()).unwrap();
        assert_eq!(read_integers(&recording, 128.0), [[(1, 2), (3, 4), (5, 6), (7, 8)]]);
        assert_eq!(recording.read(0, 1..3).unwrap().row(0)[1].re, 5.0 / 128.0);
        assert!(recording.warnings().is_empty());
    }
}

#[test]
fn indices_are_absolute_and_an_open_annotation_ends_with_its_capture() {
    let directory = TestDirectory::new();
    let mut meta = build_metadata(json!({ "core:offset": 1000.0 }));
    let capture = |start, hz| json!({ "core:sample_start": start, "core:frequency": hz });
    meta["captures"] = json!([capture(1000, 1e9), capture(1001, 1e9), capture(1003, 2e9)]);
    meta["annotations"] = json!([{ "core:sample_start": 1001, "core:label": "second" }]);
    let recording = Recording::open(directory.write_sigmf("a", meta, BYTES)).unwrap();
    let annotation = &recording.annotations().unwrap()[0];
    assert_eq!((annotation.start, annotation.length, annotation.label()), (1, 2, Some("second")));
    assert_eq!(list_segments(&recording), [(0..3, Some(1e9)), (3..4, Some(2e9))]);
}

#[test]
fn a_bad_annotation_does_not_prevent_reading_samples() {
    let (directory, mut meta) = (TestDirectory::new(), build_metadata(json!({})));
    meta["annotations"] = json!([{ "core:sample_start": 0.5 }]);
    let recording = Recording::open(directory.write_sigmf("a", meta, BYTES)).unwrap();
    assert_error(recording.annotations(), &["a.sigmf-meta", "0.5 is not a count"]);
}

#[test]
fn a_hash_in_uppercase_and_a_byte_order_mark_are_accepted() {
    let directory = TestDirectory::new();
    let meta = build_metadata(json!({ "core:sha512": hash_sha512(&BYTES).to_uppercase() }));
    directory.write("A.SIGMF-DATA", BYTES);
    assert_eq!(directory.open("A.SIGMF-META", format!("\u{feff}{meta}")).unwrap().samples(), 4);
}

#[test]
fn bad_metadata_is_named_with_its_cause() {
    let directory = TestDirectory::new();
    for (global, cause) in [
        (json!({ "core:sha512": hash_sha512(b"other") }), "hash of"),
        (json!({ "core:dataset": "gone.dat" }), "gone.dat is missing"),
        (json!({ "core:dataset": "../a.sigmf-data" }), "same directory"),
        (json!({ "core:num_channels": 1_000_000 }), "limit"),
        (json!({ "core:num_channels": 0 }), "one channel"),
        (json!({ "core:num_channels": -1 }), "not a count"),
        (json!({ "core:datatype": "ci12" }), "ci12"),
        (json!({ "core:trailing_bytes": u64::MAX }), "no samples"),
    ] {
        let opened = Recording::open(directory.write_sigmf("a", build_metadata(global), BYTES));
        assert_error(opened, &["a.sigmf-meta", cause]);
    }
    assert_error(directory.open("b.sigmf-meta", "{"), &["b.sigmf-meta", "line 1"]);
    assert_error(directory.open("c.sigmf-data", BYTES), &["c.sigmf-meta is missing"]);
}

#[test]
fn an_unknown_extension_is_an_error_only_if_it_is_required() {
    let open = |extensions: Value| {
        let metadata = build_metadata(json!({ "core:extensions": extensions }));
        let directory = TestDirectory::new();
        Recording::open(directory.write_sigmf("a", metadata, BYTES))
    };
    let declare = |name, optional| json!({ "name": name, "version": "1", "optional": optional });
    assert_error(open(json!([declare("lab", true), declare("zipped", false)])), &["zipped"]);
    assert_error(open(json!({ "lab": "optional", "zipped": "v1.2" })), &["zipped"]);
    assert!(open(json!([declare("lab", true), declare("antenna", false)])).is_ok());
    assert!(open(json!({ "lab": "optional" })).is_ok());
}

#[test]
fn real_channels_are_paired_if_half_as_many_antennas_are_requested() {
    let directory = TestDirectory::new();
    let open = |stored: u64, requested| {
        let global = json!({ "core:datatype": "ri8", "core:num_channels": stored });
        let mut metadata = build_metadata(global);
        metadata["captures"] = json!([{ "core:sample_start": 0, "core:header_bytes": 3 }]);
        let path = directory.write_sigmf("a", metadata, [&[99; 3][..], &BYTES].concat());
        OpenOptions { channels: requested, ..OpenOptions::default() }.open(path)
    };
    let paired = open(2, Some(1)).unwrap();
    assert_eq!(read_integers(&paired, 128.0), [[(1, 2), (3, 4), (5, 6), (7, 8)]]);
    assert_eq!(read_integers(&open(4, Some(2)).unwrap(), 128.0), two_channel_samples());
    assert!(!paired.is_real() && open(2, None).unwrap().is_real());
    assert_error(open(4, Some(1)), &["4 channel(s), not 1"]);
}

#[test]
fn a_sparse_member_is_an_error_and_its_map_is_never_read_as_samples() {
    let text = build_metadata(json!({})).to_string();
    let record = b"22 GNU.sparse.major=1\n";
    let mut pax = tar::Header::new_ustar();
    pax.set_entry_type(tar::EntryType::XHeader);
    pax.set_size(record.len() as u64);
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_data(&mut pax, "PaxHeaders/a.sigmf-data", &record[..]).unwrap();
    let members: [(&str, &[u8]); 2] =
        [("GNUSparseFile.1/a.sigmf-data", b"1\n0\n8\n"), ("a.sigmf-meta", text.as_bytes())];
    let archive = [builder.get_ref().clone(), build_tar(&members)].concat();
    let mut gz = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gz.write_all(&archive).unwrap();
    assert_error(TestDirectory::new().open("a.sigmf", archive), &["sparse"]);
    assert_error(TestDirectory::new().open("a.sigmf.gz", gz.finish().unwrap()), &["sparse"]);
}
