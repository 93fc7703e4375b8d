use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use smartcore::error::Failed;
use smartcore::svm::Kernel;
use smartcore::svm::svc::{SVC, SVCParameters};

use super::fitted::{Fitted, Scorer, TrainingSet, read_fields};
use super::row_blocks::{BLOCK_ROWS, RowBlocks};
use crate::kernels::{dispatch_simd, exp};
use crate::parameters::check_range;
use crate::{Backend, Classifier, Dataset, Error, Shape, parallel};

/// `smartcore:svm`: a support vector machine for each pair of classes.
///
/// A sigmoid (Platt, 1999) turns each decision value into the pair's probability rᵢⱼ, and these are
/// coupled as pᵢ ∝ 1 / (Σⱼ 1/rᵢⱼ − (K − 2)) (Price et al., 1995).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Svm {
    /// The cost of a margin violation: 1 by default.
    pub c: f64,
    /// The radial basis function by default.
    pub kernel: SvmKernel,
    /// The γ of the radial basis function: by default 1 / (the sum of the features' variances).
    pub gamma: Option<f64>,
}

/// The similarity of two rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SvmKernel {
    /// exp(−γ ‖x − y‖²).
    Rbf,
    /// xᵀy.
    Linear,
}

impl Default for Svm {
    fn default() -> Self {
        Self { c: 1.0, kernel: SvmKernel::Rbf, gamma: None }
    }
}

/// The time of a fit grows with the square of the row count; this many take minutes.
const MAX_ROWS: usize = 50_000;
/// The sigmoid is fitted on at most this many rows, which give its slope to a few percent.
const MAX_CALIBRATION_ROWS: usize = 1000;
/// The bracket of the sigmoid's slope, which this many bisections narrow to 10⁻⁵.
const MAX_SLOPE: f64 = 20.0;
const BISECTION_STEPS: usize = 21;

impl Backend for Svm {
    hyperparameters!();

    fn name(&self) -> &str {
        "smartcore:svm"
    }

    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let row_count = data.labels().len();
        if row_count > MAX_ROWS {
            let message = format!("smartcore:svm takes at most {MAX_ROWS} rows, got {row_count}");
            return Err(Error::backend(message));
        }
        let gamma = self.gamma.unwrap_or_else(|| compute_total_variance(data).max(1.0).recip());
        let gamma = (self.kernel == SvmKernel::Rbf).then_some(gamma);
        Fitted::fit(data, |training| {
            let pairs: Vec<_> = list_pairs(training.class_count).collect();
            let machines =
                parallel::map(pairs.into_iter(), |pair| self.fit_pair(training, pair, gamma, seed));
            Ok(PairwiseMachines { gamma, machines: machines.collect::<Result<_, _>>()? })
        })
    }

    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        Fitted::<PairwiseMachines>::load(json, shape)
    }
}

impl Svm {
    fn validate(&self) -> Result<(), Error> {
        check_range("c", self.c, 1e-6..=1e6)?;
        self.gamma.map_or(Ok(()), |gamma| check_range("gamma", gamma, 1e-9..=1e6))
    }

    fn fit_pair(
        &self,
        training: &TrainingSet<'_>,
        (first, second): (usize, usize),
        gamma: Option<f64>,
        seed: u64,
    ) -> Result<Machine, Error> {
        let is_member = |&row: &usize| [first, second].contains(&training.labels[row]);
        let rows: Vec<usize> = (0..training.labels.len()).filter(is_member).collect();
        let labels: Vec<usize> = rows.iter().map(|&row| training.labels[row]).collect();
        let matrix = training.build_matrix(rows.iter().copied())?;
        // After its online passes the solver iterates to convergence, so one pass suffices.
        let parameters = (SVCParameters::default().with_epoch(1))
            .with_c(self.c)
            .with_kernel(SliceKernel { gamma })
            .with_seed(Some(seed));
        let fitted = SVC::fit(&matrix, &labels, &parameters).map_err(Error::backend)?;
        let mut machine = Machine::from_solution(read_fields(fitted)?, gamma.is_none());

        let margins = rows.iter().step_by(rows.len().div_ceil(MAX_CALIBRATION_ROWS)).map(|&row| {
            let value = machine.compute_log_odds(training.data.row(row), gamma);
            if training.labels[row] == second { value } else { -value }
        });
        let slope = fit_sigmoid_slope(&margins.collect::<Vec<_>>());
        machine.weights.iter_mut().chain([&mut machine.intercept]).for_each(|x| *x *= slope);
        Ok(machine)
    }
}

/// The kernel on plain slices. smartcore's own allocates two iterators for each pair of rows.
#[derive(Debug, Serialize, Deserialize)]
struct SliceKernel {
    /// `None` for the linear kernel.
    gamma: Option<f64>,
}

#[typetag::serde]
impl Kernel for SliceKernel {
    fn apply(&self, a: &Vec<f64>, b: &Vec<f64>) -> Result<f64, Failed> {
        let pairs = a.iter().zip(b);
        Ok(match self.gamma {
            Some(gamma) => {
                exp((-gamma * pairs.map(|(a, b)| (a - b) * (a - b)).sum::<f64>()) as f32).into()
            }
            None => pairs.map(|(a, b)| a * b).sum(),
        })
    }
}

