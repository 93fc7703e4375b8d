//! The antenna count from a standard's reference signals, which are a pilot block.

use antenna_detect::{Detector, Settings};
use mimo_core::{Frame, argmax, softmax};
use ofdm_sync::{References, Transmission};
use pilot_sync::{Assignment, Layout, PilotBook, Timing};

use crate::hypothesis::CountEstimate;

/// The rows of a pilot block that are counted, evenly spread. More only add certainty.
const MAX_ROWS: usize = 256;

/// The signalled count, or else that of the references. With a signalled count, the references
/// are counted only for the log.
pub(super) fn count_antennas(transmission: &Transmission) -> Option<CountEstimate> {
    let signalled = transmission.signalled.antenna_count;
    let is_counted = signalled.is_none() || tracing::enabled!(tracing::Level::DEBUG);
    let references = transmission.references.as_ref().filter(|_| is_counted);
    let estimated = references.and_then(compute_posterior);
    tracing::debug!(signalled, estimated = estimated.as_deref().map(argmax), "reference signals");
    let certain = |count: usize| (0..=count).map(|index| f64::from(index == count)).collect();
    let probabilities: Vec<f64> = signalled.map(certain).or(estimated)?;
    let is_lower_bound = transmission.signalled.has_further_ports;
    Some(CountEstimate { count: argmax(&probabilities), probabilities, is_lower_bound })
}

/// The probability of each count from 0 up, among those that the standard allows. `None` if the
/// references are no valid pilot block.
fn compute_posterior(references: &References) -> Option<Vec<f64>> {
    let book = PilotBook::new(references.sequences.view()).ok()?;
    let max_tx = book.sequences().min(Layout::MAX_TX);
    let layout = Layout::new(book, Assignment::First, Some(max_tx)).ok()?;
    let settings = Settings { noise_var: references.noise_variance, ..Settings::default() };
    let detector = Detector::new(layout, &Timing::Synchronous, settings).ok()?;
    let observations = &references.observations;
    let step = observations.antennas().div_ceil(MAX_ROWS);
    let rows = Frame::from_fn(observations.antennas() / step, observations.samples(), |row, n| {
        observations.row(row * step)[n]
    });
    let mut log_posterior = detector.count(rows.view()).ok()?.log_posterior().to_vec();
    for (count, value) in log_posterior.iter_mut().enumerate() {
        if !references.allowed_counts.contains(&count) {
            *value = f64::NEG_INFINITY;
        }
    }
    log_posterior.iter().any(|value| value.is_finite()).then(|| softmax(&log_posterior))
}
