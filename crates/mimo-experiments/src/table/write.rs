use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use iq_io::{AtomicFile, NpyWriter};
use modclass_ml::parallel;

use super::{FRAME_COLUMN, Table, TableFormat, arff, delimited};
use crate::error::{Error, WithPath};

/// Rows that one thread formats at a time.
const BATCH_ROWS: usize = 512;

impl Table {
    /// Writes the columns `frame`, the features and the class. The write is atomic.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the file cannot be written.
    pub fn write(&self, path: &Path, format: TableFormat) -> Result<(), Error> {
        let mut file = AtomicFile::create(path).with_path(path)?;
        let written = match format {
            TableFormat::Csv => self.write_csv(&mut file),
            TableFormat::Arff => self.write_arff(&mut file),
            TableFormat::Npy => self.write_npy(&mut file),
        };
        written.and_then(|()| file.commit()).with_path(path)
    }

    fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let names = self.data.features().iter().chain([&self.class_column]);
        let names: Vec<_> = names.map(|name| delimited::escape_cell(name)).collect();
        writeln!(out, "{FRAME_COLUMN},{}", names.join(","))?;
        let classes: Vec<_> =
            self.data.classes().iter().map(|c| delimited::escape_cell(c)).collect();
        self.write_rows(out, &classes)
    }

    fn write_arff(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "% `{FRAME_COLUMN}` is no feature: remove it before learning.")?;
        writeln!(out, "@relation mimoscope\n@attribute {FRAME_COLUMN} numeric")?;
        for name in self.data.features() {
            writeln!(out, "@attribute {} numeric", arff::quote_value(name))?;
        }
        let classes: Vec<_> =
            self.data.classes().iter().map(|class| arff::quote_value(class)).collect();
        let name = arff::quote_value(&self.class_column);
        writeln!(out, "@attribute {name} {{{}}}\n@data", classes.join(","))?;
        self.write_rows(out, &classes)
    }

    fn write_rows(&self, out: &mut impl Write, classes: &[Cow<'_, str>]) -> io::Result<()> {
        let rows = self.data.labels().len();
        let starts: Vec<usize> = (0..rows).step_by(BATCH_ROWS).collect();
        let format_batch = |&start: &usize| {
            let (mut text, mut number) = (String::new(), zmij::Buffer::new());
            for row in start..rows.min(start + BATCH_ROWS) {
                text += &self.data.groups()[row].to_string();
                for &value in self.data.row(row) {
                    text.push(',');
                    text += number.format_finite(value);
                }
                text.extend([",", &classes[self.data.labels()[row]], "\n"]);
            }
            text
        };
        starts.chunks(8 * rayon::current_num_threads()).try_for_each(|starts| {
            parallel::map(starts.iter(), format_batch)
                .try_for_each(|text| out.write_all(text.as_bytes()))
        })
    }

    fn write_npy(&self, out: &mut impl Write) -> io::Result<()> {
        let data = &self.data;
        let shape = [data.labels().len(), data.features().len() + 2].map(|size| size as u64);
        let (mut matrix, mut line) = (NpyWriter::new(out, &shape)?, Vec::new());
        for ((row, &frame), &class) in data.rows().zip(data.groups()).zip(data.labels()) {
            line.clear();
            line.push(frame as f64);
            line.extend(row.iter().map(|&value| f64::from(value)));
            line.push(class as f64);
            matrix.write(&line)?;
        }
        matrix.finish().map(drop)
    }
}
