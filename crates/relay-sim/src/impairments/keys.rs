use std::ops::RangeInclusive;

use crate::Error;
use crate::validation::check_range;

/// Validates optional keys, and records which of them have an effect.
#[derive(Default)]
pub(super) struct KeyReader {
    /// The first key that has an effect.
    pub first_key: Option<&'static str>,
    /// The first key that invalidates y = G x + n.
    pub non_flat_key: Option<&'static str>,
}

impl KeyReader {
    /// Records an impairment under which y = G x + n still holds.
    pub fn record_flat(&mut self, key: &'static str) {
        self.first_key.get_or_insert(key);
    }

    /// Records an impairment that invalidates y = G x + n.
    pub fn record_non_flat(&mut self, key: &'static str) {
        self.record_flat(key);
        self.non_flat_key.get_or_insert(key);
    }

    /// The value of a key for which 0 means off; `None` if it is 0 or unset.
    pub fn read_flat(
        &mut self,
        key: &'static str,
        value: Option<f64>,
        range: RangeInclusive<f64>,
    ) -> Result<Option<f64>, Error> {
        let value = check_optional(key, value, range)?.filter(|&value| value != 0.0);
        Ok(value.inspect(|_| self.record_flat(key)))
    }

    /// [`Self::read_flat`], for an impairment that invalidates y = G x + n.
    pub fn read_non_flat(
        &mut self,
        key: &'static str,
        value: Option<f64>,
        range: RangeInclusive<f64>,
    ) -> Result<Option<f64>, Error> {
        Ok(self.read_flat(key, value, range)?.inspect(|_| self.record_non_flat(key)))
    }
}

pub(super) fn check_optional(
    key: &'static str,
    value: Option<f64>,
    range: RangeInclusive<f64>,
) -> Result<Option<f64>, Error> {
    value.map(|value| check_range(key, value, range)).transpose()
}

/// Rejects a `key` that is set although the `required` key, which it modifies, is not.
pub(super) fn check_dependency<T, U>(
    key: &'static str,
    value: Option<T>,
    required: &'static str,
    required_value: Option<U>,
) -> Result<(), Error> {
    match (value, required_value) {
        (Some(_), None) => Err(Error::MissingKey { key, required }),
        _ => Ok(()),
    }
}
