//! Demodulation and decoding of the symbols after the L-LTF, which carry the SIG fields.

use mimo_core::{C32, FrameView};

use super::header::{LEGACY_PREAMBLE_LENGTH, SYMBOL_LENGTH};
use super::long_training::{LONG_TRAINING_STARTS, Synchronisation};
use super::tones::{EXTENDED_EDGE, LEGACY_EDGE, LEGACY_FFT_SIZE, get_training_value};
use crate::coding::ConvolutionalCode;
use crate::grid::Demodulator;

/// Subcarriers −28 to 28.
const WIDTH: usize = 2 * EXTENDED_EDGE as usize + 1;
/// The pilots' subcarriers and values (IEEE 802.11, 17.3.5.10).
const PILOTS: [(i32, f32); 4] = [(-21, 1.0), (-7, 1.0), (7, 1.0), (21, -1.0)];
/// The pilots' polarity in each symbol. Five symbols reach the end of every HE-SIG-A that is read.
const PILOT_POLARITIES: [f32; 5] = [1.0, 1.0, 1.0, 1.0, -1.0];
/// The subcarriers and values that an HE packet adds to L-SIG and RL-SIG (27.3.11.5).
const EXTRA_TONES: [(i32, f32); 4] = [(-28, -1.0), (-27, -1.0), (27, -1.0), (28, 1.0)];
/// The FFT window's advance in samples. The strongest path may follow the first, and a cyclic shift
/// makes it appear up to four samples early.
pub(super) const WINDOW_ADVANCE: usize = 5;
/// The smallest noise variance, relative to the signal: the precision of the arithmetic.
const MIN_RELATIVE_NOISE: f32 = 1e-8;
/// A codeword's residual may be this multiple of the noise variance, of which 1.5 is expected,
const MAX_NOISE_MULTIPLE: f32 = 3.0;
/// plus this fraction of the signal for distortion. Two wrong code bits of 48 give 0.16.
const MAX_DISTORTION: f32 = 0.12;
/// The soft bits' weighted agreement with a repeated codeword. It is 0.95 at an SNR of 0 dB, and
/// for other data 0 with a standard deviation of 0.15 to 0.2.
const MIN_AGREEMENT: f32 = 0.75;

/// The axis on which a SIG symbol's BPSK lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Axis {
    InPhase,
    Quadrature,
}

/// One symbol after maximum-ratio combining and phase correction.
type Combined = [C32; WIDTH];

/// The five symbols after the L-LTF.
pub(super) struct SignalSymbols {
    symbols: Vec<Combined>,
    /// Σ |h|² over the antennas, for each subcarrier.
    gains: [f32; WIDTH],
    /// The noise variance per subcarrier and antenna, from the difference of the L-LTF's symbols.
    pub noise_variance: f32,
    /// The linear SNR per subcarrier and antenna.
    pub snr: f32,
}

impl SignalSymbols {
    /// Estimates the channel on the L-LTF by least squares, and combines the antennas.
    pub fn demodulate(frame: FrameView<'_>, synchronisation: Synchronisation) -> Self {
        let first = LEGACY_PREAMBLE_LENGTH - LEGACY_FFT_SIZE;
        let signal_starts = (0..PILOT_POLARITIES.len()).map(|index| first + index * SYMBOL_LENGTH);
        let starts: Vec<f64> = (LONG_TRAINING_STARTS.into_iter().chain(signal_starts))
            .map(|start| synchronisation.start + start as f64)
            .collect();
        let subcarriers: [i32; WIDTH] = std::array::from_fn(|index| index as i32 - EXTENDED_EDGE);
        let demodulator = Demodulator {
            fft_size: LEGACY_FFT_SIZE,
            subcarriers: &subcarriers,
            carrier: synchronisation.carrier,
            window_advance: WINDOW_ADVANCE as f64,
        };
        let grid = demodulator.demodulate(frame, &starts);

        let mut symbols = vec![[C32::ZERO; WIDTH]; PILOT_POLARITIES.len()];
        let (mut gains, mut noise_energy, mut signal_energy) = ([0.0; WIDTH], 0.0, 0.0);
        for antenna in 0..grid.antenna_count() {
            let symbol = |index: usize| grid.symbol(antenna, index);
            let mut channel = [C32::ZERO; WIDTH];
            for subcarrier in (-LEGACY_EDGE..=LEGACY_EDGE).filter(|&subcarrier| subcarrier != 0) {
                let index = to_index(subcarrier);
                let (a, b) = (symbol(0)[index], symbol(1)[index]);
                channel[index] = (a + b) * 0.5 * get_training_value(subcarrier);
                noise_energy += (a - b).norm_sqr() / 2.0;
                signal_energy += (a * b.conj()).re;
            }
            for (index, value) in EXTRA_TONES.map(|(k, value)| (to_index(k), value)) {
                channel[index] = (symbol(2)[index] + symbol(3)[index]) * 0.5 * value;
            }
            gains.iter_mut().zip(&channel).for_each(|(gain, h)| *gain += h.norm_sqr());
            for (index, combined) in symbols.iter_mut().enumerate() {
                let products = channel.iter().zip(symbol(index + 2)).map(|(h, y)| h.conj() * y);
                combined.iter_mut().zip(products).for_each(|(sum, product)| *sum += product);
            }
        }
        let element_count = (2 * LEGACY_EDGE as usize * grid.antenna_count()) as f32;
        let signal_power = signal_energy.max(0.0) / element_count;
        let noise_variance = (noise_energy / element_count).max(MIN_RELATIVE_NOISE * signal_power);
        // At unit power no product below underflows or overflows.
        let scale = signal_power.recip();
        symbols.as_flattened_mut().iter_mut().for_each(|z| *z *= scale);
        gains = gains.map(|gain| gain * scale);
        correct_common_phase(&mut symbols, &gains);
        Self { symbols, gains, noise_variance, snr: signal_power / noise_variance }
    }

