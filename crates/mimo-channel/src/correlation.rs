use mimo_core::{C64, Matrix};

use crate::error::{Error, check_antenna_count};

/// The correlation R between the antennas at one end of a link.
#[derive(Clone, Debug, PartialEq)]
pub struct Correlation {
    matrix: Matrix,
    root: Matrix,
}

impl Correlation {
    /// The largest |ρ|. At 1 the matrix is singular.
    pub const MAX: f64 = 0.999_999;

    /// The exponential model, eq. 14 of the relay paper: R(r, c) = ρ^(c − r) on and above the
    /// diagonal, and its conjugate below.
    ///
    /// # Errors
    /// If `antenna_count` is out of range, or |`rho`| exceeds [`Self::MAX`].
    pub fn exponential(antenna_count: usize, rho: C64) -> Result<Self, Error> {
        check_antenna_count(antenna_count)?;
        let error = Error::Correlation(rho.norm());
        if !rho.is_finite() || rho.norm() > Self::MAX {
            return Err(error);
        }
        let matrix = Matrix::from_fn(antenna_count, antenna_count, |r, c| {
            let base = if r <= c { rho } else { rho.conj() };
            base.powu(r.abs_diff(c) as u32)
        });
        let root = compute_hermitian_root(&matrix).ok_or(error)?;
        Ok(Self { matrix, root })
    }

    /// The correlation matrix R.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// The Hermitian square root R^½.
    pub fn root(&self) -> &Matrix {
        &self.root
    }
}

/// Denman–Beavers iteration. A vectorised eigensolver would round differently on each processor.
fn compute_hermitian_root(matrix: &Matrix) -> Option<Matrix> {
    // An iteration halves the error while it is large and then squares it; `Correlation::MAX` needs 16.
    const ITERATION_COUNT: usize = 20;
    let (mut root, mut inverse_root) = (matrix.clone(), Matrix::identity(matrix.rows()));
    for _ in 0..ITERATION_COUNT {
        (root, inverse_root) = (
            (&root + &inverse_root.inverse_hermitian()?).scaled(0.5),
            (&inverse_root + &root.inverse_hermitian()?).scaled(0.5),
        );
    }
    Some(root)
}
