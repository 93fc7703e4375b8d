//! The built-in learners.

/// The methods of [`Backend`](crate::Backend) that all tree learners share.
macro_rules! tree_backend {
    ($name:literal) => {
        tree_backend!($name, $crate::tree::Forest);
    };
    ($name:literal, $fitted:ty) => {
        fn name(&self) -> &str {
            $name
        }

        fn requires_standardisation(&self) -> bool {
            false
        }

        fn load(&self, json: &str, shape: $crate::Shape) -> Result<Box<dyn Classifier>, Error> {
            <$fitted>::load(json, shape)
        }
    };
}

/// The methods of [`Backend`](crate::Backend) that expose a struct's fields as hyperparameters.
/// The struct has a method `validate`.
macro_rules! hyperparameters {
    () => {
        fn parameters(&self) -> $crate::Parameters {
            $crate::parameters::to_parameters(self)
        }

        fn with_parameters(
            &self,
            parameters: $crate::Parameters,
        ) -> Result<std::sync::Arc<dyn Backend>, Error> {
            let backend: Self = $crate::parameters::from_parameters(self, parameters)?;
            backend.validate()?;
            Ok(std::sync::Arc::new(backend))
        }
    };
}

/// Bounds the memory and the time of an ensemble.
const MAX_TREES: usize = 100_000;

mod adaboost;
#[cfg(any(feature = "linfa", feature = "smartcore"))]
mod bagging;
mod boosted;
mod c45;
mod committee;
#[cfg(feature = "linfa")]
mod linfa;
mod mlp;
#[cfg(feature = "smartcore")]
mod smartcore;

pub use adaboost::AdaBoost;
#[cfg(any(feature = "linfa", feature = "smartcore"))]
pub use bagging::{Criterion, TreeOptions};
pub use boosted::Boosted;
pub use c45::C45;
pub use committee::Committee;
pub use mlp::Mlp;

#[cfg(feature = "linfa")]
pub use self::linfa::Linfa;
#[cfg(feature = "smartcore")]
pub use self::smartcore::{
    Logistic, NaiveBayes, NearestNeighbours, RandomForest, Smartcore, Svm, SvmKernel,
};
