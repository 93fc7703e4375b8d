//! Cubic Lagrange interpolation at arbitrary times.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, Frame, kernel};

/// Adding this leaves the nearest integer in the low bits, with no conversion.
pub(super) const ROUNDER: f64 = (3u64 << 51) as f64;
const TAP_COUNT: usize = 4;

kernel! {
    /// Writes each row of `frame`, which has at least four samples, at `times` · `rate` to that row
    /// of `out`. It extrapolates at the ends.
    pub(crate) fn interpolate_cubic(simd, frame: &Frame, rate: f64, times: &[f64], out: &mut Frame) {
        let last = frame.samples() - TAP_COUNT;
        for (block, times) in times.chunks(LANES).enumerate() {
            let (mut starts, mut fractions) = ([0; LANES], [0.0; LANES]);
            for ((start, fraction), time) in starts.iter_mut().zip(&mut fractions).zip(times) {
                let rounded = (time * rate - 1.5).clamp(0.0, last as f64) + ROUNDER;
                *start = rounded.to_bits() as u32;
                *fraction = (time * rate - (rounded - ROUNDER)) as f32 - 1.0;
            }
            let x = Lanes::new(simd, fractions);
            let (outer, inner) = (x * (x - 1.0) * (1.0 / 6.0), (x + 1.0) * (x - 2.0) * 0.5);
            let weights = [-(outer * (x - 2.0)), inner * (x - 1.0), -(inner * x), outer * (x + 1.0)];
            for antenna in 0..frame.antennas() {
                let (row, mut taps) = (frame.row(antenna), [[C32::ZERO; LANES]; TAP_COUNT]);
                for (lane, &start) in starts.iter().enumerate() {
                    let window = &row[(start as usize).min(last)..][..TAP_COUNT];
                    taps.iter_mut().zip(window).for_each(|(tap, z)| tap[lane] = *z);
                }
                let mut sum = ComplexLanes::splat(simd, C32::ZERO);
                for (tap, weight) in taps.iter().zip(weights) {
                    sum += ComplexLanes::load(simd, tap).scale(weight);
                }
                sum.store(&mut out.row_mut(antenna)[block * LANES..]);
            }
        }
    }
}
