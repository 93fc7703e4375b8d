//! Frames that hold symbols, or bursts that open with pilots.

use mimo_core::FrameView;
use modclass_likelihood::MAX_SYMBOLS;
use rayon::prelude::*;

use crate::context::Context;
use crate::decided_segment::DecidedSegment;
use crate::error::Error;
use crate::extent::Extent;
use crate::grouping::Groups;
use crate::measurement::Measurement;
use crate::pilots::PilotReceiver;
use crate::sequence::{Piece, TemplateCache};

/// The decisions on `frame`, longest first. They keep all of its symbols.
pub(crate) fn examine_frame(
    context: &Context<'_>,
    frame: FrameView<'_>,
    templates: &mut TemplateCache,
) -> Result<Vec<DecidedSegment>, Error> {
    let mut groups = Groups::new(MAX_SYMBOLS);
    if let Some(pilots) = context.priors.pilots {
        groups.add_segments(examine_pilot_bursts(context, pilots, frame)?);
        return Ok(groups.into_sorted());
    }
    let pieces: Vec<_> =
        Piece::from_frame(frame).split_evenly(context.priors.max_symbols).collect();
    let decided = context.build_sequence(None, MAX_SYMBOLS).examine_pieces(&pieces, templates)?;
    groups.add_segments(decided.into_iter().map(|each| measure_symbols(each, frame)));
    Ok(unlist_whole_extent(groups.into_sorted(), frame.samples() as u64))
}

/// `decided`, with the power of its samples in `frame`, which it fills.
pub(crate) fn measure_symbols(decided: DecidedSegment, frame: FrameView<'_>) -> DecidedSegment {
    let bursts = decided.extent().clone().into_located().bursts.into_iter();
    let excerpts = bursts.map(|b| frame.window(b.start as usize..(b.start + b.length) as usize));
    measure_frames(decided, excerpts)
}

/// `decided`, with the power of `frames`, which it fills.
pub(crate) fn measure_frames<'a>(
    decided: DecidedSegment,
    frames: impl Iterator<Item = FrameView<'a>>,
) -> DecidedSegment {
    let Some(hypothesis) = decided.hypothesis().filter(|_| decided.is_signal()) else {
        return decided;
    };
    // An SNR per symbol is higher than that of the samples by their number in a symbol.
    let symbol_rate = hypothesis.parameters.symbol_rate.unwrap_or(1.0);
    let mut measurement = Measurement::from_frames(frames, hypothesis.snr_db, symbol_rate);
    if hypothesis.evidence.pilots.is_some() {
        // Without a decision on the pilots, the fit had the wrong model.
        (measurement.snr_db, measurement.count) = (None, None);
    }
    decided.with_measurement(measurement)
}

/// Symbols that have one decision throughout their `sample_count` are a frame, and not a burst.
pub(crate) fn unlist_whole_extent(
    decided: Vec<DecidedSegment>,
    sample_count: u64,
) -> Vec<DecidedSegment> {
    let unlist = |extent: Extent| match extent.length == sample_count {
        true => Extent::from_length(sample_count),
        false => extent,
    };
    decided.into_iter().map(|each| each.map_extent(unlist)).collect()
}

/// One decision for each burst of `frame`, in time order.
fn examine_pilot_bursts(
    context: &Context<'_>,
    pilots: &PilotReceiver,
    frame: FrameView<'_>,
) -> Result<Vec<DecidedSegment>, Error> {
    let ranges = pilots.split_bursts(frame, context.priors.samples_per_symbol)?;
    let examine = |range: &std::ops::Range<usize>| {
        let excerpt = frame.window(range.clone());
        let decided = context.receiver.examine_frames(&[excerpt], &context.priors)?;
        let rate = decided.hypothesis().and_then(|hypothesis| hypothesis.parameters.symbol_rate);
        let locate = |extent: Extent| match ranges.len() {
            // A frame of symbols is answered whole.
            1 if rate == Some(1.0) => Extent::from_frames(&[excerpt]),
            1 => extent,
            _ => extent.into_located(),
        };
        Ok(measure_symbols(decided, excerpt).map_extent(locate).shift_indices(range.start as u64))
    };
    match &ranges[..] {
        [only] => Ok(vec![examine(only)?]),
        many => many.par_iter().map(examine).collect(),
    }
}
