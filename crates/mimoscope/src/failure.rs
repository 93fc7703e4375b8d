//! Error messages and exit codes.

use std::fmt::Display;
use std::io;

use mimo_experiments::Error;

use crate::terminal::write_stderr_line;

/// Ends a command with 1 after it has printed its failures itself, with [`print_error`].
#[derive(Debug, thiserror::Error)]
#[error("some inputs failed")]
pub struct AlreadyReported;

/// A failure that exits with 2, for options that the parser alone cannot validate.
pub fn usage_error(message: impl Display) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{message}\n")).into()
}

/// Prints one failure and its causes on standard error, with the option that resolves it.
pub fn print_error(error: &anyhow::Error) {
    let hint = match error.downcast_ref() {
        Some(Error::WouldOverwrite { .. } | Error::ConflictingRun { .. }) => {
            "; choose another path, or replace it with --force"
        }
        Some(Error::Oversampled { .. }) => {
            "; give their samples per symbol with --sps (--sps 1 if they are symbols)"
        }
        Some(Error::NoTestFrames { .. }) => {
            "; test on other frames or another seed, or pass --include-training-frames"
        }
        _ => "",
    };
    write_stderr_line(format_args!("error: {error:#}{hint}"));
}

/// Prints `error` unless that is done already, and returns its exit code.
pub fn report_failure(error: &anyhow::Error) -> u8 {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // A reader such as `head` may close the pipe once it has enough.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    if !error.is::<AlreadyReported>() {
        print_error(error);
    }
    1
}
