//! The size limits of a simulated frame.

/// The maximum number of samples in a frame, over all antennas: 2 GiB.
pub const MAX_FRAME_SAMPLES: usize = 1 << 28;
