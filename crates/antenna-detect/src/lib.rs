#![doc = include_str!("../README.md")]

mod bayes;
mod count;
mod detector;
mod error;
mod glrt;
mod hml;
mod limits;
mod method;
mod recovery;
mod settings;
mod tails;
pub mod theory;
pub mod threshold;

pub use count::Count;
pub use detector::Detector;
pub use error::Error;
pub use hml::{Hml, HmlFit, assignment_posterior};
pub use method::Method;
pub use mimo_core;
pub use pilot_sync;
pub use recovery::recover;
pub use settings::Settings;
