//! Wi-Fi packets in continuous time. Payloads, and the signs that the receiver does not look up, are
//! random. Times are in samples at 20 MS/s.

use mimo_core::Modulation::{self, Bpsk, Qam16, Qam64, Qam256, Qam1024, Qpsk};
use mimo_core::{C32, Stream};
use ofdm_sync::Standard::{self, WifiHe, WifiHt, WifiLegacy, WifiVht};
use ofdm_sync::coding::{ConvolutionalCode, Crc};

use super::symbol::Symbol;
use crate::error::{Error, check_parameter};

const LONG_TRAINING: [i8; 57] = [
    1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1, 1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1, 1, 1, 1, 0,
    1, -1, -1, 1, 1, -1, 1, -1, 1, -1, -1, -1, -1, -1, 1, 1, -1, -1, 1, -1, 1, -1, 1, 1, 1, 1, -1,
    -1,
];
const SHORT_TRAINING: [i8; 13] = [1, -1, 1, -1, -1, 1, 0, -1, -1, 1, 1, 1, 1];
const MAPPING: [[f32; 4]; 4] =
    [[1., -1., 1., 1.], [1., 1., -1., 1.], [1., 1., 1., -1.], [-1., 1., 1., 1.]];
const MODULATIONS: [Modulation; 12] =
    [Bpsk, Qpsk, Qpsk, Qam16, Qam16, Qam64, Qam64, Qam64, Qam256, Qam256, Qam1024, Qam1024];

/// The format of one packet.
#[derive(Clone, Copy, Debug)]
pub struct WifiPacket {
    /// One of the four of Wi-Fi.
    pub standard: Standard,
    /// A non-HT packet takes MCS 0, 1, 3 and 5 for 6, 12, 24 and 48 Mb/s.
    pub mcs: usize,
    /// Space-time streams: 1 to 4, 7 or 8.
    pub stream_count: usize,
    /// Whether each pair of streams is an Alamouti code.
    pub has_stbc: bool,
    /// The width, in channels of 20 MHz.
    pub channel_count: usize,
    /// The short-GI bit of HT and VHT, or the GI+LTF field of HE.
    pub guard_code: usize,
    /// Greenfield for HT, extended range for HE.
    pub is_variant: bool,
    /// The data symbols; 0 gives a sounding packet.
    pub symbol_count: usize,
}

impl WifiPacket {
    /// A short packet of 20 MHz, with the long guard interval and no STBC.
    pub fn new(standard: Standard, mcs: usize, stream_count: usize) -> Self {
        let symbol_count = if standard == WifiHe { 4 } else { 12 };
        Self {
            standard,
            mcs,
            stream_count,
            has_stbc: false,
            channel_count: 1,
            guard_code: 0,
            is_variant: false,
            symbol_count,
        }
    }

    /// The modulation of its data.
    pub fn modulation(&self) -> Modulation {
        MODULATIONS[self.mcs.min(MODULATIONS.len() - 1)]
    }

    fn count_spatial_streams(&self) -> usize {
        self.stream_count >> usize::from(self.has_stbc)
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let Self { standard, mcs, stream_count, has_stbc, channel_count, guard_code, .. } = *self;
        // The largest MCS, stream count, channel count, guard code and symbol count.
        let limits = match standard {
            WifiLegacy => [5, 1, 1, 0, 170],
            WifiHt => [7, 4, 2, 1, 1200],
            WifiVht => [11, 8, 8, 1, 1200],
            WifiHe => [11, 8, 4, 3, 300],
            _ => return check_parameter(false, "standard", "be one of Wi-Fi", &standard),
        };
        let is_supported = [
            ("mcs", mcs, standard != WifiLegacy || ![2, 4].contains(&mcs)),
            ("stream_count", stream_count, ![0, 5, 6].contains(&stream_count)),
            ("channel_count", channel_count, channel_count.is_power_of_two()),
            ("guard_code", guard_code, true),
            ("symbol_count", self.symbol_count, standard != WifiLegacy || self.symbol_count > 1),
        ];
        for ((name, value, is_supported), limit) in is_supported.into_iter().zip(limits) {
            let requirement = "have a value that is simulated for `standard`";
            check_parameter(is_supported && value <= limit, name, requirement, &value)?;
        }
        let are_even = stream_count % 2 == 0 && self.symbol_count.is_multiple_of(2);
        let requirement = "be false unless `stream_count` and `symbol_count` are even";
        check_parameter(are_even || !has_stbc, "has_stbc", requirement, &has_stbc)
    }

