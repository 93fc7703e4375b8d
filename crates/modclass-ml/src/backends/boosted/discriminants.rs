//! Fisher's linear discriminant for each pair of classes. A tree splits on one feature at a time,
//! and needs many rows to approximate an oblique boundary; given these as further features, it
//! needs few.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use serde::{Deserialize, Serialize};

use crate::transform::{MAX_MAGNITUDE, compute_second_moments, project_row};
use crate::tree::Forest;
use crate::{Classifier, Dataset, Error, Shape, Standardiser, parallel};

/// Beyond these sizes the discriminants would cost more than the trees.
const MAX_SHAPE: Shape = Shape { features: 500, classes: 16 };
/// A pair with fewer rows for each feature has no discriminant: it would fit their noise.
const MIN_ROWS_PER_FEATURE: usize = 5;
/// Keeps the scatter matrix positive definite when a standardised feature is constant.
const DIAGONAL_LOADING: f64 = 1e-9;
const ROWS_PER_TASK: usize = 256;

/// Directions in the standardised features.
#[derive(Serialize, Deserialize)]
pub struct Discriminants {
    standardiser: Standardiser,
    axes: Vec<Vec<f64>>,
}

/// Trees that see each row followed by its discriminants.
#[derive(Serialize, Deserialize)]
pub struct ObliqueForest {
    pub discriminants: Discriminants,
    pub forest: Forest,
}

struct ClassStatistics {
    rows: usize,
    mean: Col<f64>,
    covariance: Mat<f64>,
}

impl Discriminants {
    /// Fits the discriminants to the given `rows` of `data`.
    pub fn fit(data: &Dataset, rows: &[u32]) -> Self {
        let (standardiser, shape) = (Standardiser::fit(data), data.shape());
        let is_within_limits = (2..=MAX_SHAPE.features).contains(&shape.features)
            && shape.classes <= MAX_SHAPE.classes
            && rows.len() >= MIN_ROWS_PER_FEATURE * shape.features;
        let class_statistics = |class: usize| {
            let rows = rows.iter().map(|&row| row as usize);
            let rows = rows.filter(|&row| data.labels()[row] == class).map(|row| data.row(row));
            ClassStatistics::from_rows(&rows.collect::<Vec<_>>(), &standardiser)
        };
        let classes = 0..if is_within_limits { shape.classes } else { 0 };
        let statistics: Vec<ClassStatistics> =
            parallel::map(classes, class_statistics).flatten().collect();
        let pairs = (0..statistics.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let axes =
            pairs.filter_map(|(a, b)| statistics[a].compute_discriminant(&statistics[b])).collect();
        Self { standardiser, axes }
    }

    /// Each of `rows` followed by its discriminants.
    pub fn augment_rows(&self, rows: &[f32]) -> Vec<f32> {
        let (input_width, output_width) = (self.standardiser.features(), self.width());
        let mut values = vec![0.0; rows.len() / input_width * output_width];
        let inputs = rows.chunks(ROWS_PER_TASK * input_width);
        let tasks = inputs.zip(values.chunks_mut(ROWS_PER_TASK * output_width));
        parallel::for_each(tasks, |(inputs, outputs)| {
            let mut scratch = Vec::new();
            for (row, out) in inputs.chunks(input_width).zip(outputs.chunks_mut(output_width)) {
                self.augment_row(row, &mut scratch, out);
            }
        });
        values
    }

    fn width(&self) -> usize {
        self.standardiser.features() + self.axes.len()
    }

    fn augment_row(&self, row: &[f32], standardised: &mut Vec<f64>, out: &mut [f32]) {
        standardised.clear();
        standardised.extend(self.standardiser.apply(row));
        let (original, added) = out.split_at_mut(row.len());
        original.copy_from_slice(row);
        for (out, x) in added.iter_mut().zip(project_row(&self.axes, standardised)) {
            *out = x.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) as f32;
        }
    }
}

impl ClassStatistics {
    fn from_rows(rows: &[&[f32]], standardiser: &Standardiser) -> Option<Self> {
        let mut mean = Col::<f64>::zeros(rows.first()?.len());
        for row in rows {
            mean.iter_mut().zip(standardiser.apply(row)).for_each(|(sum, x)| *sum += x);
        }
        mean /= rows.len() as f64;
        let covariance =
            compute_second_moments(rows.iter().copied(), standardiser) - &mean * mean.transpose();
        Some(Self { rows: rows.len(), mean, covariance })
    }

    /// (Σ₁ + Σ₂)⁻¹ (μ₁ − μ₂), with diagonal shrinkage of features / rows against sampling error.
    fn compute_discriminant(&self, other: &Self) -> Option<Vec<f64>> {
        let (features, rows) = (self.mean.nrows(), self.rows + other.rows);
        if rows < MIN_ROWS_PER_FEATURE * features {
            return None;
        }
        let mut scatter = &self.covariance + &other.covariance;
        let shrinkage = features as f64 / rows as f64;
        (0..features)
            .for_each(|i| scatter[(i, i)] += shrinkage * scatter[(i, i)] + DIAGONAL_LOADING);
        let axis = scatter.llt(Side::Lower).ok()?.solve(&self.mean - &other.mean);
        Some(axis.iter().copied().collect())
    }
}

impl ObliqueForest {
    pub fn load(json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        let loaded: Self = serde_json::from_str(json)?;
        let Discriminants { standardiser, axes } = &loaded.discriminants;
        let is_valid = standardiser.is_valid_for(shape.features)
            && axes.iter().all(|a| a.len() == shape.features);
        Error::ensure_valid_model(is_valid, "its discriminants do not match the features")?;
        loaded.forest.validate(Shape { features: shape.features + axes.len(), ..shape })?;
        Ok(Box::new(loaded))
    }
}

impl Classifier for ObliqueForest {
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        self.forest.predict(&self.discriminants.augment_rows(row), probabilities);
    }

    fn predict_batch(
        &self,
        rows: &[f32],
        shape: Shape,
        probabilities: &mut [f32],
    ) -> Result<(), Error> {
        let shape = Shape { features: self.discriminants.width(), ..shape };
        self.forest.predict_batch(&self.discriminants.augment_rows(rows), shape, probabilities)
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}
