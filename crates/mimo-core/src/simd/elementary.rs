//! Elementary functions by polynomials, good to a few parts in 10⁷.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use pulp::Simd;

use super::{ComplexLanes, Lanes};

/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDING_BIAS: f32 = (3 << 22) as f32;

impl<S: Simd> Lanes<S> {
    /// The nearest integers, for magnitudes below 2²².
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn round(self) -> Self {
        (self + ROUNDING_BIAS) - ROUNDING_BIAS
    }

    /// 2ˣ for x below 128. Arguments under −60 count as −60, which keeps products of results out
    /// of the slow subnormal range.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn exp2(self) -> Self {
        let x = self.max(self.constant(-60.0));
        let integer = x + ROUNDING_BIAS;
        let fraction = x - (integer - ROUNDING_BIAS);
        fraction.polynomial(EXP2).add_bits(integer.shift_left(23))
    }

    /// eˣ, with the range of [`Self::exp2`].
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn exp(self) -> Self {
        (self * LOG2_E).exp2()
    }

    /// The natural logarithm of positive, normal numbers.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn ln(self) -> Self {
        // x = 2ᵉ m with m in [√½, √2).
        let shift = f32::from_bits(1f32.to_bits() - FRAC_1_SQRT_2.to_bits());
        let shifted = self.add_bits(self.constant(shift));
        let exponent = shifted.shift_right(23).integer_value() - 127.0;
        let m = shifted.and_bits((1 << 23) - 1).add_bits(self.constant(FRAC_1_SQRT_2)) - 1.0;
        exponent.mul_add(self.constant(LN_2), m * m.polynomial(LN_1P))
    }

    /// exp(2πi x): the unit phasors at these angles, given in cycles below 2²¹.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn cis_cycles(self) -> ComplexLanes<S> {
        // Each whole half cycle flips the sign, and leaves at most a quarter cycle.
        let half_cycles = self.mul_add(self.constant(2.0), self.constant(ROUNDING_BIAS));
        let x = (half_cycles - ROUNDING_BIAS).mul_add(self.constant(-0.5), self);
        let (flip, x2) = (half_cycles.shift_left(31), x * x);
        ComplexLanes { re: x2.polynomial(COS).xor(flip), im: (x * x2.polynomial(SIN)).xor(flip) }
    }

    /// Horner's rule, with the constant term first.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[N - 1]);
        for i in (0..N - 1).rev() {
            sum = sum.mul_add(self, self.constant(coefficients[i]));
        }
        sum
    }
}

// Chebyshev interpolants: 2ˣ on ±½; ln(1 + x)/x on [√½ − 1, √2 − 1]; cos 2πx and (sin 2πx)/x in x²,
// for x within ±¼.
const EXP2: [f32; 6] = [1.0000001, LN_2, 0.24022107, 0.05550357, 0.009676032, 0.0013390863];
const LN_1P: [f32; 8] = [
    0.99999994,
    -0.50000376,
    0.33334607,
    -0.24968907,
    0.19913349,
    -0.17278206,
    0.16126248,
    -0.09895351,
];
const COS: [f32; 5] = [0.99999994, -19.739172, 64.93457, -85.23987, 56.2387];
const SIN: [f32; 5] = [TAU, -41.341682, 81.60248, -76.58117, 39.759827];
