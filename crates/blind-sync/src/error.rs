use crate::limits::{MAX_ANTENNAS, MIN_SAMPLES};

/// A [`Source`](crate::Source)'s own error.
pub type ReadError = Box<dyn std::error::Error + Send + Sync>;

/// An invalid capture or setting.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("`{name}` must {requirement}, got {actual}")]
    BadSetting {
        /// The field of [`Settings`](crate::Settings).
        name: &'static str,
        /// The condition that it violates.
        requirement: &'static str,
        /// Its value.
        actual: String,
    },
    /// The capture is shorter than [`MIN_SAMPLES`].
    #[error("too few samples: a capture must have at least {MIN_SAMPLES}, got {0}")]
    TooShort(u64),
    /// The capture has no antenna, or more than [`MAX_ANTENNAS`].
    #[error("a capture must have 1 to {MAX_ANTENNAS} antennas, got {0}")]
    Antennas(usize),
    /// Pushed samples have another number of antennas than their stream.
    #[error("the stream has {expected} antennas, got samples of {actual}")]
    AntennaMismatch {
        /// The stream's number of antennas.
        expected: usize,
        /// That of the samples.
        actual: usize,
    },
    /// The capture holds a NaN or an infinity.
    #[error(transparent)]
    Samples(#[from] mimo_core::Error),
    /// The source failed.
    #[error(transparent)]
    Read(ReadError),
}
