//! Sums and products of sample vectors.

use bytemuck::cast_slice;
use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, C64, kernel, to_c64};

/// Single-precision sums run over this many samples before they are added in double precision.
const FLUSH_INTERVAL: usize = 4096;

kernel! {
    /// Σ z, and the largest |Re z| and |Im z|.
    pub fn sum_and_peaks(simd, samples: &[C32]) -> (C64, [f32; 2]) {
        let (mut total, mut peak) = (C64::ZERO, Lanes::splat(simd, 0.0));
        for block in samples.chunks(FLUSH_INTERVAL) {
            let (mut sum, (chunks, tail)) = (Lanes::splat(simd, 0.0), cast_slice(block).as_chunks());
            for &chunk in chunks {
                sum += Lanes::new(simd, chunk);
                peak = peak.max(Lanes::new(simd, chunk).abs());
            }
            if !tail.is_empty() {
                sum += Lanes::load(simd, tail);
                peak = peak.max(Lanes::load(simd, tail).abs());
            }
            total += to_c64(fold_pairs(sum.to_array(), |a, b| a + b));
        }
        let peak = fold_pairs(peak.to_array(), |a, b| if b > a { b } else { a });
        (total, [peak.re, peak.im])
    }

    /// Σ z and Σ |z|² of each block of `block_length` samples, up to the length of `out`.
    pub fn sum_blocks(simd, samples: &[C32], block_length: usize, out: &mut [(C32, f32)]) {
        for (block, out) in samples.chunks(block_length.max(1)).zip(out) {
            let (mut sum, mut energy) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
            for chunk in cast_slice(block).chunks(LANES) {
                let x = Lanes::load(simd, chunk);
                (sum, energy) = (sum + x, x.mul_add(x, energy));
            }
            *out = (fold_pairs(sum.to_array(), |a, b| a + b), energy.sum());
        }
    }

    /// Σ |z|².
    fn sum_powers(simd, samples: &[C32]) -> f64 {
        let mut total = 0.0;
        for block in samples.chunks(FLUSH_INTERVAL) {
            let (chunks, tail) = block.as_chunks::<LANES>();
            let mut sums = [Lanes::splat(simd, 0.0); 2];
            for chunk in chunks {
                let [a, b]: [[f32; LANES]; 2] = bytemuck::cast(*chunk);
                let (a, b) = (Lanes::new(simd, a), Lanes::new(simd, b));
                sums = [a.mul_add(a, sums[0]), b.mul_add(b, sums[1])];
            }
            total += f64::from((sums[0] + sums[1]).sum() + tail.iter().map(C32::norm_sqr).sum::<f32>());
        }
        total
    }

    /// Σ (`scale` |z|²)².
    pub(crate) fn sum_squared_powers(simd, samples: &[C32], scale: f32) -> f64 {
        let mut total = 0.0;
        for block in samples.chunks(FLUSH_INTERVAL) {
            let mut sum = Lanes::splat(simd, 0.0);
            for chunk in block.chunks(LANES) {
                let power = ComplexLanes::load(simd, chunk).norm_sqr() * scale;
                sum = power.mul_add(power, sum);
            }
            total += f64::from(sum.sum());
        }
        total
    }

    /// Σ conj(a) b.
    pub fn dot(simd, a: &[C32], b: &[C32]) -> C64 {
        let (length, mut total) = (a.len().min(b.len()), C64::ZERO);
        for (a, b) in a[..length].chunks(FLUSH_INTERVAL).zip(b[..length].chunks(FLUSH_INTERVAL)) {
            let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
            // The four real products have separate sums, so that none waits for another.
            let [mut re_re, mut im_im, mut re_im, mut im_re] = [Lanes::splat(simd, 0.0); 4];
            for (a, b) in a.iter().zip(b) {
                let (a, b) = (ComplexLanes::load(simd, a), ComplexLanes::load(simd, b));
                (re_re, im_im) = (a.re.mul_add(b.re, re_re), a.im.mul_add(b.im, im_im));
                (re_im, im_re) = (a.re.mul_add(b.im, re_im), a.im.mul_add(b.re, im_re));
            }
            let tail: C32 = a_tail.iter().zip(b_tail).map(|(a, b)| a.conj() * b).sum();
            total += to_c64(C32::new((re_re + im_im).sum(), (re_im - im_re).sum()) + tail);
        }
        total
    }

    /// The mean of z².
    pub fn mean_square(simd, samples: &[C32]) -> C64 {
        let mut sum = ComplexLanes::splat(simd, C32::ZERO);
        for chunk in samples.chunks(LANES) {
            let z = ComplexLanes::load(simd, chunk);
            sum = z.mul_add(z, sum);
        }
        to_c64(sum.sum()) / samples.len().max(1) as f64
    }

    /// out = Σᵢ weightsᵢ rowsᵢ.
    pub fn combine(simd, rows: &[&[C32]], weights: &[C32], out: &mut [C32]) {
        for (i, out) in out.chunks_mut(LANES).enumerate() {
            let mut sum = ComplexLanes::splat(simd, C32::ZERO);
            for (row, &weight) in rows.iter().zip(weights) {
                let x = ComplexLanes::load(simd, row.get(i * LANES..).unwrap_or_default());
                sum += x * ComplexLanes::splat(simd, weight);
            }
            sum.store(out);
        }
    }

    /// out = `samples` times real `weights`, up to the shortest length.
    pub fn multiply(_simd, samples: &[C32], weights: &[f32], out: &mut [C32]) {
        for ((out, z), weight) in out.iter_mut().zip(samples).zip(weights) {
            *out = z * weight;
        }
    }

    /// Reverses `samples` in place.
    pub(crate) fn reverse(_simd, samples: &mut [C32]) {
        samples.reverse();
    }

    /// total += |z|², up to the shorter length.
    pub fn add_power(simd, samples: &[C32], total: &mut [f32]) {
        let length = samples.len().min(total.len());
        let (chunks, tail) = samples[..length].as_chunks::<LANES>();
        let (totals, total_tail) = total[..length].as_chunks_mut();
        for (z, total) in chunks.iter().zip(totals) {
            *total = (Lanes::new(simd, *total) + ComplexLanes::load(simd, z).norm_sqr()).to_array();
        }
        total_tail.iter_mut().zip(tail).for_each(|(total, z)| *total += z.norm_sqr());
    }

    /// total += values, up to the shorter length.
    pub fn add(_simd, values: &[f32], total: &mut [f32]) {
        for (total, value) in total.iter_mut().zip(values) {
            *total += value;
        }
    }

    /// Σ values.
    pub fn sum(simd, values: &[f32]) -> f32 {
        let (mut sum, (chunks, tail)) = (Lanes::splat(simd, 0.0), values.as_chunks());
        for &chunk in chunks {
            sum += Lanes::new(simd, chunk);
        }
        sum.sum() + tail.iter().sum::<f32>()
    }

    /// The first index of the largest of `values`, and that value; (0, −∞) for no values.
    pub fn find_maximum(simd, values: &[f32]) -> (usize, f32) {
        let (mut highest, (chunks, tail)) = (Lanes::splat(simd, f32::NEG_INFINITY), values.as_chunks());
        for &chunk in chunks {
            highest = highest.max(Lanes::new(simd, chunk));
        }
        let larger = |a: f32, b: f32| if b > a { b } else { a };
        let pair = fold_pairs(highest.to_array(), larger);
        let maximum = tail.iter().copied().fold(larger(pair.re, pair.im), larger);
        let lacks_maximum = |chunk: &&[f32; LANES]| chunk.iter().fold(true, |all, &x| all & (x != maximum));
        let start = chunks.iter().take_while(lacks_maximum).count() * LANES;
        (values[start..].iter().position(|&x| x == maximum).map_or(0, |i| start + i), maximum)
    }
}

/// Reduces the even lanes to the real part and the odd lanes to the imaginary part, by halves.
#[inline(always)]
fn fold_pairs(mut values: [f32; LANES], reduce: impl Fn(f32, f32) -> f32) -> C32 {
    for half in [8, 4, 2] {
        for i in 0..half {
            values[i] = reduce(values[i], values[i + half]);
        }
    }
    C32::new(values[0], values[1])
}

/// The mean of |z|².
pub fn mean_power(samples: &[C32]) -> f64 {
    sum_powers(samples) / samples.len().max(1) as f64
}

/// |z|² at each time, summed over `rows`.
pub fn total_power<'a>(rows: impl Iterator<Item = &'a [C32]>) -> Vec<f32> {
    rows.fold(Vec::new(), |mut total, row| {
        total.resize(row.len(), 0.0);
        add_power(row, &mut total);
        total
    })
}
