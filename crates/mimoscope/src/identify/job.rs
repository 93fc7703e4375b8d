//! One frame or one pool of a recording, and its answers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use iq_io::{ErrorKind, Recording};
use mimo_core::Frame;
use mimo_identify::{
    Answer, Burst, Identifier, Options, ReadError, Source, SpectrumSummary, Verdict,
};

/// Contiguous samples at one centre frequency, and the identifier that is tuned to them.
pub struct Segment {
    pub recording: Arc<Recording>,
    pub name: String,
    pub warnings: Vec<String>,
    pub window: Range<u64>,
    pub identifier: Identifier,
}

/// The maximum number of samples, over all antennas, in a pool or in a frame of symbols or of pilots.
const MAX_BUFFERED_SAMPLES: u64 = 1 << 24;

/// The error of work that the caller has cancelled.
pub const CANCELLED: &str = "the identification was cancelled";

pub struct Job {
    /// The recording's index on the command line.
    pub input: usize,
    /// `None` pools them all.
    pub frame: Option<usize>,
    pub segment: Arc<Segment>,
    /// Its number of steps of the progress bar.
    pub steps: u64,
    /// Whether a report shows its spectrum.
    pub needs_overview: bool,
}

pub struct JobResult {
    pub answers: Vec<Answer>,
    pub overview: Option<SpectrumSummary>,
}

/// A job's samples, which can no longer be read once the flag is set.
struct CancellableSource<'a>(&'a Job, &'a AtomicBool);

impl Job {
    pub fn recording(&self) -> &Recording {
        &self.segment.recording
    }

    pub fn options(&self) -> &Options {
        self.segment.identifier.options()
    }

    pub fn window(&self) -> Range<u64> {
        self.segment.window.clone()
    }

    /// The samples to analyse, over all antennas and frames.
    pub fn size(&self) -> u64 {
        let frames = if self.frame.is_some() { 1 } else { self.recording().frames() };
        self.frame_size() * frames as u64
    }

    /// The file, and the frame where there are several.
    pub fn title(&self) -> String {
        match self.frame.filter(|_| self.recording().frames() > 1) {
            Some(frame) => format!("{}, frame {frame}", self.segment.name),
            None => self.segment.name.clone(),
        }
    }

    /// Where the signal of `answer` lies in each of the job's frames.
    pub fn bursts(&self, answer: &Answer) -> Vec<Burst> {
        match self.frame {
            _ if answer.verdict == Verdict::NoSignal => Vec::new(),
            None => vec![Burst { start: self.window().start, length: self.samples() }],
            Some(_) if answer.bursts.is_empty() => {
                vec![Burst { start: answer.start, length: answer.length }]
            }
            Some(_) => answer.bursts.clone(),
        }
    }

    pub fn run(
        &self,
        buffer: &mut Frame,
        progress: &ProgressBar,
        is_cancelled: &AtomicBool,
    ) -> anyhow::Result<JobResult> {
        ensure!(!is_cancelled.load(Ordering::Relaxed), CANCELLED);
        let reported = AtomicU64::new(0);
        let report_progress = |fraction: f64| {
            let steps = (fraction * self.steps as f64) as u64;
            progress.inc(steps.saturating_sub(reported.fetch_max(steps, Ordering::Relaxed)));
        };
        let job_result = (self.identify(buffer, &report_progress, is_cancelled))
            .and_then(|joint| self.separate_unrelated_rows(buffer, joint));
        report_progress(1.0);
        let mut job_result = job_result.with_context(|| self.title())?;
        job_result.answers.iter_mut().for_each(|answer| self.set_location(answer));
        Ok(job_result)
    }

