//! Counts and names the streams of a convolutive, time-varying, widely linear channel, by
//! equalising one stream at a time until the channel explains the frame.

use mimo_core::{argmax, to_db};
use tracing::debug;

use super::dependence::is_copy;
use super::equaliser::{EqualisedStream, Equaliser};
use super::response::ChannelResponse;
use super::score::Score;
use super::term::{Dependence, TermSet};
use super::whitened::WhitenedFrame;
use crate::alphabet::Alphabet;

use crate::autoregressive;
use crate::component::MIN_RELATIVE_STREAM_POWER;
use crate::fitted_stream::{StreamEstimate, test_streams};
use crate::frame_evidence::{FrameEvidence, LOG_SCORE_FLOOR};
use crate::hidden_stream::score_hidden_stream;
use crate::hypothesis_set::MIXED_PENALTY;
use crate::kernels::{Rows, to_samples};
use crate::single_stream::Exclusions;

/// The number of residual components from which the next stream is sought.
const MAX_STARTS: usize = 3;
/// An output with this negative cumulant is one stream: a sum of two has half of a QAM's 0.6 to 0.68.
const MIN_CONVERGED_CUMULANT: f64 = 0.55;
/// White noise keeps its sample eigenvalues within this ratio.
const MAX_NOISE_SPREAD: f64 = 1.6;
/// A residual component with this multiple of the noise floor, and with this fraction of the
/// frame's power, may be a stream that the equaliser could not recover.
const MISSED_STREAM_POWER: (f64, f64) = (3.0, 0.02);
/// The log odds against one more stream where the residual is at the noise floor, and where not.
const EXTRA_STREAM_PENALTY_NATS: (f64, f64) = (6.0, 0.1);

/// The evidence with equalised streams in place of those of the `flat` fit, and the log evidence of
/// the whole model. `None` if no stream could be equalised.
pub(super) fn fit_equalised_streams(
    frame: &WhitenedFrame,
    dependence: Dependence,
    flat: &FrameEvidence,
    variants: &[&[Alphabet]],
) -> Option<(FrameEvidence, f64)> {
    let terms = TermSet::for_equaliser(dependence, frame.signal_dimension, frame.len());
    let equaliser = Equaliser::new(frame, &terms, variants);
    let mut streams: Vec<EqualisedStream<'_>> = Vec::new();
    let mut exclusions = Exclusions::default();
    let mut response = ChannelResponse::new(frame, &terms, &streams);
    let (mut counts, mut total_evidence, mut may_miss_stream) = (vec![0.0], 0.0, false);
    while streams.len() < frame.rows.len() {
        let noise_floor = if streams.is_empty() { 0.0 } else { response.compute_noise_floor() };
        let min_power =
            (MAX_NOISE_SPREAD * noise_floor).max(MIN_RELATIVE_STREAM_POWER * frame.total_power());
        let mut components = response.compute_residual_components()?;
        components.retain(|(power, _)| *power > min_power);
        let mut best: Option<(Rows, f64)> = None;
        for (_, start) in components.iter().take(MAX_STARTS) {
            let (output, cumulant) = equaliser.minimise_cumulant(start, &response.basis);
            best = best.filter(|best| best.1 > cumulant).or(Some((output, cumulant)));
            if cumulant > MIN_CONVERGED_CUMULANT {
                break;
            }
        }
        let Some((output, cumulant)) = best else { break };
        let stream = equaliser.fit_candidates(
            output,
            streams.last().map(|s| s.best_candidate()),
            &exclusions,
        );

        let (fit, samples) = (stream.best_fit(), to_samples(stream.output.series(0)));
        // An equaliser also extracts tones, which fit one point of any constellation.
        let evidence =
            fit.evidence - autoregressive::log_evidence(&samples) - compute_bias(&stream);
        let earlier: Vec<_> = streams.iter().map(|s| to_samples(s.output.series(0))).collect();
        let is_copy = is_copy(&earlier, &samples);
        debug!(
            modulation = fit.alphabet.name,
            cumulant,
            evidence,
            snr_db = -to_db(fit.noise_var),
            coefficient_count = stream.coefficient_count,
            is_copy,
            "equalised stream"
        );
        // Every constellation is sub-Gaussian, and the outlier mixture also fits what is not.
        let is_sub_gaussian = Score::from_cumulant(&stream.output, true).curvature > 0.0;
        if evidence < 0.0 || is_copy || !is_sub_gaussian {
            let (over_noise, fraction) = MISSED_STREAM_POWER;
            may_miss_stream =
                components[0].0 > (over_noise * noise_floor).max(fraction * frame.total_power());
            break;
        }
        counts.push(counts[streams.len()] + evidence / stream.compute_temperature());
        total_evidence += evidence;
        exclusions.add_stream(&stream.fits);
        streams.push(stream);
        response = ChannelResponse::new(frame, &terms, &streams);
    }
    if streams.is_empty() {
        return None;
    }

    if streams.len() < frame.rows.len() {
        let (at_floor, above_floor) = EXTRA_STREAM_PENALTY_NATS;
        counts.push(counts[streams.len()] - if may_miss_stream { above_floor } else { at_floor });
    }
    counts.resize(counts.len().max(flat.counts.len()), LOG_SCORE_FLOOR);
    let penalty: f64 = streams.iter().map(compute_bias).sum();
    let mut evidence = FrameEvidence {
        counts,
        non_gaussian_log_evidence: total_evidence,
        snr: response.compute_snr(),
        impairments: response.measure_impairments(),
        ..score_candidates(streams, flat, variants)
    };
    score_hidden_stream(
        &evidence.streams,
        variants,
        &mut evidence.candidates,
        &mut evidence.counts,
    );
    Some((evidence, response.compute_log_evidence() - penalty))
}

