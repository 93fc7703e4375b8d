//! Opens a recording, and splits it into jobs.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use iq_io::{ErrorKind, Recording, Tuning};
use mimo_identify::{Identifier, MAX_ANTENNAS, MIN_SAMPLES};

use super::args::{Args, InputArgs, STDIN};
use super::job::{Job, Segment};

/// The progress bar's steps for one recording.
pub const STEPS_PER_INPUT: u64 = 1 << 32;

pub struct Plan {
    input: usize,
    /// At least one.
    segments: Vec<Arc<Segment>>,
    pool: bool,
    needs_overview: bool,
}

impl Plan {
    pub fn new(
        input: usize,
        files: &[PathBuf],
        args: &Args,
        shared: &Identifier,
    ) -> anyhow::Result<Self> {
        let recording = Arc::new(open_recording(files, &args.input)?);
        let segments = split_into_segments(&recording, &args.input, shared)
            .with_context(|| recording.path().display().to_string())?;
        let pool = args.input.pool && recording.frames() > 1;
        Ok(Self { input, segments, pool, needs_overview: args.output.report.is_some() })
    }

    pub fn recording(&self) -> &Arc<Recording> {
        &self.segments[0].recording
    }

    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        let frames = if self.pool { 1 } else { self.recording().frames() };
        let steps = STEPS_PER_INPUT / (frames * self.segments.len()) as u64;
        (0..frames).flat_map(move |frame| {
            self.segments.iter().map(move |segment| Job {
                input: self.input,
                frame: (!self.pool).then_some(frame),
                segment: segment.clone(),
                steps,
                needs_overview: self.needs_overview,
            })
        })
    }
}

fn open_recording(files: &[PathBuf], input_args: &InputArgs) -> anyhow::Result<Recording> {
    let options = input_args.open_options();
    let opened = match files {
        [file] if file == STDIN => options.open_stream(STDIN, io::stdin().lock()),
        _ => options.open_antennas(files),
    };
    opened.map_err(explain_open_error)
}

/// Adds the option that resolves `error`.
pub fn explain_open_error(error: iq_io::Error) -> anyhow::Error {
    match error.kind {
        ErrorKind::UnknownFormat => anyhow!("{error}. Name one with --format"),
        _ => error.into(),
    }
}

fn split_into_segments(
    recording: &Arc<Recording>,
    input_args: &InputArgs,
    shared: &Identifier,
) -> anyhow::Result<Vec<Arc<Segment>>> {
    let (requested, samples) = (input_args.window().unwrap_or(0..u64::MAX), recording.samples());
    ensure!(
        requested.start < samples,
        "--start {} is past the end of its {samples} samples",
        requested.start
    );
    let antenna_count = recording.antennas();
    ensure!(
        antenna_count <= MAX_ANTENNAS || shared.options().pilots.is_some(),
        "{antenna_count} antennas are more than the limit of {MAX_ANTENNAS}; an array of many frames \
         needs the shape [frames, antennas, samples], even for one antenna"
    );
    let mut warnings = recording.warnings().to_vec();
    let tunings = select_tunings(recording, requested, &mut warnings);
    let sample_rate = input_args.sample_rate.or(recording.sample_rate());
    if input_args.frequency.is_some() && sample_rate.is_none() {
        warnings.push("--frequency has no effect without --sample-rate".into());
    }
    if input_args.pool && recording.frames() == 1 {
        warnings.push("--pool joins the frames of one file, and this has only one".into());
    }
    let build_segment = |tuning: Tuning| {
        let centre = input_args.frequency.or(tuning.centre_frequency);
        Ok(Arc::new(Segment {
            recording: recording.clone(),
            name: recording.path().display().to_string(),
            warnings: warnings.clone(),
            window: tuning.samples,
            identifier: shared.with_tuning(sample_rate, centre, input_args.band)?,
        }))
    };
    tunings.into_iter().map(build_segment).collect()
}

/// The tunings within `requested`, less any that are too short to answer while others are not.
fn select_tunings(
    recording: &Recording,
    requested: Range<u64>,
    warnings: &mut Vec<String>,
) -> Vec<Tuning> {
    let mut tunings = recording.tunings();
    for Tuning { samples, .. } in &mut tunings {
        *samples = samples.start.max(requested.start)..samples.end.min(requested.end);
    }
    tunings.retain(|tuning| !tuning.samples.is_empty());
    let is_long_enough = |tuning: &Tuning| tuning.samples.end - tuning.samples.start >= MIN_SAMPLES;
    if tunings.iter().any(is_long_enough) && !tunings.iter().all(is_long_enough) {
        tunings.retain(is_long_enough);
        warnings.push(format!("segments between retunings or gaps that are too short (under {MIN_SAMPLES} samples) were left out"));
    }
    tunings
}
