use std::ops::Range;

use mimo_core::{Frame, Stream};
use pilot_sync::PilotBook;

use pilot_sync::Assignment;

use super::DirectParams;
use crate::{Error, Sequences, validation};

/// The pilots that begin each frame.
#[derive(Clone, Debug)]
pub(super) struct Pilots {
    pub book: PilotBook,
    amplitude: f32,
    /// The first antenna's sequence index, unless the assignment is random.
    first_index: Option<usize>,
}

impl Pilots {
    pub fn new(book: PilotBook, params: &DirectParams, antennas: usize) -> Result<Self, Error> {
        let Range { start, end: required } = params.assignment.rows(antennas);
        let first_index = (params.assignment != Assignment::Any).then_some(start);
        if required > book.sequences() {
            return Err(Error::TooFewSequences { antennas, required, sequences: book.sequences() });
        }
        let amplitude =
            validation::to_power_ratio("pilot_power_db", params.pilot_power_db)?.sqrt() as f32;
        Ok(Self { book, amplitude, first_index })
    }

    /// Writes a sequence at the start of each row, and returns their indices.
    pub fn write_sequences(&self, stream: &mut Stream, frame: &mut Frame) -> Sequences {
        let mut sequences = Sequences::new();
        for row in frame.rows_mut() {
            let sequence = match self.first_index {
                Some(first_index) => first_index + sequences.len(),
                None => self.draw_unused_index(&sequences, stream),
            };
            for (sample, pilot) in row.iter_mut().zip(self.book.sequence(sequence)) {
                *sample = pilot * self.amplitude;
            }
            sequences.push(sequence);
        }
        sequences
    }

    fn draw_unused_index(&self, used: &[usize], stream: &mut Stream) -> usize {
        loop {
            let sequence = stream.random_index(self.book.sequences());
            if !used.contains(&sequence) {
                return sequence;
            }
        }
    }
}
