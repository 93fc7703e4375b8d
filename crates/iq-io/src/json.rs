//! JSON objects that can be edited while every other value keeps its exact text.
//!
//! `serde_json::Value` would round a number that does not fit `f64` or 64 bits, such as a timestamp
//! in seconds with nine decimals.

use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// An object's entries, in their original order.
#[derive(Clone, Debug, Default)]
pub(crate) struct RawObject(Vec<(String, Entry)>);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Entry {
    Text(Box<RawValue>),
    Value(Value),
    Object(RawObject),
    Objects(Vec<RawObject>),
}

impl RawObject {
    /// The value of `key`; `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> serde_json::Result<Option<T>> {
        match self.0.iter().rfind(|(name, _)| name == key) {
            Some((_, Entry::Text(text))) => parse_raw(text),
            Some((_, entry)) => parse_raw(&to_raw_value(entry)?),
            None => Ok(None),
        }
    }

    /// The whole object as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        parse_raw(&to_raw_value(self)?)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        self.insert_entry(key, Entry::Value(value.into()));
    }

    pub fn insert_object(&mut self, key: &str, object: Self) {
        self.insert_entry(key, Entry::Object(object));
    }

    pub fn insert_objects(&mut self, key: &str, objects: Vec<Self>) {
        self.insert_entry(key, Entry::Objects(objects));
    }

    pub fn insert_text(&mut self, key: &str, text: Box<RawValue>) {
        self.insert_entry(key, Entry::Text(text));
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    /// Indented text with a final newline.
    pub fn to_file_contents(&self) -> serde_json::Result<Vec<u8>> {
        let mut text = serde_json::to_vec_pretty(self)?;
        text.push(b'\n');
        Ok(text)
    }

    fn insert_entry(&mut self, key: &str, entry: Entry) {
        match self.0.iter_mut().rfind(|(name, _)| name == key) {
            Some((_, existing)) => *existing = entry,
            None => self.0.push((key.to_owned(), entry)),
        }
    }
}

/// Parses bytes, as for a file: a parser of `str` would be a second copy of the code.
fn parse_raw<T: DeserializeOwned>(text: &RawValue) -> serde_json::Result<T> {
    serde_json::from_slice(text.get().as_bytes())
}

impl FromIterator<(String, Value)> for RawObject {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key, Entry::Value(value))).collect())
    }
}

impl Serialize for RawObject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, entry)| (key, entry)))
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = RawObject;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RawObject, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, text)) = map.next_entry()? {
            entries.push((key, Entry::Text(text)));
        }
        Ok(RawObject(entries))
    }
}
