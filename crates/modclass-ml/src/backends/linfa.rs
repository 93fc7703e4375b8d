use linfa::traits::Fit;
use linfa_ndarray::{Array1, Array2, ShapeBuilder};
use linfa_trees::{DecisionTree, SplitQuality, TreeNode};
use serde::{Deserialize, Serialize};

use super::bagging::{
    Criterion, Subtree, SubtreeRequest, TreeGrower, TreeOptions, fit_bagged_trees,
};
use crate::{Backend, Classifier, Dataset, Error};

/// `linfa`: linfa's trees, each on a bootstrap sample; ten by default.
///
/// linfa breaks ties in hash order, so two fits with one seed may differ slightly.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Linfa(pub TreeOptions);

impl Backend for Linfa {
    tree_backend!("linfa");
    hyperparameters!();

    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let grower = TreeGrower {
            options: self.0,
            needs_bootstrap: true,
            // linfa visits every row at every node, so a whole tree would take quadratic time.
            stage_depths: &[4, 8, 16],
            fit_subtree: &|request| self.fit_subtree(request),
        };
        fit_bagged_trees(data, seed, &grower)
    }
}

impl Linfa {
    fn validate(&self) -> Result<(), Error> {
        self.0.validate()
    }

    fn fit_subtree(&self, request: SubtreeRequest) -> Result<Subtree, Error> {
        let SubtreeRequest { ranks, features, labels, max_depth, .. } = request;
        let records =
            Array2::from_shape_vec((labels.len(), features).f(), ranks).map_err(Error::backend)?;
        let rows = linfa::Dataset::new(records, Array1::from_vec(labels));
        let quality = match self.0.criterion {
            Criterion::Gini => SplitQuality::Gini,
            Criterion::Entropy => SplitQuality::Entropy,
        };
        let fitted = (DecisionTree::params().split_quality(quality))
            .max_depth(Some(max_depth))
            .min_weight_leaf(self.0.min_leaf_rows as f32)
            .fit(&rows);
        Ok(convert_node(fitted.map_err(Error::backend)?.root_node()))
    }
}

fn convert_node(node: &TreeNode<f32, usize>) -> Subtree {
    match (node.prediction(), node.children().as_slice()) {
        (None, [Some(left), Some(right)]) => {
            let (feature, rank, _) = node.split();
            Subtree::Split {
                feature,
                rank,
                children: Box::new([convert_node(left), convert_node(right)]),
            }
        }
        (class, _) => Subtree::Leaf { class: class.unwrap_or_default() },
    }
}
