//! Coherent demodulation against a residual carrier, for the models of CW, AM and PM.

use std::ops::Range;

use mimo_core::C32;
use mimo_dsp::spectral_line::track_line;
use mimo_dsp::stats::autocorrelation;
use mimo_dsp::vector::mean_power;

use crate::channel::Channel;
use crate::series::{compute_mean, compute_variance, smooth};

/// The fewest channel samples.
const MIN_SAMPLES: usize = 64;
/// The fraction of a burst at each end that is left out for its ramps.
const RAMP_FRACTION: f64 = 0.03;
/// The lag, in channel samples, at which only a carrier is still correlated.
const CARRIER_LAG: usize = 12;
/// The smallest fraction of the power in the carrier.
const MIN_CARRIER_FRACTION: f64 = 0.08;
/// The carrier's phase is averaged over this fraction of the burst on each side.
const PHASE_RADIUS_FRACTION: f64 = 1.0 / 24.0;
/// The carrier's frequency is compared between this many sections of a burst.
const SECTION_COUNT: usize = 24;

/// A burst in the phase of its carrier. Variances are relative to the carrier's power.
pub struct Coherent {
    pub span: Range<usize>,
    /// The channel sample of the first value.
    pub start: usize,
    pub frequency: f64,
    /// The change of that frequency from each section of the burst to the next, over the channel's
    /// width.
    pub frequency_steps: Vec<f64>,
    /// The in-phase component, with a mean of 1.
    pub in_phase: Vec<f32>,
    pub quadrature: Vec<f32>,
    pub in_phase_variance: f64,
    pub quadrature_variance: f64,
    /// The variance that the noise adds to each component.
    pub noise_variance: f64,
}

impl Coherent {
    /// `None` if `span` has no carrier.
    pub fn new(channel: &Channel<'_>, span: Range<usize>) -> Option<Self> {
        let ramp = (RAMP_FRACTION * span.len() as f64) as usize;
        let samples = &channel.samples[span.start + ramp..span.end - ramp];
        let lags = [CARRIER_LAG, CARRIER_LAG * 3 / 2];
        if samples.len() < MIN_SAMPLES
            || lags.iter().all(|&lag| autocorrelation(samples, lag) < MIN_CARRIER_FRACTION)
        {
            return None;
        }
        let track = track_line(samples, channel.width.recip())?;
        let mut samples = samples.to_vec();
        mimo_dsp::derotate(&mut samples, &track.phase);
        let radius = ((PHASE_RADIUS_FRACTION * samples.len() as f64) as usize).max(CARRIER_LAG);
        let reference = smooth(&smooth(&samples, radius), radius);
        let align = |(z, carrier): (&C32, &C32)| {
            z * carrier.conj() / carrier.norm_sqr().sqrt().max(f32::MIN_POSITIVE)
        };
        let aligned = samples.iter().zip(&reference).map(align);
        let (mut in_phase, mut quadrature): (Vec<f32>, Vec<f32>) =
            aligned.map(|z| (z.re, z.im)).unzip();
        let amplitude = compute_mean(&in_phase);
        if amplitude * amplitude <= MIN_CARRIER_FRACTION * mean_power(&samples) {
            return None;
        }
        in_phase.iter_mut().chain(&mut quadrature).for_each(|value| *value /= amplitude as f32);
        let section_length = samples.len() as f64 / SECTION_COUNT as f64;
        let phases: Vec<f64> =
            (0..=SECTION_COUNT).map(|i| track.phase.at(i as f64 * section_length)).collect();
        let to_step = |[a, b, c]: &[f64; 3]| (a - 2.0 * b + c) / (section_length * channel.width);
        let coherent = Self {
            frequency_steps: phases.array_windows().map(to_step).collect(),
            frequency: track.phase.mean_slope(samples.len() as f64),
            in_phase_variance: compute_variance(&in_phase),
            quadrature_variance: compute_variance(&quadrature),
            noise_variance: channel.noise_power / (2.0 * amplitude * amplitude),
            start: span.start + ramp,
            span,
            in_phase,
            quadrature,
        };
        let Self { in_phase_variance, quadrature_variance, noise_variance, .. } = coherent;
        tracing::trace!(in_phase_variance, quadrature_variance, noise_variance, "carrier");
        Some(coherent)
    }

    /// The log of the ratio of the in-phase variance to the quadrature one, in standard deviations
    /// for a carrier plus a circular signal in a channel of `width`: noise, impulses, or PSK or QAM
    /// on another carrier. That deviation grows with the root of the signal's kurtosis.
    pub fn measure_asymmetry(&self, width: f64) -> f64 {
        let ratio =
            self.in_phase_variance.max(f64::EPSILON) / self.quadrature_variance.max(f64::EPSILON);
        let components = self.in_phase.iter().zip(&self.quadrature);
        let powers: Vec<f32> = components.map(|(i, q)| (i - 1.0).powi(2) + q * q).collect();
        // E|w|⁴ / 2 (E|w|²)², which is 1 for Gaussian noise.
        let kurtosis = (1.0 + compute_variance(&powers) / compute_mean(&powers).powi(2)) / 2.0;
        ratio.ln() * (powers.len() as f64 * width / kurtosis.max(1.0)).sqrt() / 2.0
    }
}
