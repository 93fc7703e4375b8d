//! A user's own receiver, and its use in place of a trained model.

use std::sync::Arc;

use mimo_core::FrameView;
use modclass_ml::Classifier;

use crate::features::{ExtensionError, FeatureExtractor, Target};

/// Classifies frames by a method of your own.
///
/// [`Model::from_receiver`](crate::Model::from_receiver) puts it in an
/// [`Identifier`](crate::Identifier), which gives it synchronised symbols. A sweep gives it the
/// frames as they were simulated.
pub trait Receiver: Send + Sync {
    /// What reports call it.
    fn name(&self) -> &str;

    /// What it answers: the modulation by default.
    fn target(&self) -> Target {
        Target::Modulation
    }

    /// The possible answers: names of modulations, or antenna counts in decimal.
    fn classes(&self) -> Vec<String>;

    /// Each class's probability for each of `frames`, frame after frame; all zero for no answer.
    /// The frames have one shape.
    ///
    /// # Errors
    /// Any; it is returned as [`Error::Extension`](crate::Error::Extension).
    fn classify(&self, frames: &[FrameView<'_>]) -> Result<Vec<f32>, ExtensionError>;
}

/// Presents a receiver's probabilities as features.
pub(super) struct ReceiverFeatures(pub Arc<dyn Receiver>);

impl FeatureExtractor for ReceiverFeatures {
    fn names(&self) -> Vec<String> {
        self.0.classes()
    }

    fn extract(&self, symbols: FrameView<'_>) -> Result<Vec<f32>, ExtensionError> {
        self.0.classify(&[symbols])
    }
}

/// The classifier of [`ReceiverFeatures`], which are probabilities already.
pub(super) struct Identity;

impl Classifier for Identity {
    /// A row of zeros becomes a uniform distribution.
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        probabilities.iter_mut().zip(row).for_each(|(out, p)| *out = p + f32::MIN_POSITIVE);
    }

    fn save(&self) -> Result<String, modclass_ml::Error> {
        Err(modclass_ml::Error::backend("a custom receiver cannot be saved"))
    }
}
