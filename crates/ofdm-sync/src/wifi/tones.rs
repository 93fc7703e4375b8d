//! Which subcarriers carry data and pilots, and the values of the training fields.

use std::f32::consts::TAU;

use mimo_core::C32;

use crate::standard::Standard;

/// The FFT size of the legacy preamble, and the sample count of 3.2 µs at 20 MS/s.
pub(super) const LEGACY_FFT_SIZE: usize = 64;
/// The outermost subcarrier of the legacy preamble.
pub(super) const LEGACY_EDGE: i32 = 26;
/// The outermost subcarrier of a 20 MHz HT or VHT symbol, and of HE-SIG-A.
pub(super) const EXTENDED_EDGE: i32 = 28;

/// The HT-LTF on subcarriers −28 to 28, which from −26 to 26 is the L-LTF (IEEE 802.11, 17.3.3 and
/// 19.3.9.4.6). Each 20 MHz channel of a wider HT-LTF or VHT-LTF repeats the L-LTF.
const LONG_TRAINING: &[u8; 57] = b"++++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++--";

/// The long training field's value on `subcarrier`; 0 outside it.
pub(super) fn get_training_value(subcarrier: i32) -> f32 {
    match LONG_TRAINING.get((subcarrier + EXTENDED_EDGE) as usize) {
        Some(b'+') => 1.0,
        Some(b'-') => -1.0,
        _ => 0.0,
    }
}

/// The number of long training symbols for `stream_count` space-time streams: 1, 2, 4, 6 or 8.
pub(super) fn count_training_symbols(stream_count: usize) -> usize {
    if stream_count <= 1 { stream_count } else { stream_count.next_multiple_of(2) }
}

/// The entry of the orthogonal matrix P that multiplies training symbol `symbol` of `symbol_count`
/// on space-time stream `stream` (IEEE 802.11, 19.3.9.4.6 and 21.3.8.3.5).
pub(super) fn get_mapping_entry(symbol_count: usize, stream: usize, symbol: usize) -> C32 {
    let to_sign = |is_negative: bool| if is_negative { -1.0 } else { 1.0 };
    if symbol_count == 6 {
        return C32::cis(-TAU * (stream * symbol) as f32 / 6.0) * to_sign(symbol % 4 == 1);
    }
    C32::from(to_sign(symbol % 4 == (stream + 1) % 4) * to_sign(stream >= 4 && symbol >= 4))
}

/// The subcarriers of a data symbol.
#[derive(Clone, Debug)]
pub(super) struct TonePlan {
    /// The number of 20 MHz channels that the FFT covers.
    pub channel_count: usize,
    pub fft_size: usize,
    /// Every subcarrier between the band's edges, the nulls too.
    pub subcarriers: Vec<i32>,
    /// The indices into `subcarriers` of those with data.
    pub data_indices: Vec<usize>,
    /// The indices into `subcarriers` of those with pilots.
    pub pilot_indices: Vec<usize>,
}

impl TonePlan {
    /// The plan of a packet on 1, 2, 4 or 8 channels of 20 MHz.
    pub fn new(standard: Standard, channel_count: usize) -> Self {
        let (first, last, pilots): (i32, i32, &[i32]) = match (standard, channel_count) {
            (Standard::WifiLegacy, _) => (1, LEGACY_EDGE, &[7, 21]),
            (Standard::WifiHe, 1) => (2, 122, &[22, 48, 90, 116]),
            (Standard::WifiHe, 2) => (3, 244, &[10, 36, 78, 104, 144, 170, 212, 238]),
            (Standard::WifiHe, _) => (3, 500, &[24, 92, 158, 226, 266, 334, 400, 468]),
            (_, 1) => (1, EXTENDED_EDGE, &[7, 21]),
            (_, 2) => (2, 58, &[11, 25, 53]),
            _ => (2, 122, &[11, 39, 75, 103]),
        };
        let fft_size = channel_count * get_fft_size(standard);
        // 160 MHz is two segments of 80 MHz.
        let segment_centre = if channel_count == 8 { fft_size as i32 / 4 } else { 0 };
        let subcarriers: Vec<i32> = (-segment_centre - last..=segment_centre + last).collect();
        let distance = |index: usize| (subcarriers[index].abs() - segment_centre).abs();
        let (pilot_indices, data_indices) = (0..subcarriers.len())
            .filter(|&index| (first..=last).contains(&distance(index)))
            .partition(|&index| pilots.contains(&distance(index)));
        Self { channel_count, fft_size, subcarriers, data_indices, pilot_indices }
    }

    /// The part that a receiver of one 20 MHz channel sees, without its central subcarrier.
    /// `channel_index` counts from the lowest frequency.
    pub fn select_channel(&self, channel_index: usize) -> Self {
        let fft_size = self.fft_size / self.channel_count;
        let centre = (fft_size * (2 * channel_index + 1) / 2) as i32 - self.fft_size as i32 / 2;
        let edge = LEGACY_EDGE * (fft_size / LEGACY_FFT_SIZE) as i32;
        let select = |indices: &[usize]| {
            (indices.iter().map(|&index| self.subcarriers[index] - centre))
                .filter(|subcarrier| (1..=edge).contains(&subcarrier.abs()))
                .map(|subcarrier| (subcarrier + edge) as usize)
                .collect()
        };
        Self {
            channel_count: 1,
            fft_size,
            subcarriers: (-edge..=edge).collect(),
            data_indices: select(&self.data_indices),
            pilot_indices: select(&self.pilot_indices),
        }
    }
}

/// The FFT size of the data symbols at 20 MS/s.
pub(super) fn get_fft_size(standard: Standard) -> usize {
    if standard == Standard::WifiHe { 4 * LEGACY_FFT_SIZE } else { LEGACY_FFT_SIZE }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tone_counts_match_the_standard() {
        let count_tones = |standard, channel_count| {
            let plan = TonePlan::new(standard, channel_count);
            (plan.data_indices.len(), plan.pilot_indices.len())
        };
        assert_eq!(count_tones(Standard::WifiLegacy, 1), (48, 4));
        let vht_counts = [1, 2, 4, 8].map(|count| count_tones(Standard::WifiVht, count));
        assert_eq!(vht_counts, [(52, 4), (108, 6), (234, 8), (468, 16)]);
        let he_counts = [1, 2, 4, 8].map(|count| count_tones(Standard::WifiHe, count));
        assert_eq!(he_counts, [(234, 8), (468, 16), (980, 16), (1960, 32)]);
    }

    #[test]
    fn mapping_matrices_are_orthogonal() {
        for size in [1, 2, 4, 6, 8] {
            for (a, b) in (0..size).flat_map(|a| (0..size).map(move |b| (a, b))) {
                let product: C32 = (0..size)
                    .map(|n| get_mapping_entry(size, a, n) * get_mapping_entry(size, b, n).conj())
                    .sum();
                let expected = if a == b { size as f32 } else { 0.0 };
                assert!((product - expected).norm() < 1e-4, "size {size}, rows {a} and {b}");
            }
        }
    }
}
