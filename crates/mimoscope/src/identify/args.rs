//! The options of `identify`, and what they mean to the libraries.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use clap::{Arg, ArgAction, FromArgMatches};
use iq_io::{Format, OpenOptions};
use mimo_identify::{Identifier, Model, Options};
use modclass_ml::Backends;

use super::constellation::read_constellation;
use super::pilots::PilotArgs;
use crate::failure::usage_error;

/// The name that denotes standard input.
pub(super) const STDIN: &str = "-";

/// The maximum number of symbols saved for each signal of a capture. Twice as many would take
/// over 500 MB.
const MAX_SAVED_SYMBOLS: usize = 1 << 19;

/// The arguments of `mimoscope identify`.
#[derive(clap::Args)]
pub struct Args {
    /// Recordings (SigMF, NPY, WAV or raw IQ), or directories of them; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Print one JSON object per line instead of the table
    #[arg(long)]
    pub(super) json: bool,
    /// Print each answer as soon as it is final, from a pipe or a growing file, until Ctrl-C
    #[arg(long, conflicts_with_all = ["pool", "report", "annotate", "symbols_out"])]
    pub(super) follow: bool,
    #[command(flatten)]
    signal: SignalArgs,
    #[command(flatten)]
    pilots: PilotArgs,
    #[command(flatten)]
    pub(super) input: InputArgs,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The signal")]
struct SignalArgs {
    /// Samples per symbol, when known; 1 means that the file holds symbols
    #[arg(long, value_name = "N")]
    sps: Option<f64>,
    /// Roll-off of the root-raised-cosine pulse, when known
    #[arg(long, value_name = "B")]
    rolloff: Option<f64>,
    /// Restrict the answer to these, such as QPSK,OQPSK,2FSK,OOK [default: all built in]
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    modulations: Vec<String>,
    /// Add a candidate, named by the file's stem: its points as CSV or NPY. May be repeated
    #[arg(long = "constellation", value_name = "FILE", conflicts_with = "model")]
    constellations: Vec<PathBuf>,
    /// A model from `mimoscope train`, instead of the likelihood classifier
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The recording (numbers may be written 2.4e6 or 2.4M)")]
pub(super) struct InputArgs {
    /// How a file without a header is stored: cf32, cf64, ci16, ci8, cu8, ...
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// Samples per second [default: what the file says]
    #[arg(long, value_name = "HZ", value_parser = parse_quantity)]
    pub sample_rate: Option<f64>,
    /// The frequency that the receiver was tuned to [default: what the file says]
    #[arg(long, value_name = "HZ", value_parser = parse_quantity)]
    pub frequency: Option<f64>,
    /// Antennas interleaved in a raw file
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    channels: Option<u64>,
    /// Which array of a .mat or .npz file, if it holds several
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,
    /// The files are the antennas of one recording
    #[arg(long)]
    antennas: bool,
    /// A file's frames share a transmitter but not a channel: answer those that agree as one
    #[arg(long)]
    pub pool: bool,
    /// The first sample to read, from 0
    #[arg(long, value_name = "S", value_parser = parse_count)]
    start: Option<u64>,
    /// The number of samples to read
    #[arg(long, value_name = "N", value_parser = parse_count)]
    length: Option<u64>,
    /// Search only these frequencies: Hz from the centre or at RF, or cycles per sample
    #[arg(long, value_name = "LOW:HIGH", value_parser = parse_band, allow_hyphen_values = true)]
    pub band: Option<(f64, f64)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Files to write")]
pub(super) struct OutputArgs {
    /// A page with the spectrum, the signals, their constellations and the probabilities
    #[arg(long, value_name = "FILE.html", value_parser = extension_parser(&["html", "htm"]))]
    pub report: Option<PathBuf>,
    /// Add the signals to this SigMF recording, or to a new copy of the samples
    #[arg(long, value_name = "FILE.sigmf-meta", value_parser = extension_parser(&["sigmf-meta"]))]
    pub annotate: Option<PathBuf>,
    /// The recovered symbols: streams × symbols, or answers × streams × symbols
    #[arg(long, value_name = "FILE.npy", value_parser = extension_parser(&["npy"]))]
    pub symbols_out: Option<PathBuf>,
    #[arg(from_global)]
    pub force: bool,
}

impl Args {
    /// Parses the `arguments` that follow `identify` on a command line.
    ///
    /// # Errors
    ///
    /// A [`clap::Error`] if they are not valid.
    pub fn parse_from(arguments: impl IntoIterator<Item = OsString>) -> anyhow::Result<Self> {
        let force = Arg::new("force").long("force").action(ArgAction::SetTrue);
        let command = clap::Command::new("identify").no_binary_name(true).arg(force);
        let matches =
            <Self as clap::Args>::augment_args(command).try_get_matches_from(arguments)?;
        Ok(Self::from_arg_matches(&matches)?)
    }

