//! Phase modulation: a constant envelope, and sidebands in quadrature with a residual carrier.

use mimo_dsp::stats::{autocorrelation, mean, quantile};

use super::carrier::Coherent;
use super::fit::{Fit, limit_log_odds_in_noise, weigh_pair};
use crate::channel::Channel;
use crate::envelope::Discriminated;
use crate::keying::pulses::PulseTrain;
use crate::modulation::Modulation;
use crate::series::{compute_variance, smooth};

/// The quadrature variance exceeds the in-phase one by this many standard deviations,
const MIN_ASYMMETRY_SIGMAS: f64 = 5.0;
/// and by this fraction of the carrier's power: 0.15 rad RMS.
const MIN_MESSAGE_POWER: f64 = 0.02;
/// The excess variance of the envelope, which the channel filter adds to unless the phase is smooth.
const MAX_EXCESS_VARIANCE: f64 = 0.025;
/// The phase of FM is the integral of its message, so its power lies in the variations that are
/// slower than this many channel samples,
const SLOW_RADIUS: usize = 12;
/// which hold less than this fraction of the power of PM.
const MAX_SLOW_FRACTION: f64 = 0.6;
/// The carrier keeps this fraction of its correlation over `STABILITY_LAG` channel samples. A
/// tracker can follow narrow FM, which has no carrier.
const MIN_STABILITY: f64 = 0.6;
const STABILITY_LAG: usize = 64;
/// With a sideband power of this multiple of the carrier's, FM by a tone is as likely as PM.
const EVEN_ODDS_SIDEBAND_POWER: f64 = 25.0;
/// The log odds, in nats, against FM for a phase of two levels.
const BINARY_LOG_ODDS: f64 = 4.0;
/// A message with less than this fraction in its slow variations is band-pass. Its PM is FM of its
/// derivative, so the samples cannot tell them apart and these log odds are a prior.
const MIN_LOW_PASS_FRACTION: f64 = 0.06;
const BAND_PASS_LOG_ODDS: f64 = 0.5;
/// Voice radios pre-emphasise their audio, which is PM, and are called FM.
const SPEECH_LOG_ODDS: f64 = -2.0;
/// In speech, a quarter of this many blocks have less than this fraction of the mean power.
const PAUSE_BLOCK_COUNT: usize = 24;
const MAX_PAUSE_POWER: f64 = 0.2;
/// A keyed phase must have two levels, or it may be PSK with unbalanced data, or FSK with a line
/// code. They explain this fraction of the quadrature's variance,
const MIN_BINARY_SEPARABILITY: f64 = 0.84;
/// and leave less than this fraction of the message's power in phase.
const MAX_BINARY_IN_PHASE_RATIO: f64 = 0.2;

/// `has_symbols` tells whether the frequency has an open eye.
pub fn fit(
    channel: &Channel<'_>,
    coherent: &Coherent,
    burst: &Discriminated,
    has_symbols: bool,
) -> Option<Fit> {
    let sigmas = -coherent.measure_asymmetry(channel.width);
    let message_power = coherent.quadrature_variance - coherent.in_phase_variance;
    let slow_variance = compute_variance(&smooth(&coherent.quadrature, SLOW_RADIUS));
    let slow_fraction = slow_variance / coherent.quadrature_variance;
    tracing::trace!(sigmas, message_power, slow_fraction, "PM");
    let in_phase_power = coherent.in_phase_variance - coherent.noise_variance;
    let is_binary = in_phase_power < MAX_BINARY_IN_PHASE_RATIO * message_power
        && PulseTrain::fit(&coherent.quadrature, MIN_BINARY_SEPARABILITY).is_some();
    let is_accepted = (is_binary || (!has_symbols && burst.excess_variance < MAX_EXCESS_VARIANCE))
        && sigmas > MIN_ASYMMETRY_SIGMAS
        && message_power > MIN_MESSAGE_POWER
        && measure_stability(channel, coherent) > MIN_STABILITY
        && slow_fraction < MAX_SLOW_FRACTION;
    is_accepted.then(|| {
        let sideband_power = coherent.quadrature_variance + coherent.in_phase_variance;
        let log_odds = if is_binary {
            BINARY_LOG_ODDS
        } else if is_intermittent(&coherent.quadrature) {
            SPEECH_LOG_ODDS
        } else if slow_fraction < MIN_LOW_PASS_FRACTION {
            BAND_PASS_LOG_ODDS
        } else {
            (EVEN_ODDS_SIDEBAND_POWER / sideband_power).ln()
        };
        let log_odds = limit_log_odds_in_noise(log_odds, burst.envelope_variance);
        let probabilities = weigh_pair(Modulation::Pm, Modulation::Fm, log_odds);
        Fit::new(probabilities, coherent.span.clone(), coherent.frequency)
    })
}

/// The autocorrelation at a long lag, over the carrier's fraction of the power. It is measured in
/// blocks, so that a slow drift does not reduce it.
fn measure_stability(channel: &Channel<'_>, coherent: &Coherent) -> f64 {
    let blocks =
        channel.samples[coherent.span.clone()].as_chunks::<{ 16 * STABILITY_LAG }>().0.iter();
    let correlations: Vec<f64> =
        blocks.map(|block| autocorrelation(block, STABILITY_LAG)).collect();
    mean(&correlations) * (1.0 + coherent.in_phase_variance + coherent.quadrature_variance)
}

/// Whether the `message` has pauses, as speech does.
fn is_intermittent(message: &[f32]) -> bool {
    let blocks = message.chunks_exact((message.len() / PAUSE_BLOCK_COUNT).max(1));
    let variances: Vec<f64> = blocks.map(compute_variance).collect();
    quantile(&variances, 0.25) < MAX_PAUSE_POWER * mean(&variances)
}
