//! How the product is timed. `peers/timing.py` does the same for its peers.

use std::time::{Duration, Instant};

use anyhow::Result;

const TIME_BUDGET: Duration = Duration::from_secs(2);
const MIN_RUNS: usize = 2;

/// The minimum time of `work`, in seconds, over as many runs as fit the budget, and its last
/// result.
pub fn measure_min_time<T>(work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    measure_min_time_with_setup(|| Ok(()), work)
}

/// The same, with an untimed `prepare` before each run.
pub fn measure_min_time_with_setup<T>(
    prepare: impl Fn() -> Result<()>,
    mut work: impl FnMut() -> Result<T>,
) -> Result<(f64, T)> {
    let (deadline, mut best, mut runs) = (Instant::now() + TIME_BUDGET, f64::INFINITY, 0);
    loop {
        prepare()?;
        let start = Instant::now();
        let result = std::hint::black_box(work()?);
        (best, runs) = (best.min(start.elapsed().as_secs_f64()), runs + 1);
        if runs >= MIN_RUNS && Instant::now() > deadline {
            return Ok((best, result));
        }
    }
}
