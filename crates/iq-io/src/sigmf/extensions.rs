//! `core:extensions`: a list of declarations, or in SigMF 0.0.x an object.

use serde_json::{Value, json};

use crate::ErrorKind;

/// Namespaces that only describe a recording, and do not change how its samples are read.
const SUPPORTED_EXTENSIONS: [&str; 9] = [
    "adsb",
    "antenna",
    "capture_details",
    "core",
    "mimoscope",
    "signal",
    "spatial",
    "traceability",
    "wifi",
];

/// The declaration of a namespace that readers may ignore.
pub(super) fn declare_optional(name: &str) -> Value {
    json!({ "name": name, "version": "1.0.0", "optional": true })
}

/// The declarations in SigMF 1.x form. In 0.0.x each name maps to `"optional"`, with no version,
/// or to the version that is required.
pub(super) fn list_declarations(extensions: &Value) -> Vec<Value> {
    let convert = |(name, value): (&String, &Value)| {
        let required_version = value.as_str().filter(|&value| value != "optional");
        let version = required_version.unwrap_or("0.0.0");
        json!({ "name": name, "version": version, "optional": required_version.is_none() })
    };
    match extensions {
        Value::Array(declarations) => declarations.clone(),
        Value::Object(versions) => versions.iter().map(convert).collect(),
        _ => Vec::new(),
    }
}

/// Fails if the recording requires an unsupported extension, which may redefine its samples.
pub(super) fn check_required(extensions: &Value) -> Result<(), ErrorKind> {
    let is_unsupported = |declaration: &Value| {
        declaration["optional"] == false
            && !SUPPORTED_EXTENSIONS.iter().any(|&name| declaration["name"] == name)
    };
    list_declarations(extensions).into_iter().find(is_unsupported).map_or(Ok(()), |declaration| {
        Err(ErrorKind::Unsupported(format!(
            "the recording requires the unsupported SigMF extension {}; if the samples can be \
             read without it, declare it optional in core:extensions",
            declaration["name"]
        )))
    })
}
