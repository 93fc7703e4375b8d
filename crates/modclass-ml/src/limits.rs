//! The size limits of a dataset.

pub(crate) const MAX_ROWS: usize = 1 << 28;
pub(crate) const MAX_CLASSES: usize = 1 << 8;
