use crate::{Dataset, parallel};

/// A row's entry in one feature's order: the rank of its value, its index and its class in one
/// word, so that a scan reads memory once and in sequence.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry(u64);

const CLASS_BITS: u32 = Dataset::MAX_CLASSES.ilog2();
const RANK_SHIFT: u32 = CLASS_BITS + Dataset::MAX_ROWS.ilog2();

impl Entry {
    #[inline(always)]
    pub fn class(self) -> usize {
        self.0 as usize % Dataset::MAX_CLASSES
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        (self.0 >> CLASS_BITS) as usize % Dataset::MAX_ROWS
    }

    /// Whether a threshold can separate this row from `other`.
    #[inline(always)]
    pub fn differs_from(self, other: Self) -> bool {
        (self.0 ^ other.0) >> RANK_SHIFT != 0
    }
}

/// A dataset sorted by each feature, once for all the trees grown on it.
pub struct Presorted<'a> {
    pub data: &'a Dataset,
    /// Column-major: each feature's rows in ascending order.
    pub entries: Vec<Entry>,
    /// (k + 1) ln(k + 1) − k ln k, in units of [`Self::STEP_UNIT`].
    pub entropy_steps: Vec<i32>,
}

impl<'a> Presorted<'a> {
    /// Steps are integers, whose sums are exact and take one cycle.
    pub const STEP_UNIT: f64 = 1.0 / (1 << 26) as f64;

    pub fn new(data: &'a Dataset) -> Self {
        let rows = data.labels().len();
        let mut entries = vec![Entry::default(); data.values().len()];
        let labels: Vec<u8> = data.labels().iter().map(|&label| label as u8).collect();
        let columns = entries.chunks_mut(rows).enumerate();
        parallel::for_each(columns, |(feature, column)| {
            sort_column(data, &labels, feature, column)
        });
        let step = |k: f64| (k + 1.0).ln() + k * k.max(1.0).recip().ln_1p();
        let steps = (0..rows).map(|k| (step(k as f64) / Self::STEP_UNIT).round() as i32);
        Self { data, entries, entropy_steps: steps.collect() }
    }

    /// The largest value of `feature` in the data that does not exceed `limit`.
    pub fn find_value_at_most(&self, feature: usize, limit: f32) -> f32 {
        let rows = self.data.labels().len();
        let column = &self.entries[feature * rows..][..rows];
        let value = |entry: &Entry| self.data.row(entry.row())[feature];
        value(&column[column.partition_point(|entry| value(entry) <= limit).saturating_sub(1)])
    }
}

/// A threshold t with `low` ≤ t < `high`: their midpoint, unless that rounds to `high`.
pub fn compute_threshold(low: f32, high: f32) -> f32 {
    Some(low.midpoint(high)).filter(|&middle| middle < high).unwrap_or(low)
}

/// Finite `values` in ascending order. Their integer keys sort faster than they do.
pub fn sort_values(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut keys: Vec<u32> = values.map(to_ordered_bits).collect();
    keys.sort_unstable();
    keys.into_iter()
        .map(|key| f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key }))
        .collect()
}

/// Sorts the indices of `keys` by their keys; equal keys keep their order.
fn sort_indices(keys: impl Iterator<Item = u32>) -> impl Iterator<Item = (u32, usize)> {
    let mut pairs: Vec<u64> =
        keys.zip(0u64..).map(|(key, index)| u64::from(key) << 32 | index).collect();
    pairs.sort_unstable();
    pairs.into_iter().map(|pair| ((pair >> 32) as u32, pair as u32 as usize))
}

/// Each row in ascending order of `feature`, after the rank of its value among the distinct ones.
pub fn rank_rows(data: &Dataset, feature: usize) -> impl Iterator<Item = (usize, usize)> {
    let (mut rank, mut previous) = (0, None);
    sort_indices(data.column(feature).map(to_ordered_bits)).map(move |(key, row)| {
        rank += usize::from(previous.replace(key).is_some_and(|previous| previous != key));
        (rank, row)
    })
}

fn sort_column(data: &Dataset, labels: &[u8], feature: usize, column: &mut [Entry]) {
    for (entry, (rank, row)) in column.iter_mut().zip(rank_rows(data, feature)) {
        *entry = Entry(
            (rank as u64) << RANK_SHIFT | (row as u64) << CLASS_BITS | u64::from(labels[row]),
        );
    }
}

/// An integer that sorts as `value` does. Adding zero makes −0 and +0 one value.
#[inline]
fn to_ordered_bits(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    if bits >> 31 == 1 { !bits } else { bits | 1 << 31 }
}
