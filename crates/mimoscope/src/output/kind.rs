//! Recognises mimoscope's own outputs by their contents, never by their names.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use mimo_experiments::TableFormat;
use mimo_identify::{FeatureConfig, Target};

/// The first line of a plot.
pub const PLOT_MARKER: &str = "<!-- mimoscope plot -->";

/// Covers the header and the first row of every table of built-in features.
const HEAD_BYTES: u64 = 1 << 16;
/// Covers a report's footer.
const TAIL_BYTES: u64 = 128;

/// What an output file contains.
#[derive(Clone, Copy)]
pub enum OutputKind {
    Model,
    Plot,
    Report,
    Symbols,
    Table(TableFormat),
}

impl OutputKind {
    /// Whether this or an earlier release wrote the file at `path` as an output of this kind.
    pub fn matches_file(self, path: &Path) -> io::Result<bool> {
        let mut head = Vec::new();
        File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let text = String::from_utf8_lossy(&head);
        Ok(match self {
            Self::Model => text.starts_with(r#"{"format":"modclass-model","#),
            Self::Plot => text.starts_with(PLOT_MARKER),
            Self::Report => is_report(&text, &read_tail(path)?),
            Self::Symbols => split_npy(&head).is_some() && !iq_io::is_original_npy(path)?,
            Self::Table(TableFormat::Arff) => is_arff_table(&text),
            Self::Table(TableFormat::Npy) => is_npy_table(&head).unwrap_or(false),
            Self::Table(_) => is_csv_table(&text),
        })
    }
}

fn read_tail(path: &Path) -> io::Result<String> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}

fn is_report(head: &str, tail: &str) -> bool {
    head.starts_with("<!doctype html>")
        && head.contains("<title>mimoscope")
        && tail.contains("<footer>mimoscope ")
}

/// Weka drops the opening comment when it saves a table.
fn is_arff_table(head: &str) -> bool {
    head.starts_with("% `frame`") && head.lines().nth(1) == Some("@relation mimoscope")
}

/// CSV has no room for a marker, so the columns must be exactly those of a feature configuration.
fn is_csv_table(head: &str) -> bool {
    let columns: Vec<&str> = head.split('\n').next().unwrap_or_default().split(',').collect();
    let ["frame", features @ .., class_column] = &columns[..] else { return false };
    // The pilots' features follow those of the feature configuration that the names determine.
    let features = features.iter().take_while(|name| !name.starts_with("pilot_"));
    let features: Vec<String> = features.map(|&name| name.to_owned()).collect();
    let target = Target::ALL.into_iter().find(|target| target.column() == *class_column);
    target.is_some_and(|target| FeatureConfig::from_column_names(&features, target).is_some())
}

/// NumPy never ends a shape of two axes with a comma, as our writer does. Each row must also be a
/// frame index, single-precision features and a class index.
fn is_npy_table(head: &[u8]) -> Option<bool> {
    let (header, data) = split_npy(head)?;
    let shape = header.strip_prefix("{'descr': '<f8', 'fortran_order': False, 'shape': (")?;
    let (_, column_count) = shape.split_once(", )")?.0.split_once(", ")?;
    let column_count = column_count.parse().ok().filter(|&count: &usize| count > 0)?;
    let values: Vec<f64> = data.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
    let is_index = |value: f64| value >= 0.0 && value.fract() == 0.0;
    let is_single_precision = |&value: &f64| f64::from(value as f32) == value;
    let is_table_row = |row: &[f64]| {
        matches!(row, [frame, features @ .., class]
            if is_index(*frame) && is_index(*class) && features.iter().all(is_single_precision))
    };
    Some(values.len() >= column_count && values.chunks_exact(column_count).all(is_table_row))
}

/// The header text and the data of an NPY file of version 1.0.
fn split_npy(head: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = head.strip_prefix(b"\x93NUMPY\x01\x00")?.split_first_chunk()?;
    let (header, data) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    Some((str::from_utf8(header).ok()?, data))
}
