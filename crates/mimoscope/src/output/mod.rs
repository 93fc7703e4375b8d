//! Output files: each is checked before the work starts, and again before it is written.

mod kind;

use std::io;
use std::path::Path;

use anyhow::Context;
use iq_io::AtomicFile;
use mimo_experiments::Overwrite;

pub use self::kind::{OutputKind, PLOT_MARKER};
use crate::failure::usage_error;

/// A file that a command will write.
#[derive(Clone, Copy)]
pub struct OutputFile<'a> {
    pub path: &'a Path,
    kind: OutputKind,
    overwrite: Overwrite,
}

impl<'a> OutputFile<'a> {
    pub fn new(path: &'a Path, kind: OutputKind, force: bool) -> Self {
        Self { path, kind, overwrite: select_overwrite(force) }
    }

    /// Checks that the path is writable, and that an existing file may be replaced.
    pub fn check(&self) -> anyhow::Result<()> {
        self.create().map(drop)
    }

    /// Writes the file atomically.
    pub fn write(
        &self,
        write_contents: impl FnOnce(&mut AtomicFile) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut file = self.create()?;
        write_contents(&mut file).and_then(|()| file.commit()).with_context(|| self.describe())
    }

    fn create(&self) -> anyhow::Result<AtomicFile> {
        self.overwrite.check(self.path, &|path| self.kind.matches_file(path))?;
        AtomicFile::create(self.path).with_context(|| self.describe())
    }

    fn describe(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// The meaning of `--force`.
pub fn select_overwrite(force: bool) -> Overwrite {
    if force { Overwrite::Always } else { Overwrite::EarlierOutput }
}

/// An output never replaces an input of the same command, even with `--force`.
pub fn ensure_distinct(input: &Path, output: &Path) -> anyhow::Result<()> {
    // The comparison opens both files, which would block on a named pipe.
    let are_files = input.is_file() && output.is_file();
    if are_files && same_file::is_same_file(input, output).unwrap_or(false) {
        return Err(usage_error(format!("{} is an input, and is not replaced", output.display())));
    }
    Ok(())
}
