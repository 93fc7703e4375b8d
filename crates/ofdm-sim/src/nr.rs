//! An NR downlink after 38.211: one SS/PBCH block, then a shared channel with one layer per antenna.

use std::ops::Range;

use mimo_core::{C32, Modulation, Stream};

use crate::error::{Error, check_parameter};
use crate::sequences::{
    MAX_FFT_SIZE, append_symbol, compute_phasor, draw_symbols, generate_gold_bits,
    get_m_sequence_value, map_qpsk,
};

/// A cell, and how much of it is sent.
#[derive(Clone, Debug)]
pub struct NrCell {
    /// The physical cell identity, below 1008.
    pub id: usize,
    /// μ: 0 for 15 kHz, 1 for 30 kHz.
    pub numerology: usize,
    /// The sample rate over the subcarrier spacing: a multiple of 128.
    pub fft_size: usize,
    /// The subcarrier of point A, counted from zero frequency.
    pub point_a: isize,
    /// The block's lowest subcarrier, counted from point A.
    pub ssb_subcarrier: usize,
    /// The block's ī_SSB, and its first symbol in the frame.
    pub ssb_position: (usize, usize),
    /// The resource blocks of the shared channel, in the slots after the block's.
    pub blocks: Range<usize>,
    /// The DM-RS port of each layer, less 1000. With none, the cell is idle.
    pub ports: Vec<usize>,
    /// The symbols of a slot that hold DM-RS.
    pub pilot_symbols: Vec<usize>,
    /// n_SCID.
    pub scrambling_bit: usize,
    /// The modulation of the shared channel.
    pub modulation: Modulation,
    /// The duration in slots, with the block's.
    pub slot_count: usize,
}

impl Default for NrCell {
    fn default() -> Self {
        Self {
            id: 640,
            numerology: 1,
            fft_size: 512,
            point_a: -200,
            ssb_subcarrier: 37,
            ssb_position: (0, 2),
            blocks: 4..30,
            ports: vec![0],
            pilot_symbols: vec![2, 11],
            scrambling_bit: 0,
            modulation: Modulation::Qam64,
            slot_count: 4,
        }
    }
}

/// f₀ of the phase compensation, in hertz.
const RADIO_FREQUENCY: f64 = 3_512_345e3;

impl NrCell {
    /// In hertz.
    pub fn sample_rate(&self) -> f64 {
        15e3 * self.fft_size as f64 * (self.numerology as f64).exp2()
    }

    fn validate(&self) -> Result<(), Error> {
        let Self { id, numerology, fft_size, point_a, ssb_subcarrier, ssb_position, .. } = self;
        let Self { blocks, ports, scrambling_bit, slot_count, .. } = self;
        check_parameter(*id < 1008, "id", "be below 1008", id)?;
        check_parameter(*numerology < 2, "numerology", "be 0 or 1", numerology)?;
        let is_size = (256..=MAX_FFT_SIZE).contains(fft_size) && fft_size % 128 == 0;
        check_parameter(is_size, "fft_size", "be a multiple of 128 from 256 to 16384", fft_size)?;
        let is_near = point_a.unsigned_abs() <= MAX_FFT_SIZE;
        check_parameter(is_near, "point_a", "be within 16384 of 0", point_a)?;
        let is_inside = *ssb_subcarrier < 275 * 12;
        check_parameter(is_inside, "ssb_subcarrier", "be below 3300", ssb_subcarrier)?;
        let is_position = ssb_position.0 < 8 && ssb_position.1 < 140 << numerology;
        let requirement = "have an index below 8 and a symbol of the frame";
        check_parameter(is_position, "ssb_position", requirement, ssb_position)?;
        let fits = blocks.start <= blocks.end && blocks.end <= 275;
        check_parameter(fits, "blocks", "be a range within 0..275", blocks)?;
        let are_ports = ports.len() <= 8 && ports.iter().all(|&port| port < 8);
        check_parameter(are_ports, "ports", "be at most 8 values below 8", ports)?;
        check_parameter(*scrambling_bit < 2, "scrambling_bit", "be 0 or 1", scrambling_bit)?;
        check_parameter(*slot_count <= 1024, "slot_count", "be at most 1024", slot_count)
    }