    /// The identifier that all recordings share. It lacks the band, which can be validated only
    /// against each one's sample rate.
    ///
    /// # Errors
    ///
    /// A [`clap::Error`] if the arguments conflict or are out of range; another error if a model, a
    /// constellation or a pilot book cannot be read.
    pub fn build_identifier(&self) -> anyhow::Result<Identifier> {
        self.check_inputs()?;
        let SignalArgs { sps, rolloff, modulations, constellations, model } = &self.signal;
        let mut options = Options {
            sps: *sps,
            rolloff: *rolloff,
            sample_rate: self.input.sample_rate,
            centre_frequency: self.input.frequency,
            model: model.as_deref().map(read_model).transpose()?.map(Arc::new),
            pilots: self.pilots.build_options()?,
            ..Options::default()
        };
        options.restrict_modulations(modulations).map_err(usage_error)?;
        for path in constellations {
            options.candidates.push(read_constellation(path)?);
        }
        if self.output.symbols_out.is_some() {
            options.max_symbols = MAX_SAVED_SYMBOLS;
        }
        if self.input.band.is_some() && !options.is_capture() {
            return Err(usage_error(
                "--band searches a capture; it cannot go with --sps 1 or --pilots",
            ));
        }
        Identifier::new(options).map_err(usage_error)
    }

    /// The files of each recording, or why a directory gives none.
    pub(super) fn list_inputs(&self) -> Vec<anyhow::Result<Vec<PathBuf>>> {
        let expand = |path: &PathBuf| match path != STDIN && path.is_dir() {
            true => Ok(self.input.open_options().list_recordings(path)?),
            false => Ok(vec![path.clone()]),
        };
        let expanded = self.files.iter().map(expand);
        if self.input.antennas {
            return vec![expanded.collect::<anyhow::Result<Vec<_>>>().map(|lists| lists.concat())];
        }
        let separate = |files: anyhow::Result<Vec<PathBuf>>| match files {
            Ok(files) => files.into_iter().map(|file| Ok(vec![file])).collect(),
            Err(error) => vec![Err(error)],
        };
        expanded.flat_map(separate).collect()
    }

    /// Every file that the command line names to be read.
    pub(super) fn input_paths(&self) -> impl Iterator<Item = &Path> {
        self.files
            .iter()
            .map(PathBuf::as_path)
            .chain(self.signal.constellations.iter().map(PathBuf::as_path))
            .chain(self.signal.model.as_deref())
            .chain(self.pilots.codebook_path())
    }

    fn check_inputs(&self) -> anyhow::Result<()> {
        let stdin_count = self.files.iter().filter(|&file| file == STDIN).count();
        let message = if stdin_count > 0 && self.input.format.is_none() {
            &format!("standard input needs --format, one of {}", Format::NAMES)
        } else if stdin_count > 1 || (stdin_count > 0 && self.input.antennas) {
            "standard input is one whole recording; give --channels if it has several antennas"
        } else if self.input.length == Some(0) {
            "--length must be at least 1, got 0"
        } else if self.output.annotate.is_some() && self.list_inputs().len() > 1 {
            "--annotate describes one recording; give one file, or --antennas"
        } else if self.follow && self.list_inputs().len() > 1 {
            "--follow reads one recording; give one file, or --antennas"
        } else {
            return Ok(());
        };
        Err(usage_error(message))
    }
}

impl InputArgs {
    pub fn open_options(&self) -> OpenOptions {
        OpenOptions {
            format: self.format,
            channels: self.channels,
            window: self.window(),
            variable: self.variable.clone(),
            ..OpenOptions::default()
        }
    }

    pub fn window(&self) -> Option<Range<u64>> {
        let start = self.start.unwrap_or(0);
        let end = self.length.map_or(u64::MAX, |length| start.saturating_add(length));
        self.start.or(self.length).map(|_| start..end)
    }
}

/// A model that can read samples; one trained on a table of external features is bad input.
fn read_model(path: &Path) -> anyhow::Result<Model> {
    let model = mimo_experiments::load_model(path, &Backends::default())?;
    model.feature_config().with_context(|| path.display().to_string())?;
    Ok(model)
}

fn parse_quantity(text: &str) -> Result<f64, String> {
    let text = text.strip_suffix("Hz").unwrap_or(text);
    let scaled = [("k", "e3"), ("K", "e3"), ("M", "e6"), ("G", "e9")]
        .into_iter()
        .find_map(|(prefix, exponent)| Some(text.strip_suffix(prefix)?.to_owned() + exponent));
    let value = scaled.as_deref().unwrap_or(text).parse().ok();
    value
        .filter(|value: &f64| value.is_finite())
        .ok_or("expected a number, such as 2.4e6 or 2.4M".into())
}

fn parse_count(text: &str) -> Result<u64, String> {
    let value = Some(parse_quantity(text)?).filter(|value| *value >= 0.0 && value.fract() == 0.0);
    value.map(|value| value as u64).ok_or("expected a whole number of samples".into())
}

fn parse_band(text: &str) -> Result<(f64, f64), String> {
    let (low, high) = text.split_once(':').ok_or("expected LOW:HIGH, such as -20k:20k")?;
    let (low, high) = (parse_quantity(low)?, parse_quantity(high)?);
    if low < high {
        Ok((low, high))
    } else {
        Err(format!("LOW must be below HIGH, got {low} and {high}"))
    }
}

/// With a value left out, `--report a.wav b.wav` must not replace a recording.
fn extension_parser(
    extensions: &'static [&str],
) -> impl clap::builder::TypedValueParser<Value = PathBuf> {
    use clap::builder::{PathBufValueParser, TypedValueParser};
    PathBufValueParser::new().try_map(move |path| {
        let actual = path.extension().unwrap_or_default();
        let is_expected = extensions.iter().any(|extension| actual.eq_ignore_ascii_case(extension));
        if is_expected { Ok(path) } else { Err(format!("the name must end in .{}", extensions[0])) }
    })
}
