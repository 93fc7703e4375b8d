//! Kernels for least squares in an orthonormal basis.

use mimo_core::simd::{ComplexBlock, ComplexLanes};
use mimo_core::{C64, to_c32};

use super::rows::Series;

/// Keeps the leave-one-out correction finite at the ends of a polynomial.
const MAX_LEVERAGE: f32 = 0.6;

mimo_core::kernel! {
    /// Adds each of the concatenated `rows`, times its weight, to `sum`. Rows of weight zero are not read.
    pub(crate) fn accumulate_rows(simd, sum: &mut [ComplexBlock], weights: &[C64], rows: &[ComplexBlock]) {
        let mut terms = (weights.iter().zip(rows.chunks_exact(sum.len())))
            .filter(|(weight, _)| **weight != C64::ZERO);
        // Four rows share each load and store of the sum. The last pass repeats one with no weight.
        while let Some((&first, first_row)) = terms.next() {
            let mut tile = [(ComplexLanes::splat(simd, to_c32(first)), first_row); 4];
            for term in &mut tile[1..] {
                let (&weight, row) = terms.next().unwrap_or((&C64::ZERO, first_row));
                *term = (ComplexLanes::splat(simd, to_c32(weight)), row);
            }
            for (index, block) in sum.iter_mut().enumerate() {
                let mut total = block.lanes(simd);
                for (weight, row) in &tile {
                    total = weight.mul_add(row[index].lanes(simd), total);
                }
                *block = total.to_block();
            }
        }
    }

    /// Adds the diagonal of a basis `row`'s hat matrix to the real parts of `leverages`.
    pub(crate) fn add_leverages(simd, row: Series<'_>, leverages: &mut [ComplexBlock]) {
        for (leverage, block) in leverages.iter_mut().zip(row.blocks) {
            let sum = leverage.lanes(simd).re + block.lanes(simd).norm_sqr() * (row.len as f32).recip();
            leverage.re = sum.to_array();
        }
    }

    /// Turns least-squares `predictions` of `targets` into leave-one-out ones: (ŷ − h y) / (1 − h).
    pub(crate) fn remove_own_samples(
        simd,
        predictions: &mut [ComplexBlock],
        targets: &[ComplexBlock],
        leverages: &[ComplexBlock],
    ) {
        for ((prediction, target), leverage) in predictions.iter_mut().zip(targets).zip(leverages) {
            let leverage = leverage.lanes(simd).re;
            let (leverage, one) = (leverage.min(leverage.constant(MAX_LEVERAGE)), leverage.constant(1.0));
            let others = prediction.lanes(simd) - target.lanes(simd).scale(leverage);
            *prediction = others.scale(one / (one - leverage)).to_block();
        }
    }
}
