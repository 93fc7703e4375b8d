//! Grows one tree of Newton steps.
//!
//! With more than eight classes, the splits are chosen for eight random groups of them, and only
//! the leaves are computed for each class. The search then costs the same for any number of classes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::bins::{
    BinnedRows, COARSE_BINS, Coarsening, FEATURES_PER_PACK, MERGED_BINS, Pack, extract_bin,
};
use super::histogram::{self, CLASSES_PER_SUM, DerivativeSums, Histogram};
use super::probabilities::{BinnedSplit, BinnedTree, Probabilities};
use super::sampling::WeightedRow;
use crate::parallel;
use crate::tree::{Link, Tree};

/// A split must lower the loss by this many nats per row of the tree, or by [`SIGNIFICANT_GAIN`].
const MIN_GAIN_PER_ROW: f32 = 0.002;
/// Noise alone gives the best of all splits about this many nats. Requiring as much keeps trees
/// shallow where the rows support no more.
const SIGNIFICANT_GAIN: f32 = 4.0;
/// The same for groups of classes, which show only a part of the gain.
const SIGNIFICANT_GROUP_GAIN: f32 = 2.0;
/// Bounds a leaf's scores, so that the product of two exponentials of them is a normal number.
const MAX_SCORE: f32 = 20.0;
/// Feature subsampling keeps at least this many packs.
const MIN_SAMPLED_PACKS: usize = 4;
/// Rows times packs: a smaller task costs more to schedule than to run.
const MIN_ROW_UPDATES_PER_TASK: usize = 8192;

/// Grows trees one after another, reusing its memory.
pub struct NewtonTreeBuilder<'a> {
    binned: &'a BinnedRows,
    classes: usize,
    depth: usize,
    learning_rate: f32,
    min_gain: f32,
    sample: Sample,
    /// Histograms that no node is using.
    histogram_pool: Mutex<Vec<Vec<Histogram>>>,
}

/// The rows and features of one tree, gathered so that they stay in the cache.
struct Sample {
    derivatives: Vec<DerivativeSums>,
    /// Indices into [`BinnedRows::packs`].
    pack_indices: Vec<usize>,
    coarsening: Coarsening,
    /// For each of those packs, each row's coarse bins.
    packs: Vec<Pack>,
}

struct Node<'a> {
    /// Indices into the sample.
    rows: &'a mut [u32],
    totals: DerivativeSums,
    /// One for each of the sample's packs; none at the maximum depth.
    histograms: Vec<Histogram>,
}

struct Split {
    /// The pack's index among the sample's.
    pack: usize,
    feature: usize,
    last_left_bin: usize,
}

/// A subtree before it is flattened. Subtrees are grown in parallel.
enum Subtree {
    /// The sums of its rows.
    Leaf(DerivativeSums),
    Split(Split, Box<[Subtree; 2]>),
}

impl<'a> NewtonTreeBuilder<'a> {
    /// A builder of trees whose rows have a total weight of about `row_count`.
    pub fn new(
        binned: &'a BinnedRows,
        row_count: usize,
        classes: usize,
        depth: usize,
        learning_rate: f32,
    ) -> Self {
        let sample = Sample {
            derivatives: Vec::new(),
            pack_indices: Vec::new(),
            coarsening: Coarsening { offset: 0 },
            packs: Vec::new(),
        };
        let significant_gain =
            if classes > CLASSES_PER_SUM { SIGNIFICANT_GROUP_GAIN } else { SIGNIFICANT_GAIN };
        let min_gain = significant_gain.min(MIN_GAIN_PER_ROW * row_count as f32);
        Self {
            binned,
            classes,
            depth,
            learning_rate,
            min_gain,
            sample,
            histogram_pool: Mutex::default(),
        }
    }

