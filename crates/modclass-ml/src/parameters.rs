//! Hyperparameters by name, for callers that choose a backend at run time.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

/// Hyperparameters, with their values as JSON.
pub type Parameters = serde_json::Map<String, Value>;

/// Parses `KEY=VALUE`. The value is a number, `none`, numbers between commas, or a name.
///
/// # Errors
///
/// [`Error::Parameter`] if there is no `=`.
pub fn parse_parameter(text: &str) -> Result<(String, Value), Error> {
    let Some((key, text)) = text.split_once('=') else {
        let message = "needs a value: write KEY=VALUE".to_owned();
        return Err(Error::Parameter { name: text.to_owned(), message });
    };
    let text = text.trim().to_lowercase();
    let value = (text.parse().or_else(|_| format!("[{text}]").parse()).ok())
        .or_else(|| text.parse::<f64>().ok().filter(|x| x.is_finite()).map(Value::from))
        .unwrap_or_else(|| if text == "none" { Value::Null } else { text.into() });
    Ok((key.trim().replace('-', "_"), value))
}

pub(crate) fn to_parameters(backend: &impl Serialize) -> Parameters {
    // Through text, so that a single-precision 0.1 stays 0.1.
    let parameters = serde_json::to_string(backend).and_then(|text| serde_json::from_str(&text));
    parameters.expect("a backend is a struct of numbers and names")
}

/// A backend with these `parameters`. An error names the one that differs from `current`.
pub(crate) fn from_parameters<T: Serialize + DeserializeOwned>(
    current: &T,
    parameters: Parameters,
) -> Result<T, Error> {
    T::deserialize(&parameters).map_err(|cause| {
        let current = to_parameters(current);
        let changed = parameters.iter().find(|&(key, value)| current.get(key) != Some(value));
        let cause = (cause.to_string().replace("usize", "a whole number"))
            .replace("f32", "a number")
            .replace("f64", "a number");
        let name = changed.map(|(key, _)| key.clone()).unwrap_or_default();
        Error::Parameter { name, message: format!("has an unusable value ({cause})") }
    })
}

pub(crate) fn check_range<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let message = format!("must be from {} to {}, got {value}", range.start(), range.end());
    Err(Error::Parameter { name: name.to_owned(), message })
}
