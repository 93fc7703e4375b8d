/// An invalid frame, constellation or modulation name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The samples do not fill whole rows.
    #[error("{samples} samples do not divide among {antennas} antennas")]
    Shape {
        /// The number of samples over all antennas.
        samples: usize,
        /// The number of antennas.
        antennas: usize,
    },
    /// An array cannot be borrowed as a frame.
    #[error("the array is not contiguous in row-major order; convert it to a `Frame`")]
    NotContiguous,
    /// A NaN or an infinity.
    #[error("sample {sample} of antenna {antenna} is not finite")]
    NotFinite {
        /// The antenna, from 0.
        antenna: usize,
        /// The sample, from 0.
        sample: usize,
    },
    /// No built-in modulation has this name.
    #[error("unknown modulation {name:?}; choose from {}", expected.join(", "))]
    UnknownModulation {
        /// The name that was given.
        name: String,
        /// The built-in names.
        expected: Vec<&'static str>,
    },
    /// The points do not form a constellation.
    #[error("constellation {name:?} {message}")]
    InvalidPoints {
        /// The constellation's name.
        name: String,
        /// The requirement that is violated, and the actual value.
        message: String,
    },
}
