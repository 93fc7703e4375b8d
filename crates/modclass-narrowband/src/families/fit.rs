//! A model's result, in the samples and frequencies of its channel.

use std::ops::Range;

use mimo_core::to_db;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{max_by_score, mean};
use mimo_dsp::vector::mean_power;

use super::second_tone::SecondTone;
use crate::band::{Band, count_samples, merge_spans};
use crate::channel::Channel;
use crate::kernels::compute_phase;
use crate::modulation::Modulation;
use crate::series::{compute_magnitudes, discriminate_frequency, logistic};
use crate::signal::{Signal, Trace, TraceKind};

/// No model is more certain than this: real transmitters depart from all of them.
const MAX_PROBABILITY: f64 = 0.999;
/// The most values of a trace.
const MAX_TRACE_VALUES: usize = 1024;
/// The symbols that a trace shows.
const TRACE_SYMBOLS: f64 = 100.0;
/// The SNR that is reported for a signal without noise, and the inverse of the lowest one.
const MAX_SNR: f64 = 1e8;
/// Above this envelope variance (an SNR of 11 dB), an analogue model has at most these log odds.
const MAX_OPEN_EYE_VARIANCE: f64 = 0.038;
const CLOSED_EYE_LOG_ODDS: f64 = 2.0;
/// The log odds, in nats, of FSK for a keyed carrier with a second tone in its gaps.
const SECOND_TONE_LOG_ODDS: f64 = 4.0;

/// An accepted model.
#[derive(Clone, Debug)]
pub struct Fit {
    pub probabilities: Vec<(Modulation, f64)>,
    pub spans: Vec<Range<usize>>,
    pub carrier: f64,
    /// `None` for the channel's width.
    pub bandwidth: Option<f64>,
    pub symbol_rate: Option<f64>,
    pub deviation: Option<f64>,
    pub symbols: Vec<f32>,
    /// The tone in the gaps of on-off keying, which makes it FSK.
    pub second_tone: Option<SecondTone>,
}

/// The probabilities of `best` and `other`, from the log odds of `best` in nats.
pub fn weigh_pair(best: Modulation, other: Modulation, log_odds: f64) -> Vec<(Modulation, f64)> {
    let probability = logistic(log_odds).clamp(1.0 - MAX_PROBABILITY, MAX_PROBABILITY);
    vec![(best, probability), (other, 1.0 - probability)]
}

/// Limits the `log_odds` of FM or PM where noise gives this `envelope_variance`, since it then closes
/// the eye of FSK with a small index or a narrow filter.
pub fn limit_log_odds_in_noise(log_odds: f64, envelope_variance: f64) -> f64 {
    match envelope_variance > MAX_OPEN_EYE_VARIANCE {
        true => log_odds.min(CLOSED_EYE_LOG_ODDS),
        false => log_odds,
    }
}

impl Fit {
    pub fn new(probabilities: Vec<(Modulation, f64)>, span: Range<usize>, carrier: f64) -> Self {
        Self {
            probabilities,
            spans: vec![span],
            carrier,
            bandwidth: None,
            symbol_rate: None,
            deviation: None,
            symbols: Vec::new(),
            second_tone: None,
        }
    }

    pub fn modulation(&self) -> Modulation {
        max_by_score(&self.probabilities, |entry| entry.1).map_or(Modulation::Cw, |entry| entry.0)
    }

    pub fn sample_count(&self) -> usize {
        count_samples(&self.spans)
    }

