//! A stable sort that instantiates the standard library's sort once, instead of once per closure.

/// Sorts `items` by ascending `key`, which is evaluated once for each. Equal keys keep their order.
pub(crate) fn sort_by_key<T>(items: &mut [T], key: impl Fn(&T) -> f64) {
    let mut ranks = compute_ranks(&items.iter().map(key).collect::<Vec<_>>());
    for index in 0..items.len() {
        while ranks[index] != index {
            let rank = ranks[index];
            items.swap(index, rank);
            ranks.swap(index, rank);
        }
    }
}

/// The index that each of `keys` has after a stable sort.
#[inline(never)]
fn compute_ranks(keys: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    let mut ranks = vec![0; keys.len()];
    order.into_iter().enumerate().for_each(|(rank, index)| ranks[index] = rank);
    ranks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn sort_by_key_matches_the_standard_stable_sort(mut items: Vec<(u8, u8)>) {
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0 % 8);
            super::sort_by_key(&mut items, |item| (item.0 % 8).into());
            prop_assert_eq!(items, expected);
        }
    }
}
