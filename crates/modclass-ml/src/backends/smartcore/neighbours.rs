use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use smartcore::algorithm::neighbour::linear_search::LinearKNNSearch;
use smartcore::metrics::distance::Distance;

use super::row_blocks::{BLOCK_ROWS, RowBlocks};
use crate::kernels::{dispatch_simd, normalise};
use crate::parameters::check_range;
use crate::tree::sort_values;
use crate::{Backend, Classifier, Dataset, Error, Shape};

/// `smartcore:knn`: the vote of the `k` training rows at the least Euclidean distance.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NearestNeighbours {
    /// The number of neighbours, or all rows if there are fewer: 5 by default.
    pub k: usize,
}

impl Default for NearestNeighbours {
    fn default() -> Self {
        Self { k: 5 }
    }
}

impl NearestNeighbours {
    fn validate(&self) -> Result<(), Error> {
        check_range("k", self.k, 1..=Dataset::MAX_ROWS)
    }
}

impl Backend for NearestNeighbours {
    hyperparameters!();

    fn name(&self) -> &str {
        "smartcore:knn"
    }

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let (values, labels) = (data.values().to_vec(), data.labels().to_vec());
        Ok(Box::new(TrainingRows {
            k: self.k.min(labels.len()),
            values,
            labels,
            blocks: OnceLock::new(),
        }))
    }

    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        let rows: TrainingRows = serde_json::from_str(json)?;
        let is_valid = (1..=rows.labels.len()).contains(&rows.k)
            && rows.values.len() == rows.labels.len() * shape.features
            && rows.labels.iter().all(|&label| label < shape.classes);
        Error::ensure_valid_model(is_valid, "its rows do not match the features and classes")?;
        Ok(Box::new(rows))
    }
}

#[derive(Serialize, Deserialize)]
struct TrainingRows {
    k: usize,
    /// Row-major.
    values: Vec<f32>,
    labels: Vec<usize>,
    #[serde(skip)]
    blocks: OnceLock<RowBlocks>,
}

/// A training row's index, and its squared distance from the query.
type Candidate = (usize, f32);

/// Reads the distance that a candidate holds. It is finite, so every search finds `k` rows.
#[derive(Clone)]
struct PrecomputedDistance;

impl Distance<Candidate> for PrecomputedDistance {
    fn distance(&self, _query: &Candidate, candidate: &Candidate) -> f64 {
        candidate.1.min(f32::MAX).into()
    }
}

impl TrainingRows {
    /// A few rows that include the `k` nearest. The nearest row of each lane bounds their distance.
    fn select_candidates(&self, distances: &[[f32; BLOCK_ROWS]]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        dispatch_simd(
            #[inline(always)]
            || {
                let mut minima = [f32::INFINITY; BLOCK_ROWS];
                for block in distances {
                    for lane in 0..BLOCK_ROWS {
                        minima[lane] =
                            if block[lane] < minima[lane] { block[lane] } else { minima[lane] };
                    }
                }
                let bound =
                    sort_values(minima.into_iter()).get(self.k - 1).map_or(f32::INFINITY, |&x| x);
                for (block, first) in distances.iter().zip((0..).step_by(BLOCK_ROWS)) {
                    if block.iter().fold(0, |count, &distance| count + u32::from(distance <= bound))
                        > 0
                    {
                        let rows = (first..self.labels.len()).zip(block.iter().copied());
                        candidates.extend(rows.filter(|row| row.1 <= bound));
                    }
                }
            },
        );
        candidates
    }
}

impl Classifier for TrainingRows {
    fn predict_batch(
        &self,
        rows: &[f32],
        shape: Shape,
        probabilities: &mut [f32],
    ) -> Result<(), Error> {
        let blocks = self.blocks.get_or_init(|| RowBlocks::new(&self.values, shape.features));
        let (outputs, mut distances) = (probabilities.chunks_exact_mut(shape.classes), Vec::new());
        for (row, votes) in rows.chunks_exact(shape.features).zip(outputs) {
            blocks.compute_squared_distances(row, &mut distances);
            let search =
                LinearKNNSearch::new(self.select_candidates(&distances), PrecomputedDistance)
                    .map_err(Error::backend)?;
            votes.fill(0.0);
            for (.., &(index, _)) in search.find(&(0, 0.0), self.k).map_err(Error::backend)? {
                votes[self.labels[index]] += 1.0;
            }
            normalise(votes);
        }
        Ok(())
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}
