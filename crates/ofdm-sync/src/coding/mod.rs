//! The channel codes of the control fields: Wi-Fi's SIG fields and LTE's PBCH.
//!
//! A bit is a `u8` of 0 or 1. A soft bit is an `f32` of any scale that is positive for a 1.

mod convolutional;
mod crc;

pub use convolutional::{ConvolutionalCode, Termination};
pub use crc::Crc;
