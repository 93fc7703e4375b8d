//! The candidates that the streams so far rule out as the modulation of all streams.

use super::SingleStreamFit;

/// Each candidate's evidence, summed over those streams.
#[derive(Default)]
pub(crate) struct Exclusions(Vec<f64>);

/// A candidate is excluded if it trails by this, plus this fraction of the leader's evidence.
const MARGIN_NATS: f64 = 10.0;
const MARGIN_FRACTION: f64 = 0.1;

impl Exclusions {
    pub fn add_stream(&mut self, fits: &[SingleStreamFit<'_>]) {
        self.0.resize(fits.len(), 0.0);
        self.0.iter_mut().zip(fits).for_each(|(total, fit)| *total += fit.evidence);
    }

    pub fn contains(&self, candidate: usize) -> bool {
        let max_total = self.0.iter().copied().fold(0.0, f64::max);
        let min_total = (1.0 - MARGIN_FRACTION) * max_total - MARGIN_NATS;
        self.0.get(candidate).is_some_and(|&total| total < min_total)
    }
}
