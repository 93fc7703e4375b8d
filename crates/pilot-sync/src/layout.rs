use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use mimo_core::{Frame, Matrix, to_c32, to_c64};
use serde::{Deserialize, Serialize};

use crate::{Error, PilotBook};

/// Which of a book's sequences a transmitter's antennas send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Assignment {
    /// Any distinct sequences; the receiver does not know which.
    #[default]
    Any,
    /// n antennas send the first n sequences: the nested layout.
    First,
    /// Each count has sequences of its own: 0 for one antenna, 1 and 2 for two, 3 to 5 for three.
    Separate,
}

/// A pilot book, and the ways in which up to `max_tx` antennas may use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    book: PilotBook,
    assignment: Assignment,
    max_tx: usize,
}

impl Assignment {
    /// Every assignment.
    pub const ALL: [Self; 3] = [Self::Any, Self::First, Self::Separate];

    /// The name that [`FromStr`] reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::First => "first",
            Self::Separate => "separate",
        }
    }

    /// The sequences of `count` antennas; under [`Self::Any`], their ranks in order of strength.
    #[inline]
    pub fn rows(self, count: usize) -> Range<usize> {
        let first = if self == Self::Separate { count * count.saturating_sub(1) / 2 } else { 0 };
        first..first + count
    }
}

impl Layout {
    /// The maximum number of transmit antennas.
    pub const MAX_TX: usize = 16;
    /// The default limit on transmit antennas.
    pub const DEFAULT_MAX_TX: usize = 8;

    /// Without a `max_tx`, allows as many antennas as the book has sequences for, up to 8.
    ///
    /// # Errors
    /// If `max_tx` is 0, above [`MAX_TX`](Self::MAX_TX), or needs more sequences than the book has.
    pub fn new(
        book: PilotBook,
        assignment: Assignment,
        max_tx: Option<usize>,
    ) -> Result<Self, Error> {
        let fits = |count: &usize| assignment.rows(*count).end <= book.sequences();
        let max = (1..=Self::MAX_TX).take_while(fits).count();
        let max_tx = max_tx.unwrap_or(max.min(Self::DEFAULT_MAX_TX));
        if !(1..=max).contains(&max_tx) {
            return Err(Error::MaxTx { requested: max_tx, max, sequences: book.sequences() });
        }
        Ok(Self { book, assignment, max_tx })
    }

    /// The book.
    pub fn book(&self) -> &PilotBook {
        &self.book
    }

    /// The assignment.
    pub fn assignment(&self) -> Assignment {
        self.assignment
    }

    /// The maximum number of antennas that may transmit.
    pub fn max_tx(&self) -> usize {
        self.max_tx
    }

    /// The sequences that some antenna may send, over √L so that their mean energy is 1.
    pub fn usable_rows(&self) -> Frame {
        let rows = match self.assignment {
            Assignment::Any => self.book.sequences(),
            known => known.rows(self.max_tx).end,
        };
        let scale = (self.book.length() as f32).sqrt().recip();
        Frame::from_fn(rows, self.book.length(), |r, c| self.book.sequence(r)[c] * scale)
    }

    /// [`Self::usable_rows`], made orthonormal within each count's sequences where those are known,
    /// so that ‖Y Pⱼ‖² of eq. 11 is a sum of energies.
    pub(crate) fn basis(&self) -> Frame {
        let mut rows = self.usable_rows();
        match self.assignment {
            _ if self.book.is_orthogonal() => {}
            Assignment::Any => {}
            Assignment::First => orthonormalise(&mut rows, 0..self.max_tx),
            Assignment::Separate => {
                (1..=self.max_tx).for_each(|n| orthonormalise(&mut rows, self.assignment.rows(n)));
            }
        }
        rows
    }
}

/// Gram–Schmidt on the rows of `group`, in order; a book's rows are independent, so it cannot fail.
pub(crate) fn orthonormalise(rows: &mut Frame, group: Range<usize>) {
    let x =
        Matrix::from_fn(group.len(), rows.samples(), |r, c| to_c64(rows.row(group.start + r)[c]));
    let Some(factor) = x.gram().cholesky() else { return };
    let q = factor.solve_lower(x);
    for (r, row) in group.enumerate() {
        rows.row_mut(row).iter_mut().zip(q.row(r)).for_each(|(out, &z)| *out = to_c32(z));
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Assignment {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let matching = Self::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        matching.ok_or_else(|| Error::UnknownAssignment(name.to_owned()))
    }
}
