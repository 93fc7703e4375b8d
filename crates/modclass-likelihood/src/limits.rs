//! The frame sizes that the classifier accepts.

/// The maximum number of receive antennas in a frame.
pub const MAX_ANTENNAS: usize = 16;
/// The minimum number of symbols in a frame.
pub const MIN_SYMBOLS: usize = 32;
/// The maximum number of symbols in a frame.
pub const MAX_SYMBOLS: usize = 1 << 24;
/// With fewer symbols per stream, the likelihood of a constellation of several amplitudes has many
/// local maxima, and blind separation often fails.
pub(crate) const MIN_SYMBOLS_PER_STREAM: f64 = 48.0;
