//! Families of random captures, each with its ground truth.

use mimo_core::{C32, C64, Frame, Modulation, Stream, to_c64};
use mimo_identify::{Answer, Verdict, Waveform};

use crate::waveforms::{BPSK, Kind, NON_LINEAR, QAM16, QPSK, SignalConfig, draw_uniform};

/// A capture and what it holds.
pub struct Scenario {
    pub config: SignalConfig,
    pub frame: Frame,
    pub streams: usize,
}

/// How an answer compares with the truth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Right,
    /// No name where there was one to give, or no signal where there was one.
    Missed,
    /// A wrong name, count or rate.
    Wrong,
}

impl Scenario {
    fn new(config: SignalConfig, frame: Frame) -> Self {
        Self { config, frame, streams: 1 }
    }

    fn from_config(config: SignalConfig, random: &mut Stream) -> Self {
        Self::new(config, config.receive(random))
    }

    pub fn score_answers(&self, answers: &[Answer]) -> Outcome {
        let Some(name) = self.config.kind.linear_name() else {
            let is_linear = |answer: &Answer| {
                answer.modulation.is_some() && answer.waveform == Some(Waveform::SingleCarrier)
            };
            return match answers[0].verdict {
                _ if answers.iter().any(is_linear) => Outcome::Wrong,
                Verdict::NoSignal => Outcome::Missed,
                _ => Outcome::Right,
            };
        };
        let is_correct = |answer: &Answer| {
            answer.modulation.as_deref() == Some(name)
                && answer.tx_antennas == Some(self.streams)
                && answer
                    .symbol_rate
                    .is_some_and(|rate| (rate * self.config.sps - 1.0).abs() < 1e-3)
        };
        // A spur is a signal of its own.
        let is_named = |answer: &Answer| {
            answer.verdict == Verdict::Identified && answer.waveform != Some(Waveform::Tone)
        };
        if answers.iter().any(|answer| is_named(answer) && !is_correct(answer)) {
            Outcome::Wrong
        } else if answers.iter().any(is_correct) {
            Outcome::Right
        } else {
            Outcome::Missed
        }
    }
}

/// Makes capture number `index` of a family.
pub type Family = fn(usize, &mut Stream) -> Scenario;

