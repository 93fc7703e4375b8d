//! An unmodulated carrier, which may drift and fade.

use super::carrier::Coherent;
use super::fit::{Fit, weigh_pair};
use crate::channel::Channel;
use crate::modulation::Modulation;
use crate::series::{compute_variance, smooth};

/// The variance around the carrier is at most this multiple of the noise's,
const NOISE_MARGIN: f64 = 2.0;
/// plus this fraction of the carrier's power (−17 dB), for phase noise and hum.
const MAX_SIDEBAND_POWER: f64 = 0.02;
/// Noise does not explain an excess of the quadrature variance of this many standard deviations.
const MAX_ASYMMETRY_SIGMAS: f64 = 4.0;
/// Whatever the noise, the carrier has at least this multiple of the remaining power.
const MIN_CARRIER_RATIO: f64 = 1.5;
/// A burst that sweeps this fraction of its channel in fewer channel samples is a part of a chirp.
const MAX_SHORT_SWEEP: f64 = 0.15;
const MIN_DRIFTING_SAMPLES: usize = 1000;
/// Fading is the amplitude's mean within this fraction of the burst.
const FADING_RADIUS_FRACTION: f64 = 1.0 / 16.0;
/// Without the sidebands that it excludes, a carrier is CW with these log odds, in nats, at an SNR
/// of 0 dB. They rise with the log of the SNR.
const LOG_ODDS_AT_0_DB: f64 = 2.0;

pub fn fit(channel: &Channel<'_>, coherent: &Coherent) -> Option<Fit> {
    let sweep = coherent.frequency_steps.iter().sum::<f64>().abs();
    if sweep > MAX_SHORT_SWEEP && coherent.span.len() < MIN_DRIFTING_SAMPLES {
        return None;
    }
    let has_phase_modulation = coherent.quadrature_variance - coherent.in_phase_variance
        > MAX_SIDEBAND_POWER
        && coherent.measure_asymmetry(channel.width) < -MAX_ASYMMETRY_SIGMAS;
    if has_phase_modulation {
        return None;
    }
    let radius = (FADING_RADIUS_FRACTION * coherent.in_phase.len() as f64) as usize;
    let fading = smooth(&coherent.in_phase, radius);
    let residual: Vec<f32> = coherent.in_phase.iter().zip(fading).map(|(a, b)| a - b).collect();
    let variance = compute_variance(&residual) + coherent.quadrature_variance;
    let limit = NOISE_MARGIN * 2.0 * coherent.noise_variance + MAX_SIDEBAND_POWER;
    (variance < limit.min(MIN_CARRIER_RATIO.recip())).then(|| {
        let log_odds = LOG_ODDS_AT_0_DB - variance.max(f64::EPSILON).ln();
        let probabilities = weigh_pair(Modulation::Cw, Modulation::Am, log_odds);
        let fit = Fit::new(probabilities, coherent.span.clone(), coherent.frequency);
        // The part of the channel that lies symmetrically around the carrier.
        let bandwidth = (channel.width - 2.0 * coherent.frequency.abs()).max(channel.width / 4.0);
        Fit { bandwidth: Some(bandwidth), ..fit }
    })
}
