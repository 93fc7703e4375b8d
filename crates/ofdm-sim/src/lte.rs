//! An LTE downlink after 36.211 and 36.212.

use mimo_core::{C32, Modulation, Stream};
use ofdm_sync::coding::{ConvolutionalCode, Crc};

use crate::error::{Error, check_parameter};
use crate::sequences::{
    MAX_FFT_SIZE, append_symbol, compute_phasor, draw_symbols, generate_gold_bits,
    get_m_sequence_value, map_qpsk,
};

/// The channel bandwidths in resource blocks, in the order of the MIB's field.
const BANDWIDTHS: [usize; 6] = [6, 15, 25, 50, 75, 100];

/// How the shared channel's layers are mapped to ports.
#[derive(Clone, Copy, Debug)]
pub enum Precoding {
    /// The only port, or transmit diversity.
    Diversity,
    /// Large-delay cyclic delay diversity of two layers on two ports.
    CyclicDelay,
    /// For each layer, the weight of each port.
    Matrix(&'static [&'static [C32]]),
}

impl Precoding {
    fn count_layers(self) -> usize {
        match self {
            Self::Diversity => 1,
            Self::CyclicDelay => 2,
            Self::Matrix(layers) => layers.len(),
        }
    }
}

/// A cell, and how much of it is sent.
#[derive(Clone, Debug)]
pub struct LteCell {
    /// The physical cell identity, below 504.
    pub id: usize,
    /// The bandwidth: 6, 15, 25, 50, 75 or 100 resource blocks.
    pub block_count: usize,
    /// The antenna ports: 1, 2 or 4.
    pub port_count: usize,
    /// Uplink–downlink configuration 1: DSUUDDSUUD.
    pub is_tdd: bool,
    /// Whether the cyclic prefix is the extended one.
    pub is_extended: bool,
    /// Whether the broadcast channel is sent.
    pub has_pbch: bool,
    /// The scheme of the shared channel.
    pub precoding: Precoding,
    /// The modulation of each resource block; `None` leaves it empty.
    pub schedule: fn(usize) -> Option<Modulation>,
    /// The duration, in subframes of 1 ms.
    pub subframe_count: usize,
    /// The sample rate over 15 kHz: a multiple of 128.
    pub fft_size: usize,
}

impl Default for LteCell {
    fn default() -> Self {
        Self {
            id: 301,
            block_count: 6,
            port_count: 2,
            is_tdd: false,
            is_extended: false,
            has_pbch: true,
            precoding: Precoding::Diversity,
            schedule: |_| Some(Modulation::Qam16),
            subframe_count: 10,
            fft_size: 128,
        }
    }
}

/// For each element of a subframe, by symbol and subcarrier, the value on each port once it is set.
type Elements = Vec<Vec<Option<[C32; 4]>>>;

impl LteCell {
    /// In hertz.
    pub fn sample_rate(&self) -> f64 {
        15e3 * self.fft_size as f64
    }

    fn slot_length(&self) -> usize {
        if self.is_extended { 6 } else { 7 }
    }

    fn validate(&self) -> Result<(), Error> {
        let Self { id, block_count, port_count, precoding, subframe_count, fft_size, .. } = self;
        check_parameter(*id < 504, "id", "be below 504", id)?;
        let requirement = "be 6, 15, 25, 50, 75 or 100";
        check_parameter(BANDWIDTHS.contains(block_count), "block_count", requirement, block_count)?;
        check_parameter([1, 2, 4].contains(port_count), "port_count", "be 1, 2 or 4", port_count)?;
        let has_layers = (1..=*port_count).contains(&precoding.count_layers());
        check_parameter(has_layers, "precoding", "have 1 to `port_count` layers", precoding)?;
        let is_short = *subframe_count <= 10_240;
        check_parameter(is_short, "subframe_count", "be at most 10240", subframe_count)?;
        let fits = (12 * block_count + 1..=MAX_FFT_SIZE).contains(fft_size) && fft_size % 128 == 0;
        let requirement = "be a multiple of 128, above the subcarrier count and at most 16384";
        check_parameter(fits, "fft_size", requirement, fft_size)
    }

