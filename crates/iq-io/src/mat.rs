//! MATLAB's level 5 MAT files, which `save -v6` and `save -v7` write.

use std::io::{BufWriter, Read, Write};

use bytemuck::Pod;
use flate2::read::ZlibDecoder;
use matfile::{Array, MatFile, NumericData};

use crate::blob::Blob;
use crate::datatype::Scalar;
use crate::variables::{Variable, select_variable};
use crate::{Datatype, ErrorKind, OpenOptions, Recording, limits, npy};

const HEADER_BYTES: u64 = 128;
const TAG_BYTES: u64 = 8;
/// The data types of a variable, as it is and deflated.
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;

pub(crate) fn open(blob: &Blob, options: &OpenOptions) -> Result<Recording, ErrorKind> {
    let Variable { shape, contents, .. } =
        select_variable(read_variables(blob)?, options.variable.as_deref())?;
    let (datatype, data) = match contents.data() {
        NumericData::Int8 { real, imag } => interleave(Scalar::I8, real, imag),
        NumericData::UInt8 { real, imag } => interleave(Scalar::U8, real, imag),
        NumericData::Int16 { real, imag } => interleave(Scalar::I16, real, imag),
        NumericData::UInt16 { real, imag } => interleave(Scalar::U16, real, imag),
        NumericData::Int32 { real, imag } => interleave(Scalar::I32, real, imag),
        NumericData::UInt32 { real, imag } => interleave(Scalar::U32, real, imag),
        NumericData::Int64 { real, imag } => interleave(Scalar::I64, real, imag),
        NumericData::Single { real, imag } => interleave(Scalar::F32, real, imag),
        NumericData::Double { real, imag } => interleave(Scalar::F64, real, imag),
        NumericData::UInt64 { .. } => {
            Err(ErrorKind::Unsupported("uint64 is not read; save the array as single".into()))
        }
    }?;
    npy::open_array(&npy::Header { datatype, shape, fortran: true }, data, options)
}

/// The numeric variables. `matfile` inflates without a limit, and ends the file at the first
/// variable that it cannot parse, so it is given one inflated variable at a time.
fn read_variables(blob: &Blob) -> Result<Vec<Variable<Array>>, ErrorKind> {
    let header = blob.read_range(0, HEADER_BYTES)?;
    let parse_word = match header.get(124..) {
        Some([0, 1, b'I', b'M']) => u32::from_le_bytes,
        Some([1, 0, b'M', b'I']) => u32::from_be_bytes,
        _ => {
            let message = "only MAT files of versions 5 to 7 are read; save it with -v7";
            return Err(ErrorKind::Unsupported(message.into()));
        }
    };
    let parse_tag = |bytes: &[u8]| match bytes.as_chunks().0 {
        [data_type, length, ..] => Ok((parse_word(*data_type), u64::from(parse_word(*length)))),
        _ => Err(malformed("it is cut off inside a variable")),
    };
    let (mut variables, mut position, mut total_bytes) = (Vec::new(), HEADER_BYTES, 0);
    while position < blob.len() {
        let (data_type, length) = parse_tag(&blob.read_range(position, TAG_BYTES)?)?;
        let mut element: Box<dyn Read> = match data_type {
            COMPRESSED => Box::new(ZlibDecoder::new(blob.slice(position + TAG_BYTES, length))),
            _ => Box::new(blob.slice(position, TAG_BYTES + length)),
        };
        position += TAG_BYTES + length;
        let mut file = header.clone();
        element.by_ref().take(TAG_BYTES).read_to_end(&mut file).map_err(malformed)?;
        let (MATRIX, length) = parse_tag(&file[header.len()..])? else {
            return Err(malformed("it holds an element that is not a variable"));
        };
        total_bytes += length;
        ErrorKind::check_limit(total_bytes, limits::MAX_MAT_BYTES, "bytes of MAT variables")?;
        // One byte more takes a deflated variable to its end, where its checksum is tested.
        let available_bytes = element.take(length + 1).read_to_end(&mut file).map_err(malformed)?;
        if (available_bytes as u64) < length {
            let available_bytes = available_bytes as u64;
            return Err(ErrorKind::Truncated { declared_bytes: length.into(), available_bytes });
        }
        // Objects, such as strings and tables, are not samples.
        let Ok(parsed) = MatFile::parse(&file[..]) else { continue };
        variables.extend(parsed.arrays().iter().map(|array| Variable {
            name: array.name().to_owned(),
            shape: array.size().iter().map(|&axis| axis as u64).collect(),
            contents: array.clone(),
        }));
    }
    // MATLAB keeps the data of its objects in a last array with no name.
    variables.retain(|variable| !variable.name.is_empty());
    Ok(variables)
}

/// Writes the values to a temporary file, with each imaginary part after its real part.
fn interleave<T: Pod>(
    scalar: Scalar,
    real: &[T],
    imaginary: &Option<Vec<T>>,
) -> Result<(Datatype, Blob), ErrorKind> {
    let mut file = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
    match imaginary {
        Some(imaginary) => (real.iter().zip(imaginary))
            .try_for_each(|(&i, &q)| file.write_all(bytemuck::cast_slice(&[i, q])))?,
        None => file.write_all(bytemuck::cast_slice(real))?,
    }
    let big_endian = cfg!(target_endian = "big");
    let blob = Blob::new(file.into_inner().map_err(|error| error.into_error())?)?;
    Ok((Datatype { complex: imaginary.is_some(), scalar, big_endian }, blob))
}

fn malformed(detail: impl ToString) -> ErrorKind {
    ErrorKind::malformed("MAT", detail)
}
