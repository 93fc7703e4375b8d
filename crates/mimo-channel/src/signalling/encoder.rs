use mimo_core::{C32, Frame, SpaceTimeCode};

/// The encoder of a [`SpaceTimeCode`], scaled so that unit-power symbols give each antenna a mean
/// power of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpaceTimeEncoder {
    code: SpaceTimeCode,
    gain: f32,
}

impl SpaceTimeEncoder {
    /// The encoder of `code`.
    pub fn new(code: SpaceTimeCode) -> Self {
        let active_slot_count = code.symbols_per_block() * code.repetition_count();
        Self { code, gain: (code.block_length() as f32 / active_slot_count as f32).sqrt() }
    }

    /// The code.
    pub fn code(&self) -> SpaceTimeCode {
        self.code
    }

    /// Encodes `symbols` into one row per antenna. An incomplete last block is padded with zeros.
    pub fn encode(&self, symbols: &[C32]) -> Frame {
        let (matrix, symbols_per_block) = (self.code.matrix(), self.code.symbols_per_block());
        let block_count = symbols.len().div_ceil(symbols_per_block);
        let mut frame = Frame::zeros(self.code.antenna_count(), block_count * matrix.len());
        for (antenna, row) in frame.rows_mut().enumerate() {
            for (block, slots) in
                symbols.chunks(symbols_per_block).zip(row.chunks_mut(matrix.len()))
            {
                for (sample, entries) in slots.iter_mut().zip(matrix) {
                    let entry = entries[antenna].filter(|entry| entry.symbol_index < block.len());
                    *sample = entry.map_or(C32::ZERO, |entry| self.gain * entry.evaluate(block));
                }
            }
        }
        frame
    }
}
