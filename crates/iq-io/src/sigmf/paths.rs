//! The names of a recording's files.

use std::path::{Component, Path, PathBuf};

use super::metadata::malformed;
use crate::ErrorKind;

pub(super) const META: &str = "sigmf-meta";
pub(super) const DATA: &str = "sigmf-data";
pub(super) const COLLECTION: &str = "sigmf-collection";

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// The other file of a pair, in the same letter case.
pub(super) fn replace_extension(path: &Path, extension: &str) -> PathBuf {
    let is_uppercase = path.extension().is_some_and(|actual| actual == actual.to_ascii_uppercase());
    let extension = if is_uppercase { &extension.to_ascii_uppercase() } else { extension };
    path.with_extension(extension)
}

/// The file `name` that `referrer` mentions, which may not lead out of its directory.
pub(super) fn resolve_sibling_path(referrer: &Path, name: &str) -> Result<PathBuf, ErrorKind> {
    let is_inside = |component| matches!(component, Component::Normal(_) | Component::CurDir);
    if !Path::new(name).components().all(is_inside) {
        return Err(malformed(format!("{name:?} is not a file in the same directory")));
    }
    Ok(referrer.with_file_name(name))
}

/// Whether both paths are one regular file. Comparing opens them, which would block on a named pipe.
pub(super) fn is_same_file(left: &Path, right: &Path) -> bool {
    left.is_file() && right.is_file() && same_file::is_same_file(left, right).unwrap_or(false)
}
