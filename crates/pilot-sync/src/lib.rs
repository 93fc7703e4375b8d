#![doc = include_str!("../README.md")]

mod book;
mod burst;
mod channel;
mod correlator;
mod delay;
mod error;
mod hadamard;
mod kernels;
mod layout;
mod limits;
mod projection;
mod ranking;

pub use book::PilotBook;
pub use burst::{Burst, BurstFinder};
pub use channel::ChannelEstimate;
pub use correlator::{Correlator, DelayGrid, Peak, Timing};
pub use delay::{DelayEstimator, delay_variance_bound};
pub use error::Error;
pub use layout::{Assignment, Layout};
pub use mimo_core;
pub use mimo_dsp::{Error as PulseError, MatchedFilter, Pulse, PulseShaper, shift_carrier};
pub use projection::{Projection, ProjectionEnergies, Projector};
