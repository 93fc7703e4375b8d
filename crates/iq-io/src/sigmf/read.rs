//! Reads one metadata file and its data.

use std::path::Path;

use serde::Deserialize;

use super::annotation::unbounded_length;
use super::captures::Captures;
use super::extensions;
use super::metadata::{Metadata, malformed, parse_text, read_text};
use super::paths::{DATA, replace_extension, resolve_sibling_path};
use super::source::FileSource;
use crate::store::Store;
use crate::{Annotation, Error, ErrorKind, OpenOptions, Recording};

/// The largest data file that is hashed when only a window of it is requested.
const MAX_ALWAYS_HASHED_BYTES: u64 = 1 << 26;

/// Separate from [`Metadata`], since there may be millions and reading samples needs none.
#[derive(Deserialize)]
struct AnnotationList {
    #[serde(default)]
    annotations: Vec<Annotation>,
}

pub(super) fn open(
    source: &FileSource,
    path: &Path,
    options: &OpenOptions,
) -> Result<Recording, ErrorKind> {
    let text = read_text(&source.open(path, "metadata")?)?;
    let Metadata { global, captures } = parse_text(&text)?;
    extensions::check_required(&global.extensions)?;
    let datatype = global.datatype.parse();
    let datatype =
        datatype.map_err(|_| malformed(format!("unknown core:datatype {:?}", global.datatype)))?;
    let data_path = match &global.dataset {
        Some(name) => resolve_sibling_path(path, name)?,
        None => replace_extension(path, DATA),
    };
    let blob = source.open(&data_path, "data")?;
    let mut store = Store::interleaved(blob, datatype, global.channel_count)?;
    let captures = Captures::new(captures, global.offset)?;

    let file_bytes = store.blob.len().saturating_sub(global.trailing_bytes);
    let (ranges, is_complete) = captures.locate_samples(file_bytes, store.step_bytes());
    let truncation = (!is_complete).then(|| "the file is cut off before its last capture".into());
    let mut warnings = Vec::from_iter(store.set_byte_ranges(&ranges).or(truncation));
    if let Some(hash) = global.sha512.as_deref().filter(|hash| !hash.is_empty()) {
        if options.window.is_some() && store.blob.len() > MAX_ALWAYS_HASHED_BYTES {
            warnings.push("the hash was not checked, since only a window is read".into());
        } else if !store.blob.has_hash(hash)? {
            return Err(ErrorKind::WrongHash(data_path));
        }
    }
    let paired_channel_count = options.channels.and_then(|count| count.checked_mul(2));
    if store.is_real() && paired_channel_count == Some(global.channel_count) {
        store.pair_channels();
    }
    if global.frame_samples > 0 && store.samples.is_multiple_of(global.frame_samples) {
        (store.frames, store.samples) =
            (store.samples / global.frame_samples, global.frame_samples);
    }
    let sample_rate = global.sample_rate.filter(|&rate| rate > 0.0);
    Ok(Recording {
        path: path.to_owned(),
        files: vec![path.to_owned(), data_path],
        sample_rate,
        segments: captures.find_segments(sample_rate),
        first_index: Some(global.offset),
        warnings,
        metadata: Some(text),
        ..Recording::from_store(store)
    })
}

impl Recording {
    /// The annotations of a single SigMF recording, with starts counted from its first sample.
    ///
    /// # Errors
    ///
    /// If an annotation is malformed.
    pub fn annotations(&self) -> Result<Vec<Annotation>, Error> {
        let Some(text) = &self.metadata else { return Ok(Vec::new()) };
        parse_annotations(text, self.frames() as u64 * self.samples())
            .map_err(|kind| kind.with_path(&self.path))
    }
}

fn parse_annotations(text: &[u8], sample_count: u64) -> Result<Vec<Annotation>, ErrorKind> {
    let Metadata { global, captures } = parse_text(text)?;
    let captures = Captures::new(captures, global.offset)?;
    let AnnotationList { mut annotations } = parse_text(text)?;
    let starts = annotations.iter().map(|annotation| annotation.start);
    let origin = captures.find_annotation_origin(global.offset, starts);
    for annotation in &mut annotations {
        annotation.start = annotation.start.saturating_sub(origin);
        if annotation.length == unbounded_length() {
            let end = captures.find_next_start(annotation.start).unwrap_or(sample_count);
            annotation.length = end.saturating_sub(annotation.start);
        }
    }
    Ok(annotations)
}
