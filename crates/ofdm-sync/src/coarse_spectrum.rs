//! A spectrum of bounded cost, which orders and prunes searches.

use mimo_core::{C32, FrameView};
use mimo_dsp::fft;
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::{add_power, mean_power};

/// The blocks that are transformed, and their length in samples.
const BLOCK_COUNT: usize = 16;
const BLOCK_LENGTH: usize = 256;
/// The blocks of each part of a frame whose power is compared, at most.
const MAX_COMPARED_BLOCKS: usize = 32;

/// The spectrum of the first antenna in a strong block of each part of a frame, without DC.
#[derive(Clone, Debug)]
pub struct CoarseSpectrum([f32; BLOCK_LENGTH]);

impl CoarseSpectrum {
    /// The spectrum of `frame`, which is zero below 256 samples.
    pub fn new(frame: FrameView<'_>) -> Self {
        let blocks: &[[C32; BLOCK_LENGTH]] = frame.rows().next().unwrap_or_default().as_chunks().0;
        let mut powers = [0.0; BLOCK_LENGTH];
        for part in blocks.chunks(blocks.len().div_ceil(BLOCK_COUNT).max(1)) {
            let compared = part.iter().step_by(part.len().div_ceil(MAX_COMPARED_BLOCKS));
            if let Some(&block) = max_by_score(compared, |block| mean_power(*block)) {
                add_power(&fft::transform_padded(block, BLOCK_LENGTH), &mut powers);
            }
        }
        powers[0] = 0.0;
        Self(powers)
    }

    /// The statistical bandwidth (Σ p)² / Σ p², in cycles per sample; NaN without power.
    pub fn measure_width(&self) -> f64 {
        let sum = |exponent| self.0.iter().map(|&p| f64::from(p).powi(exponent)).sum::<f64>();
        sum(1).powi(2) / sum(2) / BLOCK_LENGTH as f64
    }

    /// The fraction of the power in a band of `width` around zero frequency; NaN without power.
    pub(crate) fn measure_central_fraction(&self, width: f64) -> f32 {
        let half_count = (width.clamp(0.0, 1.0) * BLOCK_LENGTH as f64 / 2.0) as usize;
        let outside: f32 = self.0[half_count..BLOCK_LENGTH - half_count].iter().sum();
        1.0 - outside / self.0.iter().sum::<f32>()
    }
}
