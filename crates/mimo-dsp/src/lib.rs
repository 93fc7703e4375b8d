#![doc = include_str!("../README.md")]

pub mod band_edge;
pub mod carrier;
pub mod centroid;
pub mod change_point;
pub mod clusters;
mod cumulative_power;
mod curve;
pub mod dc;
mod error;
pub mod fft;
mod filter;
pub mod iq_imbalance;
mod kernels;
pub mod peak;
pub mod phase;
mod pulse;
pub mod receiver_offsets;
pub mod repetition;
pub mod spectral_line;
mod spectrum;
pub mod stats;
pub mod timing;
mod window;

pub use cumulative_power::CumulativePower;
pub use curve::Curve;
pub use error::Error;
pub use filter::{MatchedFilter, PulseShaper};
pub use kernels::mixer::{derotate, shift_carrier, shift_frame};
pub use kernels::vector;
pub use mimo_core;
pub use pulse::Pulse;
pub use spectrum::{Resampled, Spectrum};
pub use window::taper;
