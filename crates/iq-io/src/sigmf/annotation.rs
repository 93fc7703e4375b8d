//! One SigMF annotation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::metadata::deserialize_count;

const LOWER_EDGE: &str = "core:freq_lower_edge";
const UPPER_EDGE: &str = "core:freq_upper_edge";

/// A SigMF annotation. Here `start` counts from the file's first sample; in a file it includes
/// `core:offset`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    /// The first sample.
    #[serde(rename = "core:sample_start", default, deserialize_with = "deserialize_count")]
    pub start: u64,
    /// The number of samples. One that a file leaves out runs to the end of its capture.
    #[serde(
        rename = "core:sample_count",
        default = "unbounded_length",
        deserialize_with = "deserialize_count"
    )]
    pub length: u64,
    /// Every other key, with its namespace.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Annotation {
    /// An annotation with the short text that viewers show.
    pub fn new(start: u64, length: u64, label: &str) -> Self {
        Self { start, length, fields: Map::new() }.with("core:label", label)
    }

    /// Sets a key, such as `core:generator` or `mimoscope:snr_db`; a null is left out.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() {
            self.fields.insert(key.to_owned(), value);
        }
        self
    }

    /// Sets both frequency edges, in Hz: RF if the centre is known, else baseband.
    pub fn with_band(self, low: f64, high: f64) -> Self {
        self.with(LOWER_EDGE, low).with(UPPER_EDGE, high)
    }

    /// The lower and upper frequency edges in Hz, if it has both.
    pub fn band(&self) -> Option<(f64, f64)> {
        let get_edge = |key| self.fields.get(key)?.as_f64();
        get_edge(LOWER_EDGE).zip(get_edge(UPPER_EDGE))
    }

    /// The short text that viewers show.
    pub fn label(&self) -> Option<&str> {
        self.fields.get("core:label")?.as_str()
    }
}

pub(super) fn unbounded_length() -> u64 {
    u64::MAX
}
