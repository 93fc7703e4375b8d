use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use crate::evaluation::Prediction;
use crate::folds::{sort_rows_by_group, split_groups};
use crate::kernels::add;
use crate::{Dataset, Error, Evaluation, Learner, Model, assign_folds, most_probable, parallel};

/// Stratified, grouped cross-validation. Every step of `learner` is fitted on training rows alone.
///
/// # Errors
///
/// [`Error::OneClass`] if all rows have one class, [`Error::Folds`] unless `folds` is from 2 to the
/// number of groups, and any error of [`Learner::fit`].
pub fn cross_validate(
    learner: &Learner<'_>,
    data: &Dataset,
    folds: usize,
) -> Result<Evaluation, Error> {
    data.check_learnable()?;
    let row_folds = assign_folds(data, folds, learner.seed)?;
    let results = run_in_separate_pools(folds, |fold| {
        let training = data.filter(|row| row_folds[row] != fold)?;
        let start = Instant::now();
        let model = learner.fit_unchecked(&training)?;
        let seconds = start.elapsed().as_secs_f64();
        Ok((model.predict(data.filter(|row| row_folds[row] == fold)?.values())?, seconds))
    })?;
    let classes = data.shape().classes;
    let mut predictions: Vec<_> = results.iter().map(|fold| fold.0.chunks_exact(classes)).collect();
    let in_order = row_folds.iter().filter_map(|&fold| predictions[fold].next());
    let fit_seconds = results.iter().map(|fold| fold.1).sum::<f64>() / folds as f64;
    let mut evaluation = score_predictions(data, data.labels(), &in_order.collect::<Vec<_>>());
    evaluation.fit_seconds = fit_seconds;
    Ok(evaluation)
}

impl Model {
    /// Tests the model on `data`, which has its features and some or all of its classes. The
    /// results list the classes in the model's order.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] or [`Error::FeatureMismatch`] if `data` has other features, and
    /// [`Error::UnknownClass`] if a row has a class that the model does not.
    pub fn evaluate(&self, data: &Dataset) -> Result<Evaluation, Error> {
        Error::check_length("features", self.features().len(), data.features().len())?;

        if let Some(index) = data.features().iter().zip(self.features()).position(|(a, b)| a != b) {
            let [expected, actual] =
                [self.features(), data.features()].map(|names| names[index].clone());
            return Err(Error::FeatureMismatch { index, expected, actual });
        }
        let map_label = |&label: &usize| {
            let name = &data.classes()[label];
            let index = self.classes().iter().position(|class| class == name);
            index.ok_or_else(|| Error::UnknownClass(name.clone()))
        };
        let labels = data.labels().iter().map(map_label).collect::<Result<Vec<_>, _>>()?;
        let probabilities = self.predict(data.values())?;
        let rows: Vec<_> = probabilities.chunks_exact(self.classes().len()).collect();
        Ok(score_predictions(data, &labels, &rows))
    }
}

fn score_predictions(data: &Dataset, labels: &[usize], probabilities: &[&[f32]]) -> Evaluation {
    let classes = probabilities[0].len();
    let (mut predictions, mut votes) = (Vec::new(), Vec::new());
    let sorted_rows = sort_rows_by_group(data);
    let groups = split_groups(data, &sorted_rows);
    let mut sums = vec![0.0; classes];
    for rows in groups.flat_map(|rows| rows.chunk_by(|&a, &b| labels[a] == labels[b])) {
        sums.fill(0.0);
        for &row in rows {
            let predicted = most_probable(probabilities[row]);
            predictions.push(Prediction { row, actual: labels[row], predicted });
            add(&mut sums, probabilities[row]);
        }
        let row = rows[0];
        votes.push(Prediction { row, actual: labels[row], predicted: most_probable(&sums) });
    }
    Evaluation::new(classes, predictions, votes)
}

/// Runs `job_count` jobs on as many threads as rayon has, but in pools of their own: in a shared
/// pool a waiting fit would steal another's work, which would count towards its time.
fn run_in_separate_pools<T: Send>(
    job_count: usize,
    job: impl Fn(usize) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let thread_count = rayon::current_num_threads();
    let pool_count = thread_count.min(job_count);
    let mut pools = Vec::new();
    for _ in 0..pool_count {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(thread_count / pool_count);
        pools.push(builder.build().map_err(Error::backend)?);
    }
    let mut results = Vec::new();
    results.resize_with(job_count, || None);
    let queue = Mutex::new(results.iter_mut().enumerate());
    let pop_job = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    parallel::for_each(pools.iter(), |pool| {
        pool.install(|| {
            while let Some((index, result)) = pop_job() {
                *result = Some(job(index));
            }
        });
    });
    results.into_iter().flatten().collect()
}
