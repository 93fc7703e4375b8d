use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use serde::{Deserialize, Serialize};

use crate::{Dataset, Error};

/// The limit on a transformed value, so that its square is finite in single precision.
pub(crate) const MAX_MAGNITUDE: f64 = 1e15;
/// Rows that are standardised for one matrix product.
const ROWS_PER_BLOCK: usize = 256;

/// Gives each feature a mean of 0 and a variance of 1. A constant feature becomes 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standardiser {
    means: Vec<f64>,
    /// One over each standard deviation.
    scales: Vec<f64>,
}

/// Projects standardised rows on their directions of greatest variance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pca {
    variances: Vec<f64>,
    axes: Vec<Vec<f64>>,
}

impl Standardiser {
    /// Estimates each feature's mean and variance from `data`.
    pub fn fit(data: &Dataset) -> Self {
        let compute_means = |term: &dyn Fn(f64, f64) -> f64, centres: &[f64]| {
            let mut sums = vec![0.0; centres.len()];
            for row in data.rows() {
                for ((sum, &x), &centre) in sums.iter_mut().zip(row).zip(centres) {
                    *sum += term(x.into(), centre);
                }
            }
            sums.iter().map(|sum| sum / data.labels().len() as f64).collect::<Vec<_>>()
        };
        // Summing distances from the first row leaves a constant feature's mean exact.
        let first: Vec<f64> = data.row(0).iter().map(|&x| x.into()).collect();
        let offsets = compute_means(&|x, first| x - first, &first);
        let means: Vec<f64> = first.iter().zip(offsets).map(|(x, offset)| x + offset).collect();
        let variances = compute_means(&|x, mean| (x - mean) * (x - mean), &means);
        let scale = |&variance: &f64| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        Self { means, scales: variances.iter().map(scale).collect() }
    }

    /// The standardised values of `row`.
    pub fn apply(&self, row: &[f32]) -> impl Iterator<Item = f64> {
        let features = row.iter().zip(&self.means).zip(&self.scales);
        features.map(|((&x, mean), scale)| (f64::from(x) - mean) * scale)
    }

    pub(crate) fn features(&self) -> usize {
        self.means.len()
    }

    pub(crate) fn is_valid_for(&self, features: usize) -> bool {
        self.means.len() == features && self.scales.len() == features
    }
}

impl Pca {
    /// The first `components` of `data` as `standardiser` leaves it.
    ///
    /// The time is O(n d min(n, d)) and the memory O(n d) for n rows and d features. With fewer
    /// rows than features, components beyond the rank of the data are undefined, and are omitted.
    ///
    /// # Errors
    ///
    /// [`Error::Components`] unless `components` is from 1 to the feature count, [`Error::Length`]
    /// if `standardiser` has another feature count, and [`Error::Backend`] if the
    /// eigendecomposition does not converge.
    pub fn fit(
        data: &Dataset,
        standardiser: &Standardiser,
        components: usize,
    ) -> Result<Self, Error> {
        let features = data.shape().features;
        Error::check_length("standardised features", features, standardiser.features())?;
        if !(1..=features).contains(&components) {
            return Err(Error::Components { components, features });
        }
        if data.labels().len() < features {
            Self::from_gram_matrix(data, standardiser, components)
        } else {
            Self::from_eigenpairs(&compute_second_moments(data.rows(), standardiser), components)
        }
    }

    /// The `count` largest eigenvalues of a positive semidefinite `matrix`, and their eigenvectors.
    fn from_eigenpairs(matrix: &Mat<f64>, count: usize) -> Result<Self, Error> {
        let eigen = matrix.self_adjoint_eigen(Side::Lower);
        let eigen = eigen.map_err(|_| Error::backend("the eigendecomposition did not converge"))?;
        let largest = (0..matrix.nrows()).rev().take(count);
        Ok(Self {
            variances: largest.clone().map(|index| eigen.S()[index].max(0.0)).collect(),
            axes: largest.map(|index| eigen.U().col(index).iter().copied().collect()).collect(),
        })
    }

