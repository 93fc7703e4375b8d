//! CSV, as programs and spreadsheets save it.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use csv::{Reader, ReaderBuilder, StringRecord};
use modclass_ml::parallel;

use super::TableError;
use super::builder::TableBuilder;
use super::line_reader::LineReader;

/// The first row of numbers must start within this many bytes.
const MAX_PREFIX_BYTES: u64 = 1 << 20;
/// And within this many rows.
const MAX_PREFIX_ROWS: usize = 50;

/// The text that is read at a time, and the part of it that one task parses.
const BATCH_BYTES: u64 = 1 << 22;
const MIN_BLOCK_BYTES: usize = 1 << 15;

/// The characters that start a formula in a spreadsheet.
const FORMULA_PREFIXES: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The delimiter, the header, and where the data rows start.
struct Dialect {
    delimiter: u8,
    /// Titles, empty rows and the header.
    skipped_row_count: usize,
    names: Vec<String>,
}

/// The state between one part of the text and the next.
#[derive(Clone, Copy)]
struct RowParser {
    delimiter: u8,
    width: usize,
    /// The rows that are still to be skipped.
    skipped_row_count: usize,
    /// The lines so far.
    line_count: u64,
}

pub(super) fn read_table(mut source: impl BufRead) -> Result<TableBuilder, TableError> {
    let mut prefix = Vec::new();
    source.by_ref().take(MAX_PREFIX_BYTES).read_to_end(&mut prefix)?;
    let Dialect { delimiter, skipped_row_count, names } = Dialect::detect(&prefix)?;
    let mut parser = RowParser { delimiter, width: names.len(), skipped_row_count, line_count: 0 };
    let mut builder = TableBuilder::new(names, delimiter != b',')?;
    let (mut source, mut batch) = (prefix.chain(source), Vec::new());
    loop {
        batch.clear();
        source.by_ref().take(BATCH_BYTES).read_to_end(&mut batch)?;
        source.by_ref().take(BATCH_BYTES).read_until(b'\n', &mut batch)?;
        // A line feed between quotes does not end a row.
        if !batch.ends_with(b"\n") || batch.contains(&b'"') {
            parser.parse_rows(&mut batch.chain(source), &mut builder)?;
            return Ok(builder);
        }
        parser.parse_in_parallel(&batch, &mut builder)?;
    }
}

impl RowParser {
    fn parse_rows(
        &mut self,
        source: &mut dyn BufRead,
        builder: &mut TableBuilder,
    ) -> Result<(), TableError> {
        let (mut rows, mut row) =
            (create_reader(LineReader::new(source), self.delimiter), StringRecord::new());
        loop {
            let has_row = rows.read_record(&mut row);
            let line = self.line_count + rows.get_ref().line();
            match has_row {
                Err(cause) if cause.is_io_error() => return Err(cause.into()),
                Err(_) => return Err(TableError::at_line(line, "the text is not valid UTF-8")),
                Ok(false) => {
                    self.line_count = line;
                    return Ok(());
                }
                Ok(true) if self.skipped_row_count > 0 => self.skipped_row_count -= 1,
                Ok(true) => {
                    let filled_count = count_filled_cells(&row);
                    if filled_count > 0 {
                        let used = 0..filled_count.max(self.width).min(row.len());
                        builder.push_row(
                            line,
                            used.map(|cell| unescape_cell(trim_cell(&row[cell]))),
                        )?;
                    }
                }
            }
        }
    }

    /// Parses `text`, which is whole lines with no quotes, in blocks. A block that fails is parsed
    /// again after its predecessors, which gives the error of a sequential reader.
    fn parse_in_parallel(
        &mut self,
        mut text: &[u8],
        builder: &mut TableBuilder,
    ) -> Result<(), TableError> {
        let mut blocks = Vec::new();
        while !text.is_empty() {
            let min_length = MIN_BLOCK_BYTES.min(text.len()) - 1;
            let tail_length = text[min_length..].iter().take_while(|&&byte| byte != b'\n').count();
            let mut block;
            (block, text) = text.split_at(min_length + tail_length + 1);
            if self.skipped_row_count > 0 || builder.has_index_candidates() {
                self.parse_rows(&mut block, builder)?;
            } else {
                blocks.push(block);
            }
        }
        let (template, empty) = (Self { line_count: 0, ..*self }, builder.fork());
        let forks = parallel::map(blocks.iter().copied(), |mut block| {
            let (mut parser, mut fork) = (template, empty.fork());
            parser.parse_rows(&mut block, &mut fork).ok().map(|()| (fork, parser.line_count))
        });
        for (parsed, mut block) in forks.zip(blocks.iter().copied()) {
            match parsed
                .and_then(|(fork, lines)| builder.append(fork, self.line_count).then_some(lines))
            {
                Some(line_count) => self.line_count += line_count,
                None => self.parse_rows(&mut block, builder)?,
            }
        }
        Ok(())
    }
}

