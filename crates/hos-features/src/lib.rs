#![doc = include_str!("../README.md")]

mod cumulants;
mod features;
mod kernel;
mod moments;
mod table;

pub use cumulants::Cumulants;
pub use features::{FEATURE_COUNT, NAMES, Part};
pub use mimo_core;
pub use moments::Moments;

/// Why a signal has no statistics.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No samples.
    #[error("moments need at least one sample")]
    Empty,
    /// A NaN or an infinity, at this index from 0.
    #[error("sample {0} is not finite")]
    NotFinite(usize),
    /// Eighth-order statistics of this mean power would not fit an `f64`.
    #[error("the mean power {0:e} is outside 1e-70 to 1e70; rescale the samples")]
    Power(f64),
}