    /// Each port's samples, from the start of frame 1 of a PBCH period.
    ///
    /// # Errors
    /// If a field is out of range.
    pub fn transmit(&self, stream: &mut Stream) -> Result<Vec<Vec<C32>>, Error> {
        self.validate()?;
        let (mut ports, half) = (vec![Vec::new(); self.port_count], 6 * self.block_count as isize);
        for index in 0..self.subframe_count {
            let mut elements = vec![vec![None; 12 * self.block_count]; 2 * self.slot_length()];
            self.map_pilots(&mut elements, index % 10);
            self.map_synchronisation(&mut elements, index % 10);
            if index % 10 == 0 && self.has_pbch {
                self.map_broadcast(&mut elements, (index / 10 + 1) % 4);
            }
            self.map_data(&mut elements, stream);
            let downlink_count = [14, 3, 0, 0, 14][if self.is_tdd { index % 5 } else { 0 }];
            for (symbol, row) in elements.iter().enumerate() {
                let prefix = if self.is_extended {
                    512
                } else if symbol % 7 == 0 {
                    160
                } else {
                    144
                };
                for (port, samples) in ports.iter_mut().enumerate() {
                    let values = (-half..=half).filter(|&k| k != 0).zip(row);
                    let values = values.filter_map(|(k, z)| {
                        Some((k, z.filter(|_| symbol < downlink_count)?[port]))
                    });
                    append_symbol(samples, values, self.fft_size, prefix * self.fft_size / 2048);
                }
            }
        }
        Ok(ports)
    }

    fn map_pilots(&self, elements: &mut Elements, subframe: usize) {
        for (slot, port) in
            (0..2).flat_map(|slot| (0..self.port_count).map(move |port| (slot, port)))
        {
            let pattern = match port {
                0 => vec![(0, 0), (self.slot_length() - 3, 3)],
                1 => vec![(0, 3), (self.slot_length() - 3, 0)],
                _ => vec![(1, 3 * slot + 3 * (port - 2))],
            };
            for (l, v) in pattern {
                let seed = 1024 * (7 * (2 * subframe + slot + 1) + l + 1) * (2 * self.id + 1)
                    + 2 * self.id
                    + usize::from(!self.is_extended);
                let sequence = map_qpsk(&generate_gold_bits(seed as u64, 440));
                for m in 0..2 * self.block_count {
                    let element =
                        &mut elements[slot * self.slot_length() + l][6 * m + (v + self.id) % 6];
                    element.get_or_insert_default()[port] = sequence[m + 110 - self.block_count];
                }
            }
        }
    }

    fn map_synchronisation(&self, elements: &mut Elements, subframe: usize) {
        let (group, sector, length) = (self.id / 3, self.id % 3, self.slot_length());
        let get_pss = |n: usize| {
            let n = if n < 31 { n } else { n + 1 };
            compute_phasor(-(([25, 29, 34][sector] * n * (n + 1)) as f64) / 126.0)
        };
        let q = (group + group / 30 * (group / 30 + 1) / 2) / 30;
        let m = group + q * (q + 1) / 2;
        let mut shifts = [m % 31, (m % 31 + m / 31 + 1) % 31];
        shifts.rotate_left(subframe / 5);
        let get_sss = |k: usize| {
            let get = |taps: &[usize], shift: usize| {
                get_m_sequence_value(&[0, 0, 0, 0, 1], taps, (k / 2 + shift) % 31)
            };
            C32::from(match k % 2 {
                0 => get(&[2, 0], shifts[0]) * get(&[3, 0], sector),
                _ => {
                    get(&[2, 0], shifts[1])
                        * get(&[3, 0], sector + 3)
                        * get(&[4, 2, 1, 0], shifts[0] % 8)
                }
            })
        };
        let signals: Vec<(usize, &dyn Fn(usize) -> C32)> = match (self.is_tdd, subframe % 5) {
            (false, 0) => vec![(length - 2, &get_sss), (length - 1, &get_pss)],
            (true, 0) => vec![(2 * length - 1, &get_sss)],
            (true, 1) => vec![(2, &get_pss)],
            _ => Vec::new(),
        };
        for (symbol, get_value) in signals {
            let row = &mut elements[symbol][6 * self.block_count - 36..][..72];
            row.fill(Some([C32::ZERO; 4]));
            (0..62).for_each(|n| row[5 + n].get_or_insert_default()[0] = get_value(n));
        }
    }