    /// The tree that most lowers the loss of `rows`, on a random half of the features.
    pub fn grow(
        &mut self,
        rows: &[WeightedRow],
        probabilities: &Probabilities,
        rng: &mut ChaCha8Rng,
    ) -> (Tree, BinnedTree) {
        self.gather_sample(rows, probabilities, rng);
        let indices = &mut Vec::from_iter(0..rows.len() as u32);
        let histograms = self.build_histograms(indices);
        let totals = sum_bins(&histograms[0][0]);
        let root = self.grow_subtree(Node { rows: indices, totals, histograms }, self.depth);

        let (mut tree, mut binned_tree) = (Tree::default(), BinnedTree::default());
        let mut leaf_totals = vec![totals];
        self.flatten_tree(&root, 0, &mut tree, &mut binned_tree, &mut leaf_totals);
        if self.classes > CLASSES_PER_SUM {
            leaf_totals = probabilities.sum_derivatives(rows, &binned_tree, self.binned);
        }
        let scores = self.compute_scores(&leaf_totals);
        binned_tree.set_scores(&scores, self.classes);
        (tree.with_leaves(scores), binned_tree)
    }

    fn gather_sample(
        &mut self,
        rows: &[WeightedRow],
        probabilities: &Probabilities,
        rng: &mut ChaCha8Rng,
    ) {
        let Sample { derivatives, pack_indices, coarsening, packs, .. } = &mut self.sample;
        let lane_count = self.classes.next_multiple_of(CLASSES_PER_SUM);
        let mut class_order: Vec<u8> = (0..lane_count).map(|class| class as u8).collect();
        if self.classes > CLASSES_PER_SUM {
            class_order[..self.classes].shuffle(rng);
        }
        derivatives.resize(rows.len(), DerivativeSums::ZERO);
        probabilities.compute_group_derivatives(rows, &class_order, derivatives);

        *pack_indices = (0..self.binned.packs.len()).collect();
        pack_indices.shuffle(rng);
        pack_indices.truncate(pack_indices.len().div_ceil(2).max(MIN_SAMPLED_PACKS));
        *coarsening = Coarsening { offset: rng.random_range(0..MERGED_BINS) };
        packs.clear();
        for &index in pack_indices.iter() {
            let (source, coarsening) = (&self.binned.packs[index][..], *coarsening);
            packs.extend(rows.iter().map(|row| coarsening.apply(source[row.row as usize])));
        }
    }

    fn grow_subtree(&self, node: Node<'_>, remaining_depth: usize) -> Subtree {
        let split = if remaining_depth > 0 { self.find_best_split(&node) } else { None };
        let Some(split) = split else {
            self.lock_pool().extend(Some(node.histograms).filter(|unused| !unused.is_empty()));
            return Subtree::Leaf(node.totals);
        };
        let [left, right] = self.split_node(node, &split, remaining_depth == 1);
        let grow = |child| self.grow_subtree(child, remaining_depth - 1);
        Subtree::Split(split, Box::new(parallel::join(|| grow(left), || grow(right)).into()))
    }

    /// Each leaf's score for each class.
    fn compute_scores(&self, leaf_totals: &[DerivativeSums]) -> Vec<f32> {
        let mut scores = Vec::new();
        for totals in leaf_totals.chunks(self.classes.div_ceil(CLASSES_PER_SUM)) {
            scores.extend((0..self.classes).map(|class| {
                let step =
                    totals[class / CLASSES_PER_SUM].compute_newton_step(class % CLASSES_PER_SUM);
                (self.learning_rate * step).clamp(-MAX_SCORE, MAX_SCORE)
            }));
        }
        scores
    }

    /// Adds the splits of `subtree`, whose leftmost leaf has the index `leaf`, to both trees.
    fn flatten_tree(
        &self,
        subtree: &Subtree,
        leaf: usize,
        tree: &mut Tree,
        binned_tree: &mut BinnedTree,
        leaf_totals: &mut Vec<DerivativeSums>,
    ) -> Link {
        match *subtree {
            Subtree::Leaf(totals) => {
                leaf_totals[leaf] = totals;
                !(leaf as Link)
            }
            Subtree::Split(Split { feature, last_left_bin, .. }, ref children) => {
                let bin = self.sample.coarsening.find_last_fine_bin(last_left_bin);
                binned_tree.splits.push(BinnedSplit {
                    leaf: leaf as u32,
                    feature,
                    last_left_bin: bin as u32,
                });
                leaf_totals.push(DerivativeSums::ZERO);
                let links = [(0, leaf), (1, binned_tree.splits.len())].map(|(side, leaf)| {
                    self.flatten_tree(&children[side], leaf, tree, binned_tree, leaf_totals)
                });
                tree.push_split(feature, self.binned.edges[feature][bin], links)
            }
        }
    }

