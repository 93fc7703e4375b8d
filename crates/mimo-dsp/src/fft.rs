//! Unnormalised FFTs, with plans cached per thread.
//!
//! RustFFT's planner is generic, so every crate that names it compiles all of its algorithms again.
//! The workspace names it here only, behind a function that is neither generic nor inlined.

use std::cell::RefCell;
use std::sync::Arc;

use mimo_core::C32;
use rustfft::{Fft, FftDirection, FftPlanner};

use crate::kernels::vector::reverse;

/// The smallest length of the form 5·2ᵏ, 6·2ᵏ or 8·2ᵏ that is at least `min_length`. These are
/// fast, and few enough for plans to be reused.
pub fn next_fast_length(min_length: usize) -> usize {
    let eighth = min_length.max(8).next_power_of_two() / 8;
    [5, 6].into_iter().map(|n| n * eighth).find(|&size| size >= min_length).unwrap_or(8 * eighth)
}

/// Transforms each whole block of `size` samples in place.
pub fn forward(data: &mut [C32], size: usize) {
    transform(data, size, FftDirection::Forward);
}

/// The inverse of [`forward`], times `size`.
pub fn inverse(data: &mut [C32], size: usize) {
    /// A plan costs as much as 15 transforms, so a long one serves both directions.
    const MIN_SHARED_PLAN_SIZE: usize = 2048;
    if size < MIN_SHARED_PLAN_SIZE {
        return transform(data, size, FftDirection::Inverse);
    }
    for block in data.chunks_exact_mut(size) {
        reverse(&mut block[1..]);
        forward(block, size);
    }
}

/// The transform of `samples`, zero-padded or truncated to `size`.
pub fn transform_padded(samples: impl IntoIterator<Item = C32>, size: usize) -> Vec<C32> {
    let mut data = Vec::with_capacity(size);
    data.extend(samples);
    data.resize(size, C32::ZERO);
    forward(&mut data, size);
    data
}

/// `bin` modulo `size`: the index of a possibly negative bin. It is 0 for a `size` of 0.
#[inline]
pub fn wrap_bin_index(bin: isize, size: usize) -> usize {
    let index = if bin < 0 { bin + size as isize } else { bin } as usize;
    if index < size { index } else { bin.rem_euclid(size.max(1) as isize) as usize }
}

#[inline(never)]
fn transform(data: &mut [C32], size: usize, direction: FftDirection) {
    type Plan = Option<Arc<dyn Fft<f32>>>;
    thread_local! {
        static STATE: RefCell<(FftPlanner<f32>, Plan, Vec<C32>)> =
            RefCell::new((FftPlanner::new(), None, Vec::new()));
    }
    let Some(block_count @ 1..) = data.len().checked_div(size) else { return };
    STATE.with_borrow_mut(|(planner, last_plan, scratch)| {
        // The planner's own look-up costs as much as a short transform.
        last_plan.take_if(|plan| (plan.len(), plan.fft_direction()) != (size, direction));
        let plan = last_plan.get_or_insert_with(|| planner.plan_fft(size, direction));
        scratch.resize(plan.get_inplace_scratch_len().max(scratch.len()), C32::ZERO);
        plan.process_with_scratch(&mut data[..block_count * size], scratch);
    });
}
