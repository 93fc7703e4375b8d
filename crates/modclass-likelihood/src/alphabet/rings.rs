//! A constellation's rings, and the phase estimator's weights that follow from them.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, to_c32, to_c64};

/// The number of radii in a table of [`MthPowerWeights`].
pub(crate) const RADIUS_BINS: usize = 128;
/// Points whose powers differ by less lie on one ring.
const RING_POWER_TOLERANCE: f64 = 1e-5;
/// A point whose squared radial distance exceeds this many noise variances has negligible density.
const MAX_RADIAL_EXPONENT: f64 = 12.0;

/// The points of a constellation that share a radius.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub radius: f64,
    pub probability: f64,
    /// E[exp(−iMθ)] over the ring, for the constellation's order of symmetry M.
    phasor: C64,
}

/// The M-th power phase estimator's complex weight for each radius.
#[derive(Clone, Debug)]
pub(crate) struct MthPowerWeights {
    pub bins_per_unit: f32,
    pub weights: [C32; RADIUS_BINS],
}

/// The rings of `points` under the prior exp(−ν|x|²), where ν is `shaping`. A dense grid has far
/// fewer rings than points.
pub(super) fn list_rings(points: &[C32], shaping: f64, symmetry: usize) -> Vec<Ring> {
    let mut sorted: Vec<C64> = points.iter().copied().map(to_c64).collect();
    sorted.sort_by(|a, b| a.norm_sqr().total_cmp(&b.norm_sqr()));
    let merge_ring = |ring: &[C64]| {
        let phasors = ring.iter().map(|x| (x.conj() / (x.norm() + 1e-30)).powu(symmetry as u32));
        Ring {
            radius: ring[0].norm(),
            probability: (-shaping * ring[0].norm_sqr()).exp() * ring.len() as f64,
            phasor: phasors.sum::<C64>() / ring.len() as f64,
        }
    };
    let is_same_ring = |a: &C64, b: &C64| b.norm_sqr() - a.norm_sqr() < RING_POWER_TOLERANCE;
    let mut rings: Vec<Ring> = sorted.chunk_by(is_same_ring).map(merge_ring).collect();
    let total: f64 = rings.iter().map(|ring| ring.probability).sum();
    rings.iter_mut().for_each(|ring| ring.probability /= total);
    rings
}

impl MthPowerWeights {
    /// For `rings` of `point_count` points in all, at unit power with the noise.
    pub(super) fn new(rings: &[Ring], point_count: f64, symmetry: usize, noise_var: f64) -> Self {
        const BINS_PER_UNIT: f64 = RADIUS_BINS as f64 / 2.2;
        let gain = (1.0 - noise_var).sqrt();
        let weight = |bin: usize| {
            let r = bin as f64 / BINS_PER_UNIT;
            // The floor suppresses radii at which no point lies.
            let (mut total, mut sum) = (1e-4, C64::ZERO);
            let is_near =
                |ring: &&Ring| (r - gain * ring.radius).powi(2) < MAX_RADIAL_EXPONENT * noise_var;
            for ring in rings.iter().filter(is_near) {
                let (radius, prior) = (gain * ring.radius, ring.probability * point_count);
                let x = 2.0 * r * radius / noise_var;
                let density = (-(r - radius).powi(2) / noise_var).exp() / (1.0 + TAU * x).sqrt();
                total += density * prior;
                sum += density * bessel_ratio(symmetry, x) * prior * ring.phasor;
            }
            to_c32(sum / total)
        };
        Self { bins_per_unit: BINS_PER_UNIT as f32, weights: std::array::from_fn(weight) }
    }
}

/// Iₙ(x)/I₀(x), from Amos's bound on the ratio of successive orders.
fn bessel_ratio(order: usize, x: f64) -> f64 {
    (1..=order)
        .map(|j| j as f64)
        .map(|j| x / (j - 0.5 + ((j + 0.5).powi(2) + x * x).sqrt()))
        .product()
}
