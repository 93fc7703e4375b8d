//! Adds annotations to a recording's metadata, or to a new copy of the recording.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::captures::Captures;
use super::collection::Membership;
use super::edit::{EditableMetadata, get_sample_start, override_value};
use super::metadata::{Global, malformed, read_text};
use super::paths::{DATA, META, has_extension, is_same_file, replace_extension};
use super::source::FileSource;
use super::write::build_capture;
use super::{copy, read};
use crate::blob::format_digest;
use crate::json::RawObject;
use crate::store::Store;
use crate::{Annotation, AtomicFile, Error, ErrorKind, OpenOptions, Recording, segment};

/// Options of an [`Annotator`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AnnotateOptions {
    /// The samples per second that the annotations assume, if not the recording's own.
    pub sample_rate: Option<f64>,
    /// The centre frequency in Hz that the annotations assume, if not the recording's own.
    pub centre_frequency: Option<f64>,
    /// Replace a pair of files that holds anything else with a copy of the recording. The
    /// recording's own files are never replaced.
    pub force: bool,
}

/// Writes annotations of a recording to a `.sigmf-meta` file.
///
/// If the file exists it must describe the same samples, and its contents are kept. If not, it is
/// created together with a `.sigmf-data` copy of the samples, since viewers open the two as a pair.
#[derive(Debug)]
pub struct Annotator<'a> {
    recording: &'a Recording,
    path: PathBuf,
    options: AnnotateOptions,
    target: Target<'a>,
}

#[derive(Debug)]
enum Target<'a> {
    /// The file exists and describes these samples; these collections hold its hash.
    ExistingMetadata(Vec<Membership>),
    /// Only metadata is written, since the data file is the recording itself.
    NewMetadata(&'a Store),
    /// Both files are written.
    NewPair,
}

impl<'a> Annotator<'a> {
    /// Checks that `path` describes `recording`, or can be created without replacing anything.
    /// It changes no file, so it can be called before the annotations are computed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::WouldOverwrite`] if either file of the pair holds something else and
    /// `options.force` is not set. Others if `path` is not named `*.sigmf-meta`, is malformed or
    /// not writable, or describes only some of the recording's antennas.
    pub fn new(
        recording: &'a Recording,
        path: impl AsRef<Path>,
        options: AnnotateOptions,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let checked = select_target(recording, path, options.force).and_then(|target| {
            let annotator = Self { recording, path: path.to_owned(), options, target };
            annotator.check_writable()?;
            Ok(annotator)
        });
        checked.map_err(|kind| kind.with_path(path))
    }

    /// Removes the annotations for which `is_superseded` holds, adds those of `annotations` that
    /// are not there yet, and replaces the file atomically. The file then states the sample rate
    /// and centre frequency that they assume, and the collections in its directory its new hash.
    ///
    /// # Errors
    ///
    /// If the metadata is malformed, or a file cannot be read or written.
    pub fn write(
        self,
        annotations: &[Annotation],
        is_superseded: impl Fn(&Annotation) -> bool,
    ) -> Result<(), Error> {
        self.build_text(annotations, &is_superseded)
            .and_then(|text| self.write_files(&text))
            .map_err(|kind| kind.with_path(&self.path))
    }

    fn check_writable(&self) -> Result<(), ErrorKind> {
        self.build_text(&[], &|_| false)?;
        AtomicFile::create(&self.path)?;
        match &self.target {
            Target::ExistingMetadata(memberships) => {
                memberships.iter().try_for_each(|member| create_related(&member.path).map(drop))
            }
            Target::NewMetadata(_) => Ok(()),
            Target::NewPair => create_related(&replace_extension(&self.path, DATA)).map(drop),
        }
    }

    fn build_text(
        &self,
        annotations: &[Annotation],
        is_superseded: &dyn Fn(&Annotation) -> bool,
    ) -> Result<Vec<u8>, ErrorKind> {
        let recording = self.recording;
        let mut metadata = match self.target {
            Target::ExistingMetadata(_) => {
                let text = read_text(&FileSource::Disk.open(&self.path, "metadata")?)?;
                EditableMetadata::parse(&text).map_err(malformed)?
            }
            Target::NewMetadata(store) => copy::build_metadata(recording, Some(store))?,
            Target::NewPair => {
                copy::build_metadata(recording, copy::get_verbatim_store(recording))?
            }
        };
        let offset = metadata.global.parse::<Global>().map_err(malformed)?.offset;
        let captures: Result<_, _> = metadata.captures.iter().map(RawObject::parse).collect();
        let captures = Captures::new(captures.map_err(malformed)?, offset)?;
        let origin = captures
            .find_annotation_origin(offset, metadata.annotations.iter().map(get_sample_start));

        // Edges are baseband where the recording has no centre, but the file may state one.
        let stated_segments = captures.find_segments(None);
        let shift_edges = |annotation: Annotation, sign: f64| {
            let stated = segment::split_at(&stated_segments, annotation.start).centre_frequency;
            let is_baseband = self.get_centre_frequency(annotation.start).is_none();
            match annotation.band().zip(stated.filter(|_| is_baseband)) {
                Some(((low, high), centre)) => {
                    annotation.with_band(low + sign * centre, high + sign * centre)
                }
                None => annotation,
            }
        };
        metadata.annotations.retain(|existing| {
            !existing.parse::<Annotation>().is_ok_and(|existing| {
                let start = existing.start.saturating_sub(origin);
                is_superseded(&shift_edges(Annotation { start, ..existing }, -1.0))
            })
        });
        let existing = metadata.annotations.iter().filter_map(|object| object.parse().ok());
        let mut present: HashSet<Value> = existing.collect();
        for annotation in annotations {
            let start = annotation.start.saturating_add(origin);
            let value = json!(Annotation { start, ..shift_edges(annotation.clone(), 1.0) });
            if present.insert(value.clone())
                && let Value::Object(fields) = value
            {
                metadata.annotations.push(RawObject::from_iter(fields));
            }
        }

        let keys = annotations.iter().flat_map(|annotation| annotation.fields.keys());
        let mut namespaces: Vec<_> = keys.filter_map(|key| Some(key.split_once(':')?.0)).collect();
        if self.state_parameters(&mut metadata, &captures).map_err(malformed)? {
            namespaces.push("mimoscope");
        }
        metadata.declare_extensions(&namespaces).map_err(malformed)?;
        metadata.into_text().map_err(malformed)
    }

