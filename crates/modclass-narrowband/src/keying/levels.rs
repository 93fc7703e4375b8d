//! A uniform quantiser, and the opening of the eye that it gives.

use crate::kernels::{sum_decisions, sum_slicing_errors};
use crate::series::compute_mean;

/// The iterations of the Lloyd-Max fit.
const LLOYD_ITERATIONS: usize = 4;
/// Every level has at least this fraction of an equal share of the symbols.
const MIN_OCCUPANCY: f32 = 0.15;

/// The nearest of `order` levels from −1 to 1.
#[inline]
pub fn slice(value: f32, order: usize) -> f32 {
    let half = (order - 1) as f32 / 2.0;
    ((value.clamp(-1.0, 1.0) + 1.0) * half + 0.5) as i32 as f32 / half - 1.0
}

/// The midpoint of the levels, and its distance from the outer ones.
#[derive(Clone, Copy)]
pub struct Levels {
    centre: f32,
    scale: f32,
}

impl Levels {
    /// The levels of normalised symbols.
    pub const UNIT: Self = Self { centre: 0.0, scale: 1.0 };

    /// A uniform Lloyd-Max quantiser, started from the `range` of the values.
    pub fn fit(values: &[f32], [low, high]: [f32; 2], order: usize) -> Self {
        let mut levels = Self { centre: low.midpoint(high), scale: 0.45 * (high - low) };
        let (count, mean) = (values.len() as f32, compute_mean(values) as f32);
        let half = (order - 1) as f32 / 2.0;
        for _ in 0..LLOYD_ITERATIONS {
            let (gain, offset) = levels.map_to_indices(order);
            let [sum, square, product] = sum_decisions(values, gain, offset, order);
            // The regression of the values on their level indices.
            let covariance = (product - sum * (gain * mean + offset)) / gain;
            let spacing = covariance / (square - sum * sum / count).max(0.5);
            levels = Self { centre: mean + spacing * (half - sum / count), scale: spacing * half };
        }
        levels
    }

    /// The gain and the offset that move the levels to the integers from 0 to `order` − 1.
    fn map_to_indices(self, order: usize) -> (f32, f32) {
        let half = (order - 1) as f32 / 2.0;
        let gain = half / self.scale.max(f32::EPSILON);
        (gain, half - gain * self.centre)
    }

    /// Moves the outer levels to ±1.
    pub fn normalise(self, values: impl Iterator<Item = f32>) -> impl Iterator<Item = f32> {
        let gain = self.scale.max(f32::EPSILON).recip();
        values.map(move |value| (value - self.centre) * gain)
    }

    /// Half the level spacing over the RMS error, with each error limited to that half spacing. It
    /// is 0 if a level is almost unused. The symbols beside a transition must have that opening too:
    /// any slow sequence stays near its levels between them.
    pub fn measure_opening(self, values: &[f32], order: usize) -> f64 {
        let (gain, offset) = self.map_to_indices(order);
        let errors = sum_slicing_errors(values, gain, offset, order);
        let counts = &errors.transition_counts[..order];
        let total: f32 = counts.iter().sum();
        if counts.iter().any(|&count| count <= MIN_OCCUPANCY * total / order as f32) {
            return 0.0;
        }
        let mean_square = (errors.at_transitions / total).max(errors.overall / values.len() as f32);
        f64::from(mean_square).max(f64::EPSILON).sqrt().recip()
    }
}
