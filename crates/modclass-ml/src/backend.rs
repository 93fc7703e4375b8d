use std::sync::Arc;

use crate::{Dataset, Error, Parameters, Shape, backends};

/// A learning algorithm. Implement it, with [`Classifier`], to add your own.
pub trait Backend: Send + Sync {
    /// The name under which it is chosen and its models are saved.
    fn name(&self) -> &str;

    /// Whether a [`Learner`](crate::Learner) must standardise its input. False for trees: they are
    /// scale-invariant, and centring a heavy-tailed feature would round its small values together.
    fn requires_standardisation(&self) -> bool {
        true
    }

    /// Every hyperparameter with its value. There are none by default.
    fn parameters(&self) -> Parameters {
        Parameters::new()
    }

    /// The same algorithm with other values, which `parameters` has for every key of
    /// [`parameters`](Self::parameters). Callers use [`Backends::configure`].
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] if a value is invalid.
    fn with_parameters(&self, _parameters: Parameters) -> Result<Arc<dyn Backend>, Error> {
        Err(Error::backend("it has parameters, but does not implement `with_parameters`"))
    }

    /// Fits a classifier to `data`, in which some classes may have no rows.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] if a hyperparameter is invalid; [`Error::Backend`] if the algorithm fails.
    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error>;

    /// Restores what [`Classifier::save`] wrote, and checks that it has this `shape`.
    ///
    /// # Errors
    ///
    /// [`Error::Corrupt`] if `json` is malformed or does not match `shape`.
    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error>;
}

/// A model that a [`Backend`] has fitted. Implement one of the two methods that predict.
pub trait Classifier: Send + Sync {
    /// Writes each class's probability for one `row` of finite values.
    fn predict(&self, _row: &[f32], probabilities: &mut [f32]) {
        probabilities.fill(f32::NAN);
    }

    /// As [`predict`](Self::predict), for one or more `rows` of this `shape`, row after row. A
    /// [`Model`](crate::Model) calls only this, from several threads.
    ///
    /// # Errors
    ///
    /// [`Error::Backend`] if the algorithm fails.
    fn predict_batch(
        &self,
        rows: &[f32],
        shape: Shape,
        probabilities: &mut [f32],
    ) -> Result<(), Error> {
        let outputs = probabilities.chunks_exact_mut(shape.classes);
        rows.chunks_exact(shape.features)
            .zip(outputs)
            .for_each(|(row, out)| self.predict(row, out));
        Ok(())
    }

    /// Its parameters, as JSON.
    ///
    /// # Errors
    ///
    /// [`Error::Backend`] if serialisation fails.
    fn save(&self) -> Result<String, Error>;
}

/// Backends by name. The default holds every built-in one.
#[derive(Clone)]
pub struct Backends(Vec<Arc<dyn Backend>>);

impl Backends {
    /// Adds `backend`, replacing any of the same name.
    pub fn with(mut self, backend: impl Backend + 'static) -> Self {
        self.0.retain(|other| other.name() != backend.name());
        self.0.push(Arc::new(backend));
        self
    }

    /// The backend of this name, in any letter case.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownBackend`] if no backend has this `name`.
    pub fn get(&self, name: &str) -> Result<&dyn Backend, Error> {
        self.find(name).map(Arc::as_ref)
    }

    /// The backend of this name, with these of its hyperparameters changed.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownBackend`], [`Error::UnknownParameter`] or [`Error::Parameter`].
    pub fn configure(&self, name: &str, changes: &Parameters) -> Result<Arc<dyn Backend>, Error> {
        changes.iter().try_fold(self.find(name)?.clone(), |backend, (key, value)| {
            let mut parameters = backend.parameters();
            let Some(entry) = parameters.get_mut(key) else {
                let known = parameters.keys().cloned().collect();
                let backend = backend.name().to_owned();
                return Err(Error::UnknownParameter { backend, name: key.clone(), known });
            };
            let is_list_item = entry.is_array() && !value.is_array();
            *entry = if is_list_item { vec![value.clone()].into() } else { value.clone() };
            backend.with_parameters(parameters)
        })
    }

    fn find(&self, name: &str) -> Result<&Arc<dyn Backend>, Error> {
        self.0.iter().find(|backend| backend.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let available = self.iter().map(|backend| backend.name().to_owned()).collect();
            Error::UnknownBackend { name: name.to_owned(), available }
        })
    }

    /// Each backend.
    pub fn iter(&self) -> impl Iterator<Item = &dyn Backend> {
        self.0.iter().map(Arc::as_ref)
    }
}

impl Default for Backends {
    fn default() -> Self {
        Self(vec![
            Arc::new(backends::Committee::default()),
            Arc::new(backends::AdaBoost::default()),
            Arc::new(backends::C45::default()),
            Arc::new(backends::Mlp::default()),
            Arc::new(backends::Boosted::default()),
            #[cfg(feature = "linfa")]
            Arc::new(backends::Linfa::default()),
            #[cfg(feature = "smartcore")]
            Arc::new(backends::Smartcore::default()),
            #[cfg(feature = "smartcore")]
            Arc::new(backends::NearestNeighbours::default()),
            #[cfg(feature = "smartcore")]
            Arc::new(backends::Svm::default()),
            #[cfg(feature = "smartcore")]
            Arc::new(backends::Logistic::default()),
            #[cfg(feature = "smartcore")]
            Arc::new(backends::NaiveBayes::default()),
            #[cfg(feature = "smartcore")]
            Arc::new(backends::RandomForest::default()),
        ])
    }
}
