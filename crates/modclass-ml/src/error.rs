use crate::limits::{MAX_CLASSES, MAX_ROWS};

/// Why data is invalid, or a model could not be fitted or loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The dataset has no rows or no features.
    #[error("the data has no rows or no features")]
    Empty,
    /// A length differs from the expected one.
    #[error("expected {expected} {quantity}, got {actual}")]
    Length {
        /// What was counted.
        quantity: &'static str,
        /// The expected count.
        expected: usize,
        /// The actual count.
        actual: usize,
    },
    /// A NaN or an infinity.
    #[error("feature {feature} of row {row} (counting from 0) is not a finite number")]
    NotFinite {
        /// The row, from 0.
        row: usize,
        /// The feature, from 0.
        feature: usize,
    },
    /// A label that indexes no class.
    #[error("row {row} has label {label}, which is not a valid class index")]
    Label {
        /// The row, from 0.
        row: usize,
        /// Its label.
        label: usize,
    },
    /// More rows or classes than a [`Dataset`](crate::Dataset) holds.
    #[error(
        "a dataset may have at most {} rows and {} classes, got {row_count} and {class_count}",
        MAX_ROWS,
        MAX_CLASSES
    )]
    TooLarge {
        /// The number of rows.
        row_count: usize,
        /// The number of classes.
        class_count: usize,
    },
    /// Every row has the same class.
    #[error("every row is of class {0:?}; learning needs at least two classes")]
    OneClass(String),
    /// An invalid number of principal components.
    #[error(
        "cannot keep {components} principal components of {features} features: `components` must \
         be from 1 to {features}"
    )]
    Components {
        /// The requested count.
        components: usize,
        /// The number of features.
        features: usize,
    },
    /// An invalid number of folds.
    #[error("cannot make {folds} folds: `folds` must be from 2 to the {groups} rows or frames")]
    Folds {
        /// The requested count.
        folds: usize,
        /// The number of groups of rows.
        groups: usize,
    },
    /// A feature of the test data has another name than the model's.
    #[error("feature {index} (counting from 0) is {actual:?}, but the model expects {expected:?}")]
    FeatureMismatch {
        /// The feature's index.
        index: usize,
        /// Its name in the model.
        expected: String,
        /// Its name in the test data.
        actual: String,
    },
    /// The test data has a class that the model does not.
    #[error("the model has no class {0:?}")]
    UnknownClass(String),
    /// No backend has this name.
    #[error("unknown backend {name:?}; this build has {}", available.join(", "))]
    UnknownBackend {
        /// The requested name.
        name: String,
        /// The registered names.
        available: Vec<String>,
    },
    /// A backend has no hyperparameter of this name.
    #[error("{backend} has no parameter {name:?}; it has {}", list_names(known))]
    UnknownParameter {
        /// The backend's name.
        backend: String,
        /// The requested name.
        name: String,
        /// The names of its hyperparameters.
        known: Vec<String>,
    },
    /// A hyperparameter has an invalid value.
    #[error("the parameter `{name}` {message}")]
    Parameter {
        /// Its name.
        name: String,
        /// The requirement, and the actual value.
        message: String,
    },
    /// The failure of a backend or of a library under it.
    #[error("the backend failed: {0}")]
    Backend(Box<dyn std::error::Error + Send + Sync>),
    /// A saved model has an unsupported format version.
    #[error("the model has format version {0}, which is newer than this release reads")]
    UnsupportedVersion(u64),
    /// A saved model is corrupt.
    #[error("not a model file, or a corrupt one: {0}")]
    Corrupt(String),
}

impl Error {
    /// Wraps a backend's own error.
    pub fn backend(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Backend(cause.into())
    }

    pub(crate) fn check_length(
        quantity: &'static str,
        expected: usize,
        actual: usize,
    ) -> Result<(), Self> {
        if expected == actual { Ok(()) } else { Err(Self::Length { quantity, expected, actual }) }
    }

    pub(crate) fn ensure_valid_model(condition: bool, message: &str) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(Self::Corrupt(message.to_owned())) }
    }
}

fn list_names(names: &[String]) -> String {
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::Corrupt(cause.to_string())
    }
}
