//! Classifies real data, which is not uniform. The likelihood assumes independent, equally likely
//! symbols, so periodic runs, headers and the excess of frequent points are left out of it.

use mimo_core::{C32, Frame, FrameView, Matrix, to_c32};
use mimo_dsp::clusters::UnequalClusters;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::vector;
use modclass_likelihood::{MIN_SYMBOLS, Observation};

use super::classifier::SymbolClassifier;
use crate::error::Error;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score, Waveform};
use crate::reason::Reason;
use crate::trained::Model;

/// Diagonal loading relative to the power, for antennas that outnumber the streams.
const DIAGONAL_LOADING: f64 = 1e-6;

/// One frame, and those of its symbols that are classified.
struct Selection<'a> {
    frame: FrameView<'a>,
    /// For each symbol whether it is kept, and those that are; `None` if all are.
    subset: Option<(Vec<bool>, Frame)>,
}

/// [`SymbolClassifier::classify`] on the uniform part of `frames`. The streams of the result hold
/// the other symbols too.
pub(super) fn classify_data(
    classifier: &SymbolClassifier,
    frames: &[FrameView<'_>],
    symbol_rate: f64,
    trained_model: Option<&Model>,
) -> Result<Hypothesis, Error> {
    let mut selections: Vec<Selection<'_>> = frames.iter().copied().map(Selection::new).collect();
    selections.retain(|s| s.subset.is_none() || s.kept().samples() >= MIN_SYMBOLS);
    if selections.is_empty() {
        // A short pattern can show that there is no signal, but not which constellation it is from.
        let payloads: Vec<_> = frames.iter().copied().map(Observation::blind).collect();
        let fit = classifier.classify(&payloads, symbol_rate, None)?;
        if fit.goodness_of_fit == GoodnessOfFit::NoiseOnly {
            return Ok(fit);
        }
        let rejection = GoodnessOfFit::Rejected(Reason::TooFewSymbols);
        return Ok(Hypothesis::new(Some(Waveform::SingleCarrier), Score::SUPPORTED, rejection));
    }
    let payloads: Vec<_> = selections.iter().map(|s| Observation::blind(s.kept())).collect();
    let mut hypothesis = classifier.classify(&payloads, symbol_rate, trained_model)?;
    if selections.iter().any(|selection| selection.subset.is_some()) {
        for stream in &mut hypothesis.streams {
            if let Some(symbols) = restore_symbols(&selections, &stream.symbols) {
                stream.symbols = symbols;
            }
        }
    }
    Ok(hypothesis)
}

/// `stream` with the symbols that were left out; `None` unless it has one for each kept symbol.
fn restore_symbols(selections: &[Selection<'_>], mut stream: &[C32]) -> Option<Vec<C32>> {
    let mut restored = Vec::new();
    for selection in selections {
        restored.extend(selection.restore(stream.split_off(..selection.kept().samples())?)?);
    }
    stream.is_empty().then_some(restored)
}

impl<'a> Selection<'a> {
    fn new(frame: FrameView<'a>) -> Self {
        let mut repeats = Repetitions::find(frame);
        if frame.antennas() == 1 {
            repeats = repeats.mark_headers(frame.row(0));
        }
        let mut is_kept: Vec<bool> =
            repeats.mask().iter().map(|is_repeated| !is_repeated).collect();
        if frame.antennas() == 1 {
            let novel = repeats.select_novel(frame.row(0));
            let balanced = UnequalClusters::find(&novel).map(|prior| prior.select_balanced(&novel));
            let flags = is_kept.iter_mut().filter(|is_kept| **is_kept);
            flags.zip(balanced.unwrap_or_default()).for_each(|(flag, is_kept)| *flag = is_kept);
        }
        let subset = is_kept.contains(&false).then(|| {
            let indices: Vec<usize> = (0..is_kept.len()).filter(|&n| is_kept[n]).collect();
            tracing::debug!(total = is_kept.len(), kept = indices.len(), "leaving out patterns");
            let kept =
                Frame::from_fn(frame.antennas(), indices.len(), |i, n| frame.row(i)[indices[n]]);
            (is_kept, kept)
        });
        Self { frame, subset }
    }

    fn kept(&self) -> FrameView<'_> {
        self.subset.as_ref().map_or(self.frame, |(_, kept)| kept.view())
    }

    /// The `outputs` for the kept symbols, and between them those of the least-squares combiner that
    /// maps the kept symbols to them.
    fn restore(&self, outputs: &[C32]) -> Option<Vec<C32>> {
        let Some((is_kept, kept)) = &self.subset else { return Some(outputs.to_vec()) };
        let size = kept.antennas();
        let gram = Matrix::from_fn(size, size, |i, j| vector::dot(kept.row(i), kept.row(j)));
        let loading = DIAGONAL_LOADING * gram.trace().re;
        let projections = Matrix::from_fn(size, 1, |i, _| vector::dot(kept.row(i), outputs));
        let weights = gram.plus_diagonal(loading).solve_hermitian(&projections)?;
        let weights: Vec<C32> = weights.as_slice().iter().copied().map(to_c32).collect();
        let mut symbols = vec![C32::ZERO; is_kept.len()];
        vector::combine(&self.frame.rows().collect::<Vec<_>>(), &weights, &mut symbols);
        let slots = symbols.iter_mut().zip(is_kept).filter(|(_, is_kept)| **is_kept);
        slots.zip(outputs).for_each(|((slot, _), output)| *slot = *output);
        Some(symbols)
    }
}
