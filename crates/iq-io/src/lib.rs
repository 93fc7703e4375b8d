#![doc = include_str!("../README.md")]

mod atomic;
mod blob;
mod datatype;
mod directory;
mod error;
mod filename;
mod format;
mod json;
mod kernel;
pub mod limits;
mod mat;
mod npy;
mod npz;
mod open;
mod options;
mod raw;
mod raw_stream;
mod recording;
mod sdriq;
mod segment;
mod sigmf;
mod store;
mod variables;
mod wav;

pub use atomic::AtomicFile;
pub use datatype::Datatype;
pub use error::{Error, ErrorKind};
pub use format::Format;
pub use mimo_core::{C32, Frame, FrameView};
pub use npy::{NpyWriter, is_original_npy, read_matrix};
pub use options::OpenOptions;
pub use raw_stream::RawStream;
pub use recording::Recording;
pub use segment::Tuning;
pub use sigmf::{AnnotateOptions, Annotation, Annotator, Description, SigmfWriter};
