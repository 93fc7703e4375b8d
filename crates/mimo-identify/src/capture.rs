//! Raw captures, one window at a time: every detected signal is examined, and decisions that agree
//! are grouped across the windows.

use std::ops::Range;

use blind_sync::{Signal, SpectrumSummary, Window};

use crate::context::Context;
use crate::decided_segment::DecidedSegment;
use crate::detected_window::DetectedWindow;
use crate::detector::Detector;
use crate::error::Error;
use crate::extent::Extent;
use crate::frames::{measure_symbols, unlist_whole_extent};
use crate::grouping::Groups;
use crate::measurement::ExcerptCache;
use crate::sequence::{Piece, TemplateCache};
use crate::warning::Warning;

/// Independent symbols at one sample per symbol are white, so they occupy more than this fraction
/// of the sampled band.
const MIN_WHITE_BANDWIDTH: f64 = 0.9;

/// What the windows so far have shown.
#[derive(Default)]
pub(crate) struct CaptureState {
    templates: TemplateCache,
    /// Whether a window held something other than symbols. The later ones are not tried as symbols.
    is_waveform: bool,
    /// The decision on the first window, if that held nothing.
    noise: Option<DecidedSegment>,
}

/// The decisions on the `windows` of a capture, longest first, and its spectrum. There is one
/// `no-signal` if there is nothing else.
pub(crate) fn examine_capture(
    context: &Context<'_>,
    mut windows: impl Iterator<Item = Result<Window, blind_sync::Error>> + Send,
) -> Result<(Vec<DecidedSegment>, SpectrumSummary), Error> {
    let mut detector = Detector::new(&context.settings)?;
    let (mut state, mut groups) =
        (CaptureState::default(), Groups::new(context.priors.max_symbols));
    let (mut next, mut detected, mut sample_count) = (windows.next().transpose()?, None, 0);
    // Three consecutive windows are examined, detected and read at once.
    while next.is_some() || detected.is_some() {
        let (current, previous) = (next.take(), detected.take());
        let has_current = current.is_some();
        sample_count = current.as_ref().map_or(sample_count, |window| window.span().end);
        let examine = || previous.map(|window| state.examine_window(context, window));
        let detect = || current.map(|window| detector.detect_signals(context, window));
        let read = || has_current.then(|| windows.next()).flatten();
        let (decided, (detection, window)) = rayon::join(examine, || rayon::join(detect, read));
        groups.add_segments(decided.transpose()?.unwrap_or_default());
        (detected, next) = (detection.transpose()?, window.transpose()?);
    }
    let mut decided = groups.into_sorted();
    if decided.is_empty() {
        decided.push(state.take_noise(context, sample_count));
    } else if !state.is_waveform {
        decided = unlist_whole_extent(decided, sample_count);
    }
    Ok((decided, detector.summarise_spectrum()))
}

impl CaptureState {
    /// The decisions on the signals of the stream's next window, with the stream's indices.
    pub fn examine_window(
        &mut self,
        context: &Context<'_>,
        mut window: DetectedWindow,
    ) -> Result<Vec<DecidedSegment>, Error> {
        let cache = &mut ExcerptCache::default();
        let found = std::mem::take(&mut window.found).into_iter();
        let mut decided: Vec<_> =
            found.map(|each| window.attach_measurement(each, None, cache)).collect();
        let signals = &window.analysis.signals;
        self.is_waveform |= !decided.is_empty() || signals.iter().any(|s| s.symbol_rate.is_some());
        if !self.is_waveform {
            // Symbols are white, so detection takes them for noise.
            let span = 0..window.frame().samples() as u64;
            match self.examine_as_symbols(context, &window, &[span])? {
                Ok(symbols) => decided = symbols,
                Err(probe) => {
                    self.is_waveform = true;
                    let whole = Extent::from_length(window.frame().samples() as u64);
                    match probe.filter(|_| signals.is_empty()).map(|p| p.with_extent(whole)) {
                        Some(unknown) if unknown.is_signal() => decided.push(unknown),
                        noise => self.noise = noise,
                    }
                }
            }
        }
        for signal in signals.iter().filter(|_| self.is_waveform).collect::<Vec<_>>() {
            decided.extend(self.examine_signal(context, &window, signal, cache)?);
        }
        decided.retain(DecidedSegment::is_signal);
        if window.analysis.skipped_track_count > 0 {
            let longest = decided.iter_mut().max_by_key(|each| each.extent().length);
            longest.or(self.noise.as_mut()).into_iter().for_each(|each| {
                each.add_warning(Warning::CrowdedCapture);
            });
        }
        Ok(decided.into_iter().map(|each| each.shift_indices(window.window.start)).collect())
    }

    /// The `no-signal` decision on a stream of `sample_count` samples that held nothing.
    pub fn take_noise(&mut self, context: &Context<'_>, sample_count: u64) -> DecidedSegment {
        let extent = Extent::from_length(sample_count);
        let noise = self.noise.take();
        noise
            .unwrap_or_else(|| context.receiver.decide_segment(&extent, vec![]))
            .with_extent(extent)
    }

    fn examine_signal(
        &mut self,
        context: &Context<'_>,
        window: &DetectedWindow,
        signal: &Signal,
        cache: &mut ExcerptCache,
    ) -> Result<Vec<DecidedSegment>, Error> {
        let max_symbols = context.priors.max_symbols;
        let decided = if signal.symbol_segments.is_empty() {
            if signal.symbol_rate.is_none()
                && signal.band.width() > MIN_WHITE_BANDWIDTH
                && let Ok(symbols) = self.examine_as_symbols(context, window, &signal.bursts)?
            {
                return Ok(symbols);
            }
            vec![window.examine_signal(context, signal)?]
        } else {
            let pieces: Vec<Piece> =
                signal.symbol_segments.iter().map(Piece::from_segment).collect();
            let frames = [window.frame()];
            let sequence = context.build_sequence(Some((signal, &frames)), max_symbols);
            sequence.examine_pieces(&pieces, &mut self.templates)?
        };
        Ok(decided
            .into_iter()
            .map(|each| window.attach_measurement(each, Some(signal), cache))
            .collect())
    }

    /// The decisions on `spans` as symbols, if their first `max_symbols` fit a candidate. If not,
    /// the inner error is the decision on those.
    fn examine_as_symbols(
        &mut self,
        context: &Context<'_>,
        window: &DetectedWindow,
        spans: &[Range<u64>],
    ) -> Result<Result<Vec<DecidedSegment>, Option<DecidedSegment>>, Error> {
        let max_symbols = context.priors.max_symbols;
        let whole = Piece::from_frame(window.frame());
        let bursts =
            spans.iter().map(|span| whole.select_symbols(span.start as usize..span.end as usize));
        let pieces: Vec<Piece> = (bursts.flat_map(|burst| burst.split_evenly(max_symbols)))
            .filter(Piece::is_classifiable)
            .collect();
        let accumulate = |total: &mut usize, piece: &Piece| {
            *total += piece.symbol_count();
            (*total <= max_symbols).then_some(())
        };
        let (head, tail) = pieces.split_at(pieces.iter().scan(0, accumulate).count());
        let sequence = context.build_sequence(None, max_symbols);
        let mut decided = sequence.examine_pieces(head, &mut self.templates)?;
        let is_confirmed = decided.iter().any(DecidedSegment::is_identified);
        if is_confirmed {
            decided.extend(sequence.examine_pieces(tail, &mut self.templates)?);
        }
        let mut measured = decided.into_iter().map(|each| measure_symbols(each, window.frame()));
        Ok(if is_confirmed { Ok(measured.collect()) } else { Err(measured.next()) })
    }
}
