//! The vector loop of the packet detector.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, kernel};

/// Sums over one block of samples x\[n\], whose length is the period P.
#[derive(Clone, Copy, Default)]
pub(super) struct BlockSums {
    /// Σ conj(x\[n\]) x\[n + P\].
    pub full_lag: C32,
    /// Σ conj(x\[n\]) x\[n + P/2\].
    pub half_lag: C32,
    /// Σ |x\[n\]|² + |x\[n + P\]|².
    pub energy: f32,
}

kernel! {
    /// Adds the sums of each block of `period` samples that another whole block follows. They
    /// omit a block's last samples if these do not fill a vector.
    pub(super) fn add_block_sums(simd, samples: &[C32], period: usize, sums: &mut [BlockSums]) {
        let length = if period < LANES { period } else { period / LANES * LANES };
        for (pair, sums) in samples.windows(2 * period).step_by(period).zip(sums) {
            let zero = ComplexLanes::splat(simd, C32::ZERO);
            let (mut full_lag, mut half_lag, mut energy) = (zero, zero, Lanes::splat(simd, 0.0));
            let [first, middle, last] =
                [0, period / 2, period].map(|lag| pair[lag..lag + length].chunks(LANES));
            for (first, (middle, last)) in first.zip(middle.zip(last)) {
                let first = ComplexLanes::load(simd, first).conj();
                let last = ComplexLanes::load(simd, last);
                full_lag = first.mul_add(last, full_lag);
                half_lag = first.mul_add(ComplexLanes::load(simd, middle), half_lag);
                energy += first.norm_sqr() + last.norm_sqr();
            }
            sums.full_lag += full_lag.sum();
            sums.half_lag += half_lag.sum();
            sums.energy += energy.sum();
        }
    }
}
