//! ARFF feature tables.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = mimoscope_fuzz::InputDirectory::create();
    drop(mimo_experiments::Table::read(&directory.write("a.arff", bytes)));
});
