//! An orthonormal basis of regressors, and least squares in it with group-wise shrinkage.

use std::ops::Range;

use mimo_core::C64;

use super::term::{Function, Term};
use crate::kernels::{
    Rows, accumulate_rows, add_leverages, dot, dot_rows, mix_row, remove_own_samples,
};

/// Rows of unit power that are uncorrelated, in groups that each came from one term.
pub(super) struct Basis {
    rows: Rows,
    pub groups: Vec<Group>,
    /// Each group's diagonal of the hat matrix, in the real parts.
    leverages: Rows,
}

pub(super) struct Group {
    pub term: Term,
    pub rows: Range<usize>,
}

/// A regressor whose innovation has less power than this is rounding error.
const MIN_INNOVATION_POWER: f64 = 1e-4;
/// The largest sample mean of random symbols, in standard deviations.
const MAX_MEAN_STD_DEVS: f64 = 3.0;

impl Basis {
    /// An empty basis with room for `capacity` rows of `length` samples.
    pub fn new(length: usize, capacity: usize) -> Self {
        let [mut rows, leverages] = [(); 2].map(|()| Rows::zeros(0, length));
        rows.reserve(capacity);
        Self { rows, groups: Vec::new(), leverages }
    }

    pub fn row_count(&self) -> usize {
        self.rows.row_count()
    }

    /// Appends the innovations of `regressors`, of about unit power, by Gram–Schmidt.
    pub fn push_group(&mut self, term: Term, regressors: impl Iterator<Item = Rows>) {
        let (start, group_index) = (self.row_count(), self.groups.len());
        self.leverages.resize(group_index + 1);
        for regressor in regressors {
            let innovation = self.remove_projection(&regressor);
            let power = measure_power(&innovation);
            if power < MIN_INNOVATION_POWER {
                continue;
            }
            let index = self.row_count();
            self.rows.resize(index + 1);
            let scale = [power.sqrt().recip().into()];
            mix_row(&[(&scale, innovation.row(0))], self.rows.row_mut(index));
            add_leverages(self.rows.series(index), self.leverages.row_mut(group_index));
        }
        self.groups.push(Group { term, rows: start..self.row_count() });
    }

    /// The least-squares coefficients of `target`.
    pub fn compute_coefficients(&self, target: &Rows) -> Vec<C64> {
        let mut coefficients = vec![C64::ZERO; self.row_count()];
        dot_rows(target.row(0), self.rows.blocks(), &mut coefficients);
        coefficients.iter_mut().for_each(|sum| *sum /= target.len() as f64);
        coefficients
    }

    /// The least-squares residual of `target`.
    pub fn remove_projection(&self, target: &Rows) -> Rows {
        let negated: Vec<C64> = self.compute_coefficients(target).iter().map(|c| -c).collect();
        add_rows(target.clone(), &negated, &self.rows)
    }

    /// Predicts each sample of `target` from a regression on all the other samples, so that the
    /// prediction cannot overfit. The target's error has the variance `error_variance`.
    ///
    /// Each group after the first is shrunk by the positive-part James–Stein rule, which selects
    /// the filter's length and rate of change. Terms after those of `last_function` are not used.
    /// Also returns the effective number of coefficients.
    pub fn predict_leave_one_out(
        &self,
        target: &Rows,
        error_variance: f64,
        last_function: Function,
    ) -> (Rows, f64) {
        let mut weights = self.compute_coefficients(target);
        let (mut divergences, mut coefficient_count) = (Vec::new(), 0.0);
        for (index, group) in self.groups.iter().enumerate() {
            let weights = &mut weights[group.rows.clone()];
            let size = weights.len().max(1) as f64;
            // One standard deviation above the mean energy of a group that holds only error.
            let null_energy = (size + size.sqrt()) * error_variance / target.len() as f64;
            let energy: f64 = weights.iter().map(C64::norm_sqr).sum();
            let factor = match index {
                0 => 1.0,
                _ if energy <= null_energy || group.term.function > last_function => 0.0,
                // A free constant would fit one point of any constellation exactly.
                _ if group.term == Term::CONSTANT => (1.0 - null_energy / energy)
                    .min(MAX_MEAN_STD_DEVS / (energy * target.len() as f64).sqrt()),
                _ => 1.0 - null_energy / energy,
            };
            weights.iter_mut().for_each(|weight| *weight *= factor);
            let divergence = if factor > 0.0 { factor + (1.0 - factor) / size } else { 0.0 };
            divergences.push(C64::from(divergence));
            coefficient_count += divergence * size;
        }
        let zeros = || Rows::zeros(1, target.len());
        let mut prediction = add_rows(zeros(), &weights, &self.rows);
        let leverages = add_rows(zeros(), &divergences, &self.leverages);
        remove_own_samples(prediction.row_mut(0), target.row(0), leverages.row(0));
        (prediction, coefficient_count)
    }
}

/// `sum` plus the weighted sum of `rows`.
pub(super) fn add_rows(mut sum: Rows, weights: &[C64], rows: &Rows) -> Rows {
    accumulate_rows(sum.row_mut(0), weights, rows.blocks());
    sum
}

/// `a_weight` a + `b_weight` b, for single rows.
pub(super) fn combine(a_weight: C64, a: &Rows, b_weight: C64, b: &Rows) -> Rows {
    let mut sum = Rows::allocate(1, a.len());
    mix_row(&[(&[a_weight], a.row(0)), (&[b_weight], b.row(0))], sum.row_mut(0));
    sum
}

/// The mean of a b*, for single rows.
pub(super) fn correlate(a: &Rows, b: &Rows) -> C64 {
    dot(a.row(0), b.row(0)) / a.len() as f64
}

pub(super) fn measure_power(row: &Rows) -> f64 {
    correlate(row, row).re
}

/// The row scaled to unit power, unless it is zero.
pub(super) fn normalise(row: &Rows) -> Rows {
    let scale = (measure_power(row) + 1e-20).sqrt().recip();
    combine(scale.into(), row, C64::ZERO, row)
}

#[cfg(test)]
mod tests {
    use mimo_core::{C32, Stream};

    use super::*;
    use crate::kernels::to_samples;

    fn draw_row(seed: u64, length: usize) -> Vec<C32> {
        let mut row = vec![C32::ZERO; length];
        Stream::new(seed, 0).fill_gaussian(1.0, &mut row);
        row
    }

    #[test]
    fn leave_one_out_prediction_does_not_depend_on_its_own_sample() {
        let mut basis = Basis::new(100, 20);
        basis.push_group(Term::default(), (0..20).map(|i| Rows::from_samples(&draw_row(i, 100))));
        let mut target = draw_row(20, 100);
        let predict = |target: &[C32]| {
            let (prediction, _) =
                basis.predict_leave_one_out(&Rows::from_samples(target), 1.0, Function::Identity);
            to_samples(prediction.series(0))
        };
        let before = predict(&target);
        target[7] += 10.0;
        let after = predict(&target);
        assert!((after[7] - before[7]).norm() < 1e-4);
        assert!((after[8] - before[8]).norm() > 1e-2);
    }
}
