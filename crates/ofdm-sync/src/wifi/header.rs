//! What the bits of the SIG fields state about a packet. Times are in samples at 20 MS/s, from the
//! packet's first.

use std::ops::Range;

use mimo_core::Modulation::{self, Bpsk, Qam16, Qam64, Qam256, Qam1024, Qpsk};

use super::long_training::LONG_TRAINING_STARTS;
use super::tones::{LEGACY_FFT_SIZE, count_training_symbols, get_fft_size};
use crate::coding::Crc;
use crate::standard::Standard;

/// The guard interval of 0.8 µs.
pub(super) const LONG_GUARD: usize = 16;
/// A symbol of the preamble with its guard interval: 4 µs.
pub(super) const SYMBOL_LENGTH: usize = LEGACY_FFT_SIZE + LONG_GUARD;
/// The end of L-SIG.
pub(super) const LEGACY_PREAMBLE_LENGTH: usize = 400;
const SERVICE_BIT_COUNT: usize = 16;
const TAIL_BIT_COUNT: usize = 6;
/// The modulation of each MCS index of one stream.
const MODULATIONS: [Modulation; 12] =
    [Bpsk, Qpsk, Qpsk, Qam16, Qam16, Qam64, Qam64, Qam64, Qam256, Qam256, Qam1024, Qam1024];

/// A packet's format. What its SIG fields do not state is `None`.
#[derive(Clone, Debug, Default)]
pub(super) struct Header {
    pub standard: Option<Standard>,
    /// The width, in channels of 20 MHz.
    pub channel_count: usize,
    pub duration: usize,
    pub space_time_stream_count: Option<usize>,
    /// Fewer than the space-time streams under STBC.
    pub spatial_stream_count: Option<usize>,
    pub modulation: Option<Modulation>,
    pub layout: Option<Layout>,
}

/// The positions of the symbols that train the channel of the data, and of the data.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// The end of each training symbol's guard interval.
    pub training_starts: Vec<usize>,
    pub training_fft_size: usize,
    /// The amplitude of the training symbols, relative to the data.
    pub training_gain: f32,
    /// The start of the first data symbol's guard interval.
    pub data_start: usize,
    pub guard: usize,
    /// The data symbols that follow each other directly.
    pub symbol_count: usize,
}

impl Layout {
    /// Consecutive training symbols from `start`, each with `guard`, and no data yet.
    fn from_training(start: usize, stream_count: usize, fft_size: usize, guard: usize) -> Self {
        let (count, length) = (count_training_symbols(stream_count), fft_size + guard);
        Self {
            training_starts: (0..count).map(|index| start + guard + index * length).collect(),
            training_fft_size: fft_size,
            training_gain: 1.0,
            data_start: start + count * length,
            guard,
            symbol_count: 0,
        }
    }
}

/// The content of L-SIG (IEEE 802.11, 17.3.4).
#[derive(Clone, Copy, Debug)]
pub(super) struct LegacySignal {
    /// The data bits per symbol, which is 24 at 6 Mb/s.
    bits_per_symbol: usize,
    modulation: Modulation,
    pub byte_count: usize,
}

impl LegacySignal {
    /// `None` if the rate, the reserved bit, the parity or the tail of the 24 `bits` is invalid.
    pub fn parse(bits: &[u8]) -> Option<Self> {
        let (bits_per_symbol, modulation) = match bits[..5] {
            [1, 1, 0, 1, 0] => (24, Bpsk),
            [1, 1, 1, 1, 0] => (36, Bpsk),
            [0, 1, 0, 1, 0] => (48, Qpsk),
            [0, 1, 1, 1, 0] => (72, Qpsk),
            [1, 0, 0, 1, 0] => (96, Qam16),
            [1, 0, 1, 1, 0] => (144, Qam16),
            [0, 0, 0, 1, 0] => (192, Qam64),
            [0, 0, 1, 1, 0] => (216, Qam64),
            _ => return None,
        };
        let byte_count = read_field(bits, 5..17);
        let has_even_parity = read_field(bits, 0..18).count_ones().is_multiple_of(2);
        (has_even_parity && read_field(bits, 18..24) == 0 && byte_count > 0).then_some(Self {
            bits_per_symbol,
            modulation,
            byte_count,
        })
    }

    /// Whether the rate is 6 Mb/s, as in every packet of a later format.
    pub fn has_base_rate(self) -> bool {
        self.bits_per_symbol == 24
    }

    fn count_symbols(self) -> usize {
        (SERVICE_BIT_COUNT + 8 * self.byte_count + TAIL_BIT_COUNT).div_ceil(self.bits_per_symbol)
    }

