//! All fourteen moment sums in one pass over the samples.

use std::ops::RangeInclusive;

use mimo_core::simd::{ComplexLanes, LANES, Lanes, Simd, prefetch};
use mimo_core::{C32, C64};

use crate::table::{Table, get_entry, scale_power};

/// Σ |y|⁸ within which no sum overflows an `f32`, and what underflows is negligible.
const SAFE_SUM_RANGE: RangeInclusive<f64> = 1e-28..=1e36;

/// Rows usually follow each other, so memory is prefetched this many bytes ahead.
const PREFETCH_BYTES: usize = 4096;

/// The blocks whose squares are buffered at once, where the sums do not all fit in the registers.
const BUFFER_BLOCKS: usize = 32;
/// Fewer blocks do not amortise the initialisation of that buffer.
const MIN_BUFFERED_BLOCKS: usize = 12;

/// Adds Σ y^(m − k) ȳ^k for each order to `totals`, for few enough samples for single precision.
pub(crate) fn add_power_sums(samples: &[C32], totals: &mut Table) {
    if add_sums_if_in_range(samples, totals) {
        return;
    }
    let gain = compute_normalising_gain(samples);
    let sums = scale_power(
        compute_scaled_sums(samples, gain),
        (f64::from(gain) * f64::from(gain)).recip(),
    );
    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
}

mimo_core::kernel! {
    fn add_sums_if_in_range(simd, samples: &[C32], totals: &mut Table) -> bool {
        let sums = compute_power_sums(simd, samples, 1.0);
        let is_in_range = SAFE_SUM_RANGE.contains(&get_entry(&sums, 8, 4).re);
        if is_in_range {
            totals.iter_mut().zip(&sums).for_each(|(total, sum)| *total += sum);
        }
        is_in_range
    }

    fn compute_scaled_sums(simd, samples: &[C32], gain: f32) -> Table {
        compute_power_sums(simd, samples, gain)
    }

    /// The power of two that brings the largest I or Q component near 1.
    fn compute_normalising_gain(_simd, samples: &[C32]) -> f32 {
        let exponent = |bits: &u32| (bits >> 23) & 0xff;
        let max_exponent = bytemuck::cast_slice(samples).iter().map(exponent).fold(0, u32::max);
        f32::from_bits((2 * 127 - max_exponent.min(253)) << 23)
    }
}

#[inline(always)]
fn compute_power_sums<S: Simd>(simd: S, samples: &[C32], gain: f32) -> Table {
    let (mut sums, gain) = (Sums::new(simd), Lanes::splat(simd, gain));
    let (full_blocks, tail) = samples.as_chunks::<LANES>();
    if !tail.is_empty() {
        sums.add(Squares::from_samples(ComplexLanes::load(simd, tail).scale(gain)));
    }
    if const { S::F32_LANES < LANES } && full_blocks.len() >= MIN_BUFFERED_BLOCKS {
        return accumulate_by_groups(simd, &sums, full_blocks, gain);
    }
    for block in full_blocks {
        sums.add(Squares::load(simd, block, gain));
    }
    sums.reduce_lanes()
}

/// Narrow registers hold a few sums at a time. Each still gets its terms in the same order.
#[inline(always)]
fn accumulate_by_groups<S: Simd>(
    simd: S,
    start: &Sums<S>,
    full_blocks: &[[C32; LANES]],
    gain: Lanes<S>,
) -> Table {
    // A copy, since these sums live in memory and the caller's should not.
    let mut sums = *start;
    let mut buffer = [Squares::from_samples(ComplexLanes::splat(simd, C32::ZERO)); BUFFER_BLOCKS];
    for blocks in full_blocks.chunks(BUFFER_BLOCKS) {
        let buffer = &mut buffer[..blocks.len()];
        for (squares, block) in buffer.iter_mut().zip(blocks) {
            *squares = Squares::load(simd, block, gain);
        }
        sums.add_each::<0>(buffer);
        sums.add_each::<1>(buffer);
        sums.add_each::<2>(buffer);
        sums.add_each::<3>(buffer);
        sums.add_each::<4>(buffer);
    }
    sums.reduce_lanes()
}

/// A block's u = y², with its imaginary part halved, and p = |y|².
#[derive(Clone, Copy)]
struct Squares<S> {
    u: ComplexLanes<S>,
    p: Lanes<S>,
}

impl<S: Simd> Squares<S> {
    #[inline(always)]
    fn load(simd: S, block: &[C32; LANES], gain: Lanes<S>) -> Self {
        prefetch(simd, &block[0], PREFETCH_BYTES);
        prefetch(simd, &block[LANES / 2], PREFETCH_BYTES);
        Self::from_samples(ComplexLanes::load(simd, block).scale(gain))
    }

    #[inline(always)]
    fn from_samples(y: ComplexLanes<S>) -> Self {
        let (re2, im2) = (y.re * y.re, y.im * y.im);
        Self { u: ComplexLanes { re: re2 - im2, im: y.re * y.im }, p: re2 + im2 }
    }
}

