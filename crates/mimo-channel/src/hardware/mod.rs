//! Impairments of a radio front end. Each acts on a frame in place, one antenna per row.

mod amplifier;
mod iq_imbalance;
mod kernel;
mod oscillator;

pub use amplifier::RappAmplifier;
pub use iq_imbalance::IqImbalance;
pub use oscillator::{CarrierOffsets, PhaseNoise};
