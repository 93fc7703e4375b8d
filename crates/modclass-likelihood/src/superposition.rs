//! Tests whether a separated stream is the sum of two. A receiver sees such a sum where there are
//! more streams than antennas, or where two channels coincide, and it resembles a denser
//! constellation.

use std::f64::consts::PI;
use std::sync::{LazyLock, OnceLock};

use mimo_core::{C32, C64, Matrix, Modulation, to_c32, to_c64, to_db};

use crate::alphabet::{Alphabet, Signature};
use crate::kernels::{PairModel, Rows, compute_pair_posterior, mix_row, to_samples};
use crate::screening::{Screening, StreamProfile};
use crate::single_stream::{MIN_NOISE_VARIANCE, RESOLVED_DISTANCE_SNR, SingleStreamFit};

/// The modulations whose sums are tested. Denser ones are nearly Gaussian in a sum.
pub(crate) const SUMMED_MODULATIONS: [Modulation; 4] =
    [Modulation::Bpsk, Modulation::Qpsk, Modulation::Psk8, Modulation::Qam16];

/// One modulation's sums, against the stream's own fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SumEvidence {
    /// The log Bayes factor for a sum.
    pub log_ratio: f64,
    /// The level of the I/Q image that gives one stream the same distribution, if there is one.
    pub image_db: Option<f64>,
}

/// The sums of two streams of one alphabet, on a polar grid of their relative gain.
struct SumFamily {
    alphabet: Alphabet,
    /// Each gain stands for its conjugate too, whose signature is the same.
    grid: Vec<(C64, OnceLock<Signature>)>,
}

/// The model u = a x₁ + b x₂ + noise.
#[derive(Clone, Copy)]
struct SumFit {
    gains: [C64; 2],
    noise_var: f64,
    /// Over that of Gaussian samples of unit power.
    log_likelihood: f64,
}

static FAMILIES: LazyLock<[SumFamily; SUMMED_MODULATIONS.len()]> =
    LazyLock::new(|| SUMMED_MODULATIONS.map(SumFamily::new));

/// The step of the relative gain's grid, within which EM converges.
const GAIN_STEP: f64 = 0.125;
/// The grid starts at −12 dB. A weaker stream does not make another resemble a denser one.
const MIN_GAIN_STEPS: usize = 2;
/// A sum has at least the E|u|⁴ of its points, and the sample's errs by this over √length.
const MAX_MOMENT_ERROR: f64 = 2.0;
/// The screening gain from which a sum is fitted, in nats for each stream that would have to be one.
const MIN_SCREENING_GAIN_NATS: f64 = 2.0;
/// The prior penalty of the relative gain where the points are not resolved, in nats.
const MIN_GAIN_PENALTY_NATS: f64 = 2.0;
/// A sum that equals the stream's own constellation gains nothing and pays that penalty. With more
/// streams than this, the odds that a hidden stream has such a gain in each are negligible.
const MAX_COINCIDING_STREAMS: usize = 2;
/// A family whose log ratio has fallen to this is not tested on further streams.
const MIN_OPEN_LOG_RATIO: f64 = -10.0;
/// The number of grid points from which EM starts.
const START_COUNT: usize = 2;
/// The |1 + gᴹ| below which the M-th power line is too weak to give the phase.
const MIN_LINE_MAGNITUDE: f64 = 0.7;
const MAX_EM_STEPS: usize = 12;
/// The gain per step below which EM has converged, in nats.
const CONVERGENCE_TOLERANCE_NATS: f64 = 0.5;
/// A fit that trails by more than this multiple of its last gain stops.
const PROJECTED_GAIN_FACTOR: f64 = 6.0;

/// The test of the streams of one fit, strongest first. A hidden stream makes a sum of each stream
/// that has another modulation, so one that is clearly no sum ends the test of that family.
pub(crate) struct SumTest {
    stream_count: usize,
    /// Each family's log ratios, summed over the streams so far that have another modulation.
    totals: [f64; SUMMED_MODULATIONS.len()],
}

impl SumTest {
    pub fn new(stream_count: usize) -> Self {
        Self { stream_count, totals: [0.0; _] }
    }

    /// Whether any family is still tested on a stream of `alphabet` in this noise.
    pub fn is_open(&self, alphabet: &Alphabet, noise_var: f64) -> bool {
        let is_resolved = alphabet.min_distance_sqr > RESOLVED_DISTANCE_SNR * noise_var;
        FAMILIES.iter().zip(self.totals).any(|(family, total)| {
            total > MIN_OPEN_LOG_RATIO
                && (!is_resolved
                    || self.stream_count <= MAX_COINCIDING_STREAMS && family.may_coincide(alphabet))
        })
    }

