//! The code of a user's own that a run needs.

use std::sync::Arc;

use mimo_identify::{FeatureExtractor, Receiver};
use modclass_ml::Backends;

use crate::Impairment;

/// What a [`Run`](crate::Run) cannot store: every process that works on it must supply the same.
#[derive(Clone, Default)]
pub struct Extensions {
    /// The backends that may have fitted a sweep's model.
    pub backends: Backends,
    /// The custom features that it may have been trained on.
    pub features: Option<Arc<dyn FeatureExtractor>>,
    /// Applied to every frame, in order.
    pub impairments: Vec<Arc<dyn Impairment>>,
    /// The receiver that a sweep scores, in place of a built-in one.
    pub receiver: Option<Arc<dyn Receiver>>,
}

impl Extensions {
    /// What a run records of them. A model identifies its backend and features itself.
    pub(crate) fn list_names(&self) -> Vec<String> {
        let impairments = self.impairments.iter().map(|one| format!("impairment {}", one.name()));
        impairments
            .chain(self.receiver.iter().map(|one| format!("receiver {}", one.name())))
            .collect()
    }
}
