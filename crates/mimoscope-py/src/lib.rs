//! `mimoscope._core`: converts between Python and the Rust crates. The package in `python/` is the
//! public interface.

mod arrays;
mod errors;
mod features;
mod identify;
mod model;
mod pilots;
mod receiver;
mod scenario;
mod workers;

#[pyo3::pymodule]
mod _core {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        features::Extractor,
        identify::IdentifyCommand,
        model::{Model, list_backends},
        pilots::Detector,
        scenario::Grid,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line, and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python<'_>, program: PathBuf, arguments: Vec<OsString>) -> u8 {
        py.detach(|| mimoscope::run_as(program, arguments))
    }
}
