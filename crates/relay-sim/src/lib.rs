#![doc = include_str!("../README.md")]

mod direct;
mod error;
mod impairments;
mod limits;
mod link;
mod narrowband;
mod relay;
mod truth;
mod validation;

pub use direct::{Assignment, DirectLink, DirectParams};
pub use error::Error;
pub use impairments::{Impairments, Oscillators};
pub use limits::MAX_FRAME_SAMPLES;
pub use link::{Link, LinkParams};
pub use mimo_channel;
pub use mimo_core;
pub use narrowband::{LineCode, NarrowbandLink, NarrowbandParams, WaveformKind};
pub use relay::{Conventions, Hops, Relay, RelayChannels, RelayLink, RelayParams, Source};
pub use truth::{GroundTruth, Sequences};