    /// The centre that the annotations assume at sample `index`.
    fn get_centre_frequency(&self, index: u64) -> Option<f64> {
        let recorded = segment::split_at(&self.recording.segments, index).centre_frequency;
        self.options.centre_frequency.or(recorded)
    }

    /// Sets the sample rate and centres that the annotations assume. Returns whether the metadata
    /// holds values that were overridden.
    fn state_parameters(
        &self,
        metadata: &mut EditableMetadata,
        captures: &Captures,
    ) -> serde_json::Result<bool> {
        let mut has_originals = false;
        if let Some(rate) = self.options.sample_rate.or(self.recording.sample_rate()) {
            has_originals |= override_value(&mut metadata.global, "sample_rate", rate)?;
        }
        if metadata.captures.is_empty() && self.get_centre_frequency(0).is_some() {
            metadata.captures.push(RawObject::from_iter(build_capture(captures.origin, None)));
        }
        for (object, capture) in metadata.captures.iter_mut().zip(&captures.list) {
            if let Some(centre) = self.get_centre_frequency(capture.start) {
                has_originals |= override_value(object, "frequency", centre)?;
            }
        }
        Ok(has_originals)
    }

    /// Every file is written in full before the first is committed.
    fn write_files(&self, text: &[u8]) -> Result<(), ErrorKind> {
        let mut meta = AtomicFile::create(&self.path)?;
        meta.write_all(text)?;
        meta.flush()?;
        match &self.target {
            Target::ExistingMetadata(memberships) => {
                let hash = format_digest(Sha512::new_with_prefix(text));
                let mut files = vec![meta];
                for membership in memberships {
                    let mut file = create_related(&membership.path)?;
                    file.write_all(&membership.replace_hash(&hash).map_err(malformed)?)?;
                    file.flush()?;
                    files.push(file);
                }
                Ok(files.into_iter().try_for_each(AtomicFile::commit)?)
            }
            Target::NewMetadata(_) => Ok(meta.commit()?),
            Target::NewPair => {
                let data_path = replace_extension(&self.path, DATA);
                let mut data = create_related(&data_path)?;
                copy::write_samples(self.recording, &mut data)?;
                data.commit()?;
                Ok(meta.commit().or_else(|error| fs::remove_file(data_path).and(Err(error)))?)
            }
        }
    }
}

fn select_target<'a>(
    recording: &'a Recording,
    path: &Path,
    force: bool,
) -> Result<Target<'a>, ErrorKind> {
    if !has_extension(path, META) {
        return Err(ErrorKind::Unsupported("annotations go in a file named *.sigmf-meta".into()));
    }
    let is_input = |path: &Path| recording.files().iter().any(|file| is_same_file(file, path));
    if is_input(path) && recording.metadata.is_none() {
        let message = "it describes one of several antennas; name a new file for them all";
        return Err(ErrorKind::Mismatch(message.into()));
    }
    if path.exists() {
        let mismatch = if is_input(path) { None } else { find_mismatch(recording, path) };
        match mismatch {
            None => return Ok(Target::ExistingMetadata(Membership::find_all(path)?)),
            Some(message) if !force => return Err(ErrorKind::WouldOverwrite(message)),
            Some(_) => {}
        }
    }
    let data_path = replace_extension(path, DATA);
    let data_name = data_path.display();
    if is_input(&data_path) {
        let holds_only_samples = |store: &&Store| {
            data_path.metadata().is_ok_and(|data| data.len() == store.total_bytes())
        };
        let store = copy::get_interleaved_store(recording).filter(holds_only_samples);
        return store.map(Target::NewMetadata).ok_or_else(|| {
            ErrorKind::Mismatch(format!("{data_name} is an input, and is not overwritten"))
        });
    }
    if data_path.exists() && !force {
        return Err(ErrorKind::WouldOverwrite(format!("{data_name} already exists")));
    }
    Ok(Target::NewPair)
}

/// Why the metadata at `path` is not known to describe the samples of `recording`, if it is not.
fn find_mismatch(recording: &Recording, path: &Path) -> Option<String> {
    // A window spares a large file its hash: every sample is compared anyway.
    let channels = Some(recording.antennas() as u64);
    let options =
        OpenOptions { channels, window: Some(0..u64::MAX), format: None, ..OpenOptions::default() };
    let compared = read::open(&FileSource::Disk, path, &options)
        .and_then(|existing| copy::have_same_samples(recording, &existing));
    let name = recording.path().display();
    match compared {
        Ok(true) => None,
        Ok(false) => Some(format!("it describes another recording than {name}")),
        Err(error) => Some(format!("it cannot be compared with {name}: {error}")),
    }
}

/// Starts a file other than the metadata, whose path an error must therefore give.
fn create_related(path: &Path) -> Result<AtomicFile, ErrorKind> {
    AtomicFile::create(path).map_err(|error| {
        let message = format!("cannot write {}: {error}", path.display());
        std::io::Error::new(error.kind(), message).into()
    })
}
