//! Keeps a model's training frames out of its test data.

use std::collections::HashMap;

use mimo_identify::Model;

use crate::{Error, Table};

/// Removes from `table` the frames that `model` was trained on, and returns their number.
///
/// A frame is a training frame if at least half of its rows are training rows, bit for bit. If the
/// table's frames were simulated from `seed`, so is one whose random stream a training frame used:
/// the two have the same symbols, channel and noise, up to the parameters of their links.
///
/// # Errors
/// [`Error::NoTestFrames`] if every frame is a training frame.
pub fn exclude_training_frames(
    model: &Model,
    table: &mut Table,
    seed: Option<u64>,
) -> Result<usize, Error> {
    let simulation =
        model.feature_config().ok().and_then(|feature_config| feature_config.simulation);
    let shared_stream_count =
        simulation.filter(|training| Some(training.seed) == seed).map_or(0, |s| s.frame_count);
    let classifier = model.classifier();
    if classifier.has_training_row(table.data.row(0)).is_none() {
        tracing::warn!(
            "the model does not record its training data, so the score may include them"
        );
        return Ok(0);
    }
    // Each frame's training rows less its other rows.
    let mut balances: HashMap<u64, i64> = HashMap::new();
    for (row, &frame) in table.data.rows().zip(table.data.groups()) {
        let is_training_row =
            frame < shared_stream_count || classifier.has_training_row(row) == Some(true);
        *balances.entry(frame).or_default() += if is_training_row { 1 } else { -1 };
    }
    let excluded_count = balances.values().filter(|&&balance| balance >= 0).count();
    if excluded_count == balances.len() {
        return Err(Error::NoTestFrames { frame_count: excluded_count });
    }
    if excluded_count > 0 {
        table.data = table.data.filter(|row| balances[&table.data.groups()[row]] < 0)?;
    }
    Ok(excluded_count)
}
