//! What to simulate, as a scenario file states it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use mimo_core::Modulation;
use relay_sim::LinkParams;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::error::{Error, ScenarioError, WithPath};

/// Links, modulations and SNRs to simulate. Every list is an axis of a [`Grid`](crate::Grid).
///
/// ```
/// use mimo_experiments::{Grid, Scenario};
///
/// let scenario: Scenario = "snr_db = [0, 10]\nlink.relays = [1, 2, 3]".parse()?;
/// assert_eq!(scenario, Scenario { snr_db: vec![0.0, 10.0], ..Scenario::default() }.with("relays", [1, 2, 3]));
/// assert_eq!(Grid::new(&scenario)?.points().len(), 6);
/// # Ok::<(), mimo_experiments::ScenarioError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Scenario {
    /// The key of all randomness.
    pub seed: u64,
    /// Frames for each modulation at each grid point.
    pub frames: u64,
    /// Payload symbols on each stream.
    #[serde(serialize_with = "serialize_scalar_or_list")]
    pub symbols: Vec<usize>,
    /// The classes.
    pub modulations: Vec<Modulation>,
    /// The mean SNR of the links to the receiver.
    pub snr_db: Vec<f64>,
    /// The fields of [`LinkParams`] that differ from its defaults, each a value or a list.
    pub link: BTreeMap<String, Value>,
}

const KEYS: &str = "seed, frames, symbols, modulations, snr_db, link";
const MAX_FILE_BYTES: u64 = 1 << 22;

impl Default for Scenario {
    fn default() -> Self {
        Self {
            seed: 1,
            frames: 1000,
            symbols: vec![512],
            modulations: Modulation::PAPER.to_vec(),
            snr_db: vec![-5.0, 0.0, 5.0],
            link: BTreeMap::new(),
        }
    }
}

impl Scenario {
    /// Reads a scenario file.
    ///
    /// # Errors
    /// If the file is unreadable, larger than 4 MB, or not a valid scenario.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut text = String::new();
        File::open(path)
            .with_path(path)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_string(&mut text)
            .with_path(path)?;
        let is_within_limit = text.len() as u64 <= MAX_FILE_BYTES;
        let scenario =
            if is_within_limit { text.parse() } else { Err(ScenarioError::TooLarge("4 MB")) };
        scenario.map_err(|cause| Error::ScenarioFile { path: path.to_owned(), cause })
    }

    /// The same scenario over this link.
    pub fn with_link(self, link: &LinkParams) -> Self {
        Self { link: to_field_map(link), ..self }
    }

    /// The same scenario with one link parameter set to a value, or to a list of them.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.link.insert(key.to_owned(), value.into());
        self
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), ScenarioError> {
        match key {
            "seed" => self.seed = parse_value(key, value)?,
            "frames" => self.frames = parse_value(key, value)?,
            "symbols" => self.symbols = parse_list(key, value)?,
            "modulations" => self.modulations = parse_list(key, value)?,
            "snr_db" => self.snr_db = parse_list(key, value)?,
            "link" => self.link = parse_value(key, value)?,
            _ => {
                let hint = "the link's parameters go under [link]";
                return Err(ScenarioError::invalid_key(
                    key,
                    format!("unknown key; use {KEYS} ({hint})"),
                ));
            }
        }
        Ok(())
    }
}

/// Parses TOML.
impl FromStr for Scenario {
    type Err = ScenarioError;

    fn from_str(text: &str) -> Result<Self, ScenarioError> {
        toml::from_str::<Map<String, Value>>(text).map_err(Box::new)?.try_into()
    }
}

impl TryFrom<Map<String, Value>> for Scenario {
    type Error = ScenarioError;

    fn try_from(table: Map<String, Value>) -> Result<Self, ScenarioError> {
        let mut scenario = Self::default();
        table.iter().try_for_each(|(key, value)| scenario.set(key, value))?;
        Ok(scenario)
    }
}

/// A list's items, or a scalar as a list of one.
pub(crate) fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Every field of `link` by name, `kind` included.
pub(crate) fn to_field_map(link: &LinkParams) -> BTreeMap<String, Value> {
    serde_json::to_value(link).and_then(serde_json::from_value).expect("parameters are a table")
}

/// TOML has no null: it represents `nan` or `inf`.
pub(crate) fn ensure_finite<'a>(key: &str, value: &'a Value) -> Result<&'a Value, ScenarioError> {
    if value.is_null() { Err(ScenarioError::invalid_key(key, "must be finite")) } else { Ok(value) }
}

/// Names `key` in a type error, with the types in a user's words.
pub(crate) fn describe_type_error(key: &str, error: serde_json::Error) -> ScenarioError {
    let unsigned = "a whole number of 0 or more";
    let message = [("usize", unsigned), ("u64", unsigned), ("f64", "a number")].iter().fold(
        error.to_string(),
        |text, (name, description)| {
            text.replace(&format!("expected {name}"), &format!("expected {description}"))
        },
    );
    ScenarioError::invalid_key(key, message)
}

fn parse_value<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T, ScenarioError> {
    T::deserialize(ensure_finite(key, value)?).map_err(|error| describe_type_error(key, error))
}

fn parse_list<T: DeserializeOwned>(key: &str, value: &Value) -> Result<Vec<T>, ScenarioError> {
    as_list(value).iter().map(|item| parse_value(key, item)).collect()
}

fn serialize_scalar_or_list<S: Serializer>(
    values: &[usize],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match values {
        [one] => one.serialize(serializer),
        _ => values.serialize(serializer),
    }
}
