//! Each estimator and filter alone, against theory.

mod estimators;
mod primitives;
mod pulses;
mod real_signals;

use mimo_core::{C32, Modulation, Stream};

fn generate_noise(seed: u64, variance: f32, count: usize) -> Vec<C32> {
    let mut noise = vec![C32::ZERO; count];
    Stream::new(seed, 1).fill_gaussian(variance, &mut noise);
    noise
}

fn add_noise(seed: u64, variance: f32, samples: &mut [C32]) {
    let noise = generate_noise(seed, variance, samples.len());
    samples.iter_mut().zip(noise).for_each(|(sample, noise)| *sample += noise);
}

fn generate_symbols(seed: u64, modulation: Modulation, count: usize) -> Vec<C32> {
    let mut symbols = vec![C32::ZERO; count];
    Stream::new(seed, 0).fill_symbols(modulation.constellation().points(), &mut symbols);
    symbols
}

fn rms(errors: impl Iterator<Item = f64>) -> f64 {
    mimo_dsp::stats::mean(&errors.map(|error| error * error).collect::<Vec<_>>()).sqrt()
}
