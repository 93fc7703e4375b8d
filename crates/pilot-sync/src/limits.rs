//! The limits on a pilot codebook.

pub(crate) const MAX_SEQUENCES: usize = 512;
pub(crate) const MAX_LENGTH: usize = 4096;
