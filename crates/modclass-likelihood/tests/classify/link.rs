//! Seeded frames for the tests and the benchmarks.

use mimo_channel::{Correlation, Kronecker, Noise, propagate};
use mimo_core::{C32, Frame, Matrix, Modulation, Stream, from_db};

/// Transmitted streams, and the generator for their Rayleigh channel and noise.
pub struct SimulatedLink {
    pub random: Stream,
    pub sent: Frame,
}

impl SimulatedLink {
    /// One stream of each modulation.
    pub fn new(seed: u64, modulations: &[Modulation], symbols: usize) -> Self {
        let mut random = Stream::new(seed, 0);
        let mut sent = Frame::zeros(modulations.len(), symbols);
        for (row, modulation) in sent.rows_mut().zip(modulations) {
            random.fill_symbols(modulation.constellation().points(), row);
        }
        Self { random, sent }
    }

    /// Changes each symbol, given its time.
    pub fn map(mut self, mut transform: impl FnMut(&mut Stream, f32, C32) -> C32) -> Self {
        for row in self.sent.rows_mut() {
            for (time, symbol) in row.iter_mut().enumerate() {
                *symbol = transform(&mut self.random, time as f32, *symbol);
            }
        }
        self
    }

    /// The frame and its channel, which has a mean gain of exactly 1 at each antenna.
    pub fn receive(&mut self, antennas: usize, snr_db: f64) -> (Frame, Matrix) {
        let correlation = |antennas| Correlation::exponential(antennas, 0.0.into()).unwrap();
        let fading = Kronecker::new(&correlation(antennas), &correlation(self.sent.antennas()));
        let channel = fading.draw(&mut self.random);
        let gain = (antennas as f64 / channel.norm_sqr()).sqrt();
        let (channel, mut frame) = (channel.scaled(gain), self.sent.clone());
        let noise = Noise::white(from_db(-snr_db)).unwrap();
        propagate(&channel, &noise, &mut self.random, &mut frame).unwrap();
        (frame, channel)
    }
}
