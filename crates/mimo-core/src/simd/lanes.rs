use std::array::from_fn;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use bytemuck::cast;
use pulp::Simd;

use super::LANES;
use super::dispatch::call_out_of_line;
use super::shuffle::deinterleave;

/// Sixteen `f32`s in as many registers as the processor needs. Operators also take an `f32` on
/// the right.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Lanes<S> {
    values: [f32; LANES],
    pub(super) simd: S,
}

/// Evaluates `$op` on each native register of the named operands, read as type `$register`.
///
/// A kernel inlines thousands of these before the optimiser simplifies any, so their size sets the
/// build time: the vector forms have no loop and no bounds check, and the scalar form is one call.
macro_rules! per_register {
    ($simd:expr, $register:ident, ($($operand:ident),*) => $op:expr) => {
        Lanes::new($simd, if const { Lanes::<S>::REGISTERS == 1 } {
            per_register!(@unroll [S::$register; 1], [0], ($($operand)*), $op)
        } else if const { Lanes::<S>::REGISTERS == 2 } {
            per_register!(@unroll [S::$register; 2], [0 1], ($($operand)*), $op)
        } else if const { Lanes::<S>::REGISTERS == 4 } {
            per_register!(@unroll [S::$register; 4], [0 1 2 3], ($($operand)*), $op)
        } else {
            call_out_of_line(|| cast::<[S::$register; LANES], _>(from_fn(|_index| {
                $(let $operand: S::$register = cast($operand.values[_index]);)*
                $op
            })))
        })
    };
    (@unroll $registers:ty, [$($index:literal)+], $operands:tt, $op:expr) => {
        cast::<$registers, _>([$(per_register!(@apply $registers, $index, $operands, $op)),+])
    };
    (@apply $registers:ty, $index:literal, ($($operand:ident)*), $op:expr) => {{
        $(let $operand = cast::<_, $registers>($operand.values)[$index];)*
        $op
    }};
}

impl<S: Simd> Lanes<S> {
    const REGISTERS: usize = LANES / S::F32_LANES;

