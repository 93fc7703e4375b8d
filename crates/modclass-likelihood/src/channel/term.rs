//! The terms of a convolutive, time-varying, widely linear filter: each is a delayed, modulated or
//! conjugated copy of a row. The channel and its equaliser are both sums of such terms.

use std::ops::Range;

use mimo_core::C32;

use crate::kernels::{Rows, multiply_rows};

/// Maps z to Pₘ(n) f(z[n − `lag`]), for the Legendre polynomial of `degree` m.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Term {
    pub lag: isize,
    pub degree: usize,
    pub function: Function,
}

/// The function f of a term, in the order in which filters list them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Function {
    #[default]
    Identity,
    /// Restores the symbols' own mean, which DC removal takes away.
    Constant,
    Conjugate,
}

/// Which kinds of term a frame shows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dependence {
    pub across_lags: bool,
    pub across_time: bool,
    pub on_conjugate: bool,
}

/// The terms of one filter, with its basis expansion over time.
pub(super) struct TermSet {
    /// The identity first, and then in order of prior importance.
    pub terms: Vec<Term>,
    /// Orthonormal Legendre polynomials over the filter's output.
    polynomials: Vec<Rows>,
    /// The largest lag: the number of symbols at each end that have no output.
    pub margin: usize,
}

/// Follows about 1.5 cycles of Doppler in a frame. Faster fading is fitted in segments.
const MAX_DEGREE: usize = 8;
/// The fewest symbols per filter coefficient at which blind equalisation still converges.
const MIN_SYMBOLS_PER_COEFFICIENT: usize = 4;
/// Bounds the quadratic cost of orthogonalisation.
const MAX_COEFFICIENTS: usize = 192;
/// A kind of term that the frame does not show gets this many times fewer coefficients.
const UNDETECTED_COST_FACTOR: usize = 4;
/// The largest lag and degree of the terms that are both delayed and time-varying.
const MAX_CROSS_ORDER: usize = 2;

impl Dependence {
    pub fn is_detected(self) -> bool {
        self.across_lags || self.across_time || self.on_conjugate
    }
}

impl Term {
    pub const CONSTANT: Self = Self { lag: 0, degree: 0, function: Function::Constant };
    pub const CONJUGATE: Self = Self { lag: 0, degree: 0, function: Function::Conjugate };

    pub fn new(lag: isize, degree: usize) -> Self {
        Self { lag, degree, function: Function::Identity }
    }
}

/// The largest lag of an equaliser on `row_count` rows. With fewer rows the inverse of a channel
/// is longer.
pub(super) fn compute_max_lag(row_count: usize) -> usize {
    (4 + 8 / row_count).max(6)
}

impl TermSet {
    /// The most important terms that `length` symbols on `row_count` rows can determine.
    pub fn for_equaliser(dependence: Dependence, row_count: usize, length: usize) -> Self {
        let cost = |is_detected: bool| if is_detected { 1 } else { UNDETECTED_COST_FACTOR };
        let mut ranked = vec![(0, Term::default()), (0, Term::CONJUGATE)];
        for order in 1..=compute_max_lag(row_count) {
            let rank = order * cost(dependence.across_lags);
            ranked.extend([1, -1].map(|sign| (rank, Term::new(sign * order as isize, 0))));
        }
        let time_cost = cost(dependence.across_time);
        ranked.extend((1..=MAX_DEGREE).map(|degree| (degree * time_cost, Term::new(0, degree))));
        if dependence.across_lags && dependence.across_time {
            for (order, degree) in
                (1..=MAX_CROSS_ORDER).flat_map(|a| (1..=MAX_CROSS_ORDER).map(move |b| (a, b)))
            {
                let rank = 2 * order * degree + 1;
                ranked.extend([1, -1].map(|sign| (rank, Term::new(sign * order as isize, degree))));
            }
        }
        ranked.retain(|&(rank, _)| rank <= compute_max_lag(row_count).max(MAX_DEGREE + 1));
        ranked.sort_by_key(|&(rank, _)| rank);
        let coefficient_count = (length / MIN_SYMBOLS_PER_COEFFICIENT).min(MAX_COEFFICIENTS);
        ranked.truncate((coefficient_count / row_count).max(1));
        ranked.push((0, Term::CONSTANT));
        // The leading terms then span the strictly linear filters.
        ranked.sort_by_key(|(_, term)| term.function);
        Self::new(ranked.into_iter().map(|(_, term)| term).collect(), length)
    }

    /// `terms` on rows of `length` symbols.
    pub fn new(terms: Vec<Term>, length: usize) -> Self {
        let margin = terms.iter().map(|term| term.lag.unsigned_abs()).max().unwrap_or(0);
        let max_degree = terms.iter().map(|term| term.degree).max().unwrap_or(0);
        let to_rows =
            |row: &Vec<f32>| Rows::from_samples(&row.iter().map(C32::from).collect::<Vec<_>>());
        let polynomials =
            tabulate_legendre(max_degree, length - 2 * margin).iter().map(to_rows).collect();
        Self { polynomials, terms, margin }
    }

    /// The symbols of the input that have an output.
    pub fn output_range(&self) -> Range<usize> {
        self.margin..self.margin + self.polynomials[0].len()
    }

    /// The term of a whole input row, over [`Self::output_range`].
    pub fn apply(&self, term: Term, row: &[C32]) -> Rows {
        self.apply_to_rows(term, &[row])
    }

    /// [`Self::apply`] for each of `rows`.
    pub fn apply_to_rows(&self, term: Term, rows: &[impl AsRef<[C32]>]) -> Rows {
        let start = self.margin.wrapping_add_signed(-term.lag);
        let weights = &self.polynomials[term.degree];
        let mut out = Rows::from_windows(rows, start..start + weights.len());
        if term.function == Function::Constant {
            (0..rows.len()).for_each(|index| out.fill_ones(index));
        }
        if term.degree > 0 || term.function == Function::Conjugate {
            multiply_rows(out.blocks_mut(), weights.row(0), term.function == Function::Conjugate);
        }
        out
    }
}

/// √(2m + 1) Pₘ at `length` points of (−1, 1), by Bonnet's recursion, for m up to `max_degree`.
pub(super) fn tabulate_legendre(max_degree: usize, length: usize) -> Vec<Vec<f32>> {
    let times: Vec<f32> = (0..length).map(|n| (2 * n + 1) as f32 / length as f32 - 1.0).collect();
    let (mut previous, mut current) = (vec![0.0; length], vec![1.0f32; length]);
    let mut polynomials = Vec::new();
    for degree in 0..=max_degree {
        let m = degree as f32;
        let norm = (2.0 * m + 1.0).sqrt();
        polynomials.push(current.iter().map(|value| value * norm).collect());
        let (a, b) = ((2.0 * m + 1.0) / (m + 1.0), m / (m + 1.0));
        for ((next, value), time) in previous.iter_mut().zip(&current).zip(&times) {
            *next = a * time * value - b * *next;
        }
        std::mem::swap(&mut previous, &mut current);
    }
    polynomials
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn legendre_polynomials_are_orthonormal() {
        let polynomials = tabulate_legendre(MAX_DEGREE, 1000);
        for (i, a) in polynomials.iter().enumerate() {
            for (j, b) in polynomials.iter().enumerate() {
                let mean = a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>() / 1000.0;
                assert!((mean - f32::from(i == j)).abs() < 1e-3, "degrees {i} and {j}: {mean}");
            }
        }
    }
}
