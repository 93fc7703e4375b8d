//! Change-point detection in a series of powers: where bursts start and end.

use std::ops::Range;

use crate::stats::{mean, quantile};

/// The cells between two abrupt changes of power.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PowerSegment {
    /// The indices into the series.
    pub cells: Range<usize>,
    /// Their mean power.
    pub power: f64,
}

/// A smaller power ratio between adjacent segments is fading, not a transmitter switching.
pub const MIN_STEP_RATIO: f64 = 1.5;
/// The power ratio between adjacent Viterbi states.
const STATE_RATIO: f64 = 1.35;
/// The log-likelihood, in nats, that a change of power must gain.
const CHANGE_POINT_PENALTY: f32 = 14.0;
/// The lowest state, as a fraction of the highest power.
const POWER_FLOOR: f64 = 1e-8;

/// Divides `powers`, each the mean of about `time_bandwidth` independent ones, at abrupt changes.
pub fn segment_by_power(powers: &[f32], time_bandwidth: f64) -> Vec<PowerSegment> {
    let mean_power = |cells: &Range<usize>| mean(&powers[cells.clone()]);
    let mut segments: Vec<Range<usize>> = Vec::new();
    let mut previous = 0.0;
    for cells in fit_piecewise_constant(powers, time_bandwidth as f32) {
        let power = mean_power(&cells);
        let is_gradual = power <= MIN_STEP_RATIO * previous && previous <= MIN_STEP_RATIO * power;
        match segments.last_mut() {
            Some(segment) if is_gradual => segment.end = cells.end,
            _ => segments.push(cells),
        }
        previous = power;
    }
    segments.into_iter().map(|cells| PowerSegment { power: mean_power(&cells), cells }).collect()
}

/// Two-state Viterbi detection: the ranges in which a signal is present, given each cell's
/// `log_likelihood_ratios` for that and a `penalty` for each transition, all in nats.
pub fn detect_active_ranges(
    log_likelihood_ratios: impl Iterator<Item = f64>,
    penalty: f64,
) -> Vec<Range<usize>> {
    let penalty = penalty.max(0.0);
    // With two states, only the difference of their path metrics matters.
    let mut differences = Vec::with_capacity(log_likelihood_ratios.size_hint().0);
    log_likelihood_ratios.for_each(|ratio| differences.push(ratio));
    accumulate_ratios(&mut differences, penalty);
    trace_back(&differences, penalty)
}

fn accumulate_ratios(ratios: &mut [f64], penalty: f64) {
    let mut difference: f64 = 0.0;
    for ratio in ratios {
        difference = difference.clamp(-penalty, penalty) + *ratio;
        *ratio = difference;
    }
}

fn trace_back(differences: &[f64], penalty: f64) -> Vec<Range<usize>> {
    let find_last_active = |end: usize| differences[..end].iter().rposition(|&d| d > penalty);
    let mut last_active = match differences {
        [.., last] if *last > 0.0 => Some(differences.len() - 1),
        _ => find_last_active(differences.len()),
    };
    let mut ranges = Vec::new();
    while let Some(last) = last_active {
        let pause = differences[..last].iter().rposition(|&d| d <= -penalty || d.is_nan());
        ranges.push(pause.map_or(0, |cell| cell + 1)..last + 1);
        last_active = pause.and_then(find_last_active);
    }
    ranges.reverse();
    ranges
}

/// The most likely piecewise constant mean of gamma-distributed powers, by the Viterbi algorithm.
fn fit_piecewise_constant(powers: &[f32], time_bandwidth: f32) -> Vec<Range<usize>> {
    let highest = f64::from(powers.iter().copied().fold(f32::MIN_POSITIVE, f32::max));
    let lowest = (quantile(powers, 0.002) / highest).max(POWER_FLOOR);
    let last_state = (-lowest.ln() / STATE_RATIO.ln()) as i32 + 1;
    let gains: Vec<f32> = (0..=last_state).map(|state| STATE_RATIO.powi(state) as f32).collect();
    let logs: Vec<f32> = gains.iter().map(|gain| gain.ln()).collect();

    // For each state, the cost of the best path that ends there, and that path's last change.
    let (mut costs, mut starts) = (vec![0f32; gains.len()], vec![0u32; gains.len()]);
    let mut last_change = Vec::with_capacity(powers.len());
    let mut min_cost = 0.0;
    for (cell, &power) in powers.iter().enumerate() {
        let power = (f64::from(power) / highest) as f32;
        for (((cost, start), gain), log) in costs.iter_mut().zip(&mut starts).zip(&gains).zip(&logs)
        {
            let excess = *cost - min_cost;
            *start = if excess > CHANGE_POINT_PENALTY { cell as u32 } else { *start };
            *cost = excess.min(CHANGE_POINT_PENALTY) + time_bandwidth * (power * gain - log);
        }
        min_cost = costs.iter().fold(f32::INFINITY, |a, &b| if b < a { b } else { a });
        let best_state = costs.iter().position(|&cost| cost == min_cost).unwrap_or(0);
        last_change.push(starts[best_state] as usize);
    }

    let mut ranges = Vec::new();
    let mut end = powers.len();
    while end > 0 {
        ranges.push(last_change[end - 1]..end);
        end = last_change[end - 1];
    }
    ranges.reverse();
    ranges
}
