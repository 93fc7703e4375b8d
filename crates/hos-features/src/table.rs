//! Statistics of even order m ≤ 8 with k conjugated factors, in one array.

use mimo_core::C64;

/// The pairs (m, k) with k ≤ m / 2. The others are their conjugates.
pub(crate) const ORDERS: [(usize, usize); 14] = [
    (2, 0),
    (2, 1),
    (4, 0),
    (4, 1),
    (4, 2),
    (6, 0),
    (6, 1),
    (6, 2),
    (6, 3),
    (8, 0),
    (8, 1),
    (8, 2),
    (8, 3),
    (8, 4),
];

/// One value for each of [`ORDERS`].
pub(crate) type Table = [C64; ORDERS.len()];

/// The entry for an even m from 2 to 8, and k ≤ m.
#[inline(always)]
pub(crate) fn get_entry(table: &Table, m: usize, k: usize) -> C64 {
    if 2 * k <= m { table[get_index(m, k)] } else { table[get_index(m, m - k)].conj() }
}

/// The index of (m, k) in [`ORDERS`].
#[inline(always)]
pub(crate) fn get_index(m: usize, k: usize) -> usize {
    m * (m + 2) / 8 - 1 + k
}

pub(crate) fn get_checked_entry(table: &Table, m: usize, k: usize) -> Option<C64> {
    (matches!(m, 2 | 4 | 6 | 8) && k <= m).then(|| get_entry(table, m, k))
}

/// The statistics of the same signal with `power` times the power.
#[inline]
pub(crate) fn scale_power(mut table: Table, power: f64) -> Table {
    let squared = power * power;
    let factors = [power, squared, squared * power, squared * squared];
    table.iter_mut().zip(&ORDERS).for_each(|(value, (m, _))| *value *= factors[m / 2 - 1]);
    table
}
