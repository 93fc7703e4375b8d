//! Tests one stream against a known constellation, with a decision-directed loop for its gain and
//! carrier.
//!
//! Where the points are resolved, the log-likelihood of a symbol is its squared error over the
//! noise variance, plus the log prior of its point. Each term has a test: Page's CUSUM of the
//! errors excludes points that the constellation lacks, and a collision count excludes a subset of
//! its points.

use std::f32::consts::TAU;

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, kernel};
use mimo_dsp::vector::mean_power;

use super::slicer::Slicer;

/// The symbols between two updates of the loop.
const BLOCK_SYMBOLS: usize = 32;
/// The proportional and integral gains of the loop, for each block; it is critically damped.
const PROPORTIONAL_GAIN: f32 = 0.5;
const INTEGRAL_GAIN: f32 = 0.085;
/// The symbols from which the initial amplitude and the initial phase are estimated.
const AMPLITUDE_SYMBOLS: usize = 1024;
const PHASE_SYMBOLS: usize = 64;
/// A step of the phase search moves the outermost point by this fraction of the minimum distance.
const PHASE_STEP_FRACTION: f32 = 0.3;
/// The decision-directed steps that follow the phase search.
const ACQUISITION_STEPS: usize = 2;
/// One squared error counts as at most this multiple of the limit, so that impulses pass.
const MAX_ERROR_RATIO: f32 = 4.0;
/// The CUSUM's threshold, in units of the limit. At a mean error of 0.9 limits, it is reached with
/// a probability of about e⁻¹⁰.
const CUSUM_THRESHOLD: f32 = 48.0;
/// Half of the points give twice the collisions of all; this ratio lies between.
const MAX_COLLISION_RATIO: f32 = 1.5;
/// Collisions among M points are counted over this many times √M symbols, and at least the
/// minimum. That ratio is then more than 5.5 standard deviations above 1.
const COLLISION_SYMBOLS_PER_ROOT: usize = 16;
const MIN_COLLISION_SYMBOLS: usize = 96;

/// A stream that passed the tests.
pub(super) struct TrackedStream {
    /// On the constellation's scale, and free of the carrier.
    pub symbols: Vec<C32>,
    pub noise_variance: f64,
    /// In cycles per symbol.
    pub carrier_offset: f64,
}

/// Counts the pairs of equal decisions in consecutive runs of symbols.
struct CollisionTest {
    counts: Vec<u32>,
    run_length: usize,
    symbol_count: usize,
}

/// Tracks `symbols`, whose carrier is near `carrier_offset` cycles per symbol. `None` unless they
/// use all points of `slicer` with a mean squared error below `error_limit` throughout.
pub(super) fn track_stream(
    symbols: &[C32],
    slicer: &Slicer,
    carrier_offset: f64,
    error_limit: f32,
) -> Option<TrackedStream> {
    let mut collisions = CollisionTest::new(slicer.points.len());
    if symbols.len() < collisions.run_length {
        return None;
    }
    let mut frequency = TAU * carrier_offset as f32;
    let mut gain = acquire_gain(symbols, slicer, frequency)?;
    let mut corrected = symbols.to_vec();
    let (mut cusum, mut total_error, mut total_phase) = (0.0f32, 0.0, 0.0);
    for block in corrected.chunks_mut(BLOCK_SYMBOLS) {
        let mut indices = [[0; LANES]; BLOCK_SYMBOLS / LANES];
        let max_error = MAX_ERROR_RATIO * error_limit;
        let (correlation, energy, error) =
            decide_block(slicer, block, (gain, frequency), max_error, &mut indices);
        gain *= C32::cis(-frequency * block.len() as f32);
        collisions.add_decisions(&indices.as_flattened()[..block.len()])?;
        cusum = (cusum + error / error_limit - block.len() as f32).max(0.0);
        if cusum > CUSUM_THRESHOLD {
            return None;
        }
        let deviation = correlation / energy.max(f32::MIN_POSITIVE) - 1.0;
        gain /= 1.0 + PROPORTIONAL_GAIN * deviation;
        total_error += f64::from(error);
        total_phase += f64::from(frequency * block.len() as f32 + PROPORTIONAL_GAIN * deviation.im);
        frequency += INTEGRAL_GAIN * deviation.im / BLOCK_SYMBOLS as f32;
    }
    let noise_variance = total_error / symbols.len() as f64;
    let carrier_offset = total_phase / (f64::from(TAU) * symbols.len() as f64);
    (noise_variance < error_limit.into()).then_some(TrackedStream {
        symbols: corrected,
        noise_variance,
        carrier_offset,
    })
}

kernel! {
    /// Multiplies `block` by a gain that rotates back at a frequency, in radians per symbol, and
    /// writes the `indices` of its decisions. Returns its correlation with those, their energy, and
    /// the sum of the squared errors, each limited to `max_error`.
    fn decide_block(
        simd, slicer: &Slicer, block: &mut [C32], carrier: (C32, f32), max_error: f32,
        indices: &mut [[u16; LANES]],
    ) -> (C32, f32, f32) {
        let ((gain, frequency), zero) = (carrier, Lanes::splat(simd, 0.0));
        let (length, mut times) = (block.len(), Lanes::new(simd, std::array::from_fn(|t| t as f32)));
        let (mut correlation, mut energy, mut error) = (ComplexLanes::splat(simd, C32::ZERO), zero, zero);
        for (chunk, indices) in block.chunks_mut(LANES).zip(indices) {
            let gains = (times * (-frequency / TAU)).cis_cycles() * ComplexLanes::splat(simd, gain);
            let symbols = ComplexLanes::load(simd, chunk) * gains;
            let mask = times.select_less(zero.constant(length as f32), zero.constant(1.0), zero);
            let points = slicer.decide_lanes(simd, symbols, indices).scale(mask);
            correlation += symbols * points.conj();
            energy += points.norm_sqr();
            error += (symbols - points).norm_sqr().min(zero.constant(max_error));
            symbols.store(chunk);
            times = times + LANES as f32;
        }
        (correlation.sum(), energy.sum(), error.sum())
    }
}

