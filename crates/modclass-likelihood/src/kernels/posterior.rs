//! The E-step for a stream alone: u = x + CN(0, σ²).

use std::f32::consts::LN_2;

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes};
use mimo_core::{C64, to_c32, to_c64};

use super::blocks::valid_lane_mask;
use super::points::{BATCH_BLOCKS, SymbolPosterior, compute_posteriors};
use super::rows::Series;
use crate::alphabet::Alphabet;

/// The input of the E-step. The symbols are u = `scale` · `stream` · conj(`phasors`).
#[derive(Clone, Copy)]
pub(crate) struct PosteriorInput<'a> {
    pub alphabet: &'a Alphabet,
    pub stream: Series<'a>,
    pub scale: C64,
    /// Empty for a constant phase.
    pub phasors: &'a [ComplexBlock],
    pub noise_var: f64,
    /// The mixture weight of the heavy-tailed outlier density.
    pub outlier_probability: f64,
}

/// Means over the symbols, where x̂ is the posterior mean.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PosteriorStatistics {
    /// ln(π f(u)), for the density f.
    pub log_density: f64,
    /// The posterior variance.
    pub variance: f64,
    /// |u − x̂|².
    pub residual: f64,
    /// (u − x̂) x̂*.
    pub cross: C64,
    /// |x̂|².
    pub energy: f64,
    /// The Fisher information on the phase.
    pub phase_information: f64,
}

/// Writes the posterior means, with the rotation by `phasors` restored.
pub(crate) fn compute_posterior(
    input: PosteriorInput<'_>,
    means: &mut [ComplexBlock],
) -> PosteriorStatistics {
    let mut statistics = accumulate_statistics(input, means);
    statistics.log_density -=
        (input.noise_var * input.alphabet.partition_sum).ln() + input.outlier_probability;
    // Until σ² converges, the squared score misestimates the curvature, which has these bounds.
    let max_information = 2.0 * statistics.energy / input.noise_var;
    let min_information = max_information * (1.0 - 2.0 * statistics.variance / input.noise_var);
    statistics.phase_information = (4.0 * statistics.phase_information / input.noise_var.powi(2))
        .max(min_information)
        .min(max_information);
    statistics
}

