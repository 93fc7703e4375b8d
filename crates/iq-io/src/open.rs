//! Dispatches a path or a stream to the reader of its format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::blob::Blob;
use crate::{Error, ErrorKind, Format, OpenOptions, Recording};
use crate::{filename, mat, npy, npz, raw, sdriq, sigmf, wav};

impl Recording {
    /// Opens a file of any format, and checks its hash if it has one.
    ///
    /// # Errors
    ///
    /// As [`OpenOptions::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        OpenOptions::default().open(path)
    }
}

impl OpenOptions {
    /// Opens a file, or reads a named pipe to its end.
    ///
    /// # Errors
    ///
    /// If the file is unreadable, empty, malformed, of unknown format or beyond the
    /// [`limits`](crate::limits), or if it contradicts `channels`.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Recording, Error> {
        self.validate(self.open_path(path.as_ref()), path.as_ref())
    }

    /// Reads a stream, such as standard input, into a temporary file. Errors give `name` as its path.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub fn open_stream(&self, name: &str, stream: impl Read) -> Result<Recording, Error> {
        let path = Path::new(name);
        self.validate(self.spool_stream(stream, path), path)
    }

    /// Opens one file for each antenna, or group of antennas, of one recording. SigMF recordings
    /// are aligned by `core:offset`.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open); also if the files differ in sample rate, centre frequency or frame
    /// count, or have no sample in common.
    pub fn open_antennas(&self, paths: &[impl AsRef<Path>]) -> Result<Recording, Error> {
        let (first, others) =
            paths.split_first().ok_or_else(|| ErrorKind::Empty.with_path(Path::new("")))?;
        let mut recording = self.open(first)?;
        for path in others {
            let appended = recording.append_antennas(self.open(path)?);
            appended.map_err(|kind| kind.with_path(first.as_ref()))?;
        }
        Ok(recording)
    }

    fn open_path(&self, path: &Path) -> Result<Recording, ErrorKind> {
        if let Some(opened) = sigmf::open_on_disk(path, self) {
            return opened.map(|recording| self.warn_if_format_unused(recording));
        }
        let file = File::open(path)?;
        let file_type = file.metadata()?.file_type();
        if file_type.is_dir() {
            return Err(ErrorKind::Unsupported(
                "this is a directory; name a recording in it".into(),
            ));
        }
        let mut recording = if file_type.is_file() {
            self.open_blob(Blob::new(file)?, path)?
        } else {
            self.spool_stream(file, path)?
        };
        recording.files.insert(0, path.to_owned());
        Ok(recording)
    }

    fn spool_stream(&self, stream: impl Read, path: &Path) -> Result<Recording, ErrorKind> {
        let max_bytes = match (self.resolve_format(path)?, &self.window) {
            (Format::Raw(datatype), Some(window)) => {
                let sample_count = window.end.saturating_mul(self.channels.unwrap_or(1));
                sample_count.saturating_mul(datatype.bytes() as u64)
            }
            _ => u64::MAX,
        };
        self.open_blob(Blob::spool(stream.take(max_bytes))?, path)
    }

    fn open_blob(&self, blob: Blob, path: &Path) -> Result<Recording, ErrorKind> {
        if blob.len() == 0 {
            return Err(ErrorKind::Empty);
        }
        let signature_format = Format::from_signature(&blob.read_range(0, 12)?);
        let recording = match signature_format.map_or_else(|| self.resolve_format(path), Ok)? {
            Format::Raw(datatype) => {
                let recording = raw::open(blob, datatype, self.channels)?;
                return Ok(filename::apply_conventions(recording, path));
            }
            Format::Wav => filename::apply_conventions(wav::open(blob, self.channels)?, path),
            Format::Npy => npy::open(blob, self)?,
            Format::Npz => npz::open(&blob, self)?,
            Format::Mat => mat::open(&blob, self)?,
            Format::Sdriq => sdriq::open(&blob)?,
            Format::Sigmf => sigmf::open_archive(blob, self)?,
        };
        Ok(self.warn_if_format_unused(recording))
    }

    pub(crate) fn resolve_format(&self, path: &Path) -> Result<Format, ErrorKind> {
        let from_name = || Format::from_file_name(path).or_else(|| filename::detect_format(path));
        self.format.or_else(from_name).ok_or_else(|| Format::explain_unknown_name(path))
    }

    fn warn_if_format_unused(&self, mut recording: Recording) -> Recording {
        let stored = recording.stores[0].datatype;
        if let Some(Format::Raw(requested)) = self.format
            && requested != stored
        {
            let warning = format!("read as {stored}, as the file says, not as {requested}");
            recording.warnings.push(warning);
        }
        recording
    }

    fn validate(
        &self,
        opened: Result<Recording, ErrorKind>,
        path: &Path,
    ) -> Result<Recording, Error> {
        let checked = opened.and_then(|recording| match (recording.antennas(), self.channels) {
            _ if recording.samples() == 0 || recording.frames() == 0 => Err(ErrorKind::Empty),
            (actual, Some(requested)) if actual as u64 != requested => Err(ErrorKind::Mismatch(
                format!("the file holds {actual} channel(s), not {requested}"),
            )),
            _ => Ok(Recording { path: path.to_owned(), ..recording }),
        });
        checked.map_err(|kind| kind.with_path(path))
    }
}
