//! The unit of work of the signal models.

use std::ops::Range;

use blind_sync::{Signal, Source, SymbolSegment, read_window};
use mimo_core::{Frame, FrameView};
use modclass_likelihood::MIN_SYMBOLS;

use crate::error::Error;
use crate::extent::Extent;
use crate::hypothesis::SignalParameters;

/// A region of time and frequency that is taken to hold one transmitter, or only noise.
#[derive(Clone)]
pub(crate) struct Segment<'a> {
    pub samples: Samples<'a>,
    /// `None` where the input is examined as it is, without detection.
    pub detection: Option<Detection<'a>>,
    pub extent: Extent,
}

/// Consecutive samples of a capture, before detection.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    pub frame: FrameView<'a>,
    /// The frequencies to search.
    pub band: blind_sync::Band,
    /// The signals that other models have found in it.
    pub explained: &'a [crate::hypothesis::Hypothesis],
}

/// A segment's samples, at the input's sample rate and full bandwidth.
#[derive(Clone, Copy)]
pub(crate) enum Samples<'a> {
    /// Frames in memory, each with its own channel.
    Frames(&'a [FrameView<'a>]),
    /// Spans of a capture, which are read on demand.
    Spans { source: &'a dyn Source, spans: &'a [Range<u64>] },
}

/// What detection and blind synchronisation estimated.
#[derive(Clone, Copy)]
pub(crate) struct Detection<'a> {
    pub signal: &'a Signal,
    /// The recovered symbols that lie in the segment; empty unless the modulation is linear.
    pub symbol_segments: &'a [&'a SymbolSegment],
}

/// The measurements that all models share, for screening.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SegmentStatistics {
    /// The family that the blind statistics select; `None` without detection.
    pub family: Option<blind_sync::Waveform>,
    /// In cycles per sample.
    pub symbol_rate: Option<f64>,
    /// In cycles per sample; 1 without detection.
    pub bandwidth: f64,
}

impl<'a> Segment<'a> {
    /// All of `frames`, without detection.
    pub fn from_frames(frames: &'a [FrameView<'a>]) -> Self {
        let extent = Extent::from_frames(frames);
        Self { samples: Samples::Frames(frames), detection: None, extent }
    }

    pub fn statistics(&self) -> SegmentStatistics {
        let signal = self.detection.map(|detection| detection.signal);
        SegmentStatistics {
            family: signal.map(|signal| signal.waveform),
            symbol_rate: signal.and_then(|signal| signal.symbol_rate),
            bandwidth: signal.map_or(1.0, |signal| signal.band.width()),
        }
    }
}

impl Detection<'_> {
    pub fn parameters(&self) -> SignalParameters {
        SignalParameters {
            symbol_rate: self.signal.symbol_rate,
            carrier_offset: Some(self.signal.band.centre()),
            bandwidth: Some(self.signal.band.width()),
            ..SignalParameters::default()
        }
    }
}

impl Samples<'_> {
    /// Calls `process` with the samples as frames. From a capture, it reads the first
    /// `max_samples`, and skips spans that are too short to classify.
    pub fn with_frames<T>(
        self,
        max_samples: usize,
        process: impl FnOnce(&[FrameView<'_>]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (source, spans) = match self {
            Self::Frames(frames) => return process(frames),
            Self::Spans { source, spans } => (source, spans),
        };
        let (mut frames, mut remaining) = (Vec::new(), max_samples as u64);
        for span in spans {
            let sample_count = remaining.min(span.end - span.start);
            if sample_count >= MIN_SYMBOLS as u64 {
                let mut frame = Frame::default();
                read_window(source, span.start..span.start + sample_count, &mut frame)?;
                frames.push(frame);
                remaining -= sample_count;
            }
        }
        process(&frames.iter().map(Frame::view).collect::<Vec<_>>())
    }
}