pub const FAMILIES: [(&str, Family); 19] = [
    ("every constellation", |index, random| {
        Scenario::from_config(draw_linear(index, random), random)
    }),
    ("not linear", |index, random| Scenario::from_config(draw_non_linear(index, random), random)),
    ("not linear, 5 to 40 dB, 4 to 30 samples per symbol", |index, random| {
        let (snr_db, sps) = (draw_uniform(random, 5.0, 40.0), draw_uniform(random, 4.0, 30.0));
        Scenario::from_config(
            SignalConfig { snr_db, sps, ..draw_non_linear(index, random) },
            random,
        )
    }),
    ("roll-off 0.05 at 3.1 samples per symbol", |index, random| {
        Scenario::from_config(
            SignalConfig { sps: 3.1, rolloff: Some(0.05), ..draw_linear(index, random) },
            random,
        )
    }),
    ("2.5 to 200 samples per symbol", |index, random| {
        let sps = 2.5 * 80f64.powf(random.uniform());
        let samples = (sps * 600.0).max(8000.0) as usize;
        Scenario::from_config(SignalConfig { sps, samples, ..draw_common(index, random) }, random)
    }),
    ("rectangular pulses", |index, random| {
        let (sps, snr_db) = (draw_uniform(random, 6.0, 40.0), draw_uniform(random, 18.0, 40.0));
        Scenario::from_config(
            SignalConfig { sps, snr_db, rolloff: None, ..draw_common(index, random) },
            random,
        )
    }),
    ("no noise", |index, random| {
        Scenario::from_config(SignalConfig { snr_db: 200.0, ..draw_linear(index, random) }, random)
    }),
    ("BPSK at 3 dB and QPSK at 7 dB", |index, random| {
        let (kind, snr_db) = [(BPSK, 3.0), (QPSK, 7.0)][index % 2];
        Scenario::from_config(SignalConfig { snr_db, ..SignalConfig::random(kind, random) }, random)
    }),
    ("Doppler to 0.3 of the rate, clock drift to 0.1%", |index, random| {
        let (doppler, clock_drift) =
            (draw_uniform(random, -0.3, 0.3), draw_uniform(random, -1e-3, 1e-3));
        Scenario::from_config(
            SignalConfig { doppler, clock_drift, ..draw_common(index, random) },
            random,
        )
    }),
    ("two echoes", add_multipath),
    ("DC, a spur and impulses", add_front_end_impairments),
    ("sideband audio, 5 to 20 dB", generate_sideband_audio),
    ("one short burst", |index, random| {
        generate_bursts(draw_common(index, random), 1, 300, random)
    }),
    ("eight bursts of 80 symbols", |index, random| {
        generate_bursts(draw_common(index, random), 8, 80, random)
    }),
    ("bursts, not linear", |index, random| {
        generate_bursts(draw_non_linear(index, random), 4, 200, random)
    }),
    ("2 × 4 antennas", |index, random| generate_mimo(draw_common(index, random), 2, 0.0, random)),
    ("1 to 3 × 4 antennas", |index, random| {
        generate_mimo(draw_common(index, random), 1 + index % 3, 0.0, random)
    }),
    ("1 or 2 × 4 antennas, with an echo", |index, random| {
        generate_mimo(draw_common(index / 2, random), 1 + index % 2, 0.4, random)
    }),
    ("OQPSK, π/4-QPSK and π/2-BPSK, 12 to 30 dB", |index, random| {
        let kind = [Kind::Oqpsk, Kind::QuarterPiQpsk, Kind::HalfPiBpsk][index % 3];
        let snr_db = draw_uniform(random, 12.0, 30.0);
        Scenario::from_config(SignalConfig { snr_db, ..SignalConfig::random(kind, random) }, random)
    }),
];

fn draw_linear(index: usize, random: &mut Stream) -> SignalConfig {
    SignalConfig::random(Kind::Linear(Modulation::ALL[index % Modulation::ALL.len()]), random)
}

fn draw_common(index: usize, random: &mut Stream) -> SignalConfig {
    SignalConfig::random([BPSK, QPSK, Kind::Linear(Modulation::Psk8), QAM16][index % 4], random)
}

fn draw_non_linear(index: usize, random: &mut Stream) -> SignalConfig {
    SignalConfig::random(NON_LINEAR[index % NON_LINEAR.len()], random)
}

fn draw_phasor(magnitude: f64, random: &mut Stream) -> C64 {
    C64::from_polar(magnitude, std::f64::consts::TAU * random.uniform())
}

/// Echoes of 0.4 and 0.2, up to three symbols late.
fn add_multipath(index: usize, random: &mut Stream) -> Scenario {
    let config = SignalConfig { snr_db: 22.0, ..draw_common(index, random) };
    let direct = config.transmit(random);
    let mut sum = direct.clone();
    for magnitude in [0.4, 0.2] {
        let (gain, delay) =
            (draw_phasor(magnitude, random), 1 + random.random_index(3 * config.sps as usize));
        sum[delay..].iter_mut().zip(&direct).for_each(|(sum, z)| *sum += gain * z);
    }
    Scenario::new(config, config.add_noise(&[sum], random))
}

/// An offset up to 20 dB above the signal, a spur in its band, and an impulse in 500 samples.
fn add_front_end_impairments(index: usize, random: &mut Stream) -> Scenario {
    let config = draw_common(index, random);
    let (offset, spur) =
        (draw_phasor(draw_uniform(random, 0.0, 10.0), random), draw_phasor(0.3, random));
    let angle =
        std::f64::consts::TAU * (config.offset + draw_uniform(random, -0.5, 0.5) / config.sps);
    let mut samples = config.transmit(random);
    for (n, z) in samples.iter_mut().enumerate() {
        *z += offset + spur * C64::cis(angle * n as f64);
        if random.random_index(500) == 0 {
            *z += draw_phasor(draw_uniform(random, 5.0, 50.0), random);
        }
    }
    Scenario::new(config, config.add_noise(&[samples], random))
}