mimo_core::kernel! {
    fn accumulate_statistics(
        simd,
        input: PosteriorInput<'_>,
        means: &mut [ComplexBlock],
    ) -> PosteriorStatistics {
        let (noise_var, precision) =
            ([input.noise_var as f32; LANES], [input.noise_var.recip() as f32; LANES]);
        let mut posteriors =
            [SymbolPosterior { noise_var, precision, ..SymbolPosterior::default() }; BATCH_BLOCKS];
        let (scale, zero) =
            (ComplexLanes::splat(simd, to_c32(input.scale)), Lanes::splat(simd, 0.0));
        let (mut statistics, inverse_len) =
            (PosteriorStatistics::default(), (input.stream.len as f64).recip());
        for (start, means) in (0..).step_by(BATCH_BLOCKS).zip(means.chunks_mut(BATCH_BLOCKS)) {
            let posteriors = &mut posteriors[..means.len()];
            for (block_index, posterior) in (start..).zip(&mut *posteriors) {
                let u = input.stream.blocks[block_index].lanes(simd) * scale;
                posterior.estimate = match input.phasors.get(block_index) {
                    Some(phasor) => (u * phasor.lanes(simd).conj()).to_block(),
                    None => u.to_block(),
                };
            }
            compute_posteriors(input.alphabet, input.outlier_probability, posteriors);

            let [mut log_density, mut variance, mut residual, mut energy, mut squared_phase_score] =
                [zero; 5];
            let mut cross = ComplexLanes { re: zero, im: zero };
            for ((block_index, posterior), out) in (start..).zip(&*posteriors).zip(means) {
                let valid = valid_lane_mask(simd, input.stream.len - block_index * LANES);
                let mean = posterior.mean.lanes(simd).scale(valid);
                let (error, power) =
                    (posterior.estimate.lanes(simd).scale(valid) - mean, mean.norm_sqr());
                let product = error * mean.conj();
                let ln_sum = Lanes::new(simd, posterior.weight).ln()
                    - Lanes::new(simd, posterior.nearest) * LN_2;
                log_density = ln_sum.mul_add(valid, log_density);
                variance += Lanes::new(simd, posterior.power).mul_add(valid, -power);
                residual += error.norm_sqr();
                energy += power;
                cross += product;
                squared_phase_score = product.im.mul_add(product.im, squared_phase_score);
                *out = match input.phasors.get(block_index) {
                    Some(phasor) => (mean * phasor.lanes(simd)).to_block(),
                    None => mean.to_block(),
                };
            }
            statistics.log_density += f64::from(log_density.sum()) * inverse_len;
            statistics.variance += f64::from(variance.sum()).max(0.0) * inverse_len;
            statistics.residual += f64::from(residual.sum()) * inverse_len;
            statistics.energy += f64::from(energy.sum()) * inverse_len;
            statistics.cross += to_c64(cross.sum()) * inverse_len;
            statistics.phase_information += f64::from(squared_phase_score.sum()) * inverse_len;
        }
        statistics
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::simd::{SimdLevel, with_simd_level};
    use mimo_core::{C32, Modulation, Stream};

    use super::super::points::OUTLIER_PROBABILITY;
    use super::super::rows::{Rows, to_samples};
    use super::*;

    /// The log density, mean and variance of one symbol, from the definition.
    fn reference_posterior(alphabet: &Alphabet, u: C64, noise_var: f64) -> (f64, C64, f64) {
        let points = &alphabet.points;
        let log_prior = |&x: &C32| -alphabet.shaping * to_c64(x).norm_sqr();
        let partition_sum: f64 = points.iter().map(|x| log_prior(x).exp()).sum();
        let mut scores: Vec<f64> =
            points.iter().map(|x| log_prior(x) - (u - to_c64(*x)).norm_sqr() / noise_var).collect();
        let outlier_density =
            OUTLIER_PROBABILITY * (1.0 + noise_var) / (1.0 + noise_var + u.norm_sqr()).powi(2);
        scores.push((outlier_density * noise_var * partition_sum).ln());
        let probabilities = mimo_core::softmax(&scores);
        let weighted = || probabilities.iter().zip(points.iter().copied().map(to_c64).chain([u]));
        let mean: C64 = weighted().map(|(p, x)| p * x).sum();
        let point_variance: f64 = weighted().map(|(p, x)| p * (x - mean).norm_sqr()).sum();
        let variance = point_variance + probabilities[points.len()] * noise_var;
        (
            mimo_core::log_sum_exp(&scores)
                - (noise_var * partition_sum).ln()
                - OUTLIER_PROBABILITY,
            mean,
            variance,
        )
    }

    #[test]
    fn posterior_at_every_geometry_simd_level_and_tail_matches_definition() {
        let mut alphabets: Vec<Alphabet> =
            Modulation::ALL.map(|m| Alphabet::new(m.name(), m.constellation().points())).into();
        let qams = alphabets.iter().filter(|alphabet| alphabet.is_qam());
        alphabets.extend(qams.map(|qam| qam.get_shaped(1.4).clone()).collect::<Vec<_>>());
        alphabets.push(Alphabet::ring());
        alphabets.push(Alphabet::new("custom", &[C32::ONE, C32::I, C32::new(-0.6, -0.8)]));
        for (alphabet, len) in
            alphabets.iter().flat_map(|alphabet| (1..35).map(move |len| (alphabet, len)))
        {
            let noise_var = [1.0, 0.1, 0.003][len % 3];
            let mut symbols = vec![C32::ZERO; len];
            Stream::new(1, len as u64).fill_gaussian(1.0, &mut symbols);
            let (rows, mut means) = (Rows::from_samples(&symbols), Rows::zeros(1, len));
            let expected: Vec<_> = symbols
                .iter()
                .map(|&u| reference_posterior(alphabet, to_c64(u), noise_var))
                .collect();
            let mean_of = |field: fn(&(f64, C64, f64)) -> f64| {
                expected.iter().map(field).sum::<f64>() / len as f64
            };
            for level in SimdLevel::ALL {
                let input = PosteriorInput {
                    alphabet,
                    stream: rows.series(0),
                    scale: C64::ONE,
                    phasors: &[],
                    noise_var,
                    outlier_probability: OUTLIER_PROBABILITY,
                };
                let statistics =
                    with_simd_level(level, || compute_posterior(input, means.row_mut(0)));
                assert!(
                    (statistics.log_density - mean_of(|e| e.0)).abs() < 1e-5 + 1e-6 / noise_var
                );
                assert!((statistics.variance - mean_of(|e| e.2)).abs() < 1e-4);
                for (&mean, expected) in to_samples(means.series(0)).iter().zip(&expected) {
                    assert!((to_c64(mean) - expected.1).norm() < 1e-4);
                }
            }
        }
    }
}
