use serde::{Deserialize, Serialize};
use smartcore::linalg::basic::arrays::Array;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::logistic_regression::{LogisticRegression, LogisticRegressionParameters};

use super::fitted::{Fitted, Scorer, TrainingSet, has_shape};
use crate::parameters::check_range;
use crate::{Backend, Classifier, Dataset, Error, Shape};

/// `smartcore:logistic`: multinomial logistic regression, fitted by L-BFGS.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Logistic {
    /// The inverse weight of the L2 penalty, ‖w‖² / 2c: 1 by default.
    pub c: f64,
}

impl Default for Logistic {
    fn default() -> Self {
        Self { c: 1.0 }
    }
}

impl Backend for Logistic {
    hyperparameters!();

    fn name(&self) -> &str {
        "smartcore:logistic"
    }

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        Fitted::fit(data, |training| self.fit_scores(training))
    }

    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        Fitted::<LinearScores>::load(json, shape)
    }
}

impl Logistic {
    fn validate(&self) -> Result<(), Error> {
        check_range("c", self.c, 1e-6..=1e6)
    }

    fn fit_scores(&self, training: &TrainingSet<'_>) -> Result<LinearScores, Error> {
        let rows = training.build_matrix(0..training.labels.len())?;
        let parameters = LogisticRegressionParameters::default().with_alpha(self.c.recip());
        let fitted =
            LogisticRegression::fit(&rows, &training.labels, parameters).map_err(Error::backend)?;
        // With two classes smartcore scores only the second.
        let list_rows = |matrix: &DenseMatrix<f64>| -> Vec<Vec<f64>> {
            let (row_count, width) = matrix.shape();
            let zeros = (row_count == 1).then(|| vec![0.0; width]);
            let copy_row = |row| (0..width).map(|column| *matrix.get((row, column))).collect();
            zeros.into_iter().chain((0..row_count).map(copy_row)).collect()
        };
        Ok(LinearScores {
            weights: list_rows(fitted.coefficients()),
            intercepts: list_rows(fitted.intercept()).concat(),
        })
    }
}

/// wᵀx + b for each class.
#[derive(Serialize, Deserialize)]
struct LinearScores {
    weights: Vec<Vec<f64>>,
    intercepts: Vec<f64>,
}

impl Scorer for LinearScores {
    fn compute_scores(&self, row: &[f32], scores: &mut [f64]) {
        for ((score, weights), intercept) in
            scores.iter_mut().zip(&self.weights).zip(&self.intercepts)
        {
            let products = weights.iter().zip(row).map(|(weight, &x)| weight * f64::from(x));
            *score = intercept + products.sum::<f64>();
        }
    }

    fn is_valid_for(&self, shape: Shape) -> bool {
        has_shape(&self.weights, shape) && self.intercepts.len() == shape.classes
    }
}
