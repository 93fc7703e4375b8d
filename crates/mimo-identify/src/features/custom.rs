//! A user's own features.

use mimo_core::FrameView;

use crate::error::Error;

/// The failure of a user's feature extractor or receiver.
pub type ExtensionError = Box<dyn std::error::Error + Send + Sync>;

/// Computes features of your own; see [`Extractor::custom`](crate::Extractor::custom).
pub trait FeatureExtractor: Send + Sync {
    /// The features' names, by which a saved model recognises its extractor.
    fn names(&self) -> Vec<String>;

    /// One or more rows of finite features, one after another, for synchronised `symbols` at one
    /// sample per symbol. Several rows vote. It is not called for symbols that are all zero.
    ///
    /// # Errors
    /// Any; it is returned as [`Error::Extension`].
    fn extract(&self, symbols: FrameView<'_>) -> Result<Vec<f32>, ExtensionError>;
}

/// Calls `extractor`, and checks that it returns whole rows of `width` values.
pub(super) fn extract_rows(
    extractor: &dyn FeatureExtractor,
    symbols: FrameView<'_>,
    width: usize,
) -> Result<Vec<f32>, Error> {
    if symbols.mean_power() == 0.0 {
        return Ok(vec![0.0; width]);
    }
    let values = extractor.extract(symbols).map_err(Error::Extension)?;
    if values.is_empty() || !values.len().is_multiple_of(width) {
        let message = format!("expected rows of {width} features, got {} values", values.len());
        return Err(Error::Extension(message.into()));
    }
    Ok(values)
}
