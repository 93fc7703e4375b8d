//! C4.5's error-based pruning, with subtree raising.

use std::f64::consts::SQRT_2;

use super::grow::Split;
use super::{Node, Presorted, WEIGHT_TOLERANCE};
use crate::kernels::transpose;
use crate::parallel;

/// The simpler tree is kept unless it is expected to make this many more errors.
const PRUNING_TOLERANCE: f64 = 0.1;
/// J48 removes a split that reduces the weight of the training errors by no more than this.
const COLLAPSE_TOLERANCE: f64 = 1e-3;
/// Smaller subtrees are pruned faster by one thread.
const MIN_PARALLEL_ROWS: usize = 1000;
/// Among more rows than this, scattered ones miss the cache.
const MAX_CACHED_ROWS: usize = 16_384;
/// A subtree with less than the inverse of this fraction of the rows gets a copy of its own.
const MAX_SPARSITY: usize = 16;

/// Prunes a tree grown on `sorted` with these row `weights`.
pub fn prune(root: &mut Node, sorted: &Presorted<'_>, weights: Option<&[f64]>, confidence: f64) {
    collapse_splits(root, sorted);
    let mut rows: Vec<u32> = (0..sorted.data.labels().len() as u32).collect();
    let pruner = Pruner {
        columns: transpose(sorted.data.values(), sorted.data.shape().features),
        labels: sorted.data.labels().iter().map(|&label| label as u8).collect(),
        weights: weights.map_or_else(|| vec![1.0; rows.len()], <[f64]>::to_vec),
        bound: ErrorBound::new(confidence),
    };
    pruner.prune(root, &mut rows);
}

/// Removes the splits that do not reduce the training errors, and lowers the others' thresholds to
/// values that occur in the data. Returns the subtree's training errors.
fn collapse_splits(node: &mut Node, sorted: &Presorted<'_>) -> f64 {
    let leaf_errors = count_total_and_errors(&node.weights).1;
    let Some(split) = &mut node.split else { return leaf_errors };
    let subtree_errors: f64 =
        split.children.iter_mut().map(|child| collapse_splits(child, sorted)).sum();
    if subtree_errors >= leaf_errors - COLLAPSE_TOLERANCE {
        node.split = None;
    } else {
        split.threshold = sorted.find_value_at_most(split.feature, split.threshold);
    }
    subtree_errors
}

/// Prunes the subtree of some rows.
struct Pruner {
    /// The rows' values, in column-major order.
    columns: Vec<f32>,
    labels: Vec<u8>,
    weights: Vec<f64>,
    bound: ErrorBound,
}

impl Pruner {
    /// Keeps the best of three: the subtree, a leaf, or its heavier branch given all its `rows`.
    fn prune(&self, node: &mut Node, rows: &mut [u32]) {
        let is_scattered =
            self.labels.len() > MAX_CACHED_ROWS && rows.len() * MAX_SPARSITY < self.labels.len();
        if is_scattered && node.split.is_some() {
            return self.gather_rows(rows).prune(node, &mut Vec::from_iter(0..rows.len() as u32));
        }
        let leaf_errors = self.bound.estimate_errors(&node.weights);
        node.errors = leaf_errors;
        let Some(mut split) = node.split.take() else { return };
        let [low, high] = self.partition_rows(&split, rows);
        let [left, right] = &mut split.children;
        if low.len().min(high.len()) > MIN_PARALLEL_ROWS {
            parallel::join(|| self.prune(left, low), || self.prune(right, high));
        } else {
            self.prune(left, low);
            self.prune(right, high);
        }
        let subtree_errors = left.errors + right.errors;
        let heavier = usize::from(right.weights.iter().sum::<f64>() >= left.weights.iter().sum());
        let other_rows = if heavier == 1 { low } else { high };
        let raised_errors = self.estimate_errors_with(&split.children[heavier], other_rows);
        if leaf_errors <= subtree_errors.min(raised_errors) + PRUNING_TOLERANCE {
            return;
        }
        if raised_errors <= subtree_errors + PRUNING_TOLERANCE {
            *node = std::mem::take(&mut split.children[heavier]);
            self.distribute_rows(node, other_rows);
            return self.prune(node, rows);
        }
        node.errors = subtree_errors;
        node.split = Some(split);
    }

