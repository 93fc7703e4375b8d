mod in_place;
mod kernel;
mod storage;

use std::ops::{Add, Index, IndexMut, Mul, Sub};

use self::storage::Entries;
use crate::{C64, FrameView, to_c64};

/// A small complex matrix, such as a channel or a covariance. Up to 4 × 4 it lives on the stack,
/// and up to 64 × 64 it reuses the memory of earlier ones.
///
/// Operators panic on mismatched shapes, and indexing on a row or column out of range. Validate
/// user-supplied shapes first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    entries: Entries,
}

impl Matrix {
    /// All zeros.
    #[inline(always)]
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { rows, cols, entries: Entries::zeros(rows * cols) }
    }

    /// The identity.
    pub fn identity(size: usize) -> Self {
        Self::zeros(size, size).plus_diagonal(1.0)
    }

    /// The matrix whose entries are `entry(row, col)`, taken in row-major order.
    #[inline(always)]
    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> C64) -> Self {
        let mut matrix = Self::zeros(rows, cols);
        let (mut row, mut col) = (0, 0);
        for z in matrix.as_mut_slice() {
            *z = entry(row, col);
            (row, col) = if col + 1 < cols { (row, col + 1) } else { (row + 1, 0) };
        }
        matrix
    }

    /// A frame's samples, one row per antenna.
    pub fn from_frame(frame: FrameView<'_>) -> Self {
        Self::from_fn(frame.antennas(), frame.samples(), |r, c| to_c64(frame.row(r)[c]))
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[C64] {
        &self.entries[row * self.cols..][..self.cols]
    }

    /// One row, mutably.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [C64] {
        &mut self.entries[row * self.cols..][..self.cols]
    }

    /// All entries, in row-major order.
    #[inline(always)]
    pub fn as_slice(&self) -> &[C64] {
        &self.entries
    }

    /// All entries, in row-major order, mutably.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [C64] {
        &mut self.entries
    }

    /// The conjugate transpose Aᴴ.
    #[inline(always)]
    pub fn adjoint(&self) -> Self {
        let mut adjoint = Self::zeros(self.cols, self.rows);
        adjoint.set_adjoint(self);
        adjoint
    }

    /// A Aᴴ.
    #[inline(always)]
    pub fn gram(&self) -> Self {
        self.mul_adjoint(self)
    }

    /// A Bᴴ.
    #[inline(always)]
    pub fn mul_adjoint(&self, other: &Self) -> Self {
        self * &other.adjoint()
    }

    /// A times a real factor.
    #[inline(always)]
    pub fn scaled(mut self, factor: f64) -> Self {
        self.entries.iter_mut().for_each(|z| *z *= factor);
        self
    }

    /// A ← A + `factor` B.
    #[inline(always)]
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        assert_eq!((self.rows, self.cols), (other.rows, other.cols), "matrix shapes differ");
        self.entries.iter_mut().zip(other.as_slice()).for_each(|(a, b)| *a += b * factor);
    }

    /// A + `value` I.
    #[inline(always)]
    pub fn plus_diagonal(mut self, value: f64) -> Self {
        self.add_diagonal(value);
        self
    }

    /// A ← A + `value` I.
    #[inline(always)]
    pub fn add_diagonal(&mut self, value: f64) {
        (0..self.rows.min(self.cols)).for_each(|i| self[(i, i)].re += value);
    }

    /// The sum of the diagonal.
    #[inline(always)]
    pub fn trace(&self) -> C64 {
        (0..self.rows.min(self.cols)).map(|i| self[(i, i)]).sum()
    }

    /// The squared Frobenius norm, tr(A Aᴴ).
    #[inline(always)]
    pub fn norm_sqr(&self) -> f64 {
        self.entries.iter().map(C64::norm_sqr).sum()
    }

    /// The lower triangular L with L Lᴴ = A; `None` unless A is square and positive definite.
    /// Only A's lower triangle is read.
    #[inline(always)]
    pub fn cholesky(&self) -> Option<Self> {
        let mut factor = Self::zeros(self.rows, self.rows);
        factor.set_cholesky(self).then_some(factor)
    }

    /// L⁻¹ B, for this lower triangular L with a real diagonal, as [`Self::cholesky`] gives.
    #[inline(always)]
    pub fn solve_lower(&self, mut rhs: Self) -> Self {
        assert_eq!((self.rows, self.cols), (rhs.rows, rhs.rows), "matrix shapes differ");
        kernel::solve_lower(&self.entries, self.rows, &mut rhs.entries, rhs.cols);
        rhs
    }

    /// A⁻¹ B for Hermitian A; `None` unless A is positive definite.
    #[inline(always)]
    pub fn solve_hermitian(&self, rhs: &Self) -> Option<Self> {
        let l = self.cholesky()?;
        let mut x = rhs.clone();
        l.solve_factored(&mut x);
        Some(x)
    }

    /// A⁻¹ for Hermitian A; `None` unless A is positive definite.
    pub fn inverse_hermitian(&self) -> Option<Self> {
        self.solve_hermitian(&Self::identity(self.rows))
    }

    /// ln det A for Hermitian A; `None` unless A is positive definite.
    pub fn ln_det_hermitian(&self) -> Option<f64> {
        let l = self.cholesky()?;
        Some((0..l.rows).map(|i| 2.0 * l[(i, i)].re.ln()).sum())
    }

    /// The index into `entries`, whose own bounds check covers `row`.
    #[inline(always)]
    #[track_caller]
    fn flat_index(&self, row: usize, col: usize) -> usize {
        if col >= self.cols {
            panic_on_column(col, self.cols);
        }
        row * self.cols + col
    }

    /// A Hermitian matrix's eigenvalues, largest first, and its eigenvectors as columns; `None`
    /// for a matrix that is not square and finite.
    #[cfg(feature = "eigen")]
    pub fn eigen_hermitian(&self) -> Option<(Vec<f64>, Self)> {
        if self.rows != self.cols || !self.norm_sqr().is_finite() {
            return None;
        }
        let n = self.rows;
        let matrix = faer::MatRef::from_row_major_slice(&self.entries, n, n);
        let eigen = matrix.self_adjoint_eigen(faer::Side::Lower).ok()?;
        let values = (0..n).rev().map(|i| eigen.S()[i].re).collect();
        Some((values, Self::from_fn(n, n, |r, c| eigen.U()[(r, n - 1 - c)])))
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn panic_on_column(col: usize, cols: usize) -> ! {
    panic!("column index {col} is out of range for a matrix of {cols} columns")
}

impl Index<(usize, usize)> for Matrix {
    type Output = C64;

    #[inline(always)]
    fn index(&self, (row, col): (usize, usize)) -> &C64 {
        let index = self.flat_index(row, col);
        &self.entries[index]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut C64 {
        let index = self.flat_index(row, col);
        &mut self.entries[index]
    }
}

impl Mul for &Matrix {
    type Output = Matrix;

    #[inline(always)]
    fn mul(self, other: &Matrix) -> Matrix {
        let mut product = Matrix::zeros(self.rows, other.cols);
        product.set_product(self, other);
        product
    }
}

impl Add for &Matrix {
    type Output = Matrix;

    fn add(self, other: &Matrix) -> Matrix {
        let mut sum = self.clone();
        sum.add_scaled(other, 1.0);
        sum
    }
}

impl Sub for &Matrix {
    type Output = Matrix;

    fn sub(self, other: &Matrix) -> Matrix {
        let mut difference = self.clone();
        difference.add_scaled(other, -1.0);
        difference
    }
}
