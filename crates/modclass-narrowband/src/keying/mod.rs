//! Discrete levels and a symbol clock in a real sequence: a frequency for FSK, an amplitude for OOK.

pub mod clock;
pub mod eye;
pub mod levels;
pub mod pulses;
