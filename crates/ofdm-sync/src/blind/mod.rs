//! OFDM of no known standard, found and synchronised by its cyclic prefix alone.
//!
//! [`detect`] examines a bounded number of samples, and is cheap on other signals.
//! [`synchronise`] then times the symbols of one detection, and demodulates them.

mod bands;
mod converter;
mod description;
mod detection;
mod lag_product;
mod periodicity;
mod prefixes;
mod refinement;
mod rotation;
mod spectra;
mod subcarriers;
mod synchronisation;
mod timing;

pub use detection::{Detection, detect};
pub use synchronisation::synchronise;

use mimo_core::FrameView;

use crate::transmission::Transmission;

/// Detects and synchronises every OFDM signal in `frame`.
pub fn search(frame: FrameView<'_>) -> Vec<Transmission> {
    let detections = detect(frame, -0.5..=0.5, &[]);
    detections.iter().filter_map(|detection| synchronise(frame, detection)).collect()
}
