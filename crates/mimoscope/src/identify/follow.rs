//! `identify --follow`: each answer as soon as it is final.

use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::mpsc::RecvTimeoutError;

use anyhow::{Context, ensure};
use mimo_identify::{Answer, Identifier, LiveIdentifier, MIN_SAMPLES};

use super::args::Args;
use super::feed::{self, Block, Run};
use super::text;

/// The table's headings with their widths, which are fixed since its rows are not known ahead.
const COLUMNS: [(&str, usize); 12] = [
    ("start", 11),
    ("length", 9),
    ("bursts", 6),
    ("verdict", 11),
    ("modulation", 18),
    ("confidence", 10),
    ("tx", 3),
    ("SNR", 8),
    ("power", 8),
    ("symbol rate", 13),
    ("carrier", 14),
    ("note", 0),
];

struct Follower<'a> {
    args: &'a Args,
    identifier: Identifier,
    name: String,
    /// The current run, its identifier and its number of samples.
    current: Option<(Run, LiveIdentifier, u64)>,
    has_printed: bool,
    /// Those of the last answer, which the table does not repeat.
    last_warnings: Vec<String>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let identifier = args.build_identifier()?;
    let files = args.list_inputs().remove(0)?;
    let name = files[0].display().to_string();
    let is_interrupted = crate::signals::defer_interrupt();
    let blocks = feed::spawn_reader(files, args.input.open_options())?;
    let mut follower = Follower {
        args,
        identifier,
        name,
        current: None,
        has_printed: false,
        last_warnings: vec![],
    };
    let mut consume_blocks = || loop {
        if is_interrupted.load(Ordering::SeqCst) {
            let mut queued = blocks.try_iter().take(feed::MAX_QUEUED_BLOCKS);
            return queued.try_for_each(|block| follower.push_block(block?));
        }
        match blocks.recv_timeout(feed::POLL_INTERVAL) {
            Ok(block) => follower.push_block(block?)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    };
    // What was read before an error is still answered.
    let result = consume_blocks();
    let finished = follower.finish_run();
    result.and(finished)?;
    ensure!(
        follower.has_printed || is_interrupted.load(Ordering::SeqCst),
        "{}: the stream ended before the {MIN_SAMPLES} samples that an answer needs",
        follower.name
    );
    Ok(())
}

pub fn write_json_line(answer: &Answer, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, answer)?;
    writeln!(out)
}

impl Follower<'_> {
    fn push_block(&mut self, (run, samples): Block) -> anyhow::Result<()> {
        if self.current.as_ref().is_some_and(|(current, ..)| *current != run) {
            self.finish_run()?;
        }
        let (_, live, sample_count) = match &mut self.current {
            Some(current) => current,
            None => {
                let live = self.start_run(run, samples.antennas()).context(self.name.clone())?;
                self.current.insert((run, live, 0))
            }
        };
        let answers = live.push_samples(samples.view()).with_context(|| self.name.clone())?;
        *sample_count += samples.samples() as u64;
        Ok(self.print_answers(answers, run.start)?)
    }

    fn start_run(&self, run: Run, antennas: usize) -> Result<LiveIdentifier, mimo_identify::Error> {
        let input = &self.args.input;
        let sample_rate = input.sample_rate.or(run.sample_rate);
        let centre = input.frequency.or(run.centre_frequency);
        LiveIdentifier::new(
            &self.identifier.with_tuning(sample_rate, centre, input.band)?,
            antennas,
        )
    }

    fn finish_run(&mut self) -> anyhow::Result<()> {
        let Some((run, live, MIN_SAMPLES..)) = self.current.take() else { return Ok(()) };
        let answers = live.finish().with_context(|| self.name.clone())?;
        Ok(self.print_answers(answers, run.start)?)
    }

    /// Their indices count from sample `offset` of the recording.
    fn print_answers(&mut self, answers: Vec<Answer>, offset: u64) -> io::Result<()> {
        let mut lines = Vec::new();
        for mut answer in answers {
            (answer.file, answer.frame) = (Some(self.name.clone()), Some(0));
            answer.start += offset;
            answer.bursts.iter_mut().for_each(|burst| burst.start += offset);
            let is_first = !std::mem::replace(&mut self.has_printed, true);
            if self.args.json {
                write_json_line(&answer, &mut lines)?;
                continue;
            }
            if is_first {
                write_row(COLUMNS.map(|(heading, _)| Some(heading.to_owned())), &mut lines)?;
            }
            write_row(format_cells(&answer), &mut lines)?;
            for warning in answer.warnings.iter().filter(|each| !self.last_warnings.contains(each))
            {
                tracing::warn!("{}: {warning}", self.name);
            }
            self.last_warnings = answer.warnings;
        }
        let mut out = io::stdout().lock();
        out.write_all(&lines).and_then(|()| out.flush())
    }
}

fn format_cells(answer: &Answer) -> [Option<String>; COLUMNS.len()] {
    let [(_, symbol_rate), (_, carrier), ..] = text::format_rates(answer);
    [
        Some(answer.start.to_string()),
        Some(answer.length.to_string()),
        Some(answer.bursts.len().to_string()),
        Some(answer.verdict.to_string()),
        text::format_name(answer).map(|name| name.escape_debug().to_string()),
        answer.confidence.map(text::format_percent),
        text::format_tx_antennas(answer),
        answer.snr_db.map(text::format_decibels),
        answer.power_db.map(text::format_decibels),
        symbol_rate,
        carrier,
        Some(text::format_note(answer).unwrap_or_default().replace(char::is_control, " ")),
    ]
}

fn write_row(cells: [Option<String>; COLUMNS.len()], out: &mut impl Write) -> io::Result<()> {
    let pad = |(cell, (_, width)): (Option<String>, (&str, usize))| {
        format!("{:>width$}  ", cell.as_deref().unwrap_or("-"))
    };
    writeln!(out, "{}", cells.into_iter().zip(COLUMNS).map(pad).collect::<String>().trim_end())
}
