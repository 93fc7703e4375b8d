//! Joint carrier and timing recovery from the two lines of the squared signal, which lie one arm
//! rate to each side of twice the carrier. Their mean phase is the carrier's, and their difference
//! the clock's.

use mimo_core::{C32, Frame, FrameView};
use mimo_dsp::stats::strongest_channel;
use mimo_dsp::{Curve, Resampled, Spectrum, taper};

use crate::recover::conditioning::MIN_SYMBOLS;
use crate::recover::demodulate::remove_carrier;
use crate::recover::envelope::design_edge_emphasis;
use crate::recover::segment::BurstSegment;
use crate::recover::squaring::track_squared_line;

/// The strongest antenna of a segment, without its carrier.
pub(super) struct HalfSymbolClock {
    pub(super) spectrum: Spectrum,
    /// The rate of one arm and the mean carrier, in cycles per sample of the baseband.
    pub(super) arm_rate: f64,
    pub(super) carrier: f64,
    /// The time of each half symbol, in samples. The first is on the real axis.
    pub(super) times: Vec<f64>,
}

/// Each line comes from one half of the spectrum, which is centred this many bandwidths from zero.
const SIDEBAND_CENTRE: f64 = 0.38;
/// The evidence for each line, in nats: noise gives a pair with a probability of about e⁻⁴. The lines
/// of a short burst are weak, and its symbols are tested afterwards.
const MIN_LINE_EVIDENCE: f64 = 2.0;
/// The arm rate is at least this fraction of the detected bandwidth, side lobes included.
const MIN_RATE_FRACTION: f64 = 0.08;
/// The lines' phases are sampled at this interval, in inverse bandwidths.
const KNOT_INTERVAL: f64 = 16.0;
/// The half symbols that are dropped at each end, where the filters' transients lie.
const EDGE_MARGIN: f64 = 4.0;

impl HalfSymbolClock {
    /// `None` unless the square of each half of the spectrum has a line.
    pub(super) fn recover(segment: &BurstSegment) -> Option<Self> {
        let (baseband, spectrum) = (&segment.baseband, &segment.spectrum);
        let (width, sample_count) = (baseband.width, baseband.frame.samples());
        let emphasis = design_edge_emphasis(spectrum, width);
        let track_sideband = |sign: f64| {
            let (size, half_width) = (spectrum.size() as f64, SIDEBAND_CENTRE * width);
            let bin = (sign * half_width * size).round();
            let response = |f: f64| emphasis(f + bin / size) * taper(f / half_width, 0.8, 1.0);
            let sideband =
                spectrum.downconvert(bin as isize, half_width, 3.5 * half_width, &response);
            let line =
                track_squared_line(strongest_channel(sideband.view().rows()), MIN_LINE_EVIDENCE)?;
            let phase = line.phase.rescale_time(0.0, sideband.rate().recip());
            Some(phase.map(|t, phase| phase + t * bin / size))
        };
        let (upper, lower) = (track_sideband(1.0)?, track_sideband(-1.0)?);
        let interval = ((KNOT_INTERVAL / width) as usize).max(1);
        let knots = Curve::from_blocks(interval, vec![0.0; (sample_count / interval).max(2)]);
        let clock = knots.clone().map(|t, _| upper.at(t) - lower.at(t));
        let arm_rate = clock.mean_slope(sample_count as f64);
        if arm_rate < MIN_RATE_FRACTION * width
            || arm_rate * (sample_count as f64) < MIN_SYMBOLS as f64
        {
            return None;
        }

        // Half symbol k is where the clock reads k/2, and has the phase iᵏ. Each time takes one
        // Newton step from the one before it.
        let first = 4 * ((2.0 * clock.at(0.0) + EDGE_MARGIN) / 4.0).ceil() as i64;
        let last = (2.0 * clock.at(sample_count as f64) - EDGE_MARGIN) as i64;
        let mut time = 0.0;
        let find_time = |k: i64| {
            time += (k as f64 / 2.0 - clock.at(time)) / arm_rate;
            time
        };
        let times = (first..last).map(find_time).collect();
        let frame = FrameView::single(strongest_channel(baseband.frame.rows()));
        let phase = knots.map(|t, _| upper.at(t).midpoint(lower.at(t)));
        let (spectrum, carrier) =
            (remove_carrier(&phase, frame), phase.mean_slope(sample_count as f64));
        Some(Self { spectrum, arm_rate, carrier, times })
    }

    /// The output of a filter `delay` half symbols after each half symbol, without the factor iᵏ.
    pub(super) fn sample(&self, filtered: &Resampled, delay: f64) -> Frame {
        let times: Vec<f64> =
            self.times.iter().map(|t| t + delay / (2.0 * self.arm_rate)).collect();
        let mut samples = filtered.interpolate(&times);
        let rotations = [C32::ONE, -C32::I, -C32::ONE, C32::I].into_iter().cycle();
        samples.as_mut_slice().iter_mut().zip(rotations).for_each(|(z, rotation)| *z *= rotation);
        samples
    }
}
