//! Fits one alphabet to one stream by multi-start EM: gain, phase trajectory and noise variance.

mod candidates;
mod deformation;
mod exclusion;

use mimo_core::simd::ComplexBlock;
use mimo_core::{C32, C64, argmax};

use crate::alphabet::Alphabet;
use crate::carrier::estimate_carrier;
use crate::complexity_penalty;
use crate::kernels::{
    OUTLIER_PROBABILITY, PosteriorInput, PosteriorStatistics, Series, compute_posterior,
    dot_per_block, pair_moments, to_samples,
};
use crate::phase_trajectory::PhaseTrajectory;
use crate::screening::{Screening, StreamProfile};
pub(crate) use exclusion::Exclusions;

/// The model stream = gain · (x · trajectory + noise).
#[derive(Clone, Debug)]
pub(crate) struct SingleStreamFit<'a> {
    pub alphabet: &'a Alphabet,
    pub gain: C64,
    pub noise_var: f64,
    pub trajectory: PhaseTrajectory,
    /// This and the evidence are over those of Gaussian samples of unit power.
    pub log_likelihood: f64,
    pub evidence: f64,
    /// Whether it only stands in for a fit that the screening skipped, with a competitor's carrier.
    pub is_skipped: bool,
}

/// The d²min/σ² below which the points leave no trace in the density: the lattice's harmonics are
/// under exp(−π²/1.7) = 0.003.
pub(crate) const BLURRED_DISTANCE_SNR: f64 = 1.7;
/// The d²min/σ² from which each cluster of symbols can only be one point.
pub(crate) const RESOLVED_DISTANCE_SNR: f64 = 25.0;
/// Limits the SNR to 45 dB, beyond which single-precision rounding dominates the likelihood.
pub(crate) const MIN_NOISE_VARIANCE: f64 = 3e-5;
/// The half-width of the fourth moment's confidence interval, in standard deviations.
const CONFIDENCE_STD_DEVS: f64 = 2.5;
/// Two starts whose noise fractions differ by less than this ratio reach the same optimum.
const DISTINCT_START_RATIO: f64 = 2.0;
/// The evidence increment per step below which EM has converged, before the per-symbol term.
const CONVERGENCE_TOLERANCE_NATS: f64 = 0.3;
/// The per-symbol term of that tolerance, in nats: the evidence grows with the frame length.
const CONVERGENCE_TOLERANCE_PER_SYMBOL: f64 = 2e-4;
/// The factor on that tolerance for a fit that only initialises another.
const COARSE_TOLERANCE_FACTOR: f64 = 8.0;
/// A fit stops if its projected evidence is this many tolerances below the best competitor's.
const EARLY_STOPPING_TOLERANCES: f64 = 50.0;
/// An upper estimate of the remaining gain, in units of the last increment.
const PROJECTED_GAIN_FACTOR: f64 = 10.0;
/// Above this noise variance (10 dB SNR), a start is the moment-based one.
const LOW_SNR_NOISE_VARIANCE: f64 = 0.1;
/// The number of EM steps between tests for phase drift.
const DRIFT_TEST_INTERVAL: usize = 4;

impl<'a> SingleStreamFit<'a> {
    /// An initial estimate with a constant phase.
    pub fn with_constant_phase(alphabet: &'a Alphabet, gain: C64, noise_var: f64) -> Self {
        let trajectory = PhaseTrajectory::default();
        Self {
            alphabet,
            gain,
            noise_var,
            trajectory,
            log_likelihood: f64::MIN,
            evidence: f64::MIN,
            is_skipped: false,
        }
    }

