#![doc = include_str!("../README.md")]

mod band;
mod channel;
mod classify;
mod detection;
mod envelope;
mod families;
mod kernels;
mod keying;
mod merge;
mod modulation;
mod peak;
mod screening;
mod search;
mod series;
mod signal;

pub use band::{Band, Region};
pub use mimo_core;
pub use modulation::Modulation;
pub use search::{SearchResult, Settings, search};
pub use signal::{Signal, Trace, TraceKind};
