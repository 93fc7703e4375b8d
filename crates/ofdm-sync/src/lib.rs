#![doc = include_str!("../README.md")]

pub mod blind;
mod cellular;
mod coarse_spectrum;
pub mod coding;
mod demap;
mod equalise;
mod grid;
mod kernels;
mod lag_spectrum;
pub mod lte;
pub mod nr;
mod resample;
mod residual;
mod standard;
mod transmission;
pub mod wifi;

pub use coarse_spectrum::CoarseSpectrum;
pub use demap::{ConstellationFit, compute_point_spacing};
pub use equalise::{Layer, MmseFilter, Received};
pub use grid::{Demodulator, Grid};
pub use mimo_core;
pub use resample::Resampler;
pub use residual::explains_frame;
pub use standard::Standard;
pub use transmission::{
    Allocation, ChannelResponse, Numerology, Payload, References, Signalled, SubcarrierRole,
    Transmission,
};
