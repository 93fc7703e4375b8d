use std::cell::Cell;
use std::sync::LazyLock;

use pulp::Arch;

/// The widest instructions that kernels may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SimdLevel {
    /// No vector instructions.
    Scalar,
    /// AVX2 at most.
    Avx2,
    /// The widest that the processor has.
    Widest,
}

impl SimdLevel {
    /// Every level, for tests that compare them.
    pub const ALL: [Self; 3] = [Self::Scalar, Self::Avx2, Self::Widest];

    fn arch(self) -> Arch {
        match self {
            Self::Scalar => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        }
    }
}

/// The instructions that kernels use on this thread: the widest, unless [`with_simd_level`] or the
/// environment variable `MIMOSCOPE_SIMD` (`scalar` or `avx2`) limits them.
#[inline]
pub fn arch() -> Arch {
    FORCED.get().unwrap_or_else(|| *DEFAULT)
}

/// Runs `work` with this thread's kernels limited to `level`.
pub fn with_simd_level<T>(level: SimdLevel, work: impl FnOnce() -> T) -> T {
    let before = FORCED.replace(Some(level.arch()));
    let result = work();
    FORCED.set(before);
    result
}

/// Runs `work` with the token's instructions. The bound makes it a plain `FnOnce`: other closures
/// are called through a shim, which may stay out of line and so lose those instructions.
#[doc(hidden)]
#[inline(always)]
pub fn vectorize<T>(simd: impl pulp::Simd, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

/// Runs `work` in a function of its own, which is compiled once and has its own stack frame.
#[doc(hidden)]
#[inline(never)]
pub fn call_out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Defines a function whose body is compiled for each instruction set and chosen at run time.
///
/// The first parameter names the token that makes vectors; callers do not pass it. Whatever the
/// body calls on vectors, closures too, must be `#[inline(always)]`, or it is compiled without the
/// vector instructions and runs many times slower.
///
/// ```
/// use mimo_core::simd::{LANES, Lanes};
///
/// mimo_core::kernel! {
///     fn energy(simd, values: &[f32]) -> f32 {
///         let mut sum = Lanes::splat(simd, 0.0);
///         for chunk in values.chunks(LANES) {
///             let x = Lanes::load(simd, chunk);
///             sum = x.mul_add(x, sum);
///         }
///         sum.sum()
///     }
/// }
/// assert_eq!(energy(&[2.0; 20]), 80.0);
/// ```
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$meta:meta])*
        $vis:vis fn $name:ident($simd:ident $(, $arg:ident: $ty:ty)* $(,)?) $(-> $ret:ty)? $body:block
    )+) => {$(
        $(#[$meta])*
        $vis fn $name($($arg: $ty),*) $(-> $ret)? {
            use $crate::simd::{Arch, Simd, call_out_of_line, vectorize};

            #[inline(always)]
            fn body<S: Simd>($simd: S, ($($arg,)*): ($($ty,)*)) $(-> $ret)? $body

            match $crate::simd::arch() {
                #[cfg(target_arch = "x86_64")]
                Arch::V4(simd) => vectorize(simd, #[inline(always)] || body(simd, ($($arg,)*))),
                #[cfg(target_arch = "x86_64")]
                Arch::V3(simd) => vectorize(simd, #[inline(always)] || body(simd, ($($arg,)*))),
                #[cfg(target_arch = "aarch64")]
                Arch::Neon(simd) => vectorize(simd, #[inline(always)] || body(simd, ($($arg,)*))),
                _ => call_out_of_line(|| body($crate::simd::Scalar::new(), ($($arg,)*))),
            }
        }
    )+};
}

static DEFAULT: LazyLock<Arch> =
    LazyLock::new(|| match std::env::var("MIMOSCOPE_SIMD").as_deref() {
        Ok("scalar") => SimdLevel::Scalar.arch(),
        Ok("avx2") => SimdLevel::Avx2.arch(),
        _ => SimdLevel::Widest.arch(),
    });

thread_local! {
    static FORCED: Cell<Option<Arch>> = const { Cell::new(None) };
}
