//! The survival functions of white noise's energy in an integer number of complex dimensions, as finite sums.
//!
//! puruspe's incomplete gamma and beta functions give NaN or lose the tail past 100 dimensions.

use puruspe::ln_gamma;

/// The probability that unit noise in this many `dimensions` has more than this `energy`: the Gamma
/// tail, which is that of fewer Poisson events than dimensions.
pub(crate) fn gamma_survival(dimensions: f64, energy: f64) -> f64 {
    if energy <= 0.0 {
        return 1.0;
    }
    sum_mass_below(dimensions, energy, |k| k * energy.ln() - energy - ln_gamma(k + 1.0))
}

/// The probability that `tested` dimensions, with `noise_dimensions` others, hold more than this `fraction` of the
/// noise: the Beta tail, which is that of fewer binomial successes than `tested`.
pub(crate) fn beta_survival(tested: f64, noise_dimensions: f64, fraction: f64) -> f64 {
    if fraction <= 0.0 || fraction >= 1.0 {
        return f64::from(fraction <= 0.0);
    }
    let trials = tested + noise_dimensions - 1.0;
    sum_mass_below(tested, trials * fraction, |k| {
        let choices = ln_gamma(trials + 1.0) - ln_gamma(k + 1.0) - ln_gamma(trials - k + 1.0);
        choices + k * fraction.ln() + (trials - k) * (-fraction).ln_1p()
    })
}

/// The energy at which [`gamma_survival`] is `tail`, for a tail of 10⁻¹⁵ or more.
pub(crate) fn gamma_quantile(dimensions: f64, tail: f64) -> f64 {
    bisect(dimensions + support_radius(dimensions), |energy| {
        gamma_survival(dimensions, energy) > tail
    })
}

/// The fraction at which [`beta_survival`] is `tail`.
pub(crate) fn beta_quantile(tested: f64, noise_dimensions: f64, tail: f64) -> f64 {
    bisect(1.0, |fraction| beta_survival(tested, noise_dimensions, fraction) > tail)
}

/// Sums the significant terms of a discrete distribution, below `limit`.
fn sum_mass_below(limit: f64, mean: f64, log_mass: impl Fn(f64) -> f64) -> f64 {
    let peak = mean.min(limit);
    let terms =
        (peak - support_radius(peak)) as usize..limit.min(peak + support_radius(peak)) as usize;
    terms.map(|k| log_mass(k as f64).exp()).sum::<f64>().min(1.0)
}

/// The distance from the `mean` beyond which a Poisson distribution has negligible mass.
fn support_radius(mean: f64) -> f64 {
    9.0 * mean.sqrt() + 40.0
}

/// Where `too_low` becomes false, between 0 and `high`.
fn bisect(high: f64, too_low: impl Fn(f64) -> bool) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if too_low(middle) { (middle, high) } else { (low, middle) }
    };
    (0..48).fold((0.0, high), halve).1
}