/// The gain that puts the first symbol on the constellation, by a blind phase search (Pfau,
/// Hoffmann and Noé). `frequency` is in radians per symbol.
fn acquire_gain(symbols: &[C32], slicer: &Slicer, frequency: f32) -> Option<C32> {
    let scale = mean_power(&symbols[..symbols.len().min(AMPLITUDE_SYMBOLS)]).sqrt().recip() as f32;
    let head: Vec<C32> = (symbols.iter().take(PHASE_SYMBOLS).enumerate())
        .map(|(index, symbol)| symbol * C32::from_polar(scale, -frequency * index as f32))
        .collect();
    let peak_sqr = slicer.points.iter().map(C32::norm_sqr).fold(0.0, f32::max);
    let step = PHASE_STEP_FRACTION * (slicer.min_distance_sqr / peak_sqr).sqrt();
    let step_count = (TAU / slicer.symmetry as f32 / step).ceil() as usize;
    let rotations = (0..step_count).map(|index| C32::cis(step * index as f32));
    let mut gain = mimo_dsp::stats::max_by_score(rotations, |rotation| {
        -f64::from(head.iter().map(|z| slicer.measure_error(z * rotation)).sum::<f32>())
    })?;
    for _ in 0..ACQUISITION_STEPS {
        let pairs = head.iter().map(|z| (z, slicer.points[slicer.find_nearest(z * gain)]));
        let energy: f32 = pairs.clone().map(|(_, point)| point.norm_sqr()).sum();
        gain = energy / pairs.map(|(z, point)| z * point.conj()).sum::<C32>();
    }
    Some(gain * scale).filter(|gain| gain.is_finite())
}

impl CollisionTest {
    fn new(point_count: usize) -> Self {
        let run_length =
            (COLLISION_SYMBOLS_PER_ROOT * point_count.isqrt()).max(MIN_COLLISION_SYMBOLS);
        Self { counts: vec![0; point_count], run_length, symbol_count: 0 }
    }

    /// `None` if these decisions complete a run with too many collisions.
    fn add_decisions(&mut self, mut indices: &[u16]) -> Option<()> {
        while !indices.is_empty() {
            let run =
                indices.split_off(..indices.len().min(self.run_length - self.symbol_count))?;
            run.iter().for_each(|&index| self.counts[usize::from(index)] += 1);
            self.symbol_count += run.len();
            if self.symbol_count == self.run_length {
                let count_pairs = |count: usize| count * count.saturating_sub(1) / 2;
                let collisions: usize = self.counts.iter().map(|&n| count_pairs(n as usize)).sum();
                let ratio =
                    (collisions * self.counts.len()) as f32 / count_pairs(self.run_length) as f32;
                self.counts.fill(0);
                self.symbol_count = 0;
                (ratio < MAX_COLLISION_RATIO).then_some(())?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::{Modulation, Stream};

    use super::*;
    use crate::sequence::template::MIN_DISTANCE_SNR;

    /// Symbols with an arbitrary gain, and a carrier offset of 10⁻⁵ cycles per symbol.
    fn receive_symbols(modulation: Modulation, count: usize, noise_variance: f32) -> Vec<C32> {
        let (mut sent, mut noise) = (vec![C32::ZERO; count], vec![C32::ZERO; count]);
        let mut random = Stream::new(3, count as u64);
        random.fill_symbols(modulation.constellation().points(), &mut sent);
        random.fill_gaussian(noise_variance, &mut noise);
        let gain = |index: usize| C32::from_polar(3.0, 0.7 + TAU * 1e-5 * index as f32);
        (0..count).map(|index| (sent[index] + noise[index]) * gain(index)).collect()
    }

    #[test]
    fn track_stream_accepts_only_the_sent_constellation() {
        for known in Modulation::ALL {
            let slicer = Slicer::new(known.constellation().points());
            let limit = slicer.min_distance_sqr / MIN_DISTANCE_SNR;
            for sent in Modulation::ALL {
                for noise_variance in [0.0, 0.6 * limit] {
                    let symbols = receive_symbols(sent, 1024, noise_variance);
                    let is_accepted = track_stream(&symbols, &slicer, 0.0, limit).is_some();
                    assert_eq!(is_accepted, sent == known, "{sent} as {known}, {noise_variance}");
                }
            }
        }
    }

    #[test]
    fn track_stream_estimates_noise_variance_and_carrier() {
        let slicer = Slicer::new(Modulation::Qam16.constellation().points());
        let symbols = receive_symbols(Modulation::Qam16, 10_000, 0.005);
        let tracked = track_stream(&symbols, &slicer, 0.0, 0.01).unwrap();
        // The estimate has a standard deviation of 1%, and the loop adds 2%.
        assert!((tracked.noise_variance / 0.005 - 1.02).abs() < 0.04, "{}", tracked.noise_variance);
        assert!((tracked.carrier_offset - 1e-5).abs() < 1e-6, "{}", tracked.carrier_offset);
    }
}
