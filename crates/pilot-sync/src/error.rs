use crate::limits::{MAX_LENGTH, MAX_SEQUENCES};

/// An invalid pilot codebook, pulse or frame.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text names no pilot book.
    #[error("unknown pilot book {0:?}; expected hadamard:L or dft:L, with L the number of pilots")]
    UnknownBook(String),
    /// The book is empty or too large.
    #[error(
        "a pilot book must have 1 to {MAX_SEQUENCES} sequences of 1 to {MAX_LENGTH} symbols, got {sequences} of {length}"
    )]
    BookSize {
        /// The number of sequences.
        sequences: usize,
        /// The symbols in each.
        length: usize,
    },
    /// Neither Sylvester's nor Paley's constructions give this order.
    #[error(
        "no Hadamard matrix of order {0} can be constructed; use 1, 2 or a multiple of 4 such as 8, 12 or 16, or dft:{0}"
    )]
    NoHadamard(usize),
    /// There are more sequences than symbols.
    #[error(
        "{sequences} pilot sequences of length {length} are linearly dependent; the shape must be [sequences, length]"
    )]
    TooManySequences {
        /// The number of sequences.
        sequences: usize,
        /// The symbols in each.
        length: usize,
    },
    /// A sequence, counted from 0, is zero or a combination of earlier ones.
    #[error("pilot sequence {0} (from 0) is zero or linearly dependent on the rows before it")]
    DependentSequence(usize),
    /// A pilot is a NaN or an infinity.
    #[error("symbol {symbol} of pilot sequence {sequence} is not finite")]
    PilotNotFinite {
        /// The sequence, from 0.
        sequence: usize,
        /// The symbol, from 0.
        symbol: usize,
    },
    /// A pulse or a filter has an invalid parameter.
    #[error(transparent)]
    Pulse(#[from] mimo_dsp::Error),
    /// A sequence was requested twice, or lies beyond the book's end.
    #[error("pilot sequence {0} (from 0) is repeated or beyond the end of the book")]
    NoSuchSequence(usize),
    /// The text names no assignment.
    #[error("unknown assignment {0:?}; choose from any, first, separate")]
    UnknownAssignment(String),
    /// The book has too few sequences for this many antennas.
    #[error(
        "`max_tx` must be from 1 to {max} with {sequences} pilot sequences and this assignment, got {requested}"
    )]
    MaxTx {
        /// The requested number.
        requested: usize,
        /// The maximum that the book allows.
        max: usize,
        /// The sequences in the book.
        sequences: usize,
    },
    /// The range of delays is negative, reversed or too wide.
    #[error(
        "`delays` must be an ascending range of a few symbols from 0 or more, got {first} to {last}"
    )]
    Delays {
        /// The minimum delay.
        first: f64,
        /// The maximum delay.
        last: f64,
    },
    /// The frame ends before the pilots do.
    #[error(
        "the pilots are longer than the frame: they need {required} samples, and it has {samples}"
    )]
    TooShort {
        /// The samples on each antenna.
        samples: usize,
        /// The samples that the pilots occupy.
        required: usize,
    },
    /// A channel does not match the sequences.
    #[error("a channel of {columns} columns does not match {sequences} pilot sequences")]
    ChannelShape {
        /// The channel's columns.
        columns: usize,
        /// The number of sequences.
        sequences: usize,
    },
    /// The samples themselves are unusable.
    #[error(transparent)]
    Frame(#[from] mimo_core::Error),
}
