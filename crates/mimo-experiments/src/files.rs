//! Hashing, locking and atomic writes.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use iq_io::AtomicFile;
use serde::{Deserialize, Serialize};

use crate::error::{Error, WithPath};

/// The length and hash of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// The length.
    pub bytes: u64,
    /// BLAKE3 in lower-case hexadecimal, as `b3sum` prints it.
    pub blake3: String,
}

impl Digest {
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self::from_hasher(blake3::Hasher::new().update(bytes))
    }

    pub(crate) fn from_hasher(hasher: &blake3::Hasher) -> Self {
        Self { bytes: hasher.count(), blake3: hasher.finalize().to_string() }
    }

    /// Checks that the file at `path` is the one described.
    pub(crate) fn verify(&self, path: &Path) -> Result<(), Error> {
        let file = File::open(path).with_path(path)?;
        let bytes = file.metadata().with_path(path)?.len();
        if bytes != self.bytes {
            return Err(Error::corrupt(path, format!("it has {bytes} bytes, not {}", self.bytes)));
        }
        let mut hasher = blake3::Hasher::new();
        hash_into(&mut hasher, file).with_path(path)?;
        if Self::from_hasher(&hasher) != *self {
            return Err(Error::corrupt(path, "its hash is not the recorded one"));
        }
        Ok(())
    }
}

pub(crate) fn hash_into(hasher: &mut blake3::Hasher, source: impl Read) -> io::Result<()> {
    io::copy(&mut buffer_reader(source), hasher).map(drop)
}

/// Reads in blocks that are large enough to hash at full speed, and stay in a core's cache.
pub(crate) fn buffer_reader<R: Read>(source: R) -> BufReader<R> {
    BufReader::with_capacity(1 << 18, source)
}

/// Writes a whole file and syncs it, since a full disk may be reported only then.
pub(crate) fn write_synced(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut file = File::create(path).with_path(path)?;
    file.write_all(bytes).and_then(|()| file.sync_data()).with_path(path)
}

pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut file = AtomicFile::create(path).with_path(path)?;
    file.write_all(bytes).and_then(|()| file.commit()).with_path(path)
}

/// Succeeds if another process has removed the file already.
pub(crate) fn remove_file(path: &Path) -> Result<(), Error> {
    ignore_not_found(fs::remove_file(path)).with_path(path)
}

/// Succeeds if another process has removed the directory already.
pub(crate) fn remove_directory(path: &Path) -> Result<(), Error> {
    ignore_not_found(fs::remove_dir_all(path)).with_path(path)
}

fn ignore_not_found(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut text = serde_json::to_vec_pretty(value).expect("our records have text keys");
    text.push(b'\n');
    text
}

#[derive(Clone, Copy)]
pub(crate) enum LockMode {
    Shared,
    Exclusive,
}

/// Creates a lock file and waits for its lock, which is held until the result is dropped.
pub(crate) fn create_lock(path: &Path) -> Result<File, Error> {
    wait_for_lock(File::create(path).with_path(path)?, path, LockMode::Exclusive)
}

/// Waits for the lock of an existing file, whose contents stay as they are.
pub(crate) fn lock_existing(path: &Path, mode: LockMode) -> Result<File, Error> {
    wait_for_lock(open_lockable(path)?, path, mode)
}

/// The exclusive lock of an existing file; `None` if another process holds a lock on it.
pub(crate) fn try_lock_existing(path: &Path) -> Result<Option<File>, Error> {
    let file = open_lockable(path)?;
    Ok(try_lock(&file, path, LockMode::Exclusive).then_some(file))
}

/// NFS requires read access for a shared lock, and write access for an exclusive one.
fn open_lockable(path: &Path) -> Result<File, Error> {
    File::options().read(true).write(true).open(path).with_path(path)
}

fn wait_for_lock(file: File, path: &Path, mode: LockMode) -> Result<File, Error> {
    if !try_lock(&file, path, mode) {
        tracing::warn!("waiting for another process to unlock {}", path.display());
        match mode {
            LockMode::Shared => file.lock_shared().with_path(path)?,
            LockMode::Exclusive => file.lock().with_path(path)?,
        }
    }
    Ok(file)
}

/// Returns false if another process holds a conflicting lock.
fn try_lock(file: &File, path: &Path, mode: LockMode) -> bool {
    let result = match mode {
        LockMode::Shared => file.try_lock_shared(),
        LockMode::Exclusive => file.try_lock(),
    };
    // Some cluster file systems have no locks. The hashes still detect two writers.
    if let Err(TryLockError::Error(cause)) = &result {
        tracing::warn!("cannot lock {}: {cause}", path.display());
    }
    !matches!(result, Err(TryLockError::WouldBlock))
}

/// Fails early if `bytes` do not fit on the disk of `dir`.
pub(crate) fn require_space(dir: &Path, bytes: u64) -> Result<(), Error> {
    let free_bytes = fs4::available_space(dir).with_path(dir)?;
    if bytes <= free_bytes {
        return Ok(());
    }
    let (needed, free_bytes) = (bytes.div_ceil(1_000_000), free_bytes / 1_000_000);
    let message =
        format!("no space: {needed} MB are needed, and the disk has {free_bytes} MB free");
    Err(io::Error::new(io::ErrorKind::StorageFull, message)).with_path(dir)
}