    /// Dual PCA, or the method of snapshots. The n × n Gram matrix X Xᵀ / n has the non-zero
    /// eigenvalues λ of the covariance Xᵀ X / n, and its eigenvector u gives the axis Xᵀ u / √(n
    /// λ).
    fn from_gram_matrix(
        data: &Dataset,
        standardiser: &Standardiser,
        components: usize,
    ) -> Result<Self, Error> {
        let (row_count, feature_count) = (data.labels().len(), data.shape().features);
        let mut values = Vec::with_capacity(data.values().len());
        data.rows().for_each(|row| values.extend(standardiser.apply(row)));
        let transposed = MatRef::from_column_major_slice(&values, feature_count, row_count);
        let (mut gram, scale) = (Mat::zeros(row_count, row_count), 1.0 / row_count as f64);
        matmul(&mut gram, Accum::Replace, transposed.transpose(), transposed, scale, Par::Seq);
        let Self { mut variances, axes: eigenvectors } = Self::from_eigenpairs(&gram, components)?;

        // The numerical rank. Constant data keep one axis of zeros, since a model needs an input.
        let tolerance = variances[0] * feature_count as f64 * f64::EPSILON;
        variances.truncate(variances.partition_point(|&variance| variance > tolerance).max(1));
        let mut axes = vec![vec![0.0; feature_count]; variances.len()];
        for ((axis, eigenvector), &variance) in axes.iter_mut().zip(&eigenvectors).zip(&variances) {
            if variance > tolerance {
                let axis = MatMut::from_column_major_slice_mut(axis, feature_count, 1);
                let eigenvector = MatRef::from_column_major_slice(eigenvector, row_count, 1);
                let norm_factor = (scale / variance).sqrt();
                matmul(axis, Accum::Replace, transposed, eigenvector, norm_factor, Par::Seq);
            }
        }
        Ok(Self { variances, axes })
    }

    /// Each component's variance, largest first.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// The components of a standardised row.
    pub fn apply(&self, standardised: &[f64]) -> impl Iterator<Item = f64> {
        project_row(&self.axes, standardised)
    }

    pub(crate) fn is_valid_for(&self, features: usize) -> bool {
        self.axes.len() == self.variances.len() && self.axes.iter().all(|a| a.len() == features)
    }
}

/// The mean of x xᵀ over the standardised `rows`.
pub(crate) fn compute_second_moments<'a>(
    mut rows: impl ExactSizeIterator<Item = &'a [f32]>,
    standardiser: &Standardiser,
) -> Mat<f64> {
    let (features, weight) = (standardiser.features(), 1.0 / rows.len() as f64);
    let (mut sum, mut block) = (Mat::zeros(features, features), Vec::new());
    while rows.len() > 0 {
        block.clear();
        rows.by_ref().take(ROWS_PER_BLOCK).for_each(|row| block.extend(standardiser.apply(row)));
        let columns = MatRef::from_column_major_slice(&block, features, block.len() / features);
        matmul(&mut sum, Accum::Add, columns, columns.transpose(), weight, Par::Seq);
    }
    sum
}

/// The projection of `row` on each of the `axes`.
pub(crate) fn project_row(axes: &[Vec<f64>], row: &[f64]) -> impl Iterator<Item = f64> {
    axes.iter().map(move |axis| axis.iter().zip(row).map(|(a, x)| a * x).sum())
}

/// The preprocessing of a row for a backend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Transform {
    standardiser: Standardiser,
    pca: Option<Pca>,
}

impl Transform {
    pub fn fit(data: &Dataset, components: Option<usize>) -> Result<Self, Error> {
        let standardiser = Standardiser::fit(data);
        let pca = components.map(|count| Pca::fit(data, &standardiser, count)).transpose()?;
        Ok(Self { standardiser, pca })
    }

    pub fn output_count(&self) -> usize {
        self.pca.as_ref().map_or(self.standardiser.features(), |pca| pca.axes.len())
    }

    pub fn is_valid_for(&self, features: usize) -> bool {
        self.standardiser.is_valid_for(features)
            && self.pca.iter().all(|pca| pca.is_valid_for(features))
    }

    /// Transforms a row-major matrix.
    pub fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let features = self.standardiser.features();
        let to_f32 = |x: f64| x.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) as f32;
        let mut out = Vec::with_capacity(rows.len() / features * self.output_count());
        let mut standardised = Vec::new();
        for row in rows.chunks_exact(features) {
            standardised.clear();
            standardised.extend(self.standardiser.apply(row));
            match &self.pca {
                Some(pca) => out.extend(pca.apply(&standardised).map(to_f32)),
                None => out.extend(standardised.iter().copied().map(to_f32)),
            }
        }
        out
    }
}
