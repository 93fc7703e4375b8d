use mimo_core::{C32, Matrix, Stream, to_c64};

use crate::kernel::{BATCH_SIZE, draw_gaussians};
use crate::keystream::Keystream;

/// A source of matrices with independent CN(0, 1) entries, which it draws in bulk.
#[derive(Clone, Debug)]
pub struct Rayleigh {
    keystream: Keystream,
    buffer: [C32; BATCH_SIZE],
    next_index: usize,
}

impl Rayleigh {
    /// A source keyed by the next numbers of `stream`.
    #[inline]
    pub fn new(stream: &mut Stream) -> Self {
        Self {
            keystream: Keystream::new(stream),
            buffer: [C32::ZERO; BATCH_SIZE],
            next_index: BATCH_SIZE,
        }
    }

    /// Draws the next matrix.
    pub fn draw_matrix(&mut self, rows: usize, cols: usize) -> Matrix {
        let mut matrix = Matrix::zeros(rows, cols);
        self.fill(&mut matrix);
        matrix
    }

    /// Overwrites every entry of `matrix`.
    #[inline(always)]
    pub fn fill(&mut self, matrix: &mut Matrix) {
        for entries in matrix.as_mut_slice().chunks_mut(BATCH_SIZE) {
            if self.next_index + entries.len() > BATCH_SIZE {
                draw_gaussians(&mut self.keystream, &mut self.buffer);
                self.next_index = 0;
            }
            entries
                .iter_mut()
                .zip(&self.buffer[self.next_index..])
                .for_each(|(entry, &z)| *entry = to_c64(z));
            self.next_index += entries.len();
        }
    }
}
