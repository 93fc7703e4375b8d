//! The product of a signal with itself one FFT length later, which is coherent in each prefix.

use std::ops::{AddAssign, Range};

use mimo_core::{C32, C64, FrameView, to_c32};
use mimo_dsp::vector::{add_power, sum_and_peaks};

use crate::kernels::add_conjugate_products;

/// The samples whose products are computed together.
const CHUNK_LENGTH: usize = 2048;

/// Sums over the antennas and over cells of adjacent samples n.
pub(super) struct LagProduct {
    /// Σ x\[n + lag\] x*\[n\].
    pub products: Vec<C32>,
    /// Σ (|x\[n + lag\]|² + |x\[n\]|²) / 2.
    pub energies: Vec<f32>,
}

impl LagProduct {
    pub fn new(frame: FrameView<'_>, lag: usize, cell_length: usize) -> Self {
        let count = frame.samples().saturating_sub(lag) / cell_length;
        let mut sums = Self { products: vec![C32::ZERO; count], energies: vec![0.0; count] };
        // The terms of a few cells at a time, which stay in the cache.
        let chunk_cells = CHUNK_LENGTH.div_ceil(cell_length);
        let (mut products, mut powers) = (Vec::new(), Vec::new());
        for first in (0..count).step_by(chunk_cells) {
            let length = chunk_cells.min(count - first) * cell_length;
            products.clear();
            products.resize(length, C32::ZERO);
            powers.clear();
            powers.resize(length, 0.0);
            for row in frame.rows() {
                let [early, late] = [0, lag].map(|lag| &row[first * cell_length + lag..][..length]);
                add_conjugate_products(early, late, &mut products);
                [early, late].into_iter().for_each(|samples| add_power(samples, &mut powers));
            }
            sum_cells(&products, cell_length, &mut sums.products[first..]);
            sum_cells(&powers, cell_length, &mut sums.energies[first..]);
        }
        sums.energies.iter_mut().for_each(|energy| *energy *= 0.5);
        sums
    }

    /// The sum of all products, whose angle is 2π times the carrier offset in subcarriers.
    pub fn sum(&self) -> C64 {
        sum_and_peaks(&self.products).0
    }

    /// The component of each product along `angle`.
    pub fn project(&self, angle: f64) -> Vec<f32> {
        let rotation = to_c32(C64::cis(-angle));
        self.products.iter().map(|product| (product * rotation).re).collect()
    }
}

/// Sets the first of `sums` to those of each `cell_length` of `values`.
fn sum_cells<T: Copy + Default + AddAssign>(values: &[T], cell_length: usize, sums: &mut [T]) {
    if cell_length == 1 {
        return sums[..values.len()].copy_from_slice(values);
    }
    for (sum, cell) in sums.iter_mut().zip(values.chunks(cell_length)) {
        // Four partial sums are one vector.
        let ((groups, rest), mut parts) = (cell.as_chunks::<4>(), [T::default(); 4]);
        groups
            .iter()
            .for_each(|group| parts.iter_mut().zip(group).for_each(|(part, &x)| *part += x));
        rest.iter().chain(&parts).for_each(|&x| *sum += x);
    }
}

/// Prefix sums, for the mean over any range in constant time.
pub(super) struct PrefixSums(Vec<f64>);

impl PrefixSums {
    pub fn new(values: &[f32]) -> Self {
        let (mut sums, mut total) = (Vec::with_capacity(values.len() + 1), 0.0);
        sums.push(total);
        sums.extend(values.iter().map(move |&value| {
            total += f64::from(value);
            total
        }));
        Self(sums)
    }

    /// The mean over the part of `range` that has values; 0 if there is none.
    #[inline]
    pub fn mean(&self, range: Range<usize>) -> f32 {
        let end = range.end.min(self.0.len() - 1);
        let start = range.start.min(end);
        (self.0[end] - self.0[start]) as f32 / (end - start).max(1) as f32
    }
}

/// The centred moving average of `values` over about `width` of them.
pub(super) fn compute_moving_average(values: &[f32], width: usize) -> Vec<f32> {
    let (sums, reach) = (PrefixSums::new(values), width / 2);
    let average_edge = |n: usize| sums.mean(n.saturating_sub(reach)..n + reach + 1);
    let mut averages = Vec::with_capacity(values.len());
    averages.extend((0..reach.min(values.len())).map(average_edge));
    let (ends, scale) = (sums.0.get(2 * reach + 1..), ((2 * reach + 1) as f32).recip());
    let interior = sums.0.iter().zip(ends.unwrap_or_default());
    averages.extend(interior.map(|(start, end)| (end - start) as f32 * scale));
    averages.extend((averages.len()..values.len()).map(average_edge));
    averages
}
