#![doc = include_str!("../README.md")]

mod correlation;
mod error;
mod fading;
mod hardware;
mod kernel;
mod keystream;
mod multipath;
mod noise;
mod propagation;
mod rayleigh;
mod signalling;

pub use correlation::Correlation;
pub use error::Error;
pub use fading::{CsiErrorModel, Kronecker};
pub use hardware::{CarrierOffsets, IqImbalance, PhaseNoise, RappAmplifier};
pub use mimo_core;
pub use multipath::{
    DelayFilter, DelayProfile, Jakes, MultipathChannel, MultipathFading, Rician, StandardProfile,
    Tap, TimingOffsets,
};
pub use noise::{ImpulsiveNoise, Noise};
pub use propagation::propagate;
pub use rayleigh::Rayleigh;
pub use signalling::{MaxwellBoltzmann, SpaceTimeEncoder, StreamPowers};

/// The maximum number of antennas at either end of a channel.
pub const MAX_ANTENNAS: usize = 64;
