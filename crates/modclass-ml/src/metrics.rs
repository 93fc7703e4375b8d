use serde::Serialize;

/// A confusion matrix: a row for each true class, and a column for each predicted class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Confusion(Vec<Vec<u64>>);

/// One-versus-rest metrics of a class. A ratio whose denominator is 0 is 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// TP / (TP + FN), which is also the recall.
    pub tp_rate: f64,
    /// FP / (FP + TN).
    pub fp_rate: f64,
    /// TP / (TP + FP).
    pub precision: f64,
    /// TP / (TP + FN).
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f_measure: f64,
}

impl Confusion {
    /// A matrix of zeros for this number of `classes`.
    pub fn new(classes: usize) -> Self {
        Self(vec![vec![0; classes]; classes])
    }

    /// Counts one prediction.
    ///
    /// # Panics
    ///
    /// If `truth` or `prediction` is not a valid class index.
    pub fn add(&mut self, truth: usize, prediction: usize) {
        self.0[truth][prediction] += 1;
    }

    /// The counts, by true class and then by predicted class.
    pub fn counts(&self) -> &[Vec<u64>] {
        &self.0
    }

    /// The number of predictions.
    pub fn total(&self) -> u64 {
        self.0.iter().flatten().sum()
    }

    /// The number of correct predictions.
    pub fn correct(&self) -> u64 {
        self.0.iter().enumerate().map(|(class, row)| row[class]).sum()
    }

    /// The fraction of correct predictions.
    pub fn accuracy(&self) -> f64 {
        compute_ratio(self.correct(), self.total())
    }

    /// Each class's metrics.
    pub fn per_class(&self) -> Vec<Metrics> {
        let class_metrics = |(class, row): (usize, &Vec<u64>)| {
            let (true_positives, actual) = (row[class], row.iter().sum::<u64>());
            let predicted: u64 = self.0.iter().map(|row| row[class]).sum();
            Metrics {
                tp_rate: compute_ratio(true_positives, actual),
                fp_rate: compute_ratio(predicted - true_positives, self.total() - actual),
                precision: compute_ratio(true_positives, predicted),
                recall: compute_ratio(true_positives, actual),
                f_measure: compute_ratio(2 * true_positives, actual + predicted),
            }
        };
        self.0.iter().enumerate().map(class_metrics).collect()
    }

    /// The classes' metrics, weighted by their numbers of rows.
    pub fn average(&self) -> Metrics {
        let classes = self.per_class();
        let mean = |metric: fn(&Metrics) -> f64| {
            let weights = self.0.iter().map(|row| compute_ratio(row.iter().sum(), self.total()));
            classes.iter().zip(weights).map(|(class, weight)| metric(class) * weight).sum()
        };
        Metrics {
            tp_rate: mean(|class| class.tp_rate),
            fp_rate: mean(|class| class.fp_rate),
            precision: mean(|class| class.precision),
            recall: mean(|class| class.recall),
            f_measure: mean(|class| class.f_measure),
        }
    }
}

impl<const N: usize> From<[[u64; N]; N]> for Confusion {
    fn from(counts: [[u64; N]; N]) -> Self {
        Self(counts.map(Vec::from).into())
    }
}

fn compute_ratio(numerator: u64, denominator: u64) -> f64 {
    numerator as f64 / denominator.max(1) as f64
}
