//! Rates and means with their 95% confidence intervals.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The 97.5% quantile of the standard normal.
const Z_95: f64 = 1.959_963_984_540_054;

/// A measured value and its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

/// Successes among independent trials. It collects from an iterator of `bool`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proportion {
    /// The trials that succeeded.
    pub hits: u64,
    /// All trials.
    pub trials: u64,
}

impl Estimate {
    /// The mean of independent `samples`, with the normal interval; unbounded for fewer than two.
    ///
    /// Rows that share a frame are not independent: pass each frame's own accuracy.
    pub fn mean(samples: &[f64]) -> Self {
        let n = samples.len() as f64;
        let value = samples.iter().sum::<f64>() / n.max(1.0);
        let squares: f64 = samples.iter().map(|sample| (sample - value).powi(2)).sum();
        let margin =
            if n < 2.0 { f64::INFINITY } else { Z_95 * (squares / (n * (n - 1.0))).sqrt() };
        Self { value, low: value - margin, high: value + margin }
    }

    /// The same estimate in percent.
    pub fn percent(self) -> Self {
        Self { value: 100.0 * self.value, low: 100.0 * self.low, high: 100.0 * self.high }
    }

    /// Whether the interval contains `value`.
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// Writes `84.9 (83.1 to 86.5)`, with one decimal unless a precision is given.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(1);
        write!(f, "{:.digits$} ({:.digits$} to {:.digits$})", self.value, self.low, self.high)
    }
}

impl Proportion {
    /// Counts one more trial.
    pub fn record(&mut self, is_success: bool) {
        self.hits += u64::from(is_success);
        self.trials += 1;
    }

    /// The fraction of hits; 0 for no trials.
    pub fn rate(self) -> f64 {
        self.hits as f64 / self.trials.max(1) as f64
    }

    /// The rate with Wilson's score interval, which keeps its coverage at 0 and at 1.
    pub fn estimate(self) -> Estimate {
        let (value, n) = (self.rate(), self.trials as f64);
        let centre = (self.hits as f64 + Z_95 * Z_95 / 2.0) / (n + Z_95 * Z_95);
        let margin =
            Z_95 * (n * value * (1.0 - value) + Z_95 * Z_95 / 4.0).sqrt() / (n + Z_95 * Z_95);
        let (low, high) = ((centre - margin).max(0.0), (centre + margin).min(1.0));
        Estimate { value, low: low.min(value), high: high.max(value) }
    }
}

impl FromIterator<bool> for Proportion {
    fn from_iter<I: IntoIterator<Item = bool>>(hits: I) -> Self {
        let mut proportion = Self::default();
        hits.into_iter().for_each(|is_success| proportion.record(is_success));
        proportion
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;

    use super::*;

    #[test]
    fn wilson_ends_solve_the_score_equation() {
        let estimate = Proportion { hits: 81, trials: 263 }.estimate();
        for end in [estimate.low, estimate.high] {
            let score = (estimate.value - end).abs() / (end * (1.0 - end) / 263.0).sqrt();
            assert!((score - Z_95).abs() < 1e-9);
        }
        let none = Proportion::default().estimate();
        assert_eq!((none.low, none.high), (0.0, 1.0));
    }

    #[test]
    fn intervals_have_95_percent_coverage() {
        let (mut rates, mut means) = (Proportion::default(), Proportion::default());
        for run in 0..4000 {
            let mut stream = Stream::new(3, run);
            let draws: Vec<f64> = (0..400).map(|_| stream.uniform()).collect();
            let below: Proportion = draws.iter().map(|&draw| draw < 0.3).collect();
            rates.record(below.estimate().contains(0.3));
            means.record(Estimate::mean(&draws).contains(0.5));
        }
        let tolerance = 4.0 * (0.95 * 0.05 / 4000.0f64).sqrt();
        assert!((rates.rate() - 0.95).abs() < tolerance, "{rates:?}");
        assert!((means.rate() - 0.95).abs() < tolerance, "{means:?}");
    }
}
