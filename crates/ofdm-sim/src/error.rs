//! The error of an invalid parameter.

use std::fmt::Debug;

/// A parameter is out of range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` must {requirement}, got {actual}")]
#[non_exhaustive]
pub struct Error {
    /// The name of the field.
    pub name: &'static str,
    /// The values that it may have.
    pub requirement: &'static str,
    /// Its value.
    pub actual: String,
}

/// An error for the parameter `name`, unless `is_valid`.
pub(crate) fn check_parameter(
    is_valid: bool,
    name: &'static str,
    requirement: &'static str,
    actual: &dyn Debug,
) -> Result<(), Error> {
    is_valid.ok_or_else(|| Error { name, requirement, actual: format!("{actual:?}") })
}
