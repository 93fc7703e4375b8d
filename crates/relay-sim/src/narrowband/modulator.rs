//! Baseband waveforms of unit mean power, with random data and a random symbol timing.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI, SQRT_2, TAU};

use mimo_core::{C32, Modulation, Stream};
use pilot_sync::{Pulse, PulseShaper};

use super::params::{LineCode, NarrowbandParams, WaveformKind};
use crate::Error;

/// The symbols before the first sample and after the last, for the tails of their pulses.
const MARGIN_SYMBOLS: usize = 32;
/// The roll-off of the low-pass filter of an analogue message. Excess bandwidth would give the
/// message a symbol clock.
const MESSAGE_ROLLOFF: f64 = 0.0;
/// A Gaussian frequency pulse is truncated this many standard deviations beyond its symbol.
const GAUSSIAN_SPAN_SIGMAS: f64 = 4.0;

/// Generates one waveform from validated parameters.
#[derive(Clone, Debug)]
pub(super) struct Modulator {
    params: NarrowbandParams,
    shaper: PulseShaper,
}

/// exp(2πi · `cycles`), with the same bits on every platform.
pub(super) fn compute_phasor(cycles: f64) -> C32 {
    let (sin, cos) = libm::sincos(TAU * (cycles - cycles.round()));
    C32::new(cos as f32, sin as f32)
}

impl Modulator {
    pub fn new(params: &NarrowbandParams) -> Result<Self, Error> {
        let is_analog =
            matches!(params.waveform, WaveformKind::Am | WaveformKind::Fm | WaveformKind::Pm);
        let pulse = Pulse::with_rolloff(if is_analog { MESSAGE_ROLLOFF } else { params.rolloff })?;
        Ok(Self { params: params.clone(), shaper: PulseShaper::new(pulse, params.sps)? })
    }

    pub fn modulate(&self, sample_count: usize, stream: &mut Stream) -> Vec<C32> {
        let params = &self.params;
        let start = MARGIN_SYMBOLS as f64 + stream.uniform();
        let times = (0..sample_count).map(|n| start + n as f64 / params.sps);
        let count = (sample_count as f64 / params.sps) as usize + 2 * MARGIN_SYMBOLS + 2;
        let shape = |symbols: &[C32], delay: f64| {
            let mut samples = vec![C32::ZERO; sample_count];
            self.shaper.shape(symbols, delay - start, &mut samples);
            let gain = params.sps.sqrt() as f32;
            samples.into_iter().map(move |z| z * gain)
        };
        let draw_message = |stream: &mut Stream| {
            let mut noise = vec![C32::ZERO; count];
            stream.fill_gaussian(2.0, &mut noise);
            shape(&noise, 0.0).map(|z| f64::from(z.re))
        };
        let draw_rotated = |modulation: Modulation, cycles_per_symbol: f64, stream: &mut Stream| {
            let mut symbols = vec![C32::ZERO; count];
            stream.fill_symbols(modulation.constellation().points(), &mut symbols);
            let rotate = |(z, k): (C32, u32)| z * compute_phasor(cycles_per_symbol * f64::from(k));
            symbols.into_iter().zip(0..).map(rotate).collect::<Vec<_>>()
        };
        match params.waveform {
            WaveformKind::Fsk2 | WaveformKind::Msk => {
                let is_msk = params.waveform == WaveformKind::Msk;
                let deviation = if is_msk { 0.25 } else { params.modulation_index / 2.0 };
                let chips = draw_chips(params.line_code, count, stream);
                let tones: Vec<f64> = chips.iter().map(|c| (2.0 * c - 1.0) * deviation).collect();
                modulate_cpfsk(&tones, params.gaussian_bt, times)
            }
            WaveformKind::Fsk4 => {
                let draw_tone = |_| (stream.random_index(4) as f64 - 1.5) * params.modulation_index;
                let tones: Vec<f64> = (0..count).map(draw_tone).collect();
                modulate_cpfsk(&tones, params.gaussian_bt, times)
            }
            WaveformKind::Ook => {
                let chips = draw_chips(params.line_code, count, stream);
                times.map(|time| C32::from((SQRT_2 * chips[time as usize]) as f32)).collect()
            }
            WaveformKind::Cw => vec![C32::ONE; sample_count],
            WaveformKind::Am => {
                let gain = (1.0 + params.am_depth * params.am_depth).sqrt().recip();
                let to_sample = |m: f64| C32::from((gain * (1.0 + params.am_depth * m)) as f32);
                draw_message(stream).map(to_sample).collect()
            }
            WaveformKind::Fm => {
                let integrate = |cycles: &mut f64, message: f64| {
                    *cycles += message * params.fm_deviation / params.sps;
                    Some(compute_phasor(*cycles))
                };
                draw_message(stream).scan(0.0, integrate).collect()
            }
            WaveformKind::Pm => {
                let cycles = params.pm_deviation / TAU;
                draw_message(stream).map(|message| compute_phasor(cycles * message)).collect()
            }
            WaveformKind::Css => modulate_css(1 << params.spreading_factor, count, times, stream),
            WaveformKind::Oqpsk => {
                let [in_phase, quadrature] = [0.0, 0.5]
                    .map(|delay| shape(&draw_rotated(Modulation::Bpsk, 0.0, stream), delay));
                let combine = |(i, q): (C32, C32)| C32::new(i.re, q.re) * FRAC_1_SQRT_2 as f32;
                in_phase.zip(quadrature).map(combine).collect()
            }
            WaveformKind::Pi4Qpsk => {
                shape(&draw_rotated(Modulation::Qpsk, 0.125, stream), 0.0).collect()
            }
            WaveformKind::Pi2Bpsk => {
                shape(&draw_rotated(Modulation::Bpsk, 0.25, stream), 0.0).collect()
            }
        }
    }
}

