//! A user's own impairment of simulated frames.

use std::fmt;

use mimo_core::{C32, Stream};

/// Distorts every simulated frame, after the link and its noise.
pub trait Impairment: Send + Sync {
    /// Its name and settings. A run records it, so that shards of different settings never merge.
    fn name(&self) -> String;

    /// Changes each antenna's samples. Drawing only from `stream` keeps the results independent of
    /// threads and shards.
    fn apply(&self, antennas: &mut [&mut [C32]], stream: &mut Stream);
}

impl fmt::Debug for dyn Impairment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
