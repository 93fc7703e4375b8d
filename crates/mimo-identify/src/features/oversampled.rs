//! Features of frames that have several samples per symbol and no pilots.

use std::f64::consts::TAU;

use blind_sync::{MIN_SAMPLES, Settings};
use mimo_core::{C64, Frame, FrameView};
use modclass_likelihood::Observation;
use pilot_sync::{MatchedFilter, Pulse};

use super::Extractor;
use crate::Error;

/// The roll-off assumed for a frame whose pulse was not estimated: the most common one.
const DEFAULT_ROLLOFF: f64 = 0.35;
/// Timing phases per symbol, which sample the squared envelope's symbol-rate line without aliasing.
const TIMING_PHASE_COUNT: u32 = 4;

impl Extractor {
    /// The feature rows of a frame with `sps` samples per symbol.
    ///
    /// Its symbols are recovered as from a capture, so that a model trains on what it will be
    /// given. A frame too short or too weak for that is only matched-filtered and sampled.
    ///
    /// # Errors
    /// If `sps` is not above 1, or the frame is too short or not finite.
    pub fn extract_oversampled(&self, frame: FrameView<'_>, sps: f64) -> Result<Vec<f32>, Error> {
        let symbols = recover_symbols(frame, sps)?;
        self.extract_from_observation(&Observation::blind(symbols.view()), None)
    }
}

/// The symbols of a frame with `sps` samples per symbol, from which
/// [`Extractor::extract_oversampled`] computes its features.
///
/// # Errors
/// If `sps` is not above 1, or the frame is not finite.
pub fn recover_symbols(frame: FrameView<'_>, sps: f64) -> Result<Frame, Error> {
    let symbol_count = (frame.samples() as f64 / sps) as usize;
    Ok(match synchronise_blindly(frame, sps)? {
        Some(symbols) if symbols.samples() >= symbol_count / 2 => symbols,
        _ => sample_matched_filter(frame, sps, symbol_count)?,
    })
}

/// The longest run of symbols that the capture path recovers, free of their carrier.
fn synchronise_blindly(frame: FrameView<'_>, sps: f64) -> Result<Option<Frame>, Error> {
    if (frame.samples() as u64) < MIN_SAMPLES {
        return Ok(None);
    }
    let settings = Settings { samples_per_symbol: Some(sps), ..Settings::default() };
    let signals = blind_sync::analyse(&frame, &settings, &|_| ())?.signals;
    let segments = signals.into_iter().flat_map(|signal| signal.symbol_segments);
    Ok(segments.map(|segment| segment.symbols).max_by_key(|symbols| symbols.view().samples()))
}

/// Samples a matched filter at the Oerder–Meyr timing estimate, with no carrier correction:
/// τ = arg(Σₖ Pₖ e^(j2πk/K)) / 2π, where Pₖ is the output power at a delay of k/K symbols.
fn sample_matched_filter(
    frame: FrameView<'_>,
    sps: f64,
    count: usize,
) -> Result<Frame, pilot_sync::Error> {
    let filter = MatchedFilter::new(Pulse::with_rolloff(DEFAULT_ROLLOFF)?, sps)?;
    let (mut symbols, mut line) = (Frame::default(), C64::ZERO);
    for phase in 0..TIMING_PHASE_COUNT {
        let delay = f64::from(phase) / f64::from(TIMING_PHASE_COUNT);
        filter.symbols(frame, delay, count, &mut symbols);
        line += C64::from_polar(symbols.view().mean_power(), TAU * delay);
    }
    filter.symbols(frame, (line.arg() / TAU).rem_euclid(1.0), count, &mut symbols);
    Ok(symbols)
}
