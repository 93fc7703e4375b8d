#![doc = include_str!("../README.md")]

mod alphabet;
mod alternatives;
mod analysis;
mod autoregressive;
mod carrier;
mod channel;
mod classifier;
mod complexity_penalty;
mod component;
mod error;
mod evaluation;
mod expectation_propagation;
mod fitted_stream;
mod frame_evidence;
mod goodness_of_fit;
mod hidden_stream;
mod hypothesis;
mod hypothesis_set;
mod ica;
mod impairments;
mod initial_estimate;
mod joint;
mod kernels;
mod lattice;
mod limits;
mod model_selection;
mod noise_prior;
mod observation;
mod phase_trajectory;
mod pooling;
mod screening;
mod single_stream;
mod subspace;
mod superposition;

mod verdict;

pub use analysis::{Analysis, Reason, StreamFit, Verdict};
pub use classifier::Classifier;
pub use error::Error;
pub use impairments::Impairments;
pub use limits::{MAX_ANTENNAS, MAX_SYMBOLS, MIN_SYMBOLS};
pub use mimo_core;
pub use observation::{Observation, PilotEstimate};