    /// The symbols of a valid packet, and the data of each spatial stream.
    pub(super) fn modulate(&self, random: &mut Stream) -> (Vec<Symbol>, Vec<Vec<C32>>) {
        let (mut body, data) = self.build_training_and_data(random);
        let short_training =
            |k: i32| if k % 4 == 0 { SHORT_TRAINING[(k / 4 + 6) as usize] } else { 0 };
        let short_training = |k| C32::new(1.0, 1.0) * f32::from(short_training(k)) * 1.472;
        let mut symbols = vec![
            self.duplicate(32, 160, 24, short_training),
            self.duplicate(32, 160, 26, |k| f32::from(LONG_TRAINING[(k + 28) as usize]).into()),
        ];
        let is_greenfield = self.is_variant && self.standard == WifiHt;
        let mut fields = self.build_signal_a();
        if is_greenfield {
            symbols[1] = Symbol { guard: 32, length: 160, ..body.remove(0) };
        } else if self.standard != WifiLegacy {
            body.insert(0, self.duplicate(16, 80, 24, short_training));
        }
        let duration = fields.len() * 80 + body.iter().map(|symbol| symbol.length).sum::<usize>();
        let (rate, byte_count) = match (self.standard, self.mcs) {
            (WifiLegacy, 1) => (0b1010, 6 * self.symbol_count - 3),
            (WifiLegacy, 3) => (0b1001, 12 * self.symbol_count - 3),
            (WifiLegacy, 5) => (0b1000, 24 * self.symbol_count - 3),
            (WifiHe, _) => (0b1011, 3 * duration.div_ceil(80) - 2 + usize::from(self.is_variant)),
            _ => (0b1011, 3 * duration.div_ceil(80) - 3),
        };
        let parity = (rate | byte_count << 5).count_ones() as usize % 2;
        let mut legacy =
            interleave(&pack_fields(24, &[(0, rate), (5, byte_count), (17, parity)]), 16);
        if self.standard == WifiHe {
            legacy = [&[-C32::ONE; 2], &legacy[..], &[-C32::ONE, C32::ONE]].concat();
            fields.insert(0, legacy.clone());
        }
        if !is_greenfield {
            fields.insert(0, legacy);
        }
        for (index, values) in fields.iter().enumerate() {
            let edge = values.len() as i32 / 2 + 2;
            let polarity = if index >= 4 { -1.0 } else { 1.0 };
            let mut symbol = self.duplicate(16, 80, edge, |k| match k {
                0 => C32::ZERO,
                -21 | -7 | 7 => polarity.into(),
                21 => (-polarity).into(),
                _ => values[(k + edge) as usize - [-21, -7, 0, 7, 21].partition_point(|&p| p < k)],
            });
            if is_greenfield {
                symbol.is_legacy = false;
                symbol.tones.iter_mut().skip(3).flatten().for_each(|tone| tone.1 *= -1.0);
            }
            symbols.push(symbol);
        }
        symbols.extend(body);
        (symbols, data)
    }

    /// A legacy symbol on every 20 MHz channel and stream.
    fn duplicate(
        &self,
        guard: usize,
        length: usize,
        edge: i32,
        value: impl Fn(i32) -> C32,
    ) -> Symbol {
        let count = self.channel_count as i32;
        let centres = (0..count).map(|channel| 32 * (2 * channel + 1 - count));
        let tones = centres.flat_map(|centre| (-edge..=edge).map(move |k| (centre, k)));
        let tones = tones.map(|(centre, k)| (centre + k, value(k))).collect();
        Symbol {
            guard,
            length,
            fft_size: 64,
            is_legacy: true,
            tones: vec![tones; self.stream_count],
        }
    }

