//! Builds a validated dataset from the cells of any table format.

use std::collections::HashMap;
use std::path::Path;

use modclass_ml::Dataset;

use super::row_index::{IndexCandidate, is_index_header};
use super::{Classes, FRAME_COLUMN, TableError};

/// The maximum column count.
const MAX_COLUMNS: usize = 10_000;

/// More classes than this, with under two rows each, suggest that the last column is a measurement.
const MAX_SINGLETON_CLASSES: usize = 16;

/// What R, pandas, NumPy, MATLAB, Weka, databases and spreadsheets write for a missing value.
pub(crate) const MISSING_VALUE_MARKERS: &[&str] = &[
    "NA",
    "<NA>",
    "N/A",
    "n/a",
    "NaN",
    "NAN",
    "nan",
    "-NaN",
    "-nan",
    "<undefined>",
    "<missing>",
    "?",
    "NULL",
    "null",
    "\\N",
    "#N/A",
    "#NA",
    "#DIV/0!",
    "#NAME?",
    "#NULL!",
    "#NUM!",
    "#REF!",
    "#VALUE!",
];

/// A table being read.
pub(super) struct TableBuilder {
    columns: Vec<Column>,
    values: Vec<f32>,
    labels: Vec<usize>,
    groups: Vec<u64>,
    classes: Classes,
    /// The frames' names, numbered as they first appear.
    frames: HashMap<String, u64>,
    /// The first line on which a number had a point, and a comma.
    decimal_mark_lines: [Option<u64>; 2],
    allows_decimal_comma: bool,
}

struct Column {
    name: String,
    role: Role,
    /// Present while the column's values could number the rows.
    index_candidate: Option<IndexCandidate>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Feature,
    Frame,
    /// Row numbers, which would leak the order of the rows.
    Index,
    Class,
}

impl TableBuilder {
    pub fn new(names: Vec<String>, allows_decimal_comma: bool) -> Result<Self, TableError> {
        if !(2..=MAX_COLUMNS).contains(&names.len()) {
            let actual = names.len();
            return Err(TableError(format!(
                "a table must have 2 to {MAX_COLUMNS} columns, got {actual}"
            )));
        }
        let last = names.len() - 1;
        if names[last].eq_ignore_ascii_case(FRAME_COLUMN) {
            return Err(TableError(format!(
                "the last column must be the class, not `{FRAME_COLUMN}`"
            )));
        }
        let role = |index: usize, name: &str| match name {
            _ if index == last => Role::Class,
            _ if is_index_header(index, name) => Role::Index,
            _ if name.eq_ignore_ascii_case(FRAME_COLUMN) => Role::Frame,
            _ => Role::Feature,
        };
        let columns = names.into_iter().enumerate().map(|(index, name)| {
            let role = role(index, &name);
            let index_candidate = (role == Role::Feature).then(IndexCandidate::default);
            Column { name, role, index_candidate }
        });
        Ok(Self::from_columns(columns.collect(), allows_decimal_comma))
    }

    fn from_columns(columns: Vec<Column>, allows_decimal_comma: bool) -> Self {
        Self {
            columns,
            values: Vec::new(),
            labels: Vec::new(),
            groups: Vec::new(),
            classes: Classes::default(),
            frames: HashMap::new(),
            decimal_mark_lines: [None; 2],
            allows_decimal_comma,
        }
    }

    /// Gives `class` the next index, whether or not any row has it.
    pub fn declare_class(&mut self, class: &str) {
        self.classes.index(class);
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.classes.find(class).is_some()
    }

    /// Whether a column may still prove to number the rows, which only all of them in order show.
    pub fn has_index_candidates(&self) -> bool {
        self.columns.iter().any(|column| column.index_candidate.is_some())
    }

    /// A builder for later rows of the same table, to [`append`](Self::append).
    pub fn fork(&self) -> Self {
        let copy = |column: &Column| Column {
            name: String::new(),
            role: column.role,
            index_candidate: None,
        };
        Self::from_columns(self.columns.iter().map(copy).collect(), self.allows_decimal_comma)
    }

    /// Appends the rows of `fork`, whose lines count from `line_offset`. Changes nothing and
    /// returns false if they conflict with the earlier rows.
    pub fn append(&mut self, fork: Self, line_offset: u64) -> bool {
        let mark_lines = [0, 1].map(|mark| {
            self.decimal_mark_lines[mark]
                .or(fork.decimal_mark_lines[mark].map(|line| line + line_offset))
        });
        let new_classes = fork.classes.names.iter().filter(|name| !self.has_class(name));
        if !mark_lines.contains(&None)
            || self.classes.names.len() + new_classes.count() > Dataset::MAX_CLASSES
        {
            return false;
        }
        self.decimal_mark_lines = mark_lines;
        self.values.extend_from_slice(&fork.values);
        let labels: Vec<usize> =
            fork.classes.names.iter().map(|name| self.classes.index(name)).collect();
        self.labels.extend(fork.labels.iter().map(|&label| labels[label]));
        let mut frames = vec![String::new(); fork.frames.len()];
        fork.frames.into_iter().for_each(|(name, group)| frames[group as usize] = name);
        let add_frame = |name| {
            let next = self.frames.len() as u64;
            *self.frames.entry(name).or_insert(next)
        };
        let groups: Vec<u64> = frames.into_iter().map(add_frame).collect();
        self.groups.extend(fork.groups.iter().map(|&group| groups[group as usize]));
        true
    }

