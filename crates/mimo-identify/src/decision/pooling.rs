//! The decision on the union of segments that agree.

use super::outcome::{CountDecision, Decision};
use crate::averaging::{average_fractions, average_values};

/// One segment counts at most this much against a candidate or a count (10 nats), since its fit may
/// have stopped at a local optimum.
const MIN_PROBABILITY_RATIO: f64 = 4.5e-5;

impl Decision {
    /// Adds the evidence of `other`, which has the fraction `share` of their weight. The verdict
    /// stays. A cell has `cell_fractions`, already pooled: its modulation is the most used one, and
    /// its count the highest that it has shown.
    pub fn pool(&mut self, other: &Self, share: f64, cell_fractions: Option<&[(String, f64)]>) {
        average_values(&mut self.snr_db, other.snr_db, share);
        self.space_time_code = self.space_time_code.or(other.space_time_code);
        match cell_fractions {
            Some(fractions) => self.pool_cell(other, share, fractions),
            None => {
                self.pool_modulations(other);
                self.count.pool(&other.count);
            }
        }
    }

    /// The streams' modulations, sorted, if they are identified and differ.
    pub fn list_mixed_modulations(&self) -> Vec<Option<&str>> {
        let names = self.stream_modulations.iter().map(Option::as_deref);
        let mut names: Vec<_> =
            names.filter(|n| self.modulation.is_none() && n.is_some()).collect();
        names.sort_unstable();
        names
    }

    fn pool_modulations(&mut self, other: &Self) {
        let (own, added) = (&self.modulation_probabilities, &other.modulation_probabilities);
        // The probabilities of mixed streams are their shares, and no posterior.
        if !own.iter().map(|(name, _)| name).eq(added.iter().map(|(name, _)| name))
            || !self.list_mixed_modulations().is_empty()
        {
            return;
        }
        let values = |list: &[(String, f64)]| list.iter().map(|(_, p)| *p).collect::<Vec<_>>();
        let pooled = multiply_posteriors(&values(own), &values(added));
        for ((name, probability), pooled) in self.modulation_probabilities.iter_mut().zip(pooled) {
            *probability = pooled;
            if let Some((_, confidence)) = self.modulation.as_mut().filter(|(best, _)| best == name)
            {
                *confidence = pooled;
            }
        }
    }

    fn pool_cell(&mut self, other: &Self, share: f64, fractions: &[(String, f64)]) {
        if other.count.value > self.count.value {
            self.count = other.count.clone();
        }
        let Some(own) = &self.modulation else { return };
        let most_used = fractions.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(name, _)| name);
        match most_used.filter(|&name| *name != own.0) {
            None => {}
            Some(name) if other.modulation.as_ref().is_some_and(|added| added.0 == *name) => {
                self.modulation = other.modulation.clone();
                self.modulation_probabilities = other.modulation_probabilities.clone();
            }
            // It leads neither segment, so its probability is only the mean of theirs.
            Some(name) => {
                let probabilities = &mut self.modulation_probabilities;
                average_fractions(probabilities, &other.modulation_probabilities, share);
                let mean = probabilities.iter().find(|(candidate, _)| candidate == name);
                self.modulation = Some((name.clone(), mean.map_or(0.0, |(_, p)| *p)));
            }
        }
    }
}

impl CountDecision {
    fn pool(&mut self, other: &Self) {
        if self.value.is_none() {
            *self = other.clone();
        } else if self.value == other.value {
            if self.probabilities.len() == other.probabilities.len() {
                self.probabilities = multiply_posteriors(&self.probabilities, &other.probabilities);
            }
            self.is_lower_bound =
                self.is_lower_bound.zip(other.is_lower_bound).map(|(a, b)| a && b);
        }
    }
}

/// The posterior from two independent observations under a uniform prior.
fn multiply_posteriors(own: &[f64], added: &[f64]) -> Vec<f64> {
    let floor = MIN_PROBABILITY_RATIO * added.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let products: Vec<f64> = own.iter().zip(added).map(|(a, b)| a * b.max(floor)).collect();
    let total: f64 = products.iter().sum();
    if total > 0.0 {
        products.iter().map(|product| product / total).collect()
    } else {
        own.to_vec()
    }
}
