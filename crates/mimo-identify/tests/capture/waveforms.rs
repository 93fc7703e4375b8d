//! Seeded waveforms, written from their definitions and sharing no code with the receiver.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use mimo_core::{C32, C64, Frame, Modulation, Stream, from_db, to_c32, to_c64};

/// What is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Linear(Modulation),
    /// Continuous-phase FSK: levels, modulation index, and a Gaussian filter's BT if it has one.
    Fsk(usize, f64, Option<f64>),
    Oqpsk,
    QuarterPiQpsk,
    HalfPiBpsk,
    /// Unipolar levels; two make on-off keying.
    Ask(usize),
    Ofdm(usize),
    Fm,
    Am,
    Dsb,
    Ssb,
    Chirp,
    Tone,
}

impl Kind {
    /// The name of a single-carrier modulation; `None` for any other waveform.
    pub fn linear_name(self) -> Option<&'static str> {
        match self {
            Self::Linear(modulation) => Some(modulation.name()),
            Self::Oqpsk => Some("OQPSK"),
            Self::QuarterPiQpsk => Some("pi/4-QPSK"),
            Self::HalfPiBpsk => Some("pi/2-BPSK"),
            _ => None,
        }
    }
}

pub const QPSK: Kind = Kind::Linear(Modulation::Qpsk);
pub const BPSK: Kind = Kind::Linear(Modulation::Bpsk);
pub const QAM16: Kind = Kind::Linear(Modulation::Qam16);

pub const NON_LINEAR: [Kind; 22] = [
    Kind::Fsk(2, 0.5, None),
    Kind::Fsk(2, 0.5, Some(0.35)),
    Kind::Fsk(2, 1.0, None),
    Kind::Fsk(2, 1.0, Some(0.5)),
    Kind::Fsk(2, 0.7, None),
    Kind::Fsk(2, 0.25, None),
    Kind::Fsk(4, 0.25, None),
    Kind::Fsk(4, 0.5, Some(0.35)),
    Kind::Fsk(8, 0.125, None),
    Kind::Fsk(2, 0.5, Some(0.25)),
    Kind::Fsk(2, 0.5, Some(0.5)),
    Kind::Fsk(4, 0.25, Some(0.5)),
    Kind::Ask(2),
    Kind::Ask(4),
    Kind::Ofdm(64),
    Kind::Ofdm(256),
    Kind::Fm,
    Kind::Am,
    Kind::Dsb,
    Kind::Ssb,
    Kind::Chirp,
    Kind::Tone,
];

/// A transmission of unit power.
#[derive(Clone, Copy, Debug)]
pub struct SignalConfig {
    pub kind: Kind,
    pub samples: usize,
    pub sps: f64,
    /// `None` for rectangular pulses.
    pub rolloff: Option<f64>,
    /// Cycles per sample, at the middle.
    pub offset: f64,
    /// The change of the carrier from start to end, in symbol rates.
    pub doppler: f64,
    /// The change of the symbol rate from start to end, as a fraction of it.
    pub clock_drift: f64,
    /// Es/N0.
    pub snr_db: f64,
}

pub fn draw_uniform(random: &mut Stream, low: f64, high: f64) -> f64 {
    low + (high - low) * random.uniform()
}

impl SignalConfig {
    /// 16,384 samples; 3 to 8 per symbol; roll-off 0.15 to 0.6; an offset within 0.1.
    pub fn random(kind: Kind, random: &mut Stream) -> Self {
        Self {
            kind,
            samples: 16_384,
            sps: draw_uniform(random, 3.0, 8.0),
            rolloff: Some(draw_uniform(random, 0.15, 0.6)),
            offset: draw_uniform(random, -0.1, 0.1),
            doppler: 0.0,
            clock_drift: 0.0,
            snr_db: match kind {
                Kind::Linear(Modulation::Qam1024) => 36.0,
                Kind::Linear(Modulation::Qam128 | Modulation::Qam256) => 28.0,
                Kind::Linear(Modulation::Qam64 | Modulation::Psk16 | Modulation::Pam8) => 22.0,
                _ => 18.0,
            },
        }
    }

    /// The samples with their noise.
    pub fn receive(&self, random: &mut Stream) -> Frame {
        self.add_noise(&[self.transmit(random)], random)
    }

