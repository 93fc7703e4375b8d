//! Options for opening a recording.

use std::ops::Range;

use crate::Format;

/// Parameters that a file does not state.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    /// The format of a file that has no header or metadata. It overrides the extension.
    pub format: Option<Format>,
    /// The number of antennas in a raw file or a multichannel WAV file. Two real channels of a WAV
    /// or NPY file are I and Q, unless this is 2. Real SigMF channels are I/Q pairs if this is
    /// half their number.
    pub channels: Option<u64>,
    /// The only samples that will be read, if that is not all. A raw stream is then read no
    /// further, and a large SigMF file is not hashed.
    pub window: Option<Range<u64>>,
    /// The name of the samples in an NPZ or MAT file that holds several arrays.
    pub variable: Option<String>,
    /// Whether an array of two axes is `[frames, samples]`, not antennas and samples.
    pub first_axis_is_frames: bool,
}
