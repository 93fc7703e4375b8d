//! A user's constellation, read from a file.

use std::path::Path;

use anyhow::{Context, bail};
use mimo_core::{C32, Constellation};

/// The points in `path`, named by its stem.
pub fn read_constellation(path: &Path) -> anyhow::Result<Constellation> {
    let is_npy = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
    let points = match is_npy {
        true => read_npy(path)?,
        false => read_csv(path).with_context(|| path.display().to_string())?,
    };
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    Constellation::new(&name, &points).with_context(|| path.display().to_string())
}

/// A complex array, or a real one with the columns I and Q.
fn read_npy(path: &Path) -> anyhow::Result<Vec<C32>> {
    let matrix = iq_io::read_matrix(path)?;
    let is_real = matrix.as_slice().iter().all(|z| z.im == 0.0);
    if is_real && matrix.samples() == 2 && matrix.antennas() > 1 {
        return Ok(matrix.rows().map(|row| C32::new(row[0].re, row[1].re)).collect());
    }
    Ok(matrix.into_vec())
}

/// One point per line, as `I,Q` or as one complex number. Lines before the first point are headers.
fn read_csv(path: &Path) -> anyhow::Result<Vec<C32>> {
    let mut points = Vec::new();
    for (line_number, line) in (1..).zip(std::fs::read_to_string(path)?.lines()) {
        let line = line.trim_matches(|c: char| c.is_whitespace() || "\u{feff},;".contains(c));
        let is_header = points.is_empty() && !line.starts_with(|c| "0123456789+-.(".contains(c));
        match parse_point(line) {
            Some(point) => points.push(point),
            None if line.is_empty() || is_header => {}
            None => bail!("line {line_number}: expected `I,Q` or a complex number, got {line:?}"),
        }
    }
    Ok(points)
}

fn parse_point(line: &str) -> Option<C32> {
    // Where a semicolon or a tab separates the cells, a comma is a decimal mark.
    let line = line.replace(',', if line.contains([';', '\t']) { "." } else { ";" });
    let cells: Vec<&str> =
        line.split([';', '\t']).map(|c| c.trim_matches([' ', '"', '(', ')'])).collect();
    match cells[..] {
        [complex] => complex.parse().ok(),
        [re, im] => Some(C32::new(re.parse().ok()?, im.parse().ok()?)),
        _ => None,
    }
}
