//! Reads `labels.csv`.

use std::fs::File;
use std::path::Path;

use csv::{Reader, StringRecord};
use serde::Deserialize;

use crate::error::{Error, WithPath};
use crate::order::sort_by_number;
use crate::table::MISSING_VALUE_MARKERS;

/// One row of `labels.csv`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct FrameLabel {
    /// The modulation's name.
    pub modulation: String,
    /// The mean SNR of the frame's link.
    pub snr_db: Option<f64>,
    /// The number of streams sent.
    pub tx_antennas: Option<usize>,
}

/// The labels in frame order.
pub(super) fn read_labels(path: &Path, frame_count: usize) -> Result<Vec<FrameLabel>, Error> {
    let (reader, header) = open_table(path)?;
    if !header.iter().any(|name| name == "modulation") {
        let message = "its first line must name comma-separated columns, `modulation` among them";
        return Err(Error::corrupt(path, message));
    }
    read_rows(path, reader, &header, frame_count, |record| {
        let label: FrameLabel = record.deserialize(Some(&header)).map_err(|e| e.to_string())?;
        if label.modulation.is_empty() || MISSING_VALUE_MARKERS.contains(&label.modulation.as_str())
        {
            let line = record.position().map_or(0, csv::Position::line);
            return Err(format!("line {line}: `modulation` is missing"));
        }
        Ok(label)
    })
}

/// The cells of the column `name`, in frame order.
pub(super) fn read_column(
    path: &Path,
    frame_count: usize,
    name: &str,
) -> Result<Vec<String>, Error> {
    let (reader, header) = open_table(path)?;
    let Some(column) = header.iter().position(|other| other == name.to_lowercase()) else {
        let known = header.iter().map(str::to_owned).collect();
        return Err(Error::UnknownColumn { name: name.into(), known });
    };
    read_rows(path, reader, &header, frame_count, |record| Ok(record[column].to_owned()))
}

/// The reader, and the columns' names in lower case.
fn open_table(path: &Path) -> Result<(Reader<File>, StringRecord), Error> {
    let file = File::open(path).with_path(path)?;
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(file);
    let header = reader.headers().with_path(path)?.iter().map(str::to_lowercase).collect();
    Ok((reader, header))
}

/// One value for each frame: joined on the column `frame`, or else in the order of the rows.
fn read_rows<T>(
    path: &Path,
    mut reader: Reader<File>,
    header: &StringRecord,
    frame_count: usize,
    parse_row: impl Fn(&StringRecord) -> Result<T, String>,
) -> Result<Vec<T>, Error> {
    let frame_column = header.iter().position(|name| name == "frame");
    let mut rows = Vec::new();
    for (row_index, record) in reader.records().enumerate() {
        let record = record.map_err(|cause| Error::corrupt(path, cause))?;
        let line = record.position().map_or(0, csv::Position::line);
        let label = parse_row(&record).map_err(|message| Error::corrupt(path, message))?;
        let to_error = |message| Error::corrupt(path, format!("line {line}: {message}"));
        let frame = frame_column.map(|column| parse_frame_index(&record[column], frame_count));
        rows.push((frame.unwrap_or(Ok(row_index)).map_err(to_error)?, line, label));
    }
    if rows.len() != frame_count {
        let message = format!("it has {} rows for {frame_count} frames", rows.len());
        return Err(Error::corrupt(path, message));
    }
    let rows = sort_by_number(rows, |&(frame, ..)| frame as f64);
    if let Some([(frame, first, _), (_, second, _)]) =
        rows.array_windows().find(|[a, b]| a.0 == b.0)
    {
        let message = format!("lines {first} and {second} both have `frame` {frame}");
        return Err(Error::corrupt(path, message));
    }
    Ok(rows.into_iter().map(|(.., label)| label).collect())
}

/// pandas writes an integer column as `3.0` after some operations.
fn parse_frame_index(cell: &str, frame_count: usize) -> Result<usize, String> {
    let index = cell.strip_suffix(".0").unwrap_or(cell).parse().ok();
    index.filter(|&index| index < frame_count).ok_or_else(|| {
        format!("`frame` must be an index from 0 to {}, got {cell:?}", frame_count - 1)
    })
}
