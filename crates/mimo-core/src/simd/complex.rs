use std::ops::{Add, AddAssign, Mul, Sub};

use bytemuck::{cast, cast_slice_mut};
use pulp::Simd;

use super::lanes::{pad_tail, store_tail};
use super::shuffle::{deinterleave, interleave};
use super::{LANES, Lanes};
use crate::C32;

/// Sixteen complex numbers in registers, real parts apart from imaginary ones.
#[derive(Clone, Copy, Debug)]
pub struct ComplexLanes<S> {
    /// The real parts.
    pub re: Lanes<S>,
    /// The imaginary parts.
    pub im: Lanes<S>,
}

/// [`ComplexLanes`] in memory, for samples that kernels pass over many times.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub struct ComplexBlock {
    /// The real parts.
    pub re: [f32; LANES],
    /// The imaginary parts.
    pub im: [f32; LANES],
}

impl ComplexBlock {
    /// Loads the block.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn lanes<S: Simd>(&self, simd: S) -> ComplexLanes<S> {
        ComplexLanes { re: Lanes::new(simd, self.re), im: Lanes::new(simd, self.im) }
    }
}

impl<S: Simd> ComplexLanes<S> {
    /// `z` in every lane.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn splat(simd: S, z: C32) -> Self {
        Self { re: Lanes::splat(simd, z.re), im: Lanes::splat(simd, z.im) }
    }

    /// The first sixteen samples; zeros where the slice is shorter.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn load(simd: S, samples: &[C32]) -> Self {
        let tail;
        let samples: &[C32; LANES] = match samples.first_chunk() {
            Some(whole) => whole,
            None => {
                tail = pad_tail(samples);
                &tail
            }
        };
        let [re, im] = deinterleave(simd, cast(*samples));
        ComplexBlock { re, im }.lanes(simd)
    }

    /// Writes as many samples as `out` holds.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn store(self, out: &mut [C32]) {
        let vectors = interleave(self.re.simd, [self.re.to_array(), self.im.to_array()]);
        match cast_slice_mut::<_, f32>(out).as_chunks_mut().0 {
            [first, second, ..] => [*first, *second] = vectors,
            _ => store_tail(cast(vectors), out),
        }
    }

    /// The values, to keep in memory.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn to_block(self) -> ComplexBlock {
        ComplexBlock { re: self.re.to_array(), im: self.im.to_array() }
    }

    /// The conjugates.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// |z|².
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn norm_sqr(self) -> Lanes<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    /// Each number times a real factor.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn scale(self, factor: Lanes<S>) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// self · b + c, in four fused operations.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        Self {
            re: self.re.mul_add(b.re, (-self.im).mul_add(b.im, c.re)),
            im: self.re.mul_add(b.im, self.im.mul_add(b.re, c.im)),
        }
    }

    /// The sum of the lanes.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn sum(self) -> C32 {
        C32::new(self.re.sum(), self.im.sum())
    }
}

impl<S: Simd> Add for ComplexLanes<S> {
    type Output = Self;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn add(self, b: Self) -> Self {
        Self { re: self.re + b.re, im: self.im + b.im }
    }
}

impl<S: Simd> AddAssign for ComplexLanes<S> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn add_assign(&mut self, b: Self) {
        *self = *self + b;
    }
}

impl<S: Simd> Sub for ComplexLanes<S> {
    type Output = Self;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn sub(self, b: Self) -> Self {
        Self { re: self.re - b.re, im: self.im - b.im }
    }
}

impl<S: Simd> Mul for ComplexLanes<S> {
    type Output = Self;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn mul(self, b: Self) -> Self {
        Self {
            re: self.re.mul_add(b.re, -(self.im * b.im)),
            im: self.re.mul_add(b.im, self.im * b.re),
        }
    }
}
