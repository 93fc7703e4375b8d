//! Detects a column that only numbers the rows. It would leak the class of a sorted table.

use std::collections::HashSet;

/// The largest probability with which a column of independent measurements is taken for an index.
const FALSE_ALARM_PROBABILITY: f64 = 1e-6;
/// Every integer up to this magnitude is exact in an `f64`.
const MAX_EXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
/// What pandas' `reset_index` and Weka's `AddID` call the column that they add.
const INDEX_NAMES: [&str; 2] = ["index", "id"];

/// Whether the header at `column` marks the index that pandas or R wrote. pandas reads an unnamed
/// first column back as `Unnamed: 0`, and the next one as `Unnamed: 0.1`.
pub(super) fn is_index_header(column: usize, name: &str) -> bool {
    (column == 0 && name.is_empty()) || name == "Unnamed: 0" || name.starts_with("Unnamed: 0.")
}

/// A column whose values so far are distinct integers.
#[derive(Default)]
pub(super) struct IndexCandidate {
    values: HashSet<i64>,
    previous: Option<i64>,
    /// The first difference between successive values.
    step: Option<i64>,
    has_irregular_step: bool,
}

impl IndexCandidate {
    /// Adds the next row's `cell`. Returns `None` if it is a repeated value or not an integer.
    pub fn with_cell(mut self, cell: &str) -> Option<Self> {
        // Single precision would merge identifiers above 2²⁴.
        let number: f64 = cell.replace(',', ".").parse().ok()?;
        let value = number as i64;
        if number.fract() != 0.0 || number.abs() > MAX_EXACT_INTEGER || !self.values.insert(value) {
            return None;
        }
        if let Some(previous) = self.previous.replace(value) {
            let step = value - previous;
            self.has_irregular_step |= *self.step.get_or_insert(step) != step;
        }
        Some(self)
    }

    /// Whether the column has an index's `name`, or values that measurements would hardly give.
    pub fn is_row_index(&self, name: &str) -> bool {
        INDEX_NAMES.iter().any(|index_name| name.eq_ignore_ascii_case(index_name))
            || self.compute_p_value() < FALSE_ALARM_PROBABILITY
    }

    /// An upper bound on the probability that n independent draws from the column's range look
    /// like this.
    fn compute_p_value(&self) -> f64 {
        let counts = 1..=self.values.len();
        if !self.has_irregular_step {
            // An arithmetic progression is monotonic, as 2 of the n! orders are.
            return counts.fold(2.0, |probability, k| probability / k as f64);
        }
        // The birthday problem, for rows that were filtered or shuffled after they were numbered.
        // No distribution on the range avoids a repeat more often than the uniform one.
        let bounds = self.values.iter().max().zip(self.values.iter().min());
        let range = bounds.map_or(1, |(max, min)| max - min + 1) as f64;
        counts.map(|k| 1.0 - (k - 1) as f64 / range).product()
    }
}
