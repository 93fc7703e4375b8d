//! Partitions the decided pieces of one signal by modulation and count.
//!
//! It is a facility-location problem, solved greedily: a piece costs its negative log posterior
//! under the label that it is assigned, and every label after the first costs a penalty. So a piece
//! with weak evidence follows the others, and one with strong evidence keeps its own label.

use mimo_core::{SpaceTimeCode, argmax};

use crate::decided_segment::DecidedSegment;

/// The log odds that a second label needs, before the correction for the number of pieces.
const LABEL_PENALTY_NATS: f64 = 7.0;
/// A piece counts at most this much for each of its symbols, since the posterior of a short one
/// rests on Laplace's approximation...
const MAX_NATS_PER_SYMBOL: f64 = 0.2;
/// ...and at most this much in all.
const MAX_PIECE_NATS: f64 = 30.0;
/// The same for a frame of a pool, which the user has stated to be one transmitter's: one frame's
/// fit may have stopped at a local optimum.
const MAX_FRAME_NATS: f64 = 8.0;
/// A pool's second label needs this fraction of the frames, more than such failures give.
const MIN_POOL_FRACTION: f64 = 0.03;

/// What a piece most probably holds, whatever its verdict.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Label<'a> {
    modulation: Option<&'a str>,
    /// Empty unless the streams differ in modulation. Sorted.
    stream_modulations: Vec<Option<&'a str>>,
    count: Option<usize>,
    space_time_code: Option<SpaceTimeCode>,
}

impl<'a> Label<'a> {
    pub fn new(piece: &'a DecidedSegment) -> Self {
        let decision = piece.decision();
        let candidates = decision.modulation_probabilities.iter().rev();
        let stream_modulations = decision.list_mixed_modulations();
        Self {
            modulation: (candidates.max_by(|a, b| a.1.total_cmp(&b.1)))
                .filter(|_| stream_modulations.is_empty())
                .map(|(name, _)| name.as_str()),
            stream_modulations,
            count: Some(get_count_probabilities(piece)).filter(|p| !p.is_empty()).map(argmax),
            space_time_code: decision.space_time_code,
        }
    }

    /// Whether the two state different things, and not only more or less.
    pub fn contradicts(&self, other: &Self) -> bool {
        (self.modulation, &self.stream_modulations, self.count)
            != (other.modulation, &other.stream_modulations, other.count)
            || self.has_other_code(other)
    }

    /// The same label with the count of `other`.
    pub fn with_count_of(&self, other: &Self) -> Self {
        Self { count: other.count, ..self.clone() }
    }

    fn has_other_code(&self, other: &Self) -> bool {
        self.space_time_code.zip(other.space_time_code).is_some_and(|(a, b)| a != b)
    }

    /// The log odds of `own`, which is the label of `piece`, against this one.
    fn compute_cost(&self, piece: &DecidedSegment, own: &Self) -> f64 {
        // A dense constellation is also a sum of hidden streams of a sparse one, so the posterior
        // against that one stays at the prior of hidden streams, however long the piece is.
        let is_excluded = piece.is_conclusive() && own.modulation != self.modulation;
        if is_excluded
            || own.stream_modulations != self.stream_modulations
            || own.has_other_code(self)
        {
            return f64::INFINITY;
        }
        let (candidates, counts) =
            (&piece.decision().modulation_probabilities, get_count_probabilities(piece));
        let modulation_probability = |label: &Self| {
            let mut matching = candidates.iter().filter(|c| Some(&*c.0) == label.modulation);
            matching.next().map_or(0.0, |&(_, probability)| probability)
        };
        let count_probability =
            |label: &Self| label.count.and_then(|count| counts.get(count)).map_or(0.0, |&p| p);
        let log_odds = |own: f64, other: f64| if own > 0.0 { (own / other).ln() } else { 0.0 };
        log_odds(modulation_probability(own), modulation_probability(self))
            + log_odds(count_probability(own), count_probability(self))
    }
}

fn get_count_probabilities(piece: &DecidedSegment) -> &[f64] {
    let estimate = piece.hypothesis().and_then(|hypothesis| hypothesis.count.as_ref());
    estimate.map_or(&[], |estimate| &estimate.probabilities)
}