    /// Fits a stream of unit power. A fit that cannot reach the `competitor` stops early.
    fn fit(
        stream: Series<'_>,
        profile: &StreamProfile,
        alphabet: &'a Alphabet,
        screening: &Screening,
        competitor: Option<&Self>,
        means: &mut [ComplexBlock],
    ) -> Self {
        let best_competing_score = competitor.map_or(0.0, |fit| fit.evidence.max(0.0));
        let fourth_moment = profile.fourth_moment();
        // The M2M4 estimator: E|u|⁴ − 2 scales with the square of the signal's power fraction.
        let noise_fraction_from_moment = |moment: f64| {
            1.0 - ((moment - 2.0) / (alphabet.fourth_moment - 2.0)).clamp(0.04, 1.0).sqrt()
        };
        let high_snr_noise_fraction = (alphabet.min_distance_sqr / 10.0).min(0.03);
        // PAM's fourth moment is too near a Gaussian's, but its |E u²| equals the signal fraction.
        let pseudo_power =
            || pair_moments(stream.blocks, stream.blocks, stream.len).pseudo[0].norm();
        let fraction = if alphabet.is_pam() {
            1.0 - pseudo_power().max(0.2)
        } else {
            noise_fraction_from_moment(fourth_moment)
        };
        let moment_estimate = fraction.max(high_snr_noise_fraction);
        let (phase, trajectory) = estimate_carrier(stream, alphabet, moment_estimate.max(0.01));
        let initialise = |fraction: f64, gain_offset: C64| {
            let gain = C64::from_polar((1.0 - fraction).sqrt(), phase) * gain_offset.exp();
            Self {
                trajectory: trajectory.clone(),
                ..Self::with_constant_phase(alphabet, gain, fraction / (1.0 - fraction))
            }
        };
        // M2M4 is too noisy for a dense constellation, and EM does not converge to the points from
        // too large a variance, so a second start assumes a high SNR.
        let moment_std_dev =
            1.3 * (alphabet.fourth_moment - 1.0).sqrt() / (stream.len as f64).sqrt();
        let may_have_high_snr = screening.min_noise_fraction
            < DISTINCT_START_RATIO * high_snr_noise_fraction
            && noise_fraction_from_moment(fourth_moment - CONFIDENCE_STD_DEVS * moment_std_dev)
                < DISTINCT_START_RATIO * high_snr_noise_fraction;
        let mut fit = initialise(moment_estimate, C64::ZERO);
        if moment_estimate > DISTINCT_START_RATIO * high_snr_noise_fraction || !may_have_high_snr {
            fit.run_em_coarse(stream, best_competing_score, means);
        }
        if !may_have_high_snr {
            return fit;
        }
        let mut gain_offsets = initial_gain_offsets(alphabet, stream.len);
        if gain_offsets.len() > 1 {
            let mut evidence = |&gain_offset: &C64| {
                let mut trial = initialise(high_snr_noise_fraction, gain_offset);
                trial.e_step(stream, means);
                trial.evidence
            };
            let best = argmax(&gain_offsets.iter().map(&mut evidence).collect::<Vec<_>>());
            gain_offsets.swap(0, best);
        }
        let mut high_snr_fit = initialise(high_snr_noise_fraction, gain_offsets[0]);
        high_snr_fit.run_em_coarse(stream, best_competing_score.max(fit.evidence), means);
        if high_snr_fit.evidence > fit.evidence { high_snr_fit } else { fit }
    }

    /// The fraction of the stream's power that is noise.
    pub fn noise_fraction(&self) -> f64 {
        self.noise_var * self.gain.norm_sqr()
    }

    pub fn is_blurred(&self) -> bool {
        self.alphabet.min_distance_sqr < BLURRED_DISTANCE_SNR * self.noise_var
    }

    pub fn is_resolved(&self) -> bool {
        self.alphabet.min_distance_sqr > RESOLVED_DISTANCE_SNR * self.noise_var
    }

    /// Runs EM to the full tolerance.
    pub fn run_em_to_convergence(&mut self, stream: Series<'_>, means: &mut [ComplexBlock]) {
        self.run_em(stream, 1.0, f64::MIN, means);
    }

    /// Adapts a nearly converged fit to a stream whose carrier has been removed.
    pub fn run_em_with_constant_phase(&mut self, stream: Series<'_>, means: &mut [ComplexBlock]) {
        let statistics = self.e_step(stream, means);
        self.m_step(&statistics);
        self.e_step(stream, means);
    }

    /// Runs EM until it can initialise a joint fit, or cannot reach `best_competing_score`.
    fn run_em_coarse(
        &mut self,
        stream: Series<'_>,
        best_competing_score: f64,
        means: &mut [ComplexBlock],
    ) {
        self.run_em(stream, COARSE_TOLERANCE_FACTOR, best_competing_score, means);
    }

    fn run_em(
        &mut self,
        stream: Series<'_>,
        tolerance_factor: f64,
        best_competing_score: f64,
        means: &mut [ComplexBlock],
    ) {
        const MAX_EM_STEPS: usize = 16;
        let tolerance =
            CONVERGENCE_TOLERANCE_NATS + CONVERGENCE_TOLERANCE_PER_SYMBOL * stream.len as f64;
        for step in 0..MAX_EM_STEPS {
            let previous_evidence = self.evidence;
            let statistics = self.e_step(stream, means);
            let score_increment = self.evidence - previous_evidence;
            // A moment-based start is already near its optimum; a high-SNR start may gain much
            // more.
            let projected_gain = match step {
                0 if self.noise_var > LOW_SNR_NOISE_VARIANCE => 0.5 * best_competing_score,
                _ => PROJECTED_GAIN_FACTOR * score_increment.max(0.0),
            };
            if self.evidence + projected_gain + EARLY_STOPPING_TOLERANCES * tolerance
                < best_competing_score
            {
                return;
            }
            let has_converged = step > 0 && score_increment < tolerance_factor * tolerance;
            let was_constant = self.trajectory.is_constant();
            if has_converged
                || !was_constant
                || step % DRIFT_TEST_INTERVAL == DRIFT_TEST_INTERVAL - 1
            {
                self.refine_trajectory(stream, &statistics, means);
            }
            self.m_step(&statistics);
            if has_converged && was_constant == self.trajectory.is_constant() {
                return;
            }
        }
    }

