//! Line numbers for the CSV parser, whose own lag behind after a CRLF or an empty line.

use std::io::{self, BufRead, Read};

/// Yields at most one line per read, so that [`Self::line`] is the line being parsed.
pub(super) struct LineReader<R> {
    source: R,
    line: u64,
    previous_byte: u8,
}

impl<R> LineReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, line: 0, previous_byte: b'\n' }
    }

    /// The line of the last byte read, from 1. A line ends with LF, CRLF or CR.
    pub fn line(&self) -> u64 {
        self.line
    }
}

impl<R: BufRead> Read for LineReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.source.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let Some(&first_byte) = available.first() else { return Ok(0) };
        let terminator = available.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let length = terminator.map_or(available.len(), |index| index + 1);
        let starts_line =
            self.previous_byte == b'\n' || (self.previous_byte == b'\r' && first_byte != b'\n');
        self.line += u64::from(starts_line);
        self.previous_byte = available[length - 1];
        buffer[..length].copy_from_slice(&available[..length]);
        self.source.consume(length);
        Ok(length)
    }
}
