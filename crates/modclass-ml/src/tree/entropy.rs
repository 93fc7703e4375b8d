//! The kernels that find a feature's most informative threshold.
//!
//! With f(x) = x ln x, a set of weight W and class weights W_c holds f(W) − Σ f(W_c) nats. Moving
//! one row across a threshold changes one class's terms, so a scan costs the same for any number of
//! classes.

use std::hint::select_unpredictable;

use super::presort::{Entry, Presorted};
use super::{GAIN_TOLERANCE, WEIGHT_TOLERANCE};
use crate::Dataset;
use crate::kernels::{LANES, dispatch_simd, x_ln_x};

/// The best split of a node on one feature.
#[derive(Clone, Copy, Debug)]
pub struct SplitCandidate {
    pub feature: usize,
    /// How many rows go left.
    pub rows: usize,
    /// Their weight.
    pub weight: f64,
    /// The information gain, in nats per unit of weight.
    pub gain: f64,
    /// How many thresholds were compared.
    pub threshold_count: usize,
}

/// The working memory of the scans.
pub struct SplitScanner<'a> {
    steps: &'a [i32],
    /// None where every row weighs 1.
    weights: Option<&'a [f64]>,
    counts: [[u32; 2]; Dataset::MAX_CLASSES],
    moved: [f64; Dataset::MAX_CLASSES],
    class_terms: [f64; Dataset::MAX_CLASSES],
    batch: Batch,
}

/// Rows of a weighted scan whose logarithms are taken together.
const BATCH_ROWS: usize = 16 * LANES;

struct Batch {
    /// After each row has moved left: its class's weight there and on the right, and all weight
    /// there.
    class_left: [f64; BATCH_ROWS],
    class_right: [f64; BATCH_ROWS],
    left: [f64; BATCH_ROWS],
    /// f(left) + f(right), of the row's class and of all classes.
    class_term: [f64; BATCH_ROWS],
    total_term: [f64; BATCH_ROWS],
}

impl<'a> SplitScanner<'a> {
    pub(super) fn new(steps: &'a [i32], weights: Option<&'a [f64]>) -> Box<Self> {
        let zeros = [0.0; BATCH_ROWS];
        Box::new(Self {
            steps,
            weights,
            counts: [[0; 2]; Dataset::MAX_CLASSES],
            moved: [0.0; Dataset::MAX_CLASSES],
            class_terms: [0.0; Dataset::MAX_CLASSES],
            batch: Batch {
                class_left: zeros,
                class_right: zeros,
                left: zeros,
                class_term: zeros,
                total_term: zeros,
            },
        })
    }

    /// A scanner for another thread.
    pub(super) fn clone_for_thread(&self) -> Box<Self> {
        Self::new(self.steps, self.weights)
    }

    /// The split of maximum gain with at least `min_leaf_weight` on each side, if any has a
    /// positive gain.
    pub(super) fn find_best_split(
        &mut self,
        feature: usize,
        column: &[Entry],
        totals: &[f64],
        min_leaf_weight: f64,
    ) -> Option<SplitCandidate> {
        let empty = SplitCandidate { feature, rows: 0, weight: 0.0, gain: 0.0, threshold_count: 0 };
        let candidate = match self.weights {
            None => self.scan_counts(column, totals, min_leaf_weight.ceil() as usize, empty),
            Some(weights) => dispatch_simd(
                #[inline(always)]
                || self.scan_weights(column, weights, totals, min_leaf_weight, empty),
            ),
        };
        (candidate.gain > GAIN_TOLERANCE).then_some(candidate)
    }

    fn scan_counts(
        &mut self,
        column: &[Entry],
        totals: &[f64],
        min_leaf_weight: usize,
        empty: SplitCandidate,
    ) -> SplitCandidate {
        let row_count = column.len();
        if row_count < 2 * min_leaf_weight {
            return empty;
        }
        self.counts.iter_mut().zip(totals).for_each(|(sides, &all)| *sides = [0, all as u32]);
        let steps = &self.steps[..row_count];
        let mut gain = 0i64;
        for (i, entry) in column[..min_leaf_weight - 1].iter().enumerate() {
            gain += move_row_left(&mut self.counts[entry.class()], steps, i);
        }
        let (mut best, mut rows, mut threshold_count) = (0, 0, 0);
        for i in min_leaf_weight - 1..row_count - min_leaf_weight {
            let allowed = column[i].differs_from(column[i + 1]);
            gain += move_row_left(&mut self.counts[column[i].class()], steps, i);
            let gain = select_unpredictable(allowed, gain, 0);
            threshold_count += usize::from(allowed);
            rows = select_unpredictable(gain > best, i + 1, rows);
            best = best.max(gain);
        }
        let gain = best as f64 * Presorted::STEP_UNIT / row_count as f64;
        SplitCandidate { rows, weight: rows as f64, gain, threshold_count, ..empty }
    }

