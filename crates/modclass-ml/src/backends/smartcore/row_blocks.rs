//! Rows stored for one query's distances to all of them.

use crate::kernels::dispatch_simd;

/// Rows in a block: four independent sums of the widest vectors.
pub const BLOCK_ROWS: usize = 64;

/// Blocks of rows, each block feature after feature. Infinite rows pad the last.
pub struct RowBlocks(Vec<[f32; BLOCK_ROWS]>);

impl RowBlocks {
    /// From the row-major `values`.
    pub fn new(values: &[f32], features: usize) -> Self {
        let block_count = (values.len() / features).div_ceil(BLOCK_ROWS);
        let mut columns = vec![[f32::INFINITY; BLOCK_ROWS]; block_count * features];
        for (index, row) in values.chunks_exact(features).enumerate() {
            for (column, &value) in columns[index / BLOCK_ROWS * features..].iter_mut().zip(row) {
                column[index % BLOCK_ROWS] = value;
            }
        }
        Self(columns)
    }

    /// Sets `distances` to ‖x − `query`‖² of each row x, which is infinite for the padding.
    pub fn compute_squared_distances(&self, query: &[f32], distances: &mut Vec<[f32; BLOCK_ROWS]>) {
        distances.resize(self.0.len() / query.len(), [0.0; BLOCK_ROWS]);
        dispatch_simd(
            #[inline(always)]
            || {
                for (block, distances) in self.0.chunks_exact(query.len()).zip(distances) {
                    let mut sums = [0.0; BLOCK_ROWS];
                    for (column, &value) in block.iter().zip(query) {
                        for row in 0..BLOCK_ROWS {
                            sums[row] += (column[row] - value) * (column[row] - value);
                        }
                    }
                    *distances = sums;
                }
            },
        );
    }
}
