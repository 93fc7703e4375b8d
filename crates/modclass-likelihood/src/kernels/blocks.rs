//! Block sizes and lane masks that the kernels share.

use mimo_core::simd::{LANES, Lanes, Simd};

/// The number of blocks summed in single precision before the sum moves to double precision.
pub(super) const ACCUMULATION_BLOCKS: usize = 64;

/// 1 in each lane that holds one of the `remaining` symbols, and 0 in the padding.
#[inline(always)]
pub(super) fn valid_lane_mask<S: Simd>(simd: S, remaining: usize) -> Lanes<S> {
    const MASKS: [[f32; LANES]; 2] = [[1.0; LANES], [0.0; LANES]];
    Lanes::load(simd, &MASKS.as_flattened()[LANES.saturating_sub(remaining)..])
}