/// `text` as a cell, quoted if necessary and escaped against formula injection.
pub(super) fn escape_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start_matches('\'').starts_with(FORMULA_PREFIXES);
    let escape = if is_formula && text.parse::<f64>().is_err() { "'" } else { "" };
    if escape.is_empty() && !text.contains([',', ';', '"', '\t', '\n', '\r']) {
        return text.into();
    }
    format!("\"{escape}{}\"", text.replace('"', "\"\"")).into()
}

fn unescape_cell(cell: &str) -> &str {
    let is_escaped = |rest: &&str| rest.trim_start_matches('\'').starts_with(FORMULA_PREFIXES);
    cell.strip_prefix('\'').filter(is_escaped).unwrap_or(cell)
}

impl Dialect {
    /// A comma is tried last, since numbers may hold one.
    fn detect(prefix: &[u8]) -> Result<Self, TableError> {
        let mut error = TableError("no row of numbers followed by a class was found".into());
        for delimiter in *b";\t|," {
            let rows = create_reader(prefix, delimiter).into_records().take(MAX_PREFIX_ROWS);
            let mut preceding_rows = Vec::new();
            for row in rows {
                match row {
                    Ok(row) if is_data_row(&row) => {
                        return Ok(Self::from_first_row(&row, &preceding_rows, delimiter));
                    }
                    Ok(row) => preceding_rows.push(row),
                    Err(cause) => error = cause.into(),
                }
            }
        }
        Err(error)
    }

    /// The dialect of a table in which `first` is the first row to hold a number.
    fn from_first_row(
        first: &StringRecord,
        preceding_rows: &[StringRecord],
        delimiter: u8,
    ) -> Self {
        // Titles are narrower than the header, and rows with no number in them follow it.
        let max_width =
            preceding_rows.iter().map(count_filled_cells).max().filter(|&width| width > 1);
        let header =
            preceding_rows.iter().position(|row| Some(count_filled_cells(row)) == max_width);
        let parse_names = |row: &StringRecord| {
            row.iter()
                .take(count_filled_cells(row))
                .map(|name| unescape_cell(name.trim()).into())
                .collect()
        };
        match header {
            Some(index) => Self {
                delimiter,
                skipped_row_count: index + 1,
                names: parse_names(&preceding_rows[index]),
            },
            None if is_numbered_header(first) => Self {
                delimiter,
                skipped_row_count: preceding_rows.len() + 1,
                names: parse_names(first),
            },
            None => {
                let names =
                    (1..=count_filled_cells(first)).map(|column| format!("column {column}"));
                Self { delimiter, skipped_row_count: preceding_rows.len(), names: names.collect() }
            }
        }
    }
}

/// Whether any cell before the last is a number.
fn is_data_row(row: &StringRecord) -> bool {
    let mut features = row.iter().take(count_filled_cells(row).saturating_sub(1));
    features.any(|cell| cell.trim().replace(',', ".").parse::<f64>().is_ok())
}

/// pandas names the columns of a bare matrix 0, 1, 2 and so on.
fn is_numbered_header(row: &StringRecord) -> bool {
    let names = row.iter().take(count_filled_cells(row) - 1);
    let numbered = names.skip_while(|name| name.is_empty() || *name == super::FRAME_COLUMN);
    let numbered: Vec<bool> = numbered.zip(0..).map(|(name, i)| name == i.to_string()).collect();
    numbered.len() > 1 && !numbered.contains(&false)
}

/// The number of cells up to the last that is not empty.
fn count_filled_cells(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| trim_cell(cell).is_empty()).count()
}

/// [`str::trim`], with a fast path for a cell that starts and ends in visible ASCII.
fn trim_cell(cell: &str) -> &str {
    match cell.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        _ => cell.trim(),
    }
}

fn create_reader<R: Read>(source: R, delimiter: u8) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).buffer_capacity(1 << 13);
    builder.delimiter(delimiter).from_reader(source)
}