    /// The data subcarriers of each symbol of HT-SIG, VHT-SIG-A or HE-SIG-A.
    fn build_signal_a(&self) -> Vec<Vec<C32>> {
        let Self { mcs, guard_code, .. } = *self;
        let (width, stbc) = (self.channel_count.ilog2() as usize, usize::from(self.has_stbc));
        let (streams, spatial) = (self.stream_count - 1, self.count_spatial_streams());
        let (mut bits, rotations) = match self.standard {
            WifiHt => {
                let bits_per_symbol = [26, 54][width] * spatial * [1, 2, 3, 4, 6, 8, 9, 10][mcs];
                let byte_count = (self.symbol_count * bits_per_symbol).saturating_sub(22) / 8;
                let (mcs, stbc) = (mcs + 8 * (spatial - 1), stbc * spatial);
                let fields = [(0, mcs), (7, width), (8, byte_count), (28, stbc), (31, guard_code)];
                (pack_fields(34, &fields), [C32::I; 2])
            }
            WifiVht => {
                let guard = guard_code * (1 + 2 * usize::from(self.symbol_count % 10 == 9));
                let fields = [(0, width), (3, stbc), (10, streams), (24, guard), (28, mcs)];
                (pack_fields(34, &fields), [C32::ONE, C32::I])
            }
            WifiHe => {
                let fields =
                    [(0, 1), (3, mcs), (19, width), (21, guard_code), (23, streams), (35, stbc)];
                (pack_fields(42, &fields), [C32::ONE; 2])
            }
            _ => return Vec::new(),
        };
        let (crc, is_he) = (Crc::WIFI_SIG.compute(&bits), self.standard == WifiHe);
        bits.extend((if is_he { 4 } else { 0 }..8).rev().map(|shift| (crc >> shift) as u8 & 1));
        bits.extend([0; 6]);
        let values = interleave(&bits, if is_he { 13 } else { 16 });
        let rotate = |values: &[C32], rotation: C32| values.iter().map(|z| z * rotation).collect();
        let (first, second) = values.split_at(bits.len());
        let mut symbols = vec![rotate(first, rotations[0]), rotate(second, rotations[1])];
        if is_he && self.is_variant {
            symbols.insert(1, rotate(first, C32::I));
            symbols.push(second.to_vec());
        }
        symbols
    }

