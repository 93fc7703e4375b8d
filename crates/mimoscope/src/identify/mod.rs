//! `mimoscope identify`.

mod annotate;
mod args;
mod constellation;
mod feed;
mod follow;
mod job;
mod outputs;
mod pilots;
mod plan;
mod report;
mod symbols;
mod table;
mod text;

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::ProgressBar;
use mimo_core::Frame;
use mimo_identify::Answer;
use rayon::prelude::*;

pub use self::args::Args;
use self::job::{Job, JobResult};
use self::outputs::Outputs;
use self::plan::{Plan, STEPS_PER_INPUT};
use self::table::Table;

/// A batch ends at this many samples, jobs or open recordings, which bounds the memory in use.
const MAX_BATCH_SAMPLES: u64 = 1 << 22;
const MAX_BATCH_JOBS: usize = 2048;
const MAX_BATCH_INPUTS: usize = 32;

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    if args.follow {
        return follow::run(args);
    }
    let mut sink = if args.json { Sink::Json } else { Sink::Table(Table::default()) };
    identify_inputs(args, &mut sink, &AtomicBool::new(false))
}

/// The answers that `--json` would print for `args`. The files that they name are written too, and
/// nothing is printed. Setting `is_cancelled` ends the work before the next read.
///
/// # Errors
///
/// As [`Args::build_identifier`]; for the first input that fails; or if the work was cancelled.
pub fn collect_answers(args: &Args, is_cancelled: &AtomicBool) -> anyhow::Result<Vec<Answer>> {
    if args.follow {
        return Err(crate::failure::usage_error("--follow prints its answers, and returns none"));
    }
    let mut answers = Vec::new();
    identify_inputs(args, &mut Sink::Collect(&mut answers), is_cancelled)?;
    Ok(answers)
}

fn identify_inputs(args: &Args, sink: &mut Sink, is_cancelled: &AtomicBool) -> anyhow::Result<()> {
    let identifier = args.build_identifier()?;
    let inputs = args.list_inputs();
    let progress = match sink {
        Sink::Collect(_) => ProgressBar::hidden(),
        _ => crate::progress::create_bar("identifying", inputs.len() as u64 * STEPS_PER_INPUT),
    };
    let mut session = Session {
        outputs: Outputs::new(args)?,
        sink,
        progress,
        is_cancelled,
        batch: Vec::new(),
        batch_sample_count: 0,
        last_failed_input: None,
    };
    for (index, files) in inputs.into_iter().enumerate() {
        anyhow::ensure!(!is_cancelled.load(Ordering::Relaxed), job::CANCELLED);
        // Hashing, unpacking or waiting for a pipe can be slow.
        session.progress.set_message("opening");
        let plan = files.and_then(|files| Plan::new(index, &files, args, &identifier));
        session.progress.set_message("identifying");
        match plan {
            Ok(plan) => {
                session.outputs.validate_input(plan.recording())?;
                plan.jobs().try_for_each(|job| session.submit_job(job))?;
            }
            Err(error) => {
                session.run_batch()?;
                session.report_input_error(index, error)?;
            }
        }
    }
    session.finish()
}

/// Where the answers go.
enum Sink<'a> {
    Table(Table),
    Json,
    Collect(&'a mut Vec<Answer>),
}

/// Runs jobs in parallel, a batch at a time, and delivers their answers in order.
struct Session<'a, 'b> {
    outputs: Outputs<'a>,
    sink: &'a mut Sink<'b>,
    progress: ProgressBar,
    is_cancelled: &'a AtomicBool,
    batch: Vec<Job>,
    batch_sample_count: u64,
    last_failed_input: Option<usize>,
}

impl Session<'_, '_> {
    fn submit_job(&mut self, job: Job) -> anyhow::Result<()> {
        if self.last_failed_input == Some(job.input) {
            return Ok(());
        }
        let input_count = self.batch.first().map_or(0, |first| job.input - first.input);
        self.batch_sample_count += job.size();
        self.batch.push(job);
        if self.batch_sample_count >= MAX_BATCH_SAMPLES
            || self.batch.len() >= MAX_BATCH_JOBS
            || input_count >= MAX_BATCH_INPUTS
        {
            self.run_batch()?;
        }
        Ok(())
    }

    fn run_batch(&mut self) -> anyhow::Result<()> {
        let (batch, progress) = (std::mem::take(&mut self.batch), &self.progress);
        let is_cancelled = self.is_cancelled;
        let run_job = |buffer: &mut Frame, job: &Job| job.run(buffer, progress, is_cancelled);
        let results: Vec<_> = match &batch[..] {
            [only] => vec![run_job(&mut Frame::default(), only)],
            many => many.par_iter().map_init(Frame::default, run_job).collect(),
        };
        self.batch_sample_count = 0;
        let mut job_results = Vec::new();
        for (job, result) in batch.into_iter().zip(results) {
            match result {
                _ if self.last_failed_input == Some(job.input) => {}
                Ok(job_result) => job_results.push((job, job_result)),
                Err(error) => self.report_input_error(job.input, error)?,
            }
        }
        self.progress.clone().suspend(|| {
            self.deliver_answers(job_results.iter().map(|(_, job_result)| job_result))
        })?;
        job_results.into_iter().try_for_each(|(job, job_result)| self.outputs.add(&job, job_result))
    }

    fn deliver_answers<'f>(
        &mut self,
        job_results: impl Iterator<Item = &'f JobResult>,
    ) -> io::Result<()> {
        let mut answers = job_results.flat_map(|job_result| &job_result.answers);
        let table = match self.sink {
            Sink::Table(table) => Some(table),
            Sink::Json => None,
            Sink::Collect(collected) => {
                collected.extend(answers.cloned());
                return Ok(());
            }
        };
        let mut out = BufWriter::new(io::stdout().lock());
        let result = match table {
            Some(table) => answers.try_for_each(|answer| table.add(answer, &mut out)),
            None => answers.try_for_each(|answer| follow::write_json_line(answer, &mut out)),
        };
        self.outputs.ignore_broken_pipe(result.and_then(|()| out.flush()))
    }

    /// Prints `error`, so that the other inputs are still answered; a collector gets it returned.
    fn report_input_error(&mut self, input: usize, error: anyhow::Error) -> anyhow::Result<()> {
        if matches!(self.sink, Sink::Collect(_)) {
            return Err(error);
        }
        self.progress.suspend(|| crate::failure::print_error(&error));
        self.last_failed_input = Some(input);
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<()> {
        self.run_batch()?;
        self.progress.finish_and_clear();
        if let Sink::Table(table) = self.sink {
            let table = std::mem::take(table);
            self.outputs.ignore_broken_pipe(table.finish(&mut io::stdout().lock()))?;
        }
        self.outputs.finish()?;
        if self.last_failed_input.is_some() {
            Err(crate::failure::AlreadyReported.into())
        } else {
            Ok(())
        }
    }
}
