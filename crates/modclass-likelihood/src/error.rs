use crate::limits::{MAX_ANTENNAS, MAX_SYMBOLS, MIN_SYMBOLS};

/// Invalid input to the classifier.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The list of candidates is empty.
    #[error("no candidate modulations")]
    NoCandidates,
    /// Two candidates share a name.
    #[error("candidate {0} is listed twice")]
    RepeatedCandidate(String),
    /// There is nothing to pool.
    #[error("no frames to classify")]
    NoFrames,
    /// The frame is shorter than [`MIN_SYMBOLS`].
    #[error("too few samples: {0} symbols, and at least {MIN_SYMBOLS} are needed")]
    TooFewSymbols(usize),
    /// The frame is longer than [`MAX_SYMBOLS`].
    #[error("{0} symbols are more than the limit of {MAX_SYMBOLS} per frame")]
    TooManySymbols(usize),
    /// The frame has more than [`MAX_ANTENNAS`].
    #[error("{0} antennas are more than the limit of {MAX_ANTENNAS}")]
    TooManyAntennas(usize),
    /// A channel or noise estimate is invalid, or incompatible with the frame.
    #[error("invalid channel or noise estimate: {0}")]
    InvalidEstimate(String),
    /// A sample is not finite.
    #[error(transparent)]
    Samples(#[from] mimo_core::Error),
}
