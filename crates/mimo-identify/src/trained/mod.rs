//! Trained models, and the evidence that they contribute.

mod custom_receiver;
mod model;
mod prediction;

pub use custom_receiver::Receiver;
pub use model::Model;
pub(crate) use prediction::LikelihoodFit;
