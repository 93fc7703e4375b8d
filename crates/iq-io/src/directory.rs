//! The recordings in a directory.

use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Format, OpenOptions, filename};

/// These describe samples that other files hold.
const METADATA_EXTENSIONS: [&str; 2] = ["sigmf-meta", "sigmf-collection"];
/// These are samples of a type that the name does not give.
const UNTYPED_EXTENSIONS: [&str; 4] = ["iq", "bin", "dat", "raw"];

impl OpenOptions {
    /// The paths by which the recordings in `directory` are opened, sorted. A file is a recording
    /// if its name says so, and if it is not a part of another, as the members of a SigMF
    /// collection are. Hidden files and subdirectories are skipped.
    ///
    /// # Errors
    ///
    /// If `directory` cannot be read, or holds no recording.
    pub fn list_recordings(&self, directory: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
        let directory = directory.as_ref();
        let mut paths = list_files(directory).map_err(|kind| kind.with_path(directory))?;
        paths.retain(|path| is_recording_name(path));
        // An empty window skips the hash of a large file.
        let options = Self { window: Some(0..0), ..self.clone() };
        let mut parts = std::collections::HashSet::new();
        for path in paths.iter().filter(|path| has_extension(path, &METADATA_EXTENSIONS)) {
            // A recording that cannot be opened stays in the list, for its reader to report.
            if let Ok(recording) = options.open(path) {
                parts.extend(recording.files().iter().filter(|&file| file != path).cloned());
            }
        }
        paths.retain(|path| !parts.contains(path));
        paths.sort_unstable();
        if paths.is_empty() {
            let message = "no file in this directory has the name of a recording";
            return Err(ErrorKind::Unsupported(message.into()).with_path(directory));
        }
        Ok(paths)
    }
}

fn list_files(directory: &Path) -> Result<Vec<PathBuf>, ErrorKind> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(directory)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_file() {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

fn is_recording_name(path: &Path) -> bool {
    has_extension(path, &METADATA_EXTENSIONS)
        || has_extension(path, &UNTYPED_EXTENSIONS)
        || Format::from_file_name(path).or_else(|| filename::detect_format(path)).is_some()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let actual = path.extension().unwrap_or_default();
    extensions.iter().any(|extension| actual.eq_ignore_ascii_case(extension))
}