    fn map_broadcast(&self, elements: &mut Elements, frame: usize) {
        let bandwidth = BANDWIDTHS.partition_point(|&count| count < self.block_count);
        let mib = (bandwidth as u32) << 21 | 0b010_1001_1010 << 10;
        let mut bits: Vec<u8> = (0..24).rev().map(|i| (mib >> i & 1) as u8).collect();
        let parity = Crc::LTE_16.compute(&bits) ^ [0, 0xffff, 0x5555][self.port_count / 2];
        bits.extend((0..16).rev().map(|i| (parity >> i & 1) as u8));
        let coded = ConvolutionalCode::LTE.encode(&bits);
        // The column permutation is a bit reversal, odd columns first. 24 dummy bits lead.
        let columns = (0..32u8).map(|j| usize::from((j ^ 16).reverse_bits() >> 3));
        let order: Vec<usize> = columns.flat_map(|c| [c, c + 32]).filter(|&i| i >= 24).collect();
        let buffer = (0..3).flat_map(|output| order.iter().map(move |i| (i - 24, output)));
        let count = if self.is_extended { 1728 } else { 1920 };
        let scrambling = generate_gold_bits(self.id as u64, count);
        let sent: Vec<u8> =
            buffer.cycle().zip(scrambling).map(|((i, output), c)| coded[i][output] ^ c).collect();
        let mut values = self
            .precode(Precoding::Diversity, &map_qpsk(&sent[frame * count / 4..][..count / 4]))
            .into_iter();
        for l in 0..4 {
            let row = &mut elements[self.slot_length() + l][6 * self.block_count - 36..][..72];
            for (k, element) in row.iter_mut().enumerate() {
                match k % 3 == self.id % 3 && (l < 2 || l == 3 && self.is_extended) {
                    true => drop(element.get_or_insert_default()),
                    false => *element = values.next(),
                }
            }
        }
    }

    /// Fills the free elements after a control region of two symbols, 3 dB below the pilots.
    fn map_data(&self, elements: &mut Elements, stream: &mut Stream) {
        let layer_count = self.precoding.count_layers();
        for block in 0..self.block_count {
            let Some(modulation) = (self.schedule)(block) else { continue };
            let rows = elements[2..].iter_mut().flat_map(|row| &mut row[12 * block..][..12]);
            let free: Vec<_> = rows.filter(|element| element.is_none()).collect();
            let symbols = draw_symbols(modulation, layer_count * free.len(), stream);
            for (element, ports) in free.into_iter().zip(self.precode(self.precoding, &symbols)) {
                *element = Some(ports.map(|z| z / 2f32.sqrt()));
            }
        }
    }

    fn precode(&self, precoding: Precoding, symbols: &[C32]) -> Vec<[C32; 4]> {
        let zero = C32::ZERO;
        match precoding {
            Precoding::Diversity if self.port_count == 1 => {
                symbols.iter().map(|&x| [x, zero, zero, zero]).collect()
            }
            Precoding::Diversity => (symbols.chunks(2).enumerate())
                .flat_map(|(pair, x)| {
                    [[x[0], -x[1].conj()], [x[1], x[0].conj()]].map(|values| {
                        let [a, b] = values.map(|z| z / 2f32.sqrt());
                        match (self.port_count, pair % 2) {
                            (2, _) => [a, b, zero, zero],
                            (_, 0) => [a, zero, b, zero],
                            _ => [zero, a, zero, b],
                        }
                    })
                })
                .collect(),
            Precoding::CyclicDelay => (symbols.chunks(2).zip([0.5, -0.5].into_iter().cycle()))
                .map(|(x, delay)| [(x[0] + x[1]) * 0.5, (x[0] - x[1]) * delay, zero, zero])
                .collect(),
            Precoding::Matrix(layers) => (symbols.chunks(layers.len()))
                .map(|x| {
                    let scale = ((layers.len() * self.port_count) as f32).sqrt();
                    std::array::from_fn(|port| {
                        layers
                            .iter()
                            .zip(x)
                            .map(|(w, x)| w.get(port).unwrap_or(&zero) * x / scale)
                            .sum()
                    })
                })
                .collect(),
        }
    }
}
