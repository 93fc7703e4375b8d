use mimo_core::C64;

use crate::Moments;
use crate::table::{Table, get_checked_entry, get_entry, get_index};

/// The cumulants C_mk of m − k copies of y and k of ȳ, for m = 2, 4, 6 and 8 (the paper's eq. 19).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cumulants(pub(crate) Table);

impl Cumulants {
    /// C_mk; `None` unless m is 2, 4, 6 or 8 and k ≤ m.
    pub fn get(&self, m: usize, k: usize) -> Option<C64> {
        get_checked_entry(&self.0, m, k)
    }
}

impl Moments {
    /// The cumulants, with moments of odd order taken as zero, as they are for any constellation
    /// that is symmetric about the origin.
    #[inline]
    pub fn cumulants(&self) -> Cumulants {
        let mut cumulants = self.0;
        // Unrolled, so that every index is a constant.
        convert_to_cumulant::<4, 0>(&mut cumulants, &self.0);
        convert_to_cumulant::<4, 1>(&mut cumulants, &self.0);
        convert_to_cumulant::<4, 2>(&mut cumulants, &self.0);
        convert_to_cumulant::<6, 0>(&mut cumulants, &self.0);
        convert_to_cumulant::<6, 1>(&mut cumulants, &self.0);
        convert_to_cumulant::<6, 2>(&mut cumulants, &self.0);
        convert_to_cumulant::<6, 3>(&mut cumulants, &self.0);
        convert_to_cumulant::<8, 0>(&mut cumulants, &self.0);
        convert_to_cumulant::<8, 1>(&mut cumulants, &self.0);
        convert_to_cumulant::<8, 2>(&mut cumulants, &self.0);
        convert_to_cumulant::<8, 3>(&mut cumulants, &self.0);
        convert_to_cumulant::<8, 4>(&mut cumulants, &self.0);
        Cumulants(cumulants)
    }
}

/// Converts the moment M_mk to its cumulant, given those of lower order.
///
/// This is eq. 20's sum over partitions, grouped by the block that holds the first factor: with i
/// more copies of y and j of ȳ in it, M_mk = Σ (m − k − 1 choose i) (k choose j) C_block M_rest.
#[inline(always)]
fn convert_to_cumulant<const M: usize, const K: usize>(cumulants: &mut Table, moments: &Table) {
    let lower_order_terms = sum_block_terms::<M, K, 2>(cumulants, moments)
        + sum_block_terms::<M, K, 4>(cumulants, moments)
        + sum_block_terms::<M, K, 6>(cumulants, moments);
    cumulants[get_index(M, K)] -= lower_order_terms;
}

/// The terms whose first block has `SIZE` factors.
#[inline(always)]
fn sum_block_terms<const M: usize, const K: usize, const SIZE: usize>(
    cumulants: &Table,
    moments: &Table,
) -> C64 {
    compute_term::<M, K, SIZE>(cumulants, moments, 0)
        + compute_term::<M, K, SIZE>(cumulants, moments, 1)
        + compute_term::<M, K, SIZE>(cumulants, moments, 2)
        + compute_term::<M, K, SIZE>(cumulants, moments, 3)
        + compute_term::<M, K, SIZE>(cumulants, moments, 4)
}

/// The term whose first block has `SIZE` factors, `j` of them conjugated.
#[inline(always)]
fn compute_term<const M: usize, const K: usize, const SIZE: usize>(
    cumulants: &Table,
    moments: &Table,
    j: usize,
) -> C64 {
    if j > K || SIZE >= M || j >= SIZE || SIZE - j > M - K {
        // Adding −0 changes nothing, so the compiler drops it.
        return -C64::ZERO;
    }
    let multiplicity = BINOMIAL[M - K - 1][SIZE - 1 - j] * BINOMIAL[K][j];
    multiplicity * get_entry(cumulants, SIZE, j) * get_entry(moments, M - SIZE, K - j)
}

/// Pascal's triangle.
const BINOMIAL: [[f64; 8]; 8] = {
    let mut rows = [[0.0; 8]; 8];
    let mut flat_index = 0;
    while flat_index < 64 {
        let (n, k) = (flat_index / 8, flat_index % 8);
        if k == 0 {
            rows[n][k] = 1.0;
        } else if n > 0 {
            rows[n][k] = rows[n - 1][k - 1] + rows[n - 1][k];
        }
        flat_index += 1;
    }
    rows
};
