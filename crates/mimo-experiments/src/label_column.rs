//! A column of labels, such as the SNR, by whose values results are divided.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::order::sort_by_number;
use crate::scenario::to_field_map;
use crate::{Error, Frames, Grid, Table};

/// A value for each frame or row.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelColumn {
    values: Vec<String>,
    /// For each frame or row, an index into `values`.
    indices: Vec<usize>,
}

impl LabelColumn {
    /// Numbers the distinct `cells`. Spellings of one number, such as `2` and `2.0`, are one value.
    pub fn new(cells: impl IntoIterator<Item = String>) -> Self {
        let canonicalise =
            |cell: String| parse_number(&cell).map_or(cell, |number| (number + 0.0).to_string());
        let (mut first_indices, mut indices) = (BTreeMap::new(), Vec::new());
        for cell in cells {
            let next_index = first_indices.len();
            indices.push(*first_indices.entry(canonicalise(cell)).or_insert(next_index));
        }
        let sort_key = |value: &str| parse_number(value).unwrap_or(f64::INFINITY);
        let values = sort_by_number(Vec::from_iter(first_indices), |value| sort_key(&value.0));
        let mut ranks = vec![0; values.len()];
        values.iter().enumerate().for_each(|(rank, (_, index))| ranks[*index] = rank);
        indices.iter_mut().for_each(|index| *index = ranks[*index]);
        Self { values: values.into_iter().map(|(value, _)| value).collect(), indices }
    }

    /// The column of a table whose rows had these `groups`, after the removal of all but
    /// `kept_groups`.
    pub fn select_rows(self, groups: &[u64], kept_groups: &[u64]) -> Self {
        let kept_groups = HashSet::<&u64>::from_iter(kept_groups);
        let rows = self.indices.iter().zip(groups).filter(|(_, group)| kept_groups.contains(group));
        Self { indices: rows.map(|(&index, _)| index).collect(), values: self.values }
    }

    /// The distinct values: the numbers in ascending order, then any text.
    pub fn values(&self) -> &[String] {
        &self.values
    }

    /// For each frame or row, its index into [`values`](Self::values).
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}

impl Frames<'_> {
    /// Each frame's value in a column of `labels.csv`, or of a key of the scenario.
    ///
    /// # Errors
    /// [`Error::UnknownColumn`] if there is none of this `name`.
    pub fn read_column(self, name: &str) -> Result<LabelColumn, Error> {
        match self {
            Self::Stored(dataset) => dataset.read_column(name),
            Self::Simulated(grid) => list_grid_column(grid, name),
        }
        .map(LabelColumn::new)
    }
}

impl Table {
    /// Removes a column from the features, and returns each row's value of it.
    ///
    /// # Errors
    /// [`Error::UnknownColumn`] if there is none of this `name`.
    pub fn take_column(&mut self, name: &str) -> Result<LabelColumn, Error> {
        let data = &self.data;
        if name.eq_ignore_ascii_case(&self.class_column) {
            return Ok(LabelColumn::new(data.labels().iter().map(|&i| data.classes()[i].clone())));
        }
        let mut features = data.features().to_vec();
        let Some(index) = features.iter().position(|other| other.eq_ignore_ascii_case(name)) else {
            return Err(Error::UnknownColumn { name: name.into(), known: features });
        };
        features.remove(index);
        let column = LabelColumn::new(data.rows().map(|row| row[index].to_string()));
        let values = data.rows().flat_map(|row| row[..index].iter().chain(&row[index + 1..]));
        let (classes, labels) = (data.classes().to_vec(), data.labels().to_vec());
        self.data =
            modclass_ml::Dataset::new(features, classes, values.copied().collect(), labels)?
                .with_groups(data.groups().to_vec())?;
        self.feature_config = None;
        Ok(column)
    }
}

fn list_grid_column(grid: &Grid, name: &str) -> Result<Vec<String>, Error> {
    if name == "modulation" {
        return Ok(grid.labels().map(|label| label.name.to_owned()).collect());
    }
    let mut point_values = Vec::new();
    for point in grid.points() {
        let mut fields = to_field_map(&point.params);
        fields.insert("snr_db".into(), point.snr_db.into());
        fields.insert("symbols".into(), point.symbols.into());
        fields.insert("tx_antennas".into(), point.tx_antennas.into());
        point_values.push(match fields.remove(name) {
            Some(Value::String(text)) => text,
            Some(value) => value.to_string(),
            None => {
                let known = ["modulation".into()].into_iter().chain(fields.into_keys()).collect();
                return Err(Error::UnknownColumn { name: name.into(), known });
            }
        });
    }
    Ok(grid.labels().map(|label| point_values[label.point].clone()).collect())
}

fn parse_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| !number.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_merged_and_sorted_as_numbers() {
        let column = LabelColumn::new(["10", "b", "-2", "10.0", "-0", "0", "a"].map(String::from));
        assert_eq!(column.values(), ["-2", "0", "10", "a", "b"]);
        assert_eq!(column.indices(), [2, 4, 0, 2, 1, 1, 3]);
    }
}