/// Running sums of products of the [`Squares`].
///
/// Since u² = 2 Re(u) u − p², the highest powers of u need no complex product: `m60`, `m80` and
/// `m81` hold only half of that first term. Imaginary parts are held at half their value too.
/// [`Self::reduce_lanes`] supplies the rest.
#[derive(Clone, Copy)]
struct Sums<S> {
    m20: ComplexLanes<S>,
    m21: Lanes<S>,
    m40: ComplexLanes<S>,
    m41: ComplexLanes<S>,
    m42: Lanes<S>,
    m60: ComplexLanes<S>,
    m61: ComplexLanes<S>,
    m62: ComplexLanes<S>,
    m63: Lanes<S>,
    m80: ComplexLanes<S>,
    m81: ComplexLanes<S>,
    m82: ComplexLanes<S>,
    m83: ComplexLanes<S>,
    m84: Lanes<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let (real, complex) = (Lanes::splat(simd, 0.0), ComplexLanes::splat(simd, C32::ZERO));
        Self {
            m20: complex,
            m21: real,
            m40: complex,
            m41: complex,
            m42: real,
            m60: complex,
            m61: complex,
            m62: complex,
            m63: real,
            m80: complex,
            m81: complex,
            m82: complex,
            m83: complex,
            m84: real,
        }
    }

    #[inline(always)]
    fn add(&mut self, squares: Squares<S>) {
        self.add_group(0, squares);
        self.add_group(1, squares);
        self.add_group(2, squares);
        self.add_group(3, squares);
        self.add_group(4, squares);
    }

    #[inline(always)]
    fn add_each<const GROUP: usize>(&mut self, buffer: &[Squares<S>]) {
        // The sums go to memory between groups, or the compiler spills those in use instead.
        std::hint::black_box(&mut *self);
        for &squares in buffer {
            self.add_group(GROUP, squares);
        }
    }

    /// The sums of a group share their factors, and fit in AVX2's registers.
    #[inline(always)]
    fn add_group(&mut self, group: usize, Squares { u, p }: Squares<S>) {
        let (twice_re, p2, up) = (u.re + u.re, p * p, u.scale(p));
        let u2 = ComplexLanes { re: twice_re.mul_add(u.re, -p2), im: twice_re * u.im };
        match group {
            0 => {
                self.m20 += u;
                self.m21 += p;
                self.m42 += p2;
                self.m84 = p2.mul_add(p2, self.m84);
            }
            1 => {
                add_product(&mut self.m60, u2, u.re);
                add_product(&mut self.m61, u2, p);
            }
            2 => {
                self.m40 += u2;
                add_product(&mut self.m80, u2, u2.re);
                self.m63 = p2.mul_add(p, self.m63);
            }
            3 => {
                add_product(&mut self.m81, u2, up.re);
                add_product(&mut self.m82, u2, p2);
            }
            _ => {
                self.m41 += up;
                add_product(&mut self.m62, up, p);
                add_product(&mut self.m83, up, p2);
            }
        }
    }

    #[inline(always)]
    fn reduce_lanes(&self) -> Table {
        let [m20, m40, m41, m60] = sum_lanes([self.m20, self.m40, self.m41, self.m60]);
        let [m61, m62, m80, m81] = sum_lanes([self.m61, self.m62, self.m80, self.m81]);
        let [m82, m83, low, high] = sum_lanes([
            self.m82,
            self.m83,
            ComplexLanes { re: self.m21, im: self.m42 },
            ComplexLanes { re: self.m63, im: self.m84 },
        ]);
        let [m21, m42, m63, m84] = [low.re, 0.5 * low.im, high.re, 0.5 * high.im].map(C64::from);
        let (m60, m80, m81) = (2.0 * m60 - m62, 2.0 * m80 - m84, 2.0 * m81 - m83);
        [m20, m21, m40, m41, m42, m60, m61, m62, m63, m80, m81, m82, m83, m84]
    }
}

#[inline(always)]
fn add_product<S: Simd>(sum: &mut ComplexLanes<S>, z: ComplexLanes<S>, factor: Lanes<S>) {
    *sum = ComplexLanes { re: z.re.mul_add(factor, sum.re), im: z.im.mul_add(factor, sum.im) };
}

/// The sum of each one's lanes, with the imaginary part doubled.
#[inline(always)]
fn sum_lanes<S: Simd>([a, b, c, d]: [ComplexLanes<S>; 4]) -> [C64; 4] {
    let first = a.re.neighbour_sums(a.im).neighbour_sums(b.re.neighbour_sums(b.im));
    let second = c.re.neighbour_sums(c.im).neighbour_sums(d.re.neighbour_sums(d.im));
    let halves = first.neighbour_sums(second);
    let sums = halves.neighbour_sums(halves).to_array();
    std::array::from_fn(|i| C64::new(sums[2 * i].into(), 2.0 * f64::from(sums[2 * i + 1])))
}
