//! The rule that decides whether an output may replace an existing file.

use std::io;
use std::path::Path;

use crate::error::{Error, WithPath};
use crate::manifest::Manifest;

/// Which existing files an output may replace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overwrite {
    /// Only an earlier output of the same kind that no dataset or sweep lists in its manifest.
    #[default]
    EarlierOutput,
    /// Any regular file.
    Always,
}

impl Overwrite {
    /// Checks that `path` may be written. `is_earlier_output` is called only for a regular file.
    ///
    /// # Errors
    /// [`Error::WouldOverwrite`] if the file must be kept; [`Error::Io`] if it is unreadable or
    /// not a regular file.
    pub fn check(
        self,
        path: &Path,
        is_earlier_output: &dyn Fn(&Path) -> io::Result<bool>,
    ) -> Result<(), Error> {
        if !path.exists() && !path.is_symlink() {
            return Ok(());
        }
        if path.exists() && !path.is_file() {
            let cause = io::Error::other("it is not a regular file, so it is not replaced");
            return Err(cause).with_path(path);
        }
        let reason = match self {
            Self::Always => return Ok(()),
            _ if !path.exists() => "it is a dangling symbolic link",
            _ if is_listed_in_manifest(&path.canonicalize().with_path(path)?) => {
                "it belongs to the dataset or sweep in its directory"
            }
            _ if is_earlier_output(path).with_path(path)? => return Ok(()),
            _ => "it is not an earlier output of the same kind",
        };
        Err(Error::WouldOverwrite { path: path.to_owned(), reason })
    }
}

fn is_listed_in_manifest(path: &Path) -> bool {
    let manifest = Manifest::read(&path.with_file_name(Manifest::FILE));
    manifest.is_ok_and(|manifest| manifest.files.keys().any(|name| path.ends_with(name)))
}
