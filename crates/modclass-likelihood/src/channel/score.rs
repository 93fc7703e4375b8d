//! Score functions of one stream: the direction in which each sample should move to make the
//! stream less Gaussian, or closer to a constellation.

use mimo_core::simd::LANES;
use mimo_core::{C32, C64};

use super::basis::{combine, correlate, measure_power};
use crate::kernels::{Rows, dot, pair_moments};
use crate::single_stream::SingleStreamFit;

/// The gradient of a contrast at each sample of a unit-power stream.
pub(super) struct Score {
    /// Uncorrelated with the stream, since its gain and phase are not the filter's concern.
    pub gradient: Rows,
    /// The contrast's expected second derivative by one orthonormal filter coefficient.
    pub curvature: f64,
}

/// Limits a Newton step where the stream is still nearly Gaussian.
const MIN_CURVATURE: f64 = 0.2;
/// No constellation has a higher peak-to-average power ratio, so larger samples are outliers.
const MAX_SAMPLE_POWER: f32 = 4.0;
/// The SIMD blocks over which a real-valued stream is taken to keep its phase.
const COHERENT_BLOCKS: usize = 4;

impl Score {
    /// For the negative fourth-order cumulant, which is also the `curvature` (Shalvi–Weinstein).
    /// Without `is_improper` it omits the pseudo-variance, as the constant-modulus criterion does,
    /// so that an I/Q image cannot turn one QAM stream into two real ones.
    pub fn from_cumulant(stream: &Rows, is_improper: bool) -> Self {
        let (mut gradient, mut slope) = (stream.clone(), 0.0);
        for (index, blocks) in gradient.row_mut(0).chunks_mut(COHERENT_BLOCKS).enumerate() {
            let length = (stream.len() - index * COHERENT_BLOCKS * LANES).min(blocks.len() * LANES);
            let pseudo = match is_improper {
                // Relative to the block's power, so that an uneven gain over time is no advantage.
                true => {
                    pair_moments(blocks, blocks, length).pseudo[0] * length as f64
                        / (dot(blocks, blocks).re + f64::MIN_POSITIVE)
                }
                false => C64::ZERO,
            };
            let pseudo = C32::new(pseudo.re as f32, pseudo.im as f32);
            let mut slopes = [0.0f32; LANES];
            for block in blocks {
                for (lane, slope) in slopes.iter_mut().enumerate() {
                    let u = C32::new(block.re[lane], block.im[lane]);
                    let power = u.norm_sqr().min(MAX_SAMPLE_POWER);
                    let value = u.conj() * pseudo - u * power;
                    (block.re[lane], block.im[lane]) = (value.re, value.im);
                    *slope += if power < MAX_SAMPLE_POWER { 2.0 * power } else { power };
                }
            }
            slope += f64::from(slopes.iter().sum::<f32>());
        }
        let along = correlate(&gradient, stream);
        Self {
            gradient: combine(C64::ONE, &gradient, -along, stream),
            curvature: along.re + slope / stream.len() as f64,
        }
    }

    /// For the log likelihood of `fit`, whose posterior `means` give it by Tweedie's formula. The
    /// `curvature` is the Fisher information in excess of a Gaussian's.
    pub fn from_posterior(stream: &Rows, fit: &SingleStreamFit<'_>, means: &Rows) -> Self {
        let weight = fit.gain / fit.noise_fraction();
        let along = weight * correlate(means, stream) / measure_power(stream);
        let gradient = combine(weight, means, -along, stream);
        Self { curvature: measure_power(&gradient), gradient }
    }

    /// The pseudo-observations whose regression on the filter's inputs is a Newton step, and the
    /// variance of their error.
    pub fn compute_target(&self, stream: &Rows) -> (Rows, f64) {
        let step = self.curvature.max(MIN_CURVATURE).recip();
        let target = combine(C64::ONE, stream, step.into(), &self.gradient);
        (target, measure_power(&self.gradient) * step * step)
    }
}

/// Moves most of the way from `previous` to `next`. The curvature is only a mean over directions, so
/// a full Newton step may oscillate.
pub(super) fn damp(previous: &Rows, next: &Rows) -> Rows {
    const STEP_FRACTION: f64 = 0.7;
    combine(C64::from(1.0 - STEP_FRACTION), previous, STEP_FRACTION.into(), next)
}
