use std::io;
use std::path::{Path, PathBuf};

/// The format names, for messages.
pub(crate) const FORMAT_NAMES: &str = "cf32, cf64, ci32, ci16, cu16, ci8, cu8, npy, npz, mat, \
    wav, sdriq, sigmf, and SigMF datatypes such as ci16_be or rf32_le";

/// A file that could not be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {kind}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file, as the caller named it.
    pub path: PathBuf,
    /// What is wrong with it.
    pub kind: ErrorKind,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An I/O operation failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Neither the name nor the contents give the format.
    #[error("the name does not say how the samples are stored; the formats are {FORMAT_NAMES}")]
    UnknownFormat,
    /// No format has this name.
    #[error("unknown format {0:?}; the formats are {FORMAT_NAMES}")]
    BadFormatName(String),
    /// The file holds these arrays, and [`OpenOptions::variable`](crate::OpenOptions::variable)
    /// names none.
    #[error("the file holds several arrays, so the variable must be named: {0}")]
    AmbiguousVariable(String),
    /// There is not one whole sample.
    #[error("the file is empty: it holds no samples")]
    Empty,
    /// The file breaks the rules of its format.
    #[error("not a valid {format} file: {detail}")]
    Malformed {
        /// The format.
        format: &'static str,
        /// The rule that it breaks.
        detail: String,
    },
    /// The file is valid, and holds something other than samples that can be used.
    #[error("{0}")]
    Unsupported(String),
    /// The header declares more bytes than the file holds.
    #[error(
        "the header claims {declared_bytes} bytes of samples, but the file holds {available_bytes}"
    )]
    Truncated {
        /// The bytes that the header declares.
        declared_bytes: u128,
        /// The bytes that follow it.
        available_bytes: u64,
    },
    /// One of the [`limits`](crate::limits) is exceeded.
    #[error("{count} {quantity} are more than the limit of {limit}")]
    TooLarge {
        /// What was counted.
        quantity: &'static str,
        /// The count.
        count: u64,
        /// The maximum.
        limit: u64,
    },
    /// A file that the recording refers to is not there.
    #[error("the {role} file {} is missing", path.display())]
    Missing {
        /// What the file would hold.
        role: &'static str,
        /// Where it was expected.
        path: PathBuf,
    },
    /// A file differs from its recorded SHA-512.
    #[error("the SHA-512 hash of {} is wrong: the file is corrupt or was changed", .0.display())]
    WrongHash(PathBuf),
    /// A NaN, an infinity, or a double beyond the range of single precision.
    #[error("sample {sample} is not finite (NaN or infinity){location}")]
    NotFinite {
        /// The index from 0 within the frame.
        sample: u64,
        /// The antenna and the frame in words, where there are several.
        location: String,
    },
    /// The window or the frame lies outside the recording.
    #[error("there is no {quantity} {index}: the recording holds {count}")]
    OutOfRange {
        /// A sample or a frame.
        quantity: &'static str,
        /// The requested index.
        index: u64,
        /// The number that the recording holds.
        count: u64,
    },
    /// Writing would replace a file that does not belong to the recording.
    /// [`AnnotateOptions::force`](crate::AnnotateOptions::force) permits it.
    #[error("{0}")]
    WouldOverwrite(String),
    /// Files, or a file and an option, contradict each other.
    #[error("{0}")]
    Mismatch(String),
}

impl ErrorKind {
    pub(crate) fn malformed(format: &'static str, detail: impl ToString) -> Self {
        Self::Malformed { format, detail: detail.to_string() }
    }

    pub(crate) fn check_limit(count: u64, limit: u64, quantity: &'static str) -> Result<(), Self> {
        if count > limit { Err(Self::TooLarge { quantity, count, limit }) } else { Ok(()) }
    }

    pub(crate) fn with_path(self, path: &Path) -> Error {
        Error { path: path.to_owned(), kind: self }
    }
}
