//! Modified Bessel functions, by the polynomials of Abramowitz and Stegun, 9.8.1 to 9.8.4.

use mimo_core::simd::{Lanes, Simd};

/// The argument at which the expansions meet.
const CROSSOVER: f32 = 3.75;
/// I₀(x) and I₁(x)/x, in (x / [`CROSSOVER`])².
const SMALL: [[f32; 7]; 2] = [
    [1.0, 3.515623, 3.0899425, 1.2067492, 0.2659732, 0.0360768, 0.0045813],
    [0.5, 0.87890595, 0.5149887, 0.15084934, 0.02658733, 0.00301532, 0.00032411],
];
/// √x e⁻ˣ I₀(x) and √x e⁻ˣ I₁(x), in [`CROSSOVER`] / x.
const LARGE: [[f32; 9]; 2] = [
    [
        0.3989423,
        0.01328592,
        0.00225319,
        -0.00157565,
        0.00916281,
        -0.02057706,
        0.02635537,
        -0.01647633,
        0.00392377,
    ],
    [
        0.3989423,
        -0.03988024,
        -0.00362018,
        0.00163801,
        -0.01031555,
        0.02282967,
        -0.02895312,
        0.01787654,
        -0.00420059,
    ],
];

/// e⁻ˣ I₀(x) and e⁻ˣ I₁(x) for x ≥ 0, to a few parts in 10⁷.
#[inline(always)]
pub(crate) fn compute_scaled_bessel<S: Simd>(x: Lanes<S>) -> [Lanes<S>; 2] {
    let crossover = x.constant(CROSSOVER);
    let (small, large) = (x.min(crossover), crossover / x.max(crossover));
    let (square, decay) = (small * small * CROSSOVER.powi(-2), (-small).exp());
    let root = (large * CROSSOVER.recip()).sqrt();
    [
        x.select_less(
            crossover,
            square.polynomial(SMALL[0]) * decay,
            large.polynomial(LARGE[0]) * root,
        ),
        x.select_less(
            crossover,
            square.polynomial(SMALL[1]) * decay * small,
            large.polynomial(LARGE[1]) * root,
        ),
    ]
}
