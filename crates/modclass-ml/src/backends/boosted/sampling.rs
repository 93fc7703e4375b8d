//! Importance sampling of the rows of a tree.
//!
//! A row's gradient and Hessian are both bounded by 1 − p, for the probability p of its own class.
//! Rows are kept in proportion to that, and weighted inversely, so every sum stays unbiased and
//! the rows that are classified confidently cost almost nothing.

use rand::Rng;

/// From this value of 1 − p, a row is always kept.
const SATURATION_ERROR: f32 = 0.25;
/// The priority of a row that is always kept. Other priorities count fractions of this.
const MAX_PRIORITY: u8 = 128;

#[derive(Clone, Copy, Default)]
pub struct WeightedRow {
    pub row: u32,
    pub weight: f32,
}

/// The priority, at least 1, of a row whose own class has this `probability`.
#[inline(always)]
pub fn compute_priority(probability: f32) -> u8 {
    let level = (1.0 - probability) * (f32::from(MAX_PRIORITY) / SATURATION_ERROR);
    (level as u8).min(MAX_PRIORITY - 1) + 1
}

/// Samples one half of the rows that have these `priorities`. With equal generators, the halves 0
/// and 1 are disjoint.
pub fn draw_rows(priorities: &[u8], half: usize, rng: &mut dyn Rng) -> Vec<WeightedRow> {
    let mut random_bytes = vec![0; priorities.len()];
    rng.fill_bytes(&mut random_bytes);
    let (mut rows, mut kept_count) = (vec![0u32; priorities.len()], 0);
    let flip = half as u8 * MAX_PRIORITY;
    for (row, (&priority, byte)) in priorities.iter().zip(random_bytes).enumerate() {
        rows[kept_count] = row as u32;
        kept_count += usize::from(byte ^ flip < priority);
    }
    let add_weight = |&row: &u32| WeightedRow {
        row,
        weight: f32::from(MAX_PRIORITY) / f32::from(priorities[row as usize]),
    };
    rows[..kept_count].iter().map(add_weight).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::create_rng;

    #[test]
    fn halves_are_disjoint_and_each_has_half_of_the_weight() {
        const ROW_COUNT: usize = 40_000;
        for probability in [0.0, 0.8, 0.99, 1.0] {
            let priority = compute_priority(probability);
            let [first, second] = [0, 1]
                .map(|half| draw_rows(&vec![priority; ROW_COUNT], half, &mut create_rng(1, 0)));
            assert!(first.iter().all(|a| second.binary_search_by_key(&a.row, |b| b.row).is_err()));
            for rows in [first, second] {
                let total: f64 = rows.iter().map(|row| f64::from(row.weight)).sum();
                let relative_error = total / (ROW_COUNT / 2) as f64 - 1.0;
                assert!(relative_error.abs() < 4.0 / (rows.len() as f64).sqrt(), "{probability}");
            }
        }
    }
}
