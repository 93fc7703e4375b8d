//! Accuracy over a grid, with no samples stored.

mod custom;
mod outcome;
mod receiver;
mod report;
mod score;

use std::collections::HashSet;
use std::path::PathBuf;

use mimo_core::Frame;
use mimo_identify::{Identifier, Target};
use modclass_likelihood::MAX_SYMBOLS;

use crate::task_output::{Chunk, TaskOutput};
use crate::{Error, Extensions, Grid, Point, ScenarioError};
use custom::CustomReceiver;
use outcome::Outcome;
use receiver::Receivers;
pub use receiver::{ModelFile, Sweep};
use score::Scores;

pub(crate) struct Sweeper {
    /// What the report calls the receiver.
    name: String,
    /// What it estimates, the main target first.
    targets: Vec<Target>,
    method: SweepMethod,
    model: Option<ModelFile>,
}

enum SweepMethod {
    BuiltIn(Receivers),
    Custom(CustomReceiver),
}

/// The accuracy and confusion tables of the receiver's main target, and of the antenna count.
const TABLES: [[&str; 2]; 2] =
    [["accuracy.csv", "confusion.csv"], ["tx_accuracy.csv", "tx_confusion.csv"]];

/// The payload of the frame that tests a receiver: above every receiver's minimum length.
const MAX_PROBE_SYMBOLS: usize = 1024;

impl Sweeper {
    pub fn new(grid: &Grid, sweep: &Sweep, extensions: &Extensions) -> Result<Self, Error> {
        if let Some(receiver) = &extensions.receiver {
            if *sweep != Sweep::default() {
                let message = "takes the place of a sweep's candidates, model and detector";
                return Err(ScenarioError::invalid_key("receiver", message).into());
            }
            let (name, targets) = (receiver.name().to_owned(), vec![receiver.target()]);
            let method = SweepMethod::Custom(CustomReceiver::new(receiver.clone()));
            return Ok(Self { name, targets, method, model: None });
        }
        let receivers = Receivers::new(grid, sweep, extensions)?;
        // An incompatible frame must fail now, not hours into the run.
        let mut checked = HashSet::new();
        for (index, point) in grid.points().iter().enumerate() {
            if checked.insert((point.shape, receivers.identifier_index(index))) {
                check_compatible(receivers.identifier(index), point)?;
            }
        }
        let (name, targets) = (receivers.name.clone(), receivers.targets.to_vec());
        Ok(Self {
            name,
            targets,
            method: SweepMethod::BuiltIn(receivers),
            model: sweep.model.clone(),
        })
    }
}

/// Checks the point's length against the limit, and the rest by identifying a short frame of zeros,
/// so that no oversized frame is allocated.
fn check_compatible(identifier: &Identifier, point: &Point) -> Result<(), ScenarioError> {
    if point.symbols > MAX_SYMBOLS && !identifier.options().is_capture() {
        let message = format!("must be at most {MAX_SYMBOLS} in a sweep, got {}", point.symbols);
        return Err(ScenarioError::invalid_key("symbols", message));
    }
    let (antennas, samples) = point.link()?.frame_shape(point.symbols.min(MAX_PROBE_SYMBOLS))?;
    identifier.identify(Frame::zeros(antennas, samples).view()).map(drop).map_err(|cause| {
        ScenarioError::IncompatibleConfig { shape: point.shape, cause: Box::new(cause) }
    })
}

impl TaskOutput for Sweeper {
    fn part_names(&self) -> &'static [&'static str] {
        &["outcomes"]
    }

    fn file_names(&self) -> Vec<&'static str> {
        let tables = TABLES[..self.targets.len()].as_flattened().iter().copied();
        tables.chain(["report.html"]).chain(self.model.as_ref().map(|_| ModelFile::NAME)).collect()
    }

    fn bytes_per_frame(&self) -> u64 {
        Outcome::BYTES as u64
    }

    fn encode(&self, chunk: Chunk<'_>, parts: &mut [Vec<u8>]) -> Result<(), Error> {
        match &self.method {
            SweepMethod::BuiltIn(receivers) => chunk.try_for_each(|sample| {
                let answers = receivers.identifier(sample.label.point).identify(sample.frame)?;
                let longest = answers.iter().max_by_key(|answer| answer.length);
                parts[0].extend(Outcome::from_answer(longest).to_bytes());
                Ok(())
            }),
            SweepMethod::Custom(receiver) => {
                let mut frames = Vec::new();
                chunk.try_for_each(|sample| {
                    frames.push(sample.frame.to_frame());
                    Ok(())
                })?;
                receiver.classify(&frames, &mut parts[0])
            }
        }
    }

    fn summarise(&self, grid: &Grid, parts: &[PathBuf]) -> Result<Option<Vec<Vec<u8>>>, Error> {
        let read = |&target: &Target| Scores::read(&parts[0], grid, target);
        let scores: Vec<Scores> = self.targets.iter().map(read).collect::<Result<_, _>>()?;
        let tables =
            scores.iter().flat_map(|s| [s.format_accuracy_csv(grid), s.format_confusion_csv(grid)]);
        let page = report::render_page(grid, &self.name, &scores)?;
        Ok(Some(tables.chain([page]).chain(self.model.clone().map(|model| model.json)).collect()))
    }
}
