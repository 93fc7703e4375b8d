//! Captures of Wi-Fi packets.

mod packet;
mod symbol;

use std::ops::Range;

use mimo_core::{C32, Frame, Stream, from_db};

pub use self::packet::WifiPacket;
use self::symbol::sample_stream;
use crate::error::{Error, check_parameter};

/// The powers of the channel's taps, which are 50 ns apart.
const TAP_POWERS: [f32; 3] = [0.7, 0.22, 0.08];

/// A receiver of packets, each of which has a Rayleigh channel of its own.
#[derive(Clone, Copy, Debug)]
pub struct WifiLink {
    /// The receive antennas.
    pub antenna_count: usize,
    /// Samples per 50 ns of the transmitter's clock.
    pub oversampling: f64,
    /// In cycles per sample.
    pub carrier: f64,
    /// Per subcarrier and stream.
    pub snr_db: f64,
    /// The samples before, between and after the packets.
    pub gap_length: usize,
}

/// A packet of a capture.
#[derive(Clone, Debug)]
pub struct SentPacket {
    /// Its format.
    pub packet: WifiPacket,
    /// Its samples.
    pub span: Range<usize>,
    /// The data symbols of each spatial stream.
    pub data: Vec<Vec<C32>>,
}

impl WifiLink {
    /// The capture of `packets`, which are sent in turn.
    ///
    /// # Errors
    /// If a field of the link or of a packet is out of range.
    pub fn simulate(
        &self,
        packets: &[WifiPacket],
        random: &mut Stream,
    ) -> Result<(Frame, Vec<SentPacket>), Error> {
        let Self { antenna_count: count, oversampling, carrier, snr_db, gap_length } = *self;
        check_parameter((1..=16).contains(&count), "antenna_count", "be 1 to 16", &count)?;
        let is_rate = (0.5..=256.0).contains(&oversampling);
        check_parameter(is_rate, "oversampling", "be 0.5 to 256", &oversampling)?;
        check_parameter(gap_length <= 1 << 24, "gap_length", "be at most 2^24", &gap_length)?;
        let (mut rows, mut sent) = (vec![vec![C32::ZERO; gap_length]; count], Vec::new());
        for &packet in packets {
            packet.validate()?;
            let ((symbols, data), start) = (packet.modulate(random), rows[0].len());
            for stream in 0..packet.stream_count {
                let samples = sample_stream(&symbols, stream, oversampling, carrier);
                for row in &mut rows {
                    row.resize(start + samples.len() + gap_length, C32::ZERO);
                    for (index, power) in TAP_POWERS.into_iter().enumerate() {
                        let mut tap = [C32::ZERO];
                        random.fill_gaussian(power, &mut tap);
                        let delayed = &mut row[start + (index as f64 * oversampling) as usize..];
                        delayed.iter_mut().zip(&samples).for_each(|(y, x)| *y += tap[0] * x);
                    }
                }
            }
            sent.push(SentPacket { packet, span: start..rows[0].len() - gap_length, data });
        }
        let mut frame = Frame::zeros(count, rows[0].len());
        random.fill_gaussian((oversampling / from_db(snr_db)) as f32, frame.as_mut_slice());
        frame.as_mut_slice().iter_mut().zip(rows.iter().flatten()).for_each(|(z, x)| *z += x);
        Ok((frame, sent))
    }
}
