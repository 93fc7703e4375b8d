//! Reading and writing recordings, checked against explicit byte layouts and other libraries.

mod annotate;
mod filename;
mod npy;
mod properties;
mod raw;
mod sdriq;
mod sigmf;
mod timeline;
mod variables;
mod wav;

use std::path::PathBuf;

use iq_io::{Error, Recording};
use mimo_core::C32;
use serde_json::Value;

/// A temporary directory.
struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn open(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<Recording, Error> {
        Recording::open(self.write(name, bytes))
    }

    /// Writes a pair, and returns the path of its metadata.
    fn write_sigmf(&self, base: &str, meta: Value, data: impl AsRef<[u8]>) -> PathBuf {
        self.write(&format!("{base}.sigmf-data"), data);
        self.write(&format!("{base}.sigmf-meta"), meta.to_string())
    }
}

/// The first frame's rows as pairs of integers, after multiplying by `scale`.
fn read_integers(recording: &Recording, scale: f32) -> Vec<Vec<(i32, i32)>> {
    let to_integers = |z: &C32| {
        assert_eq!(((z.re * scale).fract(), (z.im * scale).fract()), (0.0, 0.0));
        ((z.re * scale) as i32, (z.im * scale) as i32)
    };
    recording
        .read_frame(0)
        .unwrap()
        .rows()
        .map(|row| row.iter().map(to_integers).collect())
        .collect()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, Error>, expected_words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(expected_words.iter().all(|word| message.contains(word)), "{message}");
}

fn encode_floats(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// Bytes 1 to 8 as two channels of `ci8`.
fn two_channel_samples() -> Vec<Vec<(i32, i32)>> {
    vec![vec![(1, 2), (5, 6)], vec![(3, 4), (7, 8)]]
}

fn hash_sha512(bytes: &[u8]) -> String {
    use sha2::Digest;
    sha2::Sha512::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The sample range and centre frequency of each segment.
fn list_segments(recording: &Recording) -> Vec<(std::ops::Range<u64>, Option<f64>)> {
    let tunings = recording.tunings().into_iter();
    tunings.map(|tuning| (tuning.samples, tuning.centre_frequency)).collect()
}
