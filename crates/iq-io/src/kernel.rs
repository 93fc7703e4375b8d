//! Converts stored scalars to `f32`. Each loop is simple enough for the compiler to vectorise.

use crate::datatype::{Datatype, Scalar};

mimo_core::kernel! {
    /// Converts one stored scalar for each element of `out`.
    pub(crate) fn decode(_simd, datatype: Datatype, bytes: &[u8], out: &mut [f32]) {
        let scale = 1.0 / datatype.scalar.full_scale();
        macro_rules! convert_each {
            (|$raw:pat_param| $value:expr) => {
                convert(bytes, datatype.big_endian, out, #[inline(always)] |$raw| $value)
            };
        }
        match datatype.scalar {
            Scalar::I8 => convert_each!(|raw| f32::from(i8::from_le_bytes(raw)) * scale),
            Scalar::U8 => convert_each!(|raw| f32::from(u8::from_le_bytes(raw)) * scale - 1.0),
            Scalar::I16 => convert_each!(|raw| f32::from(i16::from_le_bytes(raw)) * scale),
            Scalar::U16 => convert_each!(|raw| f32::from(u16::from_le_bytes(raw)) * scale - 1.0),
            Scalar::I24 => convert_each!(|[a, b, c]| (i32::from_le_bytes([0, a, b, c]) >> 8) as f32 * scale),
            Scalar::I24In32 | Scalar::I32 => convert_each!(|raw| i32::from_le_bytes(raw) as f32 * scale),
            // Flipping the top bit subtracts 2³¹ before rounding can lose the small values.
            Scalar::U32 => convert_each!(|raw| (i32::from_le_bytes(raw) ^ i32::MIN) as f32 * scale),
            Scalar::I64 => convert_each!(|raw| i64::from_le_bytes(raw) as f32 * scale),
            Scalar::F32 => convert_each!(|raw| f32::from_le_bytes(raw)),
            Scalar::F64 => convert_each!(|raw| f64::from_le_bytes(raw) as f32),
        }
    }
}

#[inline(always)]
fn convert<const N: usize>(
    bytes: &[u8],
    big_endian: bool,
    out: &mut [f32],
    from_little_endian: impl Fn([u8; N]) -> f32,
) {
    let pairs = out.iter_mut().zip(bytes.as_chunks::<N>().0);
    if big_endian {
        for (value, raw) in pairs {
            *value = from_little_endian(std::array::from_fn(|i| raw[N - 1 - i]));
        }
    } else {
        for (value, &raw) in pairs {
            *value = from_little_endian(raw);
        }
    }
}
