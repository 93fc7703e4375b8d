//! The kernels that find a split. Eight classes' gradients and Hessian diagonals make one vector,
//! so a row adds to a bin in one instruction.

use std::hint::black_box;

use super::bins::{COARSE_BINS, FEATURES_PER_PACK, Pack, extract_bin};
use crate::kernels::dispatch_simd;

pub const CLASSES_PER_SUM: usize = 8;

/// The ridge penalty λ on a leaf's scores.
const L2_PENALTY: f32 = 5.0;

/// One value for each of eight classes.
pub type ClassVector = [f32; CLASSES_PER_SUM];

/// First and second derivatives of the loss by eight classes' scores, summed over rows.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct DerivativeSums {
    pub gradients: ClassVector,
    pub hessians: ClassVector,
}

/// The sums in each bin of a pack of features.
pub type Histogram = [[DerivativeSums; COARSE_BINS]; FEATURES_PER_PACK];

impl DerivativeSums {
    pub const ZERO: Self =
        Self { gradients: [0.0; CLASSES_PER_SUM], hessians: [0.0; CLASSES_PER_SUM] };

    /// The gradient p − y and the Hessian diagonal p (1 − p) of one row, for its `targets` y, times
    /// its `weight`.
    #[inline(always)]
    pub fn from_probabilities(
        probabilities: &ClassVector,
        targets: &ClassVector,
        weight: f32,
    ) -> Self {
        let mut sums = Self::ZERO;
        for i in 0..CLASSES_PER_SUM {
            sums.gradients[i] = weight * (probabilities[i] - targets[i]);
            sums.hessians[i] = weight * probabilities[i] * (1.0 - probabilities[i]);
        }
        sums
    }

    #[inline(always)]
    pub fn plus(mut self, other: &Self) -> Self {
        for i in 0..CLASSES_PER_SUM {
            self.gradients[i] += other.gradients[i];
            self.hessians[i] += other.hessians[i];
        }
        self
    }

    #[inline(always)]
    pub fn minus(mut self, other: &Self) -> Self {
        for i in 0..CLASSES_PER_SUM {
            self.gradients[i] -= other.gradients[i];
            self.hessians[i] -= other.hessians[i];
        }
        self
    }

    /// The Newton step −G / (H + λ) of one class.
    #[inline(always)]
    pub fn compute_newton_step(&self, class: usize) -> f32 {
        -self.gradients[class] / self.regularise_hessian(class)
    }

    #[inline(always)]
    fn regularise_hessian(&self, class: usize) -> f32 {
        self.hessians[class].abs() + L2_PENALTY
    }
}

/// Sums the `derivatives` of `rows` into `histogram`.
pub fn fill_histogram(
    histogram: &mut Histogram,
    packs: &[Pack],
    rows: &[u32],
    derivatives: &[DerivativeSums],
) {
    dispatch_simd(
        #[inline(always)]
        || {
            histogram.as_flattened_mut().fill(DerivativeSums::ZERO);
            let packs = &packs[..derivatives.len()];
            for &row in rows {
                let (row_derivatives, pack) = (derivatives[row as usize], packs[row as usize]);
                for (feature, bins) in histogram.iter_mut().enumerate() {
                    let sums = &mut bins[extract_bin(pack, feature) as usize % COARSE_BINS];
                    *sums = sums.plus(&row_derivatives);
                }
            }
        },
    );
}

/// Subtracts a child's histograms from its parent's, which gives its sibling's.
pub fn subtract_histograms(parent: &mut [Histogram], child: &[Histogram]) {
    dispatch_simd(
        #[inline(always)]
        || {
            let child = child.as_flattened().as_flattened();
            for (sums, child_sums) in
                parent.as_flattened_mut().as_flattened_mut().iter_mut().zip(child)
            {
                // Each iteration is one vector already. Without `black_box`, the compiler gathers
                // across iterations.
                *sums = sums.minus(black_box(child_sums));
            }
        },
    );
}

/// The last of one feature's `bins` to send left, and twice the resulting loss decrease: the sum
/// over classes of G² / (H + λ) on both sides, less that of the `total`.
pub fn find_best_edge(bins: &[DerivativeSums], total: &DerivativeSums) -> (usize, f32) {
    dispatch_simd(
        #[inline(always)]
        || {
            let mut parent_gains = [0.0; CLASSES_PER_SUM];
            for (class, gain) in parent_gains.iter_mut().enumerate() {
                *gain = -total.gradients[class] * total.compute_newton_step(class);
            }
            let mut class_gains = [[0.0; CLASSES_PER_SUM]; COARSE_BINS];
            let mut left = DerivativeSums::ZERO;
            for (gains, sums) in class_gains.iter_mut().zip(bins) {
                left = left.plus(sums);
                let right = total.minus(&left);
                for class in 0..CLASSES_PER_SUM {
                    // A common denominator saves a division.
                    let (low, high) =
                        (left.regularise_hessian(class), right.regularise_hessian(class));
                    let (below, above) = (left.gradients[class], right.gradients[class]);
                    gains[class] = (below * below * high + above * above * low) / (low * high)
                        - parent_gains[class];
                }
            }
            // Floats that are not negative order as their bits do, and integer maxima vectorise.
            let (mut gains, mut best) = ([0; COARSE_BINS], 0);
            for bin in 0..COARSE_BINS {
                gains[bin] = sum_classes(&class_gains[bin]).to_bits() as i32;
                best = best.max(gains[bin]);
            }
            let mut best_bin = COARSE_BINS as u32 - 1;
            for (bin, &gain) in gains.iter().enumerate() {
                best_bin = best_bin.min(if gain == best { bin as u32 } else { u32::MAX });
            }
            (best_bin as usize, f32::from_bits(best as u32))
        },
    )
}

/// Adds by halves, as vector instructions do.
#[inline(always)]
pub fn sum_classes(x: &ClassVector) -> f32 {
    ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
}
