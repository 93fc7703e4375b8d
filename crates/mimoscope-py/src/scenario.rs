//! Simulating and sweeping a scenario.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use mimo_core::C32;
use mimo_experiments::{Extensions, Job, ModelFile, Overwrite, Run, Scenario, Sweep, Task};
use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use crate::errors::to_exception;
use crate::receiver::PythonReceiver;
use crate::workers::{Threads, run_cancellable};

/// A checked scenario.
#[pyclass(frozen, module = "mimoscope._core")]
pub struct Grid(mimo_experiments::Grid);

/// A receiver's name, its target and its function.
#[derive(FromPyObject)]
struct ReceiverArguments(String, String, Py<PyAny>);

#[pymethods]
impl Grid {
    /// From a scenario as JSON.
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let table: serde_json::Map<_, _> = serde_json::from_str(json).map_err(to_exception)?;
        Self::from_scenario(&table.try_into().map_err(to_exception)?)
    }

    /// Reads a scenario file.
    #[staticmethod]
    fn read(path: PathBuf) -> PyResult<Self> {
        Self::from_scenario(&Scenario::read(&path).map_err(to_exception)?)
    }

    /// The frames, antennas and samples of its dataset.
    #[getter]
    fn shape(&self) -> PyResult<[usize; 3]> {
        self.0.dataset_shape().map_err(to_exception)
    }

    /// Fills `samples`, which has as many elements as `shape`, and returns the labels as CSV.
    fn simulate(
        &self,
        mut samples: PyReadwriteArray1<'_, C32>,
        threads: Threads,
    ) -> PyResult<String> {
        let (py, samples) = (samples.py(), samples.as_slice_mut()?);
        run_cancellable(py, threads, |caller| {
            Ok(self.0.simulate_into(samples, &caller.is_cancelled)?)
        })
    }

    /// Writes a sweep to `directory`. `options` has the fields of [`Sweep`] as JSON.
    fn sweep(
        &self,
        py: Python<'_>,
        directory: PathBuf,
        options: &str,
        model: Option<PathBuf>,
        receiver: Option<ReceiverArguments>,
        threads: Threads,
    ) -> PyResult<()> {
        // Workers block while a receiver runs, so it must find the shared pool free.
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        run_cancellable(py, threads, |caller| {
            let model = model.as_deref().map(ModelFile::read).transpose()?;
            let task = Task::Sweep(Sweep { model, ..serde_json::from_str(options)? });
            let mut extensions = Extensions::default();
            if let Some(ReceiverArguments(name, target, function)) = receiver {
                let (target, callbacks) =
                    (target.parse().context("`target`")?, caller.callbacks.clone());
                let receiver =
                    PythonReceiver { name, target, function: function.into(), callbacks };
                extensions.receiver = Some(Arc::new(receiver));
            }
            let job = Job { scenario: self.0.scenario().clone(), task };
            Run::start_with_extensions(&directory, &job, None, Overwrite::default(), &extensions)?
                .with_cancellation(caller.is_cancelled.clone())
                .complete(|_| ())?;
            Ok(())
        })
    }
}

impl Grid {
    fn from_scenario(scenario: &Scenario) -> PyResult<Self> {
        mimo_experiments::Grid::new(scenario).map(Self).map_err(to_exception)
    }
}
