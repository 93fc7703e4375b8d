//! Bootstrap aggregation of linfa's or smartcore's trees. They are converted to this crate's
//! format, so a saved model does not depend on a library's version.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::MAX_TREES;
use crate::parameters::check_range;
use crate::tree::{Forest, Link, MAX_DEPTH, Tree, Vote, compute_threshold, rank_rows};
use crate::{Classifier, Dataset, Error, create_rng, parallel};

/// A node with at most this many rows gets its whole subtree from one fit.
const MAX_SINGLE_FIT_ROWS: usize = 64;

/// The impurity that a split minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Criterion {
    /// The Gini index.
    Gini,
    /// The entropy.
    Entropy,
}

/// The size and shape of an ensemble of a library's trees.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TreeOptions {
    /// The number of trees.
    pub trees: usize,
    /// The maximum depth of a tree: no limit by default.
    pub max_depth: Option<usize>,
    /// The minimum number of rows in a leaf: 1 by default.
    pub min_leaf_rows: usize,
    /// The Gini index by default.
    pub criterion: Criterion,
}

/// Ten whole trees.
impl Default for TreeOptions {
    fn default() -> Self {
        Self { trees: 10, max_depth: None, min_leaf_rows: 1, criterion: Criterion::Gini }
    }
}

impl TreeOptions {
    pub(super) fn validate(&self) -> Result<(), Error> {
        check_range("trees", self.trees, 1..=MAX_TREES)?;
        check_range("max_depth", self.depth_limit(), 1..=MAX_DEPTH)?;
        check_range("min_leaf_rows", self.min_leaf_rows, 1..=Dataset::MAX_ROWS)
    }

    fn depth_limit(&self) -> usize {
        self.max_depth.unwrap_or(MAX_DEPTH)
    }
}

/// How a library grows trees.
pub struct TreeGrower<'a> {
    pub options: TreeOptions,
    /// False if the library draws the bootstrap sample itself.
    pub needs_bootstrap: bool,
    /// `fit_subtree` is called with the first of these depths, and recursively on each leaf's rows.
    /// If it finds no split, it is called with the next, and finally with all that remains.
    pub stage_depths: &'a [usize],
    pub fit_subtree: &'a (dyn Fn(SubtreeRequest) -> Result<Subtree, Error> + Sync),
}

/// The input of one fit by a library.
pub struct SubtreeRequest {
    /// Column-major, as the libraries read it. Each value is replaced by its rank, which changes no split and avoids the extreme
    /// magnitudes on which the libraries fail.
    pub ranks: Vec<f32>,
    pub features: usize,
    pub labels: Vec<usize>,
    pub max_depth: usize,
    pub seed: u64,
}

/// A library's tree.
pub enum Subtree {
    Leaf { class: usize },
    Split { feature: usize, rank: f32, children: Box<[Subtree; 2]> },
}

/// Averages the votes of trees that are grown on bootstrap samples.
pub fn fit_bagged_trees(
    data: &Dataset,
    seed: u64,
    grower: &TreeGrower<'_>,
) -> Result<Box<dyn Classifier>, Error> {
    let ranked = RankedDataset::new(data);
    let trees = parallel::map(0..grower.options.trees, |index| {
        let (row_count, mut rng) = (data.labels().len(), create_rng(seed, index));
        let mut rows: Vec<usize> = (0..row_count).collect();
        if grower.needs_bootstrap {
            let mut draw_counts = vec![0; row_count];
            (0..row_count).for_each(|_| draw_counts[rng.random_range(0..row_count)] += 1);
            rows.clear();
            draw_counts
                .iter()
                .enumerate()
                .for_each(|(row, &count)| rows.resize(rows.len() + count, row));
        }
        let tree = Tree::with_class_leaves(data.shape().classes, 1.0);
        let mut assembler = TreeAssembler { ranked: &ranked, grower, seed: rng.random(), tree };
        let root = assembler.grow_subtree(rows, 0)?;
        Ok(assembler.tree.with_root(root))
    });
    Ok(Box::new(Forest { vote: Vote::Mean, trees: trees.collect::<Result<_, Error>>()? }))
}

/// A dataset with the rank of each value among its feature's.
struct RankedDataset<'a> {
    labels: &'a [usize],
    /// Column-major.
    ranks: Vec<f32>,
    /// Each feature's distinct values, ascending.
    values: Vec<Vec<f32>>,
}

