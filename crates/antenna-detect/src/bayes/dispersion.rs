//! Channels that are dispersive in time (echoes) or in frequency (slow fading).
//!
//! Either leaks a sent sequence into others, which a flat, static model counts as antennas. A basis
//! expansion model adds delayed and polynomially weighted copies of the sent sequences as nuisance
//! regressors with Gaussian coefficients, so its evidence is that of Bayesian linear regression.

use mimo_core::{C32, C64, FrameView, Matrix, from_db, log_sum_exp, to_c64};
use pilot_sync::{ChannelEstimate, PilotBook, Projection};

use self::Regressor::{Delayed, Linear, Quadratic};
use super::noise_sample::NoiseSample;
use crate::Error;

/// A transformation of a sent sequence.
#[derive(Clone, Copy)]
enum Regressor {
    /// By this many symbols.
    Delayed(isize),
    /// Weighted by the Legendre polynomial of degree 1 over the pilots.
    Linear,
    /// Weighted by that of degree 2.
    Quadratic,
}

/// A kind of dispersion: regressors, each with its relative power.
#[derive(Clone, Copy)]
pub(super) struct Profile {
    regressors: &'static [(Regressor, f64)],
    /// The prior probability of each level below [`STRONG_LEVEL_DB`].
    level_probability: f64,
}

const PROFILES: [Profile; 12] = [
    Profile::common(&[(Delayed(1), 1.0)]),
    Profile::common(&[(Delayed(2), 1.0)]),
    Profile::common(&[(Linear, 1.0), (Quadratic, 0.03)]),
    // Fading, and several echoes, whose fractional delays also cause a precursor.
    Profile::common(&[
        (Delayed(1), 1.0),
        (Delayed(-1), 0.3),
        (Delayed(2), 0.5),
        (Delayed(3), 0.2),
        (Linear, 0.3),
        (Quadratic, 0.03),
    ]),
    Profile::rare(&[(Delayed(-2), 1.0)]),
    Profile::rare(&[(Delayed(-1), 1.0)]),
    Profile::rare(&[(Delayed(3), 1.0)]),
    Profile::rare(&[(Delayed(4), 1.0)]),
    Profile::rare(&[(Delayed(5), 1.0)]),
    Profile::rare(&[(Delayed(6), 1.0)]),
    Profile::rare(&[(Delayed(7), 1.0)]),
    Profile::rare(&[(Delayed(8), 1.0)]),
];
/// The powers of a regressor of relative power 1, in dB from the main path.
const LEVELS_DB: [f64; 6] = [STRONG_LEVEL_DB, -9.0, -15.0, -21.0, -27.0, -33.0];
const STRONG_LEVEL_DB: f64 = -3.0;
/// The prior probabilities of one profile at one level. The strong level is always rare.
const COMMON_PROBABILITY: f64 = 0.0075;
const RARE_PROBABILITY: f64 = 0.001;
/// What the profiles leave.
const FLAT_PROBABILITY: f64 = 1.0 - 20.0 * COMMON_PROBABILITY - 52.0 * RARE_PROBABILITY;
/// A regressor has at most this multiple of the main path's power: 6 dB above the highest level.
const MAX_REGRESSOR_POWER: f64 = 2.0;

/// The profiles under which fewer than `flat_count` antennas could leak the energy of the next
/// sequence, and the least such count. This screening spares most flat channels most regressions.
pub(super) fn screen_profiles(
    projection: &Projection,
    book: &PilotBook,
    flat_count: usize,
) -> Option<(Vec<Profile>, usize)> {
    let (mut profiles, mut min_count) = (Vec::new(), flat_count);
    for profile in PROFILES {
        if let Some(count) =
            (1..flat_count).find(|&count| profile.may_leak(projection, book, count))
        {
            profiles.push(profile);
            min_count = min_count.min(count);
        }
    }
    (!profiles.is_empty()).then_some((profiles, min_count))
}

impl Profile {
    const fn common(regressors: &'static [(Regressor, f64)]) -> Self {
        Self { regressors, level_probability: COMMON_PROBABILITY }
    }

    const fn rare(regressors: &'static [(Regressor, f64)]) -> Self {
        Self { regressors, level_probability: RARE_PROBABILITY }
    }

    fn may_leak(self, projection: &Projection, book: &PilotBook, count: usize) -> bool {
        let next = book.sequence(projection.sequences(count + 1)[count]);
        let mut coupling = 0.0;
        for &sent in projection.sequences(count) {
            for (regressor, power) in self.regressors {
                let products = (next.iter().enumerate()).map(|(index, &z)| {
                    regressor.evaluate(book.sequence(sent), index) * to_c64(z).conj()
                });
                coupling += power * (products.sum::<C64>() / book.length() as f64).norm_sqr();
            }
        }
        let max_energy = MAX_REGRESSOR_POWER * projection.explained(count) / count as f64;
        projection.active(count + 1)[count] < coupling * max_energy
    }
}

