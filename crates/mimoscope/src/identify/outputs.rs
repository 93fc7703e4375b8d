//! The files that `identify` writes. Each appears whole at the end, and none replaces an input.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use iq_io::Recording;

use super::annotate::AnnotationOutput;
use super::args::Args;
use super::job::{Job, JobResult};
use super::report::Report;
use super::symbols::{self, SymbolBuffer};
use crate::output::{OutputFile, OutputKind, ensure_distinct};

pub struct Outputs<'a> {
    args: &'a Args,
    report: Option<(OutputFile<'a>, Report)>,
    symbols: Option<(OutputFile<'a>, SymbolBuffer)>,
    annotated: Option<AnnotationOutput<'a>>,
    has_answers: bool,
}

impl<'a> Outputs<'a> {
    /// Checks the paths, so that a bad one fails before the work starts.
    pub fn new(args: &'a Args) -> anyhow::Result<Self> {
        let output_file = |path: &'a Path, kind| OutputFile::new(path, kind, args.output.force);
        let report = args.output.report.as_deref().map(|p| output_file(p, OutputKind::Report));
        let symbols =
            args.output.symbols_out.as_deref().map(|p| output_file(p, OutputKind::Symbols));
        let outputs = Self {
            args,
            report: report.map(|file| (file, Report::default())),
            symbols: symbols.zip(symbols.map(|_| SymbolBuffer::new()).transpose()?),
            annotated: None,
            has_answers: false,
        };
        args.input_paths().try_for_each(|input| outputs.protect_input(input))?;
        outputs.files().try_for_each(OutputFile::check)?;
        Ok(outputs)
    }

    /// Checks a recording that has just been opened against the files to write.
    pub fn validate_input(&mut self, recording: &Arc<Recording>) -> anyhow::Result<()> {
        recording.files().iter().try_for_each(|input| self.protect_input(input))?;
        if let Some(path) = &self.args.output.annotate {
            self.annotated = Some(AnnotationOutput::new(recording, path, self.args)?);
        }
        Ok(())
    }

    pub fn add(&mut self, job: &Job, job_result: JobResult) -> anyhow::Result<()> {
        self.has_answers = true;
        for answer in &job_result.answers {
            if let Some((_, symbols)) = &mut self.symbols {
                symbols.add(answer).context("cannot keep the symbols in a temporary file")?;
                if let Some(warning) = symbols::describe_truncation(answer, job.options()) {
                    tracing::warn!("{}: {warning}", job.title());
                }
            }
        }
        if let Some(annotated) = &mut self.annotated {
            annotated.add(job, &job_result.answers);
        }
        if let Some((_, report)) = &mut self.report {
            report.add(job, job_result)?;
        }
        Ok(())
    }

    /// A reader such as `head` that closes the pipe ends the run only if no file is to be written.
    pub fn ignore_broken_pipe(&self, result: io::Result<()>) -> io::Result<()> {
        let has_files = self.files().next().is_some() || self.args.output.annotate.is_some();
        match result {
            Err(error) if has_files && error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }

    pub fn finish(self) -> anyhow::Result<()> {
        if !self.has_answers {
            return Ok(());
        }
        if let Some((file, report)) = self.report {
            file.write(|sink| report.write(sink))?;
        }
        if let Some((file, symbols)) = self.symbols {
            if symbols.is_empty() {
                tracing::warn!(
                    "{}: no symbols were recovered, so it is empty",
                    file.path.display()
                );
            }
            file.write(|sink| symbols.write(sink))?;
        }
        self.annotated.map_or(Ok(()), AnnotationOutput::write)
    }

    fn files(&self) -> impl Iterator<Item = &OutputFile<'a>> {
        let report = self.report.iter().map(|(file, _)| file);
        report.chain(self.symbols.iter().map(|(file, _)| file))
    }

    fn protect_input(&self, input: &Path) -> anyhow::Result<()> {
        self.files().try_for_each(|file| ensure_distinct(input, file.path))
    }
}
