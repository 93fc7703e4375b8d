use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::presort::Entry;
use super::{
    MAX_DEPTH, Presorted, SplitCandidate, SplitScanner, WEIGHT_TOLERANCE, compute_threshold,
};
use crate::parallel;

/// A smaller task costs more to schedule than to run.
const MIN_ENTRIES_PER_TASK: usize = 2000;
/// A node with fewer entries is scanned and partitioned faster by one thread.
const MIN_PARALLEL_ENTRIES: usize = 20_000;
/// A subtree gets its own task only if both children have more rows than this.
const MIN_FORK_ROWS: usize = 500;
/// Bounds the tasks of one tree, each of which allocates a flag for every row.
const MAX_FORKS: usize = 64;

/// How a learner chooses its splits.
pub trait SplitRule: Sync {
    /// The weight below which a node is a leaf.
    fn min_split_weight(&self) -> f64;

    /// The split to make in a node of several classes, if any.
    fn choose_split(&self, rows: &mut NodeRows<'_, '_>) -> Option<SplitCandidate>;
}

/// A node's rows, as a [`SplitRule`] sees them.
pub struct NodeRows<'a, 'b> {
    /// Each class's weight.
    pub weights: &'a [f64],
    /// Every feature's index, in whatever order the rule last left them.
    pub features: &'a mut [usize],
    pub rng: &'a mut ChaCha8Rng,
    entries: &'a [Entry],
    scanner: &'a mut SplitScanner<'b>,
}

/// A tree while it is grown and pruned.
#[derive(Default)]
pub struct Node {
    /// Each class's weight among the training rows that come here.
    pub weights: Vec<f64>,
    pub split: Option<Box<Split>>,
    /// The errors that pruning expects of this subtree.
    pub errors: f64,
}

/// Rows whose `feature` is at most `threshold` go to the first child.
pub struct Split {
    pub feature: usize,
    pub threshold: f32,
    pub children: [Node; 2],
}

/// Grows trees on one dataset, reusing its memory.
///
/// A node owns one block of entries: its rows in each feature's order. Splitting copies them,
/// still in order, into the children's blocks in a second buffer, and the buffers swap roles. So
/// nothing is sorted again, and a subtree works in a range of memory that shrinks into the cache.
pub struct TreeBuilder<'a> {
    sorted: &'a Presorted<'a>,
    buffers: [Vec<Entry>; 2],
}

impl NodeRows<'_, '_> {
    pub fn row_count(&self) -> usize {
        self.entries.len() / self.features.len()
    }

    /// The split of maximum gain on `feature` with at least `min_leaf_weight` on each side.
    pub fn find_best_split(
        &mut self,
        feature: usize,
        min_leaf_weight: f64,
    ) -> Option<SplitCandidate> {
        let column = &self.entries[feature * self.row_count()..][..self.row_count()];
        self.scanner.find_best_split(feature, column, self.weights, min_leaf_weight)
    }

    /// The [best split](Self::best_cut) of each feature that has one, in the features' order.
    pub fn find_best_splits(&mut self, min_leaf_weight: f64) -> Vec<SplitCandidate> {
        if !should_parallelise(self.entries) {
            return (0..self.features.len())
                .filter_map(|f| self.find_best_split(f, min_leaf_weight))
                .collect();
        }
        let (row_count, scanner) = (self.row_count(), &*self.scanner);
        let column_count = MIN_ENTRIES_PER_TASK.div_ceil(row_count);
        let tasks = self.entries.chunks(column_count * row_count).enumerate();
        let candidates = parallel::map(tasks, |(task, columns)| {
            let mut scanner = scanner.clone_for_thread();
            let scan = |(column, feature)| {
                scanner.find_best_split(feature, column, self.weights, min_leaf_weight)
            };
            columns
                .chunks(row_count)
                .zip(task * column_count..)
                .filter_map(scan)
                .collect::<Vec<_>>()
        });
        candidates.flatten().collect()
    }
}

impl Node {
    fn leaf(weights: Vec<f64>) -> Self {
        Self { weights, ..Self::default() }
    }
}

impl<'a> TreeBuilder<'a> {
    pub fn new(sorted: &'a Presorted<'a>) -> Self {
        Self { sorted, buffers: [Vec::new(), vec![Entry::default(); sorted.entries.len()]] }
    }

    /// Grows a whole tree on rows of these `weights`, or of weight 1.
    pub fn grow(
        &mut self,
        rule: &impl SplitRule,
        weights: Option<&[f64]>,
        rng: ChaCha8Rng,
    ) -> Node {
        let [entries, scratch] = &mut self.buffers;
        entries.clone_from(&self.sorted.entries);
        let mut task = Task::new(self.sorted, rule, weights, rng);
        let mut root = task.create_leaf(&entries[..self.sorted.data.labels().len()]);
        task.grow(&mut root, entries, scratch, 0);
        root
    }
}

/// The state of one thread that grows a subtree.
struct Task<'a, R> {
    sorted: &'a Presorted<'a>,
    rule: &'a R,
    weights: Option<&'a [f64]>,
    rng: ChaCha8Rng,
    scanner: Box<SplitScanner<'a>>,
    features: Vec<usize>,
    goes_left: Vec<bool>,
}

