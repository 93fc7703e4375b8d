//! Goodness-of-fit tests for the best candidate.
//!
//! The fitted noise variance absorbs a wrong constellation, so the likelihood alone cannot reject
//! one. The test statistic is the Kullback–Leibler (KL) divergence of the fit from the symbols'
//! distribution, with a nearest-neighbour entropy estimate. Continuous distributions are too close
//! to a dense constellation for that test, so they get likelihood ratio tests, as do the built-in
//! constellations that are not candidates.

use std::sync::LazyLock;

use mimo_core::simd::ComplexBlock;
use mimo_core::{C32, C64, Stream};

use crate::alphabet::Alphabet;
use crate::alternatives::{RING, get_filled_outline};
use crate::kernels::{Rows, Series, mean_log_neighbour_distance};
use crate::single_stream::{MIN_NOISE_VARIANCE, SingleStreamFit};

/// One stream's test statistics, as totals that add over streams and frames.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GoodnessOfFit {
    /// The symbols that `excess_kl_divergence` is over.
    symbols: f64,
    /// The KL divergence in nats, minus the allowance for hardware distortion.
    excess_kl_divergence: f64,
    /// The log likelihood over that of a ring, for an alphabet of constant envelope.
    pub ring_log_ratio: f64,
    /// The log likelihood over that of the best other alternative, plus an allowance.
    alternative_log_ratio: f64,
}

/// The sample size of the KL test; a larger one would detect only hardware distortion.
const MAX_SAMPLED_SYMBOLS: usize = 1024;
/// The standard deviation of one symbol's term of the divergence, in nats.
const DIVERGENCE_STD_DEV: f64 = 1.0;
/// The fraction of symbols that may be of another constellation, as headers and pilots are.
const OUTLIER_FRACTION: f64 = 0.012;
/// The fraction of symbol periods in which the other streams may be cancelled wrongly.
const CANCELLATION_ERROR_FRACTION: f64 = 0.2;
/// The d²min/σ² from which the points count as fully resolved.
pub(crate) const RESOLVED_DISTANCE_SNR: f64 = 15.0;
/// The divergence that is always tolerated, in nats per symbol.
const BASE_DIVERGENCE_ALLOWANCE: f64 = 0.04;
/// The further allowance for resolved points, at which distortion is visible, in nats per symbol.
const RESOLVED_DIVERGENCE_ALLOWANCE: f64 = 0.26;
/// Above this resolvability the KL test alone rejects a continuous distribution.
const MAX_RATIO_TEST_RESOLVABILITY: f64 = 0.75;
/// In stronger noise (below 16 dB SNR), a dense grid and its outline are indistinguishable.
const MAX_OUTLINE_TEST_NOISE_VARIANCE: f64 = 0.025;
/// What a sum of two streams may gain from hardware distortion, in nats per symbol.
const SUM_ALLOWANCE: f64 = 0.04;
/// What an alternative may gain from hardware distortion, in nats per symbol.
const ALTERNATIVE_ALLOWANCE: f64 = 5e-3;
/// The d²min (256QAM's) below which that allowance shrinks in proportion.
const MIN_COMPRESSED_DISTANCE_SQR: f64 = 0.023;
/// No receiver leaves less noise than this (42 dB SNR) around the points of a real signal.
const MIN_SHAPED_NOISE_VARIANCE: f64 = 2.0 * MIN_NOISE_VARIANCE;
/// The KL test's threshold in standard deviations: a false-alarm probability of about 10⁻³.
const REJECTION_STD_DEVS: f64 = 3.0;
/// A fit is rejected below this log likelihood ratio, in nats: odds of about 1 to 400.
const MIN_ALTERNATIVE_LOG_RATIO: f64 = -6.0;
/// The most that one stream which passes, or is not tested, counts for the others.
const MAX_ALTERNATIVE_LOG_RATIO: f64 = 3.0;
/// A point is in use if it occurs at this fraction of the uniform rate.
const MIN_RELATIVE_POINT_COUNT: f64 = 0.1;
/// With fewer of the expected points in use, the symbols are from another constellation.
const MIN_USED_POINT_FRACTION: f64 = 0.9;

