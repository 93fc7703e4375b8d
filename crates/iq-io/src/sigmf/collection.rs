//! A collection: one recording for each antenna.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::metadata::{malformed, parse_text, read_text};
use super::paths::{COLLECTION, META, has_extension, is_same_file, resolve_sibling_path};
use super::read;
use super::source::FileSource;
use crate::json::RawObject;
use crate::{ErrorKind, OpenOptions, Recording};

const STREAMS: &str = "core:streams";

#[derive(Deserialize)]
struct CollectionFile {
    collection: Collection,
}

#[derive(Deserialize)]
struct Collection {
    #[serde(rename = "core:streams", default)]
    streams: Vec<Stream>,
}

/// Serde reads this from `{name, hash}` and from `[name, hash]`.
#[derive(Deserialize)]
struct Stream {
    name: String,
    #[serde(default)]
    hash: Option<String>,
}

impl Stream {
    fn resolve_path(&self, collection: &Path) -> Result<PathBuf, ErrorKind> {
        let mut meta = resolve_sibling_path(collection, &self.name)?;
        if !has_extension(&meta, META) {
            meta.add_extension(META);
        }
        Ok(meta)
    }
}

pub(super) fn open(
    source: &FileSource,
    path: &Path,
    options: &OpenOptions,
) -> Result<Recording, ErrorKind> {
    let file: CollectionFile = parse_text(&read_text(&source.open(path, "collection")?)?)?;
    let mut members = file.collection.streams.iter().map(|stream| {
        let meta = stream.resolve_path(path)?;
        match &stream.hash {
            Some(hash) if !source.open(&meta, "metadata")?.has_hash(hash)? => {
                Err(ErrorKind::WrongHash(meta))
            }
            _ => read::open(source, &meta, options),
        }
    });
    let mut recording = members.next().ok_or_else(|| malformed("core:streams is empty"))??;
    members.try_for_each(|member| recording.append_antennas(member?))?;
    recording.files.push(path.to_owned());
    Ok(recording)
}

/// A collection whose hash of one metadata file is valid, and must follow a change of that file.
#[derive(Debug)]
pub(super) struct Membership {
    pub path: PathBuf,
    text: Vec<u8>,
    stream_indices: Vec<usize>,
}

impl Membership {
    /// Searches the directory of `meta`: `core:collection` is optional, and names only one.
    pub fn find_all(meta: &Path) -> Result<Vec<Self>, ErrorKind> {
        let mut memberships = Vec::new();
        for entry in fs::read_dir(std::path::absolute(meta)?.with_file_name(""))? {
            let path = entry?.path();
            if has_extension(&path, COLLECTION) {
                memberships.extend(Self::read(path, meta));
            }
        }
        Ok(memberships)
    }

    /// `None` also for a collection that cannot be opened as it is.
    fn read(path: PathBuf, meta: &Path) -> Option<Self> {
        let text = read_text(&FileSource::Disk.open(&path, "collection").ok()?).ok()?;
        let streams = parse_text::<CollectionFile>(&text).ok()?.collection.streams;
        let member = FileSource::Disk.open(meta, "metadata").ok()?;
        let is_member = |stream: &Stream| {
            stream.resolve_path(&path).is_ok_and(|listed| is_same_file(&listed, meta))
                && stream.hash.as_ref().is_some_and(|hash| member.has_hash(hash).unwrap_or(false))
        };
        let stream_indices: Vec<_> =
            (0..streams.len()).filter(|&index| is_member(&streams[index])).collect();
        (!stream_indices.is_empty()).then_some(Self { path, text, stream_indices })
    }

    /// The collection file with `hash` for the member, and every other value unchanged.
    pub fn replace_hash(&self, hash: &str) -> serde_json::Result<Vec<u8>> {
        let mut file: RawObject = serde_json::from_slice(&self.text)?;
        let mut collection: RawObject = file.get("collection")?.unwrap_or_default();
        let mut streams: Vec<Box<RawValue>> = collection.get(STREAMS)?.unwrap_or_default();
        for &index in &self.stream_indices {
            let text = streams[index].get();
            streams[index] = if text.starts_with('[') {
                to_raw_value(&[&serde_json::from_slice::<Stream>(text.as_bytes())?.name, hash])?
            } else {
                let mut stream: RawObject = serde_json::from_slice(text.as_bytes())?;
                stream.insert("hash", hash);
                to_raw_value(&stream)?
            };
        }
        collection.insert_text(STREAMS, to_raw_value(&streams)?);
        file.insert_object("collection", collection);
        file.to_file_contents()
    }
}
