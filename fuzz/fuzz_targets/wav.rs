//! WAV and RF64 chunks.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mimoscope_fuzz::InputDirectory::create().check_recording("a.wav", bytes);
});
