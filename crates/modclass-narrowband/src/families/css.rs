//! Chirp spread spectrum: a frequency with one constant slope, apart from its jumps.
//!
//! For a chirp of rate μ, z(n) z*(n − L)² z(n − 2L) has the constant phase 2π μ L², whatever the
//! cyclic shift: the high-order ambiguity function (Peleg and Friedlander, 1995). For a signal whose
//! statistics are reversible in time, as those of most other signals are, its mean is real.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use mimo_core::{C32, C64};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::{dot, mean_power};

use super::fit::{Fit, weigh_pair};
use crate::channel::Channel;
use crate::modulation::Modulation;
use crate::series::estimate_mean_frequency;

/// The lags, in channel samples, for spreading factors from 5 to 14.
const LAGS: [usize; 11] = [4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128];
/// The most samples that are examined.
const MAX_SAMPLES: usize = 8192;
/// The smallest imaginary part of the normalised mean; a chirp at an SNR of 2 dB gives it.
const MIN_COHERENCE: f64 = 0.13;
/// It also has this fraction of what the noise allows. FSK with a pulse-width code gives up to 0.27.
const MIN_RELATIVE_COHERENCE: f64 = 0.33;
/// The smallest ratio of that part to its standard deviation without a chirp.
const MIN_SIGMAS: f64 = 6.0;
/// The largest error, in radians, of the phase that the chirp rate predicts at another lag.
const MAX_PHASE_ERROR: f64 = 0.3;
/// The frequency sweeps the channel at least this many times; a drifting carrier does so once.
const MIN_SWEEPS: f64 = 1.5;
/// Below this SNR (15 dB) the noise may hide a constant envelope.
const MAX_NOISY_SNR: f64 = 30.0;

pub fn fit(channel: &Channel<'_>, span: Range<usize>, has_constant_envelope: bool) -> Option<Fit> {
    let skipped = span.len().saturating_sub(MAX_SAMPLES) / 2;
    let samples = &channel.samples[span.start + skipped..span.end - skipped];
    let snr = mean_power(samples) / channel.noise_power;
    if !has_constant_envelope && snr > MAX_NOISY_SNR {
        return None;
    }
    let lags = LAGS.into_iter().filter(|lag| 8 * lag < samples.len());
    let moments = lags.map(|lag| (lag, compute_moment(samples, lag)));
    // Beyond half a cycle the phase is ambiguous.
    let mut previous_phase = 0.0;
    let unambiguous = moments.take_while(|(_, moment)| {
        std::mem::replace(&mut previous_phase, moment.arg().abs()) < FRAC_PI_2
    });
    let (lag, moment) = max_by_score(unambiguous, |(_, moment)| moment.im.abs())?;
    let sigmas = moment.im.abs() * (samples.len() as f64 * channel.width).sqrt();
    let signal_fraction = (1.0 - snr.recip()).max(0.0);
    let min_coherence = MIN_COHERENCE.max(MIN_RELATIVE_COHERENCE * signal_fraction.powi(2));
    if moment.im.abs() < min_coherence || sigmas < MIN_SIGMAS {
        return None;
    }
    let chirp_rate = moment.arg() / TAU / (lag * lag) as f64;
    let other_lag = lag * 2 / 3;
    let predicted = C64::cis(-TAU * chirp_rate * (other_lag * other_lag) as f64);
    let phase_error = (compute_moment(samples, other_lag) * predicted).arg().abs();
    let sweeps = chirp_rate.abs() * span.len() as f64 / channel.width;
    tracing::trace!(lag, moment.im, sigmas, phase_error, sweeps, "CSS");
    (phase_error < MAX_PHASE_ERROR && sweeps > MIN_SWEEPS).then(|| {
        let probabilities = weigh_pair(Modulation::Css, Modulation::Fm, sigmas / 2.0);
        Fit::new(probabilities, span, estimate_mean_frequency(samples))
    })
}

/// The mean of z(n) z*(n − `lag`)² z(n − 2 `lag`), which has a magnitude of 1 for a clean chirp.
fn compute_moment(samples: &[C32], lag: usize) -> C64 {
    let gain = mean_power(samples).max(f64::MIN_POSITIVE).recip() as f32;
    let products: Vec<C32> =
        samples.iter().zip(&samples[lag..]).map(|(a, b)| b * a.conj() * gain).collect();
    dot(&products, &products[lag..]) / dot(&products, &products).re.max(f64::MIN_POSITIVE)
}
