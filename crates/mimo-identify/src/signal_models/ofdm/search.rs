//! The order of the receivers: each standard's first, then the blind one on what they leave.

use std::ops::RangeInclusive;

use mimo_core::FrameView;
use ofdm_sync::blind::{self, Detection};
use ofdm_sync::{Transmission, explains_frame, lte, nr, wifi};

use crate::priors::Priors;
use crate::windows::MIN_WINDOW_SECONDS;

/// The subcarrier spacings of LTE and of NR in FR1, in Hz.
const CELLULAR_SPACINGS: [f64; 2] = [15e3, 30e3];
/// Their normal and extended prefixes, as mean fractions of the FFT size.
const CELLULAR_PREFIXES: [f64; 2] = [1.0 / 14.0, 0.25];
/// The relative error of a detection's prefix.
const PREFIX_TOLERANCE: f64 = 0.1;
/// Sample rates for these standards are multiples of this, in Hz.
const SAMPLE_RATE_STEP: f64 = 10e3;

/// Every OFDM signal in `band` of `frame`, and whether the rest of `frame` is known to be noise.
/// A receiver does not run once those before it explain all energy.
pub(super) fn find_transmissions(
    frame: FrameView<'_>,
    band: RangeInclusive<f64>,
    priors: &Priors<'_>,
) -> (Vec<Transmission>, bool) {
    let is_searched = |signal: &Transmission| band.contains(&signal.carrier);
    let mut found = Vec::new();
    // Returns whether `signals` complete the explanation.
    let add_signals = |found: &mut Vec<Transmission>, signals: Vec<Transmission>| {
        let known_count = found.len();
        found.extend(signals.into_iter().filter(is_searched));
        found.len() > known_count && explains_frame(frame, found)
    };
    let packets = wifi::search_briefly(frame, priors.sample_rate, Some(priors.max_symbols));
    if add_signals(&mut found, packets) {
        return (found, true);
    }
    let mut detections;
    if let Some(rate) = priors.sample_rate {
        let is_lte = add_signals(&mut found, lte::search(frame, Some(rate)));
        // An NR cell may share an LTE cell's band, and then shows within one period of its blocks.
        let period = frame.window(0..(MIN_WINDOW_SECONDS * rate) as usize);
        if is_lte && nr::search(period, Some(rate)).is_empty()
            || add_signals(&mut found, nr::search(frame, Some(rate)))
        {
            return (found, true);
        }
        detections = blind::detect(frame, band.clone(), &found);
    } else {
        detections = blind::detect(frame, band.clone(), &found);
        let cells = detections.iter().find_map(|d| search_at_implied_rates(frame, d));
        if add_signals(&mut found, cells.unwrap_or_default()) {
            return (found, true);
        }
    }
    detections.retain(|detection| {
        !found.iter().any(|signal| detection.overlaps(signal.carrier, signal.bandwidth))
    });
    let known_count = found.len();
    found.extend(detections.iter().filter_map(|detection| blind::synchronise(frame, detection)));
    let is_complete = found.len() > known_count && explains_frame(frame, &found);
    (found, is_complete)
}

fn search_cells(frame: FrameView<'_>, sample_rate: f64) -> Vec<Transmission> {
    [lte::search, nr::search].iter().flat_map(|search| search(frame, Some(sample_rate))).collect()
}

/// The cells at a sample rate at which `detection` has a cellular numerology, if there are any.
fn search_at_implied_rates(
    frame: FrameView<'_>,
    detection: &Detection,
) -> Option<Vec<Transmission>> {
    let prefix = detection.period / detection.fft_size - 1.0;
    CELLULAR_PREFIXES
        .iter()
        .find(|&expected| (prefix / expected - 1.0).abs() < PREFIX_TOLERANCE)?;
    CELLULAR_SPACINGS.iter().find_map(|spacing| {
        let rate = (spacing * detection.fft_size / SAMPLE_RATE_STEP).round() * SAMPLE_RATE_STEP;
        Some(search_cells(frame, rate)).filter(|cells| !cells.is_empty())
    })
}