    /// The given values.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn new(simd: S, values: [f32; LANES]) -> Self {
        Self { values, simd }
    }

    /// `value` in every lane.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn splat(simd: S, value: f32) -> Self {
        per_register!(simd, f32s, () => simd.splat_f32s(value))
    }

    /// The floats with these bit patterns.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn from_bits(simd: S, bits: [u32; LANES]) -> Self {
        Self::new(simd, cast(bits))
    }

    /// The first sixteen values; zeros where the slice is shorter.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn load(simd: S, values: &[f32]) -> Self {
        Self::new(simd, values.first_chunk().copied().unwrap_or_else(|| pad_tail(values)))
    }

    /// Writes as many lanes as `out` holds.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn store(self, out: &mut [f32]) {
        match out.first_chunk_mut() {
            Some(whole) => *whole = self.values,
            None => store_tail(self.values, out),
        }
    }

    /// The values.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn to_array(self) -> [f32; LANES] {
        self.values
    }

    /// `value` in every lane of a vector like this one.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn constant(self, value: f32) -> Self {
        Self::splat(self.simd, value)
    }

    /// self · b + c, rounded once.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        let a = self;
        if const { S::F32_LANES == 1 } {
            return Self::new(self.simd, scalar_mul_add(&a.values, &b.values, &c.values));
        }
        per_register!(self.simd, f32s, (a, b, c) => self.simd.mul_add_f32s(a, b, c))
    }

    /// The larger of each pair. With a NaN, the result depends on the level.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn max(self, b: Self) -> Self {
        let a = self;
        per_register!(self.simd, f32s, (a, b) => self.simd.max_f32s(a, b))
    }

    /// The smaller of each pair. With a NaN, the result depends on the level.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn min(self, b: Self) -> Self {
        let a = self;
        per_register!(self.simd, f32s, (a, b) => self.simd.min_f32s(a, b))
    }

    /// Square roots.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn sqrt(self) -> Self {
        let a = self;
        per_register!(self.simd, f32s, (a) => self.simd.sqrt_f32s(a))
    }

    /// Magnitudes.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn abs(self) -> Self {
        self.and_bits(!SIGN)
    }

    /// These values, negated where `sign` is negative.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn times_sign_of(self, sign: Self) -> Self {
        self.xor(sign.and_bits(SIGN))
    }

    /// `yes` where self < `b`, and `no` elsewhere.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn select_less(self, b: Self, yes: Self, no: Self) -> Self {
        let (a, simd) = (self, self.simd);
        per_register!(simd, f32s, (a, b, yes, no) => {
            simd.select_f32s(simd.less_than_f32s(a, b), yes, no)
        })
    }

    /// The sum of the lanes, by halves.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn sum(self) -> f32 {
        // pulp adds by halves too on x86, the only processors with registers this wide.
        let simd = self.simd;
        if const { Self::REGISTERS == 1 } {
            simd.reduce_sum_f32s(cast(self.values))
        } else if const { Self::REGISTERS == 2 } {
            let [low, high] = cast(self.values);
            simd.reduce_sum_f32s(simd.add_f32s(low, high))
        } else {
            sum_by_halves(self.values)
        }
    }

    /// The sums of neighbouring lanes: eight of `self`, then eight of `b`. Four rounds of this sum
    /// sixteen vectors, for a third of the cost of their [`Self::sum`]s.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn neighbour_sums(self, b: Self) -> Self {
        let [even, odd] = deinterleave(self.simd, [self.values, b.values]);
        Self::new(self.simd, even) + Self::new(self.simd, odd)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn and_bits(self, mask: u32) -> Self {
        let (a, simd) = (self, self.simd);
        per_register!(simd, u32s, (a) => simd.and_u32s(a, simd.splat_u32s(mask)))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn xor(self, b: Self) -> Self {
        let a = self;
        per_register!(self.simd, u32s, (a, b) => self.simd.xor_u32s(a, b))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn add_bits(self, b: Self) -> Self {
        let a = self;
        per_register!(self.simd, u32s, (a, b) => self.simd.add_u32s(a, b))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn shift_left(self, bits: u32) -> Self {
        let (a, simd) = (self, self.simd);
        per_register!(simd, u32s, (a) => simd.wrapping_dyn_shl_u32s(a, simd.splat_u32s(bits)))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn shift_right(self, bits: u32) -> Self {
        let (a, simd) = (self, self.simd);
        per_register!(simd, u32s, (a) => simd.wrapping_dyn_shr_u32s(a, simd.splat_u32s(bits)))
    }

    /// Converts bit patterns that hold integers below 2²³.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn integer_value(self) -> Self {
        const TWO_23: f32 = (1 << 23) as f32;
        self.xor(self.constant(TWO_23)) - TWO_23
    }
}

macro_rules! operator {
    ($($trait:ident $method:ident $native:ident),+) => {$(
        impl<S: Simd> $trait for Lanes<S> {
            type Output = Self;

            #[cfg_attr(not(unoptimised), inline(always))]
            fn $method(self, b: Self) -> Self {
                let a = self;
                per_register!(self.simd, f32s, (a, b) => self.simd.$native(a, b))
            }
        }

        impl<S: Simd> $trait<f32> for Lanes<S> {
            type Output = Self;

            #[cfg_attr(not(unoptimised), inline(always))]
            fn $method(self, b: f32) -> Self {
                self.$method(self.constant(b))
            }
        }
    )+};
}
operator!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> AddAssign for Lanes<S> {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn add_assign(&mut self, b: Self) {
        *self = *self + b;
    }
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn neg(self) -> Self {
        // The compiler folds the sign flip into a neighbouring multiply-add.
        self.xor(self.constant(-0.0))
    }
}

const SIGN: u32 = 1 << 31;

#[inline]
fn sum_by_halves(mut values: [f32; LANES]) -> f32 {
    for half in [8, 4, 2, 1] {
        for i in 0..half {
            values[i] += values[i + half];
        }
    }
    values[0]
}

// Fused on every target, like the vector instructions.
#[inline(never)]
fn scalar_mul_add(a: &[f32; LANES], b: &[f32; LANES], c: &[f32; LANES]) -> [f32; LANES] {
    from_fn(|i| a[i].mul_add(b[i], c[i]))
}

// Tails stay out of line, so that whole vectors stay in registers.
#[cold]
#[inline(never)]
pub(super) fn pad_tail<T: Copy + Default>(tail: &[T]) -> [T; LANES] {
    from_fn(|i| tail.get(i).copied().unwrap_or_default())
}

#[cold]
#[inline(never)]
pub(super) fn store_tail<T: Copy>(values: [T; LANES], tail: &mut [T]) {
    tail.copy_from_slice(&values[..tail.len()]);
}
