//! Cuts a stream of samples into windows, in bounded memory.

use std::ops::Range;

use mimo_core::{C32, Frame, FrameView};

use crate::band::Band;
use crate::error::Error;
use crate::limits::{MAX_ANTENNAS, MIN_SAMPLES};
use crate::quiet_instant::find_quiet_instant;
use crate::source::{Source, check_finite, read_window};
use crate::span::split_span;

/// Consecutive samples of a stream. The windows of one stream abut, and cover all of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Window {
    /// The index in the stream of its first sample.
    pub start: u64,
    /// The samples, as they were pushed.
    pub samples: Frame,
}

impl Window {
    /// The window that holds `samples`, from index `start` of its stream.
    pub fn new(start: u64, samples: Frame) -> Self {
        Self { start, samples }
    }

    /// The indices of its samples in the stream.
    pub fn span(&self) -> Range<u64> {
        self.start..self.start + self.samples.samples() as u64
    }

    /// [`Band::REAL`] if I or Q is zero throughout, or both are equal; else [`Band::COMPLEX`].
    pub fn band(&self) -> Band {
        Band::from_samples(self.samples.view())
    }
}

/// The maximum length of a window on one or two antennas; more antennas share twice this.
const MAX_WINDOW_SAMPLES: usize = 1 << 21;
/// A lower sample rate does not shorten the buffer below this, since detection needs a spectrogram.
const MIN_BUFFER_SAMPLES: usize = 1 << 12;
/// The longest that a sample is buffered, in seconds of signal, where the sample rate is known.
const MAX_LATENCY_SECONDS: f64 = 1.0;
/// A [`Source`] is read this many samples at a time, over all antennas, which stay in the cache.
const READ_SAMPLES: usize = 1 << 15;

/// Collects pushed samples, and cuts them into [`Window`]s at quiet instants, so that a burst is
/// split only if it has to be. The cuts do not depend on the sizes of the pushes.
#[derive(Clone, Debug)]
pub struct WindowSplitter {
    /// Each antenna's samples from `start` on.
    buffers: Vec<Vec<C32>>,
    start: u64,
    capacity: usize,
    /// The samples that are allocated at once for each buffer.
    reserved_length: usize,
}

impl WindowSplitter {
    /// With a `sample_rate`, in Hz, no sample is held for more than one second of signal, or 4,096
    /// samples if that is more. Without one, windows have up to 2²¹ samples, which suits a file.
    ///
    /// # Errors
    /// If `antennas` is 0 or above [`MAX_ANTENNAS`], or `sample_rate` is not positive.
    pub fn new(antennas: usize, sample_rate: Option<f64>) -> Result<Self, Error> {
        if !(1..=MAX_ANTENNAS).contains(&antennas) {
            return Err(Error::Antennas(antennas));
        }
        let rate = sample_rate.unwrap_or(f64::INFINITY);
        if rate.is_nan() || rate <= 0.0 {
            let (name, requirement) = ("sample_rate", "be positive");
            return Err(Error::BadSetting { name, requirement, actual: rate.to_string() });
        }
        let max_length = MAX_WINDOW_SAMPLES / antennas.div_ceil(2);
        let capacity =
            ((rate * MAX_LATENCY_SECONDS) as usize).clamp(MIN_BUFFER_SAMPLES, max_length);
        Ok(Self { buffers: vec![Vec::new(); antennas], start: 0, capacity, reserved_length: 0 })
    }

    /// Appends `samples` to the stream, and returns the windows that they complete.
    ///
    /// # Errors
    /// If `samples` has another number of antennas than the stream, or holds a NaN or an infinity.
    /// Nothing is appended then.
    pub fn push(&mut self, samples: FrameView<'_>) -> Result<Vec<Window>, Error> {
        let (expected, actual) = (self.buffers.len(), samples.antennas());
        if expected != actual {
            return Err(Error::AntennaMismatch { expected, actual });
        }
        check_finite(samples, self.start + self.buffers[0].len() as u64)?;
        Ok(self.push_finite(samples))
    }

    /// Ends the stream, and returns its last window.
    ///
    /// # Errors
    /// If the whole stream has fewer than [`MIN_SAMPLES`].
    pub fn finish(mut self) -> Result<Window, Error> {
        match self.buffers[0].len() {
            length if (length as u64) < MIN_SAMPLES => Err(Error::TooShort(length as u64)),
            length => self.take_window(length),
        }
    }

    fn push_finite(&mut self, mut samples: FrameView<'_>) -> Vec<Window> {
        let mut windows = Vec::new();
        while samples.samples() > 0 {
            // A full buffer is cut only when more follows, so a stream that fits is one window.
            if self.buffers[0].len() == self.capacity {
                let rows: Vec<&[C32]> = self.buffers.iter().map(Vec::as_slice).collect();
                windows.extend(self.take_window(find_quiet_instant(&rows)));
            }
            let count = samples.samples().min(self.capacity - self.buffers[0].len());
            for (buffer, row) in self.buffers.iter_mut().zip(samples.rows()) {
                buffer.reserve_exact(self.reserved_length.saturating_sub(buffer.len()));
                buffer.extend_from_slice(&row[..count]);
            }
            samples = samples.window(count..samples.samples());
        }
        windows
    }

    fn take_window(&mut self, length: usize) -> Result<Window, Error> {
        // The first buffer becomes the window, so one antenna is not copied.
        let remainder = self.buffers[0].split_off(length);
        let mut samples = std::mem::replace(&mut self.buffers[0], remainder);
        samples.reserve_exact(length * (self.buffers.len() - 1));
        for buffer in &mut self.buffers[1..] {
            samples.extend_from_slice(&buffer[..length]);
            buffer.drain(..length);
        }
        self.reserved_length = self.capacity;
        let start = self.start;
        self.start += length as u64;
        Ok(Window::new(start, Frame::new(samples, self.buffers.len())?))
    }
}

/// The windows of a whole capture: those of a [`WindowSplitter`] without a sample rate. An error
/// of `source` or of the splitter is the last item.
pub fn read_windows(source: &dyn Source) -> impl Iterator<Item = Result<Window, Error>> + Send {
    let read_length = (READ_SAMPLES / source.antennas().max(1)) as u64;
    let mut spans = split_span(0..source.samples(), read_length);
    let splitter = WindowSplitter::new(source.antennas(), None).map(|splitter| WindowSplitter {
        reserved_length: source.samples().min(splitter.capacity as u64) as usize,
        ..splitter
    });
    let (mut state, mut block) = (Some(splitter), Frame::default());
    std::iter::from_fn(move || {
        let read_next = |mut splitter: WindowSplitter| {
            for span in spans.by_ref() {
                read_window(source, span, &mut block)?;
                // A block is shorter than any window, so it completes at most one.
                if let Some(window) = splitter.push_finite(block.view()).pop() {
                    return Ok((window, Some(splitter)));
                }
            }
            Ok((splitter.finish()?, None))
        };
        Some(state.take()?.and_then(read_next).map(|(window, splitter)| {
            state = splitter.map(Ok);
            window
        }))
    })
}
