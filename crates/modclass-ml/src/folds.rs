use rand::seq::SliceRandom;

use crate::{Dataset, Error, create_rng};

/// Each row's fold, from 0. A group's rows share a fold, and each class is spread evenly.
///
/// # Errors
///
/// [`Error::Folds`] unless `folds` is from 2 to the number of groups.
pub fn assign_folds(data: &Dataset, folds: usize, seed: u64) -> Result<Vec<usize>, Error> {
    let sorted_rows = sort_rows_by_group(data);
    let mut groups: Vec<&[usize]> = split_groups(data, &sorted_rows).collect();
    if !(2..=groups.len()).contains(&folds) {
        return Err(Error::Folds { folds, groups: groups.len() });
    }
    // Greedy stratification: per class, largest group first, to the fold with the fewest rows of
    // that class.
    groups.shuffle(&mut create_rng(seed, 0));
    const SIZE_BITS: u32 = Dataset::MAX_ROWS.ilog2();
    let pack_key = |(rows, index): (&&[usize], u64)| {
        let (class, size_rank) =
            (data.labels()[rows[0]] as u64, (Dataset::MAX_ROWS - rows.len()) as u64);
        (class << SIZE_BITS | size_rank) << SIZE_BITS | index
    };
    let mut keys: Vec<u64> = groups.iter().zip(0..).map(pack_key).collect();
    keys.sort_unstable();
    let groups: Vec<&[usize]> =
        keys.iter().map(|key| groups[*key as usize % Dataset::MAX_ROWS]).collect();
    let mut row_folds = vec![0; sorted_rows.len()];
    let mut sizes = vec![0; folds];
    for class_groups in groups.chunk_by(|a, b| data.labels()[a[0]] == data.labels()[b[0]]) {
        let mut class_sizes = vec![0; folds];
        for rows in class_groups {
            let fold = (0..folds).min_by_key(|&fold| (class_sizes[fold], sizes[fold])).unwrap_or(0);
            class_sizes[fold] += rows.len();
            sizes[fold] += rows.len();
            rows.iter().for_each(|&row| row_folds[row] = fold);
        }
    }
    Ok(row_folds)
}

/// Every row index, sorted by group.
pub(crate) fn sort_rows_by_group(data: &Dataset) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..data.labels().len()).collect();
    rows.sort_by_key(|&row| data.groups()[row]);
    rows
}

pub(crate) fn split_groups<'a>(
    data: &Dataset,
    sorted_rows: &'a [usize],
) -> impl Iterator<Item = &'a [usize]> {
    sorted_rows.chunk_by(|&a, &b| data.groups()[a] == data.groups()[b])
}