    fn build_training_and_data(&self, random: &mut Stream) -> (Vec<Symbol>, Vec<Vec<C32>>) {
        let (first, last, pilots): (i32, i32, &[i32]) = match (self.standard, self.channel_count) {
            (WifiLegacy, _) => (1, 26, &[7, 21]),
            (WifiHe, 1) => (2, 122, &[22, 48, 90, 116]),
            (WifiHe, 2) => (3, 244, &[10, 36, 78, 104, 144, 170, 212, 238]),
            (WifiHe, _) => (3, 500, &[24, 92, 158, 226, 266, 334, 400, 468]),
            (_, 1) => (1, 28, &[7, 21]),
            (_, 2) => (2, 58, &[11, 25, 53]),
            _ => (2, 122, &[11, 39, 75, 103]),
        };
        // A VHT packet of 160 MHz is two segments of 80 MHz.
        let centre = if self.channel_count == 8 { 128 } else { 0 };
        let distance = |k: i32| (k.abs() - centre).abs();
        let active: Vec<i32> = (-last - centre..=last + centre)
            .filter(|&k| (first..=last).contains(&distance(k)))
            .collect();
        let is_pilot = |k: i32| pilots.contains(&distance(k));
        let (fft_size, decimation, guard) = match self.standard {
            WifiHe => [(256, 4, 16), (256, 2, 16), (256, 2, 32), (256, 1, 64)][self.guard_code],
            _ => (64, 1, 16 >> self.guard_code),
        };
        let build_symbol =
            |guard, length, gain: f32, value: &mut dyn FnMut(usize, usize) -> C32| {
                let mut list = |stream| {
                    (0..active.len()).map(|i| (active[i], value(stream, i) * gain)).collect()
                };
                let tones = (0..self.stream_count).map(&mut list).collect();
                Symbol {
                    guard,
                    length: guard + length,
                    fft_size,
                    is_legacy: self.standard == WifiLegacy,
                    tones,
                }
            };
        let mut draw = |modulation: Modulation| {
            let mut values = vec![C32::ZERO; active.len()];
            random.fill_symbols(modulation.constellation().points(), &mut values);
            values
        };
        let mut signs = draw(Bpsk);
        for (sign, k) in signs.iter_mut().zip(&active).filter(|_| fft_size == 64) {
            let offset = (k + 32 * self.channel_count as i32).rem_euclid(64) - 4;
            let value = LONG_TRAINING.get(offset as usize).filter(|&&value| value != 0);
            *sign = value.map_or(*sign, |&value| f32::from(value).into());
        }
        let boost = if self.standard == WifiHe && self.is_variant { 2.0 } else { 1.0 };
        let training_count =
            if self.standard == WifiLegacy { 0 } else { self.stream_count.next_power_of_two() };
        let mut symbols: Vec<Symbol> = (0..training_count)
            .map(|n| {
                let gain = (boost * decimation as f32).sqrt();
                build_symbol(guard.max(16), fft_size / decimation, gain, &mut |stream, i| {
                    let row =
                        if is_pilot(active[i]) && self.standard != WifiHt { 0 } else { stream };
                    let sign = if row >= 4 && n >= 4 { -signs[i] } else { signs[i] };
                    sign * MAPPING[row % 4][n % 4] * f32::from(active[i] % decimation as i32 == 0)
                })
            })
            .collect();
        if self.standard == WifiVht {
            symbols.push(build_symbol(16, 64, 1.0, &mut |_, i| signs[i]));
        }

        let mut values: Vec<Vec<Vec<C32>>> = (0..self.count_spatial_streams())
            .map(|_| (0..self.symbol_count).map(|_| draw(self.modulation())).collect())
            .collect();
        let data_indices = || (0..active.len()).filter(|&i| !is_pilot(active[i]));
        if (self.standard, self.mcs) == (WifiLegacy, 0) {
            let bits: Vec<u8> = (values[0].iter().flat_map(|row| &row[..24]))
                .map(|z| u8::from(z.re > 0.0))
                .collect();
            for (row, coded) in values[0].iter_mut().zip(interleave(&bits, 16).chunks(48)) {
                data_indices().zip(coded).for_each(|(i, &value)| row[i] = value);
            }
        }
        for n in 0..self.symbol_count {
            let pilot_signs = [(); 4].map(|()| draw(Bpsk));
            symbols.push(build_symbol(guard, fft_size, 1.0, &mut |stream, i| match (
                self.has_stbc,
                stream % 2,
            ) {
                _ if is_pilot(active[i]) => {
                    pilot_signs[if self.standard == WifiHt { stream } else { 0 }][i]
                }
                (false, _) => values[stream][n][i],
                (true, 0) => values[stream / 2][n][i],
                (true, _) => values[stream / 2][n ^ 1][i].conj() * [-1.0, 1.0][n % 2],
            }));
        }
        let list_data = |rows: &Vec<Vec<C32>>| {
            rows.iter().flat_map(|row| data_indices().map(|i| row[i])).collect()
        };
        (symbols, values.iter().map(list_data).collect())
    }
}

/// `bit_count` bits with each `(position, value)`, least significant bit first.
fn pack_fields(bit_count: usize, fields: &[(usize, usize)]) -> Vec<u8> {
    let word = fields.iter().fold(0, |word, &(position, value)| word | (value as u64) << position);
    (0..bit_count).map(|position| (word >> position) as u8 & 1).collect()
}

/// Encodes `bits`, and interleaves the BPSK of each symbol: 16 columns of 3, or 13 of 4.
fn interleave(bits: &[u8], column_count: usize) -> Vec<C32> {
    let row_count = if column_count == 16 { 3 } else { 4 };
    let codeword = ConvolutionalCode::WIFI.encode(bits);
    let blocks = codeword.as_flattened().chunks(row_count * column_count);
    let permuted = blocks.flat_map(|block| {
        (0..block.len()).map(move |i| block[column_count * (i % row_count) + i / row_count])
    });
    permuted.map(|bit| C32::from(2.0 * f32::from(bit) - 1.0)).collect()
}
