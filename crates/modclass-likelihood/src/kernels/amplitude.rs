//! Kernels for the distribution of a stream's amplitude, which does not depend on its carrier.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C64, to_c64};

use super::rows::Series;
use crate::alphabet::{AMPLITUDE_BINS, AmplitudeTable, BINS_PER_UNIT};

/// The blocks over which a residual carrier offset leaves a fourth power coherent.
pub(crate) const COHERENT_BLOCKS: usize = 16;

/// Sums over the symbols u of a stream.
pub(crate) struct AmplitudeStatistics {
    pub histogram: [f32; AMPLITUDE_BINS],
    /// |u|⁴ and |u|⁸.
    pub fourth_moment: f64,
    pub eighth_moment: f64,
    /// |Σ u²|² and |Σ u⁴|², each sum over [`COHERENT_BLOCKS`].
    pub line_powers: [f64; 2],
    /// u²[n] conj(u²[n − `LANES`]), whose magnitude does not depend on a carrier offset.
    pub lagged_square: C64,
}

mimo_core::kernel! {
    pub(crate) fn measure_amplitudes(simd, stream: Series<'_>) -> AmplitudeStatistics {
        let zero = Lanes::splat(simd, 0.0);
        let complex_zero = ComplexLanes { re: zero, im: zero };
        let (mut counts, mut line_powers) = ([0u32; AMPLITUDE_BINS], [0.0; 2]);
        let (mut fourth_moment, mut eighth_moment) = (0.0, 0.0);
        let (mut previous, mut lagged_square) = (complex_zero, C64::ZERO);
        for chunk in stream.blocks.chunks(COHERENT_BLOCKS) {
            let ([mut fourth, mut eighth], mut sums) = ([zero; 2], [complex_zero; 3]);
            for block in chunk {
                let u = block.lanes(simd);
                let (power, square) = (u.norm_sqr(), u * u);
                let power_sqr = power * power;
                (fourth, eighth) = (fourth + power_sqr, power_sqr.mul_add(power_sqr, eighth));
                sums = [
                    sums[0] + square,
                    square.mul_add(square, sums[1]),
                    square.mul_add(previous.conj(), sums[2]),
                ];
                previous = square;
                // Adding 2²³ leaves the nearest integer in the low bits.
                let last = zero.constant((AMPLITUDE_BINS - 1) as f32);
                let bins = (power.sqrt() * BINS_PER_UNIT).min(last) + (1 << 23) as f32;
                for bin in bins.to_array() {
                    counts[bin.to_bits() as usize % AMPLITUDE_BINS] += 1;
                }
            }
            fourth_moment += f64::from(fourth.sum());
            eighth_moment += f64::from(eighth.sum());
            line_powers[0] += f64::from(sums[0].sum().norm_sqr());
            line_powers[1] += f64::from(sums[1].sum().norm_sqr());
            lagged_square += to_c64(sums[2].sum());
        }
        let padding = stream.blocks.len() * LANES - stream.len;
        counts[0] = counts[0].saturating_sub(padding as u32);
        let histogram = counts.map(|count| count as f32);
        AmplitudeStatistics { histogram, fourth_moment, eighth_moment, line_powers, lagged_square }
    }

    /// The `histogram`'s log likelihood at each noise level.
    pub(crate) fn score_histogram(
        simd,
        histogram: &[f32; AMPLITUDE_BINS],
        table: &AmplitudeTable,
    ) -> [f32; LANES] {
        // Independent sums hide the latency of an addition.
        const SUM_COUNT: usize = 8;
        let mut sums = [Lanes::splat(simd, 0.0); SUM_COUNT];
        let chunks = histogram.as_chunks::<SUM_COUNT>().0.iter().zip(table.as_chunks::<SUM_COUNT>().0);
        for (counts, log_densities) in chunks {
            for i in 0..SUM_COUNT {
                sums[i] = Lanes::new(simd, log_densities[i]).mul_add(sums[i].constant(counts[i]), sums[i]);
            }
        }
        let mut total = sums[0];
        for &sum in &sums[1..] {
            total += sum;
        }
        total.to_array()
    }
}
