use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use crate::parameters::check_range;
use crate::tree::{
    Forest, GAIN_TOLERANCE, Node, NodeRows, Presorted, SplitCandidate, SplitRule, Tree,
    TreeBuilder, Vote, prune,
};
use crate::{Backend, Classifier, Dataset, Error, create_rng};

/// `c45`: C4.5, as in Weka's J48.
///
/// Splits maximise the gain ratio. The tree is then pruned, with subtree raising.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct C45 {
    /// The confidence level of the pruning, up to 0.5; lower prunes more: 0.25 by default.
    pub confidence: f64,
    /// The minimum number of rows in a leaf: 2 by default.
    pub min_leaf_rows: usize,
}

impl Default for C45 {
    fn default() -> Self {
        Self { confidence: 0.25, min_leaf_rows: 2 }
    }
}

impl Backend for C45 {
    tree_backend!("c45");
    hyperparameters!();

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let sorted = Presorted::new(data);
        let root = self.grow_pruned_tree(&sorted, &mut TreeBuilder::new(&sorted), None);
        Ok(build_single_tree_classifier(&root))
    }
}

impl C45 {
    fn validate(&self) -> Result<(), Error> {
        check_range("confidence", self.confidence, 1e-6..=0.5)?;
        check_range("min_leaf_rows", self.min_leaf_rows, 1..=Dataset::MAX_ROWS)
    }

    pub(super) fn grow_pruned_tree(
        &self,
        sorted: &Presorted<'_>,
        builder: &mut TreeBuilder<'_>,
        weights: Option<&[f64]>,
    ) -> Node {
        let rule = GainRatio { min_leaf_weight: self.min_leaf_rows as f64 };
        let mut root = builder.grow(&rule, weights, create_rng(0, 0));
        prune(&mut root, sorted, weights, self.confidence);
        root
    }
}

pub(super) fn build_single_tree_classifier(root: &Node) -> Box<dyn Classifier> {
    Box::new(Forest { vote: Vote::Mean, trees: vec![Tree::from_class_fractions(root)] })
}

/// J48 requires of each child this fraction of the node's mean weight per class, up to the
/// limit below.
const MIN_LEAF_FRACTION: f64 = 0.1;
const MAX_REQUIRED_LEAF_WEIGHT: f64 = 25.0;
/// J48 counts a gain within 0.001 bit of the average as average. In nats.
const AVERAGE_GAIN_TOLERANCE: f64 = 1e-3 * LN_2;

struct GainRatio {
    min_leaf_weight: f64,
}

impl SplitRule for GainRatio {
    fn min_split_weight(&self) -> f64 {
        2.0 * self.min_leaf_weight
    }

    /// The best gain ratio among the features of at least average gain.
    fn choose_split(&self, rows: &mut NodeRows<'_, '_>) -> Option<SplitCandidate> {
        let total: f64 = rows.weights.iter().sum();
        let min_leaf_weight = (MIN_LEAF_FRACTION * total / rows.weights.len() as f64)
            .min(MAX_REQUIRED_LEAF_WEIGHT)
            .max(self.min_leaf_weight);
        if (rows.row_count() as f64) < 2.0 * min_leaf_weight {
            return None;
        }
        // Quinlan's MDL penalty: the information needed to encode the threshold.
        let penalise = |candidate: SplitCandidate| SplitCandidate {
            gain: candidate.gain - (candidate.threshold_count as f64).ln() / total,
            ..candidate
        };
        let candidates = rows.find_best_splits(min_leaf_weight).into_iter().map(penalise);
        let candidates: Vec<SplitCandidate> =
            candidates.filter(|candidate| candidate.gain > GAIN_TOLERANCE).collect();
        let average = candidates.iter().map(|candidate| candidate.gain).sum::<f64>()
            / candidates.len() as f64;
        let gain_ratio = |candidate: &SplitCandidate| {
            let left = candidate.weight / total;
            candidate.gain / -(left * left.ln() + (1.0 - left) * (1.0 - left).ln())
        };
        (candidates
            .into_iter()
            .filter(|candidate| candidate.gain >= average - AVERAGE_GAIN_TOLERANCE))
        .map(|candidate| (gain_ratio(&candidate), candidate))
        .reduce(|best, next| if next.0 > best.0 + GAIN_TOLERANCE { next } else { best })
        .map(|(_, candidate)| candidate)
    }
}
