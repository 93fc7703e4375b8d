//! PCA whitening, and the stream count from the eigenvalues alone (Wax and Kailath's MDL
//! criterion).

use mimo_core::{C64, FrameView, Matrix, argmax};

use crate::complexity_penalty;
use crate::kernels::{Rows, fourth_moment, limit_impulses, mix_row, mix_rows};

/// A frame in the eigenvectors of its covariance, each scaled to unit power, strongest first.
pub(crate) struct Subspace {
    pub rows: Rows,
    /// From the antennas' samples, in their own units, to `rows`.
    pub whitener: Matrix,
    /// The eigenvalues in the samples' units, without those of dead or repeated antennas.
    pub powers: Vec<f64>,
    /// The covariance of `rows`: the identity, but for rounding.
    pub covariance: Matrix,
    /// A row of ones if a mean was taken out, which may be an offset or a bias of the symbols.
    pub ones: Rows,
    /// The log evidence for Gaussian samples under this mean hypothesis, over that for zero mean.
    pub log_evidence: f64,
    /// The log evidence that the antennas' samples are correlated.
    correlation_evidence: f64,
}

/// Eigenvalues below this fraction of the largest are single-precision rounding error.
const MIN_EIGENVALUE_RATIO: f64 = 3e-7;
/// A mean with more of the power than this is an offset, not a bias of the symbols.
const MAX_SYMBOL_BIAS_FRACTION: f64 = 0.8;
/// Real receivers add distortion about 30 dB below the signal, which is neither white nor a stream.
const DISTORTION_FRACTION: f64 = 1e-3;
/// The threshold of the chi-squared test for a mean, in standard deviations.
const MEAN_TEST_STD_DEVS: f64 = 4.0;
/// Added to that threshold for the heavier tail at few dimensions.
const MEAN_TEST_OFFSET: f64 = 6.0;
/// The whitened energy of a symbol period above which it is an impulse, in standard deviations.
const IMPULSE_STD_DEVS: f32 = 6.0;
/// Added to that threshold for the heavier tail at few dimensions.
const IMPULSE_OFFSET: f32 = 12.0;
/// The prior penalty on a signal that only its kurtosis indicates.
const KURTOSIS_PENALTY_NATS: f64 = 15.0;

impl Subspace {
    /// The whitened frame with its mean and, if that mean is significant, without it. The result is
    /// empty for a constant frame.
    pub fn for_mean_hypotheses(frame: FrameView<'_>) -> Vec<Self> {
        let (mut raw, scale) = Rows::normalised(frame);
        let Some(uncentred) = Self::whiten_with_impulse_limiting(&mut raw) else {
            return Vec::new();
        };
        let mut ones = Rows::zeros(1, raw.len());
        ones.fill_ones(0);
        let (dimensions, symbols) = (uncentred.powers.len() as f64, raw.len() as f64);
        let mean_power_fraction = uncentred.rows.correlation(&ones).norm_sqr();

        let mut hypotheses = Vec::new();
        if mean_power_fraction * symbols
            > dimensions + MEAN_TEST_STD_DEVS * dimensions.sqrt() + MEAN_TEST_OFFSET
        {
            let centred = Self::whiten_with_impulse_limiting(&mut subtract_mean(&raw, &ones));
            let log_evidence = -symbols
                * (1.0 - mean_power_fraction).max(MIN_EIGENVALUE_RATIO).ln()
                - dimensions * symbols.ln();
            hypotheses.extend(centred.map(|centred| Self { ones, log_evidence, ..centred }));
        }
        if mean_power_fraction < MAX_SYMBOL_BIAS_FRACTION {
            hypotheses.push(uncentred);
        }
        for hypothesis in &mut hypotheses {
            hypothesis.whitener = hypothesis.whitener.clone().scaled(scale);
            hypothesis.powers.iter_mut().for_each(|power| *power /= scale * scale);
        }
        hypotheses
    }

    pub fn is_centred(&self) -> bool {
        self.ones.row_count() > 0
    }

    /// Keeps the strongest directions only; `powers` still lists them all.
    pub fn truncate(&mut self, dimensions: usize) {
        self.rows.resize(dimensions);
        self.whitener =
            Matrix::from_fn(dimensions, self.whitener.cols(), |r, c| self.whitener[(r, c)]);
        self.covariance = Matrix::from_fn(dimensions, dimensions, |r, c| self.covariance[(r, c)]);
    }

