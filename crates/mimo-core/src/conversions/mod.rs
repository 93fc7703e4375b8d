//! Conversions from and to other crates' matrices. A frame's rows are its antennas.

#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "ndarray")]
mod ndarray;