    /// A pruner with a contiguous copy of `rows`.
    fn gather_rows(&self, rows: &[u32]) -> Self {
        let mut columns = Vec::with_capacity(self.columns.len() / self.labels.len() * rows.len());
        for column in self.columns.chunks_exact(self.labels.len()) {
            columns.extend(rows.iter().map(|&row| column[row as usize]));
        }
        Self {
            columns,
            labels: rows.iter().map(|&row| self.labels[row as usize]).collect(),
            weights: rows.iter().map(|&row| self.weights[row as usize]).collect(),
            bound: self.bound,
        }
    }

    /// The errors expected of a pruned subtree if `extra_rows` rows joined its own.
    fn estimate_errors_with(&self, node: &Node, extra_rows: &mut [u32]) -> f64 {
        match &node.split {
            _ if extra_rows.is_empty() => node.errors,
            None => {
                let mut weights = node.weights.clone();
                self.add_rows(&mut weights, extra_rows);
                self.bound.estimate_errors(&weights)
            }
            Some(split) => (split.children.iter().zip(self.partition_rows(split, extra_rows)))
                .map(|(child, rows)| self.estimate_errors_with(child, rows))
                .sum(),
        }
    }

    fn distribute_rows(&self, node: &mut Node, extra_rows: &mut [u32]) {
        self.add_rows(&mut node.weights, extra_rows);
        if let Some(split) = node.split.as_mut().filter(|_| !extra_rows.is_empty()) {
            let sides = self.partition_rows(split, extra_rows);
            split
                .children
                .iter_mut()
                .zip(sides)
                .for_each(|(child, rows)| self.distribute_rows(child, rows));
        }
    }

    fn add_rows(&self, totals: &mut [f64], rows: &[u32]) {
        for row in rows.iter().map(|&row| row as usize) {
            totals[usize::from(self.labels[row])] += self.weights[row];
        }
    }

    /// Reorders `rows` into those that go left and those that go right, without a branch.
    fn partition_rows<'r>(&self, split: &Split, rows: &'r mut [u32]) -> [&'r mut [u32]; 2] {
        let (column, mut left) = (&self.columns[split.feature * self.labels.len()..], 0);
        for i in 0..rows.len() {
            let goes_left = column[rows[i] as usize] <= split.threshold;
            rows.swap(left, i);
            left += usize::from(goes_left);
        }
        rows.split_at_mut(left).into()
    }
}

fn count_total_and_errors(weights: &[f64]) -> (f64, f64) {
    let total: f64 = weights.iter().sum();
    (total, total - weights.iter().copied().fold(0.0, f64::max))
}

/// The upper confidence limit on a leaf's errors.
#[derive(Clone, Copy)]
struct ErrorBound {
    confidence: f64,
    /// The standard normal's quantile at 1 − `confidence`.
    z: f64,
}

impl ErrorBound {
    fn new(confidence: f64) -> Self {
        Self { confidence, z: SQRT_2 * puruspe::inverfc(2.0 * confidence) }
    }

    fn estimate_errors(&self, weights: &[f64]) -> f64 {
        let (total, errors) = count_total_and_errors(weights);
        if total < WEIGHT_TOLERANCE { 0.0 } else { self.compute_upper_limit(total, errors) }
    }

    /// The limit among `n` rows, of which `errors` were seen to be wrong.
    fn compute_upper_limit(&self, n: f64, errors: f64) -> f64 {
        if errors < 1.0 {
            // The binomial limit is exact for no errors, and the normal one poor below one.
            let zero_error_limit = n * (1.0 - self.confidence.powf(n.recip()));
            return zero_error_limit
                + errors * (self.compute_upper_limit(n, 1.0) - zero_error_limit);
        }
        if errors + 0.5 >= n {
            return n.max(errors);
        }
        // Wilson's interval, with a continuity correction.
        let (rate, z) = ((errors + 0.5) / n, self.z);
        let half_width = z * (rate * (1.0 - rate) / n + z * z / (4.0 * n * n)).sqrt();
        n * (rate + z * z / (2.0 * n) + half_width) / (1.0 + z * z / n)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upper_limit_has_binomial_tail_equal_to_the_confidence() {
        const CONFIDENCE: f64 = 0.25;
        for (n, errors) in [(6, 0), (9, 0), (16, 1), (40, 5), (200, 60)] {
            let p = ErrorBound::new(CONFIDENCE).compute_upper_limit(n.into(), errors.into())
                / f64::from(n);
            let binomial = |k| (0..k).map(|i| f64::from(n - i) / f64::from(i + 1)).product::<f64>();
            let below: f64 =
                (0..=errors).map(|k| binomial(k) * p.powi(k) * (1.0 - p).powi(n - k)).sum();
            assert!((below - CONFIDENCE).abs() < 0.02, "{errors} of {n}: {below}");
        }
    }
}
