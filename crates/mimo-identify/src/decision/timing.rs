//! Tests of symbols whose timing was not given, but recovered blindly or assumed.

use mimo_core::from_db;

use super::outcome::{Decision, Verdict};
use super::policy::DecisionPolicy;
use crate::hypothesis::{Hypothesis, StreamEstimate, SymbolTiming};
use crate::reason::Reason;

/// The resolvability test of blindly recovered symbols.
///
/// A dense constellation in noise fits many non-linear waveforms that are sampled as if they had
/// symbols. A name therefore needs resolved points, or else a confirmed carrier and a spectral SNR
/// that accounts for their overlap.
pub(super) fn test_resolvability(
    hypothesis: &Hypothesis,
    stream_modulations: &[Option<&str>],
    policy: &DecisionPolicy,
) -> Result<(), Reason> {
    let SymbolTiming::Recovered { spectral_snr } = &hypothesis.evidence.timing else {
        return Ok(());
    };
    let distance_snr = measure_distance_snr(hypothesis, stream_modulations.iter().copied());
    let snr_db = hypothesis.snr_db.unwrap_or(f64::MAX);
    let required_distance_snr = if snr_db < policy.distortion_floor_snr_db {
        policy.separated_distance_snr
    } else {
        policy.resolved_distance_snr
    };
    let is_noise_limited = spectral_snr.as_ref().is_some_and(|spectral| {
        let margin = policy.max_snr_mismatch_ratio;
        (spectral.start() / margin..spectral.end() * margin).contains(&from_db(snr_db))
    });
    tracing::debug!(distance_snr, required_distance_snr, is_noise_limited, "resolvability test");
    if distance_snr < required_distance_snr && !is_noise_limited {
        Err(Reason::UnresolvedConstellation)
    } else if distance_snr < policy.min_distance_snr {
        Err(Reason::LowSnr)
    } else {
        Ok(())
    }
}

/// Whether the fit bears out an assumption that the samples are symbols. Hypotheses that make no
/// such assumption are admissible.
pub(super) fn is_admissible(
    hypothesis: &Hypothesis,
    decision: &Decision,
    policy: &DecisionPolicy,
) -> bool {
    let SymbolTiming::Assumed { autocorrelation } = hypothesis.evidence.timing else { return true };
    if let Some(pilots) = &hypothesis.evidence.pilots {
        // Only detected pilots confirm the assumption.
        let is_white = autocorrelation < policy.max_white_autocorrelation;
        let has_pilots = pilots.count.count > 0;
        return match decision.verdict {
            Verdict::Identified => has_pilots,
            Verdict::NoSignal => is_white,
            _ => is_white && (has_pilots || decision.modulation_probabilities.is_empty()),
        };
    }
    if hypothesis.snr_db.is_some_and(|snr_db| snr_db < policy.min_assumed_symbol_snr_db) {
        return false;
    }
    // Noise dilutes the autocorrelation of a weak oversampled signal.
    let signal_fraction = hypothesis.snr_db.map_or(1.0, |snr_db| 1.0 / (1.0 + from_db(-snr_db)));
    let names = decision.stream_modulations.iter().map(Option::as_deref);
    decision.verdict != Verdict::Identified
        || (measure_distance_snr(hypothesis, names) >= policy.min_distance_snr
            && autocorrelation < policy.max_symbol_autocorrelation * signal_fraction)
}

/// The highest d²min/N0 among the streams whose modulation is a candidate; unbounded if none is.
fn measure_distance_snr<'a>(
    hypothesis: &Hypothesis,
    stream_modulations: impl Iterator<Item = Option<&'a str>>,
) -> f64 {
    let measure = |(stream, name): (&StreamEstimate, Option<&str>)| {
        let candidates = &hypothesis.modulation.candidates;
        let candidate = candidates.iter().find(|candidate| Some(&*candidate.name) == name)?;
        Some(candidate.min_distance_sqr * from_db(stream.snr_db))
    };
    let streams = hypothesis.streams.iter().zip(stream_modulations);
    streams.filter_map(measure).reduce(f64::max).unwrap_or(f64::MAX)
}
