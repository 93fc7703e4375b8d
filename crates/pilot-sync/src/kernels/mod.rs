//! The SIMD kernels.

pub(crate) mod correlate;
pub(crate) mod order;
pub(crate) mod walsh;