/// The residual of a flat, static fit, to be regressed on the dispersed copies of its sequences.
pub(super) struct DispersionFit<'a> {
    book: &'a PilotBook,
    sent: &'a [usize],
    /// S, with a row for each sent sequence.
    sequences: Matrix,
    /// (S Sᴴ)⁻¹ S.
    dual_sequences: Matrix,
    residual: Matrix,
    /// The mean power of a path from one antenna to one receiver.
    path_power: f64,
}

impl<'a> DispersionFit<'a> {
    pub fn new(
        pilots: FrameView<'_>,
        book: &'a PilotBook,
        sent: &'a [usize],
    ) -> Result<Self, Error> {
        let (flat, sequences) = (ChannelEstimate::new(pilots, book, sent)?, book.matrix(sent)?);
        let dual_sequences = (sequences.gram().solve_hermitian(&sequences))
            .ok_or(pilot_sync::Error::DependentSequence(sent.len()))?;
        let path_power = flat.channel.norm_sqr() / flat.channel.as_slice().len() as f64;
        Ok(Self { book, sent, sequences, dual_sequences, residual: flat.residual, path_power })
    }

    /// The log Bayes factor of a channel that may have one of these `profiles`, over one that is
    /// flat and static.
    ///
    /// `residual` is the flat fit's, for one receiver on average. `log_evidence` integrates the
    /// likelihood of such a residual over the noise variance, for `receivers` of them.
    pub fn compute_log_bayes_factor(
        &self,
        profiles: &[Profile],
        residual: NoiseSample,
        receivers: f64,
        log_evidence: impl Fn(NoiseSample) -> f64,
    ) -> f64 {
        let (flat, mut terms) = (log_evidence(residual), vec![FLAT_PROBABILITY.ln()]);
        for profile in profiles {
            let regressors = self.build_regressors(profile.regressors);
            let (gram, correlations) = (regressors.gram(), regressors.mul_adjoint(&self.residual));
            // Empirical Bayes: each level is relative to the noise that the previous fit left.
            let mut noise = residual;
            for (index, level_db) in LEVELS_DB.into_iter().enumerate() {
                let variance = from_db(level_db) * self.path_power;
                let mut log_determinant = f64::INFINITY;
                for _ in 0..if index == 0 { 3 } else { 1 } {
                    let ratio = variance * noise.dimensions / noise.energy;
                    let Some(fit) = fit_ridge(&gram, &correlations, ratio) else { break };
                    noise.energy = (residual.energy - fit.energy).max(1e-6 * residual.energy);
                    log_determinant = fit.log_determinant;
                }
                let prior = if index == 0 { RARE_PROBABILITY } else { profile.level_probability };
                terms.push(prior.ln() + log_evidence(noise) - flat - receivers * log_determinant);
            }
        }
        log_sum_exp(&terms)
    }

    /// Each transformation of each sent sequence at its power, made orthogonal to the sequences.
    fn build_regressors(&self, regressors: &[(Regressor, f64)]) -> Matrix {
        let (count, length) = (self.sent.len(), self.book.length());
        let mut values = Matrix::zeros(regressors.len() * count, length);
        for (index, row) in values.as_mut_slice().chunks_mut(length).enumerate() {
            let (regressor, power) = regressors[index / count];
            let (sequence, amplitude) =
                (self.book.sequence(self.sent[index % count]), power.sqrt());
            row.iter_mut()
                .enumerate()
                .for_each(|(i, z)| *z = amplitude * regressor.evaluate(sequence, i));
        }
        &values - &(&values.mul_adjoint(&self.dual_sequences) * &self.sequences)
    }
}

/// Ridge regression, for coefficients whose variance is g times the noise's.
struct RidgeFit {
    /// cᴴ (G + I/g)⁻¹ c, averaged over the receivers.
    energy: f64,
    /// ln det(I + g G).
    log_determinant: f64,
}

fn fit_ridge(gram: &Matrix, correlations: &Matrix, variance_ratio: f64) -> Option<RidgeFit> {
    let factor = gram.clone().scaled(variance_ratio).plus_diagonal(1.0).cholesky()?;
    let whitened = factor.solve_lower(correlations.clone());
    Some(RidgeFit {
        energy: variance_ratio * whitened.norm_sqr() / correlations.cols() as f64,
        log_determinant: (0..factor.rows()).map(|i| factor[(i, i)].norm_sqr().ln()).sum(),
    })
}

impl Regressor {
    /// The symbol at `index` of the transformed `sequence`, at about the same mean power.
    fn evaluate(self, sequence: &[C32], index: usize) -> C64 {
        let time = (2 * index + 1) as f64 / sequence.len() as f64 - 1.0;
        match self {
            Self::Delayed(delay) => (index.checked_add_signed(-delay))
                .and_then(|source| sequence.get(source).copied().map(to_c64))
                .unwrap_or_default(),
            Self::Linear => to_c64(sequence[index]) * (3f64.sqrt() * time),
            Self::Quadratic => to_c64(sequence[index]) * (5f64.sqrt() * (1.5 * time * time - 0.5)),
        }
    }
}
