//! Features of frames.

use anyhow::Context;
use mimo_core::Modulation;
use mimo_experiments::ensure_symbol_rate;
use mimo_identify::FeatureConfig;
use numpy::PyArray1;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::{FrameArray, view_frames};
use crate::errors::to_exception;
use crate::workers::{Threads, run_cancellable};

/// A prepared set of features.
#[pyclass(frozen, module = "mimoscope._core")]
pub struct Extractor(mimo_identify::Extractor);

#[pymethods]
impl Extractor {
    #[new]
    fn new(
        features: &str,
        modulations: Option<Vec<String>>,
        scale_dependent: bool,
        phase_dependent: bool,
    ) -> PyResult<Self> {
        let parse_all = |names: Vec<String>| names.iter().map(|name| name.parse()).collect();
        let candidates: Vec<Modulation> =
            modulations.map_or(Ok(Modulation::PAPER.into()), parse_all).map_err(to_exception)?;
        let features = features.parse().context("`features`").map_err(to_exception)?;
        let default = FeatureConfig::new(features, &candidates);
        let scale_dependent = scale_dependent || default.scale_dependent;
        let feature_config = FeatureConfig { scale_dependent, phase_dependent, ..default };
        mimo_identify::Extractor::new(&feature_config).map(Self).map_err(to_exception)
    }

    /// The columns' names.
    #[getter]
    fn names(&self) -> Vec<String> {
        self.0.names().to_vec()
    }

    /// The rows of all `frames`, one after another.
    fn extract<'py>(
        &self,
        frames: FrameArray<'py>,
        sps: Option<f64>,
        threads: Threads,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let views = view_frames(&frames)?;
        let rows: Vec<Vec<f32>> = run_cancellable(frames.py(), threads, |caller| {
            if sps.is_none() {
                ensure_symbol_rate(&views).context("`sps` must be given")?;
            }
            let extract = |(index, &frame)| {
                caller.check_cancelled()?;
                match sps.filter(|&sps| sps != 1.0) {
                    Some(sps) => self.0.extract_oversampled(frame, sps),
                    None => self.0.extract_features(frame),
                }
                .with_context(|| format!("frame {index}"))
            };
            views.par_iter().enumerate().map(extract).collect()
        })?;
        Ok(PyArray1::from_vec(frames.py(), rows.concat()))
    }
}