    /// The evidence for each of [`SUMMED_MODULATIONS`] in a row of unit power without a carrier, to
    /// which `own` has converged.
    pub fn add_stream(
        &mut self,
        row: &Rows,
        profile: &StreamProfile,
        own: &SingleStreamFit<'_>,
    ) -> [SumEvidence; SUMMED_MODULATIONS.len()] {
        let own_score = profile.screen(own.alphabet.get_signature()).score;
        std::array::from_fn(|index| {
            let (family, total) = (&FAMILIES[index], &mut self.totals[index]);
            if *total <= MIN_OPEN_LOG_RATIO {
                return SumEvidence::EXCLUDED;
            }
            let evidence = family.test(row, profile, own, own_score, self.stream_count);
            if own.alphabet.name != family.alphabet.name {
                *total += evidence.log_ratio;
            }
            evidence
        })
    }
}

impl SumEvidence {
    const EXCLUDED: Self = Self { log_ratio: f64::NEG_INFINITY, image_db: None };
}

impl SumFamily {
    fn new(modulation: Modulation) -> Self {
        let alphabet = Alphabet::new(modulation.name(), modulation.constellation().points());
        let half_sector = PI / alphabet.symmetry as f64;
        let list_ring = |steps: usize| {
            let count = (steps as f64 * half_sector).ceil();
            let phases = (0..=count as usize).map(move |index| half_sector * index as f64 / count);
            phases.map(move |phase| {
                (C64::from_polar(steps as f64 * GAIN_STEP, phase), OnceLock::new())
            })
        };
        let grid = (MIN_GAIN_STEPS..=GAIN_STEP.recip() as usize).flat_map(list_ring).collect();
        Self { alphabet, grid }
    }

    /// Some sums are a constellation, and only a fit shows how near a stream of `other` is to one.
    fn may_coincide(&self, other: &Alphabet) -> bool {
        let has_sum_size = other.points.len() == self.alphabet.points.len().pow(2);
        let may_be_shaped_sum = other.shaping > 0.0 && self.alphabet.is_qam();
        !self.alphabet.is_dense_psk() && (has_sum_size || may_be_shaped_sum)
    }

    fn test(
        &self,
        row: &Rows,
        profile: &StreamProfile,
        own: &SingleStreamFit<'_>,
        own_score: f64,
        stream_count: usize,
    ) -> SumEvidence {
        let (alphabet, length) = (&self.alphabet, row.len() as f64);
        let mut evidence = SumEvidence::EXCLUDED;
        let has_few_streams = stream_count <= MAX_COINCIDING_STREAMS;
        let may_coincide = has_few_streams && !own.is_blurred() && self.may_coincide(own.alphabet);
        if own.is_resolved() && !may_coincide {
            return evidence;
        }
        let mut starts = self.screen_grid(profile, own, length);
        let Some(&(_, best)) = starts.first() else { return evidence };
        // The screening ignores the stream's points, which only a fit can match.
        evidence.log_ratio = best.score - own_score.max(own.evidence) - MIN_GAIN_PENALTY_NATS;
        let is_promising = best.score > own_score + MIN_SCREENING_GAIN_NATS * stream_count as f64
            || (has_few_streams
                && !alphabet.is_qam()
                && best.score > own.evidence - MIN_SCREENING_GAIN_NATS);
        if !is_promising {
            let is_on_axis = |gain: &C64| (gain.re * gain.im).abs() < 1e-9;
            starts.retain(|(gain, _)| may_coincide && is_on_axis(gain));
        }
        let may_be_shaped_sum = own.alphabet.shaping > 0.0 && alphabet.is_qam();
        starts.truncate(if is_promising || may_be_shaped_sum { START_COUNT } else { 1 });
        let Some(fit) = self.fit(row, &starts, own.log_likelihood) else { return evidence };
        // Laplace's approximation for the complex gain, within a sector of the unit disc.
        let information = length * (fit.log_likelihood / length).clamp(0.0, 1.0) / fit.noise_var;
        let penalty = (information / alphabet.symmetry as f64).ln_1p().max(MIN_GAIN_PENALTY_NATS);
        let [a, b] = fit.gains;
        let [direct, image] = [a + C64::I * b, a - C64::I * b].map(|gain| gain.norm_sqr());
        SumEvidence {
            log_ratio: evidence
                .log_ratio
                .max(fit.log_likelihood - penalty - own.log_likelihood + own.alphabet.penalty),
            image_db: (alphabet.is_real && !own.alphabet.is_real)
                .then(|| -to_db(direct / image).abs()),
        }
    }

    /// The gains that the fourth moment allows, the best first.
    fn screen_grid(
        &self,
        profile: &StreamProfile,
        own: &SingleStreamFit<'_>,
        length: f64,
    ) -> Vec<(C64, Screening)> {
        let (points, error) = (&self.alphabet.points, MAX_MOMENT_ERROR / length.sqrt());
        // The sum's noise is at most that of a fit which absorbs the second stream.
        let signal_moment = 2.0 + (profile.fourth_moment() - 2.0) * (1.0 + own.noise_var).powi(2);
        let allowed = signal_moment - error..profile.fourth_moment() + error;
        let mut starts = Vec::new();
        for (gain, signature) in &self.grid {
            let (power, improper) = (gain.norm_sqr(), f64::from(self.alphabet.is_real));
            let cross_terms = 4.0 * power + 2.0 * improper * (gain * gain).re;
            let moment = (self.alphabet.fourth_moment * (1.0 + power * power) + cross_terms)
                / (1.0 + power).powi(2);
            if allowed.contains(&moment) {
                let signature = signature.get_or_init(|| {
                    let (gain, scale) = (to_c32(*gain), (1.0 + power).sqrt() as f32);
                    let sums = points
                        .iter()
                        .flat_map(|a| points.iter().map(move |b| (a + gain * b) / scale));
                    Signature::new(&sums.collect::<Vec<C32>>(), 0.0)
                });
                starts.push((*gain, profile.screen(signature)));
            }
        }
        starts.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        starts
    }