    fn identify(
        &self,
        buffer: &mut Frame,
        report_progress: &(dyn Fn(f64) + Sync),
        is_cancelled: &AtomicBool,
    ) -> anyhow::Result<JobResult> {
        let identifier = &self.segment.identifier;
        if self.frame.is_some() && self.options().is_capture() {
            let source = CancellableSource(self, is_cancelled);
            if !self.needs_overview {
                let answers = identifier.identify_source(&source, report_progress)?;
                return Ok(JobResult { answers, overview: None });
            }
            let capture = identifier.identify_capture(&source, report_progress)?;
            return Ok(JobResult { answers: capture.answers, overview: Some(capture.overview) });
        }
        ensure!(
            self.frame_size() <= MAX_BUFFERED_SAMPLES,
            "{} samples are more than the limit of {MAX_BUFFERED_SAMPLES} for a frame of symbols, with \
             pilots or in a pool; select a window with --start and --length",
            self.frame_size()
        );
        let answers = match self.frame {
            Some(frame) => {
                self.read_into(frame, self.window(), buffer)?;
                identifier.identify(buffer.view())?
            }
            None => self.identify_pooled()?,
        };
        Ok(JobResult { answers, overview: None })
    }

    /// The rows of a matrix may be frames of one antenna each.
    fn separate_unrelated_rows(
        &self,
        buffer: &mut Frame,
        joint: JobResult,
    ) -> anyhow::Result<JobResult> {
        if !self.recording().has_assumed_antennas() || self.frame_size() > MAX_BUFFERED_SAMPLES {
            return Ok(joint);
        }
        self.read_into(0, self.window(), buffer)?;
        let answers =
            self.segment.identifier.separate_unrelated_rows(buffer.view(), joint.answers)?;
        Ok(JobResult { answers, ..joint })
    }

    /// Pools the frames, or an evenly spaced subset if they exceed the buffer.
    fn identify_pooled(&self) -> anyhow::Result<Vec<Answer>> {
        let frame_count = self.recording().frames();
        let pooled_count = frame_count.min((MAX_BUFFERED_SAMPLES / self.frame_size()) as usize);
        let mut frames = vec![Frame::default(); pooled_count];
        let to_file_index = |index: usize| index * frame_count / pooled_count;
        for (index, frame) in frames.iter_mut().enumerate() {
            self.read_into(to_file_index(index), self.window(), frame)?;
        }
        let views: Vec<_> = frames.iter().map(Frame::view).collect();
        let mut answers = self.segment.identifier.identify_pooled(&views)?;
        for answer in answers.iter_mut().filter(|_| pooled_count < frame_count) {
            answer.frames.iter_mut().for_each(|frame| *frame = to_file_index(*frame));
            answer.warnings.push(format!(
                "{pooled_count} of the {frame_count} frames were pooled, evenly spread"
            ));
        }
        Ok(answers)
    }

    /// The error leaves out the file, which [`run`](Self::run) names.
    fn read_into(
        &self,
        frame: usize,
        window: Range<u64>,
        out: &mut Frame,
    ) -> Result<(), ErrorKind> {
        self.recording().read_into(frame, window, out).map_err(|error| error.kind)
    }

    fn frame_size(&self) -> u64 {
        self.samples() * self.antennas() as u64
    }

    fn set_location(&self, answer: &mut Answer) {
        let offset = self.segment.window.start;
        answer.file = Some(self.segment.name.clone());
        answer.frame = answer.frame.or(self.frame);
        answer.start += offset;
        answer.bursts.iter_mut().for_each(|burst| burst.start += offset);
        answer.warnings.extend_from_slice(&self.segment.warnings);
    }
}

/// The job's window; of a pool, the first frame's.
impl Source for Job {
    fn antennas(&self) -> usize {
        self.recording().antennas()
    }

    fn samples(&self) -> u64 {
        self.segment.window.end - self.segment.window.start
    }

    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError> {
        let start = self.segment.window.start + start;
        let window = start..start + out.samples() as u64;
        Ok(self.read_into(self.frame.unwrap_or(0), window, out)?)
    }
}

impl Source for CancellableSource<'_> {
    fn antennas(&self) -> usize {
        self.0.antennas()
    }

    fn samples(&self) -> u64 {
        self.0.samples()
    }

    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError> {
        if self.1.load(Ordering::Relaxed) { Err(CANCELLED.into()) } else { self.0.read(start, out) }
    }
}