/// A satellite's 1200 baud BPSK, drifting by up to 120 Hz per second, as 48 kHz audio from a
/// receiver that passes 300 to 2700 Hz.
fn generate_sideband_audio(_: usize, random: &mut Stream) -> Scenario {
    let seconds = draw_uniform(random, 0.5, 3.0);
    let config = SignalConfig {
        kind: BPSK,
        samples: (48_000.0 * seconds) as usize,
        sps: 40.0,
        rolloff: Some(draw_uniform(random, 0.3, 1.0)),
        offset: draw_uniform(random, 1300.0, 1700.0) / 48_000.0,
        doppler: draw_uniform(random, -0.1, 0.1) * seconds,
        clock_drift: 0.0,
        snr_db: draw_uniform(random, 5.0, 20.0),
    };
    let mut pause = || vec![C64::ZERO; random.random_index(48_000)];
    let (before, after) = (pause(), pause());
    let mut frame = config.add_noise(&[[before, config.transmit(random), after].concat()], random);
    // Six Butterworth sections pass ±1200 Hz around 1500 Hz.
    let (centre, cutoff) = (std::f64::consts::TAU / 32.0, std::f64::consts::TAU / 40.0);
    for section in 0..6 {
        let pole =
            cutoff * C64::cis(std::f64::consts::PI * (7.0 + 2.0 * f64::from(section)) / 12.0);
        let (pole, mut state) = ((pole + C64::I * centre).exp(), C64::ZERO);
        for z in frame.as_mut_slice() {
            state = pole * state + cutoff * to_c64(*z);
            *z = mimo_core::to_c32(state);
        }
    }
    frame.as_mut_slice().iter_mut().for_each(|z| *z = C32::from((z.re * 1000.0).round()));
    Scenario::new(config, frame)
}

/// Bursts of about this many `symbols` among longer gaps, at a tiny amplitude.
pub fn generate_bursts(
    config: SignalConfig,
    count: usize,
    symbols: usize,
    random: &mut Stream,
) -> Scenario {
    let config = SignalConfig { samples: (symbols as f64 * config.sps) as usize, ..config };
    let mut samples = Vec::new();
    for _ in 0..count {
        samples.extend(vec![C64::ZERO; 500 + random.random_index(40_000 / count)]);
        samples.extend(config.transmit(random));
    }
    samples.extend(vec![C64::ZERO; random.random_index(20_000)]);
    let mut frame = config.add_noise(&[samples], random);
    frame.as_mut_slice().iter_mut().for_each(|z| *z *= 1e-6);
    Scenario::new(config, frame)
}

/// Streams that share a clock and a carrier, through a Rayleigh channel to four antennas, with an
/// `echo` of this size up to two symbols late.
fn generate_mimo(config: SignalConfig, streams: usize, echo: f64, random: &mut Stream) -> Scenario {
    let delay = random.uniform();
    let mut rows = vec![vec![C64::ZERO; config.samples]; 4];
    for _ in 0..streams {
        let sent = config.transmit_with_delay(delay, random);
        for (magnitude, lag) in [(1.0, 0), (echo, 1 + random.random_index(2 * config.sps as usize))]
        {
            let mut gains = [C32::ZERO; 4];
            random.fill_gaussian(1.0 / streams as f32, &mut gains);
            for (row, gain) in rows.iter_mut().zip(gains) {
                row[lag..]
                    .iter_mut()
                    .zip(&sent)
                    .for_each(|(sum, z)| *sum += magnitude * to_c64(gain) * z);
            }
        }
    }
    Scenario { config, frame: config.add_noise(&rows, random), streams }
}
