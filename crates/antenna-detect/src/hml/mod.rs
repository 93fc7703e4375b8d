//! Hybrid maximum likelihood by EM, for an unknown assignment of sequences to antennas.

mod posterior;

use mimo_core::{C32, C64, FrameView, Matrix, Stream, argmax, to_c64};
use pilot_sync::{Assignment, Correlator, Layout, PilotBook, Timing};

use crate::limits::MAX_HML_ANTENNAS;
use crate::settings::validate_noise_var;
use crate::{Error, Method};
pub use posterior::assignment_posterior;

/// Fits the channel and the delay of j antennas whose sequences are hidden (the paper's
/// section IV-A).
#[derive(Clone, Debug)]
pub struct Hml {
    correlator: Correlator,
    length: usize,
}

/// The result of EM.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HmlFit {
    /// ln p(Y | Ĥ, τ̂) of eq. 24, over that of noise alone.
    pub log_likelihood: f64,
    /// τ̂.
    pub delay_symbols: f64,
    /// Ĥ: receive antennas × transmit antennas, for pilots of unit power.
    pub channel: Matrix,
}

const MAX_ITERATIONS: usize = 50;
/// EM stops at a gain of fewer nats than this.
const TOLERANCE: f64 = 1e-3;

impl Hml {
    /// The maximum number of antennas; the E-step's cost doubles with each.
    pub const MAX_TX: usize = MAX_HML_ANTENNAS;

    /// Prepares a book, which must be orthogonal.
    ///
    /// # Errors
    /// If the book is not orthogonal, or `timing` is out of range.
    pub fn new(book: &PilotBook, timing: &Timing) -> Result<Self, Error> {
        if !book.is_orthogonal() {
            return Err(Error::IncompatibleConfig {
                method: Method::Hml,
                requirement: "orthogonal pilots of equal power",
            });
        }
        let rows = Layout::new(book.clone(), Assignment::Any, None)?.usable_rows();
        Ok(Self { correlator: Correlator::new(rows.view(), timing)?, length: book.length() })
    }

    /// Runs EM for `count` antennas, from the strongest sequences at their best delay.
    ///
    /// # Errors
    /// If `count` or `noise_var` is out of range, or the frame is shorter than the pilots or not
    /// finite.
    pub fn fit(&self, frame: FrameView<'_>, count: usize, noise_var: f64) -> Result<HmlFit, Error> {
        let correlations = self.compute_whitened_correlations(frame, count, noise_var)?;
        let starts: Vec<Matrix> =
            correlations.iter().map(|c| strongest_columns(c, count)).collect();
        let point = argmax(&starts.iter().map(Matrix::norm_sqr).collect::<Vec<_>>());
        Ok(self.run_em(&correlations, starts[point].clone(), point, noise_var))
    }

    /// Runs EM as the paper's figures do: from a uniform delay, and a complex normal channel for
    /// antennas of unit total power.
    ///
    /// # Errors
    /// As [`Self::fit`].
    pub fn fit_from_random(
        &self,
        frame: FrameView<'_>,
        count: usize,
        noise_var: f64,
        stream: &mut Stream,
    ) -> Result<HmlFit, Error> {
        let correlations = self.compute_whitened_correlations(frame, count, noise_var)?;
        let mut draws = vec![C32::ZERO; frame.antennas() * count];
        stream.fill_gaussian(1.0, &mut draws);
        let start = Matrix::from_fn(frame.antennas(), count, |q, i| to_c64(draws[q * count + i]));
        let start = start.scaled((self.length as f64 / (count as f64 * noise_var)).sqrt());
        Ok(self.run_em(&correlations, start, stream.random_index(correlations.len()), noise_var))
    }

    /// C_τ/σ at each delay.
    fn compute_whitened_correlations(
        &self,
        frame: FrameView<'_>,
        count: usize,
        noise_var: f64,
    ) -> Result<Vec<Matrix>, Error> {
        let gain = validate_noise_var(noise_var)?.sqrt().recip();
        let correlations = self.correlator.correlations(frame)?;
        if !(1..=Self::MAX_TX.min(correlations[0].cols())).contains(&count) {
            return Err(Error::HmlAntennas(count));
        }
        Ok(correlations.into_iter().map(|c| c.scaled(gain)).collect())
    }

    fn run_em(
        &self,
        correlations: &[Matrix],
        mut channel: Matrix,
        mut point: usize,
        noise_var: f64,
    ) -> HmlFit {
        let (mut log_likelihood, mut posterior) = e_step(&correlations[point], &channel);
        for _ in 0..MAX_ITERATIONS {
            (channel, point) = m_step(correlations, &posterior, channel.cols());
            let before = log_likelihood;
            (log_likelihood, posterior) = e_step(&correlations[point], &channel);
            if log_likelihood - before < TOLERANCE {
                break;
            }
        }
        HmlFit {
            log_likelihood,
            delay_symbols: self.correlator.delays().delay(point),
            channel: channel.scaled((noise_var / self.length as f64).sqrt()),
        }
    }
}

/// The E-step. With orthogonal sequences, antenna i sending sequence k multiplies the likelihood by
/// exp(2 Re hᵢᴴcₖ − ‖hᵢ‖²), whatever the others send.
fn e_step(correlations: &Matrix, channel: &Matrix) -> (f64, Vec<f64>) {
    let products = &channel.adjoint() * correlations;
    let log_weights: Vec<f64> = products.as_slice().iter().map(|z| 2.0 * z.re).collect();
    let (log_mean, posterior) =
        assignment_posterior(&log_weights, channel.cols()).unwrap_or_default();
    (log_mean - channel.norm_sqr(), posterior)
}

/// The M-step: at each delay H = C_τ E\[X\]ᴴ, since X Xᴴ is the same for every assignment, and the
/// best delay is that of the largest ‖H‖.
fn m_step(correlations: &[Matrix], posterior: &[f64], count: usize) -> (Matrix, usize) {
    let channel_at = |c: &Matrix| {
        let weights = |i: usize| posterior.iter().skip(i * c.cols());
        Matrix::from_fn(c.rows(), count, |q, i| {
            c.row(q).iter().zip(weights(i)).map(|(z, p)| z * p).sum()
        })
    };
    let point = argmax(&correlations.iter().map(|c| channel_at(c).norm_sqr()).collect::<Vec<_>>());
    (channel_at(&correlations[point]), point)
}

fn strongest_columns(c: &Matrix, count: usize) -> Matrix {
    let energy = |k: usize| (0..c.rows()).map(|q| C64::norm_sqr(&c[(q, k)])).sum::<f64>();
    let mut columns: Vec<(f64, usize)> = (0..c.cols()).map(|k| (energy(k), k)).collect();
    columns.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    Matrix::from_fn(c.rows(), count, |q, i| c[(q, columns[i].1)])
}
