//! Which sequences were sent, when they are not orthogonal and any may have been.

use mimo_core::{C64, Matrix};

/// Orders the sequences, most likely first, each with the energy that it adds to those before it.
///
/// Forward selection alone can take a sequence that merely resembles two true ones, and backward
/// elimination alone amplifies the noise of an ill-conditioned book. So this selects twice as many
/// as may be active, and then eliminates them one by one.
pub(crate) fn rank_sequences(
    gram: &Matrix,
    correlations: &Matrix,
    max_tx: usize,
) -> Vec<(usize, f64)> {
    let (selected, unselected) = select_forward(gram, correlations, 2 * max_tx);
    let mut ranked = eliminate_backward(gram, correlations, selected);
    ranked.extend(unselected);
    ranked
}

/// Pivoted Gram–Schmidt: the `count` sequences that add most, and what each other would add next.
fn select_forward(
    gram: &Matrix,
    correlations: &Matrix,
    count: usize,
) -> (Vec<usize>, Vec<(usize, f64)>) {
    let sequences = gram.rows();
    // One row for each sequence, of its correlation with what is still unexplained.
    let mut unexplained = correlations.adjoint();
    let mut orthogonal_energy: Vec<f64> = (0..sequences).map(|k| gram[(k, k)].re).collect();
    let mut overlaps = Matrix::zeros(sequences, count.min(sequences));
    let mut unselected: Vec<(usize, f64)> = (0..sequences).map(|k| (k, 0.0)).collect();
    let mut selected = Vec::new();
    loop {
        for (k, gain) in &mut unselected {
            *gain = energy(unexplained.row(*k)) / orthogonal_energy[*k].max(f64::EPSILON);
        }
        unselected.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        let step = selected.len();
        if step == overlaps.cols() {
            return (selected, unselected);
        }
        let pivot = unselected.remove(0).0;
        let norm = orthogonal_energy[pivot].max(f64::EPSILON).sqrt().recip();
        for &(k, _) in &unselected {
            let known: C64 =
                (0..step).map(|i| overlaps[(k, i)] * overlaps[(pivot, i)].conj()).sum();
            let overlap = (gram[(k, pivot)] - known) * norm;
            overlaps[(k, step)] = overlap;
            orthogonal_energy[k] -= overlap.norm_sqr();
            subtract_row(&mut unexplained, k, overlap * norm, pivot);
        }
        selected.push(pivot);
    }
}

/// Backward elimination: repeatedly drops the sequence that contributes least to the least-squares
/// fit. The last one dropped comes first.
fn eliminate_backward(
    gram: &Matrix,
    correlations: &Matrix,
    selected: Vec<usize>,
) -> Vec<(usize, f64)> {
    let n = selected.len();
    let gram = Matrix::from_fn(n, n, |r, c| gram[(selected[r], selected[c])]);
    let mut inverse = gram.inverse_hermitian().unwrap_or_else(|| Matrix::identity(n));
    let sums =
        Matrix::from_fn(n, correlations.rows(), |k, q| correlations[(q, selected[k])].conj());
    let mut gains = &inverse * &sums;
    let (mut remaining, mut ranked) = ((0..n).collect::<Vec<_>>(), Vec::new());
    while let Some((index, cost)) = remaining
        .iter()
        .map(|&k| energy(gains.row(k)) / inverse[(k, k)].re)
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
    {
        let dropped = remaining.swap_remove(index);
        for &k in &remaining {
            let weight = inverse[(k, dropped)] / inverse[(dropped, dropped)].re;
            subtract_row(&mut gains, k, weight, dropped);
            subtract_row(&mut inverse, k, weight, dropped);
        }
        ranked.push((selected[dropped], cost));
    }
    ranked.reverse();
    ranked
}

fn energy(row: &[C64]) -> f64 {
    row.iter().map(C64::norm_sqr).sum()
}

fn subtract_row(matrix: &mut Matrix, row: usize, weight: C64, other: usize) {
    let cols = matrix.cols();
    let entries = matrix.as_mut_slice();
    (0..cols).for_each(|c| entries[row * cols + c] -= weight * entries[other * cols + c]);
}