#[derive(Deserialize)]
struct Solution {
    instances: Vec<Vec<f32>>,
    w: Vec<f64>,
    b: f64,
}

#[derive(Serialize, Deserialize)]
struct PairwiseMachines {
    /// `None` for the linear kernel.
    gamma: Option<f64>,
    /// In the order of [`list_pairs`].
    machines: Vec<Machine>,
}

#[derive(Serialize, Deserialize)]
struct Machine {
    /// The support vectors, row-major.
    vectors: Vec<f32>,
    weights: Vec<f64>,
    intercept: f64,
    #[serde(skip)]
    blocks: OnceLock<RowBlocks>,
}

impl Machine {
    /// With a linear kernel, the weighted sum of the support vectors replaces them.
    fn from_solution(Solution { instances, w, b }: Solution, is_linear: bool) -> Self {
        let (mut vectors, mut weights) = (instances.concat(), w);
        if let Some(first) = instances.first().filter(|_| is_linear) {
            let sum_feature = |i: usize| {
                instances.iter().zip(&weights).map(|(x, w)| w * f64::from(x[i])).sum::<f64>()
            };
            (vectors, weights) =
                ((0..first.len()).map(|i| sum_feature(i) as f32).collect(), vec![1.0]);
        }
        Self { vectors, weights, intercept: b, blocks: OnceLock::new() }
    }

    /// The log-odds of the pair's second class against its first.
    fn compute_log_odds(&self, row: &[f32], gamma: Option<f64>) -> f64 {
        let Some(gamma) = gamma else {
            let terms =
                self.vectors.chunks_exact(row.len()).zip(&self.weights).map(|(vector, weight)| {
                    weight
                        * row
                            .iter()
                            .zip(vector)
                            .map(|(&x, &y)| f64::from(x) * f64::from(y))
                            .sum::<f64>()
                });
            return self.intercept + terms.sum::<f64>();
        };
        let (mut distances, mut sums) = (Vec::new(), [0.0; BLOCK_ROWS]);
        let blocks = self.blocks.get_or_init(|| RowBlocks::new(&self.vectors, row.len()));
        blocks.compute_squared_distances(row, &mut distances);
        dispatch_simd(
            #[inline(always)]
            || {
                for (distances, weights) in distances.iter().zip(self.weights.chunks(BLOCK_ROWS)) {
                    let mut kernels = *distances;
                    kernels.iter_mut().for_each(|x| *x = exp(-gamma as f32 * *x));
                    for ((sum, kernel), weight) in sums.iter_mut().zip(kernels).zip(weights) {
                        *sum += weight * f64::from(kernel);
                    }
                }
            },
        );
        self.intercept + sums.iter().sum::<f64>()
    }
}

impl Scorer for PairwiseMachines {
    fn compute_scores(&self, row: &[f32], scores: &mut [f64]) {
        // 1/pᵢ = 1 + Σⱼ (the odds of j against i), with the odds kept finite.
        const MAX_LOG_ODDS: f64 = 100.0;
        scores.fill(1.0);
        for ((first, second), machine) in list_pairs(scores.len()).zip(&self.machines) {
            let log_odds = machine.compute_log_odds(row, self.gamma);
            let odds = log_odds.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS).exp();
            scores[first] += odds;
            scores[second] += odds.recip();
        }
        scores.iter_mut().for_each(|score| *score = -score.ln());
    }

    fn is_valid_for(&self, shape: Shape) -> bool {
        self.machines.len() == list_pairs(shape.classes).count()
            && self.machines.iter().all(|m| m.vectors.len() == m.weights.len() * shape.features)
    }
}

fn list_pairs(class_count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..class_count).flat_map(|second| (0..second).map(move |first| (first, second)))
}

fn compute_total_variance(data: &Dataset) -> f64 {
    let row_count = data.labels().len() as f64;
    let compute_variance = |feature| {
        let mean = data.column(feature).map(f64::from).sum::<f64>() / row_count;
        data.column(feature).map(|x| (f64::from(x) - mean).powi(2)).sum::<f64>() / row_count
    };
    (0..data.shape().features).map(compute_variance).sum()
}

/// The maximum-likelihood slope a of P(correct) = σ(a · margin), with Platt's smoothed target. The
/// sigmoid has no offset, so the decision boundary stays the machine's.
fn fit_sigmoid_slope(margins: &[f64]) -> f64 {
    let target = (margins.len() as f64 + 1.0) / (margins.len() as f64 + 2.0);
    let (mut low, mut high) = (0.0, MAX_SLOPE);
    for _ in 0..BISECTION_STEPS {
        let slope = f64::midpoint(low, high);
        let derivative: f64 =
            margins.iter().map(|m| m * (target - 1.0 / (1.0 + (-slope * m).exp()))).sum();
        (low, high) = if derivative > 0.0 { (slope, high) } else { (low, slope) };
    }
    high
}
