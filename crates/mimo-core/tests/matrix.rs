//! Matrix kernels against scalar reference loops, at sizes that cover every tile width.

use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C64, Matrix, Stream};

const SIZES: [usize; 7] = [0, 1, 3, 4, 9, 16, 23];

fn random_matrix(rows: usize, cols: usize, stream: &mut Stream) -> Matrix {
    Matrix::from_fn(rows, cols, |_, _| C64::new(stream.uniform() - 0.5, stream.uniform() - 0.5))
}

fn reference_product(a: &Matrix, b: &Matrix) -> Matrix {
    let entry = |r, c| (0..a.cols()).map(|k| a[(r, k)] * b[(k, c)]).sum();
    Matrix::from_fn(a.rows(), b.cols(), entry)
}

/// Returns the result of `work`, after asserting that it is the same at every SIMD level.
fn assert_same_at_every_simd_level(work: impl Fn() -> Matrix) -> Matrix {
    let [scalar, avx2, widest] = SimdLevel::ALL.map(|level| with_simd_level(level, &work));
    assert!(scalar == avx2 && scalar == widest);
    scalar
}

#[test]
fn products_and_solves_match_reference_loops() {
    let stream = &mut Stream::new(1, 0);
    for (size, cols) in SIZES.into_iter().flat_map(|size| SIZES.map(|cols| (size, cols))) {
        let (a, b) = (random_matrix(5, size, stream), random_matrix(size, cols, stream));
        assert!(
            (&assert_same_at_every_simd_level(|| &a * &b) - &reference_product(&a, &b)).norm_sqr()
                < 1e-24
        );

        let gram = a.adjoint().gram().plus_diagonal(0.5);
        let solved = assert_same_at_every_simd_level(|| gram.solve_hermitian(&b).unwrap());
        assert!((&reference_product(&gram, &solved) - &b).norm_sqr() < 1e-24);
        let factor = assert_same_at_every_simd_level(|| gram.cholesky().unwrap());
        let forward_solution = assert_same_at_every_simd_level(|| factor.solve_lower(b.clone()));
        assert!((&reference_product(&factor, &forward_solution) - &b).norm_sqr() < 1e-24);
    }
}

#[test]
fn reused_buffers_hold_no_stale_entries() {
    let stream = &mut Stream::new(2, 0);
    for size in SIZES {
        let gram = random_matrix(size, size, stream).gram().plus_diagonal(0.5);
        let mut used = random_matrix(size, size, stream);
        assert!(used.set_cholesky(&gram));
        assert_eq!(Some(&used), gram.cholesky().as_ref());
        drop(used);
        assert_eq!(Matrix::zeros(size, size).norm_sqr(), 0.0);
    }
}

#[test]
#[should_panic(expected = "column index 3 is out of range for a matrix of 3 columns")]
fn index_past_last_column_panics() {
    let _ = Matrix::zeros(2, 3)[(0, 3)];
}

#[test]
#[should_panic(expected = "column index 4 is out of range for a matrix of 3 columns")]
fn index_mut_past_last_column_panics() {
    Matrix::zeros(2, 3)[(0, 4)] = C64::ONE;
}
