//! The header of an NPY file.

use npyz::{DType, Endianness, Field, NpyHeader, TypeChar};

use crate::blob::Blob;
use crate::datatype::Scalar;
use crate::store::Order;
use crate::{Datatype, ErrorKind};

/// An array of numbers has a header of about 128 bytes.
pub(crate) const MAX_HEADER_BYTES: u64 = 4096;
/// Opening brackets in a header: the dictionary, the shape, and a record of two fields need five.
const MAX_BRACKETS: usize = 6;
/// Characters of all the numbers in a header. Even in hexadecimal, their product then fits 64 bits.
const MAX_DIGITS: usize = 17;

pub(crate) struct Header {
    pub datatype: Datatype,
    /// No axis is empty.
    pub shape: Vec<u64>,
    pub fortran: bool,
}

impl Header {
    /// The header, and the bytes after it.
    pub fn read(blob: &Blob) -> Result<(Self, Blob), ErrorKind> {
        let (header, len) = Self::parse(&blob.read_range(0, MAX_HEADER_BYTES)?)?;
        Ok((header, blob.slice(len as u64, u64::MAX)))
    }

    /// The header at the start of `head`, and its length.
    pub fn parse(head: &[u8]) -> Result<(Self, usize), ErrorKind> {
        let len = validate_header(head)?;
        let header = NpyHeader::from_reader(&head[..len])
            .map_err(|_| malformed("the header cannot be parsed"))?;
        if header.uses_pickled_array() {
            let message =
                "an object array is a pickle, which is never loaded; save it as complex64";
            return Err(ErrorKind::Unsupported(message.into()));
        }
        let datatype = parse_datatype(&header.dtype()).ok_or_else(|| {
            let descr = header.dtype().descr();
            ErrorKind::Unsupported(format!(
                "dtype {descr} is not read; save the array as complex64"
            ))
        })?;
        if header.shape().contains(&0) {
            return Err(ErrorKind::Empty);
        }
        let (shape, fortran) = (header.shape().to_vec(), header.order() == npyz::Order::Fortran);
        Ok((Self { datatype, shape, fortran }, len))
    }

    /// The order of the samples if the antennas are a matrix's rows, and if they are its columns.
    pub fn orders(&self) -> (Order, Order) {
        if self.fortran {
            (Order::Interleaved, Order::Planar)
        } else {
            (Order::Planar, Order::Interleaved)
        }
    }

    pub fn check_data_size(&self, data: &Blob) -> Result<(), ErrorKind> {
        let size = self.datatype.bytes() as u128;
        let declared_bytes =
            self.shape.iter().fold(size, |bytes, &axis| bytes.saturating_mul(axis.into()));
        let available_bytes = data.len();
        if declared_bytes > available_bytes.into() {
            return Err(ErrorKind::Truncated { declared_bytes, available_bytes });
        }
        Ok(())
    }
}

/// The header's length. The library allocates what the header asks for, recurses on brackets and
/// multiplies the axes unchecked, so those are checked first.
fn validate_header(head: &[u8]) -> Result<usize, ErrorKind> {
    let (start, text_len) = match *head {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => {
            (10, u32::from_le_bytes([a, b, 0, 0]))
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => {
            (12, u32::from_le_bytes([a, b, c, d]))
        }
        _ => return Err(malformed("it does not start with NumPy's signature")),
    };
    let text = head[start..].get(..text_len as usize);
    let text = text.ok_or_else(|| malformed("the header is cut off or too long"))?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err(ErrorKind::Unsupported(
            "such records are not read; save the array as complex64".into(),
        ));
    }
    let numbers = text.split(|byte| !byte.is_ascii_alphanumeric());
    let digits = numbers.filter(|word| word.first().is_some_and(u8::is_ascii_digit));
    if digits.map(<[u8]>::len).sum::<usize>() > MAX_DIGITS {
        return Err(malformed("the header claims more samples than any file holds"));
    }
    Ok(start + text.len())
}

fn parse_datatype(dtype: &DType) -> Option<Datatype> {
    let type_string = match dtype {
        DType::Plain(type_string) => type_string,
        DType::Record(fields) => return parse_iq_record(fields),
        DType::Array(..) => return None,
    };
    let scalar = match (type_string.type_char(), type_string.size_field()) {
        (TypeChar::Complex, 8) | (TypeChar::Float, 4) => Scalar::F32,
        (TypeChar::Complex, 16) | (TypeChar::Float, 8) => Scalar::F64,
        (TypeChar::Int, 1) => Scalar::I8,
        (TypeChar::Int, 2) => Scalar::I16,
        (TypeChar::Int, 4) => Scalar::I32,
        (TypeChar::Int, 8) => Scalar::I64,
        (TypeChar::Uint, 1) => Scalar::U8,
        (TypeChar::Uint, 2) => Scalar::U16,
        _ => return None,
    };
    let complex = type_string.type_char() == TypeChar::Complex;
    Some(Datatype { complex, scalar, big_endian: type_string.endianness() == Endianness::Big })
}

/// NumPy has no complex integers, so SDR libraries save records of I and Q.
fn parse_iq_record(fields: &[Field]) -> Option<Datatype> {
    let [i, q] = fields else { return None };
    let is_in_phase = ["i", "r", "re", "real"].iter().any(|name| i.name.eq_ignore_ascii_case(name));
    let component = parse_datatype(&i.dtype)
        .filter(|component| is_in_phase && !component.complex && i.dtype == q.dtype)?;
    Some(Datatype { complex: true, ..component })
}

fn malformed(detail: &str) -> ErrorKind {
    ErrorKind::malformed("NPY", detail)
}
