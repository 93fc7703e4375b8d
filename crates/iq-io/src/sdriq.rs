//! SDRangel's `.sdriq` files: a 32-byte little-endian header, then I/Q pairs.

use crate::blob::{Blob, parse_le_uint};
use crate::datatype::Scalar;
use crate::segment::Segment;
use crate::{Datatype, ErrorKind, Recording, raw};

const HEADER_BYTES: u64 = 32;
/// The CRC-32 ends the header, and covers the bytes before it.
const CRC_OFFSET: usize = 28;

pub(crate) fn open(blob: &Blob) -> Result<Recording, ErrorKind> {
    let malformed = |detail: String| ErrorKind::malformed("SDRangel", detail);
    let header = blob.read_range(0, HEADER_BYTES)?;
    let fields = [(0, 4), (4, 8), (20, 4), (CRC_OFFSET, 4)];
    let [Some(sample_rate), Some(centre), Some(sample_bits), Some(stored_crc)] =
        fields.map(|(offset, len)| parse_le_uint(&header, offset, len))
    else {
        return Err(malformed(format!("the header has {} of {HEADER_BYTES} bytes", header.len())));
    };
    let mut crc = flate2::Crc::new();
    crc.update(&header[..CRC_OFFSET]);
    if u64::from(crc.sum()) != stored_crc {
        let detail = format!("the header's CRC-32 is {:#x}, expected {stored_crc:#x}", crc.sum());
        return Err(malformed(detail));
    }
    let scalar = match sample_bits {
        16 => Scalar::I16,
        24 => Scalar::I24In32,
        _ => return Err(malformed(format!("the sample size must be 16 or 24, got {sample_bits}"))),
    };
    Ok(Recording {
        sample_rate: (sample_rate > 0).then_some(sample_rate as f64),
        segments: vec![Segment::first((centre > 0).then_some(centre as f64))],
        ..raw::open(blob.slice(HEADER_BYTES, u64::MAX), Datatype::complex(scalar), None)?
    })
}
