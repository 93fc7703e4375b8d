use serde::{Deserialize, Serialize};
use smartcore::ensemble::random_forest_classifier::{
    RandomForestClassifier, RandomForestClassifierParameters,
};
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::tree::decision_tree_classifier::{
    DecisionTreeClassifier, DecisionTreeClassifierParameters, SplitCriterion,
};

use super::fitted::read_fields;
use crate::backends::bagging::{
    Criterion, Subtree, SubtreeRequest, TreeGrower, TreeOptions, fit_bagged_trees,
};
use crate::parameters::check_range;
use crate::{Backend, Classifier, Dataset, Error};

/// `smartcore`: smartcore's trees, each on a bootstrap sample; ten by default.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Smartcore(pub TreeOptions);

impl Backend for Smartcore {
    tree_backend!("smartcore");
    hyperparameters!();

    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let fit_subtree = &|request| self.fit_subtree(request);
        let grower =
            TreeGrower { options: self.0, needs_bootstrap: true, stage_depths: &[], fit_subtree };
        fit_bagged_trees(data, seed, &grower)
    }
}

impl Smartcore {
    fn validate(&self) -> Result<(), Error> {
        self.0.validate()
    }

    fn fit_subtree(&self, request: SubtreeRequest) -> Result<Subtree, Error> {
        let SubtreeRequest { ranks, features, labels, max_depth, .. } = request;
        // Without a seed, tied splits would differ from fit to fit.
        let parameters = (DecisionTreeClassifierParameters::default().with_seed(0))
            .with_criterion(self.0.criterion.into())
            .with_max_depth(max_depth as u16)
            .with_min_samples_leaf(self.0.min_leaf_rows);
        let fitted = DenseMatrix::new(labels.len(), features, ranks, true)
            .and_then(|rows| DecisionTreeClassifier::fit(&rows, &labels, parameters))
            .map_err(Error::backend)?;
        let FittedClassifier { tree_classifier, classes } = read_fields(fitted)?;
        Ok(tree_classifier.convert_node(0, &classes))
    }
}

/// `smartcore:forest`: a random forest, whose nodes each try a random subset of the features.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RandomForest {
    /// 100 whole trees by default.
    #[serde(flatten)]
    pub options: TreeOptions,
    /// The size of the subsets, at most all features: by default the square root of their number.
    pub max_features: Option<usize>,
}

impl Default for RandomForest {
    fn default() -> Self {
        Self { options: TreeOptions { trees: 100, ..TreeOptions::default() }, max_features: None }
    }
}

impl Backend for RandomForest {
    tree_backend!("smartcore:forest");
    hyperparameters!();

    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let (options, fit_subtree) = (self.options, &|request| self.fit_tree(request));
        let grower = TreeGrower { options, needs_bootstrap: false, stage_depths: &[], fit_subtree };
        fit_bagged_trees(data, seed, &grower)
    }
}

impl RandomForest {
    fn validate(&self) -> Result<(), Error> {
        self.options.validate()?;
        check_range("max_features", self.max_features.unwrap_or(1), 1..=u32::MAX as usize)
    }

    /// A forest of one tree, since smartcore grows a forest on one thread.
    fn fit_tree(&self, request: SubtreeRequest) -> Result<Subtree, Error> {
        let SubtreeRequest { ranks, features, labels, max_depth, seed } = request;
        let parameters = (RandomForestClassifierParameters::default().with_seed(seed))
            .with_n_trees(1)
            .with_m(self.max_features.unwrap_or(features.isqrt()).min(features))
            .with_criterion(self.options.criterion.into())
            .with_max_depth(max_depth as u16)
            .with_min_samples_leaf(self.options.min_leaf_rows);
        let fitted = DenseMatrix::new(labels.len(), features, ranks, true)
            .and_then(|rows| RandomForestClassifier::fit(&rows, &labels, parameters))
            .map_err(Error::backend)?;
        let FittedForest { forest_classifier: FittedTrees { trees: [tree] }, classes } =
            read_fields(fitted)?;
        Ok(tree.convert_node(0, &classes))
    }
}

impl From<Criterion> for SplitCriterion {
    fn from(criterion: Criterion) -> Self {
        match criterion {
            Criterion::Gini => Self::Gini,
            Criterion::Entropy => Self::Entropy,
        }
    }
}

#[derive(Deserialize)]
struct FittedClassifier {
    tree_classifier: FittedTree,
    classes: Vec<usize>,
}

#[derive(Deserialize)]
struct FittedForest {
    forest_classifier: FittedTrees,
    classes: Vec<usize>,
}

#[derive(Deserialize)]
struct FittedTrees {
    trees: [FittedTree; 1],
}

#[derive(Deserialize)]
struct FittedTree {
    nodes: Vec<FittedNode>,
}

#[derive(Deserialize)]
enum FittedNode {
    /// The other child follows `true_child`.
    Inner {
        split_feature: usize,
        split_value: f32,
        true_child: usize,
    },
    Leaf {
        output: FittedLeaf,
    },
}

#[derive(Deserialize)]
struct FittedLeaf {
    class_index: usize,
}

impl FittedTree {
    fn convert_node(&self, index: usize, classes: &[usize]) -> Subtree {
        match self.nodes[index] {
            FittedNode::Leaf { ref output } => Subtree::Leaf { class: classes[output.class_index] },
            FittedNode::Inner { split_feature, split_value, true_child } => {
                let children = [0, 1].map(|side| self.convert_node(true_child + side, classes));
                Subtree::Split {
                    feature: split_feature,
                    rank: split_value,
                    children: children.into(),
                }
            }
        }
    }
}
