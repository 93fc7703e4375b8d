use std::fmt;
use std::str::FromStr;

use crate::ErrorKind;

/// How one sample is stored. It parses from, and prints as, a SigMF name such as `ci16_le`.
///
/// Signed integers are divided by 2^(bits − 1); unsigned ones lose 2^(bits − 1) first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Datatype {
    pub(crate) complex: bool,
    pub(crate) scalar: Scalar,
    pub(crate) big_endian: bool,
}

/// The type of I, of Q, or of a real sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    I8,
    U8,
    I16,
    U16,
    /// WAV only.
    I24,
    /// SDRangel only: 24 bits, sign-extended to 32.
    I24In32,
    I32,
    U32,
    /// NPY and MAT only.
    I64,
    F32,
    F64,
}

const SIGMF_SCALARS: [(&str, Scalar); 8] = [
    ("i8", Scalar::I8),
    ("u8", Scalar::U8),
    ("i16", Scalar::I16),
    ("u16", Scalar::U16),
    ("i32", Scalar::I32),
    ("u32", Scalar::U32),
    ("f32", Scalar::F32),
    ("f64", Scalar::F64),
];

impl Datatype {
    /// Little-endian pairs of `f32`.
    pub const CF32: Self = Self::complex(Scalar::F32);

    /// The size of one sample, in bytes.
    pub fn bytes(self) -> usize {
        self.scalar.bytes() * if self.complex { 2 } else { 1 }
    }

    pub(crate) const fn complex(scalar: Scalar) -> Self {
        Self { complex: true, scalar, big_endian: false }
    }

    /// Whether its bytes are those of a sample in memory.
    pub(crate) fn is_native(self) -> bool {
        self == Self { big_endian: cfg!(target_endian = "big"), ..Self::CF32 }
    }
}

impl Scalar {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I24 => 3,
            Self::I24In32 | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// The stored value that reads as 1.
    pub(crate) fn full_scale(self) -> f32 {
        match self {
            Self::F32 | Self::F64 => 1.0,
            Self::I24In32 => Self::I24.full_scale(),
            _ => (1u64 << (8 * self.bytes() - 1)) as f32,
        }
    }
}

impl FromStr for Datatype {
    type Err = ErrorKind;

    /// A name without `_le` or `_be` is little-endian.
    fn from_str(name: &str) -> Result<Self, ErrorKind> {
        let lower = name.to_ascii_lowercase();
        let (stem, order) = lower.split_once('_').unwrap_or((&lower, "le"));
        let entry = SIGMF_SCALARS.iter().find(|(scalar, _)| stem.get(1..) == Some(scalar));
        match (stem.get(..1), entry, order) {
            (Some(kind @ ("c" | "r")), Some(&(_, scalar)), "le" | "be") => Ok(Self {
                complex: kind == "c",
                scalar,
                big_endian: order == "be" && scalar.bytes() > 1,
            }),
            _ => Err(ErrorKind::BadFormatName(name.to_owned())),
        }
    }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.complex { 'c' } else { 'r' };
        let order = match (self.scalar.bytes(), self.big_endian) {
            (1, _) => "",
            (_, true) => "_be",
            (_, false) => "_le",
        };
        write!(f, "{kind}{}{order}", format!("{:?}", self.scalar).to_ascii_lowercase())
    }
}
