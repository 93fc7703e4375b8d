//! Products and triangular solves, as weighted sums of rows.
//!
//! Vectors run across a tile of columns. Each column's operations keep their order and are not
//! fused, so every level gives the same bits.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use crate::C64;

/// The columns that fill the widest register.
const TILE: usize = 4;

crate::kernel! {
    /// `out` = A B, for a B of `inner` rows and `cols` columns, both at least 1.
    pub(super) fn product(simd, a: &[C64], b: &[C64], inner: usize, cols: usize, out: &mut [C64]) {
        // Constant sizes unroll the most common case.
        match (inner, cols) {
            (TILE, TILE) => product_rows(simd, a, b, TILE, TILE, out),
            _ => product_rows(simd, a, b, inner, cols, out),
        }
    }

    /// `out` = Aᴴ.
    pub(super) fn adjoint(_simd, a: &[C64], rows: usize, cols: usize, out: &mut [C64]) {
        match (rows, cols) {
            (TILE, TILE) => transpose_conjugates(a, TILE, TILE, out),
            _ => transpose_conjugates(a, rows, cols, out),
        }
    }

    /// Writes the lower triangular L with L Lᴴ = A; false unless A is positive definite.
    pub(super) fn cholesky(_simd, a: &[C64], size: usize, l: &mut [C64]) -> bool {
        match size {
            TILE => factor_columns(a, TILE, l),
            _ => factor_columns(a, size, l),
        }
    }

    /// X ← L⁻¹ X, for a lower triangular L of `size` rows with a real diagonal.
    pub(super) fn solve_lower(simd, l: &[C64], size: usize, x: &mut [C64], cols: usize) {
        match (size, cols) {
            (TILE, TILE) => substitute_forward(simd, l, TILE, x, TILE),
            _ => substitute_forward(simd, l, size, x, cols),
        }
    }

    /// X ← (L Lᴴ)⁻¹ X, for such an L.
    pub(super) fn solve_factored(simd, l: &[C64], size: usize, x: &mut [C64], cols: usize) {
        if (size, cols) == (TILE, TILE) {
            substitute_forward(simd, l, TILE, x, TILE);
            substitute_back(simd, l, TILE, x, TILE);
        } else {
            substitute_forward(simd, l, size, x, cols);
            substitute_back(simd, l, size, x, cols);
        }
    }
}

#[inline(always)]
fn transpose_conjugates(a: &[C64], rows: usize, cols: usize, out: &mut [C64]) {
    let (a, out) = (&a[..rows * cols], &mut out[..rows * cols]);
    for c in 0..cols {
        for r in 0..rows {
            out[c * rows + r] = a[r * cols + c].conj();
        }
    }
}

#[inline(always)]
fn factor_columns(a: &[C64], n: usize, l: &mut [C64]) -> bool {
    let (a, l) = (&a[..n * n], &mut l[..n * n]);
    l.fill(C64::ZERO);
    for c in 0..n {
        let square = a[c * n + c].re - l[c * n..][..c].iter().map(C64::norm_sqr).sum::<f64>();
        if !(square > 0.0 && square.is_finite()) {
            return false;
        }
        l[c * n + c] = square.sqrt().into();
        // The division and the root overlap.
        let inverse = square.sqrt() * square.recip();
        for r in c + 1..n {
            let terms = l[r * n..][..c].iter().zip(&l[c * n..][..c]);
            l[r * n + c] = (a[r * n + c] - terms.map(|(x, y)| x * y.conj()).sum::<C64>()) * inverse;
        }
    }
    true
}

#[inline(always)]
fn product_rows<S: Simd>(
    simd: S,
    a: &[C64],
    b: &[C64],
    inner: usize,
    cols: usize,
    out: &mut [C64],
) {
    for (weights, out) in a.chunks_exact(inner).zip(out.chunks_exact_mut(cols)) {
        RowSum { simd, weights: weights.iter().copied(), rows: b, cols, pivot: None }.write(out);
    }
}

#[inline(always)]
fn substitute_forward<S: Simd>(simd: S, l: &[C64], size: usize, x: &mut [C64], cols: usize) {
    for r in 0..size {
        let (rows, remainder) = x.split_at_mut(r * cols);
        let (weights, pivot) =
            (l[r * size..][..r].iter().copied(), Some(l[r * size + r].re.recip()));
        RowSum { simd, weights, rows, cols, pivot }.write(&mut remainder[..cols]);
    }
}

/// X ← L⁻ᴴ X.
#[inline(always)]
fn substitute_back<S: Simd>(simd: S, l: &[C64], size: usize, x: &mut [C64], cols: usize) {
    for r in (0..size).rev() {
        let (out, rows) = x[r * cols..].split_at_mut(cols);
        let weights = (r + 1..size).map(|k| l[k * size + r].conj());
        RowSum { simd, weights, rows, cols, pivot: Some(l[r * size + r].re.recip()) }.write(out);
    }
}

/// Σ weight · row, over rows of `cols` entries.
struct RowSum<'a, S, W> {
    simd: S,
    weights: W,
    rows: &'a [C64],
    cols: usize,
    /// In a substitution, what is written is (out − sum) times this.
    pivot: Option<f64>,
}

impl<S: Simd, W: Iterator<Item = C64> + Clone> RowSum<'_, S, W> {
    #[inline(always)]
    fn write(&self, out: &mut [C64]) {
        // The widest tiles come first: their independent sums hide the latency of an addition.
        let out = self.write_tiles::<{ 4 * TILE }>(out);
        let out = self.write_tiles::<TILE>(out);
        self.write_tiles::<1>(out);
    }

    /// Writes every whole tile of `out`, which holds the last columns, and returns what is left.
    /// The weights' real and imaginary parts get sums of their own, which need no shuffles.
    #[inline(always)]
    fn write_tiles<'o, const WIDTH: usize>(&self, out: &'o mut [C64]) -> &'o mut [C64] {
        let first = self.cols - out.len();
        let (tiles, remainder) = out.as_chunks_mut::<WIDTH>();
        for (index, tile) in tiles.iter_mut().enumerate() {
            let (mut real, mut imaginary) = ([C64::ZERO; WIDTH], [C64::ZERO; WIDTH]);
            for (k, weight) in self.weights.clone().enumerate() {
                let row = &self.rows[k * self.cols + first + index * WIDTH..][..WIDTH];
                self.add_scaled(&mut real, row, weight.re);
                self.add_scaled(&mut imaginary, row, weight.im);
            }
            for ((out, sum), imaginary_sum) in tile.iter_mut().zip(real).zip(imaginary) {
                let sum = C64::new(sum.re - imaginary_sum.im, sum.im + imaginary_sum.re);
                *out = self.pivot.map_or(sum, |pivot| (*out - sum) * pivot);
            }
        }
        remainder
    }

    #[inline(always)]
    fn add_scaled(&self, sums: &mut [C64], row: &[C64], factor: f64) {
        let simd = self.simd;
        let (sums, odd_sums) = S::as_mut_simd_f64s(cast_slice_mut(sums));
        let (row, odd_row) = S::as_simd_f64s(cast_slice(row));
        for (sum, &term) in sums.iter_mut().zip(row) {
            *sum = simd.add_f64s(*sum, simd.mul_f64s(term, simd.splat_f64s(factor)));
        }
        odd_sums.iter_mut().zip(odd_row).for_each(|(sum, term)| *sum += term * factor);
    }
}