/// Ranks up to this one, and the points halfway between them, are exact in single precision.
const MAX_RANKS: usize = 1 << 22;

impl<'a> RankedDataset<'a> {
    fn new(data: &'a Dataset) -> Self {
        let mut ranks = vec![0.0; data.values().len()];
        let columns = ranks.chunks_mut(data.labels().len()).enumerate();
        let values = parallel::map(columns, |(feature, column)| {
            let ranked_rows: Vec<_> = rank_rows(data, feature).collect();
            let (mut values, step) = (Vec::new(), ranked_rows[column.len() - 1].0 / MAX_RANKS + 1);
            for (rank, row) in ranked_rows {
                if rank == values.len() * step {
                    values.push(data.row(row)[feature]);
                }
                column[row] = rank.div_ceil(step) as f32;
            }
            values
        });
        let values = values.collect();
        Self { labels: data.labels(), ranks, values }
    }

    fn get_column(&self, feature: usize) -> &[f32] {
        &self.ranks[feature * self.labels.len()..][..self.labels.len()]
    }

    fn gather_rows(&self, rows: &[usize]) -> Vec<f32> {
        let mut ranks = Vec::with_capacity(rows.len() * self.values.len());
        for column in self.ranks.chunks_exact(self.labels.len()) {
            ranks.extend(rows.iter().map(|&row| column[row]));
        }
        ranks
    }

    /// The threshold on values that partitions the rows as this one on ranks does.
    fn rank_to_threshold(&self, feature: usize, rank: f32) -> f32 {
        let values = &self.values[feature];
        let value = |index: usize| values[index.min(values.len() - 1)];
        compute_threshold(value(rank as usize), value(rank as usize + 1))
    }
}

/// Joins a library's subtrees into one tree.
struct TreeAssembler<'a> {
    ranked: &'a RankedDataset<'a>,
    grower: &'a TreeGrower<'a>,
    seed: u64,
    tree: Tree,
}

impl TreeAssembler<'_> {
    /// The subtree of `rows`, of which there is at least one.
    fn grow_subtree(&mut self, rows: Vec<usize>, depth: usize) -> Result<Link, Error> {
        let labels: Vec<usize> = rows.iter().map(|&row| self.ranked.labels[row]).collect();
        let mut subtree = Subtree::Leaf { class: labels[0] };
        let is_pure = labels.iter().all(|&label| label == labels[0]);
        let remaining_depth = self.grower.options.depth_limit() - depth;
        let is_stage = |&depth: &usize| rows.len() > MAX_SINGLE_FIT_ROWS && depth < remaining_depth;
        let stage_depths = self.grower.stage_depths.iter().copied().filter(is_stage);
        for max_depth in stage_depths.chain([remaining_depth]).filter(|_| !is_pure) {
            subtree = (self.grower.fit_subtree)(SubtreeRequest {
                ranks: self.ranked.gather_rows(&rows),
                features: self.ranked.values.len(),
                labels: labels.clone(),
                max_depth,
                seed: self.seed,
            })?;
            if max_depth < remaining_depth && matches!(subtree, Subtree::Split { .. }) {
                return self.attach_subtree(subtree, rows, depth);
            }
        }
        self.attach_subtree(subtree, Vec::new(), depth)
    }

    /// Copies `subtree`, and continues from each leaf that any of `rows` reach.
    fn attach_subtree(
        &mut self,
        subtree: Subtree,
        rows: Vec<usize>,
        depth: usize,
    ) -> Result<Link, Error> {
        match subtree {
            Subtree::Leaf { class } if rows.is_empty() => Ok(Tree::class_leaf(class)),
            Subtree::Leaf { .. } => self.grow_subtree(rows, depth),
            Subtree::Split { feature, rank, children } => {
                let (low, high) =
                    rows.into_iter().partition(|&row| self.ranked.get_column(feature)[row] <= rank);
                let [left, right] = *children;
                let links = [
                    self.attach_subtree(left, low, depth + 1)?,
                    self.attach_subtree(right, high, depth + 1)?,
                ];
                Ok(self.tree.push_split(
                    feature,
                    self.ranked.rank_to_threshold(feature, rank),
                    links,
                ))
            }
        }
    }
}