    /// Each antenna's samples, from the start of the block's slot.
    ///
    /// # Errors
    /// If a field is out of range.
    pub fn transmit(&self, stream: &mut Stream) -> Result<Vec<Vec<C32>>, Error> {
        self.validate()?;
        let (mut antennas, first_slot) =
            (vec![Vec::new(); self.ports.len().max(1)], self.ssb_position.1 / 14);
        for symbol in 14 * first_slot..14 * (first_slot + self.slot_count) {
            let is_long = symbol % (7 << self.numerology) == 0;
            let prefix =
                (144 + (usize::from(is_long) << (4 + self.numerology))) * self.fft_size / 2048;
            let time = (antennas[0].len() + prefix) as f64 / self.sample_rate();
            let compensation = compute_phasor(-(RADIO_FREQUENCY * time).fract());
            for (antenna, samples) in antennas.iter_mut().enumerate() {
                let elements =
                    match (symbol.checked_sub(self.ssb_position.1), self.ports.get(antenna)) {
                        (Some(l @ 0..4), _) if antenna == 0 => self.map_block(l, stream),
                        (_, Some(&port)) if symbol / 14 > first_slot => {
                            self.map_shared_channel(symbol % (140 << self.numerology), port, stream)
                        }
                        _ => Vec::new(),
                    };
                let elements = elements
                    .into_iter()
                    .map(|(k, z)| (self.point_a + k as isize, z * compensation));
                append_symbol(samples, elements, self.fft_size, prefix);
            }
        }
        Ok(antennas)
    }

    /// Symbol `l` of the block, by subcarrier from point A. The PBCH's data is random.
    fn map_block(&self, l: usize, stream: &mut Stream) -> Vec<(usize, C32)> {
        let (group, sector, index) = (self.id / 3, self.id % 3, self.ssb_position.0);
        let seed = 2048 * (index + 1) * (self.id / 4 + 1) + 64 * (index + 1) + self.id % 4;
        let mut pilots =
            map_qpsk(&generate_gold_bits(seed as u64, 288)).into_iter().skip([0, 0, 60, 84][l]);
        let data = draw_symbols(Modulation::Qpsk, 240, stream);
        let get_sss_factor =
            |tap: usize, n: usize| get_m_sequence_value(&[1, 0, 0, 0, 0, 0, 0], &[tap, 0], n % 127);
        let get_value = |k: usize| match (l, k) {
            (0, 56..183) => {
                get_m_sequence_value(&[0, 1, 1, 0, 1, 1, 1], &[4, 0], (k - 56 + 43 * sector) % 127)
                    .into()
            }
            (2, 56..183) => (get_sss_factor(4, k - 56 + 15 * (group / 112) + 5 * sector)
                * get_sss_factor(1, k - 56 + group % 112))
            .into(),
            (0, _) | (2, 48..192) => C32::ZERO,
            _ if k % 4 == self.id % 4 => pilots.next().unwrap_or_default(),
            _ => data[k],
        };
        (self.ssb_subcarrier..).zip((0..240).map(get_value)).collect()
    }

    /// The frame's `symbol` on `port`. Both CDM groups are free of data, and pilots 3 dB above it.
    fn map_shared_channel(
        &self,
        symbol: usize,
        port: usize,
        stream: &mut Stream,
    ) -> Vec<(usize, C32)> {
        let (subcarriers, l) = (12 * self.blocks.start..12 * self.blocks.end, symbol % 14);
        if l < 2 {
            return Vec::new();
        }
        if !self.pilot_symbols.contains(&l) {
            return subcarriers
                .clone()
                .zip(draw_symbols(self.modulation, subcarriers.len(), stream))
                .collect();
        }
        let seed = (((symbol as u64 + 1) * (2 * self.id as u64 + 1)) << 17)
            + (2 * self.id + self.scrambling_bit) as u64;
        let sequence = map_qpsk(&generate_gold_bits(seed % (1 << 31), subcarriers.end));
        let get_pilot = |k: usize| {
            let sign_changes = port % 2 * (k / 2) + port / 4 * l;
            (k, sequence[k / 2] * 2f32.sqrt() * [1.0, -1.0][sign_changes % 2])
        };
        subcarriers.filter(|k| k % 2 == port % 4 / 2).map(get_pilot).collect()
    }
}
