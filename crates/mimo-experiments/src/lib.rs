#![doc = include_str!("../README.md")]

mod axes;
mod block_writer;
mod calibration;
mod dataset;
mod error;
mod files;
mod grid;
mod holdout;
mod link_cache;
mod manifest;
mod overwrite;
mod plan;
mod plot;
mod run;
mod scenario;
mod statistics;
mod sweep;
mod table;
mod task_output;
mod training;

pub use calibration::Calibration;
pub use dataset::{Dataset, Format, FrameLabel};
pub use error::{Error, ScenarioError};
pub use files::Digest;
pub use grid::{Grid, Label, Point, Sample};
pub use holdout::exclude_training_frames;
pub use manifest::{FORMAT_VERSION, Job, Manifest, Task};
pub use overwrite::Overwrite;
pub use plan::{Plan, Trial};
pub use plot::{Bars, Plot, PlotError, Series};
pub use run::{Run, Slurm, Submission};
pub use scenario::Scenario;
pub use statistics::{Estimate, Proportion};
pub use sweep::{ModelFile, Sweep};
pub use table::{Table, TableFormat};
pub use training::{Frames, build_default_learner, load_model, save_model};
