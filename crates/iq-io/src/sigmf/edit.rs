//! Edits of a metadata file that leave every other value as it was written.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Result, Value};

use super::extensions::{declare_optional, list_declarations};
use super::metadata::{VERSION, deserialize_count};
use crate::json::RawObject;

const EXTENSIONS: &str = "core:extensions";

/// A metadata file, split into its three parts.
#[derive(Debug, Default)]
pub(super) struct EditableMetadata {
    pub global: RawObject,
    pub captures: Vec<RawObject>,
    pub annotations: Vec<RawObject>,
    /// The top-level object, which may have other keys too.
    root: RawObject,
}

impl EditableMetadata {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let root: RawObject = serde_json::from_slice(text)?;
        Ok(Self {
            global: root.get("global")?.unwrap_or_default(),
            captures: root.get("captures")?.unwrap_or_default(),
            annotations: root.get("annotations")?.unwrap_or_default(),
            root,
        })
    }

    /// The text of the file, with the annotations in ascending order.
    pub fn into_text(mut self) -> Result<Vec<u8>> {
        if !self.global.contains_key("core:version") {
            self.global.insert("core:version", VERSION);
        }
        self.annotations.sort_by_cached_key(get_sample_start);
        self.root.insert_object("global", self.global);
        self.root.insert_objects("captures", self.captures);
        self.root.insert_objects("annotations", self.annotations);
        self.root.to_file_contents()
    }

    /// Declares each of `namespaces` that is not declared yet. SigMF 0.0.x, whose declarations
    /// have another form, is upgraded.
    pub fn declare_extensions(&mut self, namespaces: &[&str]) -> Result<()> {
        let extensions: Value = self.global.get(EXTENSIONS)?.unwrap_or_default();
        let declared = list_declarations(&extensions);
        let is_declared = |name: &str| declared.iter().any(|entry| entry["name"] == name);
        let mut missing = Vec::new();
        for &name in namespaces.iter().filter(|&&name| name != "core" && !is_declared(name)) {
            if let Err(index) = missing.binary_search(&name) {
                missing.insert(index, name);
            }
        }
        let missing: Vec<_> = missing.into_iter().map(declare_optional).collect();
        if extensions.is_object() {
            self.global.insert("core:version", VERSION);
            self.global.insert(EXTENSIONS, declared);
        }
        if !missing.is_empty() {
            let mut list: Vec<Box<RawValue>> = self.global.get(EXTENSIONS)?.unwrap_or_default();
            for declaration in &missing {
                list.push(to_raw_value(declaration)?);
            }
            self.global.insert_text(EXTENSIONS, to_raw_value(&list)?);
        }
        Ok(())
    }
}

/// Sets `core:<name>` to `value`. The first different value that this replaces is kept as
/// `mimoscope:original_<name>`; returns whether the object has that key.
pub(super) fn override_value(object: &mut RawObject, name: &str, value: f64) -> Result<bool> {
    let (key, original_key) = (format!("core:{name}"), format!("mimoscope:original_{name}"));
    if object.get(&key)? != Some(value) {
        if let Some(original) = object.get(&key)?.filter(|_| !object.contains_key(&original_key)) {
            object.insert_text(&original_key, original);
        }
        object.insert(&key, value);
    }
    Ok(object.contains_key(&original_key))
}

/// The `core:sample_start` of a capture or an annotation; 0 if it has no valid one.
pub(super) fn get_sample_start(object: &RawObject) -> u64 {
    let start: Option<Value> = object.get("core:sample_start").ok().flatten();
    start.and_then(|start| deserialize_count(start).ok()).unwrap_or(0)
}
