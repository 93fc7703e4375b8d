use crate::Error;

/// Rows of finite numbers, each with a class and a group. Validated once, so no backend receives a
/// NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    features: Vec<String>,
    classes: Vec<String>,
    values: Vec<f32>,
    labels: Vec<usize>,
    groups: Vec<u64>,
}

/// How many features a classifier reads, and how many probabilities it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Number of values per row.
    pub features: usize,
    /// Number of classes.
    pub classes: usize,
}

impl Dataset {
    /// The maximum row count.
    pub const MAX_ROWS: usize = crate::limits::MAX_ROWS;
    /// The maximum class count.
    pub const MAX_CLASSES: usize = crate::limits::MAX_CLASSES;

    /// `values` is a row-major matrix of the named `features`, and `labels` index `classes`.
    /// Each row is a group of its own.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] or [`Error::TooLarge`] for an invalid size, [`Error::Length`] unless
    /// `values` has one row per label, [`Error::NotFinite`] for a NaN or an infinity, and
    /// [`Error::Label`] for a label that is out of bounds.
    pub fn new(
        features: Vec<String>,
        classes: Vec<String>,
        values: Vec<f32>,
        labels: Vec<usize>,
    ) -> Result<Self, Error> {
        if features.is_empty() || labels.is_empty() {
            return Err(Error::Empty);
        }
        if labels.len() > Self::MAX_ROWS || classes.len() > Self::MAX_CLASSES {
            return Err(Error::TooLarge { row_count: labels.len(), class_count: classes.len() });
        }
        Error::check_length("values", labels.len() * features.len(), values.len())?;
        check_finite(&values, features.len())?;
        if let Some(row) = labels.iter().position(|&label| label >= classes.len()) {
            return Err(Error::Label { row, label: labels[row] });
        }
        let groups = (0..labels.len() as u64).collect();
        Ok(Self { features, classes, values, labels, groups })
    }

    /// Gives each row a group. Rows of one group are never split between training and test sets.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless `groups` has one entry per row.
    pub fn with_groups(self, groups: Vec<u64>) -> Result<Self, Error> {
        Error::check_length("groups", self.labels.len(), groups.len())?;
        Ok(Self { groups, ..self })
    }

    /// The numbers of features and classes.
    pub fn shape(&self) -> Shape {
        Shape { features: self.features.len(), classes: self.classes.len() }
    }

    /// The features' names.
    pub fn features(&self) -> &[String] {
        &self.features
    }

    /// The classes' names.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Every value, in row-major order.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values at index `row`.
    ///
    /// # Panics
    ///
    /// If `row` is out of bounds.
    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.features.len()..][..self.features.len()]
    }

    /// Each row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f32]> + Clone {
        self.values.chunks_exact(self.features.len())
    }

    /// Each row's index into [`Self::classes`].
    pub fn labels(&self) -> &[usize] {
        &self.labels
    }

    /// Each row's group.
    pub fn groups(&self) -> &[u64] {
        &self.groups
    }

    /// The rows whose index `predicate` accepts.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] if it accepts no row.
    pub fn filter(&self, predicate: impl Fn(usize) -> bool) -> Result<Self, Error> {
        let rows: Vec<usize> = (0..self.labels.len()).filter(|&row| predicate(row)).collect();
        if rows.is_empty() {
            return Err(Error::Empty);
        }
        let mut values = Vec::with_capacity(rows.len() * self.features.len());
        rows.iter().for_each(|&row| values.extend_from_slice(self.row(row)));
        Ok(Self {
            features: self.features.clone(),
            classes: self.classes.clone(),
            values,
            labels: rows.iter().map(|&row| self.labels[row]).collect(),
            groups: rows.iter().map(|&row| self.groups[row]).collect(),
        })
    }

    pub(crate) fn column(&self, feature: usize) -> impl ExactSizeIterator<Item = f32> {
        self.rows().map(move |row| row[feature])
    }

    /// Returns an error if every row has the same class.
    pub(crate) fn check_learnable(&self) -> Result<(), Error> {
        let first = self.labels[0];
        if self.labels.iter().all(|&label| label == first) {
            return Err(Error::OneClass(self.classes[first].clone()));
        }
        Ok(())
    }

    /// The same rows, described by other features.
    pub(crate) fn with_values(&self, values: Vec<f32>) -> Result<Self, Error> {
        let features = (0..values.len() / self.labels.len()).map(|i| format!("x{i}")).collect();
        Self::new(features, self.classes.clone(), values, self.labels.clone())?
            .with_groups(self.groups.clone())
    }
}

pub(crate) fn check_finite(values: &[f32], width: usize) -> Result<(), Error> {
    match values.iter().position(|value| !value.is_finite()) {
        Some(index) => Err(Error::NotFinite { row: index / width, feature: index % width }),
        None => Ok(()),
    }
}
