//! What the fuzz targets share: input files, and the properties that an open recording must have.

use std::path::PathBuf;

use iq_io::{AnnotateOptions, Annotation, Annotator, OpenOptions, Recording};
use tempfile::TempDir;

/// Samples read from each end of a recording, which bounds the time of one execution.
const WINDOW_SAMPLES: u64 = 256;

/// The temporary directory of one execution.
pub struct InputDirectory(TempDir);

impl InputDirectory {
    /// An empty directory under `TMPDIR`.
    pub fn create() -> Self {
        Self(TempDir::new().expect("TMPDIR is writable"))
    }

    /// Writes a file, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, contents).expect("TMPDIR is writable");
        path
    }

    /// Writes a recording, and checks it with each number of antennas that changes its layout.
    pub fn check_recording(&self, name: &str, contents: &[u8]) {
        let path = self.write(name, contents);
        for channels in [None, Some(1), Some(2)] {
            match (OpenOptions { channels, ..OpenOptions::default() }).open(&path) {
                Ok(recording) => check_samples(&recording),
                Err(error) => assert!(error.to_string().contains(name)),
            }
        }
    }

    /// Annotates the recording `name` into `target`, if that is permitted. The result must open,
    /// and have the same shape.
    pub fn check_annotation(&self, name: &str, target: &str) {
        let target = self.0.path().join(target);
        let Ok(recording) = Recording::open(self.0.path().join(name)) else { return };
        let options = AnnotateOptions { centre_frequency: Some(1e9), ..AnnotateOptions::default() };
        let annotation = Annotation::new(0, 1, "label").with("mimoscope:snr_db", 1);
        let written = Annotator::new(&recording, &target, options)
            .and_then(|annotator| annotator.write(&[annotation], |old| old.label().is_some()));
        if written.is_ok() {
            let annotated = Recording::open(&target).expect("an annotated recording opens");
            let get_shape = |of: &Recording| (of.frames(), of.antennas(), of.samples());
            assert_eq!(get_shape(&annotated), get_shape(&recording));
        }
    }
}

/// The segments cover the recording, and its ends are readable unless they are not finite.
fn check_samples(recording: &Recording) {
    let mut end = 0;
    for tuning in recording.tunings() {
        assert_eq!(tuning.samples.start, end);
        end = tuning.samples.end;
    }
    assert_eq!(end, recording.samples());
    for (frame, start) in [(0, 0), (recording.frames() - 1, end.saturating_sub(WINDOW_SAMPLES))] {
        match recording.read(frame, start..start + WINDOW_SAMPLES) {
            Ok(window) => assert!(window.samples() > 0 && window.view().check_finite().is_ok()),
            Err(error) => {
                assert!(matches!(error.kind, iq_io::ErrorKind::NotFinite { .. }), "{error}");
            }
        }
    }
    drop(recording.annotations());
}
