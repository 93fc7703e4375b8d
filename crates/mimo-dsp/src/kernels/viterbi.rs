//! The add-compare-select step of Viterbi frequency tracking.

use mimo_core::kernel;
use mimo_core::simd::{LANES, Lanes};

/// A path moves by at most this many bins, unless it jumps.
pub(crate) const MAX_STEP_BINS: usize = 2;

kernel! {
    /// Adds to each bin of `current` the best score of a path that reaches it: from up to
    /// [`MAX_STEP_BINS`] away at `step_penalty` each, or by a jump with `jump_score`. `previous` is the
    /// circular row before it, extended by that many bins at each end.
    pub(crate) fn extend_paths(simd, previous: &[f32], current: &mut [f32], step_penalty: f32, jump_score: f32) {
        for (i, chunk) in current.chunks_mut(LANES).enumerate() {
            let mut best = Lanes::splat(simd, jump_score);
            for shift in 0..=2 * MAX_STEP_BINS {
                let penalty = shift.abs_diff(MAX_STEP_BINS) as f32 * step_penalty;
                best = best.max(Lanes::load(simd, &previous[i * LANES + shift..]) - penalty);
            }
            (best + Lanes::load(simd, chunk)).store(chunk);
        }
    }
}
