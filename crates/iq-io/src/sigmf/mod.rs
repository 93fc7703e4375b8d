//! SigMF recordings, collections and archives.

mod annotate;
mod annotation;
mod captures;
mod collection;
mod copy;
mod edit;
mod extensions;
mod metadata;
mod paths;
mod read;
mod source;
mod write;

use std::path::Path;

pub use self::annotate::{AnnotateOptions, Annotator};
pub use self::annotation::Annotation;
use self::metadata::malformed;
use self::paths::{COLLECTION, DATA, META, has_extension, replace_extension};
use self::source::FileSource;
pub use self::write::{Description, SigmfWriter};
use crate::blob::Blob;
use crate::{ErrorKind, OpenOptions, Recording};

/// Opens a collection, or a recording by its metadata, its data or its base name. `None` if
/// `path` is none of these.
pub(crate) fn open_on_disk(
    path: &Path,
    options: &OpenOptions,
) -> Option<Result<Recording, ErrorKind>> {
    if has_extension(path, COLLECTION) {
        return Some(collection::open(&FileSource::Disk, path, options));
    }
    let meta = if has_extension(path, META) {
        path.to_owned()
    } else if has_extension(path, DATA) {
        Some(replace_extension(path, META))
            .filter(|meta| options.format.is_none() || meta.exists())?
    } else {
        Some(path.with_added_extension(META)).filter(|meta| !path.exists() && meta.exists())?
    };
    Some(read::open(&FileSource::Disk, &meta, options))
}

/// Opens the collection, or else the one recording, that an archive holds.
pub(crate) fn open_archive(blob: Blob, options: &OpenOptions) -> Result<Recording, ErrorKind> {
    let source = FileSource::from_archive(blob)?;
    let recording = match (&source.list_members(COLLECTION)[..], &source.list_members(META)[..]) {
        ([collection], _) => collection::open(&source, collection, options),
        ([], [meta]) => read::open(&source, meta, options),
        (_, []) => Err(malformed("the archive holds no .sigmf-meta file")),
        (_, metas) => Err(ErrorKind::Unsupported(format!(
            "the archive holds {} recordings that no one collection joins; unpack it and name them",
            metas.len()
        ))),
    };
    // The members' paths are not paths on disk.
    Ok(Recording { files: Vec::new(), ..recording? })
}
