//! Symbols that blind synchronisation recovered from a capture.

use blind_sync::{FormatKind, SymbolSegment};
use modclass_likelihood::Impairments;

use super::classifier::SymbolClassifier;
use super::formats::{FormatModulation, allow_for_rotation};
use super::patterns::classify_data;
use crate::error::Error;
use crate::hypothesis::{Hypothesis, SignalParameters, SymbolTiming};
use crate::priors::Priors;
use crate::segment::Detection;

pub(super) fn fit(
    classifier: &SymbolClassifier,
    detection: Detection<'_>,
    priors: &Priors<'_>,
) -> Result<Hypothesis, Error> {
    let Detection { signal, symbol_segments } = detection;
    let kind = find_main_format(symbol_segments);
    let members = || symbol_segments.iter().filter(|segment| segment.format.kind() == kind);
    let frames: Vec<_> = members().map(|segment| segment.symbols.view()).collect();
    // The segments share their channel's errors, so their evidence does not add up.
    let log_odds = members().map(|segment| segment.format.log_odds()).fold(0.0, f64::max);
    let symbol_rate = signal.symbol_rate.unwrap_or(0.0);
    let mut hypothesis;
    if let Some(format) = FormatModulation::find(kind) {
        hypothesis = classify_data(&format.classifier, &frames, symbol_rate, None)?;
        format.rename(&mut hypothesis, log_odds);
    } else {
        hypothesis = classify_data(classifier, &frames, symbol_rate, priors.trained_model)?;
        allow_for_rotation(&mut hypothesis, log_odds);
    }
    if let Some(offsets) = symbol_segments.iter().find_map(|s| s.receiver_offsets.as_ref()) {
        hypothesis.impairments =
            Impairments::from_receiver_offsets(offsets).merge(hypothesis.impairments);
    }
    let residual_carrier_offset = hypothesis.parameters.residual_carrier_offset;
    hypothesis.parameters = SignalParameters { residual_carrier_offset, ..detection.parameters() };
    hypothesis.evidence.timing =
        SymbolTiming::Recovered { spectral_snr: signal.spectral_snr.clone() };
    Ok(hypothesis)
}

/// The format of the most symbols.
fn find_main_format(segments: &[&SymbolSegment]) -> FormatKind {
    let mut counts: Vec<(FormatKind, usize)> = Vec::new();
    for segment in segments {
        match counts.iter_mut().find(|(kind, _)| *kind == segment.format.kind()) {
            Some((_, count)) => *count += segment.symbols.samples(),
            None => counts.push((segment.format.kind(), segment.symbols.samples())),
        }
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(FormatKind::Fixed, |(kind, _)| kind)
}