    fn find_best_split(&self, node: &Node<'_>) -> Option<Split> {
        let (mut best, mut best_gain) = (None, 2.0 * self.min_gain);
        for (pack, histogram) in node.histograms.iter().enumerate() {
            let features =
                self.sample.pack_indices[pack] * FEATURES_PER_PACK..self.binned.edges.len();
            for (bins, feature) in histogram.iter().zip(features) {
                let edge_count =
                    self.sample.coarsening.count_edges(self.binned.edges[feature].len());
                let (last_left_bin, gain) =
                    histogram::find_best_edge(&bins[..edge_count], &node.totals);
                if gain > best_gain {
                    (best, best_gain) = (Some(Split { pack, feature, last_left_bin }), gain);
                }
            }
        }
        best
    }

    /// Only the smaller child's rows are summed: the other's histograms are the difference.
    fn split_node<'r>(&self, mut node: Node<'r>, split: &Split, are_leaves: bool) -> [Node<'r>; 2] {
        let bins = &node.histograms[split.pack][split.feature % FEATURES_PER_PACK];
        let low = sum_bins(&bins[..=split.last_left_bin]);
        let left_count = if are_leaves { 0 } else { self.partition_rows(node.rows, split) };
        let (left, right) = node.rows.split_at_mut(left_count);
        let mut children = [(left, low), (right, node.totals.minus(&low))]
            .map(|(rows, totals)| Node { rows, totals, histograms: Vec::new() });
        let smaller = usize::from(children[1].rows.len() < children[0].rows.len());
        if !are_leaves {
            children[smaller].histograms = self.build_histograms(children[smaller].rows);
            histogram::subtract_histograms(&mut node.histograms, &children[smaller].histograms);
        }
        children[1 - smaller].histograms = node.histograms;
        children
    }

    /// Moves the rows that go left to the front, keeping their order, and counts them.
    fn partition_rows(&self, rows: &mut [u32], split: &Split) -> usize {
        let (packs, mut right_rows, mut left) =
            (self.get_packs(split.pack), vec![0; rows.len()], 0);
        let &Split { feature, last_left_bin, .. } = split;
        for i in 0..rows.len() {
            let row = rows[i];
            (rows[left], right_rows[i - left]) = (row, row);
            left +=
                usize::from(extract_bin(packs[row as usize], feature) as usize <= last_left_bin);
        }
        let right = &mut rows[left..];
        right.copy_from_slice(&right_rows[..right.len()]);
        left
    }

    fn build_histograms(&self, rows: &[u32]) -> Vec<Histogram> {
        let empty = || [[DerivativeSums::ZERO; COARSE_BINS]; FEATURES_PER_PACK];
        let pooled = self.lock_pool().pop();
        let mut histograms =
            pooled.unwrap_or_else(|| vec![empty(); self.sample.pack_indices.len()]);
        let packs_per_task = MIN_ROW_UPDATES_PER_TASK / (rows.len() + 1) + 1;
        parallel::for_each(histograms.chunks_mut(packs_per_task).enumerate(), |(task, outputs)| {
            for (output, pack) in outputs.iter_mut().zip(task * packs_per_task..) {
                histogram::fill_histogram(
                    output,
                    self.get_packs(pack),
                    rows,
                    &self.sample.derivatives,
                );
            }
        });
        histograms
    }

    fn get_packs(&self, pack: usize) -> &[Pack] {
        let row_count = self.sample.derivatives.len();
        &self.sample.packs[pack * row_count..][..row_count]
    }

    fn lock_pool(&self) -> MutexGuard<'_, Vec<Vec<Histogram>>> {
        self.histogram_pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn sum_bins(bins: &[DerivativeSums]) -> DerivativeSums {
    bins.iter().fold(DerivativeSums::ZERO, DerivativeSums::plus)
}
