use ndarray::{Array2, ArrayView2};

use crate::{C32, C64, Error, Frame, FrameView, Matrix};

impl<'a> From<&'a Frame> for ArrayView2<'a, C32> {
    fn from(frame: &'a Frame) -> Self {
        Self::from_shape((frame.antennas(), frame.samples()), frame.as_slice())
            .expect("a frame has whole rows")
    }
}

impl From<Frame> for Array2<C32> {
    fn from(frame: Frame) -> Self {
        Self::from_shape_vec((frame.antennas(), frame.samples()), frame.into_vec())
            .expect("a frame has whole rows")
    }
}

/// Borrows an array in standard layout.
impl<'a> TryFrom<ArrayView2<'a, C32>> for FrameView<'a> {
    type Error = Error;

    fn try_from(array: ArrayView2<'a, C32>) -> Result<Self, Error> {
        Self::new(array.to_slice().ok_or(Error::NotContiguous)?, array.nrows())
    }
}

/// Copies an array of any layout. One with no rows gives an empty frame.
impl From<ArrayView2<'_, C32>> for Frame {
    fn from(array: ArrayView2<'_, C32>) -> Self {
        Self::new(array.iter().copied().collect(), array.nrows()).unwrap_or_default()
    }
}

impl<'a> From<&'a Matrix> for ArrayView2<'a, C64> {
    fn from(matrix: &'a Matrix) -> Self {
        Self::from_shape((matrix.rows(), matrix.cols()), matrix.as_slice())
            .expect("a matrix has whole rows")
    }
}

impl From<ArrayView2<'_, C64>> for Matrix {
    fn from(array: ArrayView2<'_, C64>) -> Self {
        Self::from_fn(array.nrows(), array.ncols(), |row, column| array[(row, column)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_keep_rows_and_columns() {
        let frame = Frame::from_fn(2, 3, |row, column| C32::new(row as f32, column as f32));
        let array = Array2::from(frame.clone());
        assert_eq!((array[(1, 2)], array.view()), (C32::new(1.0, 2.0), ArrayView2::from(&frame)));
        assert_eq!(FrameView::try_from(array.view()).unwrap().to_frame(), frame);
        assert_eq!(FrameView::try_from(array.t()).unwrap_err(), Error::NotContiguous);
        assert_eq!(Frame::from(array.t()).row(2), [C32::new(0.0, 2.0), C32::new(1.0, 2.0)]);
        let matrix = Matrix::from_frame(frame.view());
        assert_eq!(Matrix::from(ArrayView2::from(&matrix).t())[(2, 1)], C64::new(1.0, 2.0));
    }
}
