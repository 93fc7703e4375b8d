//! Atomic writes: a temporary file in the target's directory, renamed once it is complete.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

const BUFFER_BYTES: usize = 1 << 16;

/// The temporary files of this process. A signal ends it without running their destructors.
static TEMP_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A buffered file that appears whole when committed, and leaves nothing behind otherwise.
#[derive(Debug)]
pub struct AtomicFile {
    temp_file: BufWriter<NamedTempFile>,
    path: PathBuf,
    /// Declared after `temp_file`, so that the file is removed before it is unregistered.
    _registration: Registration,
}

/// An entry of [`TEMP_PATHS`], removed on drop.
#[derive(Debug)]
struct Registration(PathBuf);

impl AtomicFile {
    /// Creates a temporary file in the directory of `path`. An existing file stays until the
    /// commit, and its permissions are copied; a symbolic link is followed.
    ///
    /// # Errors
    /// If `path` is not a regular file, or if it or its directory is not writable.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = fs::canonicalize(&path).or_else(|_| std::path::absolute(&path))?;
        let existing = fs::metadata(&path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a regular file, so it is not replaced"));
        }
        if existing.is_some() {
            // Renaming would replace even a file that its owner has protected.
            fs::File::options().append(true).open(&path)?;
        }
        let directory = fs::canonicalize(path.parent().unwrap_or(&path))?;
        let (temp_file, registration) = create_registered(&directory)?;
        if let Some(existing) = existing {
            temp_file.as_file().set_permissions(existing.permissions())?;
        }
        let temp_file = BufWriter::with_capacity(BUFFER_BYTES, temp_file);
        Ok(Self { temp_file, path, _registration: registration })
    }

    /// Flushes the file to the disk and renames it to its path.
    ///
    /// # Errors
    /// If the write or the rename fails. An existing file is then unchanged.
    pub fn commit(self) -> io::Result<()> {
        let temp_file = self.temp_file.into_inner().map_err(|error| error.into_error())?;
        temp_file.as_file().sync_all()?;
        let _temp_paths = lock_temp_paths();
        temp_file.persist(&self.path)?;
        Ok(())
    }

    /// Creates the directory `path` with `files`, each a name and its contents, in one step.
    ///
    /// # Errors
    /// If a write fails, or if `path` exists and is not an empty directory.
    pub fn create_directory(path: &Path, files: &[(&str, &[u8])]) -> io::Result<()> {
        let _temp_paths = lock_temp_paths();
        let temp_directory = tempfile::tempdir_in(path.parent().unwrap_or(path))?;
        for (name, contents) in files {
            let mut file = fs::File::create_new(temp_directory.path().join(name))?;
            file.write_all(contents)?;
            file.sync_data()?;
        }
        fs::rename(&temp_directory, path)
    }

    /// Removes the temporary file of every uncommitted `AtomicFile`, for a process that is about to
    /// end on a signal. No other thread can create or commit one until `terminate` returns.
    pub fn discard_all(terminate: impl FnOnce()) {
        let temp_paths = lock_temp_paths();
        for path in temp_paths.iter() {
            fs::remove_file(path).ok();
        }
        terminate();
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temp_file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.temp_file.flush()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock_temp_paths().retain(|path| *path != self.0);
    }
}

fn create_registered(directory: &Path) -> io::Result<(NamedTempFile, Registration)> {
    let mut temp_paths = lock_temp_paths();
    // Unlike tempfile's own, this file gets the permissions of any new file.
    let create_file = |path: &Path| fs::File::create_new(path);
    let file = tempfile::Builder::new().make_in(directory, create_file)?;
    let path = file.path().to_owned();
    temp_paths.push(path.clone());
    Ok((file, Registration(path)))
}

fn lock_temp_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMP_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}
