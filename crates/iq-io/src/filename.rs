//! The sample rate and centre frequency that recorders put in a file's name or in a sidecar file.
//!
//! Each pattern is one recorder's own. A lone `4sps`, `9m` or `1000Hz` is not parsed, since it is
//! as likely to be an oversampling factor, a bit rate or a tone.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::{Datatype, Format, Recording};

/// PortaPack writes a few short lines.
const MAX_SIDECAR_BYTES: u64 = 4096;

/// In Hz.
#[derive(Clone, Copy)]
struct Parameters {
    centre_frequency: f64,
    sample_rate: Option<f64>,
}

/// Supplies the values that the header of `recording` lacks, from its sidecar or else its name.
pub(crate) fn apply_conventions(mut recording: Recording, path: &Path) -> Recording {
    let (sidecar, from_sidecar) = read_portapack_sidecar(path).unzip();
    recording.files.extend(sidecar);
    if let Some(parameters) = from_sidecar.or_else(|| parse_name(path)) {
        recording.sample_rate = recording.sample_rate.or(parameters.sample_rate);
        // Recorders write 0 for a source that has no tuner.
        let centre = Some(parameters.centre_frequency).filter(|&centre| centre > 0.0);
        let segment = &mut recording.segments[0];
        segment.centre_frequency = segment.centre_frequency.or(centre);
    }
    recording
}

/// The format that a recorder's naming pattern implies, where the extension gives none.
pub(crate) fn detect_format(path: &Path) -> Option<Format> {
    parse_gqrx(path.file_name()?.to_str()?).map(|_| Format::Raw(Datatype::CF32))
}

fn parse_name(path: &Path) -> Option<Parameters> {
    let stem = path.file_stem()?.to_string_lossy();
    let fields: Vec<_> = stem.split('_').collect();
    parse_gqrx(&path.file_name()?.to_string_lossy())
        .or_else(|| parse_satdump(&fields))
        .or_else(|| parse_urh(&stem))
        .or_else(|| parse_rtl_433(&fields))
        .or_else(|| parse_baseband_wav(&fields))
}

/// `gqrx_<date>_<time>_<Hz>_<rate>_fc.raw`.
fn parse_gqrx(name: &str) -> Option<Parameters> {
    let name = name.to_ascii_lowercase();
    let ["gqrx", _, _, centre, rate, "fc.raw"] = name.split('_').collect::<Vec<_>>()[..] else {
        return None;
    };
    Parameters::new(parse_decimal(centre, 0)?, parse_decimal(rate, 0)?)
}

/// `<date>_<time>_<rate>SPS_<centre>Hz`.
fn parse_satdump(fields: &[&str]) -> Option<Parameters> {
    fields.array_windows().find_map(|[rate, centre]| {
        Parameters::new(parse_quantity(centre, "Hz")?, parse_quantity(rate, "SPS")?)
    })
}

/// `<device>-<time>-433_92MHz-2MSps[-<bandwidth>Hz]`, with `_` as the decimal separator.
fn parse_urh(stem: &str) -> Option<Parameters> {
    let stem = stem.replace('_', ".");
    stem.split('-').collect::<Vec<_>>().array_windows().find_map(|[centre, rate]| {
        Parameters::new(parse_quantity(centre, "Hz")?, parse_quantity(rate, "Sps")?)
    })
}

/// `g001_433.92M_250k`: the centre is always in MHz and the rate in kHz, in either order.
fn parse_rtl_433(fields: &[&str]) -> Option<Parameters> {
    let find_value = |suffix, exponent| {
        fields.iter().rev().find_map(|field| parse_decimal(field.strip_suffix(suffix)?, exponent))
    };
    Parameters::new(find_value('M', 6)?, find_value('k', 3)?)
}

/// SDR++'s `baseband_<centre>Hz_<time>_<date>`, SDR#'s `SDRSharp_<date>_<time>_<centre>Hz_IQ` and
/// HDSDR's `HDSDR_<date>_<time>_<centre>kHz_RF`. Their audio recordings (`audio_`, `_AF`) are named
/// after the demodulator's frequency, which is not a centre.
fn parse_baseband_wav(fields: &[&str]) -> Option<Parameters> {
    let centre_frequency = (0..fields.len()).find_map(|index| match fields[index..] {
        ["baseband", centre, ..]
        | ["SDRSharp", _, _, centre]
        | ["SDRSharp", _, _, centre, "IQ", ..]
        | ["HDSDR", _, _, centre, "RF", ..] => parse_quantity(centre, "Hz"),
        _ => None,
    })?;
    Some(Parameters { centre_frequency, sample_rate: None })
}

/// The `.TXT` file of `key=value` lines that accompanies a `.C16` or `.C8` file, and its values.
fn read_portapack_sidecar(path: &Path) -> Option<(PathBuf, Parameters)> {
    let extension = path.extension()?.to_ascii_lowercase();
    if extension != "c16" && extension != "c8" {
        return None;
    }
    let candidates = ["TXT", "txt"].map(|extension| path.with_extension(extension));
    let sidecar = candidates.into_iter().find(|sidecar| sidecar.is_file())?;
    let mut text = String::new();
    File::open(&sidecar).ok()?.take(MAX_SIDECAR_BYTES).read_to_string(&mut text).ok()?;
    let find_value = |key: &str| {
        let mut entries = text.lines().filter_map(|line| line.split_once('='));
        parse_decimal(entries.find(|(name, _)| name.trim() == key)?.1.trim(), 0)
    };
    Some((sidecar, Parameters::new(find_value("center_frequency")?, find_value("sample_rate")?)?))
}

impl Parameters {
    fn new(centre_frequency: f64, sample_rate: f64) -> Option<Self> {
        (sample_rate > 0.0).then_some(Self { centre_frequency, sample_rate: Some(sample_rate) })
    }
}

/// A decimal number, an optional SI prefix, and `unit`.
fn parse_quantity(text: &str, unit: &str) -> Option<f64> {
    let text = text.strip_suffix(unit)?;
    [("k", 3), ("K", 3), ("M", 6), ("G", 9), ("", 0)]
        .into_iter()
        .find_map(|(prefix, exponent)| parse_decimal(text.strip_suffix(prefix)?, exponent))
}

/// `digits` × 10^`exponent`, rounded once.
fn parse_decimal(digits: &str, exponent: u8) -> Option<f64> {
    let is_decimal = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    format!("{digits}e{exponent}").parse().ok().filter(|_| is_decimal)
}
