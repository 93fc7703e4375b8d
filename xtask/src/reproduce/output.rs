//! The files of a run: the page, its numbers as JSON, and a CSV for each figure and table.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::Result;
use askama::Template;
use mimo_experiments::Estimate;
use serde::Serialize;

use super::findings::{Block, Content, Measurement, Section, Table, Verdict, format_signed};
use super::{Run, RunSize};

#[derive(Template, Serialize)]
#[template(path = "reproduce.html")]
struct Report<'a> {
    version: &'static str,
    #[serde(rename = "effort")]
    run_size: RunSize,
    seed: u32,
    seconds: u64,
    sections: &'a [Section],
}

/// Writes every file, and returns the page's path.
pub fn write_report(directory: &Path, run: &Run, sections: &[Section]) -> Result<PathBuf> {
    let report = Report {
        version: env!("CARGO_PKG_VERSION"),
        run_size: run.run_size,
        seed: run.seed,
        seconds: run.started.elapsed().as_secs(),
        sections,
    };
    for block in sections.iter().flat_map(|section| &section.blocks) {
        if let Block::Exhibit { id, content, .. } = block {
            write_csv(&directory.join(format!("{id}.csv")), content)?;
        }
    }
    fs::write(directory.join("results.json"), serde_json::to_string_pretty(&report)?)?;
    let page = directory.join("report.html");
    fs::write(&page, report.render()?)?;
    Ok(page)
}

fn write_csv(path: &Path, content: &Content) -> Result<()> {
    let mut csv = csv::Writer::from_path(path)?;
    match content {
        Content::Plot(plot) => {
            csv.write_record(["series", &plot.x_label, &plot.y_label, "low", "high"])?;
            for series in &plot.series {
                for (x, y) in &series.points {
                    csv.serialize((&series.name, x, y.value, y.low, y.high))?;
                }
            }
        }
        Content::Bars(bars) => {
            csv.write_record(["name", &bars.label, "low", "high"])?;
            for (name, bar) in &bars.bars {
                csv.serialize((name, bar.value, bar.low, bar.high))?;
            }
        }
        Content::Table(table) => {
            csv.write_record(&table.header)?;
            table.rows.iter().try_for_each(|row| csv.write_record(row))?;
        }
    }
    Ok(csv.flush()?)
}

impl Measurement {
    fn format_value(&self, value: &f64) -> String {
        format_signed(*value, self.decimals)
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Estimate { value, low, high } = self.estimate;
        let [value, low, high] = [value, low, high].map(|number| self.format_value(&number));
        write!(f, "{}: {value}{} [{low}, {high}]", self.label, self.unit)
    }
}

impl Section {
    /// Each verdict that its claims got, and how often.
    fn count_verdicts(&self) -> Vec<(Verdict, usize)> {
        let count = |verdict| self.claims.iter().filter(|claim| claim.verdict == verdict).count();
        let verdicts = [Verdict::Holds, Verdict::Unsettled, Verdict::Fails].into_iter();
        verdicts.map(|verdict| (verdict, count(verdict))).filter(|&(_, count)| count > 0).collect()
    }
}

impl Table {
    fn shade(&self, row: &usize, column: &usize) -> Option<f64> {
        self.shades.get(*row)?.get(column.checked_sub(1)?).copied()
    }

    /// Whether it needs the page's whole width.
    fn is_wide(&self) -> bool {
        let width = |row: &Vec<String>| row.iter().map(|cell| cell.chars().count() + 3).sum();
        self.rows.iter().map(width).any(|characters: usize| characters > 76)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use mimo_experiments::{Plot, Series};

    use super::super::findings::Claim;
    use super::*;

    #[test]
    fn report_writes_every_exhibit_to_html_json_and_csv() {
        let mut section = Section::new("part", "A part");
        let curve = Series::theory("a, b", [(1.0, 2.0)]);
        section.add_claim(
            Claim::new("here", "1 <b> 2", Verdict::Holds).percent("", curve.points[0].1),
        );
        section.add_exhibit("curve", "A curve.", Plot::new("x", "y").with(curve));
        let directory = tempfile::tempdir().unwrap();
        let run = Run { run_size: RunSize::Quick, seed: 1, started: Instant::now() };
        write_report(directory.path(), &run, &[section]).unwrap();

        let read = |name| fs::read_to_string(directory.path().join(name)).unwrap();
        let page = read("report.html");
        assert!(page.contains("<svg") && page.contains("200.0%") && !page.contains("<b>"));
        assert_eq!(read("part-curve.csv"), "series,x,y,low,high\n\"a, b\",1.0,2.0,2.0,2.0\n");
        let json: serde_json::Value = serde_json::from_str(&read("results.json")).unwrap();
        assert_eq!(json["sections"][0]["claims"][0]["measured"][0]["value"], 200.0);
    }
}
