mod fingerprints;

use std::fmt;

use serde::{Deserialize, Serialize};

use self::fingerprints::RowFingerprints;
use crate::dataset::check_finite;
use crate::kernels::{add, normalise};
use crate::transform::Transform;
use crate::{Backend, Classifier, Dataset, Error, Shape, parallel};

/// A backend with the steps before it: standardising if it requires that, and optional PCA.
#[derive(Clone, Copy)]
pub struct Learner<'a> {
    /// The algorithm.
    pub backend: &'a dyn Backend,
    /// How many principal components of the standardised features it sees; all features if `None`.
    pub pca: Option<usize>,
    /// The seed of its random choices, and of the folds when it is cross-validated.
    pub seed: u64,
}

/// A fitted [`Learner`].
pub struct Model {
    pub(crate) header: Header,
    pub(crate) classifier: Box<dyn Classifier>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub backend: String,
    pub features: Vec<String>,
    pub classes: Vec<String>,
    pub transform: Option<Transform>,
    /// Absent from the first files of format version 1, and from cross-validation's models.
    training_rows: Option<RowFingerprints>,
}

impl<'a> Learner<'a> {
    /// `backend` with no PCA and seed 1.
    pub fn new(backend: &'a dyn Backend) -> Self {
        Self { backend, pca: None, seed: 1 }
    }

    /// Fits every step on `data`, and records a fingerprint of each row.
    ///
    /// # Errors
    /// If `data` has one class, `pca` exceeds its rank limit, or the backend fails.
    pub fn fit(&self, data: &Dataset) -> Result<Model, Error> {
        data.check_learnable()?;
        let (model, fingerprints) =
            parallel::join(|| self.fit_unchecked(data), || RowFingerprints::from_dataset(data));
        let mut model = model?;
        model.header.training_rows = Some(fingerprints);
        Ok(model)
    }

    /// Also fits data of one class, as a training fold may be.
    pub(crate) fn fit_unchecked(&self, data: &Dataset) -> Result<Model, Error> {
        let needs_transform = self.pca.is_some() || self.backend.requires_standardisation();
        let transform = needs_transform.then(|| Transform::fit(data, self.pca)).transpose()?;
        let transformed = transform.as_ref().map(|t| data.with_values(t.apply(data.values())));
        let input = transformed.transpose()?;
        let classifier = self.backend.fit(input.as_ref().unwrap_or(data), self.seed)?;
        let header = Header {
            backend: self.backend.name().to_owned(),
            features: data.features().to_vec(),
            classes: data.classes().to_vec(),
            transform,
            training_rows: None,
        };
        Ok(Model { header, classifier })
    }
}

impl Model {
    /// Wraps a `classifier` that was fitted elsewhere, under the name of a `backend`.
    ///
    /// # Errors
    /// [`Error::Empty`] if there are no `features` or no `classes`.
    pub fn from_classifier(
        backend: &str,
        features: Vec<String>,
        classes: Vec<String>,
        classifier: Box<dyn Classifier>,
    ) -> Result<Self, Error> {
        if features.is_empty() || classes.is_empty() {
            return Err(Error::Empty);
        }
        let backend = backend.to_owned();
        let header = Header { backend, features, classes, transform: None, training_rows: None };
        Ok(Self { header, classifier })
    }

    /// The name of the backend that fitted it.
    pub fn backend(&self) -> &str {
        &self.header.backend
    }

    /// The names of the features that it reads.
    pub fn features(&self) -> &[String] {
        &self.header.features
    }

    /// The names of the classes, in the order of the probabilities.
    pub fn classes(&self) -> &[String] {
        &self.header.classes
    }

    /// Whether it was fitted to a row with exactly these values; `None` if its file does not say.
    pub fn has_training_row(&self, row: &[f32]) -> Option<bool> {
        Some(self.header.training_rows.as_ref()?.contains(row))
    }

    /// Each class's probability for each of `rows`, row after row.
    ///
    /// # Errors
    /// If `rows` is empty, ends within a row, or has a non-finite value; or if the backend fails.
    pub fn predict(&self, rows: &[f32]) -> Result<Vec<f32>, Error> {
        const BATCH_ROWS: usize = 256;
        let (features, classes) = (self.features().len(), self.classes().len());
        Error::check_length("values", rows.len().max(1).next_multiple_of(features), rows.len())?;
        check_finite(rows, features)?;
        let mut probabilities = vec![0.0; rows.len() / features * classes];
        let batches = probabilities.chunks_mut(BATCH_ROWS * classes);
        let results =
            parallel::map(batches.zip(rows.chunks(BATCH_ROWS * features)), |(out, rows)| {
                let transformed = self.header.transform.as_ref().map(|t| t.apply(rows));
                let rows = transformed.as_deref().unwrap_or(rows);
                let shape = Shape { features: rows.len() / (out.len() / classes), classes };
                self.classifier.predict_batch(rows, shape, out)?;
                match out.iter().find(|probability| !(0.0..f32::INFINITY).contains(*probability)) {
                    Some(invalid) => Err(Error::backend(format!("{invalid} is not a probability"))),
                    None => Ok(()),
                }
            });
        results.collect::<Result<(), Error>>()?;
        Ok(probabilities)
    }

    /// Each class's probability, averaged over `rows` that describe one object (soft voting).
    ///
    /// # Errors
    /// As [`Self::predict`].
    pub fn predict_mean_probabilities(&self, rows: &[f32]) -> Result<Vec<f32>, Error> {
        let mut sums = vec![0.0; self.classes().len()];
        self.predict(rows)?.chunks_exact(sums.len()).for_each(|row| add(&mut sums, row));
        normalise(&mut sums);
        Ok(sums)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Model").field("backend", &self.backend()))
            .field("classes", &self.classes())
            .finish_non_exhaustive()
    }
}

/// The index of the first largest of `probabilities`.
pub fn most_probable<T: PartialOrd>(probabilities: &[T]) -> usize {
    let select_larger =
        |best: usize, i: usize| if probabilities[i] > probabilities[best] { i } else { best };
    (1..probabilities.len()).fold(0, select_larger)
}
