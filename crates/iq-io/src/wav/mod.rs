//! WAV and RF64 files.

mod chunks;

use self::chunks::{Chunks, malformed};
use crate::blob::{Blob, parse_le_uint};
use crate::datatype::Scalar;
use crate::segment::Segment;
use crate::store::Store;
use crate::{Datatype, ErrorKind, Recording};

const FORMAT_PCM: u64 = 1;
const FORMAT_FLOAT: u64 = 3;
const FORMAT_EXTENSIBLE: u64 = 0xfffe;

/// The years that tell a binary `auxi` chunk from the XML that other programs put there.
const AUXI_YEARS: std::ops::Range<u64> = 1990..2200;

pub(crate) fn open(blob: Blob, antenna_count: Option<u64>) -> Result<Recording, ErrorKind> {
    let chunks = Chunks::parse(&blob)?;
    let (scalar, channel_count, sample_rate) = parse_format(&chunks.format)?;
    let (complex, antenna_count) = match (channel_count, antenna_count) {
        (1, _) => (false, 1),
        (2, None) => (true, 1),
        (_, Some(count)) if count == channel_count => (false, count),
        (_, Some(count)) if count.checked_mul(2) == Some(channel_count) => (true, count),
        _ => {
            return Err(ErrorKind::Unsupported(format!(
                "the WAV file has {channel_count} channels: give the number of antennas as the \
                 channels to read, {channel_count} for real signals or half as many for I/Q pairs"
            )));
        }
    };
    let datatype = Datatype { complex, scalar, big_endian: false };
    let mut store = Store::interleaved(blob, datatype, antenna_count)?;
    let partial_sample_warning = store.set_byte_ranges(&chunks.data);
    Ok(Recording {
        sample_rate: (sample_rate > 0).then_some(sample_rate as f64),
        segments: vec![Segment::first(parse_centre_frequency(&chunks.auxi))],
        warnings: Vec::from_iter(chunks.warning.or(partial_sample_warning)),
        ..Recording::from_store(store)
    })
}

/// The scalar type, the channel count and the sample rate.
fn parse_format(chunk: &[u8]) -> Result<(Scalar, u64, u64), ErrorKind> {
    let read_field = |offset, len| {
        parse_le_uint(chunk, offset, len)
            .ok_or_else(|| malformed("the fmt chunk is missing or incomplete"))
    };
    let (channel_count, block_bytes) = (read_field(2, 2)?, read_field(12, 2)?);
    let encoding = match read_field(0, 2)? {
        FORMAT_EXTENSIBLE => read_field(24, 2)?,
        encoding => encoding,
    };
    if channel_count == 0 || block_bytes % channel_count != 0 {
        return Err(malformed(format!(
            "the block size of {block_bytes} bytes is not a multiple of {channel_count} channels"
        )));
    }
    let scalar = match (encoding, block_bytes / channel_count) {
        (FORMAT_PCM, 1) => Scalar::U8,
        (FORMAT_PCM, 2) => Scalar::I16,
        (FORMAT_PCM, 3) => Scalar::I24,
        (FORMAT_PCM, 4) => Scalar::I32,
        (FORMAT_FLOAT, 4) => Scalar::F32,
        (FORMAT_FLOAT, 8) => Scalar::F64,
        (_, bytes) => {
            return Err(ErrorKind::Unsupported(format!(
                "WAV encoding {encoding} of {bytes} byte(s) is not read; save it as PCM or floats"
            )));
        }
    };
    Ok((scalar, channel_count, read_field(4, 4)?))
}

/// A binary `auxi` chunk holds two 16-byte dates, each starting with its year, and then the centre.
fn parse_centre_frequency(auxi: &[u8]) -> Option<f64> {
    let is_binary = AUXI_YEARS.contains(&parse_le_uint(auxi, 0, 2)?);
    parse_le_uint(auxi, 32, 4).filter(|&centre| is_binary && centre > 0).map(|centre| centre as f64)
}
