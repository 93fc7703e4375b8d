//! SigMF metadata: alone, as a collection's member, as a collection, and as a file to annotate.
#![no_main]

const OTHER_MEMBER: &str = r#"{"global": {"core:datatype": "ci8", "core:offset": 3}}"#;
const COLLECTION: &str = r#"{"collection": {"core:streams": [{"name": "b"}, {"name": "a"}]}}"#;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = mimoscope_fuzz::InputDirectory::create();
    for name in ["a.sigmf-data", "b.sigmf-data"] {
        directory.write(name, Vec::from_iter(0..96));
    }
    directory.write("b.sigmf-meta", OTHER_MEMBER);
    directory.check_recording("a.sigmf-meta", bytes);
    directory.check_recording("fixed.sigmf-collection", COLLECTION.as_bytes());
    directory.check_recording("input.sigmf-collection", bytes);
    directory.check_annotation("fixed.sigmf-collection", "joined.sigmf-meta");
    directory.check_annotation("a.sigmf-meta", "copy.sigmf-meta");
    directory.check_annotation("a.sigmf-meta", "a.sigmf-meta");
});
