//! Raw samples from a pipe, as they arrive.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mimo_core::{C32, Frame};

use crate::store::Store;
use crate::{Datatype, Error, ErrorKind, Format, OpenOptions, kernel};

/// The most samples in one block, over all antennas; at least `limits::MAX_ANTENNAS`.
const BLOCK_SAMPLES: usize = 1 << 15;

/// Decodes headerless, interleaved samples in constant memory. It iterates over blocks of whatever
/// whole samples each read delivers, and ends with its reader. The samples may not be finite.
#[derive(Debug)]
pub struct RawStream<R> {
    reader: R,
    path: PathBuf,
    datatype: Datatype,
    antennas: usize,
    buffer: Vec<u8>,
    /// The bytes at the start of `buffer` that have been read, and are not yet a whole sample.
    filled_bytes: usize,
}

impl OpenOptions {
    /// Decodes `reader` as it delivers bytes. `path` names it in errors, and gives the format if the
    /// options do not.
    ///
    /// # Errors
    ///
    /// If the format is unknown or has a header, or `channels` is out of range.
    pub fn open_raw_stream<R: Read>(&self, path: &Path, reader: R) -> Result<RawStream<R>, Error> {
        let open = || {
            let Format::Raw(datatype) = self.resolve_format(path)? else {
                let message = "only raw samples can be decoded from a pipe as they arrive";
                return Err(ErrorKind::Unsupported(message.into()));
            };
            let antennas = Store::check_antenna_count(self.channels.unwrap_or(1))?;
            let buffer = vec![0; BLOCK_SAMPLES / antennas * antennas * datatype.bytes()];
            let path = path.to_owned();
            Ok(RawStream { reader, path, datatype, antennas, buffer, filled_bytes: 0 })
        };
        open().map_err(|kind| kind.with_path(path))
    }
}

impl<R: Read> RawStream<R> {
    /// The number of antennas.
    pub fn antennas(&self) -> usize {
        self.antennas
    }

    fn read_block(&mut self) -> io::Result<Option<Frame>> {
        let step_bytes = self.antennas * self.datatype.bytes();
        while self.filled_bytes < step_bytes {
            match self.reader.read(&mut self.buffer[self.filled_bytes..]) {
                Ok(0) => return Ok(None),
                Ok(count) => self.filled_bytes += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let count = self.filled_bytes / step_bytes;
        let parts = if self.datatype.complex { 2 } else { 1 };
        let mut scalars = vec![0.0; count * self.antennas * parts];
        kernel::decode(self.datatype, &self.buffer[..count * step_bytes], &mut scalars);
        self.buffer.copy_within(count * step_bytes..self.filled_bytes, 0);
        self.filled_bytes -= count * step_bytes;
        let mut block = Frame::zeros(self.antennas, count);
        for (antenna, row) in block.rows_mut().enumerate() {
            for (sample, step) in row.iter_mut().zip(scalars.chunks_exact(self.antennas * parts)) {
                let quadrature = if parts == 2 { step[2 * antenna + 1] } else { 0.0 };
                *sample = C32::new(step[parts * antenna], quadrature);
            }
        }
        Ok(Some(block))
    }
}

impl<R: Read> Iterator for RawStream<R> {
    type Item = Result<Frame, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_block().map_err(|error| ErrorKind::Io(error).with_path(&self.path)).transpose()
    }
}