    #[inline(always)]
    fn scan_weights(
        &mut self,
        column: &[Entry],
        weights: &[f64],
        totals: &[f64],
        min_leaf_weight: f64,
        mut best: SplitCandidate,
    ) -> SplitCandidate {
        let total: f64 = totals.iter().sum();
        for (class, weight) in totals.iter().enumerate() {
            self.moved[class] = 0.0;
            self.class_terms[class] = x_ln_x((weight / total) as f32).into();
        }
        let (batch, allowed_weights) = (
            &mut self.batch,
            min_leaf_weight - WEIGHT_TOLERANCE..total - min_leaf_weight + WEIGHT_TOLERANCE,
        );
        let (mut left, mut class_sum) = (0.0, 0.0);
        for (batch_index, entries) in column[..column.len() - 1].chunks(BATCH_ROWS).enumerate() {
            for (i, entry) in (0..BATCH_ROWS).zip(entries) {
                let (weight, moved) = (weights[entry.row()], &mut self.moved[entry.class()]);
                *moved += weight;
                left += weight;
                batch.class_left[i] = *moved;
                batch.class_right[i] = totals[entry.class()] - *moved;
                batch.left[i] = left;
            }
            batch.compute_entropy_terms(entries.len(), total);
            let next = &column[batch_index * BATCH_ROWS + 1..];
            for (i, (entry, &next)) in (0..BATCH_ROWS).zip(entries.iter().zip(next)) {
                let term = batch.class_term[i];
                class_sum += term - std::mem::replace(&mut self.class_terms[entry.class()], term);
                if entry.differs_from(next) && allowed_weights.contains(&batch.left[i]) {
                    best.threshold_count += 1;
                    let gain = class_sum - batch.total_term[i];
                    best.rows = select_unpredictable(
                        gain > best.gain,
                        batch_index * BATCH_ROWS + i + 1,
                        best.rows,
                    );
                    best.gain = if gain > best.gain { gain } else { best.gain };
                }
            }
        }
        best.weight = column[..best.rows].iter().map(|entry| weights[entry.row()]).sum();
        best
    }
}

/// Moves row `i`, of a class with these counts, to the left, and returns the change in gain.
#[inline(always)]
fn move_row_left([left, right]: &mut [u32; 2], steps: &[i32], i: usize) -> i64 {
    *right -= 1;
    let class_change = steps[*left as usize] - steps[*right as usize];
    *left += 1;
    i64::from(class_change) - i64::from(steps[i] - steps[steps.len() - 1 - i])
}

impl Batch {
    /// Works on fractions of the `total`, whose logarithms single precision represents accurately.
    #[inline(always)]
    fn compute_entropy_terms(&mut self, rows: usize, total: f64) {
        let scale = total.recip();
        for block in 0..rows.div_ceil(LANES).min(BATCH_ROWS / LANES) {
            for lane in 0..LANES {
                let i = block * LANES + lane;
                let class_left = x_ln_x((self.class_left[i] * scale) as f32);
                let class_right = x_ln_x((self.class_right[i] * scale) as f32);
                let left = x_ln_x((self.left[i] * scale) as f32);
                let right = x_ln_x((1.0 - self.left[i] * scale) as f32);
                self.class_term[i] = (class_left + class_right).into();
                self.total_term[i] = (left + right).into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The gain of sending the values up to `limit` left, by the definition of entropy.
    fn compute_reference_gain(rows: &[(u8, usize, f64)], limit: u8, min_leaf_weight: f64) -> f64 {
        let side = |keep: &dyn Fn(u8) -> bool| {
            let mut weights = [0.0; 3];
            rows.iter().filter(|row| keep(row.0)).for_each(|row| weights[row.1] += row.2);
            let total: f64 = weights.iter().sum();
            let present = weights.iter().filter(|&&weight| weight > 0.0);
            (total, present.map(|weight| weight * (total / weight).ln()).sum::<f64>())
        };
        let (all, left, right) = (side(&|_| true), side(&|x| x <= limit), side(&|x| x > limit));
        if left.0.min(right.0) < min_leaf_weight { 0.0 } else { (all.1 - left.1 - right.1) / all.0 }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(100))]
        #[test]
        fn scans_find_the_gain_of_the_definition(
            mut rows in prop::collection::vec((0u8..60, 0usize..3, 0.01f64..5.0), 2..700),
            weighted: bool,
            min_leaf_weight in 1u8..5,
        ) {
            if !weighted {
                rows.iter_mut().for_each(|row| row.2 = 1.0);
            }
            let values = rows.iter().map(|row| f32::from(row.0) - 30.0).collect();
            let labels = rows.iter().map(|row| row.1).collect();
            let data = Dataset::new(vec![String::new()], vec![String::new(); 3], values, labels);
            let (data, min_leaf_weight) = (data.unwrap(), f64::from(min_leaf_weight));
            let weights: Vec<f64> = rows.iter().map(|row| row.2).collect();
            let mut totals = [0.0; 3];
            rows.iter().for_each(|row| totals[row.1] += row.2);

            let sorted = Presorted::new(&data);
            let mut scanner = SplitScanner::new(&sorted.entropy_steps, weighted.then_some(&weights));
            let candidate = scanner.find_best_split(0, &sorted.entries, &totals, min_leaf_weight);

            let gain_at = |limit| compute_reference_gain(&rows, limit, min_leaf_weight);
            let best = (0..60).map(gain_at).fold(0.0, f64::max);
            prop_assert!((candidate.map_or(0.0, |candidate| candidate.gain) - best).abs() < 2e-6);
            if let Some(candidate) = candidate {
                let limit = rows[sorted.entries[candidate.rows - 1].row()].0;
                prop_assert!((gain_at(limit) - best).abs() < 2e-6);
            }
        }
    }
}
