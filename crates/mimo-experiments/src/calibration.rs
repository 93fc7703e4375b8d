//! The expected calibration error of predicted probabilities.

use crate::Estimate;

/// Answers sorted by their confidence into ten bins of equal width.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    /// Each answer's outcome, as 0 or 1, minus its confidence.
    residuals: [Vec<f64>; BIN_COUNT],
}

const BIN_COUNT: usize = 10;

impl Calibration {
    /// Counts an answer that was given with probability `confidence`.
    pub fn record(&mut self, confidence: f64, is_correct: bool) {
        let bin = ((confidence * BIN_COUNT as f64) as usize).min(BIN_COUNT - 1);
        self.residuals[bin].push(f64::from(is_correct) - confidence);
    }

    /// The expected calibration error: the mean distance between a bin's accuracy and its
    /// confidence. Sampling noise can only raise it, by about 1 / √answers.
    pub fn error(&self) -> Estimate {
        let signed = self.residuals.iter().flat_map(|residuals| {
            let sign = residuals.iter().sum::<f64>().signum();
            residuals.iter().map(move |residual| sign * residual)
        });
        let estimate = Estimate::mean(&signed.collect::<Vec<_>>());
        Estimate { low: estimate.low.max(0.0), ..estimate }
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;

    use super::*;

    #[test]
    fn errors_in_opposite_directions_do_not_cancel() {
        const ANSWER_COUNT: usize = 40_000;
        for bias in [0.0, 0.1] {
            let (mut stream, mut calibration) = (Stream::new(1, 0), Calibration::default());
            for _ in 0..ANSWER_COUNT {
                let confidence = 0.2 + 0.6 * stream.uniform();
                let probability = confidence + f64::copysign(bias, confidence - 0.5);
                calibration.record(confidence, stream.uniform() < probability);
            }
            assert!((calibration.error().value - bias).abs() < 3.0 / (ANSWER_COUNT as f64).sqrt());
        }
    }
}
