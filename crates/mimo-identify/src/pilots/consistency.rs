//! Tests of the pilots against their payload. The pilots' evidence for a count holds only if they
//! are the book's, so it must not outweigh a payload that contradicts them.

use mimo_core::{Matrix, from_db};
use modclass_likelihood::Observation;

use super::analysis::PilotAnalysis;
use super::noise::VarianceEstimate;
use crate::hypothesis::Hypothesis;

/// The tests use at most this many payloads, and this many symbols of each.
const MAX_PAYLOADS: usize = 8;
const MAX_SYMBOLS: usize = 1024;
/// The pilots' residual is not noise above this multiple (3 dB) of the noise's upper bound.
const MAX_RESIDUAL_RATIO: f64 = 2.0;
/// Echoes and fading leave less than this fraction of the pilots' power in the residual.
const MAX_DISPERSED_FRACTION: f64 = 0.2;
/// A stream is missing if the payload's eigenvalue is this factor (6 dB) below its prediction.
const MIN_EIGENVALUE_DEFICIT_RATIO: f64 = 4.0;
/// Independent antennas are confined to a subspace with a probability under e⁻⁷, about 0.001.
const MIN_COLLINEARITY_NATS: f64 = 7.0;

/// The second-order statistics of the pilots and of their payloads.
pub(crate) struct ConsistencyTest {
    antenna_count: usize,
    pilot_power: f64,
    residual: VarianceEstimate,
    payload: VarianceEstimate,
    spectra: Vec<Spectra>,
}

/// Powers of one burst, each in descending order and at the payload's gain.
struct Spectra {
    /// The eigenvalues of the payload's covariance.
    observed: Vec<f64>,
    /// The eigenvalues of H Hᴴ, for the pilots' channel H.
    predicted: Vec<f64>,
    /// The mean power of each column of H.
    antenna_powers: Vec<f64>,
}

impl ConsistencyTest {
    pub fn new(pilots: &PilotAnalysis<'_>, payloads: &[Observation<'_>]) -> Self {
        let antenna_count = pilots.antenna_count();
        let measure = |observation| Spectra::measure(observation, antenna_count);
        Self {
            antenna_count,
            pilot_power: pilots.mean_power(),
            residual: pilots.residual_noise(),
            payload: pilots.measure_payload_power(),
            spectra: payloads.iter().take(MAX_PAYLOADS).filter_map(measure).collect(),
        }
    }

    /// Whether a blind fit could contradict the pilots, given the accepted pilot-`aided` fit.
    pub fn needs_blind_fit(&self, aided: &Hypothesis) -> bool {
        let min_eigenvalues = self.spectra.iter().filter_map(|each| each.observed.last());
        let noise_var = min_eigenvalues.copied().fold(self.estimate_noise_var(aided), f64::min);
        self.residual_exceeds(noise_var)
            || self.exceeds_entropy(aided)
            || (1..self.antenna_count).any(|rank| self.has_rank(rank))
    }

    /// Whether an accepted `blind` fit of the payload contradicts the pilots.
    pub fn is_contradicted_by(&self, blind: &Hypothesis) -> bool {
        let Some(estimate) = &blind.count else { return false };
        let lacks_fit = self.residual_exceeds(self.estimate_noise_var(blind));
        if estimate.count < self.antenna_count {
            lacks_fit || self.has_rank(estimate.count) || self.exceeds_entropy(blind)
        } else {
            lacks_fit && self.residual.variance > MAX_DISPERSED_FRACTION * self.pilot_power
        }
    }

    fn estimate_noise_var(&self, fit: &Hypothesis) -> f64 {
        self.payload.variance / (1.0 + fit.snr_db.map_or(0.0, from_db))
    }

    /// Whether the pilots have more antennas above the noise than `fit` has bits per symbol. Each
    /// would add at least one bit, however few the receivers.
    fn exceeds_entropy(&self, fit: &Hypothesis) -> bool {
        let Some(best) = fit.modulation.best().filter(|_| !fit.modulation.is_mixed) else {
            return false;
        };
        // Square QAM of unit power has 1 + 6/d²min points, and no constellation has many more.
        let bits = fit.streams.len() as f64 * (1.0 + 6.0 / best.min_distance_sqr).log2();
        let noise_var = self.estimate_noise_var(fit);
        self.holds_for_most(|spectra| {
            let resolved = spectra.antenna_powers.iter().filter(|&&power| power > noise_var);
            resolved.count() as f64 > bits.round()
        })
    }

    /// The lack-of-fit test: whether the pilots' residual is significantly above `noise_var`.
    fn residual_exceeds(&self, noise_var: f64) -> bool {
        let noise = VarianceEstimate { variance: noise_var, ..self.payload };
        self.residual.variance > MAX_RESIDUAL_RATIO * noise.upper_bound(self.residual.sample_count)
    }

    /// Whether most payloads exclude the pilots' antennas beyond the strongest `rank`.
    fn has_rank(&self, rank: usize) -> bool {
        self.holds_for_most(|spectra| spectra.excludes_antennas_beyond(rank))
    }

    fn holds_for_most(&self, predicate: impl Fn(&Spectra) -> bool) -> bool {
        2 * self.spectra.iter().filter(|each| predicate(each)).count() > self.spectra.len()
    }
}

impl Spectra {
    fn measure(observation: &Observation<'_>, antenna_count: usize) -> Option<Self> {
        let (estimate, payload) =
            (observation.pilots.as_ref()?, observation.payload.window(0..MAX_SYMBOLS));
        let (receivers, columns) = (payload.antennas(), antenna_count.min(estimate.channel.cols()));
        let channel = Matrix::from_fn(receivers, columns, |r, c| estimate.channel[(r, c)]);
        let covariance = Matrix::from_frame(payload).gram().scaled(1.0 / payload.samples() as f64);
        let pilot_power = channel.norm_sqr() / receivers as f64 + estimate.noise_var.unwrap_or(0.0);
        let channel = channel.scaled((payload.mean_power() / pilot_power).sqrt());
        let column_power =
            |c| (0..receivers).map(|r| channel[(r, c)].norm_sqr()).sum::<f64>() / receivers as f64;
        let mut antenna_powers: Vec<f64> = (0..columns).map(column_power).collect();
        antenna_powers.sort_by(|a, b| b.total_cmp(a));
        let (mut observed, _) = covariance.eigen_hermitian()?;
        // A dead or duplicated receiver adds no dimension in which a stream could be missing.
        let floor = f64::from(f32::EPSILON) * observed[0];
        observed.retain(|&eigenvalue| eigenvalue > floor);
        Some(Self { observed, predicted: channel.gram().eigen_hermitian()?.0, antenna_powers })
    }

    /// Whether the payload has too little power outside its `rank` principal components for the
    /// other antennas: less than their channel predicts, or than independent channels would give.
    fn excludes_antennas_beyond(&self, rank: usize) -> bool {
        let Some(&observed) = self.observed.get(rank) else { return false };
        // A Rayleigh channel of power p has under λ in each of d dimensions with probability (λ/p)ᵈ.
        let surplus = self.antenna_powers.iter().skip(rank);
        let nats_per_dimension: f64 = surplus.map(|power| (power / observed).ln().max(0.0)).sum();
        self.predicted[rank] > MIN_EIGENVALUE_DEFICIT_RATIO * observed
            || (self.observed.len() - rank) as f64 * nats_per_dimension > MIN_COLLINEARITY_NATS
    }
}