    /// One EM step on a stream that has changed, leaving `means` and the evidence up to date. The
    /// noise variance takes MacKay's fixed-point step, since EM's is short where points overlap.
    pub fn update(&mut self, stream: Series<'_>, means: &mut [ComplexBlock]) {
        const MAX_STEP_RATIO: f64 = 1.5;
        let (statistics, noise_var) = (self.e_step(stream, means), self.noise_var);
        self.refine_trajectory(stream, &statistics, means);
        self.m_step(&statistics);
        let missing_information = (statistics.variance / noise_var).min(0.9);
        let extrapolation =
            (self.noise_var / noise_var).powf(missing_information / (1.0 - missing_information));
        self.noise_var *= extrapolation.clamp(MAX_STEP_RATIO.recip(), MAX_STEP_RATIO);
        self.noise_var = self.noise_var.max(MIN_NOISE_VARIANCE);
        self.e_step(stream, means);
    }

    /// The stream without its gain and phase trajectory: the points plus noise.
    pub fn correct_symbols(&self, stream: Series<'_>) -> Vec<C32> {
        let (mut symbols, scale) = (to_samples(stream), mimo_core::to_c32(self.gain.inv()));
        symbols.iter_mut().for_each(|symbol| *symbol *= scale);
        self.trajectory.remove_from(&mut symbols);
        symbols
    }

    fn refine_trajectory(
        &mut self,
        stream: Series<'_>,
        statistics: &PosteriorStatistics,
        means: &[ComplexBlock],
    ) {
        let scale = self.gain.inv() / self.noise_var;
        let gradients: Vec<f64> =
            dot_per_block(stream.blocks, means).iter().map(|sum| (sum * scale).im).collect();
        let (information, symmetry) = (statistics.phase_information, self.alphabet.symmetry);
        self.gain *=
            C64::cis(self.trajectory.refine(&gradients, information, stream.len, symmetry));
    }

    /// The E-step, with this `outlier_probability`.
    pub fn compute_posterior(
        &self,
        stream: Series<'_>,
        outlier_probability: f64,
        means: &mut [ComplexBlock],
    ) -> PosteriorStatistics {
        let task = PosteriorInput {
            alphabet: self.alphabet,
            stream,
            scale: self.gain.inv(),
            phasors: &self.trajectory.phasors,
            noise_var: self.noise_var,
            outlier_probability: outlier_probability.max(OUTLIER_PROBABILITY),
        };
        compute_posterior(task, means)
    }

    fn e_step(&mut self, stream: Series<'_>, means: &mut [ComplexBlock]) -> PosteriorStatistics {
        let (statistics, symbols) =
            (self.compute_posterior(stream, OUTLIER_PROBABILITY, means), stream.len as f64);
        self.log_likelihood = symbols * (statistics.log_density - self.gain.norm_sqr().ln() + 1.0);
        self.evidence = self.log_likelihood
            - complexity_penalty::phase_penalty(
                symbols * statistics.phase_information,
                self.alphabet.symmetry,
            )
            - self.trajectory.penalty
            - self.alphabet.penalty;
        statistics
    }

    fn m_step(&mut self, statistics: &PosteriorStatistics) {
        let power = statistics.energy + statistics.variance;
        let mut change = (statistics.cross - statistics.variance) / power;
        let noise_var = statistics.residual + statistics.variance - change.norm_sqr() * power;
        // Limits the decrease, since one step may not remove all of the gain error.
        let noise_var = noise_var.max(self.noise_var / 8.0);
        // A trajectory has had its own Newton step. EM's phase step is too short by the fraction of
        // missing information.
        let phase_step_factor =
            (2.0 * power / (self.noise_var * statistics.phase_information)).clamp(1.0, 4.0);
        change.im *= if self.trajectory.is_constant() { phase_step_factor } else { 0.0 };
        let change = change + 1.0;
        self.gain *= change;
        self.noise_var = (noise_var / change.norm_sqr()).clamp(MIN_NOISE_VARIANCE, 1e3);
    }
}

/// The complex log gains to try around the first estimate. On a short frame the sample power and
/// phase err by more than EM's basin of attraction for a dense constellation.
fn initial_gain_offsets(alphabet: &Alphabet, symbols: usize) -> Vec<C64> {
    let error = ((alphabet.fourth_moment - 1.0).max(0.0) / symbols as f64).sqrt();
    let step = 0.25 * alphabet.min_distance_sqr.sqrt();
    let axis = |error: f64| {
        let half_width = (1.8 * error / step).round().min(6.0) as i32;
        (-half_width..=half_width).map(move |i| f64::from(i) * step)
    };
    axis(error / 2.0).flat_map(|gain| axis(error).map(move |phase| C64::new(gain, phase))).collect()
}
