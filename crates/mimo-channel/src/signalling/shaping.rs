use mimo_core::{C32, Constellation, Stream, to_c64};
use rand_distr::Distribution;
use rand_distr::weighted::WeightedAliasIndex;

use crate::error::{Error, check_range};

/// Points whose powers differ by less than this, which exceeds their single-precision rounding
/// error, have the same modulus.
const POWER_TOLERANCE: f64 = 1e-5;
/// The bounds of the bisection on log₂ ν. At the upper bound, a point that exceeds the minimum power
/// by [`POWER_TOLERANCE`] has a weight under e⁻¹⁰⁰.
const LOG_RATE_BOUNDS: (f64, f64) = (-24.0, 24.0);
/// Bisection steps, which leave a relative error of 10⁻¹⁰ in ν.
const BISECTION_STEP_COUNT: usize = 40;

/// Probabilistic shaping: P(x) ∝ exp(−ν |x|²), with the points rescaled to unit mean power.
#[derive(Clone, Debug)]
pub struct MaxwellBoltzmann {
    points: Vec<C32>,
    probabilities: Vec<f64>,
    index_distribution: WeightedAliasIndex<f64>,
}

impl MaxwellBoltzmann {
    /// The distribution whose entropy is `entropy_loss_bits` below that of equally likely points.
    /// A constant-modulus constellation is uniform for every ν, and so loses nothing.
    ///
    /// # Errors
    /// If `entropy_loss_bits` is negative, or would leave only the innermost points.
    pub fn new(constellation: &Constellation, entropy_loss_bits: f64) -> Result<Self, Error> {
        let max_loss_bits = f64::from(Constellation::MAX_POINTS.ilog2());
        check_range("entropy_loss_bits", entropy_loss_bits, 0.0..=max_loss_bits)?;
        let points = constellation.points();
        let powers: Vec<f64> = points.iter().map(|&z| to_c64(z).norm_sqr()).collect();
        let min_power = powers.iter().copied().fold(f64::INFINITY, f64::min);
        let excess_powers: Vec<f64> = powers
            .iter()
            .map(|power| if power - min_power < POWER_TOLERANCE { 0.0 } else { power - min_power })
            .collect();
        let innermost_count = excess_powers.iter().filter(|&&excess| excess == 0.0).count();
        let limit = libm::log2(points.len() as f64 / innermost_count as f64);
        if innermost_count < points.len() && entropy_loss_bits >= limit {
            let constellation = constellation.name().to_owned();
            return Err(Error::EntropyLoss { constellation, requested: entropy_loss_bits, limit });
        }
        let entropy_bits = libm::log2(points.len() as f64) - entropy_loss_bits;
        let probabilities = solve_probabilities(&excess_powers, entropy_bits);
        let mean_power: f64 = probabilities.iter().zip(&powers).map(|(p, power)| p * power).sum();
        Ok(Self {
            points: points.iter().map(|z| z / mean_power.sqrt() as f32).collect(),
            index_distribution: WeightedAliasIndex::new(probabilities.clone())
                .expect("the probabilities sum to 1"),
            probabilities,
        })
    }

    /// The rescaled points, in the constellation's order.
    pub fn points(&self) -> &[C32] {
        &self.points
    }

    /// The probability of each point.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// Fills `symbols` with independent draws.
    pub fn fill_symbols(&self, stream: &mut Stream, symbols: &mut [C32]) {
        symbols.fill_with(|| self.points[self.index_distribution.sample(stream)]);
    }
}

/// Finds ν by bisection, since the entropy decreases with it.
fn solve_probabilities(excess_powers: &[f64], entropy_bits: f64) -> Vec<f64> {
    let (mut low, mut high) = LOG_RATE_BOUNDS;
    for _ in 0..BISECTION_STEP_COUNT {
        let middle = (low + high) / 2.0;
        let probabilities = compute_probabilities(excess_powers, libm::exp2(middle));
        let terms = probabilities.iter().filter(|&&p| p > 0.0).map(|&p| -p * libm::log2(p));
        if terms.sum::<f64>() > entropy_bits {
            low = middle;
        } else {
            high = middle;
        }
    }
    compute_probabilities(excess_powers, libm::exp2(low))
}

fn compute_probabilities(excess_powers: &[f64], rate: f64) -> Vec<f64> {
    let weights: Vec<f64> = excess_powers.iter().map(|excess| libm::exp(-rate * excess)).collect();
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}
