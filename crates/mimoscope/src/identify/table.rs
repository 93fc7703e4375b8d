//! The human-readable table. It is printed a page at a time, without its empty columns, and with
//! the file's name as its title where all rows share one.

use std::io::{self, Write};

use mimo_identify::Answer;

use super::text::{self, AnswerCounts};

const PAGE_ROWS: usize = 1000;
/// A longer table ends with the count of each answer.
const MAX_ROWS_WITHOUT_SUMMARY: u64 = 10;
const LEFT_ALIGNED: [&str; 5] = ["file", "verdict", "standard", "modulation", "note"];
/// A column that contains only this value is omitted.
const HIDDEN_DEFAULT_COLUMNS: [(&str, &str); 2] = [("frame", "0"), ("delay", "0.00")];

type Row = [(&'static str, Option<String>); 18];

#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
    /// Each of the page's warnings once, with the number of answers that have it.
    warnings: Vec<(String, usize)>,
    /// The page's reasons, which are too long for a column.
    footnotes: Vec<String>,
    answer_counts: AnswerCounts,
}

impl Table {
    pub fn add(&mut self, answer: &Answer, out: &mut impl Write) -> io::Result<()> {
        let file = escape_controls(answer.file.as_deref().unwrap_or_default());
        for warning in &answer.warnings {
            let line = format!("{file}: {warning}");
            match self.warnings.iter_mut().find(|(existing, _)| *existing == line) {
                Some((_, count)) => *count += 1,
                None => self.warnings.push((line, 1)),
            }
        }
        let footnote_mark = super::text::format_reason(answer)
            .map(|reason| self.add_footnote(escape_controls(&reason)));
        self.rows.push(format_row(file, answer, &footnote_mark.unwrap_or_default()));
        self.answer_counts.add(answer);
        if self.rows.len() == PAGE_ROWS { self.print_page(out) } else { Ok(()) }
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.print_page(out)?;
        if self.answer_counts.total() > MAX_ROWS_WITHOUT_SUMMARY {
            writeln!(out, "\n{}", self.answer_counts)?;
        }
        Ok(())
    }

    /// Returns the mark that refers to `text`.
    fn add_footnote(&mut self, text: String) -> String {
        let index = self.footnotes.iter().take_while(|&existing| *existing != text).count();
        if index == self.footnotes.len() {
            self.footnotes.push(text);
        }
        format!(" [{}]", index + 1)
    }

    fn print_page(&mut self, out: &mut impl Write) -> io::Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let Some(first) = rows.first() else { return Ok(()) };
        let mut lines = vec![String::new(); rows.len() + 1];
        let title = first[0].1.as_ref().filter(|_| rows.iter().all(|row| row[0] == first[0]));
        if let Some(file) = title {
            writeln!(out, "{file}")?;
        }
        let has_several_signals = rows.array_windows().any(|[a, b]| a[..2] == b[..2]);
        for (index, &(heading, _)) in first.iter().enumerate().skip(title.is_some().into()) {
            let mut cells = rows.iter().map(|row| row[index].1.as_deref());
            let is_default = |cell: Option<&str>| {
                cell.is_none_or(|cell| HIDDEN_DEFAULT_COLUMNS.contains(&(heading, cell)))
            };
            // Full scale is arbitrary, so a power helps only beside another of its recording.
            let is_relevant = heading != "power" || has_several_signals;
            if is_relevant && !cells.clone().all(is_default) {
                let placeholder = if heading == "note" { "" } else { "-" };
                let texts =
                    [heading].into_iter().chain(cells.by_ref().map(|c| c.unwrap_or(placeholder)));
                append_column(&mut lines, &texts.collect::<Vec<_>>());
            }
        }
        lines.iter().try_for_each(|line| writeln!(out, "{}", line.trim_end()))?;
        for (number, text) in (1..).zip(self.footnotes.drain(..)) {
            writeln!(out, "[{number}] {text}")?;
        }
        out.flush()?;
        for (warning, count) in self.warnings.drain(..) {
            let repeats = if count > 1 { format!(" ({count} answers)") } else { String::new() };
            tracing::warn!("{warning}{repeats}");
        }
        Ok(())
    }
}

fn format_row(file: String, answer: &Answer, footnote_mark: &str) -> Row {
    let [symbol_rate, carrier, bandwidth, deviation] = text::format_rates(answer);
    [
        ("file", Some(file)),
        ("frame", answer.frame.map(|frame| frame.to_string())),
        ("start", Some(answer.start.to_string())),
        ("length", Some(answer.length.to_string())),
        ("verdict", Some(format!("{}{footnote_mark}", answer.verdict))),
        ("standard", answer.standard.map(|standard| standard.to_string())),
        ("cell", answer.cell_id.map(|cell_id| cell_id.to_string())),
        ("modulation", text::format_modulation(answer).map(|name| escape_controls(&name))),
        ("confidence", answer.confidence.map(text::format_percent)),
        ("tx", text::format_tx_antennas(answer)),
        ("SNR", answer.snr_db.map(text::format_decibels)),
        ("power", text::format_power(answer)),
        symbol_rate,
        carrier,
        bandwidth,
        deviation,
        ("delay", answer.delay_symbols.map(|delay| format!("{delay:.2}"))),
        ("note", text::format_table_note(answer).map(|note| escape_controls(&note))),
    ]
}

/// `texts` is the heading and then the cells.
fn append_column(lines: &mut [String], texts: &[&str]) {
    let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
    let is_left_aligned = LEFT_ALIGNED.contains(&texts[0]);
    for (line, text) in lines.iter_mut().zip(texts) {
        *line +=
            &if is_left_aligned { format!("{text:width$}  ") } else { format!("{text:>width$}  ") };
    }
}

/// A name with a line break or an escape code must not corrupt the terminal.
fn escape_controls(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use mimo_identify::{Standard, StreamAnswer, Verdict};

    use super::*;

    fn print_table(answers: &[&Answer]) -> String {
        let (mut table, mut out) = (Table::default(), Vec::new());
        answers.iter().for_each(|answer| table.add(answer, &mut out).unwrap());
        table.finish(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn columns_appear_only_where_they_apply() {
        let mut keyed = Answer::default();
        (keyed.verdict, keyed.sample_rate, keyed.bandwidth) =
            (Verdict::Identified, Some(2e6), Some(1e6));
        keyed.power_db = Some(-12.0);
        let mut cell = keyed.clone();
        keyed.frequency_deviation = Some(25e3);
        (cell.standard, cell.cell_id) = (Some(Standard::Lte), Some(301));
        (cell.modulation, cell.streams) = (Some("16QAM".into()), vec![StreamAnswer::default()]);
        cell.modulation_fractions = vec![("QPSK".into(), 0.25), ("16QAM".into(), 0.75)];

        let single = print_table(&[&keyed]);
        assert!(single.contains("deviation") && single.contains("25.0 kHz"), "{single}");
        assert!(!single.contains("power") && !single.contains("standard"), "{single}");
        let both = print_table(&[&cell, &keyed]);
        for expected in ["standard  cell", "LTE        301", "-12.0 dBFS", "75% 16QAM, 25% QPSK"] {
            assert!(both.contains(expected), "{both}");
        }
        assert_eq!(text::format_headline(&cell), "LTE cell 301 16QAM");
    }
}
