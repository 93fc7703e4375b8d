//! Builds captures with several transmitters.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use blind_sync::{Analyser, Region, Settings, Signal, Window};
use mimo_core::{C32, C64, Frame, Modulation, Stream, from_db, to_c32};
use mimo_dsp::{Pulse, PulseShaper};

/// Noise of unit variance, to which signals are added.
pub struct Scene {
    pub samples: Vec<C32>,
    random: Stream,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Root-raised-cosine pulses of this roll-off.
    Shaped(Modulation, f64),
    RectangularBpsk,
    /// Continuous-phase 2FSK of this modulation index, whose data repeat after this many symbols.
    Fsk(f64, usize),
    Tone,
}

pub const QPSK: Kind = Kind::Shaped(Modulation::Qpsk, 0.35);

#[derive(Clone, Copy)]
pub struct Transmitter {
    pub kind: Kind,
    pub sps: f64,
    pub carrier: f64,
    /// Es/N0.
    pub snr_db: f64,
}

impl Scene {
    pub fn new(length: usize, seed: u64) -> Self {
        let (mut random, mut samples) = (Stream::new(seed, 0), vec![C32::ZERO; length]);
        random.fill_gaussian(1.0, &mut samples);
        Self { samples, random }
    }

    /// Adds one burst with a random phase, and returns its symbols.
    pub fn add_burst(&mut self, transmitter: Transmitter, span: Range<usize>) -> Vec<C32> {
        let Transmitter { kind, sps, carrier, snr_db } = transmitter;
        let modulation =
            if let Kind::Shaped(modulation, _) = kind { modulation } else { Modulation::Bpsk };
        let mut symbols = vec![C32::ZERO; (span.len() as f64 / sps).ceil() as usize];
        self.random.fill_symbols(modulation.constellation().points(), &mut symbols);
        // Each waveform has unit energy per symbol.
        let (mut waveform, level) = (vec![C32::ZERO; span.len()], sps.sqrt().recip() as f32);
        let (to_symbol, mut phase) = (|n: usize| (n as f64 / sps) as usize, 0.0);
        for (n, z) in waveform.iter_mut().enumerate() {
            *z = match kind {
                Kind::Fsk(index, period) => {
                    phase +=
                        PI * index / sps * f64::from(symbols[to_symbol(n) % period].re.signum());
                    to_c32(C64::cis(phase)) * level
                }
                Kind::Tone => level.into(),
                _ => symbols[to_symbol(n)] * level,
            };
        }
        if let Kind::Shaped(_, rolloff) = kind {
            let shaper = PulseShaper::new(Pulse::with_rolloff(rolloff).unwrap(), sps).unwrap();
            shaper.shape(&symbols, 0.5, &mut waveform);
        }
        let mut gain = C64::from_polar(from_db(snr_db).sqrt(), TAU * self.random.uniform());
        let step = C64::cis(TAU * carrier);
        for (sample, z) in self.samples[span].iter_mut().zip(waveform) {
            *sample += z * to_c32(gain);
            gain *= step;
        }
        symbols
    }

    pub fn add_continuous(&mut self, kind: Kind, sps: f64, carrier: f64, snr_db: f64) -> Vec<C32> {
        self.add_burst(Transmitter { kind, sps, carrier, snr_db }, 0..self.samples.len())
    }

    /// The signals outside `explained`, by ascending carrier.
    pub fn find_signals(&self, explained: &[Region]) -> Vec<Signal> {
        let window = Window::new(0, Frame::new(self.samples.clone(), 1).unwrap());
        let mut analyser = Analyser::new(&Settings::default()).unwrap();
        let mut signals = analyser.analyse_window(&window, explained).unwrap().signals;
        signals.sort_by(|a, b| a.band.centre().total_cmp(&b.band.centre()));
        signals
    }
}

/// Asserts that `signals` are exactly those of these `(carrier, samples per symbol)`.
#[track_caller]
pub fn assert_linear_signals(signals: &[Signal], expected: &[(f64, f64)]) {
    let actual: Vec<_> =
        signals.iter().map(|s| (s.band.centre(), s.symbol_rate, s.waveform)).collect();
    assert_eq!(signals.len(), expected.len(), "{actual:?}");
    for (signal, (carrier, sps)) in signals.iter().zip(expected) {
        assert!(!signal.symbol_segments.is_empty(), "{actual:?}");
        assert!((signal.band.centre() - carrier).abs() * sps < 0.01, "{actual:?}");
        assert!((signal.symbol_rate.unwrap() * sps - 1.0).abs() < 1e-3, "{actual:?}");
    }
}
