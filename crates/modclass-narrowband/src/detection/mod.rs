//! Finds the bands and bursts that the models examine.

pub mod bursts;
pub mod preprocess;
pub mod profile;
pub mod spectrogram;
pub mod spurious;
