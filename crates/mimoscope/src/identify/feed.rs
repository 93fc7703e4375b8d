//! The samples that `--follow` reads, on a thread of their own so that a pipe never fills up.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use anyhow::{Context, ensure};
use iq_io::{ErrorKind, OpenOptions, Recording};
use mimo_core::Frame;

use super::args::STDIN;
use super::plan::explain_open_error;

/// The blocks that may wait for the receiver: about a second at 2.4 MS/s, in 20 MB.
pub const MAX_QUEUED_BLOCKS: usize = 80;
/// The samples in a block of a file, over all antennas.
const BLOCK_SAMPLES: usize = 1 << 15;
/// How often a file that has been read to its end is checked for growth.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Samples that follow each other without a gap or a retuning.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Run {
    /// The index of its first sample in the recording.
    pub start: u64,
    pub sample_rate: Option<f64>,
    pub centre_frequency: Option<f64>,
}

/// The next samples, and the run that they belong to.
pub type Block = (Run, Frame);
type Sender = SyncSender<anyhow::Result<Block>>;

/// Starts to read the `window` of `options` from `files`. The channel closes at the end of a pipe or
/// of the window, or after an error.
pub fn spawn_reader(
    files: Vec<PathBuf>,
    options: OpenOptions,
) -> io::Result<Receiver<anyhow::Result<Block>>> {
    let (sender, receiver) = mpsc::sync_channel(MAX_QUEUED_BLOCKS);
    let read = move || {
        let window = options.window.clone().unwrap_or(0..u64::MAX);
        let result = match &files[..] {
            [path] if path == STDIN => {
                read_pipe(path, io::stdin().lock(), &options, window, &sender)
            }
            [path] if path.exists() && !path.is_file() => (File::open(path))
                .with_context(|| path.display().to_string())
                .and_then(|pipe| read_pipe(path, pipe, &options, window, &sender)),
            _ => read_growing_files(&files, &options, window, &sender),
        };
        // A receiver that has gone needs no error.
        result.or_else(|error| sender.send(Err(error))).ok();
    };
    std::thread::Builder::new().spawn(read).map(|_| receiver)
}

fn read_pipe(
    path: &Path,
    pipe: impl Read,
    options: &OpenOptions,
    window: Range<u64>,
    sender: &Sender,
) -> anyhow::Result<()> {
    let (run, mut position) = (Run { start: window.start, ..Run::default() }, 0);
    for block in options.open_raw_stream(path, pipe).map_err(explain_open_error)? {
        let mut block = block?;
        let length = block.samples() as u64;
        let [first, end] =
            [window.start, window.end].map(|i| i.saturating_sub(position).min(length));
        position += length;
        if end - first < length {
            block = block.view().window(first as usize..end as usize).to_frame();
        }
        if first < end {
            sender.send(Ok((run, block)))?;
        }
        if position >= window.end {
            break;
        }
    }
    Ok(())
}

/// Opens the files again whenever they have grown, so that every format that a recorder writes in
/// time order can be followed.
fn read_growing_files(
    files: &[PathBuf],
    options: &OpenOptions,
    window: Range<u64>,
    sender: &Sender,
) -> anyhow::Result<()> {
    let (mut position, mut watched, mut last_size) = (window.start, files.to_vec(), None);
    while position < window.end {
        let sizes = watched.iter().filter_map(|file| Some(file.metadata().ok()?.len()));
        let size = sizes.sum::<u64>();
        if last_size.replace(size) == Some(size) {
            std::thread::sleep(POLL_INTERVAL);
            continue;
        }
        match options.open_antennas(files) {
            Ok(recording) => {
                position = send_new_samples(&recording, &window, position, sender)?;
                watched = recording.files().to_vec();
            }
            // Until it has samples, a recording does not name its other files.
            Err(error) if matches!(error.kind, ErrorKind::Empty) => {
                last_size = None;
                std::thread::sleep(POLL_INTERVAL);
            }
            Err(error) => return Err(explain_open_error(error)),
        }
    }
    Ok(())
}

/// Sends the samples of `window` from `position` on, and returns the position after them.
fn send_new_samples(
    recording: &Recording,
    window: &Range<u64>,
    mut position: u64,
    sender: &Sender,
) -> anyhow::Result<u64> {
    let (name, frame_count) = (recording.path().display(), recording.frames());
    ensure!(frame_count == 1, "{name}: --follow reads one frame, got {frame_count}");
    ensure!(
        recording.samples() >= position || position == window.start,
        "{name}: the file has shrunk from {position} samples to {}",
        recording.samples()
    );
    let block_length = (BLOCK_SAMPLES / recording.antennas()) as u64;
    for tuning in recording.tunings() {
        let run = Run {
            start: tuning.samples.start.max(window.start),
            sample_rate: recording.sample_rate(),
            centre_frequency: tuning.centre_frequency,
        };
        let end = tuning.samples.end.min(window.end);
        while position < end {
            let block = recording.read(0, position..end.min(position + block_length))?;
            position += block.samples() as u64;
            sender.send(Ok((run, block)))?;
        }
    }
    Ok(position)
}