impl<'a, R: SplitRule> Task<'a, R> {
    fn new(
        sorted: &'a Presorted<'a>,
        rule: &'a R,
        weights: Option<&'a [f64]>,
        rng: ChaCha8Rng,
    ) -> Self {
        let scanner = SplitScanner::new(&sorted.entropy_steps, weights);
        let features = (0..sorted.data.shape().features).collect();
        let goes_left = vec![false; sorted.data.labels().len()];
        Self { sorted, rule, weights, rng, scanner, features, goes_left }
    }

    fn grow(
        &mut self,
        node: &mut Node,
        entries: &mut [Entry],
        scratch: &mut [Entry],
        depth: usize,
    ) {
        if depth == MAX_DEPTH || self.is_terminal(node) {
            return;
        }
        let Self { features, rng, scanner, .. } = self;
        let mut rows = NodeRows { weights: &node.weights, features, rng, entries, scanner };
        let Some(candidate) = self.rule.choose_split(&mut rows) else { return };
        let (row_count, feature_count) = (rows.row_count(), self.features.len());
        let (low, high) =
            entries[candidate.feature * row_count..][..row_count].split_at(candidate.rows);
        let [left, right] =
            &mut node.split.insert(self.create_split(candidate.feature, low, high)).children;
        if self.is_terminal(left) && self.is_terminal(right) {
            return;
        }
        low.iter().for_each(|entry| self.goes_left[entry.row()] = true);
        high.iter().for_each(|entry| self.goes_left[entry.row()] = false);
        let (left_entries, right_entries) = scratch.split_at_mut(candidate.rows * feature_count);
        // Each column sends equally many rows left, so one pass serves any number of columns.
        if should_parallelise(entries) {
            let column_count = MIN_ENTRIES_PER_TASK.div_ceil(row_count);
            let tasks = (left_entries.chunks_mut(column_count * candidate.rows))
                .zip(right_entries.chunks_mut(column_count * (row_count - candidate.rows)))
                .zip(entries.chunks(column_count * row_count));
            parallel::for_each(tasks, |((left, right), columns)| {
                stable_partition(columns, &self.goes_left, left, right)
            });
        } else {
            stable_partition(entries, &self.goes_left, left_entries, right_entries);
        }

        let (left_scratch, right_scratch) = entries.split_at_mut(candidate.rows * feature_count);
        // Forking depends on sizes alone, so the tree is the same on any number of threads.
        if candidate.rows.min(row_count - candidate.rows)
            > (self.goes_left.len() / MAX_FORKS).max(MIN_FORK_ROWS)
        {
            let rng = ChaCha8Rng::from_rng(&mut self.rng);
            let mut other = Task::new(self.sorted, self.rule, self.weights, rng);
            parallel::join(
                || self.grow(left, left_entries, left_scratch, depth + 1),
                || other.grow(right, right_entries, right_scratch, depth + 1),
            );
        } else {
            self.grow(left, left_entries, left_scratch, depth + 1);
            self.grow(right, right_entries, right_scratch, depth + 1);
        }
    }

    fn is_terminal(&self, node: &Node) -> bool {
        let total: f64 = node.weights.iter().sum();
        total < self.rule.min_split_weight() - WEIGHT_TOLERANCE
            || node.weights.iter().any(|&w| w > total - WEIGHT_TOLERANCE)
    }

    fn create_split(&self, feature: usize, low: &[Entry], high: &[Entry]) -> Box<Split> {
        let value = |entry: Entry| self.sorted.data.row(entry.row())[feature];
        let threshold = compute_threshold(value(low[low.len() - 1]), value(high[0]));
        Box::new(Split {
            feature,
            threshold,
            children: [self.create_leaf(low), self.create_leaf(high)],
        })
    }

    fn create_leaf(&self, entries: &[Entry]) -> Node {
        let mut totals = vec![0.0; self.sorted.data.shape().classes];
        for entry in entries {
            totals[entry.class()] += self.weights.map_or(1.0, |weights| weights[entry.row()]);
        }
        Node::leaf(totals)
    }
}

/// Whether a node is large enough to process its columns in parallel.
fn should_parallelise(entries: &[Entry]) -> bool {
    entries.len() >= MIN_PARALLEL_ENTRIES && rayon::current_num_threads() > 1
}

/// Copies `entries`, in order, to `left` or to `right`, which they fill exactly.
fn stable_partition(
    entries: &[Entry],
    goes_left: &[bool],
    left: &mut [Entry],
    right: &mut [Entry],
) {
    let (mut left_count, mut right_count) = (0, 0);
    // Writing to both sides, and advancing one, needs no branch on the side.
    for &entry in entries {
        let is_left = goes_left[entry.row()];
        if let Some(next) = left.get_mut(left_count) {
            *next = entry;
        }
        if let Some(next) = right.get_mut(right_count) {
            *next = entry;
        }
        left_count += usize::from(is_left);
        right_count += usize::from(!is_left);
    }
}
