//! The posterior over assignments of antennas to distinct sequences, in O(L·n·2ⁿ).

use crate::limits::MAX_HML_ANTENNAS;

/// Below this logarithm of the total weight, linear arithmetic is close to underflow.
const MIN_LINEAR_LOG_WEIGHT: f64 = -500.0;

/// The fast E-step. Each assignment of antennas to distinct sequences weighs the product of
/// exp(`log_weights`), given as one row of sequences for each antenna.
///
/// Returns the logarithm of the mean weight over all L!/(L − n)! assignments, and in the same shape
/// as the input the probability that each antenna has each sequence. `None` unless there are 1 to
/// [`Hml::MAX_TX`](crate::Hml::MAX_TX) whole rows, each at least as long as their number.
pub fn assignment_posterior(log_weights: &[f64], antennas: usize) -> Option<(f64, Vec<f64>)> {
    let sequences = log_weights.len().checked_div(antennas)?;
    if antennas > sequences.min(MAX_HML_ANTENNAS) || antennas * sequences != log_weights.len() {
        return None;
    }
    let (mut relative, mut log_scale) = (log_weights.to_vec(), 0.0);
    for (i, row) in relative.chunks_exact_mut(sequences).enumerate() {
        let largest = row.iter().copied().fold(f64::MIN, f64::max);
        row.iter_mut().for_each(|weight| *weight -= largest);
        log_scale += largest - ((sequences - i) as f64).ln();
    }
    let mut result = compute_marginals::<Linear>(&relative, antennas);
    // If all antennas favour the same sequence, every assignment's weight underflows.
    if result.0 < MIN_LINEAR_LOG_WEIGHT {
        result = compute_marginals::<Logarithmic>(&relative, antennas);
    }
    Some((result.0 + log_scale, result.1))
}

/// A semiring of weights.
trait Arithmetic {
    const ZERO: f64;
    const ONE: f64;
    fn from_log(log: f64) -> f64;
    fn to_log(weight: f64) -> f64;
    fn product(a: f64, b: f64) -> f64;
    fn sum(a: f64, b: f64) -> f64;
    fn ratio(numerator: f64, denominator: f64) -> f64;
}

struct Linear;
struct Logarithmic;

/// Sums over assignments by a forward-backward recursion over the sequences, whose state is the set
/// of antennas assigned so far.
fn compute_marginals<A: Arithmetic>(log_weights: &[f64], antennas: usize) -> (f64, Vec<f64>) {
    let (sequences, sets) = (log_weights.len() / antennas, 1usize << antennas);
    let weights: Vec<f64> = log_weights.iter().map(|&log| A::from_log(log)).collect();
    let advance = |from: &[f64], to: &mut [f64], sequence: usize| {
        to.copy_from_slice(from);
        for antenna in 0..antennas {
            let weight = weights[antenna * sequences + sequence];
            // In each run of sets, the first half lacks this antenna and the second has it.
            let half = 1 << antenna;
            for (from, to) in from.chunks_exact(2 * half).zip(to.chunks_exact_mut(2 * half)) {
                for (&without, with) in from.iter().zip(&mut to[half..]) {
                    *with = A::sum(*with, A::product(without, weight));
                }
            }
        }
    };
    let mut before = vec![A::ZERO; (sequences + 1) * sets];
    before[0] = A::ONE;
    for sequence in 0..sequences {
        let (from, to) = before[sequence * sets..].split_at_mut(sets);
        advance(from, &mut to[..sets], sequence);
    }
    let total = before[(sequences + 1) * sets - 1];
    let (mut after, mut next) = (before[..sets].to_vec(), vec![A::ZERO; sets]);
    let mut posterior = vec![0.0; weights.len()];
    for sequence in (0..sequences).rev() {
        for antenna in 0..antennas {
            let split = |set: usize| {
                A::product(before[sequence * sets + set], after[(sets - 1) ^ set ^ 1 << antenna])
            };
            let others = sets_without(antenna, sets).map(split).fold(A::ZERO, A::sum);
            let index = antenna * sequences + sequence;
            posterior[index] = A::ratio(A::product(others, weights[index]), total);
        }
        advance(&after, &mut next, sequence);
        std::mem::swap(&mut after, &mut next);
    }
    (A::to_log(total), posterior)
}

/// The bit sets below `sets` in which this antenna's bit is clear.
fn sets_without(antenna: usize, sets: usize) -> impl Iterator<Item = usize> {
    (0..sets / 2).map(move |i| i + (i >> antenna << antenna))
}

impl Arithmetic for Linear {
    const ZERO: f64 = 0.0;
    const ONE: f64 = 1.0;

    fn from_log(log: f64) -> f64 {
        log.exp()
    }

    fn to_log(weight: f64) -> f64 {
        weight.ln()
    }

    fn product(a: f64, b: f64) -> f64 {
        a * b
    }

    fn sum(a: f64, b: f64) -> f64 {
        a + b
    }

    fn ratio(numerator: f64, denominator: f64) -> f64 {
        numerator / denominator
    }
}

impl Arithmetic for Logarithmic {
    const ZERO: f64 = f64::NEG_INFINITY;
    const ONE: f64 = 0.0;

    fn from_log(log: f64) -> f64 {
        log
    }

    fn to_log(weight: f64) -> f64 {
        weight
    }

    fn product(a: f64, b: f64) -> f64 {
        a + b
    }

    fn sum(a: f64, b: f64) -> f64 {
        mimo_core::log_sum_exp(&[a, b])
    }

    fn ratio(numerator: f64, denominator: f64) -> f64 {
        (numerator - denominator).exp()
    }
}