    fn compute_duration(self) -> usize {
        LEGACY_PREAMBLE_LENGTH + SYMBOL_LENGTH * self.count_symbols()
    }
}

impl Header {
    /// A packet of which only the duration, and possibly the standard, is known.
    pub fn from_duration(legacy: LegacySignal, standard: Option<Standard>) -> Self {
        Self { standard, channel_count: 1, duration: legacy.compute_duration(), ..Self::default() }
    }

    /// A non-HT packet.
    pub fn from_legacy(legacy: LegacySignal) -> Self {
        let layout = Layout {
            training_starts: LONG_TRAINING_STARTS.to_vec(),
            symbol_count: legacy.count_symbols(),
            ..Layout::from_training(LEGACY_PREAMBLE_LENGTH, 0, LEGACY_FFT_SIZE, LONG_GUARD)
        };
        Self {
            space_time_stream_count: Some(1),
            spatial_stream_count: Some(1),
            modulation: Some(legacy.modulation),
            layout: Some(layout),
            ..Self::from_duration(legacy, Some(Standard::WifiLegacy))
        }
    }

    /// Parses the 48 bits of HT-SIG (19.3.9.4.3). A greenfield packet has no `legacy` signal.
    pub fn parse_ht(bits: &[u8], legacy: Option<LegacySignal>) -> Option<Self> {
        let (mcs, byte_count) = (read_field(bits, 0..7), read_field(bits, 8..24));
        let (is_wide, stbc, is_ldpc) = (bits[7] == 1, read_field(bits, 28..30), bits[30] == 1);
        // MCS 32 is a duplicate format, and the later ones mix modulations.
        let (spatial_count, modulation) = match mcs {
            0..32 => (mcs / 8 + 1, Some(MODULATIONS[mcs % 8])),
            32 => (1, Some(Bpsk)),
            33..39 => (2, None),
            39..53 => (3, None),
            53..77 => (4, None),
            _ => return None,
        };
        let stream_count = spatial_count + stbc;
        if !has_valid_crc(bits, 34, 8) || stbc > spatial_count || stream_count > 4 {
            return None;
        }
        // HT-SIG and HT-STF follow L-SIG. In a greenfield packet the L-LTF is the first HT-LTF.
        let start = LEGACY_PREAMBLE_LENGTH + legacy.map_or(0, |_| 3 * SYMBOL_LENGTH);
        let mut layout = Layout::from_training(start, stream_count, LEGACY_FFT_SIZE, LONG_GUARD);
        if legacy.is_none() {
            layout.training_starts[0] = LONG_TRAINING_STARTS[1];
        }
        layout.data_start += SYMBOL_LENGTH * count_training_symbols(read_field(bits, 32..34));
        layout.guard = LONG_GUARD >> bits[31];
        if mcs < 32 && byte_count > 0 {
            let half_bits_per_tone = [1, 2, 3, 4, 6, 8, 9, 10][mcs % 8];
            let symbol_bits = spatial_count * half_bits_per_tone * if is_wide { 54 } else { 26 };
            let tail_count = if is_ldpc { 0 } else { TAIL_BIT_COUNT };
            let count = (SERVICE_BIT_COUNT + 8 * byte_count + tail_count).div_ceil(symbol_bits);
            layout.symbol_count = count.next_multiple_of(if stbc > 0 { 2 } else { 1 });
        }
        let data_end = layout.data_start + layout.symbol_count * (LEGACY_FFT_SIZE + layout.guard);
        // LDPC may add up to two symbols. L-SIG covers them, but may also reserve further time.
        let slack = if is_ldpc { 2 * SYMBOL_LENGTH } else { 0 };
        let max_duration = if mcs < 32 { data_end + slack } else { usize::MAX };
        let duration = legacy.map_or(0, LegacySignal::compute_duration);
        Some(Self {
            standard: Some(Standard::WifiHt),
            channel_count: 1 << bits[7],
            duration: duration.clamp(data_end, max_duration),
            space_time_stream_count: Some(stream_count),
            spatial_stream_count: Some(spatial_count),
            modulation,
            layout: (mcs < 32).then_some(layout),
        })
    }

