//! NPY headers and layouts.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = mimoscope_fuzz::InputDirectory::create();
    directory.check_recording("a.npy", bytes);
    drop(iq_io::read_matrix(directory.write("matrix.npy", bytes)));
});