    /// Whether a symbol lies nearer to the quadrature axis than to the in-phase axis.
    pub fn is_rotated(&self, symbol: usize) -> bool {
        let elements = list_data_indices(LEGACY_EDGE).map(|index| self.symbols[symbol][index]);
        elements.map(|z| z.im.abs() - z.re.abs()).sum::<f32>() > 0.0
    }

    /// Decodes the field in `symbols`, whose data subcarriers reach `edge`. `None` unless the
    /// decoded codeword explains them.
    pub fn decode(&self, symbols: &[(usize, Axis)], edge: i32) -> Option<Vec<u8>> {
        let elements = self.deinterleave(symbols, edge);
        let soft_bits: Vec<[f32; 2]> =
            elements.as_chunks().0.iter().map(|[a, b]| [a.0.re, b.0.re]).collect();
        let bits = ConvolutionalCode::WIFI.decode(&soft_bits);
        self.fits_codeword(&elements, &bits).then_some(bits)
    }

    /// Whether `symbol` carries the 24 `bits`, as RL-SIG repeats L-SIG.
    pub fn carries_bits(&self, symbol: usize, bits: &[u8]) -> bool {
        let elements = self.deinterleave(&[(symbol, Axis::InPhase)], LEGACY_EDGE);
        let codeword = ConvolutionalCode::WIFI.encode(bits);
        let products = (elements.iter().zip(codeword.as_flattened()))
            .map(|((z, _), &bit)| z.re * (2.0 * f32::from(bit) - 1.0));
        products.clone().sum::<f32>() > MIN_AGREEMENT * products.map(f32::abs).sum::<f32>()
    }

    /// Each code bit's element, rotated to the in-phase axis, with its gain (17.3.5.7, 27.3.12.8).
    fn deinterleave(&self, symbols: &[(usize, Axis)], edge: i32) -> Vec<(C32, f32)> {
        let indices: Vec<usize> = list_data_indices(edge).collect();
        let (row_count, column_count) = if edge == LEGACY_EDGE { (3, 16) } else { (4, 13) };
        let mut elements = Vec::with_capacity(symbols.len() * indices.len());
        for &(symbol, axis) in symbols {
            let rotation = if axis == Axis::InPhase { C32::ONE } else { -C32::I };
            for row in 0..row_count {
                let row_indices = (0..column_count).map(|column| indices[row_count * column + row]);
                elements.extend(
                    row_indices.map(|i| (self.symbols[symbol][i] * rotation, self.gains[i])),
                );
            }
        }
        elements
    }

    /// Whether the codeword of `bits`, with one complex gain, leaves a residual that noise explains
    /// and that is below the signal. At that SNR of 0 dB, a decoding error at the free distance of
    /// 10 has a probability of Q(√20) = 4·10⁻⁶.
    fn fits_codeword(&self, elements: &[(C32, f32)], bits: &[u8]) -> bool {
        let codeword = ConvolutionalCode::WIFI.encode(bits);
        let (mut correlation, mut total_gain, mut energy) = (C32::ZERO, 0.0, 0.0);
        for (&(z, gain), &bit) in elements.iter().zip(codeword.as_flattened()) {
            correlation += z * (2.0 * f32::from(bit) - 1.0);
            total_gain += gain;
            energy += (z / gain.max(f32::MIN_POSITIVE).sqrt()).norm_sqr();
        }
        let signal = (correlation / total_gain.sqrt()).norm_sqr();
        let noise = elements.len() as f32 / self.snr;
        energy - signal < signal.min(MAX_NOISE_MULTIPLE * noise + MAX_DISTORTION * signal)
    }
}

/// Removes each symbol's common phase: the mean of its pilots' phase and the previous estimate.
fn correct_common_phase(symbols: &mut [Combined], gains: &[f32; WIDTH]) {
    let pilot_gain: f32 = PILOTS.iter().map(|&(subcarrier, _)| gains[to_index(subcarrier)]).sum();
    let mut phasor = C32::ONE;
    for (symbol, polarity) in symbols.iter_mut().zip(PILOT_POLARITIES) {
        let pilots: C32 = PILOTS.iter().map(|&(k, value)| symbol[to_index(k)] * value).sum();
        phasor = C32::cis((pilots * polarity + phasor * pilot_gain).arg());
        symbol.iter_mut().for_each(|z| *z *= phasor.conj());
    }
}

fn list_data_indices(edge: i32) -> impl Iterator<Item = usize> {
    (-edge..=edge).filter(|subcarrier| !matches!(subcarrier.abs(), 0 | 7 | 21)).map(to_index)
}

fn to_index(subcarrier: i32) -> usize {
    (subcarrier + EXTENDED_EDGE) as usize
}
