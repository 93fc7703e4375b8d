//! What the screening knows of a constellation, and the kernel that tabulates it.

use mimo_core::simd::{LANES, Lanes};

use mimo_core::{C32, C64, to_c64};

use super::rings::{Ring, list_rings};

/// The number of bins of an amplitude histogram; the last has no upper edge.
pub(crate) const AMPLITUDE_BINS: usize = 64;
/// The bins per unit of RMS amplitude.
pub(crate) const BINS_PER_UNIT: f32 = 25.0;
/// The mixture weight of outliers, which keeps one impulse from excluding a constellation.
const OUTLIER_PROBABILITY: f32 = 3e-4;

/// ln(π f) for each amplitude bin and, in the lanes, each noise level. The density f is averaged
/// over the phase.
pub(crate) type AmplitudeTable = [[f32; LANES]; AMPLITUDE_BINS];

/// The properties of a constellation that do not depend on its carrier.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub amplitudes: Box<AmplitudeTable>,
    /// |E x²| and |E x⁴|.
    pub line_magnitudes: [f64; 2],
}

impl Signature {
    /// For `points` of unit power under the prior exp(−ν|x|²), where ν is `shaping`.
    pub fn new(points: &[C32], shaping: f64) -> Self {
        let compute_prior = |x: C32| (-shaping * f64::from(x.norm_sqr())).exp();
        let sum_powers = |order| {
            points.iter().map(|&x| to_c64(x.powu(order)) * compute_prior(x)).sum::<C64>().norm()
        };
        Self {
            amplitudes: tabulate_amplitudes(&list_rings(points, shaping, 0)),
            line_magnitudes: [2, 4].map(|order| sum_powers(order) / sum_powers(0)),
        }
    }
}

/// The noise fraction at a lane `level` of the table: from −6 dB SNR to 24 dB, the bins' resolution.
pub(crate) fn compute_tabulated_noise_fraction(level: f64) -> f64 {
    0.8 * (-0.355 * level).exp()
}

mimo_core::kernel! {
    /// A mixture of Rice densities at unit power.
    fn tabulate_amplitudes(simd, rings: &[Ring]) -> Box<AmplitudeTable> {
        let noise_fractions =
            std::array::from_fn(|level| compute_tabulated_noise_fraction(level as f64) as f32);
        let (noise, one) = (Lanes::new(simd, noise_fractions), Lanes::splat(simd, 1.0));
        let (gain, precision) = ((one - noise).sqrt(), one / noise);
        let mut table = Box::new([[0.0; LANES]; AMPLITUDE_BINS]);
        for (bin, out) in table.iter_mut().enumerate() {
            let amplitude = bin as f32 / BINS_PER_UNIT;
            let mut density = one * (OUTLIER_PROBABILITY / (1.0 + amplitude * amplitude).powi(2));
            for ring in rings {
                let radius = gain * ring.radius as f32;
                let x = radius * precision * (2.0 * amplitude);
                // I₀(x) e⁻ˣ ≈ ½(1 + e⁻²ˣ)(1 + x²/4)^(−¼) times a rational term, within 0.1%.
                let bessel = ((x * -2.0).exp() + 1.0) * (x * x * 0.24273 + 1.0)
                    / ((x * x * 0.25 + 1.0).sqrt().sqrt() * (x * x * 0.86046 + 2.0));
                let distance = radius - amplitude;
                let gaussian = (-distance * distance * precision).exp() * precision;
                density += gaussian * bessel * ring.probability as f32;
            }
            *out = density.ln().to_array();
        }
        table
    }
}
