//! Writes a test stream to standard output, as a receiver would: `cu8` at 2.4 MS/s, with a burst
//! of 200 kBd every 100 ms. Burst k starts at sample 240,000 k + 100,000, and the bursts take QPSK,
//! 16QAM and 8PSK in turn.
//!
//! ```sh
//! cargo run --release --example burst_stream -- SECONDS [SYMBOLS_PER_BURST] |
//!     mimoscope identify - --format cu8 --sample-rate 2.4M --follow
//! ```

use std::error::Error;
use std::io::Write;

use mimo_core::{C32, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper, shift_carrier};

const BURSTS_PER_SECOND: f64 = 10.0;
const PERIOD_SAMPLES: usize = 240_000;
const BURST_START: usize = 100_000;
const SAMPLES_PER_SYMBOL: usize = 12;
/// The pulses' tails on each side of a burst, in symbols.
const TAIL_SYMBOLS: usize = 8;
const MAX_SYMBOLS: usize = (PERIOD_SAMPLES - BURST_START) / SAMPLES_PER_SYMBOL - TAIL_SYMBOLS;
/// In cycles per sample: 300 kHz.
const CARRIER: f64 = 0.125;
/// The bursts' RMS amplitude, and the noise variance that gives an Es/N0 of 22 dB.
const AMPLITUDE: f32 = 0.25;
const NOISE_VARIANCE: f32 = AMPLITUDE * AMPLITUDE * SAMPLES_PER_SYMBOL as f32 / 158.5;
const MODULATIONS: [Modulation; 3] = [Modulation::Qpsk, Modulation::Qam16, Modulation::Psk8];

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let seconds: f64 = arguments.next().map_or(Ok(1.0), |text| text.parse())?;
    let symbol_count = arguments.next().map_or(Ok(2000), |text| text.parse())?.min(MAX_SYMBOLS);
    let shaper = PulseShaper::new(Pulse::with_rolloff(0.35)?, SAMPLES_PER_SYMBOL as f64)?;
    let mut symbols = vec![C32::ZERO; symbol_count];
    let mut burst = vec![C32::ZERO; (symbol_count + 2 * TAIL_SYMBOLS) * SAMPLES_PER_SYMBOL];
    let mut samples = vec![C32::ZERO; PERIOD_SAMPLES];
    let mut out = std::io::stdout().lock();
    for index in 0..(seconds * BURSTS_PER_SECOND) as usize {
        let mut random = Stream::new(1, index as u64);
        random.fill_symbols(MODULATIONS[index % 3].constellation().points(), &mut symbols);
        shaper.shape(&symbols, TAIL_SYMBOLS as f64 + random.uniform(), &mut burst);
        shift_carrier(&mut burst, CARRIER);
        let phase = std::f32::consts::TAU * random.uniform() as f32;
        let gain = C32::from_polar(AMPLITUDE * (SAMPLES_PER_SYMBOL as f32).sqrt(), phase);
        random.fill_gaussian(NOISE_VARIANCE, &mut samples);
        let active = &mut samples[BURST_START - TAIL_SYMBOLS * SAMPLES_PER_SYMBOL..];
        active.iter_mut().zip(&burst).for_each(|(sample, pulse)| *sample += gain * pulse);
        let parts: &[f32] = bytemuck::cast_slice(&samples);
        out.write_all(&parts.iter().map(|x| (128.0 * x + 128.0) as u8).collect::<Vec<_>>())?;
    }
    Ok(())
}
