//! From Rust's errors to Python's exceptions.

use std::io;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// An `OSError` of the matching subclass if the operating system failed, and else a `ValueError`.
pub fn to_exception(error: impl Into<anyhow::Error>) -> PyErr {
    let error: anyhow::Error = error.into();
    let message = format!("{error:#}");
    match error.chain().find_map(find_io_error).filter(|cause| cause.raw_os_error().is_some()) {
        Some(cause) => io::Error::new(cause.kind(), message).into(),
        None => PyValueError::new_err(message),
    }
}

fn find_io_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a io::Error> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(iq_io::Error { kind: iq_io::ErrorKind::Io(cause), .. }), _) => Some(cause),
        (_, Some(mimo_experiments::Error::Io { cause, .. })) => Some(cause),
        _ => error.downcast_ref(),
    }
}