    /// One antenna for each of `rows`, with the noise that gives a unit power its Es/N0.
    pub fn add_noise(&self, rows: &[Vec<C64>], random: &mut Stream) -> Frame {
        let mut frame = Frame::zeros(rows.len(), rows[0].len());
        random.fill_gaussian((self.sps / from_db(self.snr_db)) as f32, frame.as_mut_slice());
        let sent = rows.iter().flatten();
        frame.as_mut_slice().iter_mut().zip(sent).for_each(|(z, &sent)| *z += to_c32(sent));
        frame
    }

    /// The samples without noise.
    pub fn transmit(&self, random: &mut Stream) -> Vec<C64> {
        self.transmit_with_delay(random.uniform(), random)
    }

    pub fn transmit_with_delay(&self, delay: f64, random: &mut Stream) -> Vec<C64> {
        let count = self.samples as f64;
        let chirp_phase = |n: usize| n as f64 * (n as f64 / count - 1.0) / (2.0 * self.sps);
        let time =
            |n| MARGIN_SYMBOLS + delay + n as f64 / self.sps + self.clock_drift * chirp_phase(n);
        let samples =
            self.generate_baseband(&(0..self.samples).map(time).collect::<Vec<_>>(), random);
        let scale = (count / samples.iter().map(C64::norm_sqr).sum::<f64>()).sqrt();
        let phase = random.uniform();
        let cycles = |n| phase + self.offset * n as f64 + self.doppler * chirp_phase(n);
        samples
            .iter()
            .enumerate()
            .map(|(n, z)| z * C64::from_polar(scale, TAU * cycles(n)))
            .collect()
    }

    /// The samples of these `symbols`, with a constant symbol rate and carrier.
    pub fn modulate(&self, symbols: &[C64]) -> Vec<C64> {
        let times: Vec<f64> =
            (0..self.samples).map(|n| MARGIN_SYMBOLS + n as f64 / self.sps).collect();
        let samples = shape_pulses(symbols, &times, 0.3, self.rolloff).into_iter().enumerate();
        samples.map(|(n, z)| z * C64::cis(TAU * self.offset * n as f64)).collect()
    }

    /// The waveform at these `times`, in symbols.
    fn generate_baseband(&self, times: &[f64], random: &mut Stream) -> Vec<C64> {
        let count = (times[times.len() - 1] + MARGIN_SYMBOLS) as usize + 2;
        let mut draw = |modulation: Modulation| {
            let mut symbols = vec![C32::ZERO; count];
            random.fill_symbols(modulation.constellation().points(), &mut symbols);
            symbols.into_iter().map(to_c64).collect::<Vec<C64>>()
        };
        let shaped = |symbols: &[C64], delay| shape_pulses(symbols, times, delay, self.rolloff);
        let rotate = |symbols: Vec<C64>, angle: f64| -> Vec<C64> {
            symbols.iter().enumerate().map(|(k, z)| z * C64::cis(angle * k as f64)).collect()
        };
        let audio = |random: &mut Stream| -> Vec<C64> {
            let mut noise = vec![C32::ZERO; count];
            random.fill_gaussian(2.0, &mut noise);
            shape_pulses(&noise.into_iter().map(to_c64).collect::<Vec<_>>(), times, 0.0, Some(0.0))
        };
        match self.kind {
            Kind::Linear(modulation) => shaped(&draw(modulation), 0.0),
            Kind::QuarterPiQpsk => shaped(&rotate(draw(Modulation::Qpsk), FRAC_PI_4), 0.0),
            Kind::HalfPiBpsk => shaped(&rotate(draw(Modulation::Bpsk), FRAC_PI_2), 0.0),
            Kind::Oqpsk => {
                let (i, q) = (shaped(&draw(Modulation::Bpsk), 0.0), draw(Modulation::Bpsk));
                i.iter().zip(shaped(&q, 0.5)).map(|(i, q)| i + C64::I * q).collect()
            }
            Kind::Ask(levels) => {
                let symbols: Vec<C64> =
                    (0..count).map(|_| (random.random_index(levels) as f64).into()).collect();
                shaped(&symbols, 0.0)
            }
            Kind::Fsk(levels, index, filter) => {
                let level = |_| 2.0 * random.random_index(levels) as f64 + 1.0 - levels as f64;
                modulate_fsk(&(0..count).map(level).collect::<Vec<_>>(), times, index, filter)
            }
            Kind::Ofdm(carriers) => modulate_ofdm(&draw(Modulation::Qam16), times, carriers),
            Kind::Fm => {
                let (step, mut phase) = (draw_uniform(random, 0.5, 2.0) / self.sps, 0.0);
                let integrate = |z: &C64| {
                    phase += step * z.re;
                    C64::cis(phase)
                };
                audio(random).iter().map(integrate).collect()
            }
            Kind::Am => audio(random).iter().map(|z| (1.0 + 0.3 * z.re).into()).collect(),
            Kind::Dsb => audio(random).iter().map(|z| z.re.into()).collect(),
            Kind::Ssb => audio(random),
            Kind::Chirp => {
                times.iter().map(|t| C64::cis(PI * (t % 128.0 - 64.0).powi(2) / 128.0)).collect()
            }
            Kind::Tone => vec![C64::ONE; times.len()],
        }
    }
}

