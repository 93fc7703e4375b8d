//! A Python function as a sweep's receiver.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use mimo_core::{C32, FrameView};
use mimo_identify::{
    ExtensionError, Receiver, Target, find_modulation_index, list_modulation_names,
};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::workers::Callback;

/// The class of any name that is not a built-in modulation.
const OTHER: &str = "other";
/// The highest count that a sweep's tables distinguish.
const MAX_COUNT: usize = 253;

/// Workers pass it their frames, and the thread that started the sweep calls the function.
pub struct PythonReceiver {
    pub name: String,
    pub target: Target,
    /// Returns a name, a count in decimal or `None` for each frame of an array.
    pub function: Arc<Py<PyAny>>,
    pub callbacks: Sender<Callback>,
}

impl Receiver for PythonReceiver {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Target {
        self.target
    }

    fn classes(&self) -> Vec<String> {
        let known: Vec<String> = match self.target {
            Target::Modulation => list_modulation_names().map(String::from).collect(),
            Target::TxAntennas => (0..=MAX_COUNT).map(|count| count.to_string()).collect(),
        };
        [known, vec![OTHER.into()]].concat()
    }

    fn classify(&self, frames: &[FrameView<'_>]) -> Result<Vec<f32>, ExtensionError> {
        let shape = [frames.len(), frames[0].antennas(), frames[0].samples()];
        let samples: Vec<C32> =
            frames.iter().flat_map(|frame| frame.rows()).flatten().copied().collect();
        let (function, (reply, answers)) = (self.function.clone(), mpsc::channel());
        let call = move |py: Python<'_>| {
            let names = function.call1(py, (PyArray1::from_vec(py, samples).reshape(shape)?,))?;
            reply.send(names.extract::<Vec<Option<String>>>(py)?).ok();
            Ok(())
        };
        // If the function raises, the channels close and the caller raises that exception.
        self.callbacks.send(Box::new(call)).map_err(|_| "cancelled")?;
        let class_count = self.classes().len();
        let find_class = |name: String| match self.target {
            Target::Modulation => find_modulation_index(&name),
            Target::TxAntennas => name.parse().ok().filter(|&count| count <= MAX_COUNT),
        };
        let encode_one_hot = |name: Option<String>| {
            let index = name.map(|name| find_class(name).unwrap_or(class_count - 1));
            (0..class_count).map(move |class| f32::from(Some(class) == index))
        };
        Ok(answers.recv()?.into_iter().flat_map(encode_one_hot).collect())
    }
}
