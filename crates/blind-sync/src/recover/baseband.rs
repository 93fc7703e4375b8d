//! One band and span of a window, at zero frequency.

use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::{C64, Frame};

use crate::limits::MIN_TIME_BANDWIDTH;

/// A burst, or a span of one, shifted to zero frequency.
pub(super) struct Baseband {
    pub(super) frame: Frame,
    pub(super) span: Range<u64>,
    /// Samples of `frame` per sample of the capture.
    pub(super) rate: f64,
    /// The capture's frequency that is now zero.
    pub(super) centre: f64,
    /// The detected bandwidth, in cycles per sample of `frame`.
    pub(super) width: f64,
    /// The amplitude, in the capture's units, that is 1 in `frame`.
    pub(super) amplitude_scale: f64,
    /// The DC offset that each antenna had, with the phase that it would have at sample 0. It is
    /// zero for a burst, whose pauses show that the offset is not part of the signal.
    pub(super) dc_offsets: Vec<C64>,
}

impl Baseband {
    /// These `samples` of the frame.
    pub(super) fn window(&self, samples: Range<usize>) -> Self {
        let to_capture_index = |sample: usize| match sample == self.frame.samples() {
            true => self.span.end,
            false => self.locate_time(sample as f64),
        };
        let rotation = C64::cis(-TAU * self.centre * samples.start as f64 / self.rate);
        Self {
            span: to_capture_index(samples.start)..to_capture_index(samples.end),
            frame: self.frame.view().window(samples).to_frame(),
            dc_offsets: self.dc_offsets.iter().map(|offset| offset * rotation).collect(),
            ..*self
        }
    }

    /// The sample of the capture at `time`, in samples of the frame.
    pub(super) fn locate_time(&self, time: f64) -> u64 {
        self.span.start + (time / self.rate) as u64
    }

    /// Whether it is long enough to analyse.
    pub(super) fn is_usable(&self) -> bool {
        self.time_bandwidth() >= MIN_TIME_BANDWIDTH
    }

    /// About the number of independent samples in the band.
    pub(super) fn time_bandwidth(&self) -> f64 {
        self.frame.samples() as f64 * self.width
    }
}
