//! Two equivalent forms of a tapped delay line: a filter for each tap, or a gain for each lag.

use std::borrow::Cow;
use std::ops::Range;

use mimo_core::C32;
use mimo_core::simd::LANES;

use super::kernel::Branch;

/// The relative times, for a vector of samples, of a filter's coefficient, of loading a branch,
/// and of a gain.
const COEFFICIENT_COST: f64 = 8.0;
const BRANCH_COST: f64 = 16.0;
const GAIN_COST: f64 = 4.0;
/// The time to add one coefficient's term to a folded gain, in the same unit.
const FOLDING_COST: f64 = 2.0;

pub(super) struct Taps<'a> {
    pub branches: Vec<Branch>,
    pub coefficients: Vec<f32>,
    /// A row for each output and sinusoid, with a column for each branch.
    pub gains: Cow<'a, [C32]>,
}

impl Taps<'_> {
    /// The faster form for `sample_count` samples. Folding pays where the taps' filters overlap.
    /// The choice depends on sizes alone, so it is the same on every processor.
    pub fn fold_if_faster(self, sample_count: usize) -> Self {
        let lags = self.find_lag_ranges();
        let lag_count: f64 = lags.iter().map(|lags| (lags.end - lags.start) as f64).sum();
        let (branch_count, coefficient_count) =
            (self.branches.len() as f64, self.coefficients.len() as f64);
        let row_count = self.gains.len() as f64 / branch_count;
        let estimate_cost = |branches: f64, coefficients: f64| {
            coefficients * COEFFICIENT_COST + branches * (BRANCH_COST + row_count * GAIN_COST)
        };
        let saving =
            estimate_cost(branch_count, coefficient_count) - estimate_cost(lag_count, lag_count);
        let is_faster = saving * sample_count.div_ceil(LANES) as f64
            > row_count * coefficient_count * FOLDING_COST;
        if is_faster { self.fold(&lags) } else { self }
    }

    /// For each transmit antenna, the offsets of the samples that its branches read.
    fn find_lag_ranges(&self) -> Vec<Range<i64>> {
        let mut ranges: Vec<Range<i64>> = Vec::new();
        for Branch { antenna, offset, coefficients } in &self.branches {
            let end = offset + coefficients.len() as i64;
            match ranges.get_mut(*antenna) {
                Some(range) => *range = range.start.min(*offset)..range.end.max(end),
                None => ranges.push(*offset..end),
            }
        }
        ranges
    }

    /// A branch for each lag, whose gain is the sum over the taps of gain times coefficient.
    fn fold(&self, lags: &[Range<i64>]) -> Self {
        let (mut branches, mut first_indices) = (Vec::new(), Vec::new());
        for (antenna, lags) in lags.iter().enumerate() {
            first_indices.push(branches.len());
            branches.extend(lags.clone().map(|offset| Branch {
                antenna,
                offset,
                coefficients: 0..1,
            }));
        }
        let mut gains = vec![C32::ZERO; self.gains.len() / self.branches.len() * branches.len()];
        for (folded, row) in
            gains.chunks_mut(branches.len()).zip(self.gains.chunks(self.branches.len()))
        {
            for (Branch { antenna, offset, coefficients }, &gain) in self.branches.iter().zip(row) {
                let folded = &mut folded
                    [first_indices[*antenna] + (offset - lags[*antenna].start) as usize..];
                for (sum, &coefficient) in
                    folded.iter_mut().zip(&self.coefficients[coefficients.clone()])
                {
                    *sum += gain * coefficient;
                }
            }
        }
        Self { branches, coefficients: vec![1.0], gains: gains.into() }
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;

    use super::*;

    #[test]
    fn folding_keeps_the_output() {
        let (mut stream, mut gains, mut input) =
            (Stream::new(1, 0), [C32::ZERO; 12], [C32::ZERO; 40]);
        stream.fill_gaussian(1.0, &mut gains);
        stream.fill_gaussian(1.0, &mut input);
        let create_branch = |(i, offset): (usize, i64)| Branch {
            antenna: i % 2,
            offset,
            coefficients: 3 * i..3 * i + 3,
        };
        let taps = Taps {
            branches: [-2, 4, -3, 0].into_iter().enumerate().map(create_branch).collect(),
            coefficients: (0..12).map(|_| stream.uniform() as f32).collect(),
            gains: gains[..].into(),
        };
        let compute_outputs = |taps: &Taps<'_>| -> Vec<C32> {
            let filter = |branch: &Branch| {
                let samples = &input[20 * branch.antenna + (10 + branch.offset) as usize..];
                samples
                    .iter()
                    .zip(&taps.coefficients[branch.coefficients.clone()])
                    .map(|(x, c)| x * c)
                    .sum::<C32>()
            };
            let rows = taps.gains.chunks(taps.branches.len());
            rows.map(|row| {
                row.iter().zip(&taps.branches).map(|(gain, branch)| gain * filter(branch)).sum()
            })
            .collect()
        };
        let (expected, folded) =
            (compute_outputs(&taps), compute_outputs(&taps.fold(&taps.find_lag_ranges())));
        assert_eq!(folded.len(), 3);
        assert!(expected.iter().zip(&folded).all(|(a, b)| (a - b).norm() < 1e-5));
    }
}
