//! The keys of a metadata file that locate and describe the samples.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::blob::Blob;
use crate::{ErrorKind, limits};

/// The version of the specification that written files follow.
pub(super) const VERSION: &str = "1.2.0";

#[derive(Deserialize)]
pub(super) struct Metadata {
    pub global: Global,
    #[serde(default)]
    pub captures: Vec<Capture>,
}

#[derive(Deserialize)]
pub(super) struct Global {
    #[serde(rename = "core:datatype")]
    pub datatype: String,
    #[serde(rename = "core:sample_rate")]
    pub sample_rate: Option<f64>,
    #[serde(
        rename = "core:num_channels",
        default = "default_channel_count",
        deserialize_with = "deserialize_count"
    )]
    pub channel_count: u64,
    #[serde(rename = "core:offset", default, deserialize_with = "deserialize_count")]
    pub offset: u64,
    #[serde(rename = "core:dataset")]
    pub dataset: Option<String>,
    #[serde(rename = "core:trailing_bytes", default, deserialize_with = "deserialize_count")]
    pub trailing_bytes: u64,
    #[serde(rename = "core:sha512")]
    pub sha512: Option<String>,
    #[serde(rename = "core:extensions", default)]
    pub extensions: Value,
    /// The length of each frame of a dataset; 0 for an ordinary recording.
    #[serde(rename = "mimoscope:frame_samples", default)]
    pub frame_samples: u64,
}

#[derive(Default, Deserialize)]
pub(super) struct Capture {
    #[serde(rename = "core:sample_start", default, deserialize_with = "deserialize_count")]
    pub start: u64,
    #[serde(rename = "core:header_bytes", default, deserialize_with = "deserialize_count")]
    pub header_bytes: u64,
    #[serde(rename = "core:frequency")]
    pub frequency: Option<f64>,
    /// This and `datetime` are untyped, so that an invalid value does not prevent reading.
    #[serde(rename = "core:global_index", default)]
    pub global_index: Value,
    #[serde(rename = "core:datetime", default)]
    pub datetime: Value,
}

/// The text of a metadata or collection file, without a byte-order mark.
pub(super) fn read_text(blob: &Blob) -> Result<Vec<u8>, ErrorKind> {
    ErrorKind::check_limit(blob.len(), limits::MAX_METADATA_BYTES, "bytes of metadata")?;
    let start = if blob.read_range(0, 3)? == "\u{feff}".as_bytes() { 3 } else { 0 };
    Ok(blob.read_range(start, u64::MAX)?)
}

pub(super) fn parse_text<T: DeserializeOwned>(text: &[u8]) -> Result<T, ErrorKind> {
    serde_json::from_slice(text).map_err(malformed)
}

/// A count, which JSON lets a writer spell `1000.0` or `1e3`.
pub(super) fn deserialize_count<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<u64, D::Error> {
    let number = serde_json::Number::deserialize(deserializer)?;
    let float = number.as_f64().filter(|value| *value >= 0.0 && value.fract() == 0.0);
    let count = number.as_u64().or(float.map(|value| value as u64));
    count.ok_or_else(|| D::Error::custom(format!("{number} is not a count")))
}

pub(super) fn malformed(detail: impl ToString) -> ErrorKind {
    ErrorKind::malformed("SigMF", detail)
}

fn default_channel_count() -> u64 {
    1
}
