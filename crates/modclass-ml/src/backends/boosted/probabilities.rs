//! Every row's class probabilities under the trees so far, and the kernels that read them.
//!
//! Adding a leaf's scores multiplies the probabilities by their exponentials. So an update takes an
//! exponential for each leaf, and none for each row.

use std::hint::black_box;
use std::ops::Range;

use super::bins::{BinnedRows, FEATURES_PER_PACK, extract_bin};
use super::histogram::{CLASSES_PER_SUM, ClassVector, DerivativeSums, sum_classes};
use super::sampling::{WeightedRow, compute_priority};
use crate::kernels::{dispatch_simd, exp};
use crate::parallel;

/// Keeps the squares of gradients normal numbers.
const MIN_PROBABILITY: f32 = 1e-12;
const ROWS_PER_TASK: usize = 1024;

/// Row c is the one-hot target of class c.
const TARGETS: [ClassVector; CLASSES_PER_SUM] = {
    let (mut targets, mut class) = ([[0.0; CLASSES_PER_SUM]; CLASSES_PER_SUM], 0);
    while class < CLASSES_PER_SUM {
        (targets[class][class], class) = (1.0, class + 1);
    }
    targets
};

pub struct Probabilities {
    labels: Vec<u8>,
    /// Each row's, in `width` vectors. Lanes beyond the last class stay negligible.
    values: Vec<ClassVector>,
    width: usize,
    /// Each row's priority for sampling.
    pub priorities: Vec<u8>,
}

/// A tree as it applies to binned rows.
#[derive(Default)]
pub struct BinnedTree {
    /// In the order of their application. Split i creates leaf i + 1.
    pub splits: Vec<BinnedSplit>,
    /// The exponentials of each leaf's scores, padded with zeros to whole vectors.
    factors: Vec<f32>,
}

/// Moves the rows of `leaf` whose bin of `feature` is above `last_left_bin` to a new leaf.
pub struct BinnedSplit {
    pub leaf: u32,
    pub feature: usize,
    pub last_left_bin: u32,
}

impl Probabilities {
    /// Rows of these `labels`, each with the probabilities `priors`.
    pub fn new(labels: Vec<u8>, priors: &[f32]) -> Self {
        let width = priors.len().div_ceil(CLASSES_PER_SUM);
        let mut row = vec![[0.0; CLASSES_PER_SUM]; width];
        row.as_flattened_mut()[..priors.len()].copy_from_slice(priors);
        Self { values: row.repeat(labels.len()), priorities: vec![0; labels.len()], labels, width }
    }

    /// Applies `trees` to every row, and returns the mean cross-entropy of the `validation` rows.
    pub fn add_trees(
        &mut self,
        trees: &[BinnedTree],
        binned: &BinnedRows,
        validation: &Range<usize>,
    ) -> f64 {
        let (width, labels) = (self.width, &self.labels);
        let tasks = self.values.chunks_mut(ROWS_PER_TASK * width);
        let tasks = tasks.zip(self.priorities.chunks_mut(ROWS_PER_TASK)).enumerate();
        let losses = parallel::map(tasks, |(task, (values, priorities))| {
            let rows = task * ROWS_PER_TASK..task * ROWS_PER_TASK + priorities.len();
            dispatch_simd(
                #[inline(always)]
                || {
                    for (index, tree) in trees.iter().enumerate() {
                        let leaves = tree.find_leaves(binned, rows.clone());
                        let (factors, is_last) =
                            (tree.factors.as_chunks().0, index + 1 == trees.len());
                        // A constant size unrolls the most common case.
                        match width {
                            1 => multiply_rows(values, 1, &leaves, factors, is_last),
                            _ => multiply_rows(values, width, &leaves, factors, is_last),
                        }
                    }
                },
            );
            let (values, labels) = (values.as_flattened(), &labels[rows.clone()]);
            let get_own_probability =
                |i: usize| values[i * width * CLASSES_PER_SUM + usize::from(labels[i])];
            for (i, priority) in priorities.iter_mut().enumerate() {
                *priority = compute_priority(get_own_probability(i));
            }
            let compute_loss = |row: usize| {
                -f64::from(get_own_probability(row - rows.start).max(f32::EPSILON).ln())
            };
            (rows.start.max(validation.start)..rows.end.min(validation.end))
                .map(compute_loss)
                .sum::<f64>()
        });
        losses.sum::<f64>() / validation.len() as f64
    }

