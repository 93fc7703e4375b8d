//! The prior on the noise covariance Σ: an inverse Wishart around Σ₀ = σ² I + τ A Aᴴ. That is white
//! receiver noise, and signal-dependent noise of ratio τ from a transmitter or a relay.

use mimo_core::Matrix;

use crate::subspace::Subspace;

#[derive(Clone, Copy, Debug)]
pub(crate) struct NoisePrior {
    /// The prior's weight, as a number of samples.
    pub weight: f64,
    /// σ², in the samples' units.
    white_variance: f64,
    /// τ.
    signal_dependent_noise_ratio: f64,
    /// Whether it is the prior of white noise.
    pub is_white: bool,
    /// σ² as pilots measured it.
    pub pilot_noise_var: Option<f64>,
    /// The log prior of Σ₀ minus that of the last Σ, in nats.
    pub penalty: f64,
    /// Stein's loss of that Σ: the penalty per sample of weight.
    loss: f64,
    /// The log likelihood per symbol period in the directions that the subspace dropped.
    pub dropped_log_likelihood: f64,
}

/// One eigenvector of the samples' covariance, scaled to unit power.
struct Direction {
    /// The power that white noise of variance 1 has there.
    inverse_eigenvalue: f64,
    /// Its entry of A Aᴴ.
    signal: f64,
    /// Its entry of Σ⁻¹.
    precision: f64,
}

/// The prior's weight at high SNR, in samples.
const MIN_WEIGHT: f64 = 5.0;
/// The limit of that weight at low SNR, where the noise includes the streams that are too weak to fit.
const MAX_WEIGHT: f64 = 20.0;
/// The weight of the white-noise prior, in samples.
const WHITE_WEIGHT: f64 = 200.0;
/// The limit of τ. With a larger one, PSK could fit QAM symbols.
const MAX_SIGNAL_DEPENDENT_RATIO: f64 = 0.07;
/// The limit of τ in white noise: the distortion of a good transmitter, 27 dB below the signal.
const MAX_WHITE_SIGNAL_DEPENDENT_RATIO: f64 = 2e-3;
/// The weight of the pilots' noise estimate, in samples.
const PILOT_SAMPLES: f64 = 24.0;

impl NoisePrior {
    /// The prior for an initial Σ = L Lᴴ, where L is `cholesky`.
    pub fn new(subspace: &Subspace, cholesky: &Matrix, pilot_noise_var: Option<f64>) -> Self {
        let last = cholesky.rows() - 1;
        let pilot_noise_var = pilot_noise_var.filter(|&variance| variance > 0.0);
        let mut prior = Self {
            weight: MIN_WEIGHT,
            is_white: false,
            white_variance: pilot_noise_var
                .unwrap_or(cholesky[(last, last)].norm_sqr() * subspace.powers[last] / 2.0),
            signal_dependent_noise_ratio: (cholesky[(0, 0)].norm_sqr() / 2.0)
                .min(MAX_SIGNAL_DEPENDENT_RATIO),
            pilot_noise_var,
            penalty: 0.0,
            loss: 0.0,
            dropped_log_likelihood: 0.0,
        };
        prior.update_hyperparameters(subspace, cholesky, 6);
        prior
    }

    /// Makes it a prior of white noise.
    pub fn assume_white(&mut self) {
        (self.is_white, self.weight) = (true, WHITE_WEIGHT);
    }

    /// Fits the prior to Σ = L Lᴴ, where L is `cholesky`, and updates the penalty.
    pub fn adapt(&mut self, subspace: &Subspace, cholesky: &Matrix) {
        self.update_hyperparameters(subspace, cholesky, 2);
    }

    /// Sets the weight from the streams' mean `noise_fraction`. Weak noise is mostly distortion, of
    /// any colour; strong noise is thermal.
    pub fn update_weight(&mut self, noise_fraction: f64) {
        let weight = (MIN_WEIGHT + (noise_fraction / 0.2).powi(4)).min(MAX_WEIGHT);
        let weight = if self.is_white { WHITE_WEIGHT } else { weight };
        self.penalty += (weight - self.weight) * self.loss;
        self.weight = weight;
    }

    /// The Cholesky factor of the MAP estimate of Σ, given the `residual` covariance.
    pub fn estimate_covariance(&self, subspace: &Subspace, mut residual: Matrix) -> Option<Matrix> {
        let shrinkage_weight = self.shrinkage_weight(subspace);
        for (row, power) in subspace.powers[..residual.rows()].iter().enumerate() {
            let entry = &mut residual[(row, row)].re;
            let prior_mean = self.white_variance / power
                + self.signal_dependent_noise_ratio * (1.0 - *entry).max(0.0);
            *entry += prior_mean * shrinkage_weight / (1.0 - shrinkage_weight);
        }
        residual.scaled(1.0 - shrinkage_weight).cholesky()
    }

