//! The likelihood of a square constellation, given equalised symbols.

mod kernels;

use mimo_core::Modulation;
use mimo_core::simd::LANES;

use self::kernels::{Axis, ElementBlock, accumulate_statistics, measure_power, set_references};
use crate::equalise::Layer;

/// Elements with more noise than this, relative to unit power, say nothing about a constellation.
const MAX_USEFUL_VARIANCE: f32 = 1.0;
/// The variance that distortion adds to every element at least: an EVM of −45 dB.
const MIN_DISTORTION: f32 = 3e-5;
/// The elements that one fit examines at most, evenly spread. Evidence is decisive long before.
const MAX_ELEMENTS: usize = 1024;
/// EM iterations for the gain and the noise scale, which start near their optimum.
const ITERATION_COUNT: usize = 3;
/// The bounds of the factor between the actual and the stated noise variances.
const NOISE_SCALE_RANGE: (f32, f32) = (0.25, 16.0);

/// How well a constellation explains a layer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ConstellationFit {
    /// The log-likelihood ratio against Gaussian symbols of the same power, in nats, over the
    /// examined elements. It is near 0 where noise hides the points, and negative for a misfit.
    pub log_likelihood_ratio: f64,
    /// The number of examined elements.
    pub element_count: usize,
    /// The amplitude of the symbols, relative to the constellation at unit power.
    pub gain: f32,
    /// The factor between the residuals' variance and the stated one.
    pub noise_scale: f32,
}

impl Axis {
    /// The in-phase and quadrature axes; `None` unless `modulation` is their product.
    fn from_modulation(modulation: Modulation) -> Option<[Self; 2]> {
        let level_count: f32 = match modulation {
            Modulation::Bpsk => {
                return Some([2.0, 1.0].map(|level_count| Self { level_count, spacing: 2.0 }));
            }
            Modulation::Qpsk => 2.0,
            Modulation::Qam16 => 4.0,
            Modulation::Qam64 => 8.0,
            Modulation::Qam256 => 16.0,
            Modulation::Qam1024 => 32.0,
            _ => return None,
        };
        Some([Self { level_count, spacing: (6.0 / (level_count * level_count - 1.0)).sqrt() }; 2])
    }
}

/// The distance between adjacent points of BPSK or a square QAM at unit power; `None` for another
/// `modulation`.
pub fn compute_point_spacing(modulation: Modulation) -> Option<f32> {
    Axis::from_modulation(modulation).map(|[in_phase, _]| in_phase.spacing)
}

impl Layer {
    /// Fits BPSK or a square QAM by EM over a real gain and a scale of the noise variances. `None`
    /// for another `modulation`, or if no element is above the noise.
    pub fn fit_constellation(&self, modulation: Modulation) -> Option<ConstellationFit> {
        self.fit_constellations(&[modulation])[0]
    }

    /// [`fit_constellation`](Self::fit_constellation) for each of `modulations`.
    pub fn fit_constellations(&self, modulations: &[Modulation]) -> Vec<Option<ConstellationFit>> {
        let (mut blocks, element_count) = self.select_useful_elements();
        let power = measure_power(&blocks);
        if !(power.is_normal() && power > 0.0) {
            return vec![None; modulations.len()];
        }
        set_references(&mut blocks, power);
        let initial = ConstellationFit {
            log_likelihood_ratio: f64::NEG_INFINITY,
            element_count,
            gain: power.sqrt(),
            noise_scale: 1.0,
        };
        let fit = |&modulation| run_em(Axis::from_modulation(modulation)?, &blocks, initial);
        modulations.iter().map(fit).collect()
    }

    /// Up to [`MAX_ELEMENTS`] symbols with their variances, and their number.
    fn select_useful_elements(&self) -> (Vec<ElementBlock>, usize) {
        // An odd step visits both elements of an Alamouti pair.
        let step = self.symbols.len().div_ceil(MAX_ELEMENTS) | 1;
        let mut blocks = vec![ElementBlock::EMPTY; self.symbols.len().div_ceil(step * LANES)];
        let mut count = 0;
        for (z, &variance) in self.symbols.iter().zip(&self.noise_variances).step_by(step) {
            if z.is_finite() && variance < MAX_USEFUL_VARIANCE {
                blocks[count / LANES].set_element(
                    count % LANES,
                    *z,
                    variance.max(0.0) + MIN_DISTORTION,
                );
                count += 1;
            }
        }
        blocks.truncate(count.div_ceil(LANES));
        (blocks, count)
    }
}

/// The most likely of the iterates from `fit`.
fn run_em(
    axes: [Axis; 2],
    blocks: &[ElementBlock],
    mut fit: ConstellationFit,
) -> Option<ConstellationFit> {
    let (mut gain, mut noise_scale) = (fit.gain, fit.noise_scale);
    for _ in 0..ITERATION_COUNT {
        let [ratio, count, energy, correlation, model_energy] =
            accumulate_statistics(axes, blocks, gain, noise_scale).map(f64::from);
        if ratio > fit.log_likelihood_ratio {
            fit = ConstellationFit { log_likelihood_ratio: ratio, gain, noise_scale, ..fit };
        }
        let next_gain = correlation / model_energy;
        let next_scale = ((energy - next_gain * correlation) / count) as f32;
        gain = next_gain as f32;
        noise_scale = next_scale.max(NOISE_SCALE_RANGE.0).min(NOISE_SCALE_RANGE.1);
        if !gain.is_normal() {
            break;
        }
    }
    fit.log_likelihood_ratio.is_finite().then_some(fit)
}
