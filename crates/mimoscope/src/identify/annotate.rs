//! `--annotate`: answers as SigMF annotations.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use iq_io::{AnnotateOptions, Annotation, Annotator, ErrorKind, Recording};
use mimo_identify::Answer;
use serde_json::{Value, json};

use super::args::Args;
use super::job::Job;
use super::text;

const GENERATOR_KEY: &str = "core:generator";
/// The version follows it.
const GENERATOR_PREFIX: &str = "mimoscope ";

/// The annotations of one recording, collected until the run ends.
pub struct AnnotationOutput<'a> {
    recording: Arc<Recording>,
    path: &'a Path,
    options: AnnotateOptions,
    is_band_limited: bool,
    annotations: Vec<Annotation>,
    /// The sample ranges that were analysed, counted over all frames. They do not overlap.
    analysed_ranges: Vec<Range<u64>>,
}

impl<'a> AnnotationOutput<'a> {
    /// Checks that `path` may be written, before the work starts.
    pub fn new(recording: &Arc<Recording>, path: &'a Path, args: &Args) -> anyhow::Result<Self> {
        let output = Self {
            recording: recording.clone(),
            path,
            options: AnnotateOptions {
                sample_rate: args.input.sample_rate,
                centre_frequency: args.input.frequency,
                force: args.output.force,
            },
            is_band_limited: args.input.band.is_some(),
            annotations: Vec::new(),
            analysed_ranges: Vec::new(),
        };
        output.open_annotator()?;
        Ok(output)
    }

    /// Adds one annotation for each burst of each signal; none for noise.
    pub fn add(&mut self, job: &Job, answers: &[Answer]) {
        let frames = job.frame.map_or(0..self.recording.frames(), |frame| frame..frame + 1);
        let frame_length = self.recording.samples();
        let frame_starts = frames.map(|frame| frame as u64 * frame_length);
        let window = job.window();
        self.analysed_ranges
            .extend(frame_starts.map(|start| start + window.start..start + window.end));
        for answer in answers {
            let (fields, bursts) = (describe_answer(answer).fields, job.bursts(answer));
            for &frame in job.frame.iter().chain(&answer.frames) {
                let frame_start = frame as u64 * frame_length;
                self.annotations.extend(bursts.iter().map(|burst| Annotation {
                    start: frame_start + burst.start,
                    length: burst.length,
                    fields: fields.clone(),
                }));
            }
        }
    }

    /// Checks the file again, since it may have changed during the run, and writes it.
    pub fn write(mut self) -> anyhow::Result<()> {
        self.analysed_ranges.sort_by_key(|range| range.start);
        let mut bands: Vec<_> = self.annotations.iter().filter_map(Annotation::band).collect();
        bands.dedup();
        let is_superseded = |existing: &Annotation| self.supersedes(existing, &bands);
        Ok(self.open_annotator()?.write(&self.annotations, is_superseded)?)
    }

    /// Whether an earlier run wrote `existing` for samples that this run has analysed again. With
    /// `--band`, it must also overlap one of the `bands` of the new annotations.
    fn supersedes(&self, existing: &Annotation, bands: &[(f64, f64)]) -> bool {
        let generator = existing.fields.get(GENERATOR_KEY).and_then(Value::as_str);
        let index = self.analysed_ranges.partition_point(|range| range.end <= existing.start);
        let end = existing.start.saturating_add(existing.length);
        let overlaps_new_band =
            |(low, high): (f64, f64)| bands.iter().any(|band| band.0 < high && low < band.1);
        generator.is_some_and(|generator| generator.starts_with(GENERATOR_PREFIX))
            && self.analysed_ranges.get(index).is_some_and(|range| range.start < end)
            && (!self.is_band_limited || existing.band().is_some_and(overlaps_new_band))
    }

    fn open_annotator(&self) -> anyhow::Result<Annotator<'_>> {
        Annotator::new(&self.recording, self.path, self.options).map_err(|error| match error.kind {
            ErrorKind::WouldOverwrite(_) => {
                anyhow!("{error}; name another file, or replace the pair with --force")
            }
            _ => error.into(),
        })
    }
}

fn describe_answer(answer: &Answer) -> Annotation {
    let if_in_hertz = |value: Option<f64>| value.filter(|_| answer.sample_rate.is_some());
    let annotation = Annotation::new(0, 0, &text::format_headline(answer))
        .with(GENERATOR_KEY, format!("{GENERATOR_PREFIX}{}", env!("CARGO_PKG_VERSION")))
        .with("core:comment", text::format_note(answer))
        .with("signal:detail", answer.modulation.as_deref().and_then(describe_modulation))
        .with("mimoscope:verdict", answer.verdict.to_string())
        .with("mimoscope:confidence", answer.confidence)
        .with("mimoscope:tx_antennas", answer.tx_antennas)
        .with("mimoscope:snr_db", answer.snr_db)
        .with("mimoscope:power_db", answer.power_db)
        .with("mimoscope:symbol_rate", if_in_hertz(answer.symbol_rate));
    match answer.frequency.or(answer.carrier_offset).zip(if_in_hertz(answer.bandwidth)) {
        Some((carrier, width)) => {
            annotation.with_band(carrier - width / 2.0, carrier + width / 2.0)
        }
        None => annotation,
    }
}

/// The `signal` extension's description of a built-in modulation. It has no class for APSK.
fn describe_modulation(name: &str) -> Option<Value> {
    let order = name.parse::<mimo_core::Modulation>().ok()?.constellation().points().len();
    let mut detail = json!({ "type": "digital", "order": order });
    let classes =
        [("APSK", None), ("PSK", Some("psk")), ("QAM", Some("qam")), ("PAM", Some("ask"))];
    if let Some((_, Some(class))) = classes.into_iter().find(|(family, _)| name.ends_with(family)) {
        detail["mod_class"] = class.into();
    }
    Some(detail)
}
