//! The source of a recording's files: the disk, or an archive.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use super::metadata::malformed;
use super::paths::has_extension;
use crate::blob::Blob;
use crate::{ErrorKind, limits};

/// Bytes read after the last member: more than any blocking factor pads with.
const MAX_TAR_PADDING_BYTES: u64 = 1 << 20;
/// The xz decoder allocates the dictionary that a header requests; `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 1 << 18;

pub(super) enum FileSource {
    Disk,
    Archive(Vec<(PathBuf, Blob)>),
}

impl FileSource {
    /// An uncompressed tar file is read in place; the others are unpacked into one temporary file,
    /// so no member's name ever reaches the file system.
    pub fn from_archive(archive: Blob) -> Result<Self, ErrorKind> {
        let compressed = BufReader::with_capacity(1 << 16, archive.clone());
        let members = match archive.read_range(0, 6)?[..] {
            [0x1f, 0x8b, ..] => unpack_tar(flate2::bufread::MultiGzDecoder::new(compressed)),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => {
                unpack_tar(lzma_rust2::XzReader::new_mem_limit(compressed, true, MAX_XZ_MEMORY_KIB))
            }
            [b'P', b'K', 3, 4, ..] => unpack_zip(archive.rewind_file()?),
            _ => index_tar(&archive),
        };
        members.map(Self::Archive)
    }

    /// The archive's files with this extension, without the `._` files that macOS adds.
    pub fn list_members(&self, extension: &str) -> Vec<&Path> {
        let Self::Archive(members) = self else { return Vec::new() };
        let is_resource_fork =
            |path: &Path| path.file_name().is_some_and(|n| n.as_encoded_bytes().starts_with(b"._"));
        let paths = members.iter().map(|(path, _)| path.as_path());
        paths.filter(|path| has_extension(path, extension) && !is_resource_fork(path)).collect()
    }

    /// The file at `path`; in an archive, failing that, the file of that name in any directory.
    pub fn open(&self, path: &Path, role: &'static str) -> Result<Blob, ErrorKind> {
        let missing = || ErrorKind::Missing { role, path: path.to_owned() };
        match self {
            Self::Disk if path.is_file() => Ok(Blob::new(File::open(path)?)?),
            Self::Disk => Err(missing()),
            Self::Archive(members) => {
                let exact = members.iter().find(|(member, _)| member == path);
                let named = || members.iter().find(|(m, _)| m.file_name() == path.file_name());
                exact.or_else(named).map(|(_, blob)| blob.clone()).ok_or_else(missing)
            }
        }
    }
}

type Members = Vec<(PathBuf, Blob)>;

fn index_tar(archive: &Blob) -> Result<Members, ErrorKind> {
    let file = archive.rewind_file()?;
    let mut members = Vec::new();
    for (count, entry) in (1..).zip(tar::Archive::new(file).entries_with_seek()?) {
        ErrorKind::check_limit(count, limits::MAX_ARCHIVE_MEMBERS, "files in an archive")?;
        let mut entry = entry.map_err(unpack_error)?;
        // Only a streaming read expands the holes of GNU tar's own sparse format.
        if entry.header().entry_type().is_gnu_sparse() || is_pax_sparse(&mut entry)? {
            return Err(sparse_error());
        }
        let blob = archive.slice(entry.raw_file_position(), entry.size());
        if blob.len() < entry.size() {
            return Err(ErrorKind::Truncated {
                declared_bytes: entry.size().into(),
                available_bytes: blob.len(),
            });
        }
        if entry.header().entry_type().is_file() {
            members.push((entry.path().map_err(unpack_error)?.into_owned(), blob));
        }
    }
    Ok(members)
}

fn unpack_tar(stream: impl Read) -> Result<Members, ErrorKind> {
    let (mut archive, mut unpacked) = (tar::Archive::new(stream), UnpackedMembers::new()?);
    for entry in archive.entries()? {
        let mut entry = entry.map_err(unpack_error)?;
        if is_pax_sparse(&mut entry)? {
            return Err(sparse_error());
        }
        unpacked.append(entry.path().map_err(unpack_error)?.into_owned(), entry.size(), entry)?;
    }
    // The checksum of the compressed stream follows the tar file's padding.
    io::copy(&mut archive.into_inner().take(MAX_TAR_PADDING_BYTES), &mut io::sink())
        .map_err(unpack_error)?;
    unpacked.finish()
}

/// Whether the member's data starts with a map of holes, which would be misread as samples.
fn is_pax_sparse(entry: &mut tar::Entry<'_, impl Read>) -> Result<bool, ErrorKind> {
    if !entry.header().entry_type().is_file() {
        return Ok(false);
    }
    let mut records = entry.pax_extensions().map_err(unpack_error)?.into_iter().flatten().flatten();
    Ok(records.any(|record| record.key_bytes().starts_with(b"GNU.sparse.")))
}

fn sparse_error() -> ErrorKind {
    ErrorKind::Unsupported("the archive has a sparse member; unpack it with tar first".into())
}

fn unpack_zip(file: &File) -> Result<Members, ErrorKind> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(unpack_error)?;
    let mut unpacked = UnpackedMembers::new()?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unpack_error)?;
        unpacked.append(entry.enclosed_name().unwrap_or_default(), entry.size(), entry)?;
    }
    unpacked.finish()
}

/// Members, concatenated in a temporary file.
struct UnpackedMembers {
    file: io::BufWriter<File>,
    len: u64,
    members: Vec<(PathBuf, u64, u64)>,
}

impl UnpackedMembers {
    fn new() -> io::Result<Self> {
        let file = io::BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
        Ok(Self { file, len: 0, members: Vec::new() })
    }

    fn append(&mut self, path: PathBuf, len: u64, contents: impl Read) -> Result<(), ErrorKind> {
        ErrorKind::check_limit(
            self.members.len() as u64 + 1,
            limits::MAX_ARCHIVE_MEMBERS,
            "files in an archive",
        )?;
        let end = self.len.saturating_add(len);
        ErrorKind::check_limit(end, limits::MAX_SPOOLED_BYTES, "unpacked bytes")?;
        // One byte more takes a zip member to its end, where its checksum is tested.
        let available_bytes =
            io::copy(&mut contents.take(len + 1), &mut self.file).map_err(unpack_error)?;
        if available_bytes != len {
            return Err(ErrorKind::Truncated { declared_bytes: len.into(), available_bytes });
        }
        self.members.push((path, self.len, len));
        self.len = end;
        Ok(())
    }

    fn finish(mut self) -> Result<Members, ErrorKind> {
        self.file.flush()?;
        let blob = Blob::new(self.file.into_parts().0)?;
        let member = |(path, start, len)| (path, blob.slice(start, len));
        Ok(self.members.into_iter().map(member).collect())
    }
}

fn unpack_error(error: impl std::fmt::Display) -> ErrorKind {
    malformed(format!("the archive cannot be unpacked ({})", error.to_string().escape_debug()))
}
