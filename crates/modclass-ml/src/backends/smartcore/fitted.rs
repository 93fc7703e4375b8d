//! What the learners that score each class share: input conversion, absent classes, and saving.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smartcore::linalg::basic::matrix::DenseMatrix;

use crate::kernels::softmax;
use crate::{Classifier, Dataset, Error, Shape};

/// A model of two or more classes, all of which had training rows.
pub trait Scorer: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Writes each class's log-probability, up to a constant.
    fn compute_scores(&self, row: &[f32], scores: &mut [f64]);

    /// Whether its arrays have this `shape`.
    fn is_valid_for(&self, shape: Shape) -> bool;
}

/// A dataset whose labels count only the classes that have rows, as smartcore needs.
pub struct TrainingSet<'a> {
    pub data: &'a Dataset,
    pub labels: Vec<usize>,
    pub class_count: usize,
}

impl TrainingSet<'_> {
    /// These `rows`, in double precision.
    pub fn build_matrix(
        &self,
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Result<DenseMatrix<f64>, Error> {
        let row_count = rows.len();
        let values = rows.flat_map(|row| self.data.row(row)).map(|&x| f64::from(x)).collect();
        DenseMatrix::new(row_count, self.data.shape().features, values, false)
            .map_err(Error::backend)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Fitted<S> {
    /// The dataset's index of each class that had rows.
    classes: Vec<usize>,
    /// `None` if there was only one.
    scorer: Option<S>,
}

impl<S: Scorer> Fitted<S> {
    pub fn fit(
        data: &Dataset,
        fit_scorer: impl FnOnce(&TrainingSet<'_>) -> Result<S, Error>,
    ) -> Result<Box<dyn Classifier>, Error> {
        let classes: Vec<usize> =
            (0..data.shape().classes).filter(|class| data.labels().contains(class)).collect();
        let find_index = |label: &usize| classes.partition_point(|class| class < label);
        let labels = data.labels().iter().map(find_index).collect();
        let training = TrainingSet { data, labels, class_count: classes.len() };
        let scorer = (classes.len() > 1).then(|| fit_scorer(&training)).transpose()?;
        Ok(Box::new(Self { classes, scorer }))
    }

    pub fn load(json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        let fitted: Self = serde_json::from_str(json)?;
        let scored = Shape { classes: fitted.classes.len(), ..shape };
        let is_valid = fitted.classes.is_sorted_by(|a, b| a < b)
            && fitted.classes.last().is_some_and(|&class| class < shape.classes)
            && fitted.scorer.iter().all(|scorer| scorer.is_valid_for(scored));
        Error::ensure_valid_model(is_valid, "its arrays do not match the features and classes")?;
        Ok(Box::new(fitted))
    }
}

impl<S: Scorer> Classifier for Fitted<S> {
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        let mut scores = vec![0.0; self.classes.len()];
        if let Some(scorer) = &self.scorer {
            scorer.compute_scores(row, &mut scores);
        }
        let max_score = scores.iter().copied().fold(f64::MIN, f64::max);
        probabilities.fill(f32::MIN);
        for (&class, score) in self.classes.iter().zip(scores) {
            probabilities[class] = (score - max_score) as f32;
        }
        softmax(probabilities);
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}

/// smartcore exposes its trees and support vectors only through serde.
pub fn read_fields<T: DeserializeOwned>(fitted: impl Serialize) -> Result<T, Error> {
    let json = serde_json::to_string(&fitted);
    json.and_then(|json| serde_json::from_str(&json)).map_err(Error::backend)
}

/// Whether `matrix` has a row for each class and a column for each feature.
pub fn has_shape(matrix: &[Vec<f64>], shape: Shape) -> bool {
    matrix.len() == shape.classes && matrix.iter().all(|row| row.len() == shape.features)
}