/// The evidence, in nats, that the search over filters and candidates finds in Gaussian noise.
fn compute_bias(stream: &EqualisedStream<'_>) -> f64 {
    const CANDIDATE_SEARCH_NATS: f64 = 12.0;
    CANDIDATE_SEARCH_NATS + stream.coefficient_count
}

/// `flat` with the candidates' scores and the best fits of `streams`.
fn score_candidates<'a>(
    streams: Vec<EqualisedStream<'a>>,
    flat: &FrameEvidence,
    variants: &[&[Alphabet]],
) -> FrameEvidence {
    let (stream_count, candidate_count) = (streams.len() as f64, flat.candidates.len());
    let sum = |value: &dyn Fn(&EqualisedStream<'_>) -> f64| streams.iter().map(value).sum::<f64>();
    let temperature = sum(&|s| s.compute_temperature()) / stream_count;
    let candidates: Vec<f64> =
        (0..candidate_count).map(|c| sum(&|s| s.fits[c].evidence) / temperature).collect();
    let log_likelihoods = (0..candidate_count)
        .map(|c| sum(&|s| s.fits[c].log_likelihood / s.output.len() as f64))
        .collect();
    let best = argmax(&candidates);
    let mixed = match streams.iter().all(|stream| stream.best_candidate() == best) {
        true => LOG_SCORE_FLOOR,
        false => {
            sum(&|s| s.best_fit().evidence) / temperature
                - MIXED_PENALTY
                - (stream_count - 1.0) * (candidate_count as f64).ln()
        }
    };

    let is_mixed = mixed > candidates[best];
    let describe = |stream: &EqualisedStream<'a>| {
        let candidate = if is_mixed { stream.best_candidate() } else { best };
        let fit = &stream.fits[candidate];
        StreamEstimate {
            symbols: fit.correct_symbols(stream.output.series(0)),
            candidate,
            alphabet: fit.alphabet,
            noise_var: fit.noise_var,
            carrier_offset: fit.trajectory.frequency(),
            phase_penalty: fit.log_likelihood - fit.evidence,
            has_cancelled_interference: true,
        }
    };
    let streams = test_streams(streams.iter().map(describe).collect(), variants);
    FrameEvidence { candidates, mixed, log_likelihoods, streams, ..flat.copy_frame_statistics() }
}
