//! Sorting a few energies without the branches that random data mispredicts.

use mimo_core::kernel;
use mimo_core::simd::{LANES, Lanes};

kernel! {
    /// Writes the indices of `values`, none of them negative, from the largest to the smallest.
    pub(crate) fn argsort_descending(simd, values: &[f32], order: &mut [usize]) {
        if values.len() > LANES {
            order.iter_mut().enumerate().for_each(|(k, index)| *index = k);
            return order.sort_unstable_by_key(|&k| !values[k].to_bits());
        }
        // The index replaces the last four bits, so that no two keys are equal.
        let mut keys = [0.0; LANES];
        for (k, (key, value)) in keys.iter_mut().zip(values).enumerate() {
            *key = f32::from_bits((value.max(f32::MIN_POSITIVE).to_bits() | 15) - k as u32);
        }
        let (all, mut larger) = (Lanes::new(simd, keys), Lanes::splat(simd, 0.0));
        for key in keys {
            larger += all.select_less(all.constant(key), all.constant(1.0), all.constant(0.0));
        }
        for (k, rank) in larger.to_array().into_iter().enumerate().take(values.len()) {
            order[rank as usize] = k;
        }
    }
}
