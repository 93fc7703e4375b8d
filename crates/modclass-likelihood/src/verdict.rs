//! The rejection tests that decide whether the best hypothesis is reported.

use crate::analysis::{Reason, Verdict};
use crate::fitted_stream::FittedStream;
use crate::frame_evidence::FrameEvidence;
use crate::goodness_of_fit::GoodnessOfFit;

/// The log evidence against Gaussian samples, in nats, below which no modulation is reported.
const MIN_NON_GAUSSIAN_LOG_EVIDENCE: f64 = 4.0;
/// The symbol count at which that threshold doubles, since Laplace's approximation is then coarse.
const SHORT_FRAME_SYMBOLS: f64 = 24.0;
/// The nats by which one PSK stream must beat a uniform ring: constant-modulus emitters are as
/// common as PSK.
const MIN_RING_LOG_RATIO: f64 = 3.0;
/// The nats per stream by which several streams may lose to a ring: several constant-modulus
/// emitters at one symbol rate are improbable.
const RING_TOLERANCE_PER_STREAM: f64 = 5.0;
/// The frequency of the M-th power line, in cycles per symbol, above which a carrier offset is
/// attributed to a rotating constellation, whose line is at 0.5.
const MIN_ROTATION_CYCLES: f64 = 0.4;

/// Applies the rejection tests to `count` streams of the candidate `best`.
pub(crate) fn decide_verdict(
    frames: &[FrameEvidence],
    count: usize,
    best: usize,
    mixed: bool,
) -> Verdict {
    let sum = |value: fn(&FrameEvidence) -> f64| frames.iter().map(value).sum::<f64>();
    let threshold = MIN_NON_GAUSSIAN_LOG_EVIDENCE
        * (1.0 + SHORT_FRAME_SYMBOLS / sum(|frame| frame.symbols as f64));
    let non_gaussian_log_evidence = sum(|frame| frame.non_gaussian_log_evidence);
    tracing::debug!(stream_count = count, non_gaussian_log_evidence, threshold, "Gaussianity test");
    if count == 0 || non_gaussian_log_evidence < threshold {
        let active = count > 0 || sum(|frame| frame.signal_presence_log_evidence) > 0.0;
        return if active { Verdict::Unknown(Reason::NoiseLike) } else { Verdict::NoSignal };
    }
    if 2 * frames.iter().filter(|frame| frame.has_dependent_streams).count() > frames.len() {
        return Verdict::Unknown(Reason::DependentStreams);
    }
    let streams: Vec<&FittedStream> = frames.iter().flat_map(|frame| &frame.streams).collect();
    let matching: Vec<&FittedStream> =
        streams.iter().copied().filter(|s| mixed || s.fit.candidate == best).collect();
    let goodness: GoodnessOfFit = matching.iter().map(|stream| stream.goodness).sum();
    let min_ring_log_ratio =
        if count == 1 { MIN_RING_LOG_RATIO } else { -RING_TOLERANCE_PER_STREAM * count as f64 };
    if !matching.is_empty() && goodness.ring_log_ratio < min_ring_log_ratio {
        return Verdict::Unknown(Reason::ConstantModulus);
    }
    let is_any_rejected =
        frames.len() == 1 && streams.iter().any(|stream| stream.goodness.is_rejected());
    if matching.is_empty()
        || is_any_rejected
        || streams.iter().map(|stream| stream.goodness).sum::<GoodnessOfFit>().is_rejected()
    {
        return Verdict::Unknown(Reason::GoodnessOfFitRejected);
    }
    let is_rotating = |stream: &FittedStream| {
        stream.fit.carrier_offset.abs() * stream.symmetry as f64 > MIN_ROTATION_CYCLES
    };
    if 2 * matching.iter().filter(|stream| is_rotating(stream)).count() > matching.len() {
        return Verdict::Unknown(Reason::RotatedConstellation { order: matching[0].symmetry });
    }
    Verdict::Identified
}