    /// The log evidence for `count` Gaussian streams in white noise, over that for any covariance.
    pub fn white_noise_log_evidence(&self, count: usize, floor: f64) -> f64 {
        let symbols = self.rows.len() as f64;
        let noise: Vec<f64> = self.powers[count..].iter().map(|power| power + floor).collect();
        symbols * ln_sphericity(&noise)
            + complexity_penalty::bic_penalty_difference(noise.len(), symbols)
    }

    /// The number of eigenvalues above the white-noise level: always fewer than there are.
    pub fn estimate_count_from_eigenvalues(&self) -> usize {
        let floor = DISTORTION_FRACTION * self.powers.iter().sum::<f64>();
        argmax(
            &(0..self.powers.len())
                .map(|count| self.white_noise_log_evidence(count, floor))
                .collect::<Vec<_>>(),
        )
    }

    /// A row's kurtosis, in standard deviations of a Gaussian row's.
    pub fn kurtosis_score(&self, row: usize) -> f64 {
        (fourth_moment(self.rows.series(row)) - 2.0) * (self.rows.len() as f64).sqrt() / 2.0
    }

    /// The log evidence against spatially uncorrelated Gaussian noise.
    pub fn signal_presence_log_evidence(&self) -> f64 {
        self.correlation_evidence.max(self.kurtosis_score(0).powi(2) / 2.0 - KURTOSIS_PENALTY_NATS)
    }

    /// One impulse can mask another, so the limiting takes several passes.
    fn whiten_with_impulse_limiting(raw: &mut Rows) -> Option<Self> {
        let mut subspace = Self::whiten(raw)?;
        for _ in 0..3 {
            let dimensions = subspace.powers.len() as f32;
            if !limit_impulses(
                &subspace.rows,
                dimensions + IMPULSE_STD_DEVS * dimensions.sqrt() + IMPULSE_OFFSET,
                raw,
            ) {
                break;
            }
            subspace = Self::whiten(raw)?;
        }
        Some(subspace)
    }

    fn whiten(raw: &Rows) -> Option<Self> {
        let covariance = raw.covariance();
        let (mut powers, vectors) = covariance.eigen_hermitian()?;
        let floor = MIN_EIGENVALUE_RATIO * powers[0].max(1e-4);
        powers.retain(|&power| power > floor);
        // An eigenvector's phase is arbitrary. Fixing it by the samples makes the rows the same for
        // any common phase and any order of the antennas.
        let reference_sample = |c: usize| raw.sample(c, raw.len() / 2);
        let phase_reference = |r: usize| {
            C64::cis(
                -(0..raw.row_count())
                    .map(|c| vectors[(c, r)].conj() * reference_sample(c))
                    .sum::<C64>()
                    .arg(),
            )
        };
        let scales: Vec<C64> =
            (0..powers.len()).map(|r| phase_reference(r) / powers[r].sqrt()).collect();
        let whitener = Matrix::from_fn(powers.len(), raw.row_count(), |r, c| {
            vectors[(c, r)].conj() * scales[r]
        });
        let rows = mix_rows(&whitener, raw);

        let active_powers =
            (0..raw.row_count()).map(|i| covariance[(i, i)].re).filter(|&power| power > floor);
        let dependence =
            active_powers.map(f64::ln).sum::<f64>() - powers.iter().map(|p| p.ln()).sum::<f64>();
        let symbols = raw.len() as f64;
        let correlation_evidence = symbols * dependence
            - complexity_penalty::bic_penalty_difference(powers.len(), symbols);
        let covariance = rows.covariance();
        (!powers.is_empty()).then_some(Self {
            rows,
            whitener,
            powers,
            covariance,
            ones: Rows::zeros(0, raw.len()),
            log_evidence: 0.0,
            correlation_evidence,
        })
    }
}

/// The log of the geometric over the arithmetic mean, times the number of values.
fn ln_sphericity(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value / mean).ln()).sum()
}

fn subtract_mean(raw: &Rows, ones: &Rows) -> Rows {
    let (means, mut centred) = (raw.correlation(ones), raw.clone());
    for index in 0..raw.row_count() {
        let terms = [(&[1.0.into()][..], raw.row(index)), (&[-means[(index, 0)]][..], ones.row(0))];
        mix_row(&terms, centred.row_mut(index));
    }
    centred
}