/// The index of each piece's cluster. Each piece comes with its number of symbols.
pub(super) fn assign_clusters(pieces: &[(&DecidedSegment, usize)], is_pool: bool) -> Vec<usize> {
    let own_labels: Vec<Label> = pieces.iter().map(|(piece, _)| Label::new(piece)).collect();
    let mut labels: Vec<&Label> = Vec::new();
    for label in &own_labels {
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
    let max_nats = if is_pool { MAX_FRAME_NATS } else { MAX_PIECE_NATS };
    let compute_costs = |label: &&Label| -> Vec<f64> {
        let compute_cost = |(&(piece, symbol_count), own): (&(&DecidedSegment, usize), _)| {
            let limit = max_nats.min(MAX_NATS_PER_SYMBOL * symbol_count as f64);
            label.compute_cost(piece, own).min(limit)
        };
        pieces.iter().zip(&own_labels).map(compute_cost).collect()
    };
    let piece_count = pieces.len() as f64;
    let pool_penalty = if is_pool { MIN_POOL_FRACTION * piece_count * max_nats } else { 0.0 };
    let penalty = LABEL_PENALTY_NATS + piece_count.ln() + pool_penalty;
    assign_labels(&labels.iter().map(compute_costs).collect::<Vec<_>>(), penalty)
}

/// The label of each piece, given `costs[label][piece]` and the `penalty` for a further label.
fn assign_labels(costs: &[Vec<f64>], penalty: f64) -> Vec<usize> {
    let piece_count = costs.first().map_or(0, Vec::len);
    let negated_totals: Vec<f64> = costs.iter().map(|row| -row.iter().sum::<f64>()).collect();
    let mut assignment = vec![argmax(&negated_totals); piece_count];
    for _ in 1..costs.len() {
        // A piece pays for leaving the majority, so that chance preferences do not add up.
        let propose = |row: &Vec<f64>| {
            let savings: Vec<f64> =
                (0..piece_count).map(|i| costs[assignment[i]][i] - row[i]).collect();
            let clear_count = savings.iter().filter(|&&saving| saving > 1.0).count().max(1);
            let prior_nats = (piece_count as f64 / clear_count as f64).ln();
            let moved: Vec<usize> = (0..piece_count).filter(|&i| savings[i] > prior_nats).collect();
            // The pieces that stay pay for the new label's share too.
            let kept_count = (piece_count - moved.len()) as f64;
            let kept_nats = kept_count * (piece_count as f64 / kept_count.max(1.0)).ln();
            let total: f64 = moved.iter().map(|&i| savings[i] - prior_nats).sum();
            (total - kept_nats, moved)
        };
        let (savings, moves): (Vec<f64>, Vec<Vec<usize>>) = costs.iter().map(propose).unzip();
        let label = argmax(&savings);
        if savings[label] <= penalty {
            break;
        }
        moves[label].iter().for_each(|&piece| assignment[piece] = label);
    }
    assignment
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The costs of two labels, from each piece's log odds for the second.
    fn build_costs(log_odds: &[f64]) -> Vec<Vec<f64>> {
        [1.0, -1.0].map(|sign| log_odds.iter().map(|x| f64::max(sign * x, 0.0)).collect()).to_vec()
    }

    #[test]
    fn assign_labels_separates_one_piece_with_strong_evidence() {
        let mut log_odds = vec![-30.0; 100];
        log_odds[7] = 30.0;
        let expected: Vec<usize> = (0..100).map(|piece| usize::from(piece == 7)).collect();
        assert_eq!(assign_labels(&build_costs(&log_odds), 12.0), expected);
    }

    #[test]
    fn assign_labels_keeps_calibrated_weak_evidence_in_one_cluster() {
        // Calibrated Gaussian log odds of mean −μ have the variance 2μ.
        let mut noise = vec![mimo_core::C32::ZERO; 5000];
        mimo_core::Stream::new(1, 0).fill_gaussian(2.0, &mut noise);
        for mean in [0.5, 2.0, 6.0] {
            let log_odds: Vec<f64> =
                noise.iter().map(|z| f64::from(z.re) * f64::sqrt(2.0 * mean) - mean).collect();
            assert_eq!(assign_labels(&build_costs(&log_odds), 15.0), vec![0; 5000], "{mean}");
        }
    }
}