    /// Adds the row on `line`, whose cells are trimmed.
    pub fn push_row<'a>(
        &mut self,
        line: u64,
        cells: impl ExactSizeIterator<Item = &'a str>,
    ) -> Result<(), TableError> {
        if cells.len() != self.columns.len() {
            let (actual, columns) = (cells.len(), self.columns.len());
            return Err(TableError::at_line(
                line,
                format!("{actual} values for {columns} columns"),
            ));
        }
        for (index, cell) in cells.enumerate() {
            let result = self.parse_cell(line, self.columns[index].role, cell);
            let Column { name, index_candidate, .. } = &mut self.columns[index];
            result.map_err(|message| {
                TableError::at_line(line, format!("column {name:?}: {message}"))
            })?;
            if index_candidate.is_some() {
                *index_candidate = index_candidate.take().and_then(|column| column.with_cell(cell));
            }
        }
        Ok(())
    }

    /// The rows, and the name of the class column. Warnings name the table by its `path`.
    pub fn finish(mut self, path: &Path) -> Result<(Dataset, String), TableError> {
        let class_column = self.columns.pop().map(|column| column.name).unwrap_or_default();
        let (classes, rows) = (self.classes.names.len(), self.labels.len());
        if classes > MAX_SINGLETON_CLASSES && 2 * classes > rows {
            return Err(TableError(format!(
                "the last column must be the class, but {class_column:?} has {classes} values in \
                 {rows} rows"
            )));
        }
        self.remove_row_indices();
        let mut features = Vec::new();
        for Column { name, role, .. } in self.columns {
            match role {
                Role::Feature => features.push(name),
                Role::Index => tracing::warn!(
                    "{}: column {name:?} only numbers the rows, so it is skipped",
                    path.display()
                ),
                Role::Frame | Role::Class => {}
            }
        }
        if features.is_empty() {
            return Err(TableError(format!(
                "no column is a feature: those before {class_column:?} only number or group the rows"
            )));
        }
        let data = Dataset::new(features, self.classes.names, self.values, self.labels)?;
        let data = if self.groups.is_empty() { data } else { data.with_groups(self.groups)? };
        Ok((data, class_column))
    }

    /// Gives [`Role::Index`] to each feature that numbers the rows, and removes its values.
    fn remove_row_indices(&mut self) {
        let mut is_feature = Vec::new();
        for column in self.columns.iter_mut().filter(|column| column.role == Role::Feature) {
            if column.index_candidate.take().is_some_and(|index| index.is_row_index(&column.name)) {
                column.role = Role::Index;
            }
            is_feature.push(column.role == Role::Feature);
        }
        if is_feature.contains(&false) {
            let mut is_feature = is_feature.iter().cycle();
            self.values.retain(|_| is_feature.next() == Some(&true));
        }
    }

    fn parse_cell(&mut self, line: u64, role: Role, cell: &str) -> Result<(), String> {
        match role {
            Role::Index => {}
            _ if cell.is_empty() => return Err("the value is missing".into()),
            Role::Frame | Role::Class if MISSING_VALUE_MARKERS.contains(&cell) => {
                return Err(format!("the value is missing ({cell:?})"));
            }
            Role::Feature => {
                let value = self.parse_number(line, cell)?;
                self.values.push(value);
            }
            Role::Frame => {
                let group = self.get_or_insert_group(cell);
                self.groups.push(group);
            }
            Role::Class => self.labels.push(self.classes.index(cell)),
        }
        if self.classes.names.len() > Dataset::MAX_CLASSES {
            return Err(format!(
                "more than {} distinct classes; the last column must be the class",
                Dataset::MAX_CLASSES
            ));
        }
        Ok(())
    }

    fn get_or_insert_group(&mut self, frame: &str) -> u64 {
        self.frames.get(frame).copied().unwrap_or_else(|| {
            let next = self.frames.len() as u64;
            self.frames.insert(frame.to_owned(), next);
            next
        })
    }

    fn parse_number(&mut self, line: u64, cell: &str) -> Result<f32, String> {
        let mut parsed = cell.parse::<f32>();
        if self.allows_decimal_comma {
            for (first_line, mark) in self.decimal_mark_lines.iter_mut().zip(['.', ',']) {
                *first_line = first_line.or(cell.contains(mark).then_some(line));
            }
            if let [Some(point), Some(comma)] = self.decimal_mark_lines {
                return Err(format!(
                    "{cell:?} is ambiguous, since line {point} has a point in a number and line \
                     {comma} a comma; save the table with one decimal mark and no digit grouping"
                ));
            }
            parsed = parsed.or_else(|_| cell.replace(',', ".").parse());
        }
        match parsed {
            Ok(value) if value.is_finite() => Ok(value),
            Ok(_) => Err(format!("{cell:?} is not a finite single-precision number")),
            Err(_) => Err(format!("{cell:?} is not a number; only the last column is the class")),
        }
    }
}
