//! Independent component analysis (ICA) of whitened rows: Jacobi sweeps of Givens rotations that
//! minimise the sum of kurtoses.

use mimo_core::{C64, Matrix};

use crate::kernels::{PairMoments, Rows, mix_row, mix_rows, pair_moments};

/// Rows that are as independent as a unitary `rotation` of the whitened ones can make them.
pub(crate) struct JacobiIca {
    pub rotation: Matrix,
    rows: Rows,
}

const MAX_SWEEPS: usize = 12;
/// Within the signal subspace, a smaller gain is negligible against the sampling error.
const CONVERGED_GAIN_STD_DEVS: f64 = 0.01;
/// The gain, in standard deviations, that a rotation with a noise-subspace row requires.
const SIGNIFICANT_GAIN_STD_DEVS: f64 = 3.0;
/// The cap on that gain, in units of kurtosis, so that short frames can still be separated.
const MAX_SIGNIFICANT_GAIN: f64 = 0.3;

impl JacobiIca {
    /// Starts from `rotation`, whose first `signal_subspace_dimension` rows are assumed to span the
    /// streams. A Givens rotation that involves another row must give a significant gain.
    pub fn new(whitened: &Rows, rotation: Matrix, signal_subspace_dimension: usize) -> Self {
        let mut ica = Self { rows: mix_rows(&rotation, whitened), rotation };
        let kurtosis_std_dev = 1.0 / (whitened.len() as f64).sqrt();
        let mut scratch = Rows::zeros(2, whitened.len());
        let count = whitened.row_count();
        // A pair is tested again only after either of its rows has been rotated.
        let (mut rotation_count, mut last_rotated, mut last_tested) =
            (1, vec![1; count], vec![0; count * count]);
        let mut has_rotated = vec![false; count];
        for _ in 0..MAX_SWEEPS {
            for (a, b) in (1..count).flat_map(|b| (0..b).map(move |a| (a, b))) {
                if last_tested[a * count + b] >= last_rotated[a].max(last_rotated[b]) {
                    continue;
                }
                let rows = &ica.rows;
                let (gain, givens) =
                    optimal_givens_rotation(&pair_moments(rows.row(a), rows.row(b), rows.len()));
                let is_unconstrained =
                    |row: usize| has_rotated[row] || row < signal_subspace_dimension;
                if gain
                    > if is_unconstrained(a) && is_unconstrained(b) {
                        CONVERGED_GAIN_STD_DEVS * kurtosis_std_dev
                    } else {
                        (SIGNIFICANT_GAIN_STD_DEVS * kurtosis_std_dev).min(MAX_SIGNIFICANT_GAIN)
                    }
                {
                    ica.apply_rotation([a, b], &givens, &mut scratch);
                    rotation_count += 1;
                    (last_rotated[a], last_rotated[b], has_rotated[a], has_rotated[b]) =
                        (rotation_count, rotation_count, true, true);
                }
                last_tested[a * count + b] = rotation_count;
            }
        }
        ica
    }

    fn apply_rotation(&mut self, pair: [usize; 2], givens: &Matrix, scratch: &mut Rows) {
        let old = Matrix::from_fn(2, self.rotation.cols(), |r, c| self.rotation[(pair[r], c)]);
        let new = givens * &old;
        for i in 0..2 {
            let terms = [0, 1].map(|j| (&givens.row(i)[j..=j], self.rows.row(pair[j])));
            mix_row(&terms, scratch.row_mut(i));
        }
        for (i, row) in pair.into_iter().enumerate() {
            self.rows.row_mut(row).copy_from_slice(scratch.row(i));
            self.rotation.row_mut(row).copy_from_slice(new.row(i));
        }
    }
}

/// The Givens rotation that minimises the sum of kurtoses, and the decrease of that sum.
///
/// A rotation is a unit vector v in Stokes space, and the sum is ½ vᵀ Q v plus a constant, where Q
/// is the fourth-order cumulant of the Stokes vector.
pub(crate) fn optimal_givens_rotation(moments: &PairMoments) -> (f64, Matrix) {
    let [aa, ab, bb] = moments.pseudo;
    // The pseudo-covariance term, which is non-zero for improper constellations.
    let (sum, difference, cross) =
        (aa.norm_sqr() + bb.norm_sqr(), aa * ab.conj() - ab * bb.conj(), aa * bb.conj());
    let mixed = 2.0 * ab.norm_sqr();
    let pseudo = [
        [sum - mixed, 2.0 * difference.re, 2.0 * difference.im],
        [2.0 * difference.re, mixed + 2.0 * cross.re, 2.0 * cross.im],
        [2.0 * difference.im, 2.0 * cross.im, mixed - 2.0 * cross.re],
    ];
    let q: Matrix3 =
        std::array::from_fn(|i| std::array::from_fn(|j| moments.stokes[i][j] - pseudo[i][j]));
    let (min_eigenvalue, v) = smallest_eigenpair(&q);
    let cos = ((1.0 + v[0]) / 2.0).sqrt();
    let sin = C64::new(v[1], v[2]) / (2.0 * cos);
    let givens = [[cos.into(), sin], [-sin.conj(), cos.into()]];
    ((q[0][0] - min_eigenvalue) / 2.0, Matrix::from_fn(2, 2, |r, c| givens[r][c]))
}

type Matrix3 = [[f64; 3]; 3];

/// Power iteration by repeated squaring of the shifted matrix, which is faster here than a general
/// solver. The vector's first entry is not negative.
fn smallest_eigenpair(q: &Matrix3) -> (f64, [f64; 3]) {
    let dot = |a: &[f64; 3], b: &[f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let shift = (0..3)
        .map(|i| q[i].iter().map(|x| x.abs()).sum::<f64>() - q[i][i].abs() + q[i][i])
        .fold(f64::MIN, f64::max);
    let mut power: Matrix3 = std::array::from_fn(|i| {
        std::array::from_fn(|j| if i == j { shift + 1e-9 - q[i][j] } else { -q[i][j] })
    });
    for _ in 0..8 {
        let scale = (power[0][0] + power[1][1] + power[2][2]).powi(-2);
        power = power.map(|a| power.map(|b| dot(&a, &b) * scale));
    }
    let v = power[mimo_core::argmax(&[power[0][0], power[1][1], power[2][2]])];
    let v = v.map(|x| x / dot(&v, &v).sqrt().copysign(v[0]));
    (dot(&v, &q.map(|row| dot(&row, &v))), v)
}
