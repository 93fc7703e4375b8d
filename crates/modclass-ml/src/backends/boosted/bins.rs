//! Quantile bins. Each tree merges neighbouring bins from a random offset, so its histograms are
//! small, and the forest still has the thresholds of all bins.

use crate::tree::{compute_threshold, sort_values};
use crate::{Dataset, parallel};

/// The number of bins per feature that one tree sees.
pub const COARSE_BINS: usize = 64;
/// The number of fine bins in a coarse one.
pub const MERGED_BINS: usize = 4;
/// Features whose bins share a word. Their histograms fill half of the L1 cache.
pub const FEATURES_PER_PACK: usize = 4;

/// With any offset, the last fine bin is within the last coarse one.
const MAX_EDGES: usize = MERGED_BINS * (COARSE_BINS - 1);
/// The quantiles are those of a quarter of the rows, within these limits.
const QUANTILE_SAMPLE_LIMITS: (usize, usize) = (4096, 50_000);
const ROWS_PER_TASK: usize = 4096;

/// One row's bins, with the first feature in the lowest byte.
pub type Pack = u32;

/// Rows with each value replaced by its quantile's index.
pub struct BinnedRows {
    /// For each pack of features, each row's bins.
    pub packs: Vec<Vec<Pack>>,
    /// For each feature, the upper edge of each bin but the last.
    pub edges: Vec<Vec<f32>>,
}

/// A merging of the fine bins: bin b becomes (b + `offset`) / [`MERGED_BINS`].
#[derive(Clone, Copy)]
pub struct Coarsening {
    /// Less than [`MERGED_BINS`].
    pub offset: usize,
}

impl BinnedRows {
    /// These `rows` of `data`, in their order.
    pub fn new(data: &Dataset, rows: &[u32]) -> Self {
        let features = 0..data.shape().features;
        let edges: Vec<Vec<f32>> =
            parallel::map(features, |feature| compute_quantile_edges(data, feature)).collect();
        let mut packs = vec![vec![0; rows.len()]; edges.len().div_ceil(FEATURES_PER_PACK)];
        let tasks =
            packs.iter_mut().zip((0..).step_by(FEATURES_PER_PACK)).flat_map(|(pack, first)| {
                (pack.chunks_mut(ROWS_PER_TASK).zip(rows.chunks(ROWS_PER_TASK)))
                    .map(move |(packs, rows)| (first, packs, rows))
            });
        parallel::for_each(tasks, |(first_feature, packs, rows)| {
            let mut tables = [[f32::INFINITY; 256]; FEATURES_PER_PACK];
            for (table, edges) in tables.iter_mut().zip(&edges[first_feature..]) {
                table[..edges.len()].copy_from_slice(edges);
            }
            for (pack, &row) in packs.iter_mut().zip(rows) {
                *pack = find_bins(&tables, &data.row(row as usize)[first_feature..]);
            }
        });
        Self { packs, edges }
    }
}

impl Coarsening {
    #[inline(always)]
    pub fn apply(self, pack: Pack) -> Pack {
        const EACH_BYTE: Pack = 0x0101_0101;
        let shifted = pack + self.offset as Pack * EACH_BYTE;
        (shifted / MERGED_BINS as Pack) & ((COARSE_BINS as Pack - 1) * EACH_BYTE)
    }

    /// How many of a feature's fine edges are edges of coarse bins.
    pub fn count_edges(self, fine_edge_count: usize) -> usize {
        (fine_edge_count + self.offset) / MERGED_BINS
    }

    /// The last fine bin of `coarse_bin`.
    pub fn find_last_fine_bin(self, coarse_bin: usize) -> usize {
        (coarse_bin + 1) * MERGED_BINS - 1 - self.offset
    }
}

/// The bin of `feature`, which `pack` holds.
#[inline(always)]
pub fn extract_bin(pack: Pack, feature: usize) -> u32 {
    (pack >> (feature % FEATURES_PER_PACK * 8)) & 0xff
}

/// Binary searches for the first `values`, interleaved since each is a chain of dependent loads.
#[inline(always)]
fn find_bins(tables: &[[f32; 256]; FEATURES_PER_PACK], values: &[f32]) -> Pack {
    let values: [f32; FEATURES_PER_PACK] = std::array::from_fn(|i| values[i.min(values.len() - 1)]);
    let mut bins = [0u8; FEATURES_PER_PACK];
    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
        for lane in 0..FEATURES_PER_PACK {
            let is_above = tables[lane][usize::from(bins[lane] + (step - 1))] < values[lane];
            bins[lane] += step * u8::from(is_above);
        }
    }
    Pack::from_le_bytes(bins)
}

/// Edges between distinct values, with about equally many rows between them. Few edges are
/// repeated, so that every [`Coarsening`] keeps them.
fn compute_quantile_edges(data: &Dataset, feature: usize) -> Vec<f32> {
    let (rows, (min_samples, max_samples)) = (data.labels().len(), QUANTILE_SAMPLE_LIMITS);
    let sample_count = (rows / 4).clamp(min_samples, max_samples).min(rows);
    // A golden-ratio (low-discrepancy) sequence cannot alias with a periodic pattern of the rows.
    let select_row = |i: u64| ((i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * rows as u64) >> 32;
    let values = sort_values((0..sample_count).map(|i| {
        data.row(if rows > sample_count { select_row(i as u64) as usize } else { i })[feature]
    }));
    let steps: Vec<usize> = (1..values.len()).filter(|&i| values[i - 1] < values[i]).collect();
    let (mut edges, mut start) = (Vec::new(), 0);
    for (index, &step) in steps.iter().enumerate() {
        let free_bins = MAX_EDGES + 1 - edges.len();
        let next = steps.get(index + 1).copied().unwrap_or(values.len());
        // Close the bin where the next value would overfill it, or if every value can have its own.
        let is_full = (next - start) * free_bins > values.len() - start;
        if free_bins > 1 && (is_full || steps.len() - index < free_bins) {
            edges.push(compute_threshold(values[step - 1], values[step]));
            start = step;
        }
    }
    let repetitions = (MAX_EDGES / edges.len().max(1)).min(MERGED_BINS);
    edges.iter().flat_map(|&edge| std::iter::repeat_n(edge, repetitions)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(30))]
        #[test]
        fn coarse_bins_partition_the_rows_as_their_thresholds_do(
            values in prop::collection::vec(-500i16..500, 1..600),
            offset in 0..MERGED_BINS,
        ) {
            let (rows, coarsening) = (Vec::from_iter(0..values.len() as u32), Coarsening { offset });
            let table = values.iter().flat_map(|&x| [x % 2, x].map(f32::from)).collect();
            let names = |count| vec![String::new(); count];
            let data = Dataset::new(names(2), names(1), table, vec![0; rows.len()]).unwrap();
            let binned = BinnedRows::new(&data, &rows);
            let distinct_values = std::collections::BTreeSet::from_iter(values.iter().map(|x| x % 2));
            prop_assert_eq!(coarsening.count_edges(binned.edges[0].len()), distinct_values.len() - 1);
            for (feature, edges) in binned.edges.iter().enumerate() {
                for bin in 0..coarsening.count_edges(edges.len()) {
                    let threshold = edges[coarsening.find_last_fine_bin(bin)];
                    for (row, &pack) in data.rows().zip(&binned.packs[0]) {
                        let goes_left = extract_bin(coarsening.apply(pack), feature) <= bin as u32;
                        prop_assert_eq!(goes_left, row[feature] <= threshold);
                    }
                }
            }
        }
    }
}
