//! The envelope and the instantaneous frequency of a burst: the statistics that the models of
//! angle modulation share.

use std::ops::Range;

use mimo_core::C32;
use mimo_dsp::shift_carrier;
use mimo_dsp::vector::{dot, mean_power, sum_and_peaks};

use crate::band::find_runs;
use crate::channel::Channel;
use crate::screening::{MAX_EXCESS_VARIANCE, may_have_constant_envelope};
use crate::series::{
    compute_magnitudes, compute_mean, compute_variance, discriminate_frequency, estimate_quantile,
    smooth,
};

/// The fewest channel samples that are examined.
const MIN_SAMPLES: usize = 96;
/// The carrier is off where the envelope, averaged within this many samples,
const DROPOUT_RADIUS: usize = 4;
/// is below this fraction of its upper quartile. The nulls of a linear modulation are shorter.
const DROPOUT_RATIO: f32 = 0.3;
/// Fading is the envelope's mean within this many samples: several symbols of a linear modulation.
const FADING_RADIUS: usize = 24;
/// The discriminator's output is limited to this multiple of the channel's width, against clicks.
const MAX_FREQUENCY_RATIO: f32 = 0.65;
/// A noise power of more than this fraction of the total (an SNR of 6 dB) is not believed: the
/// floor of a full spectrum is signal.
const MAX_NOISE_FRACTION: f64 = 0.2;
/// The envelope variance of FSK at an SNR of 3 dB; that of noise is 0.27.
const MAX_ENVELOPE_VARIANCE: f64 = 0.17;
/// The carrier is on for at least this fraction of a burst.
const MIN_ON_FRACTION: f64 = 0.75;
/// The lags, in channel samples, at which a modulated phase must decorrelate. They have no common
/// period, so that a preamble does so at one of them.
const DECORRELATION_LAGS: [usize; 4] = [7, 17, 40, 93];
/// Additive interference gives the phase at most this multiple of the envelope's variance.
const MAX_PHASE_TO_ENVELOPE_RATIO: f64 = 2.5;

/// A burst after a limiter and a frequency discriminator.
pub struct Discriminated {
    /// The channel samples, without the burst's ramps.
    pub span: Range<usize>,
    /// The instantaneous frequency; its mean where the carrier is off.
    pub frequency: Vec<f32>,
    /// Where the carrier is on.
    pub is_on: Vec<bool>,
    pub on_fraction: f64,
    /// The variance of the envelope over its squared local mean: 0.27 for noise, about 0.07 for
    /// QPSK, and 1/(2 SNR) for angle modulation.
    pub envelope_variance: f64,
    /// The part of that variance that the noise does not explain.
    pub excess_variance: f64,
    /// Whether the phase varies by more than a tone's does under additive interference.
    pub is_angle_modulated: bool,
    magnitudes: Vec<f32>,
}

impl Discriminated {
    /// `None` unless the envelope in `span` may be constant.
    pub fn new(channel: &Channel<'_>, span: Range<usize>) -> Option<Self> {
        if !may_have_constant_envelope(&channel.samples[span.clone()], channel.noise_power) {
            return None;
        }
        let magnitudes = compute_magnitudes(&channel.samples[span.clone()]);
        let local = smooth(&magnitudes, DROPOUT_RADIUS);
        let threshold = DROPOUT_RATIO * estimate_quantile(&local, 0.75);
        let mut is_on = vec![false; local.len()];
        let margin = 2 * DROPOUT_RADIUS;
        for run in find_runs(local.iter().map(|&level| level > threshold)) {
            if run.len() > 2 * margin {
                is_on[run.start + margin..run.end - margin].fill(true);
            }
        }
        let trimmed = is_on.iter().position(|&on| on)?..is_on.iter().rposition(|&on| on)? + 1;
        let (magnitudes, is_on) = (&magnitudes[trimmed.clone()], is_on[trimmed.clone()].to_vec());
        let span = span.start + trimmed.start..span.start + trimmed.end;

        let (mut ratios, mut power) = (Vec::with_capacity(span.len()), 0.0);
        for run in find_runs(is_on.iter().copied()) {
            let fading = smooth(&magnitudes[run.clone()], FADING_RADIUS);
            ratios.extend(magnitudes[run.clone()].iter().zip(fading).map(|(a, mean)| a / mean));
            power += run.len() as f64 * mean_power(&channel.samples[span.start..][run]);
        }
        if ratios.len() < MIN_SAMPLES {
            return None;
        }
        let envelope_variance = compute_variance(&ratios);
        let noise_fraction = channel.noise_power * ratios.len() as f64 / power;
        let noise_variance = match noise_fraction < MAX_NOISE_FRACTION {
            true => noise_fraction / 2.0,
            false => 0.0,
        };

        let on_fraction = ratios.len() as f64 / span.len() as f64;
        let excess_variance = envelope_variance - noise_variance;
        tracing::trace!(?span, on_fraction, envelope_variance, excess_variance, "envelope");
        if on_fraction < MIN_ON_FRACTION
            || envelope_variance > MAX_ENVELOPE_VARIANCE
            || envelope_variance - noise_fraction / 2.0 > MAX_EXCESS_VARIANCE
        {
            return None;
        }

        let limit = MAX_FREQUENCY_RATIO * channel.width as f32;
        let mut frequency = discriminate_frequency(&channel.samples[span.clone()]);
        frequency.iter_mut().for_each(|value| *value = value.clamp(-limit, limit));
        let centre = compute_mean(&frequency) as f32;
        frequency.iter_mut().zip(&is_on).filter(|(_, on)| !**on).for_each(|(f, _)| *f = centre);
        let samples = &channel.samples[span.clone()];
        let is_angle_modulated = !is_tone_with_interference(samples, magnitudes, envelope_variance);
        Some(Self {
            magnitudes: magnitudes.to_vec(),
            span,
            frequency,
            is_on,
            on_fraction,
            envelope_variance,
            excess_variance,
            is_angle_modulated,
        })
    }

    /// The envelope's Fourier coefficient at `frequency`, relative to its mean.
    pub fn measure_envelope_line(&self, frequency: f64) -> f64 {
        let mean = compute_mean(&self.magnitudes) as f32;
        let mut variation: Vec<C32> =
            self.magnitudes.iter().map(|a| (a / mean - 1.0).into()).collect();
        shift_carrier(&mut variation, -frequency);
        sum_and_peaks(&variation).0.norm() / variation.len() as f64
    }
}

/// Whether a tone plus an independent signal explains `samples` as well as angle modulation does.
///
/// Noise, impulses or a linear modulation perturb a tone's phase, in radians, as much as its
/// relative envelope. They also cause clicks, each with the area of one symbol of FSK with an index
/// of 1. Only angle modulation decorrelates the phase by more, and clicks do not count for that.
fn is_tone_with_interference(samples: &[C32], magnitudes: &[f32], envelope_variance: f64) -> bool {
    let limit = |(z, magnitude): (&C32, &f32)| z * magnitude.max(f32::MIN_POSITIVE).recip();
    let phasors: Vec<C32> = samples.iter().zip(magnitudes).map(limit).collect();
    let max_loss = 1.0 + MAX_PHASE_TO_ENVELOPE_RATIO * envelope_variance;
    DECORRELATION_LAGS
        .into_iter()
        .filter(|lag| 2 * lag < phasors.len())
        .all(|lag| dot(&phasors, &phasors[lag..]).norm() * max_loss > (phasors.len() - lag) as f64)
}
