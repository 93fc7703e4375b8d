//! One burst, or a span of one, before its symbol rate is known.

use std::ops::{Range, RangeInclusive};

use mimo_core::Frame;
use mimo_dsp::receiver_offsets::{ReceiverOffsets, Sampling, align_receivers};
use mimo_dsp::{Resampled, Spectrum, taper};

use super::baseband::Baseband;
use super::envelope::EnvelopeSpectrum;
use super::squaring::SquaringCarrierEstimate;
use super::tones::{Tone, remove_tones};

/// A baseband burst with its tones removed, and the lines that may be its symbol rate.
pub(super) struct BurstSegment {
    pub(super) baseband: Baseband,
    pub(super) spectrum: Spectrum,
    /// The samples with their tones, where there were any.
    original: Option<Frame>,
    tones: Vec<Tone>,
    pub(super) envelope: EnvelopeSpectrum,
    pub(super) squaring_carrier: Option<SquaringCarrierEstimate>,
    /// The offsets that were removed, in samples of the baseband.
    pub(super) receiver_offsets: Option<ReceiverOffsets>,
}

/// The two tones of FSK are within this power ratio (4.8 dB).
const MAX_FSK_TONE_RATIO: f64 = 3.0;

impl BurstSegment {
    pub(super) fn new(mut baseband: Baseband, rates: &RangeInclusive<f64>) -> Self {
        let aligned = align_receivers(baseband.frame.view(), Sampling::Oversampled);
        let receiver_offsets = aligned.map(|(frame, offsets)| {
            baseband.frame = frame;
            offsets
        });
        // A pair of tones on the axis of a real-valued signal comes from its data.
        let Baseband { frame, width, .. } = &baseband;
        let is_real_valued = || {
            SquaringCarrierEstimate::estimate(&Spectrum::new(frame.view()), *width)
                .is_some_and(|carrier| carrier.is_single_line())
        };
        let removed = remove_tones(frame, 0.8 * width)
            .filter(|(_, tones)| !(are_balanced(tones) && is_real_valued()));
        let (original, tones) = match removed {
            Some((residual, tones)) => {
                (Some(std::mem::replace(&mut baseband.frame, residual)), tones)
            }
            None => (None, Vec::new()),
        };
        let spectrum = Spectrum::new(baseband.frame.view());
        let squaring_carrier = SquaringCarrierEstimate::estimate(&spectrum, baseband.width);
        let envelope = match squaring_carrier.as_ref().filter(|carrier| carrier.is_single_line()) {
            Some(carrier) => carrier.compute_envelope_spectrum(&baseband, rates),
            None => EnvelopeSpectrum::new(&spectrum, None, baseband.width, baseband.rate, rates),
        };
        Self { baseband, spectrum, original, tones, envelope, squaring_carrier, receiver_offsets }
    }

    /// The spans in which the squared signal has a line, each treated as BPSK however weak it is.
    pub(super) fn split_real_valued(&self, rates: &RangeInclusive<f64>) -> Vec<Self> {
        let extract = |(samples, carrier): (Range<usize>, SquaringCarrierEstimate)| {
            let baseband = self.baseband.window(samples.clone());
            baseband.is_usable().then(|| Self {
                spectrum: Spectrum::new(baseband.frame.view()),
                original: self.original.as_ref().map(|all| all.view().window(samples).to_frame()),
                tones: self.tones.clone(),
                receiver_offsets: self.receiver_offsets.clone(),
                envelope: carrier.compute_envelope_spectrum(&baseband, rates),
                squaring_carrier: Some(carrier),
                baseband,
            })
        };
        let spans =
            self.squaring_carrier.iter().flat_map(SquaringCarrierEstimate::split_active_spans);
        spans.filter_map(extract).collect()
    }

    /// The samples with their tones, if any were removed.
    pub(super) fn original(&self) -> Option<&Frame> {
        self.original.as_ref()
    }

    /// The tones that were removed, strongest first.
    pub(super) fn tones(&self) -> &[Tone] {
        &self.tones
    }

    /// The band with a margin on each side, without which a constant envelope would not be constant.
    pub(super) fn filter_channel(&self, include_tones: bool) -> Resampled {
        let original = self.original.as_ref().filter(|_| include_tones);
        let original = original.map(|frame| Spectrum::new(frame.view()));
        let (spectrum, width) = (original.as_ref().unwrap_or(&self.spectrum), self.baseband.width);
        spectrum.filter(0.8 * width, 4.0 * width, &|f| taper(f / width, 0.6, 0.8))
    }

    /// The frequency of the strongest tone, in cycles per sample of the capture.
    pub(super) fn tone_frequency(&self) -> Option<f64> {
        self.tones.first().map(|tone| self.baseband.centre + tone.frequency * self.baseband.rate)
    }

    /// Whether the two strongest tones have similar powers. A single tone is an interferer.
    pub(super) fn has_tone_pair(&self) -> bool {
        are_balanced(&self.tones)
    }
}

fn are_balanced(tones: &[Tone]) -> bool {
    matches!(tones, [first, second, ..] if MAX_FSK_TONE_RATIO * second.power() > first.power())
}
