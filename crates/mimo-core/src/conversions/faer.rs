use faer::{Mat, MatRef};

use crate::{C32, C64, Frame, FrameView, Matrix};

impl<'a> From<&'a Frame> for MatRef<'a, C32> {
    fn from(frame: &'a Frame) -> Self {
        Self::from_row_major_slice(frame.as_slice(), frame.antennas(), frame.samples())
    }
}

impl From<FrameView<'_>> for Mat<C32> {
    fn from(frame: FrameView<'_>) -> Self {
        Self::from_fn(frame.antennas(), frame.samples(), |antenna, time| frame.row(antenna)[time])
    }
}

/// A matrix with no rows gives an empty frame.
impl From<MatRef<'_, C32>> for Frame {
    fn from(matrix: MatRef<'_, C32>) -> Self {
        let samples = matrix.row_iter().flat_map(|row| row.iter().copied());
        Self::new(samples.collect(), matrix.nrows()).unwrap_or_default()
    }
}

impl<'a> From<&'a Matrix> for MatRef<'a, C64> {
    fn from(matrix: &'a Matrix) -> Self {
        Self::from_row_major_slice(matrix.as_slice(), matrix.rows(), matrix.cols())
    }
}

impl From<MatRef<'_, C64>> for Matrix {
    fn from(matrix: MatRef<'_, C64>) -> Self {
        Self::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_keep_rows_and_columns() {
        let frame = Frame::from_fn(2, 3, |row, column| C32::new(row as f32, column as f32));
        assert_eq!(MatRef::from(&frame)[(1, 2)], C32::new(1.0, 2.0));
        let window = Mat::from(frame.view().window(1..3));
        assert_eq!(Frame::from(window.as_ref()), frame.view().window(1..3).to_frame());
        let matrix = Matrix::from_frame(frame.view());
        assert_eq!(Matrix::from(MatRef::from(&matrix).transpose())[(2, 1)], C64::new(1.0, 2.0));
    }
}
