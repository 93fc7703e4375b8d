//! Screens constellations by statistics that are measured once per stream and need no carrier: the
//! amplitude histogram, and the lines of the second and fourth powers (Swami and Sadler 2000).
//! Screening a constellation takes about a thousandth of the time of fitting it.

use std::sync::LazyLock;

use mimo_core::simd::LANES;

use crate::alphabet::{Signature, compute_tabulated_noise_fraction};
use crate::kernels::{
    AmplitudeStatistics, COHERENT_BLOCKS, Series, measure_amplitudes, score_histogram,
};

/// The statistics of a stream of unit power.
pub(crate) struct StreamProfile {
    sums: AmplitudeStatistics,
    length: f64,
}

/// One alphabet's screening result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Screening {
    /// The log likelihood of the amplitudes alone, over that of Gaussian samples.
    pub amplitude_log_likelihood: f64,
    /// That, less the nats by which the lines contradict the alphabet.
    pub score: f64,
    /// The maximum-likelihood fraction of the power that is noise, and its lower confidence limit.
    /// The limit is 0 if the histogram is too coarse to show one.
    pub noise_fraction: f64,
    pub min_noise_fraction: f64,
}

/// The drop of the log likelihood at the noise fraction's confidence limit: three standard
/// deviations.
const CONFIDENCE_NATS: f32 = 4.5;
/// The fraction of a real stream's lagged square that phase noise may leave.
const MIN_LAGGED_COHERENCE: f64 = 0.7;

/// The noise fraction between each level of the table and the next.
static HALF_LEVEL_NOISE_FRACTIONS: LazyLock<[f64; LANES]> = LazyLock::new(|| {
    std::array::from_fn(|level| compute_tabulated_noise_fraction(level as f64 + 0.5))
});

impl StreamProfile {
    pub fn new(stream: Series<'_>) -> Self {
        Self { sums: measure_amplitudes(stream), length: stream.len as f64 }
    }

    /// E|u|⁴.
    pub fn fourth_moment(&self) -> f64 {
        self.sums.fourth_moment / self.length
    }

    /// E|u|⁴ − 2 − |E u²|², which is negative for every constellation and shrinks in noise.
    pub fn compute_cumulant(&self) -> f64 {
        self.fourth_moment() - 2.0 - self.sums.lagged_square.norm() / self.length
    }

    pub fn screen(&self, signature: &Signature) -> Screening {
        let scores = score_histogram(&self.sums.histogram, &signature.amplitudes);
        let peak = (0..LANES)
            .fold(0, |best, level| if scores[level] > scores[best] { level } else { best });
        let (offset, gain) = match scores.get(peak.saturating_sub(1)..peak + 2) {
            Some(&[before, centre, after]) if before + after < 2.0 * centre => {
                let offset = 0.5 * (after - before) / (2.0 * centre - before - after);
                (offset, 0.25 * (after - before) * offset)
            }
            _ => (0.0, 0.0),
        };
        let noise_fraction = compute_tabulated_noise_fraction(peak as f64 + f64::from(offset));
        let last_plausible = scores.iter().rposition(|&s| s > scores[peak] - CONFIDENCE_NATS);
        let min_noise_fraction = (last_plausible.filter(|level| level + 1 < LANES))
            .map_or(0.0, |level| HALF_LEVEL_NOISE_FRACTIONS[level]);
        let amplitude_log_likelihood = f64::from(scores[peak] + gain) + self.length;
        let score = amplitude_log_likelihood - self.test_lines(signature, 1.0 - noise_fraction);
        Screening { amplitude_log_likelihood, score, noise_fraction, min_noise_fraction }
    }

    /// Half the squared z-scores of the lines. A carrier offset can only weaken a line, so only an
    /// excess counts; the lagged square, which it leaves intact, also tests for a deficit.
    fn test_lines(&self, signature: &Signature, signal_fraction: f64) -> f64 {
        let (sums, length) = (&self.sums, self.length);
        let coherent_length = length.min((COHERENT_BLOCKS * LANES) as f64);
        let test_excess = |line_power: f64, energy: f64, expected: f64| {
            let magnitude = ((line_power - energy).max(0.0) / (length * coherent_length)).sqrt();
            (length * (magnitude - expected).max(0.0)).powi(2) / energy.max(f64::MIN_POSITIVE)
        };
        let square = signature.line_magnitudes[0] * signal_fraction;
        let fourth = signature.line_magnitudes[1] * signal_fraction.powi(2);
        let pair_count = length - LANES as f64;
        let deficit = MIN_LAGGED_COHERENCE * square * square * pair_count
            - sums.lagged_square.norm_sqr().sqrt();
        test_excess(sums.line_powers[0], sums.fourth_moment, square)
            + test_excess(sums.line_powers[1], sums.eighth_moment, fourth)
            + deficit.max(0.0).powi(2) / (pair_count * self.fourth_moment().powi(2)).max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::simd::{SimdLevel, with_simd_level};
    use mimo_core::{C32, Modulation, Stream};

    use super::*;
    use crate::alphabet::Alphabet;
    use crate::kernels::Rows;

    #[test]
    fn true_constellation_is_near_the_best_score_with_the_true_noise() {
        const LENGTH: usize = 4001;
        const NOISE_FRACTION: f32 = 0.08;
        let alphabets =
            Modulation::ALL.map(|m| Alphabet::new(m.name(), m.constellation().points()));
        for (index, alphabet) in alphabets.iter().enumerate() {
            let (mut random, mut symbols) = (Stream::new(1, index as u64), vec![C32::ZERO; LENGTH]);
            let mut noise = symbols.clone();
            random.fill_symbols(&alphabet.points, &mut symbols);
            random.fill_gaussian(NOISE_FRACTION, &mut noise);
            for (time, (symbol, noise)) in symbols.iter_mut().zip(noise).enumerate() {
                let gain = C32::from_polar((1.0 - NOISE_FRACTION).sqrt(), 0.05 * time as f32);
                *symbol = *symbol * gain + noise;
            }
            let rows = Rows::from_samples(&symbols);
            let results = with_simd_level(SimdLevel::ALL[index % 3], || {
                let profile = StreamProfile::new(rows.series(0));
                alphabets.each_ref().map(|other| profile.screen(other.get_signature()))
            });
            let own = results[index];
            // By Markov's inequality, a wrong model wins by 7 nats with a probability under e⁻⁷.
            assert!(results.iter().all(|other| other.score < own.score + 7.0), "{}", alphabet.name);
            assert!((own.noise_fraction - f64::from(NOISE_FRACTION)).abs() < 0.025, "{own:?}");
            assert!(own.min_noise_fraction < f64::from(NOISE_FRACTION), "{own:?}");
        }
    }
}
