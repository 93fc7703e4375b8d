//! Samples that are symbols already, by the user's statement or by assumption.

use mimo_core::{C32, FrameView};

use super::classifier::SymbolClassifier;
use super::formats::fit_given_rotation;
use super::patterns::classify_data;
use crate::correlation::{MAX_SYMBOL_AUTOCORRELATION, measure_autocorrelation};
use crate::error::Error;
use crate::hypothesis::{Hypothesis, Score, SymbolTiming};
use crate::priors::Priors;

/// The hypothesis that `frames` have one sample per symbol, unless the priors or the samples
/// exclude it.
pub(super) fn fit(
    classifier: &SymbolClassifier,
    frames: &[FrameView<'_>],
    priors: &Priors<'_>,
) -> Result<Option<Hypothesis>, Error> {
    let (score, timing) = if priors.samples_per_symbol == Some(1.0) {
        (Score::SUPPORTED, SymbolTiming::Known)
    } else {
        let Some(timing) = assume_symbol_timing(frames, priors) else { return Ok(None) };
        (Score::ASSUMED, timing)
    };
    let mut hypothesis = classify_data(classifier, frames, 1.0, priors.trained_model)?;
    hypothesis = fit_given_rotation(hypothesis, frames)?;
    hypothesis.score = score;
    hypothesis.parameters.symbol_rate = Some(1.0);
    hypothesis.evidence.timing = timing;
    Ok(Some(hypothesis))
}

fn assume_symbol_timing(frames: &[FrameView<'_>], priors: &Priors<'_>) -> Option<SymbolTiming> {
    let is_oversampled = priors.samples_per_symbol.is_some()
        || priors.rolloff.is_some()
        || priors.is_band_restricted;
    let rows = || frames.iter().flat_map(|frame| frame.rows());
    let is_real = rows().flatten().all(|z| z.im == 0.0);
    if is_oversampled || is_real || rows().any(is_quantised_noise) {
        return None;
    }
    let autocorrelation = measure_autocorrelation(frames);
    (autocorrelation <= MAX_SYMBOL_AUTOCORRELATION)
        .then_some(SymbolTiming::Assumed { autocorrelation })
}

/// Whether `samples` are noise that spans only a few ADC levels, which would fit QPSK perfectly.
/// Noise seldom reaches its outer levels, whereas symbols use all of theirs equally.
fn is_quantised_noise(samples: &[C32]) -> bool {
    /// Noise that spans more levels than this is close enough to Gaussian.
    const MAX_LEVELS: usize = 9;
    /// A level is frequent if at least one sample in this many takes it.
    const FREQUENT_LEVEL_PERIOD: usize = 20;
    /// 4PAM and 16QAM have four frequent levels.
    const MAX_FREQUENT_LEVELS: usize = 3;

    let mut histogram: Vec<(f32, usize)> = Vec::new();
    for z in samples {
        match histogram.iter().position(|&(level, _)| level == z.re) {
            Some(index) => histogram[index].1 += 1,
            None if histogram.len() == MAX_LEVELS => return false,
            None => histogram.push((z.re, 1)),
        }
    }
    let is_frequent = |(_, count): &&(f32, usize)| FREQUENT_LEVEL_PERIOD * count >= samples.len();
    let frequent_count = histogram.iter().filter(is_frequent).count();
    frequent_count < histogram.len() && frequent_count <= MAX_FREQUENT_LEVELS
}
