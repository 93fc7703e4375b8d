//! Frequency modulation: a constant envelope, and a frequency that varies without a symbol clock.

use super::fit::{Fit, limit_log_odds_in_noise, weigh_pair};
use crate::band::find_runs;
use crate::channel::Channel;
use crate::envelope::Discriminated;
use crate::modulation::Modulation;
use crate::series::{compute_mean, compute_variance, correlate_at_lag, estimate_quantile, smooth};

/// The fewest channel samples in which a symbol clock would show.
const MIN_SAMPLES: usize = 1000;
/// The carrier is on for at least this fraction of the burst.
const MIN_ON_FRACTION: f64 = 0.85;
/// The excess variance of the envelope is below half of that of any linear modulation,
const MAX_EXCESS_VARIANCE: f64 = 0.008;
/// at an SNR of 9 dB or more, which gives this variance in all,
const MAX_ENVELOPE_VARIANCE: f64 = 0.065;
/// unless the frequency has this autocorrelation beyond the signal's reciprocal bandwidth. A linear
/// modulation has none there, and multipath turns such wideband FM into amplitude variation.
const MIN_WIDEBAND_CORRELATION: f64 = 0.5;
/// The phase steps have this multiple of the variance that additive noise would give them.
const MIN_PHASE_TO_ENVELOPE_RATIO: f64 = 3.0;
/// The burst lasts this many reciprocal bandwidths; the phase noise of a carrier is narrower.
const MIN_TIME_BANDWIDTH: f64 = 100.0;
/// The frequency rises through its mean this many times; that of a drifting carrier does not.
const MIN_CYCLES: usize = 12;
/// At one of these lags, in channel samples, a subcarrier's autocorrelation is below this value.
/// That of Manchester coding is −0.5.
const HALF_PERIODS: [usize; 10] = [4, 5, 7, 9, 12, 16, 21, 28, 37, 49];
const MAX_SUBCARRIER_CORRELATION: f64 = -0.55;
/// The log odds against FSK whose clock is hidden, in nats, per decade of samples above the minimum,
/// and at that minimum.
const LOG_ODDS_PER_DECADE: f64 = 2.0;
const MIN_LOG_ODDS: f64 = 1.5;
/// Above this envelope variance (an SNR of 20 dB), noise may have closed the eye of FSK with a line
/// code, whose frequency has tones too. A clock line then leaves these log odds.
const MAX_CLEAN_VARIANCE: f64 = 0.005;
const NOISY_LOG_ODDS: f64 = 1.0;
/// A carrier's drift is the frequency's mean within the burst's length over this.
const DRIFT_RADIUS_DIVISOR: usize = 24;

/// The caller excludes a symbol clock. `has_clock_line` tells of a line that tones may explain.
pub fn fit(channel: &Channel<'_>, burst: &Discriminated, has_clock_line: bool) -> Option<Fit> {
    let frequency = smooth(&burst.frequency, 1);
    let (carrier, sigma) = (compute_mean(&frequency), compute_variance(&frequency).sqrt());
    // A flat spectrum is 3.5 standard deviations wide.
    let lag = (3.5 * sigma).recip().max(channel.width.recip()).min(frequency.len() as f64 / 2.0);
    let correlation = [1.0, 2.0, 3.0]
        .map(|multiple| correlate_at_lag(&frequency, (multiple * lag).round() as usize).abs());
    let correlation = correlation.into_iter().fold(0.0, f64::max);
    let is_constant = burst.excess_variance < MAX_EXCESS_VARIANCE
        && burst.envelope_variance < MAX_ENVELOPE_VARIANCE;
    // Additive noise perturbs the phase, in radians, as much as the relative envelope.
    let radius = (lag / 2.0) as usize;
    let step_scale = std::f64::consts::TAU * (2 * radius + 1) as f64;
    let drift = smooth(&burst.frequency, burst.frequency.len() / DRIFT_RADIUS_DIVISOR);
    let steps = smooth(&burst.frequency, radius).into_iter().zip(drift).map(|(f, drift)| f - drift);
    let step_variance = compute_variance(&steps.collect::<Vec<_>>()) * step_scale.powi(2);
    let phase_ratio = step_variance / (2.0 * burst.envelope_variance);
    let cycle_count = count_cycles(&frequency, carrier as f32, sigma as f32);
    tracing::trace!(correlation, phase_ratio, cycle_count, "FM");
    let is_accepted = frequency.len() >= MIN_SAMPLES
        && burst.on_fraction > MIN_ON_FRACTION
        && (is_constant || correlation > MIN_WIDEBAND_CORRELATION)
        && phase_ratio > MIN_PHASE_TO_ENVELOPE_RATIO
        && cycle_count >= MIN_CYCLES
        && frequency.len() as f64 > MIN_TIME_BANDWIDTH * lag;
    is_accepted.then(|| {
        let decades = (frequency.len() as f64 / MIN_SAMPLES as f64).log10();
        let log_odds = match has_clock_line && burst.envelope_variance > MAX_CLEAN_VARIANCE {
            true => NOISY_LOG_ODDS,
            false => MIN_LOG_ODDS + LOG_ODDS_PER_DECADE * decades,
        };
        let log_odds = limit_log_odds_in_noise(log_odds, burst.envelope_variance);
        let probabilities = weigh_pair(Modulation::Fm, Modulation::Fsk2, log_odds);
        let [low, high] = [0.005, 0.995].map(|fraction| estimate_quantile(&frequency, fraction));
        let deviation = Some(f64::from(high - low) / 2.0);
        Fit { deviation, ..Fit::new(probabilities, burst.span.clone(), carrier) }
    })
}

/// The number of excursions from below `centre` to more than `sigma` / 2 above it.
fn count_cycles(frequency: &[f32], centre: f32, sigma: f32) -> usize {
    let runs = find_runs(frequency.iter().map(|&value| value > centre - sigma / 2.0));
    let is_excursion = |run: &[f32]| run.iter().any(|&value| value > centre + sigma / 2.0);
    runs.into_iter().filter(|run| is_excursion(&frequency[run.clone()])).count()
}

/// Whether the message oscillates as an audio subcarrier does. Any clock is then that of the
/// subcarrier's own modulation, as in AFSK.
pub fn has_subcarrier(burst: &Discriminated) -> bool {
    let frequency = smooth(&burst.frequency, 1);
    HALF_PERIODS
        .into_iter()
        .any(|lag| correlate_at_lag(&frequency, lag) < MAX_SUBCARRIER_CORRELATION)
}
