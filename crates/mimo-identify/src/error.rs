use std::fmt::Display;

/// Why the options or the samples were rejected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has an invalid value.
    #[error("`{name}` must {requirement}, got {actual}")]
    #[non_exhaustive]
    BadOption {
        /// The field of [`Options`](crate::Options) or [`PilotOptions`](crate::PilotOptions).
        name: &'static str,
        /// The condition that it must satisfy.
        requirement: String,
        /// The value that it has.
        actual: String,
    },
    /// A model has no feature configuration, so it cannot be applied to samples.
    #[error("the model was trained on a table of external features, so it cannot read samples")]
    NoFeatureConfig,
    /// A model's classifier and feature configuration are inconsistent.
    #[error("the model is unusable: {0}")]
    BadModel(&'static str),
    /// A user's feature extractor or receiver failed.
    #[error("{0}")]
    Extension(crate::features::ExtensionError),
    /// A model could not be fitted, loaded or applied.
    #[error(transparent)]
    Model(#[from] modclass_ml::Error),
    /// The likelihood classifier rejected its input.
    #[error(transparent)]
    Likelihood(#[from] modclass_likelihood::Error),
    /// A capture could not be read or searched.
    #[error(transparent)]
    Capture(#[from] blind_sync::Error),
    /// The samples have no moments.
    #[error(transparent)]
    Moments(#[from] hos_features::Error),
    /// The pilots are incompatible with the options or the frame.
    #[error(transparent)]
    Pilots(#[from] pilot_sync::Error),
    /// The antenna counter rejected its settings.
    #[error(transparent)]
    Count(#[from] antenna_detect::Error),
    /// The frame is malformed, or holds a NaN or an infinity.
    #[error(transparent)]
    Frame(#[from] mimo_core::Error),
}

impl Error {
    pub(crate) fn bad_option(
        name: &'static str,
        requirement: impl Display,
        actual: impl Display,
    ) -> Self {
        Self::BadOption { name, requirement: requirement.to_string(), actual: actual.to_string() }
    }
}