    /// The prior's weight in the shrinkage estimate, from 0 to 1.
    fn shrinkage_weight(&self, subspace: &Subspace) -> f64 {
        self.weight / (self.weight + subspace.rows.len() as f64)
    }

    /// Empirical Bayes: moves σ² and τ towards their maximum-likelihood values for the Σ whose
    /// factor is `cholesky`, and updates the penalty.
    fn update_hyperparameters(&mut self, subspace: &Subspace, cholesky: &Matrix, steps: usize) {
        let (size, shrinkage_weight) = (cholesky.rows(), self.shrinkage_weight(subspace));
        let inverse = cholesky.solve_lower(Matrix::identity(size));
        let direction = |(i, power): (usize, &f64)| match i < size {
            true => Direction {
                inverse_eigenvalue: power.recip(),
                signal: (1.0 - cholesky.row(i).iter().map(|z| z.norm_sqr()).sum::<f64>()).max(0.0),
                precision: (i..size).map(|r| inverse[(r, i)].norm_sqr()).sum(),
            },
            false => Direction {
                inverse_eigenvalue: power.recip(),
                signal: 0.0,
                precision: (1.0 - shrinkage_weight
                    + shrinkage_weight * self.white_variance / power)
                    .recip(),
            },
        };
        let directions: Vec<Direction> =
            subspace.powers.iter().enumerate().map(direction).collect();
        let max_ratio = if self.is_white {
            MAX_WHITE_SIGNAL_DEPENDENT_RATIO
        } else {
            MAX_SIGNAL_DEPENDENT_RATIO
        };
        for _ in 0..steps {
            // A fixed-point step: the ratio of a term's trace under Σ₀⁻¹ to that under Σ⁻¹. The
            // pilots add one direction.
            let multiplicative_update =
                |basis: fn(&Direction) -> f64, (numerator, denominator): (f64, f64)| {
                    let prior_term: f64 =
                        directions.iter().map(|d| basis(d) / self.prior_variance(d)).sum();
                    let fit_term: f64 = directions.iter().map(|d| basis(d) * d.precision).sum();
                    (prior_term + numerator) / (fit_term + denominator).max(f64::MIN_POSITIVE)
                };
            let pilot_weight = self.pilot_noise_penalty().1 / self.weight;
            let pilots = self.pilot_noise_var.map_or((0.0, 0.0), |variance| {
                (pilot_weight / self.white_variance, pilot_weight / variance)
            });
            (self.white_variance, self.signal_dependent_noise_ratio) = (
                self.white_variance * multiplicative_update(|d| d.inverse_eigenvalue, pilots),
                (self.signal_dependent_noise_ratio
                    * multiplicative_update(|d| d.signal, (0.0, 0.0)))
                .min(max_ratio),
            );
        }

        // Stein's loss, ln det Σ Σ₀⁻¹ + tr Σ₀ Σ⁻¹ − m.
        let variance = |i: usize| {
            if i < size { cholesky[(i, i)].re.powi(2) } else { directions[i].precision.recip() }
        };
        let ratio: f64 = directions
            .iter()
            .enumerate()
            .map(|(i, d)| variance(i) / self.prior_variance(d))
            .product();
        let trace: f64 =
            directions.iter().map(|d| self.prior_variance(d) * d.precision - 1.0).sum();
        self.loss = ratio.ln() + trace;
        self.penalty = self.weight * self.loss + self.pilot_noise_penalty().0;
        self.dropped_log_likelihood =
            directions[size..].iter().map(|d| 1.0 + d.precision.ln() - d.precision).sum();
    }

    /// The penalty of σ² for differing from the pilots' estimate, and that estimate's weight in
    /// samples. The tail is heavy, since a payload may have noise that the pilots do not.
    fn pilot_noise_penalty(&self) -> (f64, f64) {
        let Some(pilot_noise_var) = self.pilot_noise_var else { return (0.0, 0.0) };
        let ratio = self.white_variance / pilot_noise_var;
        let excess = PILOT_SAMPLES * (ratio - 1.0 - ratio.ln());
        (excess.ln_1p(), PILOT_SAMPLES / (1.0 + excess))
    }

    fn prior_variance(&self, direction: &Direction) -> f64 {
        self.white_variance * direction.inverse_eigenvalue
            + self.signal_dependent_noise_ratio * direction.signal
    }
}
