//! Fitted classifiers.

use std::path::PathBuf;

use mimo_experiments::{load_model, save_model};
use mimo_identify::{FeatureConfig, Target};
use modclass_ml::{Backends, Dataset, Learner, Parameters};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::errors::to_exception;
use crate::workers::{Threads, run_abandonable, run_cancellable};

/// Rows that are predicted between checks for Ctrl-C.
const ROWS_PER_BATCH: usize = 4096;

/// A fitted model. It is pickled as the text of its file.
#[pyclass(frozen, module = "mimoscope._core")]
pub struct Model(mimo_identify::Model);

/// The arguments of [`Model::fit`] that describe the learner.
#[derive(FromPyObject)]
struct LearnerOptions(String, String, Option<usize>, u64);

#[pymethods]
impl Model {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let model = mimo_identify::Model::from_json(json.as_bytes(), &Backends::default());
        model.map(Self).map_err(to_exception)
    }

    /// Fits row-major `values`. `learner` is the backend, its parameters as JSON, the number of
    /// principal components and the seed.
    #[staticmethod]
    fn fit(
        values: PyReadonlyArray1<'_, f32>,
        labels: PyReadonlyArray1<'_, usize>,
        features: Vec<String>,
        classes: Vec<String>,
        learner: LearnerOptions,
        threads: Threads,
    ) -> PyResult<Self> {
        let data =
            Dataset::new(features, classes, values.as_slice()?.into(), labels.as_slice()?.into());
        let model = run_abandonable(values.py(), threads, move || {
            let (LearnerOptions(backend, parameters, pca, seed), data) = (learner, data?);
            let parameters: Parameters = serde_json::from_str(&parameters)?;
            let backend = Backends::default().configure(&backend, &parameters)?;
            let are_counts = data.classes().iter().all(|class| class.parse::<u8>().is_ok());
            let target = if are_counts { Target::TxAntennas } else { Target::Modulation };
            let feature_config = FeatureConfig::from_column_names(data.features(), target);
            let learner = Learner { backend: &*backend, pca, seed };
            Ok(mimo_identify::Model::train(&learner, &data, feature_config.as_ref())?)
        });
        model.map(Self)
    }

    /// Reads a model file.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        load_model(&path, &Backends::default()).map(Self).map_err(to_exception)
    }

    /// Writes a model file, under the command's rule for existing files.
    fn save(&self, path: PathBuf, force: bool) -> PyResult<()> {
        mimoscope::check_model_output(&path, force).map_err(to_exception)?;
        save_model(&self.0, &path).map_err(to_exception)
    }

    /// The name of the backend that fitted it.
    #[getter]
    fn backend(&self) -> &str {
        self.0.classifier().backend()
    }

    /// The names of its features.
    #[getter]
    fn features(&self) -> Vec<String> {
        self.0.classifier().features().to_vec()
    }

    /// The names of its classes.
    #[getter]
    fn classes(&self) -> Vec<String> {
        self.0.classifier().classes().to_vec()
    }

    /// Each class's probability for each row of row-major `values`.
    fn predict<'py>(
        &self,
        values: PyReadonlyArray1<'py, f32>,
        threads: Threads,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (classifier, rows) = (self.0.classifier(), values.as_slice()?);
        let probabilities = run_cancellable(values.py(), threads, |caller| {
            let mut probabilities = Vec::new();
            for batch in rows.chunks(ROWS_PER_BATCH * classifier.features().len()) {
                caller.check_cancelled()?;
                probabilities.extend(classifier.predict(batch)?);
            }
            Ok(probabilities)
        })?;
        Ok(PyArray1::from_vec(values.py(), probabilities))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (String,))> {
        Ok((py.get_type::<Self>(), (self.0.to_json().map_err(to_exception)?,)))
    }
}

/// Each backend's name and default parameters, as JSON.
#[pyfunction]
pub fn list_backends() -> String {
    let backends = Backends::default();
    let entries = backends.iter().map(|backend| (backend.name(), backend.parameters()));
    serde_json::Value::from_iter(entries).to_string()
}
