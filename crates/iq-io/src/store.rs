//! The layout of the samples in one file, and reads from it.

use std::io;
use std::ops::Range;

use mimo_core::C32;

use crate::blob::Blob;
use crate::{Datatype, ErrorKind, kernel, limits};

/// The frames × antennas × samples of one file.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub blob: Blob,
    pub datatype: Datatype,
    pub order: Order,
    pub frames: u64,
    pub antennas: usize,
    /// On each antenna of each frame.
    pub samples: u64,
    /// In ascending order, the first at offset 0.
    extents: Vec<Extent>,
    /// Bytes of samples at the start that are not part of the recording.
    skipped_bytes: u64,
}

/// How a frame's samples follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// Every antenna's first sample, then every antenna's second.
    Interleaved,
    /// All of the first antenna, then all of the second.
    Planar,
    /// All of one antenna's I, then all of its Q, each stored as a real sample.
    Split,
}

/// Sample bytes that are contiguous in the file.
#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    /// The number of sample bytes in the earlier extents.
    logical_offset: u64,
    file_offset: u64,
}

/// Samples converted at a time: few enough to stay in the cache, and at least `limits::MAX_ANTENNAS`.
const BLOCK_SAMPLES: usize = 8192;

impl Store {
    /// The whole samples of `blob`, as one frame.
    pub fn interleaved(blob: Blob, datatype: Datatype, antennas: u64) -> Result<Self, ErrorKind> {
        Self::check_antenna_count(antennas)?;
        Ok(Self {
            samples: blob.len() / (antennas * datatype.bytes() as u64),
            blob,
            datatype,
            order: Order::Interleaved,
            frames: 1,
            antennas: antennas as usize,
            extents: vec![Extent::default()],
            skipped_bytes: 0,
        })
    }

    /// Returns `antennas` if a recording may have that many.
    pub fn check_antenna_count(antennas: u64) -> Result<usize, ErrorKind> {
        if antennas == 0 {
            return Err(ErrorKind::Unsupported(
                "a recording needs at least one channel, got 0".into(),
            ));
        }
        ErrorKind::check_limit(antennas, limits::MAX_ANTENNAS, "channels")?;
        Ok(antennas as usize)
    }

    /// Takes the samples from the concatenation of one or more `ranges` of the blob. Returns the
    /// warning of [`check_partial_sample`](Self::check_partial_sample).
    pub fn set_byte_ranges(&mut self, ranges: &[Range<u64>]) -> Option<String> {
        let mut total_bytes = 0;
        self.extents.clear();
        for range in ranges {
            self.extents.push(Extent { logical_offset: total_bytes, file_offset: range.start });
            total_bytes += range.end - range.start;
        }
        self.samples = total_bytes / self.step_bytes();
        self.check_partial_sample(total_bytes)
    }

    /// Removes the first `count` samples of a single interleaved frame.
    pub fn skip_samples(&mut self, count: u64) {
        self.skipped_bytes += count * self.step_bytes();
        self.samples -= count;
    }

    /// Takes each two real channels as the I and Q of one antenna.
    pub fn pair_channels(&mut self) {
        self.antennas /= 2;
        if self.order == Order::Interleaved {
            self.datatype.complex = true;
        } else {
            self.order = Order::Split;
        }
    }

    /// The size of all its samples.
    pub fn total_bytes(&self) -> u64 {
        self.frames * self.samples * self.step_bytes()
    }

    pub fn is_real(&self) -> bool {
        !self.datatype.complex && self.order != Order::Split
    }

    /// Whether the bytes follow time, as a SigMF file's do.
    pub fn is_in_time_order(&self) -> bool {
        self.order == Order::Interleaved || (self.order == Order::Planar && self.antennas == 1)
    }

    /// The size of one sample of every antenna.
    pub fn step_bytes(&self) -> u64 {
        (self.antennas * self.datatype.bytes()) as u64
    }

