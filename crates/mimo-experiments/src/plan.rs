//! The Monte Carlo runner: numbered trials over the points of a grid, cut into chunks for threads and shards.

use std::ops::Range;

use mimo_core::Stream;
use modclass_ml::parallel;

/// Equally many trials at each point of a grid.
///
/// Trials are numbered point by point, and each draws from the random stream of its own number.
/// Results arrive in that order, so nothing depends on threads or shards.
///
/// ```
/// use mimo_experiments::{Plan, Trial};
///
/// let limits = [0.1, 0.5];
/// let mut below = [0u32; 2];
/// Plan::new(1, limits.len(), 10_000).run(
///     |_: &mut (), trial: &mut Trial| {
///         Ok::<_, std::convert::Infallible>(trial.stream.uniform() < limits[trial.point])
///     },
///     |point, hit| below[point] += u32::from(hit),
/// )?;
/// assert!(below[0].abs_diff(1000) < 150 && below[1].abs_diff(5000) < 250);
/// # Ok::<(), std::convert::Infallible>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    seed: u64,
    points: usize,
    per_point: u64,
    per_chunk: u64,
    /// Finished chunks that each thread may hold before the sink consumes them.
    queue_depth: usize,
}

/// One trial of a [`Plan`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Its number in the whole plan.
    pub index: u64,
    /// Its grid point.
    pub point: usize,
    /// Its number among the trials of that point.
    pub repeat: u64,
    /// Its own random numbers.
    pub stream: Stream,
}

/// Samples in a chunk: 256 kB of them, which stay in a core's cache.
const CHUNK_SAMPLES: u64 = 1 << 15;
const MAX_QUEUE_DEPTH: u64 = 16;

impl Plan {
    /// `per_point` trials at each of `points` points.
    pub fn new(seed: u64, points: usize, per_point: u64) -> Self {
        Self { seed, points, per_point, per_chunk: 32, queue_depth: MAX_QUEUE_DEPTH as usize }
    }

    /// Sizes the chunks for trials that each handle this many samples.
    pub fn sized_for(self, samples: usize) -> Self {
        let samples = samples.max(1) as u64;
        let queue_depth =
            (MAX_QUEUE_DEPTH * CHUNK_SAMPLES / samples).clamp(1, MAX_QUEUE_DEPTH) as usize;
        Self { per_chunk: (CHUNK_SAMPLES / samples).clamp(1, 256), queue_depth, ..self }
    }

    /// The number of trials over all points.
    pub fn trials(&self) -> u64 {
        self.per_point.saturating_mul(self.points as u64)
    }

    /// Runs every trial on rayon's threads, and passes `collect` each point and result in order.
    ///
    /// `measure` also gets a scratch value `S` that outlives the trial, for buffers to reuse.
    /// Memory does not grow with the number of trials.
    ///
    /// # Errors
    /// The first error of `measure`, in trial order.
    pub fn run<S: Default, T: Send, E: Send>(
        &self,
        measure: impl Fn(&mut S, &mut Trial) -> Result<T, E> + Sync,
        mut collect: impl FnMut(usize, T) + Send,
    ) -> Result<(), E> {
        self.run_chunks(
            0..self.chunk_count(),
            |scratch, chunk, results: &mut Vec<(usize, T)>| {
                for mut trial in self.iter_trials(chunk) {
                    results.push((trial.point, measure(scratch, &mut trial)?));
                }
                Ok(())
            },
            |batch| {
                let results = batch.iter_mut().flat_map(|results| results.drain(..));
                results.for_each(|(point, result)| collect(point, result));
                Ok(())
            },
        )
    }

    /// The same trials with other random numbers: those of a seed 2⁶³ away.
    pub(crate) fn with_held_out_seed(self) -> Self {
        Self { seed: self.seed ^ (1 << 63), ..self }
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed
    }

    pub(crate) fn chunk_count(&self) -> u64 {
        self.trials().div_ceil(self.per_chunk)
    }

    /// The number of trials in `chunks`.
    pub(crate) fn count_trials(&self, chunks: Range<u64>) -> u64 {
        self.first_trial(chunks.end) - self.first_trial(chunks.start)
    }

    pub(crate) fn iter_trials(&self, chunk: u64) -> impl Iterator<Item = Trial> {
        (self.first_trial(chunk)..self.first_trial(chunk + 1)).map(|index| Trial {
            index,
            point: (index / self.per_point) as usize,
            repeat: index % self.per_point,
            stream: Stream::new(self.seed, index),
        })
    }

    /// Fills one reused `T` per chunk, and gives them to `sink` in order, a batch at a time.
    ///
    /// The sink consumes each batch while the next is computed. No thread ever blocks on another, so `fill`
    /// may use rayon too.
    pub(crate) fn run_chunks<S: Default, T: Default + Send, E: Send>(
        &self,
        chunks: Range<u64>,
        fill: impl Fn(&mut S, u64, &mut T) -> Result<(), E> + Sync,
        mut sink: impl FnMut(&mut [T]) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        // The queue balances the threads' loads; a single thread is faster within its cache.
        let window = match rayon::current_num_threads() {
            1 => 1,
            threads => threads * self.queue_depth,
        };
        let (mut ready, mut filling) = (Vec::new(), Vec::new());
        for first in chunks.clone().step_by(window) {
            filling.resize_with((chunks.end - first).min(window as u64) as usize, T::default);
            let (sink_result, fill_result) = parallel::join(
                || sink(&mut ready),
                || {
                    let fill = |(i, slot)| fill(&mut S::default(), first + i as u64, slot);
                    parallel::map(filling.iter_mut().enumerate(), fill).find(Result::is_err)
                },
            );
            sink_result?;
            fill_result.transpose()?;
            std::mem::swap(&mut ready, &mut filling);
        }
        sink(&mut ready)
    }

    fn first_trial(&self, chunk: u64) -> u64 {
        chunk.saturating_mul(self.per_chunk).min(self.trials())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn collect_draws(plan: Plan, threads: usize) -> Vec<(usize, f64)> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut all = Vec::new();
        let draw = |_: &mut (), trial: &mut Trial| Ok::<_, ()>(trial.stream.uniform());
        pool.install(|| plan.run(draw, |point, value| all.push((point, value)))).unwrap();
        all
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn results_match_a_sequential_loop(
            points in 0..5usize, per_point in 0..300u64, samples in 0..20u32, threads in 1..4usize,
        ) {
            let plan = Plan::new(7, points, per_point).sized_for(1 << samples);
            let expected = (0..plan.trials()).map(|i| ((i / per_point) as usize, Stream::new(7, i).uniform()));
            prop_assert_eq!(collect_draws(plan, threads), expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_first_error_ends_the_run() {
        let fail_late = |_: &mut (), trial: &mut Trial| match trial.index {
            index @ 700.. => Err(index),
            _ => Ok(()),
        };
        assert_eq!(Plan::new(1, 2, 5000).run(fail_late, |_, ()| ()), Err(700));
    }
}
