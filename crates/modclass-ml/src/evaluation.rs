use crate::Confusion;

/// A learner's results on held-out rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// One prediction per row.
    pub confusion: Confusion,
    /// One prediction per group and class, by soft voting over its rows.
    pub voted: Confusion,
    /// The mean time of one fit, with its standardising and PCA; 0 if nothing was fitted.
    pub fit_seconds: f64,
    predictions: Vec<Prediction>,
    /// Each has the first row of its group.
    votes: Vec<Prediction>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Prediction {
    pub row: usize,
    pub actual: usize,
    pub predicted: usize,
}

impl Evaluation {
    /// Scores predictions that were made elsewhere: each row's true and predicted class.
    ///
    /// # Panics
    ///
    /// If a class is not below `class_count`.
    pub fn from_classes(class_count: usize, rows: &[(usize, usize)]) -> Self {
        let to_prediction = |(row, &(actual, predicted))| Prediction { row, actual, predicted };
        let predictions: Vec<_> = rows.iter().enumerate().map(to_prediction).collect();
        Self::new(class_count, predictions.clone(), predictions)
    }

    /// The results for each of `subset_count` subsets, given the subset of each row's index.
    ///
    /// # Panics
    ///
    /// If a subset is not below `subset_count`.
    pub fn split(&self, subset_count: usize, get_subset: impl Fn(usize) -> usize) -> Vec<Self> {
        let [predictions, votes] = [&self.predictions, &self.votes].map(|all| {
            let mut subsets = vec![Vec::new(); subset_count];
            all.iter().for_each(|prediction| subsets[get_subset(prediction.row)].push(*prediction));
            subsets
        });
        let class_count = self.confusion.counts().len();
        let subsets = predictions.into_iter().zip(votes);
        subsets.map(|(predictions, votes)| Self::new(class_count, predictions, votes)).collect()
    }

    pub(crate) fn new(
        class_count: usize,
        predictions: Vec<Prediction>,
        votes: Vec<Prediction>,
    ) -> Self {
        let [confusion, voted] = [&predictions, &votes].map(|all| {
            let mut confusion = Confusion::new(class_count);
            all.iter().for_each(|one| confusion.add(one.actual, one.predicted));
            confusion
        });
        Self { confusion, voted, fit_seconds: 0.0, predictions, votes }
    }
}
