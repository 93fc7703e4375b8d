//! The nonlinearity of M-th power carrier estimation.

use std::ops::Range;

use mimo_core::simd::{ComplexLanes, LANES};
use mimo_core::{C32, kernel};

/// |z|^`weight_exponent` exp(i `order` arg z) for `radii` relative to the RMS, and else 0.
pub(crate) struct Nonlinearity {
    pub(crate) order: u32,
    pub(crate) radii: Range<f32>,
    pub(crate) weight_exponent: u32,
}

/// Radii are limited to this multiple of the RMS, so that outliers do not dominate.
const MAX_RADIUS: f32 = 1.6;

kernel! {
    /// Applies `nonlinearity` to `samples`, whose RMS is 1/`scale`.
    pub(crate) fn apply_nonlinearity(simd, nonlinearity: &Nonlinearity, scale: f32, samples: &mut [C32]) {
        let Nonlinearity { order, ref radii, weight_exponent } = *nonlinearity;
        for chunk in samples.chunks_mut(LANES) {
            let z = ComplexLanes::load(simd, chunk);
            let (zero, one) = (z.re.constant(0.0), z.re.constant(1.0));
            let magnitude = z.norm_sqr().sqrt();
            let phasor = z.scale(zero.select_less(magnitude, one / magnitude, zero));
            let mut power = phasor;
            for bit in (0..order.ilog2()).rev() {
                power = power * power;
                if order >> bit & 1 == 1 {
                    power = power * phasor;
                }
            }
            let radius = magnitude * scale;
            let mut weight = radius.select_less(radius.constant(radii.end), one, zero);
            weight = radius.select_less(radius.constant(radii.start), zero, weight);
            for _ in 0..weight_exponent {
                weight = weight * radius.min(radius.constant(MAX_RADIUS));
            }
            power.scale(weight).store(chunk);
        }
    }
}
