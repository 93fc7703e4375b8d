//! A dataset in memory.

use std::sync::atomic::AtomicBool;

use mimo_core::C32;

use super::{DatasetWriter, Format};
use crate::{Error, Grid, ScenarioError};

impl Grid {
    /// The frames, antennas and samples of its dataset.
    ///
    /// # Errors
    /// If its frames differ in shape.
    pub fn dataset_shape(&self) -> Result<[usize; 3], ScenarioError> {
        DatasetWriter::new(self, Format::Npy)?;
        let (antennas, samples) = self.points()[0].shape;
        Ok([self.frames() as usize, antennas, samples])
    }

    /// Fills `samples` as a dataset's `iq.npy`, and returns the text of its `labels.csv`.
    ///
    /// # Errors
    /// As [`dataset_shape`](Self::dataset_shape), and [`Error::Cancelled`] once `is_cancelled` is set.
    ///
    /// # Panics
    /// If `samples` is shorter than that shape.
    pub fn simulate_into(
        &self,
        samples: &mut [C32],
        is_cancelled: &AtomicBool,
    ) -> Result<String, Error> {
        let (writer, mut labels) = (DatasetWriter::new(self, Format::Npy)?, Vec::new());
        self.run(
            |sample| {
                Error::check_cancelled(is_cancelled)?;
                let mut label = Vec::new();
                writer.write_label(&sample, &mut label).expect("writing to memory");
                Ok::<_, Error>((sample.frame.to_frame().into_vec(), label))
            },
            |label, (frame, line)| {
                samples[label.frame as usize * frame.len()..][..frame.len()]
                    .copy_from_slice(&frame);
                labels.extend(line);
            },
        )?;
        Ok(String::from_utf8_lossy(&labels).into_owned())
    }
}
