use pulp::Simd;

use super::{ComplexLanes, LANES, Lanes};
use crate::C32;

impl<S: Simd> Lanes<S> {
    /// Exponential draws of the given mean from random words. Each takes all 32 bits of its word,
    /// so the tail is accurate down to 10⁻¹⁰.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn exponential(simd: S, words: [u32; LANES], mean: f32) -> Self {
        const STEP: f32 = 1.0 / 65536.0;
        let bits = Self::from_bits(simd, words);
        let low = bits.and_bits(0xffff).integer_value() + 0.5;
        let uniform = low.mul_add(bits.constant(STEP), bits.shift_right(16).integer_value()) * STEP;
        (uniform.ln() * -mean).abs()
    }

    /// Samples of these powers, with uniform phases from random words.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn with_random_phase(self, words: [u32; LANES]) -> ComplexLanes<S> {
        // The bits become the mantissa of a phase in cycles in [1, 2).
        let cycles = Self::from_bits(self.simd, words).shift_right(9).xor(self.constant(1.0));
        cycles.cis_cycles().scale(self.sqrt())
    }
}

impl<S: Simd> ComplexLanes<S> {
    /// Circular Gaussians of the given variance from random words, by Box and Muller's transform.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn gaussian(simd: S, &[power, phase]: &[[u32; LANES]; 2], variance: f32) -> Self {
        Lanes::exponential(simd, power, variance).with_random_phase(phase)
    }
}

crate::kernel! {
    pub(crate) fn box_muller(simd, words: &[[[u32; LANES]; 2]], variance: f32, out: &mut [C32]) {
        for (words, out) in words.iter().zip(out.chunks_mut(LANES)) {
            ComplexLanes::gaussian(simd, words, variance).store(out);
        }
    }
}
