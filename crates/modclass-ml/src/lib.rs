#![doc = include_str!("../README.md")]

mod backend;
pub mod backends;
mod dataset;
mod error;
mod evaluation;
mod folds;
mod kernels;
mod limits;
mod metrics;
mod model;
mod model_file;
mod novelty;
pub mod parallel;
mod parameters;
mod summary;
mod transform;
mod tree;
mod validation;

pub use backend::{Backend, Backends, Classifier};
pub use dataset::{Dataset, Shape};
pub use error::Error;
pub use evaluation::Evaluation;
pub use folds::assign_folds;
pub use metrics::{Confusion, Metrics};
pub use model::{Learner, Model, most_probable};
pub use novelty::NoveltyDetector;
pub use parameters::{Parameters, parse_parameter};
pub use transform::{Pca, Standardiser};
pub use validation::cross_validate;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// ChaCha stream `index` of `seed`. Each tree has its own, so results are independent of threads.
fn create_rng(seed: u64, index: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(index as u64);
    rng
}
