//! Views of NumPy arrays.

use mimo_core::{C32, FrameView};
use numpy::{PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::to_exception;

/// `[frames, antennas, samples]`.
pub type FrameArray<'py> = PyReadonlyArray3<'py, C32>;

/// Borrows each frame of an array in C order.
pub fn view_frames<'a>(array: &'a FrameArray<'_>) -> PyResult<Vec<FrameView<'a>>> {
    let (antennas, samples) = (array.shape()[1], array.shape()[2]);
    if array.is_empty() || !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the samples must be a non-empty array in C order"));
    }
    let frames = array.as_slice()?.chunks_exact(antennas * samples);
    frames.map(|frame| FrameView::new(frame, antennas).map_err(to_exception)).collect()
}
