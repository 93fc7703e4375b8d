//! Per-sample rotation and compression.

use mimo_core::C32;
use mimo_core::simd::{ComplexLanes, LANES, Lanes};

mimo_core::kernel! {
    /// Multiplies each sample by exp(2πi φ), for its phase φ in cycles.
    pub(super) fn rotate_samples(simd, phases: &[f32], samples: &mut [C32]) {
        for (phases, samples) in phases.chunks(LANES).zip(samples.chunks_mut(LANES)) {
            let phasors = Lanes::load(simd, phases).cis_cycles();
            (ComplexLanes::load(simd, samples) * phasors).store(samples);
        }
    }

    /// Rapp AM/AM and Saleh AM/PM conversion; `am_pm_cycles` is the rotation at saturation.
    pub(super) fn compress_samples(
        simd,
        saturation_power: f32,
        smoothness: f32,
        am_pm_cycles: f32,
        samples: &mut [C32],
    ) {
        let zero = Lanes::splat(simd, 0.0);
        for samples in samples.chunks_mut(LANES) {
            let input = ComplexLanes::load(simd, samples);
            let drive = input.norm_sqr() / saturation_power + f32::MIN_POSITIVE;
            // ln(1 + eᵘ) = max(u, 0) + ln(1 + exp(−|u|)), which cannot overflow.
            let exponent = drive.ln() * smoothness;
            let softplus = exponent.max(zero) + ((-exponent.abs()).exp() + 1.0).ln();
            let gain = (softplus * (-0.5 / smoothness)).exp();
            let phasors = (drive / (drive + 1.0) * (2.0 * am_pm_cycles)).cis_cycles();
            (input * phasors).scale(gain).store(samples);
        }
    }
}
