//! The crate's one sort. Each call of a standard sort compiles another copy of the algorithm.

/// The indices of `keys` in ascending order of their values. Equal ones keep their order.
fn argsort(keys: &[f64]) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..keys.len()).collect();
    indices.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    indices
}

/// `items` in ascending order of their `key`. Equal ones keep their order.
pub(crate) fn sort_by_number<T>(items: Vec<T>, key: impl Fn(&T) -> f64) -> Vec<T> {
    let order = argsort(&Vec::from_iter(items.iter().map(key)));
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    order.into_iter().filter_map(|index| items[index].take()).collect()
}
