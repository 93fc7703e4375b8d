//! Tables of features with a class in the last column.

mod arff;
mod builder;
mod classes;
mod delimited;
mod line_reader;
mod row_index;
mod write;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use mimo_identify::{FeatureConfig, Target};

pub(crate) use self::builder::MISSING_VALUE_MARKERS;
pub(crate) use self::classes::Classes;
use crate::error::{Error, WithPath};

/// The column that groups rows, and is not a feature.
const FRAME_COLUMN: &str = "frame";

/// Rows of features, each with a class and a frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The rows, grouped by frame.
    pub data: modclass_ml::Dataset,
    /// The name of the last column.
    pub class_column: String,
    /// How the features come from samples, where that is known.
    pub feature_config: Option<FeatureConfig>,
}

/// The kinds of file that hold a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// A line of names, then a line for each row.
    Csv,
    /// Weka's format.
    Arff,
    /// A `float64` matrix with each class as its index. It has no names, so it is only written.
    Npy,
}

impl TableFormat {
    /// The format that the extension of `path` names, in any letter case.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "arff" => Some(Self::Arff),
            "npy" => Some(Self::Npy),
            _ => None,
        }
    }
}

impl Table {
    /// Reads an `.arff` file, or a file with any extension other than `.npy` as CSV.
    ///
    /// The last column is the class. A column named `frame` groups the rows, and one that only
    /// numbers them is skipped with a warning. All others must hold finite numbers. If they are the
    /// columns of a [`FeatureConfig`], the table has that feature configuration.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the file cannot be opened, and [`Error::Table`], with the line, if it is
    /// malformed or has a missing value.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let source = BufReader::with_capacity(1 << 16, File::open(path).with_path(path)?);
        let builder = match TableFormat::from_path(path) {
            Some(TableFormat::Arff) => arff::read_table(source),
            Some(TableFormat::Npy) => Err(TableError(
                "an NPY table cannot be read; expected a dataset directory, a CSV or an ARFF file"
                    .into(),
            )),
            Some(TableFormat::Csv) | None => delimited::read_table(source),
        };
        let (data, class_column) =
            (builder.and_then(|builder| builder.finish(path))).map_err(|TableError(message)| {
                Error::Table { path: path.to_owned(), problem: message }
            })?;
        let matches_class_column =
            |target: &Target| target.column().eq_ignore_ascii_case(&class_column);
        let target = Target::ALL.into_iter().find(matches_class_column);
        let feature_config =
            target.and_then(|target| FeatureConfig::from_column_names(data.features(), target));
        Ok(Self { data, class_column, feature_config })
    }
}

/// A parse error, without the file's path.
struct TableError(String);

impl TableError {
    fn at_line(line: u64, message: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {message}"))
    }
}

impl<E: std::error::Error> From<E> for TableError {
    fn from(cause: E) -> Self {
        Self(cause.to_string())
    }
}