    /// Converts the fit to the samples and frequencies of the channel's input.
    pub fn into_signal(mut self, channel: &Channel<'_>) -> Signal {
        self.spans.sort_by_key(|span| span.start);
        self.spans = merge_spans(self.spans, 0);
        let energy =
            |span: &Range<usize>| mean_power(&channel.samples[span.clone()]) * span.len() as f64;
        let total_power = self.spans.iter().map(energy).sum::<f64>() / self.sample_count() as f64;
        let power = (total_power - channel.noise_power).max(total_power / MAX_SNR.sqrt());
        let bandwidth = self.bandwidth.unwrap_or(channel.width);
        let noise_power =
            channel.noise_power * self.symbol_rate.unwrap_or(bandwidth) / channel.width;
        let signal = Signal {
            modulation: self.modulation(),
            trace: self.extract_trace(channel),
            bursts: self.spans.iter().map(|span| channel.to_input_span(span)).collect(),
            band: Band {
                centre: wrap_cycles(channel.centre + self.carrier * channel.rate),
                width: (bandwidth * channel.rate).min(1.0),
            },
            symbol_rate: self.symbol_rate.map(|rate| rate * channel.rate),
            frequency_deviation: self.deviation.map(|deviation| deviation * channel.rate),
            power,
            snr_db: to_db((power / noise_power).min(MAX_SNR)),
            probabilities: self.probabilities,
            symbols: self.symbols,
        };
        match self.second_tone {
            Some(tone) => add_second_tone(signal, tone),
            None => signal,
        }
    }

    /// The middle of the longest burst.
    fn extract_trace(&self, channel: &Channel<'_>) -> Trace {
        let burst = self.spans.iter().max_by_key(|span| span.len()).cloned().unwrap_or_default();
        let length = match (self.symbol_rate, self.modulation()) {
            (Some(rate), _) => (TRACE_SYMBOLS / rate) as usize,
            (None, Modulation::Ook | Modulation::Cw) => burst.len(),
            (None, _) => MAX_TRACE_VALUES,
        };
        let start = burst.start + burst.len().saturating_sub(length) / 2;
        let span = start..(start + length).min(burst.end);
        let mut samples = channel.samples[span.clone()].to_vec();
        mimo_dsp::shift_carrier(&mut samples, -self.carrier);
        let (kind, values, gain) = match self.modulation() {
            Modulation::Ook | Modulation::Am | Modulation::Cw => {
                let magnitudes = compute_magnitudes(&samples);
                let peak = magnitudes.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
                (TraceKind::Envelope, magnitudes, f64::from(peak).recip())
            }
            Modulation::Pm => {
                let reference = samples.iter().sum::<mimo_core::C32>().conj();
                let phases = samples.iter().map(|z| compute_phase(z * reference)).collect();
                (TraceKind::Phase, phases, std::f64::consts::TAU)
            }
            _ => (TraceKind::Frequency, discriminate_frequency(&samples), channel.rate),
        };
        let blocks = values.chunks(values.len().div_ceil(MAX_TRACE_VALUES).max(1));
        let values = blocks.map(|block| (gain * mean(block)) as f32).collect();
        Trace { kind, span: channel.to_input_span(&span), values }
    }
}

/// The FSK signal of which the on-off keyed `signal` is one tone.
fn add_second_tone(signal: Signal, tone: SecondTone) -> Signal {
    let (deviation, sign) = (tone.offset.abs() / 2.0, -tone.offset.signum() as f32);
    let to_levels = |values: &[f32], gain: f32| -> Vec<f32> {
        values.iter().map(|value| gain * (2.0 * value - 1.0)).collect()
    };
    // Each tone is on for about half of the time.
    let power = signal.power + tone.power / 2.0;
    Signal {
        modulation: Modulation::Fsk2,
        probabilities: weigh_pair(Modulation::Fsk2, Modulation::Ook, SECOND_TONE_LOG_ODDS),
        band: Band {
            centre: wrap_cycles(signal.band.centre + tone.offset / 2.0),
            width: (2.0 * deviation + signal.band.width).min(1.0),
        },
        frequency_deviation: Some(deviation),
        power,
        snr_db: signal.snr_db + to_db(power / signal.power),
        symbols: to_levels(&signal.symbols, sign),
        trace: Trace {
            kind: TraceKind::Frequency,
            values: to_levels(&signal.trace.values, sign * deviation as f32),
            ..signal.trace
        },
        ..signal
    }
}
