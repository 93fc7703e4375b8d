//! Combines the evidence of one frame or many into posterior probabilities.

use mimo_core::{SpaceTimeCode, argmax, log_sum_exp, softmax, to_db};

use crate::analysis::{Analysis, StreamFit};
use crate::fitted_stream::FittedStream;
use crate::frame_evidence::FrameEvidence;
use crate::impairments::Impairments;
use crate::verdict::decide_verdict;

/// The log odds by which streams must differ in modulation to be reported so.
const MIN_MIXED_LOG_ODDS: f64 = 5.0;
/// The maximum that one frame of a pool counts against a hypothesis, in nats, since its EM may have
/// stopped at a local optimum.
const MAX_FRAME_LOG_RATIO: f64 = 10.0;

pub(crate) fn combine_frames(frames: Vec<FrameEvidence>) -> Analysis {
    let mut scores =
        sum_log_probabilities(&frames, |frame| [&frame.candidates[..], &[frame.mixed]].concat());
    let mixed = scores.pop().is_some_and(|mixed| mixed > log_sum_exp(&scores) + MIN_MIXED_LOG_ODDS);
    let count_probabilities =
        softmax(&sum_log_probabilities(&frames, |frame| frame.counts.clone()));
    let count = argmax(&count_probabilities);
    let mut probabilities = softmax(&scores);
    let verdict = decide_verdict(&frames, count, argmax(&probabilities), mixed);

    let symbols: f64 = frames.iter().map(|frame| frame.symbols as f64).sum();
    let mean = |values: &dyn Fn(&FrameEvidence) -> &[f64]| -> Vec<f64> {
        let weight = |frame: &FrameEvidence, i: usize| {
            values(frame).get(i).unwrap_or(&0.0) * frame.symbols as f64 / symbols
        };
        (0..values(&frames[0]).len())
            .map(|i| frames.iter().map(|frame| weight(frame, i)).sum())
            .collect()
    };
    let (log_likelihoods, eigenvalues) = (mean(&|f| &f.log_likelihoods), mean(&|f| &f.eigenvalues));
    let snr = mean(&|frame| std::slice::from_ref(&frame.snr))[0];
    let space_time_code = find_majority_code(&frames).filter(|_| count > 0);
    let impairments =
        frames.iter().map(|frame| frame.impairments.clone()).reduce(Impairments::merge);
    let is_coded = space_time_code.is_some_and(|code| code != SpaceTimeCode::None);
    let count_is_lower_bound =
        count > 0 && !is_coded && frames.iter().all(|frame| count >= frame.covariance_rank);
    let streams = concatenate_streams(frames, count, (!mixed).then(|| argmax(&probabilities)));
    if mixed && !streams.is_empty() {
        probabilities.fill(0.0);
        streams
            .iter()
            .for_each(|stream| probabilities[stream.candidate] += 1.0 / streams.len() as f64);
    }
    Analysis {
        verdict,
        best: argmax(&probabilities),
        probabilities,
        log_likelihoods,
        has_mixed_modulations: mixed,
        count,
        count_probabilities,
        count_is_lower_bound,
        snr_db: (count > 0 && snr > 0.0).then(|| to_db(snr)),
        eigenvalues,
        streams,
        space_time_code,
        impairments: impairments.unwrap_or_default(),
    }
}

/// The code that more than half of the frames show.
fn find_majority_code(frames: &[FrameEvidence]) -> Option<SpaceTimeCode> {
    let count_frames =
        |code| frames.iter().filter(|frame| frame.space_time_code == Some(code)).count();
    let mut codes = SpaceTimeCode::CODES.into_iter().chain([SpaceTimeCode::None]);
    codes.find(|&code| 2 * count_frames(code) > frames.len())
}

/// Sums the frames' log probabilities, each relative to its own maximum.
fn sum_log_probabilities(
    frames: &[FrameEvidence],
    scores: impl Fn(&FrameEvidence) -> Vec<f64>,
) -> Vec<f64> {
    let frame_scores: Vec<Vec<f64>> = frames.iter().map(scores).collect();
    let floor = if frame_scores.len() > 1 { -MAX_FRAME_LOG_RATIO } else { f64::MIN };
    let mut total = vec![0.0; frame_scores.iter().map(Vec::len).max().unwrap_or(0)];
    for scores in &frame_scores {
        let max_score = scores[argmax(scores)];
        for (i, sum) in total.iter_mut().enumerate() {
            *sum += scores.get(i).map_or(floor, |score| (score - max_score).max(floor));
        }
    }
    total
}

/// Concatenates the frames' streams, matched by SNR rank or, where they differ in modulation, by
/// candidate. If `candidate` is given, every stream gets it.
fn concatenate_streams(
    frames: Vec<FrameEvidence>,
    count: usize,
    candidate: Option<usize>,
) -> Vec<StreamFit> {
    let mut result: Vec<StreamFit> = Vec::new();
    let pooled = frames.len() > 1;
    for mut frame in frames {
        frame.streams.truncate(count);
        if pooled && candidate.is_none() {
            frame.streams.sort_by_key(|stream| stream.fit.candidate);
        }
        for (rank, FittedStream { fit, .. }) in frame.streams.into_iter().enumerate() {
            let Some(concatenated) = result.get_mut(rank) else {
                result.push(StreamFit { candidate: candidate.unwrap_or(fit.candidate), ..fit });
                continue;
            };
            let weight =
                fit.symbols.len() as f64 / (concatenated.symbols.len() + fit.symbols.len()) as f64;
            concatenated.snr_db += weight * (fit.snr_db - concatenated.snr_db);
            concatenated.carrier_offset +=
                weight * (fit.carrier_offset - concatenated.carrier_offset);
            concatenated.symbols.extend(fit.symbols);
        }
    }
    result
}
