//! The vector code of the cell searches.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, kernel};

/// The start of a symbol period, and the DC offset over it and over the samples one lag later.
pub struct SymbolPeriod {
    pub start: usize,
    pub means: [C32; 2],
}

kernel! {
    /// totalᵢ += Σ conj(u[start + i]) u[start + i + `lag`] over every `step`-th of `symbols`, where
    /// u is `samples` less the line through the two means, times `scale`. `total` is one period
    /// long, and every index must be inside `samples`.
    pub fn fold_lag_products(
        simd,
        samples: &[C32],
        symbols: &[SymbolPeriod],
        step: usize,
        lag: usize,
        scale: f32,
        total: &mut [C32],
    ) {
        let (scale, centre) = (Lanes::splat(simd, scale), (total.len() - LANES) as f32 / 2.0);
        for (i, total) in total.chunks_mut(LANES).enumerate() {
            let mut sum = ComplexLanes::load(simd, total);
            let position = ((i * LANES) as f32 - centre) / lag as f32;
            for &SymbolPeriod { start, means: [a, b] } in symbols.iter().step_by(step) {
                let (first, drift) = (start + i * LANES, (b - a) * position);
                let early = ComplexLanes::load(simd, &samples[first..]);
                let late = ComplexLanes::load(simd, &samples[first + lag..]);
                let early = early - ComplexLanes::splat(simd, a + drift);
                let late = late - ComplexLanes::splat(simd, b + drift);
                sum = early.scale(scale).conj().mul_add(late.scale(scale), sum);
            }
            sum.store(total);
        }
    }

    /// out = conj(a) b, for each part of `a` and `out` that is as long as `b`.
    pub fn multiply_conjugate(simd, a: &[C32], b: &[C32], out: &mut [C32]) {
        for (a, out) in a.chunks(b.len()).zip(out.chunks_mut(b.len())) {
            for ((a, b), out) in a.chunks(LANES).zip(b.chunks(LANES)).zip(out.chunks_mut(LANES)) {
                (ComplexLanes::load(simd, a).conj() * ComplexLanes::load(simd, b)).store(out);
            }
        }
    }

    /// Keeps only the phase of each value, so that no spur or stronger neighbour dominates a sum.
    pub fn remove_magnitudes(simd, values: &mut [C32]) {
        for chunk in values.chunks_mut(LANES) {
            let z = ComplexLanes::load(simd, chunk);
            z.scale(z.re.constant(1.0) / (z.norm_sqr() + f32::MIN_POSITIVE).sqrt()).store(chunk);
        }
    }
}