/// Fixed Gaussian noise of unit variance.
static DITHER: LazyLock<Vec<C32>> = LazyLock::new(|| {
    let mut dither = vec![C32::ZERO; MAX_SAMPLED_SYMBOLS];
    Stream::new(0, 0).fill_gaussian(1.0, &mut dither);
    dither
});

impl GoodnessOfFit {
    /// Tests whether `symbols` are the points of `alphabet` in noise of variance `noise_var`.
    pub fn from_symbols(
        symbols: &[C32],
        alphabet: &Alphabet,
        noise_var: f64,
        has_cancelled_interference: bool,
    ) -> Self {
        // Gaussian noise on a converter's grid is exactly a shaped QAM without noise.
        if alphabet.shaping > 0.0 && noise_var < MIN_SHAPED_NOISE_VARIANCE {
            return Self { alternative_log_ratio: f64::NEG_INFINITY, ..Self::default() };
        }
        let step = symbols.len().div_ceil(MAX_SAMPLED_SYMBOLS) | 1;
        let mut points: Vec<C32> = symbols.iter().copied().step_by(step).collect();
        // Dither masks quantisation and small distortions, and leaves the points resolved.
        let dither_variance = alphabet.min_distance_sqr / 50.0;
        let amplitude = dither_variance.sqrt() as f32;
        points
            .iter_mut()
            .zip(DITHER.iter())
            .for_each(|(point, dither)| *point += dither * amplitude);

        let (count, noise_var) = (points.len() as f64, noise_var + dither_variance);
        let (rows, mut means) = (Rows::from_samples(&points), Rows::allocate(1, points.len()));
        let (stream, means) = (rows.series(0), means.row_mut(0));
        let candidate = SingleStreamFit::with_constant_phase(alphabet, C64::ONE, noise_var);
        // Distortion is detectable only where the points are resolved.
        let resolvability =
            (alphabet.min_distance_sqr / noise_var / RESOLVED_DISTANCE_SNR).min(1.0);
        let log_density = candidate
            .compute_posterior(stream, OUTLIER_FRACTION * resolvability, means)
            .log_density;
        // Kozachenko and Leonenko's estimate for second neighbours, less ln π: ψ(2) = 0.4228.
        let entropy = mean_log_neighbour_distance(&points) + (count - 0.5).ln() - 0.4228;
        let divergence = -entropy - log_density;
        let mut excess_kl_divergence = divergence
            - (BASE_DIVERGENCE_ALLOWANCE + RESOLVED_DIVERGENCE_ALLOWANCE * resolvability);
        if excess_kl_divergence > 0.0 && has_cancelled_interference {
            // Residual interference varies between symbol periods, so the noise is heavy-tailed.
            let refitted = [OUTLIER_FRACTION, CANCELLATION_ERROR_FRACTION].map(|fraction| {
                refit_noise_variance(stream, candidate.clone(), fraction * resolvability, means)
            });
            excess_kl_divergence -= (refitted[0].max(refitted[1]) - log_density).max(0.0);
        }
        if excess_kl_divergence > 0.0 && alphabet.shaping == 0.0 {
            excess_kl_divergence -= symbol_prior_divergence(&points, alphabet);
        }

        let mut goodness = Self {
            symbols: count,
            excess_kl_divergence: count * excess_kl_divergence,
            ..Self::default()
        };
        (goodness.ring_log_ratio, goodness.alternative_log_ratio) =
            (f64::INFINITY, MAX_ALTERNATIVE_LOG_RATIO);
        // Resolved points need no likelihood ratio test. Otherwise the test uses every symbol.
        if resolvability > MAX_RATIO_TEST_RESOLVABILITY {
            return goodness;
        }
        let initialise = |alphabet, fraction| {
            SingleStreamFit::with_constant_phase(alphabet, C64::ONE, fraction * noise_var)
        };
        let log_ratio_against =
            |alternative| log_likelihood_ratio(symbols, initialise(alphabet, 1.0), alternative);
        if alphabet.has_constant_envelope() {
            goodness.ring_log_ratio = log_ratio_against(initialise(&RING, 1.0));
        } else if noise_var < MAX_OUTLINE_TEST_NOISE_VARIANCE
            && let Some(outline) = get_filled_outline(alphabet)
        {
            // Only the boundary distinguishes the two, and amplifier compression may sharpen it.
            // It is sharp already in the densest grids, which are never sent compressed.
            let fraction = (alphabet.min_distance_sqr / MIN_COMPRESSED_DISTANCE_SQR).min(1.0);
            let log_ratio = log_ratio_against(initialise(outline, 0.3))
                + ALTERNATIVE_ALLOWANCE * fraction * symbols.len() as f64;
            goodness.alternative_log_ratio = goodness.alternative_log_ratio.min(log_ratio);
        }
        goodness
    }

