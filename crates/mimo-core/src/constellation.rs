use crate::error::Error;
use crate::{C32, C64, to_c32, to_c64};

/// A named set of equally likely points, of unit mean power.
#[derive(Clone, Debug, PartialEq)]
pub struct Constellation {
    name: String,
    /// The default point set first, then the others of the same name.
    variants: Vec<Vec<C32>>,
}

impl Constellation {
    /// The maximum number of points that a constellation may have.
    pub const MAX_POINTS: usize = 4096;

    /// A custom constellation. The points are scaled to unit mean power.
    ///
    /// # Errors
    ///
    /// `points` has fewer than 2 or more than [`Self::MAX_POINTS`] entries, or one that is repeated
    /// or not finite.
    pub fn new(name: &str, points: &[C32]) -> Result<Self, Error> {
        let invalid = |message| Error::InvalidPoints { name: name.to_owned(), message };
        let (count, max) = (points.len(), Self::MAX_POINTS);
        if !(2..=max).contains(&count) {
            return Err(invalid(format!("needs 2 to {max} points, got {count}")));
        }
        let is_invalid = |&i: &usize| !points[i].is_finite() || points[..i].contains(&points[i]);
        if let Some(index) = (0..count).find(is_invalid) {
            let point = points[index];
            return Err(invalid(format!(
                "needs finite, distinct points, got {point} at index {index}"
            )));
        }
        Ok(Self::from_variants(name, &[points.iter().copied().map(to_c64).collect()]))
    }

    /// The name that answers use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The points of the default variant.
    pub fn points(&self) -> &[C32] {
        &self.variants[0]
    }

    /// The points of every variant (APSK ring ratios), the default first.
    pub fn variants(&self) -> impl ExactSizeIterator<Item = &[C32]> {
        self.variants.iter().map(Vec::as_slice)
    }

    pub(crate) fn from_variants(name: &str, variants: &[Vec<C64>]) -> Self {
        let normalise = |points: &Vec<C64>| {
            let power = points.iter().map(C64::norm_sqr).sum::<f64>() / points.len() as f64;
            points.iter().map(|z| to_c32(z / power.sqrt())).collect()
        };
        Self { name: name.to_owned(), variants: variants.iter().map(normalise).collect() }
    }
}
