//! NumPy arrays.

mod header;
mod write;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use mimo_core::Frame;

pub(crate) use self::header::{Header, MAX_HEADER_BYTES};
pub use self::write::{NpyWriter, is_original_npy};
use crate::blob::Blob;
use crate::store::{Order, Store};
use crate::{Datatype, Error, ErrorKind, Format, OpenOptions, Recording, limits, raw};

/// Reads a vector or a matrix with its rows and values as they are, as a pilot book needs:
/// the first axis is the rows even if it is the longer, and integers are not scaled.
///
/// # Errors
///
/// If the file is unreadable, or is not a finite numeric array of one or two axes.
pub fn read_matrix(path: impl AsRef<Path>) -> Result<Frame, Error> {
    let path = path.as_ref();
    let store = open_matrix(path).map_err(|kind| kind.with_path(path))?;
    let scale = store.datatype.scalar.full_scale();
    let mut matrix =
        Recording { path: path.to_owned(), ..Recording::from_store(store) }.read_frame(0)?;
    matrix.as_mut_slice().iter_mut().for_each(|value| *value *= scale);
    Ok(matrix)
}

pub(crate) fn open(blob: Blob, options: &OpenOptions) -> Result<Recording, ErrorKind> {
    let (header, data) = Header::read(&blob)?;
    open_array(&header, data, options)
}

/// Assigns the axes of an array to frames, antennas and samples.
pub(crate) fn open_array(
    header: &Header,
    data: Blob,
    options: &OpenOptions,
) -> Result<Recording, ErrorKind> {
    let (rows, columns) = header.orders();
    let is_real = !header.datatype.complex;
    let as_pairs = Datatype { complex: true, ..header.datatype };
    if is_real && header.shape.len() == 1 && options.format == Some(Format::Raw(as_pairs)) {
        header.check_data_size(&data)?;
        return raw::open(data, as_pairs, options.channels);
    }
    let (frames, antennas, samples, order) = match header.shape[..] {
        [samples] => (1, 1, samples, Order::Interleaved),
        [frames, samples] if options.first_axis_is_frames => (frames, 1, samples, rows),
        [antennas, samples] if antennas <= samples => (1, antennas, samples, rows),
        [samples, antennas] => (1, antennas, samples, columns),
        [frames, samples, 2] if is_real => (frames, 2, samples, columns),
        [frames, antennas, samples] => (frames, antennas, samples, rows),
        _ => return Err(shape_error(header, "[frames, antennas, samples], or fewer axes")),
    };
    if antennas > limits::MAX_ANTENNAS {
        let limit = limits::MAX_ANTENNAS;
        let expected = format!("[frames, antennas, samples] within the limit of {limit} antennas");
        return Err(shape_error(header, &expected));
    }
    let mut store = Store::interleaved(data, header.datatype, antennas)?;
    store.order = order;
    let is_last_sample_partial =
        frames == 1 && store.is_in_time_order() && store.samples + 1 == samples;
    let mut warnings = Vec::from_iter(
        store.check_partial_sample(store.blob.len()).filter(|_| is_last_sample_partial),
    );
    if warnings.is_empty() {
        header.check_data_size(&store.blob)?;
        (store.frames, store.samples) = (frames, samples);
    }
    if header.fortran && frames > 1 {
        store.blob = gather_frames(&store)?;
    }
    if is_real && antennas == 2 && options.channels != Some(2) {
        warnings.push("the real array's axis of length 2 is taken as I and Q".into());
        store.pair_channels();
    }
    let has_assumed_antennas =
        header.shape.len() == 2 && store.antennas > 1 && options.channels.is_none();
    Ok(Recording { warnings, has_assumed_antennas, ..Recording::from_store(store) })
}

fn open_matrix(path: &Path) -> Result<Store, ErrorKind> {
    let (header, data) = Header::read(&Blob::new(File::open(path)?)?)?;
    let (rows, samples) = match header.shape[..] {
        [columns] => (1, columns),
        [rows, columns] => (rows, columns),
        _ => return Err(shape_error(&header, "[rows, columns]")),
    };
    header.check_data_size(&data)?;
    let mut store = Store::interleaved(data, header.datatype, rows)?;
    (store.order, store.samples) = (header.orders().0, samples);
    Ok(store)
}

/// In Fortran order the frame index varies fastest, so every frame is spread over the whole file.
/// This writes a temporary copy with each frame contiguous.
fn gather_frames(store: &Store) -> Result<Blob, ErrorKind> {
    let len = store.total_bytes();
    ErrorKind::check_limit(len, limits::MAX_FORTRAN_BYTES, "bytes of frames in Fortran order")?;
    let (bytes, size) = (store.blob.read_range(0, len)?, store.datatype.bytes());
    let mut copy = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
    for frame in 0..store.frames as usize {
        let elements = bytes.chunks_exact(size).skip(frame).step_by(store.frames as usize);
        elements.into_iter().try_for_each(|element| copy.write_all(element))?;
    }
    Ok(Blob::new(copy.into_inner().map_err(|error| error.into_error())?)?)
}

fn shape_error(header: &Header, expected: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!("the array's shape is {:?}, not {expected}", header.shape))
}
