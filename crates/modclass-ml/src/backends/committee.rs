use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::MAX_TREES;
use crate::parameters::check_range;
use crate::tree::{
    Forest, NodeRows, Presorted, SplitCandidate, SplitRule, Tree, TreeBuilder, Vote,
};
use crate::{Backend, Classifier, Dataset, Error, create_rng, parallel};

/// `committee`: Weka's RandomCommittee of RandomTrees.
///
/// Every tree sees all rows and is not pruned. Each node takes the best information gain among
/// ⌊log₂ features⌋ + 1 features drawn at random, and draws more while none gains. The trees'
/// probabilities are averaged.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Committee {
    /// The number of trees, at least one: 10 by default.
    pub trees: usize,
}

impl Committee {
    /// Weka's RandomTree alone.
    pub const RANDOM_TREE: Self = Self { trees: 1 };
}

impl Default for Committee {
    fn default() -> Self {
        Self { trees: 10 }
    }
}

impl Committee {
    fn validate(&self) -> Result<(), Error> {
        check_range("trees", self.trees, 1..=MAX_TREES)
    }
}

impl Backend for Committee {
    tree_backend!("committee");
    hyperparameters!();

    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let sorted = Presorted::new(data);
        let members: Vec<usize> = (0..self.trees).collect();
        // One batch per thread, so that each builder's buffers serve several trees.
        let batches = members.chunks(members.len().div_ceil(rayon::current_num_threads()));
        let trees = parallel::map(batches, |batch| {
            let mut builder = TreeBuilder::new(&sorted);
            let grow_member = |&member: &usize| {
                Tree::from_class_fractions(&builder.grow(
                    &RandomFeatures,
                    None,
                    create_rng(seed, member),
                ))
            };
            batch.iter().map(grow_member).collect::<Vec<_>>()
        });
        Ok(Box::new(Forest { vote: Vote::Mean, trees: trees.flatten().collect() }))
    }
}

struct RandomFeatures;

impl SplitRule for RandomFeatures {
    fn min_split_weight(&self) -> f64 {
        2.0
    }

    fn choose_split(&self, rows: &mut NodeRows<'_, '_>) -> Option<SplitCandidate> {
        let features = rows.features.len();
        let mut best: Option<SplitCandidate> = None;
        for drawn in 0..features {
            if drawn > features.ilog2() as usize && best.is_some() {
                break;
            }
            rows.features.swap(drawn, rows.rng.random_range(drawn..features));
            let candidate = rows.find_best_split(rows.features[drawn], 1.0);
            best = candidate
                .filter(|candidate| best.is_none_or(|best| candidate.gain > best.gain))
                .or(best);
        }
        best
    }
}
