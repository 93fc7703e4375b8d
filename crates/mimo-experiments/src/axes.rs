//! The link table of a scenario, expanded into the parameters of each grid point.

use std::collections::{BTreeMap, HashSet};

use relay_sim::LinkParams;
use serde_json::{Map, Value, json};

use crate::ScenarioError;
use crate::scenario::{as_list, describe_type_error, ensure_finite, to_field_map};

/// Each link parameter's values, with the defaults filled in and every value in canonical form,
/// so that equal grids compare equal and a manifest does not depend on a later release's defaults.
pub(crate) struct Axes(BTreeMap<String, Value>);

impl Axes {
    pub fn new(table: &BTreeMap<String, Value>) -> Result<Self, ScenarioError> {
        let kind = table.get("kind").cloned().unwrap_or_else(|| "relay".into());
        if !kind.is_string() {
            return Err(ScenarioError::invalid_key(
                "link.kind",
                format!("must be \"relay\", \"direct\" or \"narrowband\", got {kind}"),
            ));
        }
        let mut axes = to_field_map(&parse_params("link.kind", json!({ "kind": kind }))?);
        for (key, given) in table {
            let name = format!("link.{key}");
            let canonicalise = |value| {
                let single = parse_params(
                    &name,
                    json!({ "kind": kind, key: ensure_finite(&name, value)? }),
                )?;
                Ok(to_field_map(&single).get(key).unwrap_or(value).clone())
            };
            let values: Vec<_> =
                as_list(given).iter().map(canonicalise).collect::<Result<_, ScenarioError>>()?;
            ensure_distinct(&name, &values)?;
            axes.insert(
                key.clone(),
                if let [one] = &values[..] { one.clone() } else { values.into() },
            );
        }
        Ok(Self(axes))
    }

    /// The number of combinations, which may be far too many to list.
    pub fn combination_count(&self) -> usize {
        self.0.values().fold(1, |count, values| count.saturating_mul(as_list(values).len()))
    }

    /// The keys that take several values.
    pub fn varied_keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, values)| as_list(values).len() > 1).map(|(key, _)| key)
    }

    /// Combination `index`, in which the alphabetically last key changes fastest.
    pub fn combination(&self, mut index: usize) -> Result<LinkParams, ScenarioError> {
        let mut table = Map::new();
        for (key, values) in self.0.iter().rev() {
            let values = as_list(values);
            table.insert(key.clone(), values[index % values.len()].clone());
            index /= values.len();
        }
        parse_params("link", table.into())
    }

    /// The table that lists these axes explicitly.
    pub fn to_table(&self) -> BTreeMap<String, Value> {
        self.0.clone()
    }
}

/// Returns an error for an axis with no value, or with one twice.
pub(crate) fn ensure_distinct(key: &str, values: &[impl ToString]) -> Result<(), ScenarioError> {
    let mut seen = HashSet::new();
    match values.iter().map(ToString::to_string).find(|value| !seen.insert(value.clone())) {
        Some(repeated) => Err(ScenarioError::invalid_key(key, format!("lists {repeated} twice"))),
        None if values.is_empty() => {
            Err(ScenarioError::invalid_key(key, "needs at least one value"))
        }
        None => Ok(()),
    }
}

fn parse_params(key: &str, table: Value) -> Result<LinkParams, ScenarioError> {
    serde_json::from_value(table).map_err(|error| describe_type_error(key, error))
}
