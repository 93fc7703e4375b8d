//! The sequences and the OFDM modulator that LTE and NR share.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, Modulation, Stream, to_c32};
use mimo_dsp::fft;

/// The largest FFT size, in samples.
pub const MAX_FFT_SIZE: usize = 1 << 14;

/// The Gold sequence, bit by bit as in 36.211 7.2.
pub fn generate_gold_bits(seed: u64, count: usize) -> Vec<u8> {
    let mut x1: Vec<u8> = (0..31).map(|i| u8::from(i == 0)).collect();
    let mut x2: Vec<u8> = (0..31).map(|i| (seed >> i & 1) as u8).collect();
    for n in 0..1600 + count {
        x1.push(x1[n + 3] ^ x1[n]);
        x2.push(x2[n + 3] ^ x2[n + 2] ^ x2[n + 1] ^ x2[n]);
    }
    (1600..1600 + count).map(|n| x1[n] ^ x2[n]).collect()
}

/// 1 − 2x(n), for the recursion x(i + degree) = Σ x(i + tap).
pub fn get_m_sequence_value(initial_bits: &[u8], taps: &[usize], n: usize) -> f32 {
    let mut bits = initial_bits.to_vec();
    for i in 0..n {
        bits.push(taps.iter().map(|tap| bits[i + tap]).sum::<u8>() % 2);
    }
    1.0 - 2.0 * f32::from(bits[n])
}

pub fn map_qpsk(bits: &[u8]) -> Vec<C32> {
    let to_level = |bit: u8| (1.0 - 2.0 * f32::from(bit)) / 2f32.sqrt();
    bits.chunks(2).map(|pair| C32::new(to_level(pair[0]), to_level(pair[1]))).collect()
}

pub fn draw_symbols(modulation: Modulation, count: usize, stream: &mut Stream) -> Vec<C32> {
    let mut symbols = vec![C32::ZERO; count];
    stream.fill_symbols(modulation.constellation().points(), &mut symbols);
    symbols
}

/// The unit phasor at an angle of `cycles`.
pub fn compute_phasor(cycles: f64) -> C32 {
    to_c32(C64::cis(TAU * cycles))
}

/// Appends one OFDM symbol of `elements`, each a signed subcarrier and its value. An element of
/// unit power has that power in a unitary FFT.
pub fn append_symbol(
    samples: &mut Vec<C32>,
    elements: impl Iterator<Item = (isize, C32)>,
    fft_size: usize,
    prefix_length: usize,
) {
    let mut body = vec![C32::ZERO; fft_size];
    for (subcarrier, value) in elements {
        body[fft::wrap_bin_index(subcarrier, fft_size)] = value / (fft_size as f32).sqrt();
    }
    fft::inverse(&mut body, fft_size);
    samples.extend(body[fft_size - prefix_length..].iter().chain(&body));
}