    /// Adds the fit's `log_ratio` over another constellation's, on `symbol_count` symbols.
    pub fn add_constellation_test(&mut self, log_ratio: f64, symbol_count: usize) {
        let log_ratio = log_ratio + ALTERNATIVE_ALLOWANCE * symbol_count as f64;
        self.alternative_log_ratio = self.alternative_log_ratio.min(log_ratio);
    }

    /// Adds the fit's `log_ratio` over a sum of two streams, on `symbol_count` symbols.
    pub fn add_sum_test(&mut self, log_ratio: f64, symbol_count: usize) {
        let log_ratio = log_ratio + SUM_ALLOWANCE * symbol_count as f64;
        self.alternative_log_ratio = self.alternative_log_ratio.min(log_ratio);
    }

    /// Whether the divergence is more than the estimate's own noise explains.
    pub fn diverges(&self) -> bool {
        self.excess_kl_divergence > REJECTION_STD_DEVS * DIVERGENCE_STD_DEV * self.symbols.sqrt()
    }

    pub fn is_rejected(&self) -> bool {
        self.diverges() || self.alternative_log_ratio < MIN_ALTERNATIVE_LOG_RATIO
    }
}

/// The mean log density at this `outlier_probability`, with the noise variance re-estimated by EM.
fn refit_noise_variance(
    stream: Series<'_>,
    mut fit: SingleStreamFit<'_>,
    outlier_probability: f64,
    means: &mut [ComplexBlock],
) -> f64 {
    let step = |_| {
        let statistics = fit.compute_posterior(stream, outlier_probability, means);
        fit.noise_var = (statistics.residual + statistics.variance).max(MIN_NOISE_VARIANCE);
        statistics.log_density
    };
    (0..5).map(step).fold(f64::MIN, f64::max)
}

/// The log likelihood of one fit over another's, once both have converged.
fn log_likelihood_ratio<'a>(
    symbols: &[C32],
    candidate: SingleStreamFit<'a>,
    alternative: SingleStreamFit<'a>,
) -> f64 {
    let (rows, mut means) = (Rows::from_samples(symbols), Rows::allocate(1, symbols.len()));
    let [candidate, alternative] = [candidate, alternative].map(|mut fit| {
        fit.run_em_to_convergence(rows.series(0), means.row_mut(0));
        fit.log_likelihood
    });
    candidate - alternative
}

/// The divergence due to unequal symbol frequencies, as preambles and idle bytes cause. It is zero
/// unless nearly all points occur.
fn symbol_prior_divergence(symbols: &[C32], alphabet: &Alphabet) -> f64 {
    let mut counts = vec![0.0; alphabet.points.len()];
    symbols.iter().for_each(|&symbol| counts[alphabet.nearest_point_index(symbol)] += 1.0);
    let uniform_count = symbols.len() as f64 / counts.len() as f64;
    let used_point_count =
        counts.iter().filter(|&&counts| counts > MIN_RELATIVE_POINT_COUNT * uniform_count).count()
            as f64;
    if used_point_count
        < MIN_USED_POINT_FRACTION * counts.len() as f64 * (1.0 - (-0.5 * uniform_count).exp())
    {
        return 0.0;
    }
    let log_ratio: f64 =
        counts.iter().filter(|&&n| n > 0.0).map(|n| n * (n / uniform_count).ln()).sum();
    (log_ratio - counts.len() as f64 / 2.0).max(0.0) / symbols.len() as f64
}

impl std::iter::Sum for GoodnessOfFit {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), |a, b| Self {
            symbols: a.symbols + b.symbols,
            excess_kl_divergence: a.excess_kl_divergence + b.excess_kl_divergence,
            ring_log_ratio: a.ring_log_ratio + b.ring_log_ratio,
            alternative_log_ratio: a.alternative_log_ratio + b.alternative_log_ratio,
        })
    }
}
