//! The relation between a capture and a Wi-Fi channel in it, and the search for such channels.

use mimo_core::{Frame, FrameView};

use super::preamble::find_preambles;
use super::short_training::{PERIOD, ShortTraining};
use super::tones::{LEGACY_EDGE, LEGACY_FFT_SIZE};
use crate::resample::Resampler;

/// The fraction of the sample rate that a 20 MHz packet occupies at most: 57 of 64 subcarriers.
const PASSBAND: f64 = 57.0 / 64.0;
/// From a channel's centre to its outermost preamble subcarrier, as a fraction of its width.
pub(super) const HALF_OCCUPANCY: f64 = LEGACY_EDGE as f64 / LEGACY_FFT_SIZE as f64;
/// The offsets of the neighbours that are searched on each side, in channels: the rest of 160 MHz,
/// and channels 1, 6 and 11 of the 2.4 GHz band.
const NEIGHBOUR_OFFSETS: [f64; 9] = [1.0, 2.0, 3.0, 1.25, 2.5, 4.0, 5.0, 6.0, 7.0];
/// The carriers that are tried for one L-STF. A fade at the band's edge can displace the best.
const CARRIER_CANDIDATE_COUNT: usize = 3;
/// The L-STF periods before and after a detection that hold every SIG field.
const PREAMBLE_PERIODS: (usize, usize) = (3, 52);

/// A 20 MHz channel, or its equivalent at a slower clock, in a capture.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// Its centre, in cycles per sample of the capture.
    pub carrier: f64,
    /// Its width, in cycles per sample of the capture.
    pub width: f64,
    /// Whether I and Q are exchanged, which mirrors the spectrum.
    pub is_inverted: bool,
}

impl Tuning {
    /// The channel of the packet at `detection`, if its SIG fields decode. `resampler` converts the
    /// capture to 20 MS/s.
    pub fn acquire(
        capture: FrameView<'_>,
        detection: &ShortTraining,
        resampler: &Resampler,
    ) -> Option<Self> {
        let (width, (before, after)) = (resampler.ratio(), PREAMBLE_PERIODS);
        let period = PERIOD as f64 / width;
        let first = detection.start.saturating_sub(before * period as usize);
        let window = capture.window(first..detection.start + (after as f64 * period) as usize);
        let carriers = detection.rank_carriers(capture, period);
        (carriers.into_iter().take(CARRIER_CANDIDATE_COUNT))
            .flat_map(|carrier| {
                [false, true].map(|is_inverted| Self { carrier, width, is_inverted })
            })
            .find_map(|tuning| tuning.confirm(window, resampler))
    }

    /// The tuning of the first packet in this channel of `capture` whose SIG fields decode.
    pub fn confirm(self, capture: FrameView<'_>, resampler: &Resampler) -> Option<Self> {
        let preambles = find_preambles(self.downconvert(capture, resampler).view());
        Some(self.shift(preambles.first()?.synchronisation.carrier))
    }

    /// A resampler from the capture to `width`, the band's fraction of its sample rate.
    pub fn design_resampler(width: f64) -> Option<Resampler> {
        Resampler::new(width, PASSBAND)
    }

    /// The tuning whose centre is higher by `channel_count` channels in the transmitter's spectrum.
    pub fn shift(self, channel_count: f64) -> Self {
        let sign = if self.is_inverted { -1.0 } else { 1.0 };
        Self { carrier: self.carrier + sign * channel_count * self.width, ..self }
    }

    /// Whether the capture holds the channel that is `offset` channels above this one.
    pub fn is_captured(self, offset: f64) -> bool {
        self.shift(offset).carrier.abs() + HALF_OCCUPANCY * self.width <= 0.5
    }

    /// The tuning at the capture's centre, if that is within half a subcarrier and needs no
    /// conversion. Each packet's own carrier is estimated again.
    pub fn snap_to_centre(self) -> Self {
        let centred = Self { carrier: 0.0, ..self };
        let is_near = self.carrier.abs() < 0.5 / LEGACY_FFT_SIZE as f64;
        if is_near && centred.is_identity() { centred } else { self }
    }

    /// Whether the capture is the channel's baseband.
    pub fn is_identity(self) -> bool {
        self.carrier == 0.0 && self.width == 1.0 && !self.is_inverted
    }

    /// This channel, and then the others of its raster that the capture holds.
    pub fn list_with_neighbours(self) -> impl Iterator<Item = Self> {
        let offsets = NEIGHBOUR_OFFSETS.into_iter().flat_map(|offset| [-offset, offset]);
        let captured = offsets.filter(move |&offset| self.is_captured(offset));
        [self].into_iter().chain(captured.map(move |offset| self.shift(offset)))
    }

    /// Whether a search of this channel finds the packets of `other`: whether they are within one
    /// subcarrier, of the two that the L-STF resolves.
    pub fn covers(self, other: Self) -> bool {
        let spacing = self.width / LEGACY_FFT_SIZE as f64;
        self.is_inverted == other.is_inverted && (self.carrier - other.carrier).abs() < spacing
    }

    /// The samples around the carrier, with the transmitter's orientation of the spectrum.
    pub fn downconvert(self, capture: FrameView<'_>, resampler: &Resampler) -> Frame {
        let mut baseband = resampler.downconvert(capture, self.carrier);
        if self.is_inverted {
            baseband.as_mut_slice().iter_mut().for_each(|z| *z = z.conj());
        }
        baseband
    }
}