/// Symbols before the first sample and after the last, for the pulses' tails.
const MARGIN_SYMBOLS: f64 = 24.0;
/// Entries per symbol in the table of a pulse.
const TABLE_RESOLUTION: f64 = 1024.0;

fn shape_pulses(symbols: &[C64], times: &[f64], delay: f64, rolloff: Option<f64>) -> Vec<C64> {
    let Some(beta) = rolloff else {
        return times.iter().map(|time| symbols[(time - delay) as usize]).collect();
    };
    let root_raised_cosine = |t: f64| {
        let numerator =
            (PI * t * (1.0 - beta)).sin() + 4.0 * beta * t * (PI * t * (1.0 + beta)).cos();
        numerator / (PI * t * (1.0 - (4.0 * beta * t).powi(2)))
    };
    let half_width = (2.0 / beta).clamp(6.0, MARGIN_SYMBOLS - 1.0);
    let table: Vec<f64> = (0..=(half_width * TABLE_RESOLUTION) as usize)
        .map(|i| root_raised_cosine((i as f64 + 0.5) / TABLE_RESOLUTION))
        .collect();
    let at = |time: f64| {
        let near = (time - half_width).ceil() as usize..=(time + half_width) as usize;
        near.map(|k| symbols[k] * table[((time - k as f64).abs() * TABLE_RESOLUTION) as usize])
            .sum()
    };
    times.iter().map(|time| at(time - delay)).collect()
}

fn modulate_fsk(levels: &[f64], times: &[f64], index: f64, filter: Option<f64>) -> Vec<C64> {
    // The fraction of a symbol's phase step that is complete by time t: a ramp, or a ramp smoothed by
    // a logistic curve with the Gaussian filter's variance.
    let ramp = |t: f64| match filter {
        None => t.clamp(0.0, 1.0),
        Some(bt) => {
            let scale = 0.073 / bt;
            scale * ((t / scale).exp().ln_1p() - ((t - 1.0) / scale).exp().ln_1p())
        }
    };
    let mut before = vec![0.0];
    levels.iter().enumerate().for_each(|(k, level)| before.push(before[k] + level));
    let phase = |time: f64| {
        let first = time as usize - 3;
        before[first] + (first..first + 7).map(|k| levels[k] * ramp(time - k as f64)).sum::<f64>()
    };
    times.iter().map(|&time| C64::cis(PI * index * phase(time))).collect()
}

/// Carriers that fill one symbol rate, with a cyclic prefix of a quarter.
fn modulate_ofdm(symbols: &[C64], times: &[f64], carriers: usize) -> Vec<C64> {
    let period = 1.25 * carriers as f64;
    let at = |&time: &f64| {
        let (first, angle) = ((time / period) as usize * carriers, TAU * (time % period));
        let step = C64::cis(angle / carriers as f64);
        let data = (first..first + carriers).map(|k| symbols[k % symbols.len()]);
        data.fold(C64::ZERO, |sum, symbol| sum * step + symbol) * C64::cis(-angle / 2.0)
    };
    times.iter().map(at).collect()
}
