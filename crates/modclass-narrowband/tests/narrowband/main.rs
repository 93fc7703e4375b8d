//! From generated samples to named signals.

mod families;
mod recordings;
mod rejection;
mod simulator;

use mimo_core::{C32, Stream};
use modclass_narrowband::{Settings, Signal, search};
use relay_sim::{NarrowbandLink, NarrowbandParams, WaveformKind};

fn build_params(waveform: WaveformKind, sps: f64) -> NarrowbandParams {
    NarrowbandParams { waveform, sps, carrier_offset: 0.07, ..NarrowbandParams::default() }
}

fn transmit(params: &NarrowbandParams, symbols: usize, stream: &mut Stream) -> Vec<C32> {
    NarrowbandLink::new(params, 0.0).unwrap().transmit(symbols, stream).unwrap()
}

fn add_noise(mut samples: Vec<C32>, variance: f32, stream: &mut Stream) -> Vec<C32> {
    let mut noise = vec![C32::ZERO; samples.len()];
    stream.fill_gaussian(variance, &mut noise);
    samples.iter_mut().zip(noise).for_each(|(sample, noise)| *sample += noise);
    samples
}

fn list_names(samples: &[C32]) -> Vec<&'static str> {
    let signals = search(samples, &Settings::default()).signals;
    let mut names: Vec<_> = signals.iter().map(|signal| signal.modulation.name()).collect();
    names.sort_unstable();
    names
}

#[track_caller]
fn find_only_signal(samples: &[C32]) -> Signal {
    let mut signals = search(samples, &Settings::default()).signals;
    assert_eq!(signals.len(), 1, "{:?}", list_names(samples));
    signals.remove(0)
}

#[track_caller]
fn assert_relative_error(actual: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        actual.is_some_and(|a| (a / expected - 1.0).abs() < tolerance),
        "{actual:?}, expected {expected}"
    );
}
