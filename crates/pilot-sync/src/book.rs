use std::f64::consts::TAU;
use std::str::FromStr;

use mimo_core::{C32, C64, Frame, FrameView, Matrix, to_c32, to_c64};

use crate::Error;
use crate::hadamard::build_hadamard;
use crate::limits;

/// The pilot sequences that antennas may send: linearly independent rows of equal length, of unit
/// mean power.
///
/// ```
/// let book: pilot_sync::PilotBook = "hadamard:12".parse()?;
/// assert_eq!((book.sequences(), book.length()), (12, 12));
/// # Ok::<(), pilot_sync::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct PilotBook {
    rows: Frame,
    orthogonal: bool,
}

/// A sequence with less than this fraction of its energy outside the earlier ones is dependent.
const MIN_INDEPENDENT_FRACTION: f64 = 1e-6;
/// The squared distance of the normalised Gram matrix from I that `f32` rounding explains.
const ORTHOGONALITY_TOLERANCE: f64 = 1e-10;

impl PilotBook {
    /// The maximum number of sequences in a book.
    pub const MAX_SEQUENCES: usize = limits::MAX_SEQUENCES;
    /// The maximum number of symbols in a sequence.
    pub const MAX_LENGTH: usize = limits::MAX_LENGTH;

    /// The rows of a Hadamard matrix: in Sylvester's order for a power of two, and otherwise by
    /// Paley's constructions over primes. The first row is all ones.
    ///
    /// # Errors
    /// If `length` is out of range, or neither construction gives that order.
    pub fn hadamard(length: usize) -> Result<Self, Error> {
        check_size(length, length)?;
        let signs = build_hadamard(length).ok_or(Error::NoHadamard(length))?;
        let rows = Frame::from_fn(length, length, |r, c| f32::from(signs[r][c]).into());
        Ok(Self { rows, orthogonal: true })
    }

    /// The rows of the DFT matrix: symbol l of sequence k is exp(−2πi kl/L).
    ///
    /// # Errors
    /// If `length` is 0 or above [`MAX_SEQUENCES`](Self::MAX_SEQUENCES).
    pub fn dft(length: usize) -> Result<Self, Error> {
        check_size(length, length)?;
        let root = |k: usize| {
            let (sin, cos) = libm::sincos(-TAU * k as f64 / length as f64);
            to_c32(C64::new(cos, sin))
        };
        let roots: Vec<C32> = (0..length).map(root).collect();
        let rows = Frame::from_fn(length, length, |r, c| roots[r * c % length]);
        Ok(Self { rows, orthogonal: true })
    }

    /// A user's sequences, one per row, which need not be orthogonal or as many as they are long.
    /// One common factor scales them to unit mean power.
    ///
    /// # Errors
    /// If the size is out of range, a symbol is not finite, or the rows are linearly dependent.
    pub fn new(rows: FrameView<'_>) -> Result<Self, Error> {
        let (sequences, length) = (rows.antennas(), rows.samples());
        check_size(sequences, length)?;
        if let Err(mimo_core::Error::NotFinite { antenna, sample }) = rows.check_finite() {
            return Err(Error::PilotNotFinite { sequence: antenna, symbol: sample });
        }
        let gram = Matrix::from_frame(rows).gram();
        if let Some(sequence) = find_first_dependent(&gram) {
            return Err(Error::DependentSequence(sequence));
        }
        let mean_energy = gram.trace().re / sequences as f64;
        let distance = gram.scaled(mean_energy.recip()).plus_diagonal(-1.0).norm_sqr();
        let scale = (length as f64 / mean_energy).sqrt();
        let rows = Frame::from_fn(sequences, length, |r, c| to_c32(to_c64(rows.row(r)[c]) * scale));
        Ok(Self { rows, orthogonal: distance < ORTHOGONALITY_TOLERANCE })
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.rows.antennas()
    }

    /// The number of symbols in each sequence, L.
    pub fn length(&self) -> usize {
        self.rows.samples()
    }

    /// One sequence. Panics, as indexing does, beyond the last.
    pub fn sequence(&self, index: usize) -> &[C32] {
        self.rows.row(index)
    }

    /// All sequences, one per row.
    pub fn view(&self) -> FrameView<'_> {
        self.rows.view()
    }

    /// The given sequences, which must be distinct, as the rows of a matrix.
    ///
    /// # Errors
    /// If an index is repeated or out of range.
    pub fn matrix(&self, sequences: &[usize]) -> Result<Matrix, Error> {
        let is_invalid =
            |&(i, k): &(usize, &usize)| *k >= self.sequences() || sequences[..i].contains(k);
        if let Some((_, &sequence)) = sequences.iter().enumerate().find(is_invalid) {
            return Err(Error::NoSuchSequence(sequence));
        }
        Ok(Matrix::from_fn(sequences.len(), self.length(), |r, c| {
            to_c64(self.sequence(sequences[r])[c])
        }))
    }

    /// A book of the first `count` sequences.
    ///
    /// # Errors
    /// If `count` is 0 or exceeds the number of sequences.
    pub fn first(&self, count: usize) -> Result<Self, Error> {
        let symbols = self.rows.as_slice().get(..count.saturating_mul(self.length()));
        Self::new(FrameView::new(symbols.ok_or(Error::NoSuchSequence(count))?, count)?)
    }

    /// Whether the sequences are orthogonal and of equal power: X Xᴴ = L·I.
    pub fn is_orthogonal(&self) -> bool {
        self.orthogonal
    }
}

impl FromStr for PilotBook {
    type Err = Error;

    /// Reads `hadamard:L` or `dft:L`, in any letter case.
    fn from_str(spec: &str) -> Result<Self, Error> {
        let unknown = || Error::UnknownBook(spec.to_owned());
        let (kind, length) = spec.split_once(':').ok_or_else(unknown)?;
        let length = length.trim().parse().map_err(|_| unknown())?;
        match kind.trim().to_ascii_lowercase().as_str() {
            "hadamard" => Self::hadamard(length),
            "dft" => Self::dft(length),
            _ => Err(unknown()),
        }
    }
}

fn check_size(sequences: usize, length: usize) -> Result<(), Error> {
    if !(1..=PilotBook::MAX_SEQUENCES).contains(&sequences)
        || !(1..=PilotBook::MAX_LENGTH).contains(&length)
    {
        return Err(Error::BookSize { sequences, length });
    }
    if sequences > length {
        return Err(Error::TooManySequences { sequences, length });
    }
    Ok(())
}

/// The first row whose Cholesky pivot, the energy outside the earlier rows, is negligible.
fn find_first_dependent(gram: &Matrix) -> Option<usize> {
    let mean_energy = gram.trace().re / gram.rows() as f64;
    // Diagonal loading lets the factorisation continue beyond a dependent row.
    let Some(factor) = gram.clone().plus_diagonal(1e-11 * mean_energy).cholesky() else {
        return Some(0);
    };
    let floor = |row: usize| MIN_INDEPENDENT_FRACTION * gram[(row, row)].re.max(1e-3 * mean_energy);
    (0..gram.rows()).find(|&row| factor[(row, row)].norm_sqr() < floor(row))
}
