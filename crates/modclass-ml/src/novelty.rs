use rand::seq::index;
use serde::{Deserialize, Serialize};

use crate::tree::sort_values;
use crate::{Dataset, create_rng, most_probable, parallel};

/// A nearest-neighbour novelty detector: tests whether a row is out of the training distribution.
///
/// Each feature is centred on its median, divided by its spread and passed through asinh, so that
/// heavy tails do not dominate. A row is in distribution if its distance to the nearest of a few
/// hundred reference rows is not much above the 99th percentile of that distance over other
/// training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoveltyDetector {
    #[serde(rename = "axes")]
    scalers: Vec<FeatureScaler>,
    #[serde(rename = "landmarks")]
    reference_rows: Vec<Vec<f32>>,
    /// The maximum distance of an in-distribution row.
    #[serde(rename = "reach")]
    max_distance: f32,
}

/// Robust location and scale of one feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FeatureScaler {
    /// A feature that is always positive, such as a power, is log-transformed.
    logarithmic: bool,
    median: f32,
    /// Half of the range of the middle 80%, or of all values if that is zero.
    spread: f32,
}

const MAX_REFERENCE_ROWS: usize = 400;
const MAX_CALIBRATION_ROWS: usize = 2000;
/// The ratio of `max_distance` to the 99th percentile of the calibration rows' distances.
const DISTANCE_MARGIN: f32 = 1.25;

impl NoveltyDetector {
    /// Fits the detector to the rows of `data`.
    pub fn fit(data: &Dataset) -> Self {
        let rows = data.labels().len();
        let sample = index::sample(
            &mut create_rng(0, 0),
            rows,
            rows.min(MAX_REFERENCE_ROWS + MAX_CALIBRATION_ROWS),
        );
        let sample: Vec<&[f32]> = sample.iter().map(|row| data.row(row)).collect();
        let scaler =
            |feature: usize| FeatureScaler::fit(sample.iter().map(|row| row[feature]).collect());
        let scalers = (0..data.shape().features).map(scaler).collect();
        let mut detector = Self { scalers, reference_rows: Vec::new(), max_distance: 0.0 };
        let (references, calibration_rows) =
            sample.split_at(sample.len().div_ceil(2).min(MAX_REFERENCE_ROWS));
        detector.reference_rows = references.iter().map(|row| detector.scale_row(row)).collect();
        let distances = sort_values(parallel::map(calibration_rows.iter(), |row| {
            detector.compute_nearest_distance(row)
        }));
        detector.max_distance =
            DISTANCE_MARGIN * distances.get(distances.len() * 99 / 100).unwrap_or(&0.0);
        detector
    }

    /// Whether `row` is in distribution. One with a NaN or of another length is not.
    pub fn contains(&self, row: &[f32]) -> bool {
        row.len() == self.scalers.len() && self.compute_nearest_distance(row) <= self.max_distance
    }

    /// The index of the feature in which `row` is farthest from the median.
    pub fn most_anomalous_feature_index(&self, row: &[f32]) -> usize {
        most_probable(&self.scale_row(row).iter().map(|score| score.abs()).collect::<Vec<_>>())
    }

    fn scale_row(&self, row: &[f32]) -> Vec<f32> {
        row.iter().zip(&self.scalers).map(|(&value, scaler)| scaler.scale_value(value)).collect()
    }

    fn compute_nearest_distance(&self, row: &[f32]) -> f32 {
        let scaled = self.scale_row(row);
        let squared_distance = |reference: &Vec<f32>| {
            scaled.iter().zip(reference).map(|(a, b)| (a - b) * (a - b)).sum()
        };
        self.reference_rows.iter().map(squared_distance).fold(f32::INFINITY, f32::min).sqrt()
    }
}

impl FeatureScaler {
    fn fit(mut values: Vec<f32>) -> Self {
        let logarithmic = values.iter().all(|&value| value > 0.0);
        if logarithmic {
            values.iter_mut().for_each(|value| *value = value.ln());
        }
        let values = sort_values(values.into_iter());
        let percentile = |percent: usize| values[(values.len() - 1) * percent / 100];
        let spreads = [10, 0].map(|tail| percentile(100 - tail) / 2.0 - percentile(tail) / 2.0);
        // A constant feature may deviate by rounding error only.
        let rounding_error = 1e-5 * percentile(50).abs().max(1e-3);
        let spread = spreads.into_iter().find(|&spread| spread > 0.0).unwrap_or(rounding_error);
        Self { logarithmic, median: percentile(50), spread }
    }

    fn scale_value(&self, value: f32) -> f32 {
        let value =
            if self.logarithmic { value.clamp(f32::MIN_POSITIVE, f32::MAX).ln() } else { value };
        ((f64::from(value) - f64::from(self.median)) / f64::from(self.spread)).asinh() as f32
    }
}
