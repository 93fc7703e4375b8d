use std::ops::Range;

use mimo_core::{Frame, FrameView};

use crate::error::{Error, ReadError};
use crate::limits::{MAX_ANTENNAS, MIN_SAMPLES};

/// A capture that is read a window at a time, from several threads, so that it need not fit in
/// memory. A real signal is one whose I or Q components are all zero, or equal.
pub trait Source: Sync {
    /// The number of antennas.
    fn antennas(&self) -> usize;

    /// The number of samples on each antenna.
    fn samples(&self) -> u64;

    /// Fills `out`, which has a row for each antenna, with the samples from `start` on. The window
    /// always lies within the capture.
    ///
    /// # Errors
    /// Any failure of the underlying storage; it is returned as [`Error::Read`].
    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError>;
}

impl Source for FrameView<'_> {
    fn antennas(&self) -> usize {
        FrameView::antennas(*self)
    }

    fn samples(&self) -> u64 {
        FrameView::samples(*self) as u64
    }

    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError> {
        for (to, from) in out.rows_mut().zip(self.rows()) {
            let window = from.get(start as usize..).and_then(|rest| rest.get(..to.len()));
            to.copy_from_slice(window.ok_or("the window extends beyond the end of the frame")?);
        }
        Ok(())
    }
}

/// Reads the samples of `span` into `out`.
///
/// # Errors
/// If `source` fails, or a sample is a NaN or an infinity; the error gives its index in the capture.
pub fn read_window(source: &dyn Source, span: Range<u64>, out: &mut Frame) -> Result<(), Error> {
    out.resize(source.antennas(), span.end.saturating_sub(span.start) as usize);
    source.read(span.start, out).map_err(Error::Read)?;
    check_finite(out.view(), span.start)
}

/// Rejects a NaN or an infinity in `samples`, which begin at index `start` of their capture.
pub(crate) fn check_finite(samples: FrameView<'_>, start: u64) -> Result<(), Error> {
    samples.check_finite().map_err(|error| match error {
        mimo_core::Error::NotFinite { antenna, sample } => {
            mimo_core::Error::NotFinite { antenna, sample: start as usize + sample }.into()
        }
        other => other.into(),
    })
}

pub(crate) fn validate(source: &dyn Source) -> Result<(), Error> {
    if !(1..=MAX_ANTENNAS).contains(&source.antennas()) {
        return Err(Error::Antennas(source.antennas()));
    }
    if source.samples() < MIN_SAMPLES {
        return Err(Error::TooShort(source.samples()));
    }
    Ok(())
}
