//! Orthogonal space-time block codes (Alamouti 1998; Tarokh, Jafarkhani and Calderbank 1999).

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::C32;

/// How a transmitter maps symbols to antennas and time slots.
///
/// A code's matrix X has one row per time slot and one column per antenna. Its columns are
/// orthogonal: Xᴴ X = c (|s₀|² + |s₁|² + …) I, where c is [`Self::repetition_count`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[non_exhaustive]
pub enum SpaceTimeCode {
    /// No code: each antenna sends an independent stream. Its matrix is the 1 × 1 matrix of one
    /// such antenna.
    #[default]
    #[serde(rename = "none")]
    None,
    /// Two antennas send two symbols in two slots.
    #[serde(rename = "alamouti")]
    Alamouti,
    /// Three antennas send three symbols in four slots.
    #[serde(rename = "ostbc3-3/4")]
    Ostbc3Rate3Of4,
    /// Four antennas send three symbols in four slots.
    #[serde(rename = "ostbc4-3/4")]
    Ostbc4Rate3Of4,
    /// Four antennas send four symbols in eight slots.
    #[serde(rename = "ostbc4-1/2")]
    Ostbc4Rate1Of2,
}

/// A nonzero entry of a code matrix: ±s or ±s*, for one symbol s of the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeEntry {
    /// The index of s in the block.
    pub symbol_index: usize,
    /// 1 or −1.
    pub sign: i8,
    /// Whether s is conjugated.
    pub conjugate: bool,
}

impl CodeEntry {
    /// The value of this entry in the block of `symbols`.
    ///
    /// # Panics
    /// If `symbol_index` is out of bounds for `symbols`.
    #[inline]
    pub fn evaluate(self, symbols: &[C32]) -> C32 {
        let symbol = symbols[self.symbol_index];
        f32::from(self.sign) * if self.conjugate { symbol.conj() } else { symbol }
    }
}

impl SpaceTimeCode {
    /// Every code, without [`Self::None`].
    pub const CODES: [Self; 4] =
        [Self::Alamouti, Self::Ostbc3Rate3Of4, Self::Ostbc4Rate3Of4, Self::Ostbc4Rate1Of2];

    /// The name that scenarios and answers use.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Alamouti => "alamouti",
            Self::Ostbc3Rate3Of4 => "ostbc3-3/4",
            Self::Ostbc4Rate3Of4 => "ostbc4-3/4",
            Self::Ostbc4Rate1Of2 => "ostbc4-1/2",
        }
    }

    /// The code matrix, indexed as `[slot][antenna]`; `None` is a zero.
    pub fn matrix(self) -> &'static [&'static [Option<CodeEntry>]] {
        match self {
            Self::None => UNCODED,
            Self::Alamouti => ALAMOUTI,
            Self::Ostbc3Rate3Of4 => OSTBC3_RATE_3_4,
            Self::Ostbc4Rate3Of4 => OSTBC4_RATE_3_4,
            Self::Ostbc4Rate1Of2 => OSTBC4_RATE_1_2,
        }
    }

    /// The number of transmit antennas: the columns of the matrix.
    pub fn antenna_count(self) -> usize {
        self.matrix()[0].len()
    }

    /// The number of time slots in a block: the rows of the matrix.
    pub fn block_length(self) -> usize {
        self.matrix().len()
    }

    /// The number of symbols that a block carries.
    pub fn symbols_per_block(self) -> usize {
        match self {
            Self::None => 1,
            Self::Alamouti => 2,
            Self::Ostbc3Rate3Of4 | Self::Ostbc4Rate3Of4 => 3,
            Self::Ostbc4Rate1Of2 => 4,
        }
    }

    /// The number of times that each antenna sends each symbol of a block.
    pub fn repetition_count(self) -> usize {
        self.matrix().iter().filter_map(|slot| slot[0]).count() / self.symbols_per_block()
    }
}

impl fmt::Display for SpaceTimeCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

type CodeMatrix = &'static [&'static [Option<CodeEntry>]];

/// ±sₖ for `number` = ±k, with k counted from 1 as in the literature.
const fn symbol(number: i8) -> Option<CodeEntry> {
    create_entry(number, false)
}

/// ±sₖ* for `number` = ±k.
const fn conj(number: i8) -> Option<CodeEntry> {
    create_entry(number, true)
}

const fn create_entry(number: i8, conjugate: bool) -> Option<CodeEntry> {
    let symbol_index = number.unsigned_abs() as usize - 1;
    Some(CodeEntry { symbol_index, sign: number.signum(), conjugate })
}

const UNCODED: CodeMatrix = &[&[symbol(1)]];

const ALAMOUTI: CodeMatrix = &[&[symbol(1), symbol(2)], &[conj(-2), conj(1)]];

const OSTBC3_RATE_3_4: CodeMatrix = &[
    &[symbol(1), symbol(2), symbol(3)],
    &[conj(-2), conj(1), None],
    &[conj(-3), None, conj(1)],
    &[None, conj(-3), conj(2)],
];

const OSTBC4_RATE_3_4: CodeMatrix = &[
    &[symbol(1), symbol(2), symbol(3), None],
    &[conj(-2), conj(1), None, symbol(3)],
    &[conj(-3), None, conj(1), symbol(-2)],
    &[None, conj(-3), conj(2), symbol(1)],
];

const OSTBC4_RATE_1_2: CodeMatrix = &[
    &[symbol(1), symbol(2), symbol(3), symbol(4)],
    &[symbol(-2), symbol(1), symbol(-4), symbol(3)],
    &[symbol(-3), symbol(4), symbol(1), symbol(-2)],
    &[symbol(-4), symbol(-3), symbol(2), symbol(1)],
    &[conj(1), conj(2), conj(3), conj(4)],
    &[conj(-2), conj(1), conj(-4), conj(3)],
    &[conj(-3), conj(4), conj(1), conj(-2)],
    &[conj(-4), conj(-3), conj(2), conj(1)],
];

#[cfg(test)]
mod tests {
    use serde::de::IntoDeserializer;
    use serde::de::value::Error;

    use super::*;
    use crate::Stream;

    #[test]
    fn code_matrices_have_orthogonal_columns() {
        for code in SpaceTimeCode::CODES.into_iter().chain([SpaceTimeCode::None]) {
            let mut symbols = vec![C32::ZERO; code.symbols_per_block()];
            Stream::new(1, 0).fill_gaussian(1.0, &mut symbols);
            let energy: f32 = symbols.iter().map(C32::norm_sqr).sum();
            let evaluate =
                |entry: Option<CodeEntry>| entry.map_or(C32::ZERO, |e| e.evaluate(&symbols));
            for a in 0..code.antenna_count() {
                for b in 0..code.antenna_count() {
                    let slots = code.matrix().iter();
                    let product: C32 = slots.map(|x| evaluate(x[a]).conj() * evaluate(x[b])).sum();
                    let expected = f32::from(a == b) * code.repetition_count() as f32 * energy;
                    assert!((product - expected).norm() < 1e-5 * energy, "{code} ({a}, {b})");
                }
            }
        }
    }

    #[test]
    fn display_names_deserialize_to_the_same_code() {
        for code in SpaceTimeCode::CODES.into_iter().chain([SpaceTimeCode::None]) {
            let parsed: Result<_, Error> =
                SpaceTimeCode::deserialize(code.name().into_deserializer());
            assert_eq!(parsed, Ok(code));
        }
    }
}
