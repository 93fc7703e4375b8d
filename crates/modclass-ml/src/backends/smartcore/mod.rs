//! smartcore's learners. Each fitted model is copied into a form of this crate's own, so that a
//! saved model does not depend on the library's version.

mod fitted;
mod logistic;
mod naive_bayes;
mod neighbours;
mod row_blocks;
mod svm;
mod trees;

pub use logistic::Logistic;
pub use naive_bayes::NaiveBayes;
pub use neighbours::NearestNeighbours;
pub use svm::{Svm, SvmKernel};
pub use trees::{RandomForest, Smartcore};
