use serde::{Deserialize, Serialize};

/// How a dataset stores its samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// `iq.npy`: complex64, `[frames, antennas, samples]`.
    #[default]
    Npy,
    /// `iq.sigmf-data` and `iq.sigmf-meta`: a channel per antenna, an annotation per frame.
    Sigmf,
}
