//! Byte ranges of open files, which threads may read at any position.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
#[cfg(unix)]
use std::os::unix::fs::FileExt;
#[cfg(windows)]
use std::os::windows::fs::FileExt;
use std::sync::Arc;

use sha2::{Digest, Sha512};

use crate::{ErrorKind, limits};

/// A file, or a member of an archive. Reading advances its start.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    file: Arc<File>,
    offset: u64,
    len: u64,
}

impl Blob {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { file: Arc::new(file), offset: 0, len })
    }

    /// Copies a stream to a temporary file, which is deleted when the last clone is dropped.
    pub fn spool(stream: impl Read) -> Result<Self, ErrorKind> {
        let mut file = tempfile::tempfile()?;
        let mut stream =
            BufReader::with_capacity(1 << 16, stream.take(limits::MAX_SPOOLED_BYTES + 1));
        let len = io::copy(&mut stream, &mut file)?;
        ErrorKind::check_limit(len, limits::MAX_SPOOLED_BYTES, "bytes of a stream")?;
        Ok(Self::new(file)?)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// The part of the `len` bytes from `start` that exists.
    pub fn slice(&self, start: u64, len: u64) -> Self {
        let start = start.min(self.len);
        Self {
            file: self.file.clone(),
            offset: self.offset + start,
            len: len.min(self.len - start),
        }
    }

    /// The bytes of a [`slice`](Self::slice).
    pub fn read_range(&self, start: u64, len: u64) -> io::Result<Vec<u8>> {
        let slice = self.slice(start, len);
        let mut bytes = vec![0; slice.len as usize];
        slice.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_at(&self, position: u64, out: &mut [u8]) -> io::Result<()> {
        self.slice(position, u64::MAX).read_exact(out)
    }

    /// The whole file from its start, for libraries that seek.
    pub fn rewind_file(&self) -> io::Result<&File> {
        (&*self.file).rewind()?;
        Ok(&self.file)
    }

    /// Whether `expected` is its SHA-512, in either letter case.
    pub fn has_hash(&self, expected: &str) -> io::Result<bool> {
        let (mut remaining, mut hasher) = (self.clone(), Sha512::new());
        let mut buffer = vec![0; self.len.min(1 << 18) as usize];
        while remaining.len > 0 {
            let count = remaining.read(&mut buffer)?;
            hasher.update(&buffer[..count]);
        }
        Ok(format_digest(hasher).eq_ignore_ascii_case(expected))
    }
}

impl Read for Blob {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let requested = self.len.min(out.len() as u64) as usize;
        #[cfg(unix)]
        let count = self.file.read_at(&mut out[..requested], self.offset)?;
        #[cfg(windows)]
        let count = self.file.seek_read(&mut out[..requested], self.offset)?;
        if count == 0 && requested > 0 {
            return Err(io::Error::other("the file shrank while it was being read"));
        }
        self.offset += count as u64;
        self.len -= count as u64;
        Ok(count)
    }
}

pub(crate) fn format_digest(hasher: Sha512) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The little-endian unsigned integer of `len` bytes at `offset`, if `bytes` holds them.
pub(crate) fn parse_le_uint(bytes: &[u8], offset: usize, len: usize) -> Option<u64> {
    let field = bytes.get(offset..offset + len)?;
    Some(field.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}
