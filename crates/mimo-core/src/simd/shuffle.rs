//! Lane shuffles and prefetching. The compiler lowers scalar loops for shuffles to moves of single
//! floats, which cost more than a kernel's arithmetic, so x86 uses explicit intrinsics.
//!
//! The tests of width are `const`: a branch that is dropped only later still splits the vectors.

use std::array::from_fn;

use bytemuck::cast;
use pulp::Simd;

use super::LANES;

/// Two vectors' values.
type Pair = [[f32; LANES]; 2];

/// The values at even indices, then those at odd indices.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn deinterleave<S: Simd>(_simd: S, pair: Pair) -> Pair {
    #[cfg(target_arch = "x86_64")]
    if const { S::F32_LANES == 16 } {
        return x86::permute(_simd, pair, x86::EVEN_THEN_ODD);
    } else if const { S::F32_LANES == 8 } {
        return x86::deinterleave_halves(_simd, pair);
    }
    let values: [[f32; 2]; LANES] = cast(pair);
    [from_fn(|i| values[i][0]), from_fn(|i| values[i][1])]
}

/// The inverse of [`deinterleave`].
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn interleave<S: Simd>(_simd: S, pair: Pair) -> Pair {
    #[cfg(target_arch = "x86_64")]
    if const { S::F32_LANES == 16 } {
        return x86::permute(_simd, pair, x86::INTERLEAVED);
    } else if const { S::F32_LANES == 8 } {
        return x86::interleave_halves(_simd, pair);
    }
    cast::<[[f32; 2]; LANES], _>(from_fn(|i| [pair[0][i], pair[1][i]]))
}

/// Prefetches the address `bytes` past `base`, which need not be valid. The hardware prefetcher
/// stops at page boundaries.
#[cfg_attr(not(unoptimised), inline(always))]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<S: Simd, T>(simd: S, base: &T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    if const { S::F32_LANES >= 8 } {
        x86::prefetch(simd, std::ptr::from_ref(base).cast::<i8>().wrapping_add(bytes));
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::any::Any;

    use bytemuck::cast;
    use pulp::Simd;
    use pulp::x86::{V3, V4};

    use super::{LANES, Pair};

    type Indices = [[u32; LANES]; 2];

    pub const EVEN_THEN_ODD: Indices = [
        [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30],
        [1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31],
    ];
    pub const INTERLEAVED: Indices = [
        [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23],
        [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31],
    ];
    /// Shuffle controls: two bits for each of four positions, the last one first.
    const EVEN: i32 = 0b10_00_10_00;
    const ODD: i32 = 0b11_01_11_01;
    const SWAP_MIDDLE: i32 = 0b11_01_10_00;

    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn permute(simd: impl Simd, pair: Pair, indices: Indices) -> Pair {
        let V4 { avx512f, .. } = token(simd);
        let ([a, b], [first, second]) = (cast(pair), cast(indices));
        cast([
            avx512f._mm512_permutex2var_ps(a, first, b),
            avx512f._mm512_permutex2var_ps(a, second, b),
        ])
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn deinterleave_halves(simd: impl Simd, pair: Pair) -> Pair {
        let (simd @ V3 { avx, .. }, [a, b, c, d]) = (token(simd), cast(pair));
        let halves = [
            avx._mm256_shuffle_ps::<EVEN>(a, b),
            avx._mm256_shuffle_ps::<EVEN>(c, d),
            avx._mm256_shuffle_ps::<ODD>(a, b),
            avx._mm256_shuffle_ps::<ODD>(c, d),
        ];
        swap_middles(simd, cast(halves))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn interleave_halves(simd: impl Simd, pair: Pair) -> Pair {
        let simd @ V3 { avx, .. } = token(simd);
        let [a, b, c, d] = cast(swap_middles(simd, pair));
        cast([
            avx._mm256_unpacklo_ps(a, c),
            avx._mm256_unpackhi_ps(a, c),
            avx._mm256_unpacklo_ps(b, d),
            avx._mm256_unpackhi_ps(b, d),
        ])
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn prefetch<S: Simd>(simd: S, address: *const i8) {
        let sse = if const { S::F32_LANES == 16 } {
            token::<V4>(simd).sse
        } else {
            token::<V3>(simd).sse
        };
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }

    /// Swaps the second and third quarter of each register, which AVX shuffles keep apart.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn swap_middles(V3 { avx2, .. }: V3, pair: Pair) -> Pair {
        let mut registers: [_; 4] = cast(pair);
        for register in &mut registers {
            *register = avx2._mm256_permute4x64_pd::<SWAP_MIDDLE>(*register);
        }
        cast(registers)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn token<T: Simd>(simd: impl Simd) -> T {
        *(&simd as &dyn Any).downcast_ref().expect("kernels have one token for each width")
    }
}
