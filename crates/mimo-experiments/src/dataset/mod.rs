//! Directories of labelled frames.

mod format;
mod labels;
mod memory;
mod oversampling;
mod write;

use std::path::{Path, PathBuf};

use iq_io::{OpenOptions, Recording};
use mimo_core::{Frame, FrameView};

pub use self::format::Format;
use crate::error::Error;
use crate::manifest::{PLAN_FILE, WORK_DIRECTORY};
use crate::{Grid, Manifest, Plan, Scenario, Task};
pub use labels::FrameLabel;
pub use oversampling::ensure_symbol_rate;
pub(crate) use write::DatasetWriter;

const LABELS: &str = "labels.csv";

/// A dataset directory, open for reading. The samples stay on the disk.
///
/// A user's directory needs no manifest: `iq.npy` and `labels.csv` are enough.
pub struct Dataset {
    recording: Recording,
    labels_path: PathBuf,
    labels: Vec<FrameLabel>,
    scenario: Option<Scenario>,
    sps: Option<f64>,
}

impl Dataset {
    /// The names of the files that a dataset directory may contain.
    pub const FILE_NAMES: [&str; 5] =
        ["iq.npy", "iq.sigmf-data", "iq.sigmf-meta", LABELS, Manifest::FILE];

    /// Opens a directory, and checks every file against the manifest's hashes.
    ///
    /// # Errors
    /// If the directory is unfinished or a sweep's, or a file is missing or corrupt.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let (format, scenario) = if dir.join(Manifest::FILE).exists() {
            let manifest = Manifest::read(&dir.join(Manifest::FILE))?;
            let Task::Dataset { format } = manifest.job.task else {
                return Err(Error::invalid_directory(dir, "holds a sweep, which has no samples"));
            };
            manifest.verify(dir)?;
            (format, Some(manifest.job.scenario))
        } else {
            if dir.join(WORK_DIRECTORY).join(PLAN_FILE).exists() {
                let message = "is unfinished; run its command again, or merge its shards";
                return Err(Error::invalid_directory(dir, message));
            }
            (Format::Npy, None)
        };
        let samples = dir.join(if format == Format::Npy { "iq.npy" } else { "iq.sigmf-meta" });
        let options = OpenOptions { first_axis_is_frames: true, ..OpenOptions::default() };
        let (recording, labels_path) = (options.open(samples)?, dir.join(LABELS));
        let labels = labels::read_labels(&labels_path, recording.frames())?;
        let grid = scenario.as_ref().map(Grid::new).transpose()?;
        let sps = grid.and_then(|grid| {
            let sps = grid.points()[0].sps();
            grid.check_sps(sps).is_ok().then_some(sps)
        });
        Ok(Self { recording, labels_path, labels, scenario, sps })
    }

    /// States the frames' samples per symbol, which a dataset without a manifest does not record.
    ///
    /// # Errors
    /// If `sps` is below 1, or contradicts the manifest.
    pub fn with_sps(self, sps: f64) -> Result<Self, Error> {
        if !(1.0..f64::INFINITY).contains(&sps) {
            return Err(Error::Training(format!("`sps` must be at least 1, got {sps}")));
        }
        if let Some(scenario) = &self.scenario {
            Grid::new(scenario)?.check_sps(sps)?;
        }
        Ok(Self { sps: Some(sps), ..self })
    }

    /// The frames' samples per symbol, if known.
    pub fn sps(&self) -> Option<f64> {
        self.sps
    }

    /// Returns an error if the frames are clearly oversampled.
    pub(crate) fn ensure_symbol_rate(&self) -> Result<(), Error> {
        oversampling::check_recording(&self.recording)
    }

    /// Each frame's label.
    pub fn labels(&self) -> &[FrameLabel] {
        &self.labels
    }

    /// Each frame's cell in any column of `labels.csv`.
    pub(crate) fn read_column(&self, name: &str) -> Result<Vec<String>, Error> {
        labels::read_column(&self.labels_path, self.labels.len(), name)
    }

    /// The scenario that made the dataset, with every default filled in, if it has a manifest.
    pub fn scenario(&self) -> Option<&Scenario> {
        self.scenario.as_ref()
    }

    /// A frame's antennas and samples.
    pub fn shape(&self) -> (usize, usize) {
        (self.recording.antennas(), self.recording.samples() as usize)
    }

    /// Reads and measures every frame on rayon's threads, and collects the results in order, each
    /// with its frame's index.
    ///
    /// # Errors
    /// The first read error or error of `measure`, in frame order.
    pub fn run<T: Send, E: From<Error> + Send>(
        &self,
        measure: impl Fn(FrameView<'_>) -> Result<T, E> + Sync,
        mut collect: impl FnMut(usize, T) + Send,
    ) -> Result<(), E> {
        let (antennas, samples) = self.shape();
        Plan::new(0, 1, self.labels.len() as u64).sized_for(antennas * samples).run(
            |frame: &mut Frame, trial| {
                let index = trial.index as usize;
                self.recording.read_into(index, 0..samples as u64, frame).map_err(Error::from)?;
                Ok((index, measure(frame.view())?))
            },
            |_, (index, result)| collect(index, result),
        )
    }
}
