//! The SIMD kernels.

pub(crate) mod interpolation;
pub(crate) mod mixer;
pub(crate) mod nonlinearity;
pub(crate) mod polyphase;
pub mod vector;
pub(crate) mod viterbi;
