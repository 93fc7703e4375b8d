//! Vector maths with run-time dispatch.
//!
//! A kernel is written once, on [`Lanes`] and [`ComplexLanes`], inside [`kernel!`](crate::kernel).
//! These are sixteen wide on every processor, so each level does the same operations in the same
//! order and gives the same bits.
//!
//! The operations are always inlined, except at opt-level 0. There the compiler reuses no stack
//! slots, so the inlined temporaries of one kernel would exceed a thread's 2 MiB stack.

mod complex;
mod dispatch;
mod elementary;
mod gaussian;
mod lanes;
mod shuffle;

pub use complex::{ComplexBlock, ComplexLanes};
pub use dispatch::{SimdLevel, arch, call_out_of_line, vectorize, with_simd_level};
pub(crate) use gaussian::box_muller;
pub use lanes::Lanes;
pub use pulp::{Arch, Scalar, Simd};
pub use shuffle::prefetch;

/// The number of values in a vector.
pub const LANES: usize = 16;
