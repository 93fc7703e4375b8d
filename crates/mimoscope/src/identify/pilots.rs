//! The options of `identify` for frames with pilots.

use std::path::Path;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mimo_identify::{Assignment, Method, PilotBook, PilotOptions};

use crate::failure::usage_error;

#[derive(clap::Args)]
#[command(next_help_heading = "Counting antennas from pilots")]
pub struct PilotArgs {
    /// The pilots that start each frame: hadamard:L, dft:L, or an .npy of shape [sequences, L]
    #[arg(long, value_name = "SPEC")]
    pilots: Option<String>,
    /// Which sequences the antennas use [default: any]
    #[arg(long, requires = "pilots", value_name = "WHICH", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Assignment::ALL.map(Assignment::name)).try_map(|name| name.parse::<Assignment>()))]
    assignment: Option<Assignment>,
    /// The maximum number of transmit antennas [default: the number of sequences, at most 8]
    #[arg(long, requires = "pilots", value_name = "N")]
    max_tx: Option<usize>,
    /// The noise variance per complex sample, in the units of the samples as read
    #[arg(long, requires = "pilots", value_name = "V", allow_negative_numbers = true)]
    noise_var: Option<f64>,
    /// How to count [default: bayes]
    #[arg(long, requires = "pilots", value_name = "NAME", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Method::ALL.map(Method::name)).try_map(|name| name.parse::<Method>()))]
    method: Option<Method>,
    /// For the GLRTs: the probability of counting too many [default: 0.01]
    #[arg(long, requires = "pilots", value_name = "ALPHA", allow_negative_numbers = true)]
    pfa: Option<f64>,
}

impl PilotArgs {
    pub fn build_options(&self) -> anyhow::Result<Option<PilotOptions>> {
        let Some(spec) = &self.pilots else { return Ok(None) };
        let book = match self.codebook_path() {
            Some(path) => PilotBook::new(iq_io::read_matrix(path)?.view()).context(spec.clone())?,
            None => spec.parse().map_err(usage_error)?,
        };
        Ok(Some(PilotOptions {
            book,
            assignment: self.assignment.unwrap_or_default(),
            max_tx: self.max_tx,
            noise_var: self.noise_var,
            method: self.method.unwrap_or_default(),
            pfa: self.pfa,
        }))
    }

    /// The pilot book's file, if it is not a built-in one.
    pub fn codebook_path(&self) -> Option<&Path> {
        let path = Path::new(self.pilots.as_ref()?);
        path.extension()?.eq_ignore_ascii_case("npy").then_some(path)
    }
}
