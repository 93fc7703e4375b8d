//! The results of `evaluate` as text, JSON and a plot.

use std::io::{self, Write};

use mimo_experiments::{Bars, Estimate, LabelColumn, Plot, Proportion, Series};
use modclass_ml::{Evaluation, Parameters};
use serde_json::{Value, json};

use crate::output::{OutputFile, PLOT_MARKER};
use crate::terminal::write_stdout_line;

/// The length in characters of a bar at 100%.
const BAR_WIDTH: f64 = 40.0;
const ACCURACY_LABEL: &str = "Correct (%)";

/// One backend's result.
pub struct Score {
    pub backend: String,
    /// `None` where nothing was fitted.
    pub parameters: Option<Parameters>,
    pub classes: Vec<String>,
    pub evaluation: Evaluation,
    pub excluded_frames: usize,
    /// The result for each value of the `--by` column that has rows.
    pub subsets: Vec<(String, Evaluation)>,
}

impl Score {
    pub fn new(backend: &str, classes: &[String], evaluation: Evaluation) -> Self {
        let (backend, classes) = (backend.to_owned(), classes.to_vec());
        Self {
            backend,
            parameters: None,
            classes,
            evaluation,
            excluded_frames: 0,
            subsets: Vec::new(),
        }
    }

    /// Divides the rows by their values in `column`, which `get_index` indexes by row.
    pub fn split(self, column: Option<&LabelColumn>, get_index: &dyn Fn(usize) -> usize) -> Self {
        let Some(column) = column else { return self };
        let parts =
            self.evaluation.split(column.values().len(), |row| column.indices()[get_index(row)]);
        let subsets = column.values().iter().cloned().zip(parts);
        Self { subsets: subsets.filter(|(_, part)| part.confusion.total() > 0).collect(), ..self }
    }

    pub fn print_text(&self, column: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        writeln!(out, "{}: {}\n", self.backend, self.evaluation.summary(&self.classes))?;
        if self.subsets.is_empty() {
            return Ok(());
        }
        let width = self.subsets.iter().map(|(value, _)| value.chars().count());
        let width = width.fold(column.len(), usize::max);
        writeln!(out, "  {column:>width$}  {:>8}  correct", "frames")?;
        for (value, part) in &self.subsets {
            let (value, accuracy) = (value.replace(char::is_control, " "), part.voted.accuracy());
            let bar = "#".repeat((BAR_WIDTH * accuracy).round() as usize);
            let frames = part.voted.total();
            writeln!(out, "  {value:>width$}  {frames:8}  {:6.1}%  {bar}", 100.0 * accuracy)?;
        }
        writeln!(out)
    }

    /// One line, or one for each value of `column`.
    pub fn print_json(&self, column: &str) -> io::Result<()> {
        if self.subsets.is_empty() {
            return write_stdout_line(self.to_json(&self.evaluation, Value::Null));
        }
        self.subsets.iter().try_for_each(|(value, part)| {
            let value = value.parse().map_or_else(|_| value.as_str().into(), Value::Number);
            write_stdout_line(self.to_json(part, json!({ column: value })))
        })
    }

    fn to_json(&self, evaluation: &Evaluation, subset: Value) -> Value {
        let Evaluation { confusion, voted, .. } = evaluation;
        json!({
            "backend": self.backend,
            "parameters": self.parameters,
            "by": subset,
            "accuracy": confusion.accuracy(),
            "voted_accuracy": voted.accuracy(),
            "rows": confusion.total(),
            "excluded_frames": self.excluded_frames,
            "fit_seconds": self.parameters.as_ref().map(|_| self.evaluation.fit_seconds),
            "classes": self.classes,
            "confusion": confusion,
            "per_class": confusion.per_class(),
            "average": confusion.average(),
        })
    }

    /// Each value's accuracy over frames, which unlike their rows are independent.
    fn list_accuracies(&self) -> impl Iterator<Item = (&str, Estimate)> {
        self.subsets.iter().map(|(value, Evaluation { voted, .. })| {
            let proportion = Proportion { hits: voted.correct(), trials: voted.total() };
            (value.as_str(), proportion.estimate().percent())
        })
    }
}

/// Writes a curve for each backend if the values of `column` are numbers, and else bars.
pub fn write_plot(file: &OutputFile<'_>, column: &str, scores: &[Score]) -> anyhow::Result<()> {
    let build_curve = |score: &Score| {
        let points = score.list_accuracies().map(|(value, y)| Some((value.parse().ok()?, y)));
        Some(Series::measured(&score.backend, points.collect::<Option<Vec<_>>>()?))
    };
    let svg = match scores.iter().map(build_curve).collect::<Option<Vec<_>>>() {
        Some(curves) => Plot::new(column, ACCURACY_LABEL).with_all(curves).to_svg()?,
        None => {
            let bars = scores.iter().flat_map(|score| {
                score.list_accuracies().map(|(value, y)| (format!("{}, {value}", score.backend), y))
            });
            Bars { label: ACCURACY_LABEL.into(), bars: bars.collect() }.to_svg()?
        }
    };
    file.write(|out| writeln!(out, "{PLOT_MARKER}\n{svg}"))
}
