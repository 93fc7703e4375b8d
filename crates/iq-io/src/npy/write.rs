//! Writes NPY files.

use std::fs::File;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::path::Path;

use bytemuck::Pod;
use mimo_core::C32;
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use crate::Format;

/// A header may hold no other key, so a derived array is marked by its spacing, which every reader
/// ignores.
const STANDARD_END: &[u8] = b"), }";
const DERIVED_END: &[u8] = b") ,}";

/// Streams an array of a known shape, in C order. `T` is [`C32`], `f32`, `f64` or an integer.
///
/// ```
/// use mimo_core::C32;
///
/// let mut writer = iq_io::NpyWriter::new(Vec::new(), &[2, 3])?;
/// writer.write(&[C32::ONE; 3])?;
/// writer.write(&[C32::I; 3])?;
/// assert!(writer.finish()?.starts_with(b"\x93NUMPY"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct NpyWriter<W, T = C32> {
    sink: W,
    remaining: u64,
    element: PhantomData<T>,
}

impl<W: Write, T: AutoSerialize + Pod> NpyWriter<W, T> {
    /// Writes the header.
    ///
    /// # Errors
    ///
    /// If the sink fails, or the product of `shape` overflows 64 bits.
    pub fn new(sink: W, shape: &[u64]) -> io::Result<Self> {
        Self::write_header(sink, shape, false)
    }

    /// As [`new`](Self::new), for a result that can be made again from its inputs.
    /// [`is_original_npy`] tells such a file from other arrays.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn derived(sink: W, shape: &[u64]) -> io::Result<Self> {
        Self::write_header(sink, shape, true)
    }

    /// Appends values.
    ///
    /// # Errors
    ///
    /// If the sink fails, or `values` exceed what the shape holds.
    pub fn write(&mut self, values: &[T]) -> io::Result<()> {
        let remaining = self.remaining.checked_sub(values.len() as u64);
        self.remaining = remaining.ok_or_else(|| {
            invalid_input(format!(
                "got {} values, but the shape holds {} more",
                values.len(),
                self.remaining
            ))
        })?;
        self.sink.write_all(bytemuck::cast_slice(values))
    }

    /// Flushes and returns the sink.
    ///
    /// # Errors
    ///
    /// If the sink fails, or fewer values were written than the shape holds.
    pub fn finish(mut self) -> io::Result<W> {
        if self.remaining > 0 {
            return Err(invalid_input(format!(
                "{} values of the shape were not written",
                self.remaining
            )));
        }
        self.sink.flush()?;
        Ok(self.sink)
    }

    fn write_header(mut sink: W, shape: &[u64], derived: bool) -> io::Result<Self> {
        let count = shape.iter().try_fold(1u64, |count, &axis| count.checked_mul(axis));
        let remaining =
            count.ok_or_else(|| invalid_input(format!("`shape` {shape:?} overflows 64 bits")))?;
        let options = WriteOptions::new_header_only().dtype(T::default_dtype()).shape(shape);
        let mut header = options.writer(Vec::new()).write_header_only()?;
        if let Some(offset) = find_bytes(&header, STANDARD_END).filter(|_| derived) {
            header[offset..][..DERIVED_END.len()].copy_from_slice(DERIVED_END);
        }
        sink.write_all(&header)?;
        Ok(Self { sink, remaining, element: PhantomData })
    }
}

/// Whether `path` is a NumPy array that [`NpyWriter::derived`] did not write, and so may be the
/// only copy of someone's data.
///
/// # Errors
///
/// If the file exists and cannot be read.
pub fn is_original_npy(path: impl AsRef<Path>) -> io::Result<bool> {
    let mut head = Vec::new();
    if path.as_ref().is_file() {
        File::open(path)?.take(128).read_to_end(&mut head)?;
    }
    Ok(Format::from_signature(&head) == Some(Format::Npy)
        && find_bytes(&head, DERIVED_END).is_none())
}

fn find_bytes(header: &[u8], end: &[u8]) -> Option<usize> {
    header.windows(end.len()).position(|window| window == end)
}

fn invalid_input(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
