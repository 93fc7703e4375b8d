use mimo_core::{FrameView, Matrix};

use crate::{Error, PilotBook};

/// The least-squares fit of Y = H X + W to the pilots at the start of a frame of symbols.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChannelEstimate {
    /// Ĥ = Y Xᴴ (X Xᴴ)⁻¹ (eq. 8): receive antennas × sequences, for pilots of unit power.
    pub channel: Matrix,
    /// Y − Ĥ X: receive antennas × pilots.
    pub residual: Matrix,
}

impl ChannelEstimate {
    /// Fits the given rows of `book`, which may be none.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots or not finite, or an index is repeated or out of
    /// range.
    pub fn new(frame: FrameView<'_>, book: &PilotBook, sequences: &[usize]) -> Result<Self, Error> {
        let length = book.length();
        if frame.samples() < length {
            return Err(Error::TooShort { samples: frame.samples(), required: length });
        }
        let pilots = frame.window(0..length);
        pilots.check_finite()?;
        let (y, x) = (Matrix::from_frame(pilots), book.matrix(sequences)?);
        let correlations = y.mul_adjoint(&x);
        let channel = match book.is_orthogonal() {
            true => correlations.scaled((length as f64).recip()),
            false => {
                let inverse = x.gram().inverse_hermitian();
                &correlations * &inverse.ok_or(Error::DependentSequence(sequences.len()))?
            }
        };
        Ok(Self { residual: &y - &(&channel * &x), channel })
    }

    /// The degrees of freedom of each antenna's residual, L − n.
    pub fn residual_degrees_of_freedom(&self) -> usize {
        self.residual.cols().saturating_sub(self.channel.cols())
    }

    /// The unbiased estimate of the noise variance, ‖Y − Ĥ X‖² / (m (L − n)); `None` when the
    /// residual has no degrees of freedom.
    pub fn noise_var(&self) -> Option<f64> {
        let dimensions = self.residual.rows() * self.residual_degrees_of_freedom();
        (dimensions > 0).then(|| self.residual.norm_sqr() / dimensions as f64)
    }
}
