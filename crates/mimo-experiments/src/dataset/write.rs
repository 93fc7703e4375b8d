//! Frames and labels as the bytes of a dataset.

use std::io::{self, Write};

use iq_io::{Annotation, NpyWriter};
use mimo_core::{C32, FrameView};
use serde_json::json;

use super::{Format, LABELS};
use crate::manifest::GENERATOR;
use crate::task_output::{Chunk, TaskOutput};
use crate::{Error, Grid, Sample, ScenarioError};

pub(crate) struct DatasetWriter {
    format: Format,
    frames: u64,
    shape: (usize, usize),
    /// The grid's own columns: their indices in [`Grid::varied`], and their names.
    settings: Vec<(usize, String)>,
    /// Whether frames have a delay of their own to label.
    has_delay: bool,
}

/// SigMF keeps all annotations in one JSON text, which readers load whole.
const MAX_SIGMF_FRAMES: u64 = 1_000_000;

impl DatasetWriter {
    pub fn new(grid: &Grid, format: Format) -> Result<Self, ScenarioError> {
        let first = &grid.points()[0];
        if let Some(other) = grid.points().iter().find(|point| point.shape != first.shape) {
            let differs = |&i: &usize| first.settings[i] != other.settings[i];
            let key = (0..grid.varied().len()).find(differs).map_or("link", |i| &grid.varied()[i]);
            let message = format!(
                "its values give frames of {:?} and {:?} antennas and samples, but a dataset has \
                 one shape; simulate each value separately, or use a sweep",
                first.shape, other.shape
            );
            return Err(ScenarioError::invalid_key(key, message));
        }
        if format == Format::Sigmf && grid.frames() > MAX_SIGMF_FRAMES {
            return Err(ScenarioError::TooLarge("1,000,000 frames in all to be written as SigMF"));
        }
        let settings = grid.varied().iter().cloned().enumerate();
        Ok(Self {
            format,
            frames: grid.frames(),
            shape: first.shape,
            settings: settings
                .filter(|(_, key)| !matches!(&**key, "tx_antennas" | "delay_symbols"))
                .collect(),
            has_delay: grid.points().iter().any(|point| point.sps() > 1.0),
        })
    }

    /// No field needs quoting: each is a number, or a name that the link has checked.
    pub(super) fn write_label(&self, sample: &Sample<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        let Sample { label, point, truth, .. } = sample;
        if label.frame == 0 {
            write!(out, "frame,modulation,snr_db,tx_antennas,received_snr_db")?;
            self.settings.iter().try_for_each(|(_, key)| write!(out, ",{key}"))?;
            writeln!(out, "{}", if self.has_delay { ",delay_symbols" } else { "" })?;
        }
        write!(out, "{},{},{},", label.frame, label.name, point.snr_db)?;
        write!(out, "{},{:.3}", label.tx_antennas, truth.received_snr_db())?;
        self.settings.iter().try_for_each(|&(i, _)| write!(out, ",{}", point.settings[i]))?;
        if self.has_delay {
            write!(out, ",{:.6}", truth.delay_symbols)?;
        }
        writeln!(out)
    }

    fn write_npy(&self, sample: &Sample<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        if sample.label.frame == 0 {
            let shape = [self.frames, self.shape.0 as u64, self.shape.1 as u64];
            NpyWriter::<_, C32>::new(&mut *out, &shape)?;
        }
        sample.frame.rows().try_for_each(|row| out.write_all(bytemuck::cast_slice(row)))
    }

    /// The metadata grows an annotation at a time, so that shards can each write their own.
    fn write_annotation(&self, sample: &Sample<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        let (label, samples) = (sample.label, self.shape.1 as u64);
        if label.frame == 0 {
            let global = json!({
                "core:datatype": "cf32_le",
                "core:version": "1.2.0",
                "core:num_channels": self.shape.0,
                "core:recorder": GENERATOR,
                "core:description": "Simulated frames, end to end; manifest.json has the scenario",
                "core:extensions": [{ "name": "mimoscope", "version": "1.0.0", "optional": true }],
                "mimoscope:frame_samples": samples,
            });
            let captures = json!([{ "core:sample_start": 0 }]);
            writeln!(out, "{{\"global\":{global:#},\n\"captures\":{captures},\n\"annotations\":[")?;
        }
        let annotation = Annotation::new(label.frame * samples, samples, label.name)
            .with("mimoscope:snr_db", sample.point.snr_db)
            .with("mimoscope:tx_antennas", label.tx_antennas);
        serde_json::to_writer(&mut *out, &annotation)?;
        writeln!(out, "{}", if label.frame + 1 == self.frames { "\n]}" } else { "," })
    }
}

impl TaskOutput for DatasetWriter {
    fn part_names(&self) -> &'static [&'static str] {
        match self.format {
            Format::Npy => &["iq.npy", LABELS],
            Format::Sigmf => &["iq.sigmf-data", LABELS, "iq.sigmf-meta"],
        }
    }

    fn bytes_per_frame(&self) -> u64 {
        (self.shape.0 * self.shape.1 * size_of::<C32>()) as u64
    }

    fn encode(&self, chunk: Chunk<'_>, parts: &mut [Vec<u8>]) -> Result<(), Error> {
        chunk.try_for_each(|sample| {
            let samples = match self.format {
                Format::Npy => self.write_npy(&sample, &mut parts[0]),
                Format::Sigmf => {
                    interleave(sample.frame, &mut parts[0]);
                    self.write_annotation(&sample, &mut parts[2])
                }
            };
            samples
                .and_then(|()| self.write_label(&sample, &mut parts[1]))
                .expect("writing to memory");
            Ok(())
        })
    }
}

/// SigMF's order: time, then antenna.
fn interleave(frame: FrameView<'_>, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + frame.antennas() * frame.samples() * size_of::<C32>(), 0);
    let (samples, _) = out[start..].as_chunks_mut::<{ size_of::<C32>() }>();
    for (antenna, row) in frame.rows().enumerate() {
        for (step, z) in samples.chunks_exact_mut(frame.antennas()).zip(row) {
            step[antenna] = bytemuck::cast([z.re.to_le_bytes(), z.im.to_le_bytes()]);
        }
    }
}
