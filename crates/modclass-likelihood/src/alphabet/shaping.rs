//! A grid of Maxwell–Boltzmann priors exp(−ν|x|²), for probabilistic shaping.

use mimo_core::{C32, to_c64};

/// The weakest shaping, as the factor by which the points expand at unit mean power.
pub(crate) const MIN_EXPANSION: f64 = 1.03;
/// The strongest shaping, which gives up about 1.2 bits. At 2, the outer points are so rare that
/// the constellation is the next smaller one.
pub(crate) const MAX_EXPANSION: f64 = 1.8;
pub(super) const SHAPING_LEVEL_COUNT: usize = 20;

/// The index of the grid's expansion that is nearest to `expansion`, and that expansion.
pub(super) fn quantise_expansion(expansion: f64) -> (usize, f64) {
    let step = (MAX_EXPANSION / MIN_EXPANSION).ln() / (SHAPING_LEVEL_COUNT - 1) as f64;
    let level = ((expansion / MIN_EXPANSION).ln() / step).round() as usize;
    let level = level.min(SHAPING_LEVEL_COUNT - 1);
    (level, MIN_EXPANSION * (step * level as f64).exp())
}

/// Σ |x|^(2 `exponent`) exp(−ν|x|²) over the `points`, where ν is `shaping`.
pub(super) fn sum_powers(points: &[C32], shaping: f64, exponent: i32) -> f64 {
    let powers = points.iter().map(|&x| to_c64(x).norm_sqr());
    powers.map(|power| power.powi(exponent) * (-shaping * power).exp()).sum()
}

/// The ν that gives the `points` unit mean power, by bisection.
pub(super) fn solve_for_unit_power(points: &[C32]) -> f64 {
    const MAX_SHAPING: f64 = 8.0;
    let bisect = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        let is_too_weak = sum_powers(points, middle, 1) > sum_powers(points, middle, 0);
        if is_too_weak { (middle, high) } else { (low, middle) }
    };
    (0..20).fold((0.0, MAX_SHAPING), bisect).0
}
