mod bins;
mod discriminants;
mod histogram;
mod newton;
mod probabilities;
mod sampling;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::bins::BinnedRows;
use self::discriminants::{Discriminants, ObliqueForest};
use self::newton::NewtonTreeBuilder;
use self::probabilities::Probabilities;
use self::sampling::{WeightedRow, draw_rows};
use super::MAX_TREES;
use crate::parameters::check_range;
use crate::tree::{Forest, Tree, Vote};
use crate::{Backend, Classifier, Dataset, Error, assign_folds, create_rng, parallel};

/// `boosted`: gradient-boosted trees on the cross-entropy.
///
/// A tree's leaves hold a Newton step for every class. It is grown on histograms of a random half
/// of the rows and of the features, which are joined by a linear discriminant for each pair of
/// classes. At a small learning rate, a second tree is grown on the other rows at the same time.
/// With 500 rows or more, a tenth of the groups is held out, and boosting stops at the minimum of
/// their loss, which keeps the probabilities calibrated.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Boosted {
    /// The maximum number of trees: 400 by default.
    pub rounds: usize,
    /// The maximum tree depth, up to 16: 6 by default.
    pub depth: usize,
    /// The fraction of each Newton step that is taken, from 0 to 1: 0.1 by default.
    pub learning_rate: f32,
}

impl Default for Boosted {
    fn default() -> Self {
        Self { rounds: 400, depth: 6, learning_rate: 0.1 }
    }
}

/// Trees without a better held-out loss that end the fit.
const EARLY_STOPPING_TREES: usize = 24;
/// The decrease of the mean loss, in nats, that counts as an improvement.
const MIN_LOSS_DECREASE: f64 = 1e-4;
/// Two trees that start from the same scores take up to half of a Newton step together.
const MAX_PAIRED_LEARNING_RATE: f32 = 0.25;
/// Bounds the memory of the histograms along one branch.
const MAX_TREE_DEPTH: usize = 16;
/// One of this many folds is held out.
const HOLDOUT_FOLDS: usize = 10;
/// With fewer rows the held-out loss is too noisy to stop on.
const MIN_ROWS_FOR_HOLDOUT: usize = 500;
/// With fewer rows, half of them would give too noisy a gradient.
const MIN_ROWS_FOR_SUBSAMPLING: usize = 200;

impl Backend for Boosted {
    tree_backend!("boosted", ObliqueForest);
    hyperparameters!();

    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let split = HoldoutSplit::new(data, seed);
        let discriminants = Discriminants::fit(data, &split.rows[..split.training_count]);
        let augmented = data.with_values(discriminants.augment_rows(data.values()))?;
        let forest = self.fit_forest(&augmented, &split, seed);
        Ok(Box::new(ObliqueForest { discriminants, forest }))
    }
}

impl Boosted {
    fn validate(&self) -> Result<(), Error> {
        check_range("rounds", self.rounds, 0..=MAX_TREES)?;
        check_range("depth", self.depth, 0..=MAX_TREE_DEPTH)?;
        check_range("learning_rate", self.learning_rate, 0.0..=1.0)
    }

    fn fit_forest(&self, data: &Dataset, split: &HoldoutSplit, seed: u64) -> Forest {
        let priors = compute_priors(data);
        let labels = split.rows.iter().map(|&row| data.labels()[row as usize] as u8);
        let (binned, mut probabilities) = parallel::join(
            || BinnedRows::new(data, &split.rows),
            || Probabilities::new(labels.collect(), &priors),
        );
        let mut trees = vec![Tree::default()];
        trees[0].push_leaf(priors.iter().map(|prior| prior.ln()));
        let mut min_loss = probabilities.add_trees(&[], &binned, &split.validation);

        let is_subsampled = split.training_count >= MIN_ROWS_FOR_SUBSAMPLING;
        let is_paired = is_subsampled && self.learning_rate <= MAX_PAIRED_LEARNING_RATE;
        let row_count = split.training_count / (1 + usize::from(is_subsampled));
        let create_builder = |_| {
            NewtonTreeBuilder::new(&binned, row_count, priors.len(), self.depth, self.learning_rate)
        };
        let mut builders: Vec<_> = (0..=usize::from(is_paired)).map(create_builder).collect();
        let mut best_length = 1;
        while trees.len() <= self.rounds && trees.len() < best_length + EARLY_STOPPING_TREES {
            let tasks = builders.iter_mut().take(self.rounds + 1 - trees.len()).enumerate();
            let priorities = &probabilities.priorities[..split.training_count];
            let grown = parallel::map(tasks, |(half, builder)| {
                let rows = match is_subsampled {
                    true => draw_rows(priorities, half, &mut create_rng(seed, 2 * trees.len())),
                    false => (0..split.training_count as u32)
                        .map(|row| WeightedRow { row, weight: 1.0 })
                        .collect(),
                };
                let rng = &mut create_rng(seed, 2 * (trees.len() + half) + 1);
                builder.grow(&rows, &probabilities, rng)
            });
            let (new_trees, binned_trees): (Vec<_>, Vec<_>) = grown.unzip();
            trees.extend(new_trees);
            let loss = probabilities.add_trees(&binned_trees, &binned, &split.validation);
            if loss < min_loss - MIN_LOSS_DECREASE {
                (min_loss, best_length) = (loss, trees.len());
            }
        }
        trees.truncate(best_length);
        Forest { vote: Vote::Softmax, trees }
    }
}

/// The training rows, and the validation rows for early stopping. A small table uses all its rows
/// for both.
struct HoldoutSplit {
    /// Every row's index, the training rows first.
    rows: Vec<u32>,
    training_count: usize,
    /// Indices into `rows`.
    validation: Range<usize>,
}

impl HoldoutSplit {
    fn new(data: &Dataset, seed: u64) -> Self {
        let (row_count, all_rows) = (data.labels().len(), 0..data.labels().len() as u32);
        let folds = assign_folds(data, HOLDOUT_FOLDS, seed).ok();
        let Some(folds) = folds.filter(|_| row_count >= MIN_ROWS_FOR_HOLDOUT) else {
            return Self {
                rows: all_rows.collect(),
                training_count: row_count,
                validation: 0..row_count,
            };
        };
        // The last fold is the last to be assigned a row of a rare class.
        let (mut rows, held_out): (Vec<u32>, Vec<u32>) =
            all_rows.partition(|&row| folds[row as usize] != HOLDOUT_FOLDS - 1);
        let training_count = rows.len();
        rows.extend(held_out);
        Self { rows, training_count, validation: training_count..row_count }
    }
}

/// Each class's fraction of the rows. That of an absent class is small but positive.
fn compute_priors(data: &Dataset) -> Vec<f32> {
    let mut counts = vec![0.01; data.shape().classes];
    data.labels().iter().for_each(|&label| counts[label] += 1.0);
    let total: f64 = counts.iter().sum();
    counts.iter().map(|count| (count / total) as f32).collect()
}
