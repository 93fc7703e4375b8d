//! The tree builder shared by the committee, C4.5 and AdaBoost, and the fitted form of all trees.

mod entropy;
mod forest;
mod grow;
mod presort;
mod prune;

pub use entropy::{SplitCandidate, SplitScanner};
pub use forest::{Forest, Link, Tree, Vote};
pub use grow::{Node, NodeRows, SplitRule, TreeBuilder};
#[cfg(any(feature = "linfa", feature = "smartcore"))]
pub use presort::rank_rows;
pub use presort::{Presorted, compute_threshold, sort_values};
pub use prune::prune;

/// No branch is longer, which bounds every recursion.
pub const MAX_DEPTH: usize = 500;
/// Row weights that differ by less are equal: Weka's allowance for rounding.
pub const WEIGHT_TOLERANCE: f64 = 1e-6;
/// The same allowance for information gains, in nats, and for gain ratios.
pub const GAIN_TOLERANCE: f64 = 1e-6;
