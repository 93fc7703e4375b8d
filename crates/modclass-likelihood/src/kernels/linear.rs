use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, C64, to_c32, to_c64};

use super::blocks::ACCUMULATION_BLOCKS;
use crate::limits::MAX_ANTENNAS;

/// The maximum number of rows that one call of [`mix_row`] combines: the antennas, the streams and
/// an offset.
const MAX_TERMS: usize = 2 * MAX_ANTENNAS + 1;

mimo_core::kernel! {
    /// A weighted sum of rows. Each group pairs its weights with as many concatenated rows.
    pub(crate) fn mix_row(
        simd,
        groups: &[(&[C64], &[ComplexBlock])],
        out: &mut [ComplexBlock],
    ) {
        const TILE_BLOCKS: usize = 4;
        let mut terms = [(C32::ZERO, &[][..]); MAX_TERMS];
        let mut count = 0;
        for (weights, rows) in groups {
            for (&weight, row) in weights.iter().zip(rows.chunks_exact(out.len())) {
                terms[count] = (to_c32(weight), row);
                count += 1;
            }
        }
        let zero = ComplexLanes::splat(simd, C32::ZERO);
        let (tiles, remainder) = out.as_chunks_mut::<TILE_BLOCKS>();
        for (tile_index, tile) in tiles.iter_mut().enumerate() {
            let mut sums = [zero; TILE_BLOCKS];
            for (weight, row) in &terms[..count] {
                let (weight, row) = (
                    ComplexLanes::splat(simd, *weight),
                    &row.as_chunks::<TILE_BLOCKS>().0[tile_index],
                );
                for i in 0..TILE_BLOCKS {
                    sums[i] = weight.mul_add(row[i].lanes(simd), sums[i]);
                }
            }
            for i in 0..TILE_BLOCKS {
                tile[i] = sums[i].to_block();
            }
        }
        for (block_index, block) in (tiles.len() * TILE_BLOCKS..).zip(remainder) {
            let mut sum = zero;
            for (weight, row) in &terms[..count] {
                sum = ComplexLanes::splat(simd, *weight).mul_add(row[block_index].lanes(simd), sum);
            }
            *block = sum.to_block();
        }
    }

    /// Σ a b*.
    pub(crate) fn dot(simd, a: &[ComplexBlock], b: &[ComplexBlock]) -> C64 {
        let mut total = C64::ZERO;
        for (a, b) in a.chunks(ACCUMULATION_BLOCKS).zip(b.chunks(ACCUMULATION_BLOCKS)) {
            let [mut rr, mut ii, mut ir, mut ri] = [Lanes::splat(simd, 0.0); 4];
            for (a, b) in a.iter().zip(b) {
                let (a, b) = (a.lanes(simd), b.lanes(simd));
                (rr, ii) = (a.re.mul_add(b.re, rr), a.im.mul_add(b.im, ii));
                (ir, ri) = (a.im.mul_add(b.re, ir), a.re.mul_add(b.im, ri));
            }
            total += to_c64(ComplexLanes { re: rr + ii, im: ir - ri }.sum());
        }
        total
    }

    /// Σ a b* for each of the first `out.len()` rows b of `rows`. Four rows share each load of `a`.
    pub(crate) fn dot_rows(simd, a: &[ComplexBlock], rows: &[ComplexBlock], out: &mut [C64]) {
        const TILE_ROWS: usize = 4;
        let (zero, block_count) = (ComplexLanes::splat(simd, C32::ZERO), a.len());
        for (out, rows) in out.chunks_mut(TILE_ROWS).zip(rows.chunks(TILE_ROWS * block_count)) {
            out.fill(C64::ZERO);
            for (start, a) in (0..).step_by(ACCUMULATION_BLOCKS).zip(a.chunks(ACCUMULATION_BLOCKS)) {
                // A short tile repeats its last row.
                let offset = |row: usize| row.min(out.len() - 1) * block_count + start;
                let tile = [0, 1, 2, 3].map(|row| &rows[offset(row)..][..a.len()]);
                let mut sums = [zero; TILE_ROWS];
                for (index, a) in a.iter().enumerate() {
                    let a = a.lanes(simd).conj();
                    for row in 0..TILE_ROWS {
                        sums[row] = a.mul_add(tile[row][index].lanes(simd), sums[row]);
                    }
                }
                for (out, sum) in out.iter_mut().zip(sums) {
                    *out += to_c64(sum.sum()).conj();
                }
            }
        }
    }

    /// Multiplies each of the concatenated `rows` by `factors`, or its conjugate by them.
    pub(crate) fn multiply_rows(
        simd,
        rows: &mut [ComplexBlock],
        factors: &[ComplexBlock],
        is_conjugated: bool,
    ) {
        let sign = if is_conjugated { -1.0 } else { 1.0 };
        for row in rows.chunks_mut(factors.len()) {
            for (block, factor) in row.iter_mut().zip(factors) {
                let z = block.lanes(simd);
                *block = (ComplexLanes { re: z.re, im: z.im * sign } * factor.lanes(simd)).to_block();
            }
        }
    }

    /// Σ a b* over each block, where b is 1 if it is empty.
    pub(crate) fn dot_per_block(simd, a: &[ComplexBlock], b: &[ComplexBlock]) -> Vec<C64> {
        let mut sums = Vec::with_capacity(a.len());
        for (start, a) in (0..).step_by(LANES).zip(a.chunks(LANES)) {
            let [mut re, mut im] = [[Lanes::splat(simd, 0.0); LANES]; 2];
            for (i, a) in a.iter().enumerate() {
                let product = match b.get(start + i) {
                    Some(b) => a.lanes(simd) * b.lanes(simd).conj(),
                    None => a.lanes(simd),
                };
                (re[i], im[i]) = (product.re, product.im);
            }
            let (re, im) = (sum_each(re), sum_each(im));
            sums.extend((0..a.len()).map(|i| C64::new(re[i].into(), im[i].into())));
        }
        sums
    }
}

/// The sum of the lanes of each of `vectors`.
#[inline(always)]
fn sum_each<S: Simd>(mut vectors: [Lanes<S>; LANES]) -> [f32; LANES] {
    for count in [8, 4, 2, 1] {
        for i in 0..count {
            vectors[i] = vectors[2 * i].neighbour_sums(vectors[2 * i + 1]);
        }
    }
    vectors[0].to_array()
}