    /// A warning if `byte_count` is not a whole number of samples.
    pub fn check_partial_sample(&self, byte_count: u64) -> Option<String> {
        let excess = byte_count % self.step_bytes();
        (excess > 0).then(|| {
            format!("the file is cut off inside a sample: its last {excess} byte(s) were left out")
        })
    }

    /// Fills `rows`, one antenna after another, with the samples from `start` on.
    pub fn read(&self, frame: u64, start: u64, rows: &mut [C32]) -> io::Result<()> {
        let (antennas, count) = (self.antennas as u64, rows.len() / self.antennas);
        let first = frame * antennas * self.samples;
        let mut bytes = Vec::new();
        if self.order == Order::Split {
            let mut quadrature = vec![C32::ZERO; count];
            self.read_elements(2 * first + start, rows, &mut bytes)?;
            self.read_elements(2 * first + self.samples + start, &mut quadrature, &mut bytes)?;
            rows.iter_mut().zip(quadrature).for_each(|(sample, q)| sample.im = q.re);
            return Ok(());
        }
        if antennas == 1 || (self.order == Order::Planar && count as u64 == self.samples) {
            return self.read_elements(first + start, rows, &mut bytes);
        }
        if self.order == Order::Planar {
            return (0..).zip(rows.chunks_mut(count.max(1))).try_for_each(|(antenna, row)| {
                self.read_elements(first + antenna * self.samples + start, row, &mut bytes)
            });
        }
        let steps = BLOCK_SAMPLES / self.antennas;
        let mut interleaved = vec![C32::ZERO; steps.min(count) * self.antennas];
        for offset in (0..count).step_by(steps) {
            let interleaved = &mut interleaved[..steps.min(count - offset) * self.antennas];
            self.read_elements(
                first + (start + offset as u64) * antennas,
                interleaved,
                &mut bytes,
            )?;
            for (antenna, row) in rows.chunks_mut(count).enumerate() {
                for (sample, step) in
                    row[offset..].iter_mut().zip(interleaved.chunks_exact(self.antennas))
                {
                    *sample = step[antenna];
                }
            }
        }
        Ok(())
    }

    fn read_elements(&self, first: u64, out: &mut [C32], bytes: &mut Vec<u8>) -> io::Result<()> {
        let sample_bytes = self.datatype.bytes() as u64;
        if self.datatype.is_native() {
            return self.read_bytes(first * sample_bytes, bytemuck::cast_slice_mut(out));
        }
        for (element, block) in (first..).step_by(BLOCK_SAMPLES).zip(out.chunks_mut(BLOCK_SAMPLES))
        {
            let count = block.len();
            bytes.resize(count * self.datatype.bytes(), 0);
            self.read_bytes(element * sample_bytes, bytes)?;
            if self.datatype.complex {
                kernel::decode(self.datatype, bytes, bytemuck::cast_slice_mut(block));
            } else {
                let mut reals = [0.0; BLOCK_SAMPLES];
                kernel::decode(self.datatype, bytes, &mut reals[..count]);
                block.iter_mut().zip(&reals).for_each(|(sample, &re)| *sample = C32::new(re, 0.0));
            }
        }
        Ok(())
    }

    /// Fills `out` with stored bytes, from `offset` in the concatenated samples.
    pub fn read_bytes(&self, offset: u64, mut out: &mut [u8]) -> io::Result<()> {
        let mut offset = offset + self.skipped_bytes;
        while !out.is_empty() {
            let next = self.extents.partition_point(|extent| extent.logical_offset <= offset);
            let extent = self.extents[next - 1];
            let end = self.extents.get(next).map_or(u64::MAX, |next| next.logical_offset);
            let (head, tail) = out.split_at_mut((end - offset).min(out.len() as u64) as usize);
            self.blob.read_at(extent.file_offset + (offset - extent.logical_offset), head)?;
            offset += head.len() as u64;
            out = tail;
        }
        Ok(())
    }
}
