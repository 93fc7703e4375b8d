use mimo_core::C64;

use crate::Moments;
use crate::table::{ORDERS, Table, get_index};

/// The number of features.
pub const FEATURE_COUNT: usize = 2 * ORDERS.len();

/// The features' names, in order.
pub const NAMES: [&str; FEATURE_COUNT] = [
    "M20", "M21", "M40", "M41", "M42", "M60", "M61", "M62", "M63", "M80", "M81", "M82", "M83",
    "M84", "C20", "C21", "C40", "C41", "C42", "C60", "C61", "C62", "C63", "C80", "C81", "C82",
    "C83", "C84",
];

/// How a complex statistic becomes a real feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The real part: the better choice when the carrier's phase is known, as in the paper.
    Real,
    /// The magnitude, which does not depend on the phase.
    Magnitude,
}

impl Moments {
    /// The paper's 28 features, in the order of [`NAMES`]: the moments, then each cumulant c as
    /// sign(c) |c|^(2/m). They depend on the signal's power unless it is [`Self::normalised`].
    #[inline]
    pub fn features(&self, part: Part) -> [f64; FEATURE_COUNT] {
        let mut features = [0.0; FEATURE_COUNT];
        let (moments, cumulants) = features.split_at_mut(ORDERS.len());
        part.extract_into(&self.0, moments);
        part.extract_into(&self.cumulants().0, cumulants);
        let (fourth, sixth, eighth) = (get_index(4, 0), get_index(6, 0), get_index(8, 0));
        cumulants[fourth..sixth].iter_mut().for_each(|c| *c = c.abs().sqrt().copysign(*c));
        cumulants[sixth..eighth].iter_mut().for_each(|c| *c = compute_cube_root(*c));
        cumulants[eighth..].iter_mut().for_each(|c| *c = c.abs().sqrt().sqrt().copysign(*c));
        features
    }
}

impl Part {
    #[inline(always)]
    fn extract_into(self, table: &Table, out: &mut [f64]) {
        let pairs = out.iter_mut().zip(table);
        match self {
            Self::Real => pairs.for_each(|(out, z)| *out = z.re),
            Self::Magnitude => pairs.for_each(|(out, &z)| *out = compute_magnitude(z)),
        }
    }
}

/// Accurate to 13 digits. A correctly rounded root would cost half as much as the moments of a
/// whole row.
#[inline(always)]
fn compute_cube_root(c: f64) -> f64 {
    // A third of the exponent is within 4%, and each of Halley's steps cubes the error.
    const TWO_THIRDS_OF_THE_BIAS: u64 = 0x2a9f_7893 << 32;
    let absolute = c.abs();
    let mut root = f64::from_bits(absolute.to_bits() / 3 + TWO_THIRDS_OF_THE_BIAS);
    for _ in 0..2 {
        let cube = root * root * root;
        root *= (cube + 2.0 * absolute) / (2.0 * cube + absolute);
    }
    if absolute.is_normal() { root.copysign(c) } else { 0.0 }
}

#[inline(always)]
fn compute_magnitude(z: C64) -> f64 {
    // `hypot` is slower, but accurate where the square leaves the range of an `f64`.
    if z.norm_sqr().is_normal() { z.norm_sqr().sqrt() } else { libm::hypot(z.re, z.im) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn cube_roots_match_the_standard_library() {
        for c in (-9000..9000).map(|step| (-1.07f64).powi(step)).chain([0.0]) {
            assert!(
                (super::compute_cube_root(c) - c.cbrt()).abs() <= 5e-14 * c.cbrt().abs(),
                "{c}"
            );
        }
    }
}
