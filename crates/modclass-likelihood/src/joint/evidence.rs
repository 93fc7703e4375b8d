//! What a joint fit shows: its evidence, its SNR, and whether its streams are plausible.

use mimo_core::Matrix;

use super::scoring::compute_column_power;
use super::{JointFit, Parameters, SIGNIFICANT_COLOUR_PENALTY, real_inner_product};
use crate::complexity_penalty::{self, StreamInformation};
use crate::component::MIN_RELATIVE_STREAM_POWER;
use crate::expectation_propagation::StreamState;
use crate::single_stream::BLURRED_DISTANCE_SNR;

/// The cap on that penalty, in nats: the prior odds against an arbitrary noise covariance.
const MAX_COLOUR_PENALTY: f64 = 15.0;
/// The nats that one Gaussian frame in a few hundred reaches, per direction searched.
const SELECTION_BIAS_PER_DIRECTION: f64 = 3.5;
/// The squared correlation from which two channel columns count as collinear.
const MIN_COLLINEAR_COHERENCE: f64 = 0.9;
/// The factor on the minimum power of a collinear stream, since distortion follows its source's
/// channel.
const COLLINEAR_POWER_FACTOR: f64 = 10.0;
/// Sampling error does not separate neighbouring noise eigenvalues by this ratio, in any frame.
const MIN_STRONG_EIGENVALUE_RATIO: f64 = 4.0;
/// The coefficient of the noise fraction's fourth power in the temperature, which is 2 at 3.5 dB SNR.
const LOW_SNR_TEMPERATURE: f64 = 115.0;
/// A greater EP residual, in nats per symbol period, is that of a fit still finding its points.
const MAX_TEMPERED_RESIDUAL: f64 = 0.03;

impl JointFit<'_> {
    /// The divisor of differences in evidence. At low SNR they depend more on the noise prior, and
    /// Laplace's approximation is less accurate. Sites that do not converge err by their cross terms
    /// or more.
    pub fn compute_temperature(&self) -> f64 {
        1.0 + LOW_SNR_TEMPERATURE * self.noise_fraction().powi(4)
            + self.ep_residual.min(MAX_TEMPERED_RESIDUAL) * self.symbols()
    }

    /// The log evidence over that of Gaussian samples with any covariance.
    pub fn evidence(&self) -> f64 {
        let (symbols, noise_dimensions) =
            (self.symbols(), self.subspace.powers.len() - self.states.len());
        let colour = complexity_penalty::bic_penalty_difference(noise_dimensions, symbols)
            - complexity_penalty::noise_subspace_penalty(
                noise_dimensions,
                self.noise.weight,
                symbols,
            )
            - self.noise.penalty;
        let max_colour_penalty =
            if self.noise.is_white { f64::INFINITY } else { MAX_COLOUR_PENALTY };
        self.non_gaussian_log_evidence()
            + complexity_penalty::laplace_bias_correction(self.states.len())
            + colour.max(-max_colour_penalty)
    }

    /// The part of the evidence that comes from the streams not being Gaussian.
    pub fn non_gaussian_log_evidence(&self) -> f64 {
        let (symbols, size) = (self.symbols(), self.subspace.rows.row_count());
        let information = |(k, state): (usize, &StreamState<'_>)| {
            StreamInformation::new(&state.means, compute_column_power(&self.previous.channel, k))
        };
        let information: Vec<StreamInformation> =
            self.states.iter().enumerate().map(information).collect();
        symbols * self.log_likelihood
            - self.states.iter().map(|state| state.phase_penalty(symbols)).sum::<f64>()
            - self.states.iter().map(|state| state.alphabet.penalty).sum::<f64>()
            - complexity_penalty::rotation_penalty(&information, symbols)
            - complexity_penalty::signal_subspace_penalty(
                &information,
                size,
                self.noise.weight.max(size as f64),
                symbols,
            )
    }

    /// The evidence that ICA can gain by chance. In coloured noise any direction could hold a
    /// stream, and the search selects the least Gaussian.
    pub fn selection_bias(&self) -> f64 {
        let colour_fraction = (self.noise.penalty / SIGNIFICANT_COLOUR_PENALTY).clamp(0.0, 1.0);
        SELECTION_BIAS_PER_DIRECTION * colour_fraction * (self.subspace.rows.row_count() - 1) as f64
    }

    /// The streams' power over the noise's, each summed over the antennas.
    pub fn snr(&self) -> f64 {
        let Parameters { channel, noise_cholesky, .. } = &self.previous;
        let (kept, dropped) = self.subspace.powers.split_at(channel.rows());
        let power = |matrix: &Matrix| -> f64 {
            kept.iter()
                .enumerate()
                .map(|(r, power)| power * real_inner_product(matrix.row(r), matrix.row(r)))
                .sum()
        };
        power(channel) / (power(noise_cholesky) + dropped.iter().sum::<f64>())
    }

    /// Whether a stream is so weak, or so weak and collinear with another, that it must be the
    /// other's distortion.
    pub fn has_spurious_stream(&self) -> bool {
        let channel = &self.previous.channel;
        let received_gram = Matrix::from_fn(channel.cols(), channel.rows(), |k, r| {
            channel[(r, k)] * self.subspace.powers[r].sqrt()
        })
        .gram();
        let power = |k: usize| received_gram[(k, k)].re;
        let is_artifact_of = |k: usize, other: usize| {
            let is_collinear = received_gram[(k, other)].norm_sqr()
                > MIN_COLLINEAR_COHERENCE * power(k) * power(other);
            power(k)
                < power(other)
                    * if is_collinear {
                        COLLINEAR_POWER_FACTOR * MIN_RELATIVE_STREAM_POWER
                    } else {
                        MIN_RELATIVE_STREAM_POWER
                    }
        };
        (0..received_gram.rows())
            .any(|k| (0..received_gram.rows()).any(|other| is_artifact_of(k, other)))
    }

    /// Whether there is a stream for each eigenvalue far above a white noise floor of two or more.
    pub fn explains_strong_eigenvalues(&self) -> bool {
        let (powers, count) =
            (&self.subspace.powers, self.subspace.estimate_count_from_eigenvalues());
        self.states.len() >= count
            && (1..powers.len().saturating_sub(1)).contains(&count)
            && powers[count - 1] > MIN_STRONG_EIGENVALUE_RATIO * powers[count]
    }

    /// Whether no stream's points leave a trace in its density.
    pub fn is_blurred(&self) -> bool {
        let is_blurred = |s: &StreamState<'_>| {
            s.alphabet.min_distance_sqr < BLURRED_DISTANCE_SNR * s.means.noise_var
        };
        self.states.iter().all(is_blurred)
    }
}

impl StreamState<'_> {
    /// The complexity penalty of its phase and its trajectory, in nats.
    pub fn phase_penalty(&self, symbols: f64) -> f64 {
        complexity_penalty::phase_penalty(
            symbols * self.means.phase_information,
            self.alphabet.symmetry,
        ) + self.trajectory.penalty
    }
}
