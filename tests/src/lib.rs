//! What the end-to-end tests share: the program, temporary directories and the repository's files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

/// The path of the built program.
pub fn program() -> PathBuf {
    assert_cmd::cargo::cargo_bin("mimoscope-under-test")
}

/// The path of one of the repository's files.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A temporary directory in which the program runs, so that tests can name files by relative paths.
pub struct Sandbox(TempDir);

impl Sandbox {
    /// An empty directory, removed when dropped.
    pub fn new() -> Self {
        Self(TempDir::new().expect("a temporary directory"))
    }

    /// The full path of `name`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).expect("a writable temporary directory");
    }

    /// Reads a file.
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Reads a text file.
    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).expect("UTF-8")
    }

    /// The sorted names of the entries of `directory`.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(directory)).expect("a directory");
        let names = entries.flatten().map(|entry| entry.file_name().display().to_string());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// Starts the program with the words of `line`, with its standard error piped.
    pub fn spawn(&self, line: &str) -> Child {
        let mut command = std::process::Command::new(program());
        command.current_dir(self.0.path()).args(line.split_whitespace()).env_remove("RUST_LOG");
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("the built program")
    }

    /// The program, ready to run here with `args`.
    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(program());
        command.current_dir(self.0.path()).args(args).env_remove("RUST_LOG");
        command
    }

    /// Runs the words of `line`, expects success, and returns standard output.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let result = self.command(line.split_whitespace()).assert().success();
        String::from_utf8_lossy(&result.get_output().stdout).into_owned()
    }

    /// Runs the words of `line`, and parses each line of its output as JSON.
    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        self.run(line).lines().map(|line| serde_json::from_str(line).expect("JSON")).collect()
    }

    /// Runs the words of `line`, expects the exit `code`, and returns standard error.
    #[track_caller]
    pub fn fail(&self, code: i32, line: &str) -> String {
        let result = self.command(line.split_whitespace()).assert().code(code);
        String::from_utf8_lossy(&result.get_output().stderr).into_owned()
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}
