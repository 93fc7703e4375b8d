//! Moments of odd order in the amplitude.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, C64, kernel, to_c64};

kernel! {
    /// With `gain` · sample = r e^(jθ): the means of r, r³, r³ e^(4jθ) and r³ e^(8jθ).
    pub fn odd_moments(simd, samples: &[C32], gain: f32) -> [C64; 4] {
        let (zero, gain) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, gain));
        let (mut first, mut third) = (zero, zero);
        let [mut fourfold, mut eightfold] = [ComplexLanes::splat(simd, C32::ZERO); 2];
        for chunk in samples.chunks(LANES) {
            let y = ComplexLanes::load(simd, chunk).scale(gain);
            let (power, square) = (y.norm_sqr(), y * y);
            let amplitude = power.sqrt();
            let doubled = square.scale(power.constant(1.0) / (power + 1e-12));
            let quadrupled = doubled * doubled;
            let weighted = quadrupled.scale(amplitude * power);
            first += amplitude;
            third += amplitude * power;
            fourfold += weighted;
            eightfold += weighted * quadrupled;
        }
        let sums = [first.sum().into(), third.sum().into(), fourfold.sum(), eightfold.sum()];
        sums.map(|sum| to_c64(sum) / samples.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;

    use super::*;

    #[test]
    fn odd_moments_at_every_length_match_a_scalar_loop() {
        let mut samples = [C32::ZERO; 50];
        Stream::new(1, 0).fill_gaussian(4.0, &mut samples[1..]);
        for length in 1..=samples.len() {
            let terms = [(1, 0.0), (3, 0.0), (3, 4.0), (3, 8.0)].map(|(order, harmonic)| {
                let polar = samples[..length].iter().map(|&z| (to_c64(z) / 2.0).to_polar());
                polar
                    .map(|(r, angle)| C64::from_polar(r.powi(order), harmonic * angle))
                    .sum::<C64>()
            });
            for (fast, sum) in odd_moments(&samples[..length], 0.5).iter().zip(terms) {
                assert!((fast - sum / length as f64).norm() < 1e-4);
            }
        }
    }
}
