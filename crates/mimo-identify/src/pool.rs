//! Pools: frames that share a transmitter, but not a channel or a time axis.

use blind_sync::{Signal, Window};
use mimo_core::FrameView;
use modclass_likelihood::MAX_SYMBOLS;
use rayon::prelude::*;

use crate::context::Context;
use crate::decided_segment::DecidedSegment;
use crate::detected_window::DetectedWindow;
use crate::detector::Detector;
use crate::error::Error;
use crate::extent::Extent;
use crate::frames::measure_frames;
use crate::grouping::{Groups, is_same_rate};
use crate::measurement::{ExcerptCache, Measurement};
use crate::sequence::{Piece, TemplateCache};

/// The decisions on frames that hold symbols or open with pilots, longest first.
pub(crate) fn examine_pooled_frames(
    context: &Context<'_>,
    frames: &[FrameView<'_>],
) -> Result<Vec<DecidedSegment>, Error> {
    if frames.is_empty() {
        return Ok(vec![context.receiver.examine_frames(frames, &context.priors)?]);
    }
    let to_piece = |(index, &frame)| Piece::from_frame(frame).with_frame(index);
    let pieces: Vec<Piece> = frames.iter().enumerate().map(to_piece).collect();
    let sequence = context.build_sequence(None, usize::MAX);
    let measure = |decided: DecidedSegment| {
        let members = decided.extent().frames.clone();
        measure_frames(decided, members.into_iter().map(|index| frames[index]))
    };
    let decided = sequence.examine_pieces(&pieces, &mut TemplateCache::default())?;
    let mut groups = Groups::for_pool(MAX_SYMBOLS);
    groups.add_segments(decided.into_iter().map(measure));
    Ok(groups.into_sorted())
}

/// The decisions on short raw captures, longest first.
pub(crate) fn examine_pooled_captures(
    context: &Context<'_>,
    frames: &[FrameView<'_>],
) -> Result<Vec<DecidedSegment>, Error> {
    let as_symbols = examine_pooled_frames(context, frames)?;
    if as_symbols.iter().any(DecidedSegment::is_identified) {
        return Ok(as_symbols);
    }
    let detect = |frame: &FrameView<'_>| {
        let window = Window::new(0, frame.to_frame());
        Detector::new(&context.settings)?.detect_signals(context, window)
    };
    let mut windows: Vec<_> = frames.par_iter().map(detect).collect::<Result<_, _>>()?;
    let mut groups = Groups::for_pool(MAX_SYMBOLS);
    for (index, window) in windows.iter_mut().enumerate() {
        let cache = &mut ExcerptCache::default();
        let found = std::mem::take(&mut window.found).into_iter();
        let mut decided: Vec<_> =
            found.map(|each| window.attach_measurement(each, None, cache)).collect();
        for signal in window.analysis.signals.iter().filter(|s| s.symbol_segments.is_empty()) {
            let examined = window.examine_signal(context, signal)?;
            decided.push(window.attach_measurement(examined, Some(signal), cache));
        }
        groups.add_segments(decided.into_iter().map(|d| d.map_extent(|e| e.into_pooled(index))));
    }
    for members in group_by_symbol_rate(&windows) {
        groups.add_segments(examine_recovered(context, frames, &windows, &members)?);
    }
    Ok(Some(groups.into_sorted()).filter(|sorted| !sorted.is_empty()).unwrap_or(as_symbols))
}

/// The signals that have symbols, each with the index of its frame, for each family and rate.
fn group_by_symbol_rate(windows: &[DetectedWindow]) -> Vec<Vec<(usize, &Signal)>> {
    let mut groups: Vec<Vec<(usize, &Signal)>> = Vec::new();
    for (index, window) in windows.iter().enumerate() {
        for signal in window.analysis.signals.iter().filter(|s| !s.symbol_segments.is_empty()) {
            let is_similar = |first: &Signal| {
                first.waveform == signal.waveform
                    && is_same_rate(first.symbol_rate, signal.symbol_rate)
            };
            match groups.iter_mut().find(|group| is_similar(group[0].1)) {
                Some(group) => group.push((index, signal)),
                None => groups.push(vec![(index, signal)]),
            }
        }
    }
    groups
}

/// The decisions on the symbols of `members`, which share a symbol rate.
fn examine_recovered(
    context: &Context<'_>,
    frames: &[FrameView<'_>],
    windows: &[DetectedWindow],
    members: &[(usize, &Signal)],
) -> Result<Vec<DecidedSegment>, Error> {
    let pieces: Vec<Piece> = (members.iter())
        .flat_map(|&(index, signal)| signal.symbol_segments.iter().map(move |s| (index, s)))
        .map(|(index, segment)| Piece::from_segment(segment).with_frame(index))
        .collect();
    let sequence = context.build_sequence(Some((members[0].1, frames)), usize::MAX);
    let measure = |decided: DecidedSegment| {
        let own = members
            .iter()
            .filter(|(index, _)| decided.extent().frames.binary_search(index).is_ok());
        let mut mean = Measurement::default();
        for (count, &(index, signal)) in (1..).zip(own) {
            let extent = Extent::from_spans(&signal.bursts);
            let measurement = windows[index].measure_signal(
                &decided,
                &extent,
                Some(signal),
                &mut ExcerptCache::default(),
            );
            mean.average(&measurement, f64::from(count).recip());
        }
        decided.with_measurement(mean)
    };
    let decided = sequence.examine_pieces(&pieces, &mut TemplateCache::default())?;
    Ok(decided.into_iter().map(measure).collect())
}
