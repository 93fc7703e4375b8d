//! The RIFF chunks of a WAV file.
//!
//! They are parsed here because `hound` rejects what SDR programs write: RF64, chunks of odd
//! length, doubles, several `data` chunks, and sizes that are stale, wrapped or placeholders.
//! A declared data size is trusted only if the end of the file, or well-formed chunks, follow it.

use std::io;
use std::ops::Range;

use crate::blob::{Blob, parse_le_uint};
use crate::{ErrorKind, Format, limits};

const FILE_HEADER_BYTES: u64 = 12;
const CHUNK_HEADER_BYTES: u64 = 8;
/// The fields that are used lie within this many bytes of their chunk's start.
const PARSED_PREFIX_BYTES: u64 = 64;
/// A 32-bit size field wraps at this many bytes.
const SIZE_MODULUS: u64 = 1 << 32;
/// Streaming writers declare about 2³¹ or 2³² bytes, less a header or a rounding of their own.
const PLACEHOLDER_MARGIN_BYTES: u64 = 1 << 20;
/// A file with less than this fraction of its declared samples is corrupt, not truncated.
const MIN_AVAILABLE_FRACTION: f64 = 0.5;
/// Chunks that follow samples, and are recognised even if the file ends inside them.
const TRAILING_IDS: [&[u8; 4]; 6] = [b"data", b"kiwi", b"LIST", b"id3 ", b"ID3 ", b"auxi"];

/// The chunks that are used.
#[derive(Default)]
pub(super) struct Chunks {
    pub format: Vec<u8>,
    pub auxi: Vec<u8>,
    /// The byte ranges of the samples.
    pub data: Vec<Range<u64>>,
    /// Set if a declared size was wrong.
    pub warning: Option<String>,
}

impl Chunks {
    pub fn parse(blob: &Blob) -> Result<Self, ErrorKind> {
        let file_header = blob.read_range(0, FILE_HEADER_BYTES)?;
        if Format::from_signature(&file_header) != Some(Format::Wav) {
            return Err(malformed("it does not start with RIFF and WAVE"));
        }
        let riff_size = parse_le_uint(&file_header, 4, 4);
        let (mut chunks, mut position, mut rf64_size) = (Self::default(), FILE_HEADER_BYTES, None);
        for chunk_count in 1.. {
            let header = blob.read_range(position, CHUNK_HEADER_BYTES)?;
            let Some(mut size) = parse_le_uint(&header, 4, 4) else { break };
            ErrorKind::check_limit(chunk_count, limits::MAX_WAV_CHUNKS, "chunks")?;
            let start = position + CHUNK_HEADER_BYTES;
            let read_prefix = || blob.read_range(start, size.min(PARSED_PREFIX_BYTES));
            match &header[..4] {
                b"fmt " if chunks.format.is_empty() => chunks.format = read_prefix()?,
                b"auxi" if chunks.auxi.is_empty() => chunks.auxi = read_prefix()?,
                b"ds64" => rf64_size = parse_le_uint(&read_prefix()?, 8, 8),
                b"data" => {
                    let declared = rf64_size.take().unwrap_or(size);
                    size = chunks.measure_data(blob, start, declared, riff_size)?;
                    chunks.data.push(start..start + size);
                }
                _ => {}
            }
            position = find_next_chunk(blob, start, size)?;
        }
        if chunks.data.is_empty() { Err(malformed("it has no data chunk")) } else { Ok(chunks) }
    }

    /// The true size of the data chunk whose samples begin at `start`.
    fn measure_data(
        &mut self,
        blob: &Blob,
        start: u64,
        declared: u64,
        riff_size: Option<u64>,
    ) -> Result<u64, ErrorKind> {
        let available = blob.len() - start;
        let mut size = declared;
        while size <= available && !is_chunk_sequence(blob, find_next_chunk(blob, start, size)?)? {
            size += SIZE_MODULUS;
        }
        if size == declared && size <= available {
            return Ok(size);
        }
        let size = size.min(available);
        if is_placeholder(declared, riff_size) {
            return Ok(size);
        }
        let is_corrupt = (available as f64) < MIN_AVAILABLE_FRACTION * declared as f64;
        if is_corrupt && self.data.is_empty() {
            return Err(ErrorKind::Truncated {
                declared_bytes: declared.into(),
                available_bytes: available,
            });
        }
        self.warning = Some(if size < declared {
            format!("the file is cut off: its last data chunk holds {size} of {declared} bytes")
        } else {
            format!("the data chunk declares {declared} bytes but holds {size}, which are all read")
        });
        Ok(size)
    }
}

/// Whether `size` is what a recorder writes before it knows the length: one byte repeated (0,
/// 0xff, SatDump's `----`), the same filler as in the RIFF size, or about the field's maximum.
fn is_placeholder(size: u64, riff_size: Option<u64>) -> bool {
    let is_near = |limit: u64| size.abs_diff(limit) <= PLACEHOLDER_MARGIN_BYTES;
    size == (size & 0xff) * 0x0101_0101
        || size == u64::MAX
        || Some(size) == riff_size
        || is_near(SIZE_MODULUS / 2)
        || is_near(SIZE_MODULUS)
}

/// Whether well-formed chunks lead from `position` to a data chunk or to the end of the file.
/// Samples can imitate one chunk header, but hardly its size as well.
fn is_chunk_sequence(blob: &Blob, mut position: u64) -> io::Result<bool> {
    for _ in 0..limits::MAX_WAV_CHUNKS {
        let header = blob.read_range(position, CHUNK_HEADER_BYTES)?;
        let id = &header[..header.len().min(4)];
        if id.is_empty() || id == b"data" {
            return Ok(true);
        }
        let start = position + CHUNK_HEADER_BYTES;
        match parse_le_uint(&header, 4, 4).filter(|size| start + size <= blob.len()) {
            Some(size) if id.iter().all(is_id_byte) => {
                position = find_next_chunk(blob, start, size)?;
            }
            _ => return Ok(TRAILING_IDS.iter().any(|known| known.starts_with(id))),
        }
    }
    Ok(false)
}

/// A chunk of odd size should be followed by a pad byte, which some programs omit.
fn find_next_chunk(blob: &Blob, start: u64, size: u64) -> io::Result<u64> {
    let end = start + size;
    let is_padded = size % 2 == 1 && !blob.read_range(end, 1)?.iter().all(is_id_byte);
    Ok(end + u64::from(is_padded))
}

fn is_id_byte(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}

pub(super) fn malformed(detail: impl ToString) -> ErrorKind {
    ErrorKind::malformed("WAV", detail)
}