    /// Writes the derivatives of each of `rows` for eight groups of classes. Group g merges the
    /// classes at the indices g, g + 8, … of `class_order`, a permutation of all lanes.
    pub fn compute_group_derivatives(
        &self,
        rows: &[WeightedRow],
        class_order: &[u8],
        derivatives: &mut [DerivativeSums],
    ) {
        let mut groups = [0; 256];
        class_order.iter().enumerate().for_each(|(i, &class)| groups[usize::from(class)] = i);
        dispatch_simd(
            #[inline(always)]
            || {
                let mut lanes = [0.0; 256];
                for (&WeightedRow { row, weight }, derivatives) in rows.iter().zip(derivatives) {
                    let (vectors, label) = self.get_row(row);
                    let mut sums = [0.0; CLASSES_PER_SUM];
                    if self.width > 1 {
                        // The copy streams the row from memory, and its length needs no bounds checks.
                        lanes[..class_order.len()].copy_from_slice(vectors.as_flattened());
                        for classes in class_order.as_chunks::<CLASSES_PER_SUM>().0 {
                            for group in 0..CLASSES_PER_SUM {
                                sums[group] += lanes[usize::from(classes[group])];
                            }
                        }
                    }
                    let sums = black_box(if self.width > 1 { &sums } else { &vectors[0] });
                    let targets = &TARGETS[groups[label] % CLASSES_PER_SUM];
                    *derivatives = DerivativeSums::from_probabilities(sums, targets, weight);
                }
            },
        );
    }

    /// For each leaf of `tree`, each class's derivatives summed over its `rows`. These are read in
    /// order, since they may exceed the cache.
    pub fn sum_derivatives(
        &self,
        rows: &[WeightedRow],
        tree: &BinnedTree,
        binned: &BinnedRows,
    ) -> Vec<DerivativeSums> {
        let mut totals = vec![DerivativeSums::ZERO; (tree.splits.len() + 1) * self.width];
        let get_block = |row: &WeightedRow| row.row as usize / ROWS_PER_TASK;
        for rows in rows.chunk_by(|a, b| get_block(a) == get_block(b)) {
            let start = rows[0].row as usize;
            let leaves = tree.find_leaves(binned, start..rows[rows.len() - 1].row as usize + 1);
            dispatch_simd(
                #[inline(always)]
                || {
                    for &WeightedRow { row, weight } in rows {
                        let (vectors, label) = self.get_row(row);
                        let totals =
                            &mut totals[leaves[row as usize - start] as usize * self.width..];
                        for (total, vector) in totals.iter_mut().zip(vectors) {
                            let (vector, targets) = (black_box(vector), &[0.0; CLASSES_PER_SUM]);
                            *total = total
                                .plus(&DerivativeSums::from_probabilities(vector, targets, weight));
                        }
                        totals[label / CLASSES_PER_SUM].gradients[label % CLASSES_PER_SUM] -=
                            weight;
                    }
                },
            );
        }
        totals
    }

    #[inline(always)]
    fn get_row(&self, row: u32) -> (&[ClassVector], usize) {
        let row = row as usize;
        (&self.values[row * self.width..][..self.width], self.labels[row].into())
    }
}

impl BinnedTree {
    /// Takes each leaf's `scores` for `class_count` classes.
    pub fn set_scores(&mut self, scores: &[f32], class_count: usize) {
        let length = class_count.next_multiple_of(CLASSES_PER_SUM);
        self.factors = vec![0.0; (self.splits.len() + 1) * length];
        for (factors, scores) in self.factors.chunks_mut(length).zip(scores.chunks(class_count)) {
            factors.iter_mut().zip(scores).for_each(|(factor, &score)| *factor = exp(score));
        }
    }

    /// Tests every row against every split, which vectorises where a traversal does not.
    fn find_leaves(&self, binned: &BinnedRows, rows: Range<usize>) -> [u32; ROWS_PER_TASK] {
        let mut leaves = [0; ROWS_PER_TASK];
        for (&BinnedSplit { leaf, feature, last_left_bin }, new_leaf) in self.splits.iter().zip(1..)
        {
            let packs = &binned.packs[feature / FEATURES_PER_PACK][rows.clone()];
            let leaves = &mut leaves;
            dispatch_simd(
                #[inline(always)]
                move || {
                    for (current, &pack) in leaves.iter_mut().zip(packs) {
                        let moves =
                            (*current == leaf) & (extract_bin(pack, feature) > last_left_bin);
                        *current = if moves { new_leaf } else { *current };
                    }
                },
            );
        }
        leaves
    }
}

/// Multiplies each row of `values` by its leaf's `factors`, and optionally scales it to a sum of 1.
#[inline(always)]
fn multiply_rows(
    values: &mut [ClassVector],
    width: usize,
    leaves: &[u32],
    factors: &[ClassVector],
    should_normalise: bool,
) {
    for (row, &leaf) in values.chunks_exact_mut(width).zip(leaves) {
        let mut sums = [0.0; CLASSES_PER_SUM];
        for (vector, factors) in row.iter_mut().zip(&factors[leaf as usize * width..][..width]) {
            let (mut products, factors) = (*vector, *black_box(factors));
            for i in 0..CLASSES_PER_SUM {
                products[i] *= factors[i];
                sums[i] += products[i];
            }
            *vector = products;
        }
        if should_normalise {
            let scale = sum_classes(&sums).recip();
            for x in row.as_flattened_mut() {
                *x = if *x * scale > MIN_PROBABILITY { *x * scale } else { MIN_PROBABILITY };
            }
        }
    }
}
