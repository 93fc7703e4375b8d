//! Writes new SigMF recordings.

use std::io::{self, Write};

use mimo_core::FrameView;
use serde::Serializer;
use serde::ser::SerializeMap;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha512};

use super::extensions::declare_optional;
use super::metadata::VERSION;
use crate::blob::format_digest;
use crate::{Annotation, Datatype};

/// What a new recording's metadata says about it.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// Free text.
    pub text: Option<String>,
    /// Samples per second.
    pub sample_rate: Option<f64>,
    /// The frequency in Hz that the receiver was tuned to.
    pub centre_frequency: Option<f64>,
    /// For a dataset, the length of each frame; [`Recording`](crate::Recording) then reads frames.
    pub frame_samples: Option<u64>,
}

/// Streams `cf32_le` samples to a `.sigmf-data` sink, and then writes their metadata.
///
/// ```
/// use iq_io::{Annotation, Description, SigmfWriter};
///
/// let (mut data, mut meta) = (Vec::new(), Vec::new());
/// let mut writer = SigmfWriter::new(&mut data, 2);
/// writer.write(mimo_core::Frame::zeros(2, 100).view())?;
/// writer.finish(&mut meta, &Description::default(), [Annotation::new(0, 100, "silence")])?;
/// assert_eq!(data.len(), 2 * 100 * 8);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct SigmfWriter<W> {
    sink: W,
    antennas: usize,
    hasher: Sha512,
    steps: Vec<[[u8; 4]; 2]>,
}

/// Samples of each antenna that are interleaved at a time.
const BLOCK_SAMPLES: usize = 4096;

impl<W: Write> SigmfWriter<W> {
    /// A recording of `antennas` channels.
    pub fn new(sink: W, antennas: usize) -> Self {
        Self { sink, antennas, hasher: Sha512::new(), steps: Vec::new() }
    }

    /// Appends the samples of every antenna.
    ///
    /// # Errors
    ///
    /// If the sink fails, or `frame` has another number of antennas.
    pub fn write(&mut self, frame: FrameView<'_>) -> io::Result<()> {
        if frame.antennas() != self.antennas {
            let message =
                format!("`frame` has {} antennas, expected {}", frame.antennas(), self.antennas);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        for start in (0..frame.samples()).step_by(BLOCK_SAMPLES) {
            let block = frame.window(start..start + BLOCK_SAMPLES);
            self.steps.resize(block.samples() * self.antennas, Default::default());
            for (antenna, row) in block.rows().enumerate() {
                for (step, z) in self.steps.chunks_exact_mut(self.antennas).zip(row) {
                    step[antenna] = [z.re.to_le_bytes(), z.im.to_le_bytes()];
                }
            }
            let bytes = self.steps.as_flattened().as_flattened();
            self.hasher.update(bytes);
            self.sink.write_all(bytes)?;
        }
        Ok(())
    }

    /// Streams the `.sigmf-meta` text to `meta`, and returns the data's sink. The annotations must
    /// ascend by start; their own keys belong in the `mimoscope` namespace.
    ///
    /// # Errors
    ///
    /// If either sink fails.
    pub fn finish(
        mut self,
        mut meta: impl Write,
        description: &Description,
        annotations: impl IntoIterator<Item = Annotation>,
    ) -> io::Result<W> {
        self.sink.flush()?;
        let mut global = description.build_global(Datatype::CF32, self.antennas);
        global.insert("core:sha512".into(), format_digest(self.hasher).into());
        let mut serializer = serde_json::Serializer::pretty(&mut meta);
        let mut file = serializer.serialize_map(None)?;
        file.serialize_entry("global", &global)?;
        file.serialize_entry("captures", &[build_capture(0, description.centre_frequency)])?;
        file.serialize_entry("annotations", &StreamedAnnotations(Some(annotations).into()))?;
        file.end()?;
        meta.write_all(b"\n")?;
        meta.flush()?;
        Ok(self.sink)
    }
}

impl Description {
    pub(super) fn build_global(&self, datatype: Datatype, antennas: usize) -> Map<String, Value> {
        let keys = [
            ("core:datatype", json!(datatype.to_string())),
            ("core:version", json!(VERSION)),
            ("core:num_channels", json!(antennas)),
            ("core:sample_rate", json!(self.sample_rate)),
            ("core:description", json!(self.text)),
            ("core:extensions", json!([declare_optional("mimoscope")])),
            ("mimoscope:frame_samples", json!(self.frame_samples)),
        ];
        let present = keys.into_iter().filter(|(_, value)| !value.is_null());
        present.map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

pub(super) fn build_capture(start: u64, centre_frequency: Option<f64>) -> Map<String, Value> {
    let frequency = centre_frequency.map(|centre| ("core:frequency".into(), centre.into()));
    [("core:sample_start".into(), start.into())].into_iter().chain(frequency).collect()
}

/// Serialises annotations as they come, since a dataset may have millions.
struct StreamedAnnotations<I>(std::cell::Cell<Option<I>>);

impl<I: IntoIterator<Item = Annotation>> serde::Serialize for StreamedAnnotations<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.take().into_iter().flatten())
    }
}
