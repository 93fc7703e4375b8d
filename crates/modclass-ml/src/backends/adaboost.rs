use serde::{Deserialize, Serialize};

use super::MAX_TREES;
use super::c45::{C45, build_single_tree_classifier};
use crate::parameters::check_range;
use crate::tree::{Forest, Node, Presorted, Tree, TreeBuilder, Vote, WEIGHT_TOLERANCE};
use crate::{Backend, Classifier, Dataset, Error, parallel};

const ROWS_PER_TASK: usize = 512;

/// `adaboost`: AdaBoost.M1 over [`C45`] trees, by reweighting, as in Weka.
///
/// A tree of weighted error ε votes with weight ln((1 − ε) / ε), and the rows that it misclassifies
/// weigh (1 − ε) / ε times more in the next round. Boosting ends early when ε is 0 or reaches ½.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AdaBoost {
    /// The maximum number of trees, at least one: 10 by default.
    pub rounds: usize,
}

impl Default for AdaBoost {
    fn default() -> Self {
        Self { rounds: 10 }
    }
}

impl AdaBoost {
    fn validate(&self) -> Result<(), Error> {
        check_range("rounds", self.rounds, 1..=MAX_TREES)
    }
}

impl Backend for AdaBoost {
    tree_backend!("adaboost");
    hyperparameters!();

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let sorted = Presorted::new(data);
        let mut builder = TreeBuilder::new(&sorted);
        let first = C45::default().grow_pruned_tree(&sorted, &mut builder, None);
        let mut weights = vec![1.0; data.labels().len()];
        let mut trees = Vec::from_iter(reweight_rows(data, &first, &mut weights));
        while (1..self.rounds).contains(&trees.len()) {
            let root = C45::default().grow_pruned_tree(&sorted, &mut builder, Some(&weights));
            let Some(tree) = reweight_rows(data, &root, &mut weights) else { break };
            trees.push(tree);
        }
        if trees.len() < 2 {
            return Ok(build_single_tree_classifier(&first));
        }
        Ok(Box::new(Forest { vote: Vote::Softmax, trees }))
    }
}

/// Shifts half of the weight to the rows that `root` misclassifies, and returns it as a weighted
/// tree, unless boosting must end.
fn reweight_rows(data: &Dataset, root: &Node, weights: &mut [f64]) -> Option<Tree> {
    let voter = Forest { vote: Vote::Mean, trees: vec![Tree::from_majority_votes(root, 1.0)] };
    let (shape, mut misclassified) = (data.shape(), vec![false; weights.len()]);
    parallel::for_each(misclassified.chunks_mut(ROWS_PER_TASK).enumerate(), |(task, flags)| {
        let rows = &data.values()[task * ROWS_PER_TASK * shape.features..];
        let mut votes = vec![0.0; flags.len() * shape.classes];
        voter.predict_rows(&rows[..flags.len() * shape.features], shape, &mut votes);
        for (i, flag) in flags.iter_mut().enumerate() {
            *flag = votes[i * shape.classes + data.labels()[task * ROWS_PER_TASK + i]] == 0.0;
        }
    });
    let misclassified_weight: f64 =
        weights.iter().zip(&misclassified).filter(|row| *row.1).map(|row| row.0).sum();
    let error = misclassified_weight / weights.len() as f64;
    if !(WEIGHT_TOLERANCE..0.5 - WEIGHT_TOLERANCE).contains(&error) {
        return None;
    }
    for (weight, misclassified) in weights.iter_mut().zip(misclassified) {
        *weight *= 0.5 / if misclassified { error } else { 1.0 - error };
    }
    Some(Tree::from_majority_votes(root, ((1.0 - error) / error).ln() as f32))
}
