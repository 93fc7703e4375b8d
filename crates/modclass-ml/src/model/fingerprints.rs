//! A model's record of its training rows.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::Dataset;

const HEX_DIGITS: usize = 16;

/// The set of a dataset's rows, as sorted 64-bit hashes. It is saved as one hexadecimal string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct RowFingerprints(Vec<u64>);

impl RowFingerprints {
    pub fn from_dataset(data: &Dataset) -> Self {
        Self::from_hashes(data.rows().map(hash_row).collect())
    }

    /// Whether the dataset had a row with exactly these values.
    pub fn contains(&self, row: &[f32]) -> bool {
        self.0.binary_search(&hash_row(row)).is_ok()
    }

    fn from_hashes(mut hashes: Vec<u64>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }
}

impl From<RowFingerprints> for String {
    fn from(fingerprints: RowFingerprints) -> Self {
        let mut text = Self::with_capacity(HEX_DIGITS * fingerprints.0.len());
        for hash in fingerprints.0 {
            write!(text, "{hash:0HEX_DIGITS$x}").expect("writing to memory");
        }
        text
    }
}

impl TryFrom<String> for RowFingerprints {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse_hash = |start| u64::from_str_radix(text.get(start..start + HEX_DIGITS)?, 16).ok();
        let hashes: Option<_> = (0..text.len()).step_by(HEX_DIGITS).map(parse_hash).collect();
        hashes.map(Self::from_hashes).ok_or("`training_rows` must be 64-bit hexadecimal hashes")
    }
}

/// A multiply-xorshift hash of the values' bits. Model files store it, so it must never change.
fn hash_row(row: &[f32]) -> u64 {
    /// 2⁶⁴ divided by the golden ratio.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    row.iter().fold(MULTIPLIER, |hash, value| {
        // Adding 0 maps −0 to 0, which a round trip through another tool may also do.
        let product = (hash ^ u64::from((value + 0.0).to_bits())).wrapping_mul(MULTIPLIER);
        product ^ (product >> 32)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_fingerprints_contain_exactly_the_training_rows() {
        let grid_row = |index: u16| [f32::from(index / 100), f32::from(index % 100)];
        let values = (0..10_000).step_by(2).flat_map(grid_row).collect();
        let features = vec!["a".into(), "b".into()];
        let data = Dataset::new(features, vec!["x".into()], values, vec![0; 5000]).unwrap();
        let text = String::from(RowFingerprints::from_dataset(&data));
        let loaded = RowFingerprints::try_from(text.clone()).unwrap();
        assert!((0..10_000).all(|index| loaded.contains(&grid_row(index)) == (index % 2 == 0)));
        assert!(loaded.contains(&[-0.0, 0.0]));
        assert!(RowFingerprints::try_from(text[1..].to_owned()).is_err());
    }
}