/// At least `count` chips, each 0 or 1.
fn draw_chips(line_code: LineCode, count: usize, stream: &mut Stream) -> Vec<f64> {
    let mut chips = Vec::with_capacity(count + 2);
    while chips.len() < count {
        let bit = stream.random_index(2) as f64;
        match line_code {
            LineCode::Nrz => chips.push(bit),
            LineCode::Manchester => chips.extend([bit, 1.0 - bit]),
            LineCode::Pwm => chips.extend([1.0, bit, 0.0]),
        }
    }
    chips
}

/// Continuous-phase FSK (Proakis, Digital Communications, section 3.3). `tones` are in cycles per
/// symbol, and `times` in symbols.
fn modulate_cpfsk(tones: &[f64], bt: Option<f64>, times: impl Iterator<Item = f64>) -> Vec<C32> {
    let sigma = bt.map_or(0.0, |bt| LN_2.sqrt() / (TAU * bt));
    // The integral of a unit step after the Gaussian filter.
    let ramp = |t: f64| match bt {
        None => t.max(0.0),
        Some(_) => {
            let x = t / (SQRT_2 * sigma);
            0.5 * t * libm::erfc(-x) + sigma * libm::exp(-x * x) / (2.0 * PI).sqrt()
        }
    };
    let span = (GAUSSIAN_SPAN_SIGMAS * sigma).ceil() as usize;
    let mut completed = vec![0.0];
    tones.iter().enumerate().for_each(|(k, tone)| completed.push(completed[k] + tone));
    let phase = |time: f64| {
        let first = time as usize - span;
        let pulse = |k: usize| tones[k] * (ramp(time - k as f64) - ramp(time - k as f64 - 1.0));
        completed[first] + (first..=first + 2 * span).map(pulse).sum::<f64>()
    };
    times.map(|time| compute_phasor(phase(time))).collect()
}

/// Up-chirps of `period` chips that sweep one chip rate, each with a random cyclic shift.
fn modulate_css(
    period: usize,
    chip_count: usize,
    times: impl Iterator<Item = f64>,
    stream: &mut Stream,
) -> Vec<C32> {
    let shifts: Vec<f64> =
        (0..=chip_count / period).map(|_| stream.random_index(period) as f64).collect();
    let period = period as f64;
    let chirp = |t: f64| t * (t / period - 1.0) / 2.0;
    let phase = |time: f64| {
        let shift = shifts[(time / period) as usize];
        chirp((time + shift) % period) - chirp(shift)
    };
    times.map(|time| compute_phasor(phase(time))).collect()
}
