//! Books and estimates against their definitions and bounds.

mod books;
mod bursts;
mod delays;
mod projections;

use mimo_core::{C32, Frame, Matrix, Modulation, Stream, to_c32};
use pilot_sync::{PilotBook, Pulse, PulseShaper, shift_carrier};

/// Every sequence of `sent`, and then QPSK, from as many antennas.
struct Transmission {
    sent: PilotBook,
    payload: usize,
    pulse: Pulse,
    samples_per_symbol: f64,
    delay: f64,
    /// Symbols of noise after the last pulse's centre.
    tail: f64,
    /// In cycles per symbol.
    offset: f64,
    noise_var: f32,
}

impl Transmission {
    fn new(sent: PilotBook) -> Self {
        Self {
            sent,
            payload: 0,
            pulse: Pulse::PAPER,
            samples_per_symbol: 4.0,
            delay: 4.0,
            tail: 4.0,
            offset: 0.0,
            noise_var: 0.01,
        }
    }

    /// The samples after `channel`, and the symbols that they carry.
    fn transmit(&self, channel: &Matrix, stream: &mut Stream) -> (Frame, Frame) {
        let (length, sps) = (self.sent.length(), self.samples_per_symbol);
        let mut x = Frame::zeros(self.sent.sequences(), length + self.payload);
        for (k, row) in x.rows_mut().enumerate() {
            stream.fill_symbols(Modulation::ALL[1].constellation().points(), row);
            row[..length].copy_from_slice(self.sent.sequence(k));
        }
        let mixed = channel * &Matrix::from_frame(x.view());
        let symbols = Frame::from_fn(mixed.rows(), mixed.cols(), |r, c| to_c32(mixed[(r, c)]));
        let samples = ((self.delay + mixed.cols() as f64 - 1.0 + self.tail) * sps) as usize + 1;
        let (mut frame, mut wave) = (
            generate_noise(mixed.rows(), samples, self.noise_var, stream),
            vec![C32::ZERO; samples],
        );
        let shaper = PulseShaper::new(self.pulse, sps).unwrap();
        for (row, symbols) in frame.rows_mut().zip(symbols.rows()) {
            shaper.shape(symbols, self.delay, &mut wave);
            shift_carrier(&mut wave, self.offset / sps);
            row.iter_mut().zip(&wave).for_each(|(y, x)| *y += x);
        }
        (frame, symbols)
    }
}

fn generate_noise(antennas: usize, samples: usize, variance: f32, stream: &mut Stream) -> Frame {
    let mut frame = Frame::zeros(antennas, samples);
    stream.fill_gaussian(variance, frame.as_mut_slice());
    frame
}

/// A Rayleigh channel whose transmit antennas have a total power of 1.
fn generate_rayleigh_channel(rx: usize, tx: usize, stream: &mut Stream) -> Matrix {
    Matrix::from_frame(generate_noise(rx, tx, (tx as f32).recip(), stream).view())
}