    /// Parses the 48 bits of VHT-SIG-A (21.3.8.3.3).
    pub fn parse_vht(bits: &[u8], legacy: LegacySignal) -> Option<Self> {
        let (stream_count, modulation) = match read_field(bits, 4..10) {
            0 | 63 => {
                (read_field(bits, 10..13) + 1, Some(*MODULATIONS.get(read_field(bits, 28..32))?))
            }
            // In a multi-user packet each user's MCS is in VHT-SIG-B.
            _ => ([10, 13, 16, 19].map(|at| read_field(bits, at..at + 3)).iter().sum(), None),
        };
        let spatial_count = stream_count >> bits[3];
        if !has_valid_crc(bits, 34, 8) || spatial_count == 0 || stream_count > 8 {
            return None;
        }
        let start = LEGACY_PREAMBLE_LENGTH + 3 * SYMBOL_LENGTH;
        let mut layout = Layout::from_training(start, stream_count, LEGACY_FFT_SIZE, LONG_GUARD);
        layout.data_start += SYMBOL_LENGTH;
        layout.guard = LONG_GUARD >> bits[24];
        let data_length = legacy.compute_duration().saturating_sub(layout.data_start);
        layout.symbol_count = (data_length / (LEGACY_FFT_SIZE + layout.guard))
            .saturating_sub(usize::from(bits[24] & bits[25]));
        Some(Self {
            standard: Some(Standard::WifiVht),
            channel_count: 1 << read_field(bits, 0..2),
            duration: layout.data_start + layout.symbol_count * (LEGACY_FFT_SIZE + layout.guard),
            space_time_stream_count: Some(stream_count),
            spatial_stream_count: Some(spatial_count),
            modulation,
            layout: Some(layout),
        })
    }

    /// Parses the 52 bits of HE-SIG-A (27.3.11.7). The streams and modulations of a multi-user or
    /// trigger-based packet are stated elsewhere.
    pub fn parse_he(bits: &[u8], legacy: LegacySignal, is_extended_range: bool) -> Option<Self> {
        let header = Self::from_duration(legacy, Some(Standard::WifiHe));
        let is_single_user = bits[0] == 1 && (is_extended_range || legacy.byte_count % 3 == 1);
        if !has_valid_crc(bits, 42, 4) {
            return None;
        } else if !is_single_user {
            return Some(header);
        }
        // DCM and STBC together mean neither, and select the long HE-LTF with the short guard.
        let (has_dcm, has_stbc, has_midambles) = (bits[7] == 1, bits[35] == 1, bits[41] == 1);
        let (training_factor, guard_factor) = match read_field(bits, 21..23) {
            3 if has_dcm && has_stbc => (4, 1),
            index => [(1, 1), (2, 1), (2, 2), (4, 4)][index],
        };
        let stream_count = read_field(bits, 23..if has_midambles { 25 } else { 26 }) + 1;
        let spatial_count = stream_count >> usize::from(has_stbc && !has_dcm);
        let start = LEGACY_PREAMBLE_LENGTH + SYMBOL_LENGTH * if is_extended_range { 6 } else { 4 };
        let (fft_size, guard) = (training_factor * LEGACY_FFT_SIZE, guard_factor * LONG_GUARD);
        let mut layout = Layout::from_training(start, stream_count, fft_size, guard);
        let data_length = header.duration.saturating_sub(layout.data_start);
        layout.symbol_count = (data_length / (get_fft_size(Standard::WifiHe) + guard))
            .saturating_sub(usize::from(bits[39]))
            .min(if has_midambles { 10 << bits[25] } else { usize::MAX });
        // In an extended-range packet a nonzero width selects half of one channel.
        let width = read_field(bits, 19..21);
        if is_extended_range {
            layout.training_gain = std::f32::consts::SQRT_2;
        }
        (spatial_count > 0).then_some(Self {
            channel_count: if is_extended_range { 1 } else { 1 << width },
            space_time_stream_count: Some(stream_count),
            spatial_stream_count: Some(spatial_count),
            modulation: Some(*MODULATIONS.get(read_field(bits, 3..7))?),
            layout: (!is_extended_range || width == 0).then_some(layout),
            ..header
        })
    }
}

/// The integer in `bits[range]`, whose least significant bit is first.
fn read_field(bits: &[u8], range: Range<usize>) -> usize {
    bits[range].iter().rev().fold(0, |value, &bit| 2 * value + usize::from(bit))
}

/// Whether the first `crc_length` bits of the CRC follow the message, and then a zero tail.
fn has_valid_crc(bits: &[u8], message_length: usize, crc_length: usize) -> bool {
    let (message, rest) = bits.split_at(message_length);
    let (crc, tail) = rest.split_at(crc_length);
    let received = crc.iter().fold(0, |value, &bit| 2 * value + u32::from(bit));
    Crc::WIFI_SIG.compute(message) >> (8 - crc_length) == received && !tail.contains(&1)
}
