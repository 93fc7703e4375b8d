//! `mimoscope identify`, with its answers returned instead of printed.

use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::Context;
use mimo_core::{C32, Frame, FrameView};
use mimo_identify::{Answer, Identifier, ReadError, Source};
use mimoscope::identify::{Args, collect_answers};
use numpy::PyArray1;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::{FrameArray, view_frames};
use crate::errors::to_exception;
use crate::workers::{Caller, Threads, run_cancellable};

/// An answer's JSON, and each stream's symbols.
type SerialisedAnswer = (String, Vec<Vec<C32>>);
/// The same, with arrays.
type ConvertedAnswer<'py> = (String, Vec<Bound<'py, PyArray1<C32>>>);

/// The parsed arguments of `mimoscope identify`.
#[pyclass(frozen, module = "mimoscope._core")]
pub struct IdentifyCommand {
    args: Args,
    identifier: OnceLock<Identifier>,
}

#[pymethods]
impl IdentifyCommand {
    #[new]
    fn new(arguments: Vec<OsString>) -> PyResult<Self> {
        Ok(Self {
            args: Args::parse_from(arguments).map_err(to_exception)?,
            identifier: OnceLock::new(),
        })
    }

    /// The answers for the files that the arguments name.
    fn identify_files<'py>(
        &self,
        py: Python<'py>,
        threads: Threads,
    ) -> PyResult<Vec<ConvertedAnswer<'py>>> {
        let answers = run_cancellable(py, threads, |caller| {
            collect_answers(&self.args, &caller.is_cancelled)?
                .into_iter()
                .map(serialise_answer)
                .collect()
        })?;
        Ok(convert_answers(py, answers))
    }

    /// The answers for `frames`, in place of those files. `is_matrix` says that the one frame's rows
    /// were only assumed to be antennas.
    fn identify_frames<'py>(
        &self,
        frames: FrameArray<'py>,
        is_matrix: bool,
        threads: Threads,
    ) -> PyResult<Vec<ConvertedAnswer<'py>>> {
        let (py, views) = (frames.py(), view_frames(&frames)?);
        let answers: Vec<Vec<SerialisedAnswer>> = run_cancellable(py, threads, |caller| {
            let identifier = self.prepare_identifier()?;
            let identify = |(index, &frame)| {
                let answers = identify_frame(identifier, frame, caller);
                let mut answers = answers.with_context(|| format!("frame {index}"))?;
                if is_matrix {
                    answers = identifier.separate_unrelated_rows(frame, answers)?;
                }
                answers
                    .into_iter()
                    .map(|answer| serialise_answer(set_frame(answer, index)))
                    .collect()
            };
            views.par_iter().enumerate().map(identify).collect()
        })?;
        Ok(convert_answers(py, answers.into_iter().flatten().collect()))
    }
}

impl IdentifyCommand {
    fn prepare_identifier(&self) -> anyhow::Result<&Identifier> {
        if let Some(identifier) = self.identifier.get() {
            return Ok(identifier);
        }
        let identifier = self.args.build_identifier()?;
        Ok(self.identifier.get_or_init(|| identifier))
    }
}

fn identify_frame(
    identifier: &Identifier,
    frame: FrameView<'_>,
    caller: &Caller,
) -> anyhow::Result<Vec<Answer>> {
    caller.check_cancelled()?;
    if identifier.options().is_capture() {
        return Ok(identifier.identify_source(&CancellableSource { frame, caller }, &|_| ())?);
    }
    Ok(identifier.identify(frame)?)
}

fn set_frame(mut answer: Answer, index: usize) -> Answer {
    answer.frame.get_or_insert(index);
    answer
}

/// Runs on a worker, so that other Python threads do not wait for it.
fn serialise_answer(answer: Answer) -> anyhow::Result<SerialisedAnswer> {
    let json = serde_json::to_string(&answer)?;
    Ok((json, answer.streams.into_iter().map(|stream| stream.symbols).collect()))
}

fn convert_answers(py: Python<'_>, answers: Vec<SerialisedAnswer>) -> Vec<ConvertedAnswer<'_>> {
    let to_arrays =
        |streams: Vec<_>| streams.into_iter().map(|row| PyArray1::from_vec(py, row)).collect();
    answers.into_iter().map(|(json, streams)| (json, to_arrays(streams))).collect()
}

struct CancellableSource<'a> {
    frame: FrameView<'a>,
    caller: &'a Caller,
}

impl Source for CancellableSource<'_> {
    fn antennas(&self) -> usize {
        self.frame.antennas()
    }

    fn samples(&self) -> u64 {
        self.frame.samples() as u64
    }

    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError> {
        self.caller.check_cancelled()?;
        self.frame.read(start, out)
    }
}
