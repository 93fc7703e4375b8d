//! The results of one part of the reproduction. All text is plain: the report escapes it.

use mimo_experiments::{Bars, Estimate, Plot};
use serde::Serialize;

/// One chapter of the report, with its rows of the opening table.
#[derive(Serialize)]
pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    /// What a reader must know to follow the claims. May be empty.
    pub preface: &'static str,
    pub claims: Vec<Claim>,
    pub blocks: Vec<Block>,
}

/// A statement, what we measure, and whether it holds.
#[derive(Serialize)]
pub struct Claim {
    /// Where it is made, such as "Table 5".
    pub source: String,
    #[serde(rename = "says")]
    pub statement: String,
    pub measured: Vec<Measurement>,
    pub verdict: Verdict,
    /// An explanation. May be empty.
    pub note: String,
}

/// A value with its 95% confidence interval.
#[derive(Serialize)]
pub struct Measurement {
    #[serde(rename = "what")]
    pub label: String,
    #[serde(flatten)]
    pub estimate: Estimate,
    /// Written straight after the value, such as "%" or " dB".
    pub unit: &'static str,
    #[serde(skip)]
    pub decimals: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Fails,
    /// The interval allows either answer.
    Unsettled,
    Holds,
}

/// An element of a section. A figure or table is also written to `<section id>-<id>.csv`.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Block {
    Heading { text: String },
    Text { text: String },
    Exhibit { id: String, caption: String, content: Content },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Content {
    Plot(Plot),
    Bars(Bars),
    Table(Table),
}

/// Rows of text, each opening with its name.
#[derive(Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How darkly to shade the cells after each name, from 0 to 1; missing ones stay white.
    #[serde(skip)]
    pub shades: Vec<Vec<f64>>,
}

impl Section {
    pub fn new(id: &'static str, title: &'static str) -> Self {
        Self { id, title, preface: "", claims: Vec::new(), blocks: Vec::new() }
    }

    pub fn add_heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading { text: text.into() });
    }

    pub fn add_text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text { text: text.into() });
    }

    /// Adds a [`Plot`], [`Bars`] or a [`Table`]. Adjacent ones are laid out side by side.
    pub fn add_exhibit(
        &mut self,
        id: &str,
        caption: impl Into<String>,
        content: impl Into<Content>,
    ) {
        let (id, caption, content) = (format!("{}-{id}", self.id), caption.into(), content.into());
        self.blocks.push(Block::Exhibit { id, caption, content });
    }

    pub fn add_claim(&mut self, claim: Claim) {
        self.claims.push(claim);
    }
}

impl Claim {
    pub fn new(source: impl Into<String>, statement: impl Into<String>, verdict: Verdict) -> Self {
        let (source, statement) = (source.into(), statement.into());
        Self { source, statement, measured: Vec::new(), verdict, note: String::new() }
    }

    /// Adds a measurement, shown with this number of `decimals`.
    pub fn value(
        mut self,
        label: impl Into<String>,
        estimate: Estimate,
        unit: &'static str,
        decimals: usize,
    ) -> Self {
        self.measured.push(Measurement { label: label.into(), estimate, unit, decimals });
        self
    }

    /// Adds a fraction, shown in percent.
    pub fn percent(self, label: impl Into<String>, fraction: Estimate) -> Self {
        self.value(label, fraction.percent(), "%", 1)
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }
}

impl Verdict {
    /// Holds if the whole interval lies in `low..=high`, and fails if none of it does.
    pub fn within(estimate: Estimate, low: f64, high: f64) -> Self {
        if low <= estimate.low && estimate.high <= high {
            Self::Holds
        } else if estimate.high < low || high < estimate.low {
            Self::Fails
        } else {
            Self::Unsettled
        }
    }

    pub fn at_least(estimate: Estimate, low: f64) -> Self {
        Self::within(estimate, low, f64::INFINITY)
    }

    pub fn at_most(estimate: Estimate, high: f64) -> Self {
        Self::within(estimate, f64::NEG_INFINITY, high)
    }

    /// The verdict on several conditions that must all hold.
    pub fn all(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().min().unwrap_or(Self::Unsettled)
    }

    /// As in `results.json`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fails => "fails",
            Self::Unsettled => "unsettled",
            Self::Holds => "holds",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Fails => "does not hold",
            Self::Unsettled => "too close",
            Self::Holds => "holds",
        }
    }
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        let header = header.into_iter().map(|cell| cell.to_string()).collect();
        Self { header, rows: Vec::new(), shades: Vec::new() }
    }

    pub fn add_row(&mut self, name: impl ToString, cells: impl IntoIterator<Item = impl ToString>) {
        let cells = cells.into_iter().map(|cell| cell.to_string());
        self.rows.push(std::iter::once(name.to_string()).chain(cells).collect());
    }
}

/// `value` with this number of `decimals`, a half rounded away from zero, and a true minus sign.
pub fn format_signed(value: f64, decimals: usize) -> String {
    let unit = 10f64.powi(decimals as i32);
    // Adding zero converts −0 to 0.
    format!("{:.decimals$}", (value * unit).round() / unit + 0.0).replace('-', "−")
}

impl From<Plot> for Content {
    fn from(plot: Plot) -> Self {
        Self::Plot(plot)
    }
}

impl From<Bars> for Content {
    fn from(bars: Bars) -> Self {
        Self::Bars(bars)
    }
}

impl From<Table> for Content {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdict_is_unsettled_if_the_interval_spans_the_limit() {
        let estimate = Estimate { value: 2.0, low: 1.0, high: 3.0 };
        let verdicts = [0.5, 1.5, 3.5].map(|minimum| Verdict::at_least(estimate, minimum));
        assert!(verdicts == [Verdict::Holds, Verdict::Unsettled, Verdict::Fails]);
        assert!(Verdict::all(verdicts) == Verdict::Fails);
    }
}
