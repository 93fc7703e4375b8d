//! The interface between a run and the dataset or sweep that it writes.

use std::path::PathBuf;

use crate::grid::Scratch;
use crate::{Error, Grid, Sample};

/// Consecutive frames of a grid, which are simulated as they are visited.
pub(crate) struct Chunk<'a> {
    pub grid: &'a Grid,
    pub index: u64,
    pub scratch: &'a mut Scratch,
}

impl Chunk<'_> {
    pub fn try_for_each(
        self,
        mut visit: impl FnMut(Sample<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let plan = self.grid.plan();
        let mut trials = plan.iter_trials(self.index);
        trials.try_for_each(|mut trial| visit(self.grid.simulate(&mut trial, self.scratch)))
    }
}

/// Encodes frames as the files of a [`Task`](crate::Task).
pub(crate) trait TaskOutput: Send + Sync {
    /// The files that grow frame by frame.
    fn part_names(&self) -> &'static [&'static str];

    /// The files of the finished directory, besides the manifest.
    fn file_names(&self) -> Vec<&'static str> {
        self.part_names().to_vec()
    }

    /// A lower bound on the bytes that a frame adds to the parts.
    fn bytes_per_frame(&self) -> u64;

    /// Appends each frame to each part; a run's first frame adds the headers, and its last any trailer.
    fn encode(&self, chunk: Chunk<'_>, parts: &mut [Vec<u8>]) -> Result<(), Error>;

    /// The contents of the files, computed from the merged parts; `None` if the parts are the files.
    fn summarise(&self, _grid: &Grid, _parts: &[PathBuf]) -> Result<Option<Vec<Vec<u8>>>, Error> {
        Ok(None)
    }
}
