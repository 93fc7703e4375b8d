//! Lines on the standard streams. Unlike `println!`, these never panic on a closed or full one.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

/// Returns to the start of the line and erases it, which removes a progress bar until its next tick.
const ERASE_LINE: &str = "\r\x1b[K";

pub fn write_stdout_line(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// A failure is ignored, since there is nowhere left to report it.
pub fn write_stderr_line(line: impl Display) {
    Stderr.write_all(format!("{line}\n").as_bytes()).ok();
}

/// Standard error, for whole lines that may interrupt a progress bar.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let mut stderr = io::stderr().lock();
        if stderr.is_terminal() {
            stderr.write_all(ERASE_LINE.as_bytes())?;
        }
        stderr.write_all(lines).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
