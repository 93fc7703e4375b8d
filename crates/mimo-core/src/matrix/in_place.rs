//! Operations that overwrite a matrix. For small matrices, moving a result costs as much as
//! computing it, so hot loops use these; the operations that return a matrix wrap them.

use super::storage::Entries;
use super::{Matrix, kernel};

impl Matrix {
    /// Changes the shape, for a caller that then overwrites every entry.
    #[inline(always)]
    pub fn resize(&mut self, rows: usize, cols: usize) {
        if self.entries.len() != rows * cols {
            self.reallocate(rows * cols);
        }
        (self.rows, self.cols) = (rows, cols);
    }

    /// Sets `self` to A B.
    #[inline(always)]
    pub fn set_product(&mut self, a: &Self, b: &Self) {
        assert_eq!(a.cols, b.rows, "matrix shapes differ");
        self.resize(a.rows, b.cols);
        match b.entries.is_empty() {
            true => self.entries.fill(0.0.into()),
            false => kernel::product(&a.entries, &b.entries, b.rows, b.cols, &mut self.entries),
        }
    }

    /// Sets `self` to Aᴴ.
    #[inline(always)]
    pub fn set_adjoint(&mut self, a: &Self) {
        self.resize(a.cols, a.rows);
        kernel::adjoint(&a.entries, a.rows, a.cols, &mut self.entries);
    }

    /// Sets `self` to [`Self::cholesky`] of A; false where that returns `None`.
    #[inline(always)]
    #[must_use]
    pub fn set_cholesky(&mut self, a: &Self) -> bool {
        self.resize(a.rows, a.rows);
        a.rows == a.cols && kernel::cholesky(&a.entries, a.rows, &mut self.entries)
    }

    /// B ← (L Lᴴ)⁻¹ B, for this factor L from [`Self::cholesky`].
    #[inline(always)]
    pub fn solve_factored(&self, rhs: &mut Self) {
        assert_eq!((self.rows, self.cols), (rhs.rows, rhs.rows), "matrix shapes differ");
        kernel::solve_factored(&self.entries, self.rows, &mut rhs.entries, rhs.cols);
    }

    #[inline(never)]
    fn reallocate(&mut self, entries: usize) {
        self.entries = Entries::zeros(entries);
    }
}
