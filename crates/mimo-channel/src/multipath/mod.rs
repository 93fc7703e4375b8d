//! Frequency-selective, time-varying fading: a tapped delay line with Jakes and Rician taps.

mod channel;
mod delay;
mod doppler;
mod fading;
mod kernel;
mod profile;
mod rician;
mod standard;
mod taps;

pub use channel::MultipathChannel;
pub use delay::{DelayFilter, TimingOffsets};
pub use doppler::Jakes;
pub use fading::MultipathFading;
pub use profile::{DelayProfile, Tap};
pub use rician::Rician;
pub use standard::StandardProfile;
