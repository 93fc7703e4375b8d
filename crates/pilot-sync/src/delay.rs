use mimo_core::{Frame, FrameView, Matrix};

use crate::{Assignment, Error, Layout, PilotBook, Projector, Pulse, PulseShaper, Timing};

/// Estimates a burst's delay from sequences that are known to have been sent.
#[derive(Clone, Debug)]
pub struct DelayEstimator {
    projector: Projector,
    antennas: usize,
}

impl DelayEstimator {
    /// The ML delay (eq. 10), which maximises ‖Y_τ P‖². Every sequence of `sent` is transmitted.
    ///
    /// # Errors
    /// If `sent` has more than [`Layout::MAX_TX`] sequences, or `timing` is out of range.
    pub fn maximum_likelihood(sent: &PilotBook, timing: &Timing) -> Result<Self, Error> {
        Ok(Self {
            projector: Projector::new(&build_full_layout(sent)?, timing)?,
            antennas: sent.sequences(),
        })
    }

    /// The correlation delay (eq. 19), which maximises ‖Y_τ Rᴴ‖².
    ///
    /// # Errors
    /// As [`Self::maximum_likelihood`].
    pub fn correlation(sent: &PilotBook, timing: &Timing) -> Result<Self, Error> {
        Ok(Self {
            projector: Projector::correlating(&build_full_layout(sent)?, timing)?,
            antennas: sent.sequences(),
        })
    }

    /// The symbols from the frame's first sample to the centre of the first pilot pulse.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots, or not finite.
    pub fn estimate(&self, frame: FrameView<'_>) -> Result<f64, Error> {
        self.projector.fit(frame, |fits| fits.peak(self.antennas).delay)
    }
}

/// The Cramér–Rao bound on the variance of a delay, in symbols², when the `channel` (receive
/// antennas × sequences of `sent`) must be estimated too and noise alone surrounds the pilots.
///
/// It is σ² / (2 ‖H Ṡ P^⊥‖²), where S holds the pilots' waveforms, Ṡ their derivatives, and P^⊥ removes
/// what a change of channel could imitate.
///
/// # Errors
/// If `channel` does not have one column for each sequence.
pub fn delay_variance_bound(
    sent: &PilotBook,
    pulse: Pulse,
    channel: &Matrix,
    noise_var: f64,
) -> Result<f64, Error> {
    const STEP: f64 = 1.0 / 64.0;
    if channel.cols() != sent.sequences() {
        return Err(Error::ChannelShape { columns: channel.cols(), sequences: sent.sequences() });
    }
    let (shaper, margin) = (PulseShaper::new(pulse, 4.0)?, pulse.span() as f64 / 2.0 + 1.0);
    let at = |delay| {
        shape_waveforms(&shaper, sent.view(), delay, 4 * (sent.length() + pulse.span() + 2))
    };
    let (shapes, derivatives) =
        (at(margin), (&at(margin + STEP) - &at(margin - STEP)).scaled(0.5 / STEP));
    let change = channel * &derivatives;
    let imitated = projected_energy(&shapes.gram(), shapes.mul_adjoint(&change));
    Ok(noise_var / (2.0 * (change.norm_sqr() - imitated)))
}

/// Each row of `symbols` as `samples` samples, with the first pulse at `delay` symbols.
fn shape_waveforms(
    shaper: &PulseShaper,
    symbols: FrameView<'_>,
    delay: f64,
    samples: usize,
) -> Matrix {
    let mut shaped = Frame::zeros(symbols.antennas(), samples);
    symbols.rows().zip(shaped.rows_mut()).for_each(|(row, out)| shaper.shape(row, delay, out));
    Matrix::from_frame(shaped.view())
}

/// ‖Y P‖² for the projection P onto the rows of X, from X Xᴴ and X Yᴴ.
pub(crate) fn projected_energy(gram: &Matrix, correlations: Matrix) -> f64 {
    gram.cholesky().map_or(0.0, |factor| factor.solve_lower(correlations).norm_sqr())
}

fn build_full_layout(sent: &PilotBook) -> Result<Layout, Error> {
    Layout::new(sent.clone(), Assignment::First, Some(sent.sequences()))
}
