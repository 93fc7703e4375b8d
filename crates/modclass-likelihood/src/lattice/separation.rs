//! Separates QAM streams by their lattices.

use mimo_core::{C64, Matrix};

use super::{
    Lattice, find_lattice, find_shaped_lattice, is_detectable, may_be_shaped, select_best,
};
use crate::alphabet::Alphabet;
use crate::ica::JacobiIca;
use crate::kernels::mix_rows;
use crate::single_stream::SingleStreamFit;
use crate::subspace::Subspace;

/// A fit with this multiple of the noise that the eigenvalues show has missed the points.
const MIN_EXCESS_NOISE_RATIO: f64 = 3.0;
/// A fit with a greater d²min/σ² has found the points, and the joint fit removes its excess noise.
const MAX_MISSED_DISTANCE_SNR: f64 = 9.0;
/// A fit to a shaped QAM that has missed the points has less evidence, in nats per symbol.
const MAX_MISSED_EVIDENCE: f64 = 0.25;
/// The number of starts where the eigenvalues show that a fit has missed the points.
const MAX_STARTS: usize = 1024;
/// The number of starts where they cannot show it, since the stream is then usually just noisy.
const MAX_SPECULATIVE_STARTS: usize = 48;

/// A rotation of the whitened rows onto the lattices of the streams, and the indices of its rows
/// that may be streams. `rotation` is ICA's, and
/// `fits` holds the best fit to each of its rows. `None` unless those fits
/// may have missed the points, and the search finds a lattice.
pub(crate) fn separate_on_lattices(
    subspace: &Subspace,
    rotation: &Matrix,
    fits: &[&SingleStreamFit<'_>],
    qams: &[&Alphabet],
) -> Option<(Matrix, Vec<usize>)> {
    let (size, count) = (rotation.rows(), subspace.estimate_count_from_eigenvalues());
    let compute_noise_fraction = |row: &[C64]| -> f64 {
        let noise_var = subspace.powers[subspace.powers.len() - 1];
        row.iter().zip(&subspace.powers).map(|(w, power)| w.norm_sqr() * noise_var / power).sum()
    };
    let sort_by_noise = |rotation: &Matrix| {
        let noise = |&index: &usize| compute_noise_fraction(rotation.row(index));
        let mut indices: Vec<usize> = (0..size).collect();
        indices.sort_by(|a, b| noise(a).total_cmp(&noise(b)));
        indices
    };
    // One remaining eigenvalue may be a stream's; several equal ones give the noise level.
    let is_noise_known = count + 1 < subspace.powers.len();
    let (mut rotation, count) = if is_noise_known {
        let has_excess_noise = |&index: &usize| {
            // What ICA mixed in from the noise subspace is excess too.
            let unavoidable = compute_noise_fraction(&rotation.row(index)[..count]);
            let fit = fits[index];
            fit.noise_fraction() > MIN_EXCESS_NOISE_RATIO * unavoidable
                && fit.alphabet.min_distance_sqr < MAX_MISSED_DISTANCE_SNR * fit.noise_var
        };
        sort_by_noise(rotation).iter().take(count).find(|index| has_excess_noise(index))?;
        (separate_signal_subspace(subspace, count), count)
    } else {
        (rotation.clone(), size)
    };

    let (indices, mut has_lattice) = (&sort_by_noise(&rotation)[..count], false);
    for (rank, &index) in indices.iter().enumerate() {
        let rows = mix_rows(&rotation, &subspace.rows);
        // The earlier rows are already free of this stream, and so this row is free of theirs.
        let series: Vec<_> = indices[rank..].iter().map(|&row| rows.series(row)).collect();
        let noise_fraction = compute_noise_fraction(rotation.row(index));
        let is_speculative = fits[index].evidence < MAX_MISSED_EVIDENCE * rows.len() as f64
            && may_be_shaped(series[0]);
        let lattices = qams.iter().filter_map(|alphabet| match is_noise_known {
            true if is_detectable(series[0], alphabet, noise_fraction) => {
                find_lattice(&series, alphabet, MAX_STARTS)
            }
            false if has_lattice => find_lattice(&series, alphabet, MAX_STARTS),
            false if is_speculative => {
                find_shaped_lattice(&series, alphabet, MAX_SPECULATIVE_STARTS)
            }
            _ => None,
        });
        let is_new =
            |lattice: &Lattice| has_lattice || is_noise_known || !has_found(fits[index], lattice);
        if let Some(lattice) = select_best(lattices).filter(is_new) {
            rotate_onto(&mut rotation, &indices[rank..], &lattice.weights);
            has_lattice = true;
        } else if !has_lattice {
            return None;
        }
    }
    has_lattice.then(|| (rotation, indices.to_vec()))
}

/// Whether `fit` has the spacing of `lattice`, and no excess noise that the lattice would remove.
fn has_found(fit: &SingleStreamFit<'_>, lattice: &Lattice) -> bool {
    /// Shaping that is worth a search expands the points by more than this ratio of squares.
    const SPACING_TOLERANCE: f64 = 0.15;
    let frequency_sqr: f64 = lattice.weights.iter().map(C64::norm_sqr).sum();
    let spacing_sqr = fit.alphabet.min_distance_sqr * fit.gain.norm_sqr();
    fit.alphabet.is_qam()
        && (spacing_sqr * frequency_sqr - 1.0).abs() < SPACING_TOLERANCE
        && fit.noise_fraction() < MIN_EXCESS_NOISE_RATIO * lattice.noise_fraction
}

/// ICA on the first `count` rows alone. A noise row's sample kurtosis can exceed a shaped stream's.
fn separate_signal_subspace(subspace: &Subspace, count: usize) -> Matrix {
    let (size, mut rows) = (subspace.rows.row_count(), subspace.rows.clone());
    rows.resize(count);
    let inner = JacobiIca::new(&rows, Matrix::identity(count), count).rotation;
    Matrix::from_fn(size, size, |r, c| match r < count && c < count {
        true => inner[(r, c)],
        false => f64::from(r == c).into(),
    })
}

/// Givens rotations among the rows at `indices` that make the first their sum with `weights`.
fn rotate_onto(rotation: &mut Matrix, indices: &[usize], weights: &[C64]) {
    let (first, mut first_weight) = (indices[0], weights[0]);
    for (&other, &weight) in indices.iter().zip(weights).skip(1) {
        let norm = first_weight.norm().hypot(weight.norm());
        let (cos, sin) = (first_weight / norm, weight / norm);
        for column in 0..rotation.cols() {
            let (a, b) = (rotation[(first, column)], rotation[(other, column)]);
            rotation[(first, column)] = cos * a + sin * b;
            rotation[(other, column)] = cos.conj() * b - sin.conj() * a;
        }
        first_weight = norm.into();
    }
}
