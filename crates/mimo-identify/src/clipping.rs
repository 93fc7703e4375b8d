//! Detects ADC clipping at any scale and bit depth: clipped values accumulate on the extreme
//! value, with few just inside it.

use mimo_core::FrameView;

use crate::warning::Warning;

/// The width of the histogram bin inside each rail, as a fraction of the range of the values.
const RAIL_MARGIN_FRACTION: f32 = 0.01;
/// The minimum ratio of values on the rails to values in that bin. A Gaussian clipped at 3σ has 5.
const MIN_RAIL_RATIO: u64 = 3;
/// Fewer values than this on the rails may be chance.
const MIN_CLIPPED_VALUES: u64 = 16;
/// A smaller fraction of clipped values does not degrade the answer.
const CLIPPING_WARNING_FRACTION: f64 = 0.001;

/// Counts the clipped I and Q values in the frames that it observes.
#[derive(Default)]
pub(crate) struct ClippingMonitor {
    clipped_count: u64,
    value_count: u64,
}

impl ClippingMonitor {
    pub fn observe(&mut self, frame: FrameView<'_>) {
        for row in frame.rows() {
            let values: &[f32] = bytemuck::cast_slice(row);
            let (on_rails, near_rails) = kernel::count_extremes(values, RAIL_MARGIN_FRACTION);
            // Noiseless symbols also take their extreme value often, but have none near it.
            if near_rails > 0 && on_rails >= MIN_CLIPPED_VALUES.max(MIN_RAIL_RATIO * near_rails) {
                self.clipped_count += on_rails;
            }
            self.value_count += values.len() as u64;
        }
    }

    pub fn into_warning(self) -> Option<Warning> {
        let fraction = self.clipped_count as f64 / self.value_count as f64;
        (fraction > CLIPPING_WARNING_FRACTION).then_some(Warning::Clipping { fraction })
    }
}

mod kernel {
    use mimo_core::simd::{LANES, Lanes};

    mimo_core::kernel! {
        /// The number of values at either extreme, and of the others within `margin_fraction` of
        /// the range from one.
        pub(super) fn count_extremes(simd, values: &[f32], margin_fraction: f32) -> (u64, u64) {
            let (mut lows, mut highs) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
            for chunk in values.chunks(LANES) {
                let x = Lanes::load(simd, chunk);
                (lows, highs) = (lows.min(x), highs.max(x));
            }
            let low = lows.to_array().into_iter().fold(0.0, f32::min);
            let high = highs.to_array().into_iter().fold(0.0, f32::max);
            let margin = margin_fraction * (high - low);
            let (mut extreme, mut outer) = (0, 0);
            for block in values.chunks(1 << 16) {
                // 32-bit counters vectorise at full width.
                let (mut on_rails, mut beyond) = (0u32, 0u32);
                for &x in block {
                    on_rails += u32::from((x <= low) | (x >= high));
                    beyond += u32::from((x <= low + margin) | (x >= high - margin));
                }
                (extreme, outer) = (extreme + u64::from(on_rails), outer + u64::from(beyond));
            }
            (extreme, outer.saturating_sub(extreme))
        }
    }
}