    /// EM from the best of the `starts`, their conjugates and two phases of each. It stops early if
    /// it cannot reach `target`.
    fn fit(&self, row: &Rows, starts: &[(C64, Screening)], target: f64) -> Option<SumFit> {
        starts.first()?;
        let order = self.alphabet.symmetry as u32;
        let sum_powers =
            |points: &[C32]| points.iter().map(|&x| to_c64(x.powu(order))).sum::<C64>();
        let line = sum_powers(&to_samples(row.series(0))) / sum_powers(&self.alphabet.points);
        let mut best: Option<(SumFit, SumFit)> = None;
        for &(gain, Screening { noise_fraction, .. }) in starts {
            let gains = [gain, gain.conj()].into_iter().take(if gain.im > 0.0 { 2 } else { 1 });
            for gain in gains {
                // The two streams' lines may cancel, and then do not give the phase.
                let expected_line = 1.0 + gain.powu(order);
                let is_weak =
                    expected_line.norm() < MIN_LINE_MAGNITUDE || self.alphabet.is_dense_psk();
                for half_sectors in 0..=u8::from(is_weak) {
                    let phase = (line.arg() - expected_line.arg() + PI * f64::from(half_sectors))
                        / f64::from(order);
                    let a = C64::from_polar(
                        ((1.0 - noise_fraction) / (1.0 + gain.norm_sqr())).sqrt(),
                        phase,
                    );
                    let mut fit = SumFit {
                        gains: [a, a * gain],
                        noise_var: noise_fraction,
                        log_likelihood: f64::MIN,
                    };
                    let next = fit.run_em_step(row, &self.alphabet);
                    best = best
                        .filter(|best| best.0.log_likelihood > fit.log_likelihood)
                        .or(Some((fit, next)));
                }
            }
        }
        let (mut fit, mut next) = best?;
        for _ in 0..MAX_EM_STEPS {
            let mut trial = next;
            next = trial.run_em_step(row, &self.alphabet);
            let gain = trial.log_likelihood - fit.log_likelihood;
            fit = if gain > 0.0 { trial } else { break };
            if gain < CONVERGENCE_TOLERANCE_NATS
                || fit.log_likelihood + PROJECTED_GAIN_FACTOR * gain < target
            {
                break;
            }
        }
        Some(fit)
    }
}

impl SumFit {
    /// Sets the log likelihood, and returns the next parameters.
    fn run_em_step(&mut self, row: &Rows, alphabet: &Alphabet) -> Self {
        // With z₁ = u/a and z₂ = 0, the pair's errors are e = −x₂ and r = z₁ − x₁ + (b/a) e.
        let ([a, b], mut errors) = (self.gains, Rows::zeros(2, row.len()));
        mix_row(&[(&[a.inv()], row.blocks())], errors.row_mut(0));
        let model = PairModel {
            alphabets: [alphabet; 2],
            phasors: [&[]; 2],
            coupling: -b / a,
            noise_var: self.noise_var / a.norm_sqr(),
            second_precision: 0.0,
        };
        let statistics = compute_pair_posterior(model, &mut errors);
        self.log_likelihood = row.len() as f64 * (statistics.log_density - a.norm_sqr().ln() + 1.0);

        // The second moments of (u, r, e) give those of (x₁, x₂, u), and so the regression.
        let correlations = row.correlation(&errors);
        let (ur, ue, re) = (correlations[(0, 0)], correlations[(0, 1)], statistics.cross);
        let [rr, ee] = statistics.powers.map(C64::from);
        let moments = [[C64::ONE, ur, ue], [ur.conj(), rr, re], [ue.conj(), re.conj(), ee]];
        let (zero, one) = (C64::ZERO, C64::ONE);
        let weights = [[a.inv(), -one, b / a], [zero, zero, -one], [one, zero, zero]];
        let [moments, weights] = [moments, weights].map(|m| Matrix::from_fn(3, 3, |r, c| m[r][c]));
        let covariance =
            (&weights * &moments).mul_adjoint(&weights).plus_diagonal(MIN_NOISE_VARIANCE);
        let Some(l) = covariance.cholesky() else { return *self };
        let b = l[(2, 1)] / l[(1, 1)];
        let gains = [(l[(2, 0)] - b * l[(1, 0)]) / l[(0, 0)], b];
        Self { gains, noise_var: l[(2, 2)].norm_sqr(), log_likelihood: f64::MIN }
    }
}
