//! The detectors that count antennas from pilots.

use antenna_detect::{Count, Settings};
use anyhow::Context;
use mimo_core::FrameView;
use numpy::PyArray1;
use pilot_sync::{Layout, PilotBook, Pulse, Timing};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::{FrameArray, view_frames};
use crate::errors::to_exception;
use crate::workers::{Threads, run_cancellable};

/// A prepared detector.
#[pyclass(frozen, module = "mimoscope._core")]
pub struct Detector(antenna_detect::Detector);

/// A book's name, or its sequences as one frame.
#[derive(FromPyObject)]
enum Book<'py> {
    Name(String),
    Sequences(FrameArray<'py>),
}

/// The samples per symbol, the roll-off, and the first and last delay in symbols.
#[derive(FromPyObject)]
struct Waveform(f64, f64, f64, f64);

#[pymethods]
impl Detector {
    /// `settings` is the method, the noise variance and the false-alarm probability.
    #[new]
    fn new(
        book: Book<'_>,
        assignment: &str,
        max_tx: Option<usize>,
        settings: (String, Option<f64>, f64),
        waveform: Option<Waveform>,
    ) -> PyResult<Self> {
        let book = match book {
            Book::Name(name) => name.parse(),
            Book::Sequences(array) => PilotBook::new(view_frames(&array)?[0]),
        };
        let (method, noise_var, pfa) = settings;
        let prepare = || {
            let timing = match waveform {
                None => Timing::Synchronous,
                Some(Waveform(samples_per_symbol, rolloff, first, last)) => Timing::Asynchronous {
                    pulse: Pulse::with_rolloff(rolloff)?,
                    samples_per_symbol,
                    delays: first..=last,
                },
            };
            let layout = Layout::new(book?, assignment.parse()?, max_tx)?;
            let settings = Settings { method: method.parse()?, noise_var, pfa };
            anyhow::Ok(antenna_detect::Detector::new(layout, &timing, settings)?)
        };
        prepare().map(Self).map_err(to_exception)
    }

    /// Each frame's count, or −1 where it depends on an unknown noise variance.
    fn count<'py>(
        &self,
        frames: FrameArray<'py>,
        threads: Threads,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let to_number =
            |count: Count| if count.needs_noise_var { -1 } else { count.antennas as i64 };
        let counts = measure_frames(&frames, threads, |frame| self.0.count(frame).map(to_number))?;
        Ok(PyArray1::from_vec(frames.py(), counts))
    }

    /// Each frame's probability of each count from 0 up, frame after frame.
    fn compute_probabilities<'py>(
        &self,
        frames: FrameArray<'py>,
        threads: Threads,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let rows =
            measure_frames(&frames, threads, |frame| Ok(self.0.count(frame)?.probabilities()))?;
        Ok(PyArray1::from_vec(frames.py(), rows.concat()))
    }

    /// Each frame's statistic for several antennas against one.
    fn compute_mimo_statistic<'py>(
        &self,
        frames: FrameArray<'py>,
        threads: Threads,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let statistics = measure_frames(&frames, threads, |frame| self.0.mimo_statistic(frame))?;
        Ok(PyArray1::from_vec(frames.py(), statistics))
    }
}

fn measure_frames<T: Send>(
    frames: &FrameArray<'_>,
    threads: Threads,
    measure: impl Fn(FrameView<'_>) -> Result<T, antenna_detect::Error> + Sync,
) -> PyResult<Vec<T>> {
    let views = view_frames(frames)?;
    run_cancellable(frames.py(), threads, |caller| {
        let measure_frame = |(index, &frame)| {
            caller.check_cancelled()?;
            measure(frame).with_context(|| format!("frame {index}"))
        };
        views.par_iter().enumerate().map(measure_frame).collect()
    })
}
