//! Carrier recovery for real-valued (rectilinear) modulations, such as BPSK.
//!
//! Squaring reveals their carrier, whatever the data, at an SNR that hides the symbol rate and the
//! band edges. Half of the noise is then in quadrature, where it can be measured and discarded.

use std::ops::{Range, RangeInclusive};

use mimo_core::{C32, FrameView};
use mimo_dsp::carrier::{CarrierEstimate, SIGNIFICANT_EVIDENCE, find_squared_line};
use mimo_dsp::change_point::detect_active_ranges;
use mimo_dsp::stats::{autocorrelation, mean, strongest_channel};
use mimo_dsp::{Curve, Spectrum, derotate, taper};

use super::baseband::Baseband;
use super::envelope::EnvelopeSpectrum;

/// The carrier that a line in the squared samples implies.
pub(super) struct SquaringCarrierEstimate {
    /// Its phase in cycles, against the sample index.
    pub(super) phase: Curve,
    /// The samples in which the line is present.
    active_spans: Vec<Range<usize>>,
    is_single_line: bool,
}

/// Noiseless BPSK has 0.7 of its square's power in the line. FSK, MSK and OQPSK have two lines,
/// with at most a quarter in each.
const MIN_SINGLE_LINE_FRACTION: f64 = 0.4;
/// The penalty, in nats, for each start or end of an active span.
const TRANSITION_PENALTY: f64 = 6.0;

impl SquaringCarrierEstimate {
    /// The carrier within three eighths of `width` of zero frequency, if there is one.
    pub(super) fn estimate(spectrum: &Spectrum, width: f64) -> Option<Self> {
        let filtered = spectrum.filter(0.5 * width, 1.5 * width, &|f| taper(f / width, 0.4, 0.5));
        let mut row = strongest_channel(filtered.view().rows()).to_vec();
        let carrier = track_squared_line(&row, SIGNIFICANT_EVIDENCE)?;
        derotate(&mut row, &carrier.phase);
        let spans = detect_active_spans(&row.iter().map(|z| (z * z).re).collect::<Vec<_>>());
        let to_sample = |index: usize| index * spectrum.sample_count() / row.len();
        Some(Self {
            phase: carrier.phase.rescale_time(0.0, filtered.rate().recip()),
            active_spans: spans.iter().map(|s| to_sample(s.start)..to_sample(s.end)).collect(),
            is_single_line: carrier.line_power_fraction > MIN_SINGLE_LINE_FRACTION,
        })
    }

    /// Whether the line is the signal's carrier, and cannot be one of a pair.
    pub(super) fn is_single_line(&self) -> bool {
        self.is_single_line
    }

    /// Each active span, with an estimate that assumes a single line.
    pub(super) fn split_active_spans(&self) -> impl Iterator<Item = (Range<usize>, Self)> {
        self.active_spans.iter().map(|span| {
            let phase = self.phase.clone().rescale_time(-(span.start as f64), 1.0);
            (span.clone(), Self { phase, active_spans: Vec::new(), is_single_line: true })
        })
    }

    /// The envelope spectrum of the in-phase component.
    pub(super) fn compute_envelope_spectrum(
        &self,
        baseband: &Baseband,
        rates: &RangeInclusive<f64>,
    ) -> EnvelopeSpectrum {
        let mut row = strongest_channel(baseband.frame.rows()).to_vec();
        derotate(&mut row, &self.phase);
        let [in_phase, quadrature] = [C32::ONE, C32::I].map(|rotation| {
            let component: Vec<C32> = row.iter().map(|z| (z * rotation).re.into()).collect();
            Spectrum::new(FrameView::single(&component))
        });
        EnvelopeSpectrum::new(&in_phase, Some(&quadrature), baseband.width, baseband.rate, rates)
    }
}

/// Half the phase of a line of `min_evidence` nats in the square of oversampled `samples`.
pub(super) fn track_squared_line(samples: &[C32], min_evidence: f64) -> Option<CarrierEstimate> {
    // Coloured noise raises the density at the centre of its square's spectrum.
    let correlation: f64 = (1..=4).map(|lag| autocorrelation(samples, lag).powi(2)).sum();
    find_squared_line(samples, 1.0 + 2.0 * correlation, min_evidence)
}

/// Where `excess`, the in-phase power less the quadrature power, has a positive mean. A weak burst
/// changes the total power too little to be detected by that.
fn detect_active_spans(excess: &[f32]) -> Vec<Range<usize>> {
    let variance = mean(&excess.iter().map(|value| value * value).collect::<Vec<_>>());
    let detect = |level: f64| {
        let log_ratio = |&value: &f32| level / variance * (f64::from(value) - level / 2.0);
        detect_active_ranges(excess.iter().map(log_ratio), TRANSITION_PENALTY)
    };
    // The pauses bias the first estimate of the level downwards.
    let spans = detect(mean(excess));
    detect(mean(&spans.into_iter().flat_map(|span| excess[span].to_vec()).collect::<Vec<_>>()))
}
