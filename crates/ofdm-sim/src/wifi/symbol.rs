//! OFDM symbols in continuous time. Times are in samples at 20 MS/s.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, to_c32, to_c64};

/// Each stream's cyclic shift in the legacy preamble, and after it.
const CYCLIC_SHIFTS: [[f64; 8]; 2] =
    [[0., -4., -2., -3., -1., -0.5, -1.5, -2.5], [0., -8., -4., -12., -7., -13., -2., -15.]];

/// An OFDM symbol: for each stream, its subcarriers and their values.
pub struct Symbol {
    pub guard: usize,
    pub length: usize,
    pub fft_size: usize,
    pub is_legacy: bool,
    pub tones: Vec<Vec<(i32, C32)>>,
}

/// One stream of `symbols`, as a receiver sees it that has `oversampling` times 20 MS/s and finds
/// the carrier at `carrier` cycles per sample. Subcarriers outside its band are dropped.
pub fn sample_stream(
    symbols: &[Symbol],
    stream: usize,
    oversampling: f64,
    carrier: f64,
) -> Vec<C32> {
    let (mut samples, mut start) = (Vec::new(), 0);
    for symbol in symbols {
        let (first, end) = (samples.len(), ((start + symbol.length) as f64 * oversampling).ceil());
        samples.resize(end as usize, C64::ZERO);
        let shift = CYCLIC_SHIFTS[usize::from(!symbol.is_legacy)][stream];
        let time = first as f64 / oversampling - (start + symbol.guard) as f64 - shift;
        for &(subcarrier, value) in &symbol.tones[stream] {
            let frequency = f64::from(subcarrier) / symbol.fft_size as f64;
            let cycles_per_sample = frequency / oversampling + carrier;
            let phase = TAU * (frequency * time + carrier * first as f64);
            let mut phasor =
                to_c64(value) * C64::from_polar((symbol.fft_size as f64).powf(-0.5), phase);
            let step = C64::cis(TAU * cycles_per_sample);
            if cycles_per_sample.abs() < 0.5 && value != C32::ZERO {
                for sample in &mut samples[first..] {
                    *sample += phasor;
                    phasor *= step;
                }
            }
        }
        start += symbol.length;
    }
    samples.into_iter().map(to_c32).collect()
}
