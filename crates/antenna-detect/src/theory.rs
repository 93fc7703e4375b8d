//! What the tests and counts can achieve in Rayleigh fading.
//!
//! With n antennas of unit total power and a mean SNR of 1/σ², each sent sequence arrives with
//! [`sequence_gain`] g, so its energy is that of noise times 1 + g.

use pilot_sync::{Assignment, Layout, Projection};

use crate::tails::{beta_survival, gamma_survival};
use crate::threshold::Test;

/// g = L·SNR/n: the SNR in one sequence at one receiver, as a ratio.
pub fn sequence_gain(length: usize, snr: f64, tx: usize) -> f64 {
    length as f64 * snr / tx as f64
}

/// The probability that Λ/σ² exceeds `threshold`: P_d, or at a `gain` of 0, P_f.
pub fn exceedance_probability(test: Test, threshold: f64, gain: f64) -> f64 {
    gamma_survival(test.tested_dimensions, threshold / (1.0 + gain))
}

/// The same for the threshold of [`Test::unknown_noise`]; 0 where that test does not exist.
pub fn exceedance_probability_unknown_noise(test: Test, threshold: f64, gain: f64) -> f64 {
    let fraction = threshold / (1.0 + gain * (1.0 - threshold));
    if test.noise_dimensions == 0.0 {
        0.0
    } else {
        beta_survival(test.tested_dimensions, test.noise_dimensions, fraction)
    }
}

/// The count from 1 up of a receiver that knows the noise variance and the mean SNR, which no
/// other count can outperform on average.
pub fn ideal_count(layout: &Layout, projection: &Projection, noise_var: f64, snr: f64) -> usize {
    let evidence = |count: usize| {
        let gain = sequence_gain(layout.book().length(), snr, count);
        let log_weight = |energy: &f64| {
            energy / noise_var * gain / (1.0 + gain) - projection.antennas as f64 * gain.ln_1p()
        };
        match layout.assignment() {
            Assignment::Any => {
                log_mean_product(projection.energies().iter().map(log_weight), count)
            }
            _ => projection.active(count).iter().map(log_weight).sum(),
        }
    };
    1 + mimo_core::argmax(&(1..=layout.max_tx()).map(evidence).collect::<Vec<_>>())
}

/// The logarithm of the mean, over subsets of `size` weights, of their product; the weights come as
/// logarithms, the largest first.
fn log_mean_product(log_weights: impl Iterator<Item = f64> + Clone, size: usize) -> f64 {
    let largest: Vec<f64> = log_weights.clone().take(size).collect();
    // Element j is the symmetric polynomial of degree j over its largest term.
    let (mut sums, mut subsets) = (vec![0.0; size + 1], vec![0.0; size + 1]);
    (sums[0], subsets[0]) = (1.0, 1.0);
    for (k, weight) in log_weights.enumerate() {
        for j in (1..=largest.len().min(k + 1)).rev() {
            sums[j] += sums[j - 1] * (weight - largest[j - 1]).exp();
            subsets[j] += subsets[j - 1];
        }
    }
    largest.iter().sum::<f64>() + f64::ln(sums[size] / subsets[size])
}
