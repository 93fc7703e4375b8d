use serde::{Deserialize, Serialize};
use smartcore::naive_bayes::gaussian::{GaussianNB, GaussianNBParameters};

use super::fitted::{Fitted, Scorer, TrainingSet, has_shape};
use crate::parameters::check_range;
use crate::{Backend, Classifier, Dataset, Error, Shape};

/// `smartcore:naive-bayes`: independent Gaussian features in each class.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NaiveBayes {
    /// Added to every variance of the standardised features: 10⁻⁹ by default.
    pub variance_smoothing: f64,
}

impl Default for NaiveBayes {
    fn default() -> Self {
        Self { variance_smoothing: 1e-9 }
    }
}

impl Backend for NaiveBayes {
    hyperparameters!();

    fn name(&self) -> &str {
        "smartcore:naive-bayes"
    }

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        Fitted::fit(data, |training| self.fit_gaussians(training))
    }

    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        Fitted::<Gaussians>::load(json, shape)
    }
}

impl NaiveBayes {
    fn validate(&self) -> Result<(), Error> {
        check_range("variance_smoothing", self.variance_smoothing, 1e-15..=1e3)
    }

    fn fit_gaussians(&self, training: &TrainingSet<'_>) -> Result<Gaussians, Error> {
        let rows = training.build_matrix(0..training.labels.len())?;
        let fitted = GaussianNB::fit(&rows, &training.labels, GaussianNBParameters::default())
            .map_err(Error::backend)?;
        let to_precision = |variance: &f64| (variance.max(0.0) + self.variance_smoothing).recip();
        let precisions: Vec<Vec<f64>> =
            fitted.var().iter().map(|class| class.iter().map(to_precision).collect()).collect();
        let offsets = fitted.class_priors().iter().zip(&precisions).map(|(prior, precisions)| {
            prior.ln() + precisions.iter().map(|precision| precision.ln()).sum::<f64>() / 2.0
        });
        Ok(Gaussians { offsets: offsets.collect(), means: fitted.theta().clone(), precisions })
    }
}

/// offset − Σ (x − mean)² precision / 2 for each class.
#[derive(Serialize, Deserialize)]
struct Gaussians {
    offsets: Vec<f64>,
    means: Vec<Vec<f64>>,
    precisions: Vec<Vec<f64>>,
}

impl Scorer for Gaussians {
    fn compute_scores(&self, row: &[f32], scores: &mut [f64]) {
        for (class, score) in scores.iter_mut().enumerate() {
            let terms = (row.iter().zip(&self.means[class]).zip(&self.precisions[class]))
                .map(|((&x, mean), precision)| (f64::from(x) - mean).powi(2) * precision);
            *score = self.offsets[class] - terms.sum::<f64>() / 2.0;
        }
    }

    fn is_valid_for(&self, shape: Shape) -> bool {
        has_shape(&self.means, shape)
            && has_shape(&self.precisions, shape)
            && self.offsets.len() == shape.classes
    }
}
