//! From each frame's outcome to the tables of a sweep.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use mimo_identify::Target;

use super::outcome::{Class, Outcome, format_class};
use crate::error::{Error, WithPath};
use crate::{Grid, Point, Proportion};

/// One target's results at each point of the grid.
pub(super) struct Scores {
    pub target: Target,
    pub points: Vec<ConfusionCounts>,
}

#[derive(Clone, Default)]
pub(super) struct ConfusionCounts {
    /// Frames by true class and predicted class.
    pub confusion: BTreeMap<(Class, Class), u64>,
    /// Among the frames whose verdict accepts the answer, those that are correct.
    identified: Proportion,
}

impl Scores {
    pub fn read(path: &Path, grid: &Grid, target: Target) -> Result<Self, Error> {
        let mut outcomes = BufReader::new(File::open(path).with_path(path)?);
        let mut points = vec![ConfusionCounts::default(); grid.points().len()];
        for label in grid.labels() {
            let mut bytes = [0; Outcome::BYTES];
            outcomes.read_exact(&mut bytes).with_path(path)?;
            let outcome = Outcome::from_bytes(bytes);
            let actual = Outcome::from_truth(label.name, label.tx_antennas).class(target);
            let (counts, predicted) = (&mut points[label.point], outcome.class(target));
            *counts.confusion.entry((actual, predicted)).or_default() += 1;
            if outcome.is_decided(target) {
                counts.identified.record(actual == predicted);
            }
        }
        Ok(Self { target, points })
    }

    /// A row per grid point.
    pub fn format_accuracy_csv(&self, grid: &Grid) -> Vec<u8> {
        let columns = "frames,correct,accuracy,ci_low,ci_high,identified,identified_correct";
        self.format_csv(grid, columns, |counts| {
            let (accuracy, identified) = (counts.accuracy(), counts.identified);
            let estimate = accuracy.estimate();
            vec![format!(
                "{},{},{:.6},{:.6},{:.6},{},{}",
                accuracy.trials,
                accuracy.hits,
                estimate.value,
                estimate.low,
                estimate.high,
                identified.trials,
                identified.hits
            )]
        })
    }

    /// A row per grid point and pair of classes that occurred.
    pub fn format_confusion_csv(&self, grid: &Grid) -> Vec<u8> {
        let name = |class| format_class(self.target, class);
        self.format_csv(grid, "actual,predicted,count", |counts| {
            let row = |(&(actual, predicted), count)| {
                format!("{},{},{count}", name(actual), name(predicted))
            };
            counts.confusion.iter().map(row).collect()
        })
    }

    /// No field needs quoting: each is a number, or a name that has been checked.
    fn format_csv(
        &self,
        grid: &Grid,
        columns: &str,
        rows: impl Fn(&ConfusionCounts) -> Vec<String>,
    ) -> Vec<u8> {
        let mut text = format!("{},{columns}\n", list_coordinate_names(grid).join(","));
        for (point, counts) in grid.points().iter().zip(&self.points) {
            let coordinates = format_coordinates(point).join(",");
            text.extend(rows(counts).iter().map(|row| format!("{coordinates},{row}\n")));
        }
        text.into_bytes()
    }
}

impl ConfusionCounts {
    pub fn accuracy(&self) -> Proportion {
        self.accuracy_among(|_| true)
    }

    /// The accuracy over the frames whose true class satisfies `is_selected`.
    pub fn accuracy_among(&self, is_selected: impl Fn(Class) -> bool) -> Proportion {
        let mut total = Proportion::default();
        for (&(actual, predicted), &count) in
            self.confusion.iter().filter(|((c, _), _)| is_selected(*c))
        {
            total.trials += count;
            total.hits += if actual == predicted { count } else { 0 };
        }
        total
    }

    pub fn add(&mut self, other: &Self) {
        for (&classes, count) in &other.confusion {
            *self.confusion.entry(classes).or_default() += count;
        }
    }
}

/// The names of the keys in which the grid's points differ, `snr_db` last.
pub(super) fn list_coordinate_names(grid: &Grid) -> Vec<String> {
    grid.varied().iter().cloned().chain(["snr_db".to_owned()]).collect()
}

pub(super) fn format_coordinates(point: &Point) -> Vec<String> {
    point.settings.iter().cloned().chain([point.snr_db.to_string()]).collect()
}
