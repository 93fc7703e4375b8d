//! The results of the likelihood classifier and the pilot detector, as features.

use mimo_core::{Modulation, softmax, to_db};
use modclass_likelihood::{Analysis, PilotEstimate, Verdict};

use super::Row;
use super::channels::{Channel, push_means};
use crate::Error;

/// Counts from 0 to this have features of their own.
const MAX_COUNT: usize = 8;
/// The strongest streams, whose SNRs are features.
const RANKED_STREAM_COUNT: usize = 4;
/// Ratios and probabilities are clamped, so that every feature is finite.
const MIN_DB: f64 = -40.0;
const MAX_DB: f64 = 60.0;
const MIN_LOG_PROBABILITY: f64 = -30.0;

/// Without an `analysis`, as for a burst that has no payload, every feature is 0.
pub(super) fn push_analysis(
    candidates: &[Modulation],
    analysis: Option<&Analysis>,
    row: &mut Row,
) -> Result<(), Error> {
    let value_or_zero = |value: &dyn Fn(&Analysis) -> f64| analysis.map_or(0.0, value);
    for (index, name) in candidates.iter().enumerate() {
        row.push(format_args!("likelihood_{name}"), value_or_zero(&|a| a.log_likelihoods[index]));
        row.push(
            format_args!("odds_{name}"),
            value_or_zero(&|a| compute_log_odds(&a.probabilities, index)),
        );
    }
    row.push("identified", value_or_zero(&|a| f64::from(a.verdict == Verdict::Identified)));
    row.push("mixed", value_or_zero(&|a| a.has_mixed_modulations.into()));
    row.push("snr_db", value_or_zero(&|a| a.snr_db.unwrap_or(MIN_DB).clamp(MIN_DB, MAX_DB)));
    push_count("count", analysis.map_or(&[], |a| &a.count_probabilities), row);
    let streams = analysis.map_or(&[][..], |a| &a.streams);
    for rank in 0..RANKED_STREAM_COUNT {
        let snr = streams.get(rank).map_or(MIN_DB, |stream| stream.snr_db);
        row.push(format_args!("stream_snr_db_{rank}"), snr.clamp(MIN_DB, MAX_DB));
    }
    let separated = streams.iter().map(|stream| Channel::from_samples(&stream.symbols));
    push_means("stream", &separated.collect::<Result<Vec<_>, _>>()?, row);
    Ok(())
}

/// The pilots' count, and each likely antenna's power relative to the noise and to the strongest.
pub(super) fn push_pilots(pilots: Option<&PilotEstimate>, row: &mut Row) {
    push_count("pilot_count", &pilots.map_or(vec![], |p| softmax(&p.count_log_evidence)), row);
    let power = |antenna: usize| {
        let channel = pilots.map(|p| &p.channel).filter(|channel| antenna < channel.cols())?;
        let energy: f64 = (0..channel.rows()).map(|r| channel[(r, antenna)].norm_sqr()).sum();
        Some(energy / channel.rows() as f64)
    };
    let ratio_db = |a: Option<f64>, b: Option<f64>| {
        a.zip(b).map_or(MIN_DB, |(a, b)| to_db(a / b.max(f64::MIN_POSITIVE)).clamp(MIN_DB, MAX_DB))
    };
    for antenna in 0..MAX_COUNT {
        let snr = ratio_db(power(antenna), pilots.and_then(|p| p.noise_var));
        row.push(format_args!("pilot_snr_db_{antenna}"), snr);
        row.push(format_args!("pilot_level_db_{antenna}"), ratio_db(power(antenna), power(0)));
    }
}

fn push_count(name: &str, probabilities: &[f64], row: &mut Row) {
    row.push(name, probabilities.iter().enumerate().map(|(n, p)| n as f64 * p).sum());
    for count in 0..=MAX_COUNT {
        row.push(format_args!("{name}_odds_{count}"), compute_log_odds(probabilities, count));
    }
}

/// The log odds of one choice against all others, with each log probability floored.
fn compute_log_odds(probabilities: &[f64], choice: usize) -> f64 {
    let others = probabilities.iter().enumerate().filter(|(index, _)| *index != choice);
    let ln = |probability: f64| probability.ln().max(MIN_LOG_PROBABILITY);
    ln(probabilities.get(choice).copied().unwrap_or(0.0)) - ln(others.map(|(_, p)| p).sum())
}
