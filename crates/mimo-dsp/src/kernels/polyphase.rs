//! A polyphase filter bank: one filter for each fractional delay.

use bytemuck::cast_slice;
use mimo_core::simd::{LANES, Lanes, Simd};
use mimo_core::{C32, kernel};

use super::interpolation::ROUNDER;
use crate::error::Error;
use crate::pulse::Pulse;

/// The minimum number of filters per symbol. Rounding an instant to them leaves an error below −50 dB.
const PHASES_PER_SYMBOL: f64 = 256.0;

/// Samples in a vector.
const WIDTH: usize = LANES / 2;
/// Past this many outputs for each input, writing them one filter at a time misses the cache.
const MAX_INTERLEAVED_RATE: f64 = 64.0;

/// Taps in pairs, one for I and one for Q, so that interleaved samples need no shuffling.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Taps([f32; LANES]);

#[derive(Clone, Debug)]
pub(crate) struct Bank {
    taps: Vec<Taps>,
    /// Vectors in each filter.
    vectors: usize,
    /// There are 2^`phase_bits` filters.
    phase_bits: u32,
    /// Samples before an instant's own that its filter reads.
    leading_samples: usize,
}

impl Bank {
    /// Filters whose taps have a mean energy of `energy`.
    pub(crate) fn new(pulse: Pulse, samples_per_symbol: f64, energy: f64) -> Result<Self, Error> {
        let half = pulse.half_width(samples_per_symbol)?;
        let phases = ((PHASES_PER_SYMBOL / samples_per_symbol).ceil() as usize).next_power_of_two();
        let step = (phases as f64 * samples_per_symbol).recip();
        let side: Vec<f64> = (0..=half * phases).map(|i| pulse.value(i as f64 * step)).collect();
        let total = 2.0 * side.iter().map(|g| g * g).sum::<f64>() - side[0] * side[0];
        let gain = (energy * phases as f64 / total).sqrt();

        let (leading_samples, vectors) = (half - 1, (4 * half).div_ceil(LANES));
        let tap = |phase: usize, sample: usize| {
            let distance = (sample * phases).abs_diff(leading_samples * phases + phase);
            side.get(distance).map_or(0.0, |g| (gain * g) as f32)
        };
        let vector = |i: usize| {
            Taps(std::array::from_fn(|lane| tap(i / vectors, (i % vectors * LANES + lane) / 2)))
        };
        let taps = (0..phases * vectors).map(vector).collect();
        Ok(Self { taps, vectors, phase_bits: phases.ilog2(), leading_samples })
    }

    /// The first sample that the filter for `instant` reads, and that filter.
    #[inline(always)]
    fn filter(&self, instant: f64) -> (i64, &[Taps]) {
        let phases = 1i64 << self.phase_bits;
        let position = ((instant * phases as f64 + ROUNDER).to_bits() as i64)
            .wrapping_sub(ROUNDER.to_bits() as i64);
        let taps = &self.taps[(position & (phases - 1)) as usize * self.vectors..][..self.vectors];
        ((position >> self.phase_bits).wrapping_sub(self.leading_samples as i64), taps)
    }
}

kernel! {
    pub(crate) fn filter_at(simd, bank: &Bank, samples: &[C32], instants: &[f64], out: &mut [C32]) {
        for (z, &instant) in out.iter_mut().zip(instants) {
            let (start, taps) = bank.filter(instant);
            *z = dot(simd, samples, start, taps);
        }
    }

    pub(crate) fn filter_evenly(simd, bank: &Bank, samples: &[C32], first: f64, step: f64, out: &mut [C32]) {
        let rate = step.recip().round();
        if (2.0..=MAX_INTERLEAVED_RATE).contains(&rate) && rate.recip() == step {
            return interpolate(simd, bank, samples, first, rate as usize, out);
        }
        for (i, z) in out.iter_mut().enumerate() {
            let (start, taps) = bank.filter(first + i as f64 * step);
            *z = dot(simd, samples, start, taps);
        }
    }
}

/// At an integer `rate` of outputs to inputs each filter serves every `rate`-th output, so a vector can
/// hold several outputs and needs no sum across its lanes.
#[inline(always)]
fn interpolate<S: Simd>(
    simd: S,
    bank: &Bank,
    samples: &[C32],
    first: f64,
    rate: usize,
    out: &mut [C32],
) {
    for phase in 0..rate.min(out.len()) {
        let (start, taps) = bank.filter(first + phase as f64 / rate as f64);
        for (block, out) in out[phase..].chunks_mut(rate * WIDTH).enumerate() {
            let mut sums = [Lanes::splat(simd, 0.0); 2];
            for (i, taps) in taps.iter().enumerate() {
                let from = start.wrapping_add(((block + i) * WIDTH) as i64);
                let mut padding = [C32::ZERO; 2 * WIDTH];
                let window: &[f32] = cast_slice(window(samples, from, &mut padding));
                for tap in 0..WIDTH {
                    let x = Lanes::load(simd, &window[2 * tap..]);
                    sums[tap % 2] = x.mul_add(x.constant(taps.0[2 * tap]), sums[tap % 2]);
                }
            }
            let outputs: [C32; WIDTH] = bytemuck::cast((sums[0] + sums[1]).to_array());
            out.chunks_mut(rate).zip(outputs).for_each(|(out, z)| out[0] = z);
        }
    }
}

/// Σ taps · samples from `start` on, with zeros outside the slice.
#[inline(always)]
fn dot<S: Simd>(simd: S, samples: &[C32], start: i64, taps: &[Taps]) -> C32 {
    let mut sum = Lanes::splat(simd, 0.0);
    match samples.get(start as usize..).and_then(|rest| rest.get(..taps.len() * WIDTH)) {
        Some(window) => {
            for (x, tap) in cast_slice::<C32, [f32; LANES]>(window).iter().zip(taps) {
                sum = Lanes::new(simd, *x).mul_add(Lanes::new(simd, tap.0), sum);
            }
        }
        None => {
            for (i, tap) in taps.iter().enumerate() {
                let mut padding = [C32::ZERO; WIDTH];
                let x = window(samples, start.wrapping_add((i * WIDTH) as i64), &mut padding);
                sum = Lanes::new(simd, bytemuck::cast(*x)).mul_add(Lanes::new(simd, tap.0), sum);
            }
        }
    }
    let z: [C32; WIDTH] = bytemuck::cast(sum.to_array());
    ((z[0] + z[4]) + (z[2] + z[6])) + ((z[1] + z[5]) + (z[3] + z[7]))
}

/// `N` samples from `start`; where they extend beyond the slice, a copy in the zeroed `padding`.
#[inline(always)]
fn window<'a, const N: usize>(
    samples: &'a [C32],
    start: i64,
    padding: &'a mut [C32; N],
) -> &'a [C32; N] {
    match samples.get(start as usize..).and_then(<[C32]>::first_chunk) {
        Some(window) => window,
        None => {
            if (1 - N as i64..samples.len() as i64).contains(&start) {
                let (inside, out) =
                    (&samples[start.max(0) as usize..], &mut padding[(-start).max(0) as usize..]);
                let count = inside.len().min(out.len());
                out[..count].copy_from_slice(&inside[..count]);
            }
            padding
        }
    }
}
