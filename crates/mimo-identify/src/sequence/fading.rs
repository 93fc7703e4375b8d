//! Hides modelled fading from the search for changes, which would take it for one in every frame.

use mimo_core::{C32, Frame};

use super::slicer::SlicerSet;
use crate::hypothesis::{Hypothesis, StreamEstimate};

/// The hard decisions on each stream of a `hypothesis` that has followed fading, as a frame of
/// `length` symbols and as streams. `None` if it has not.
pub(super) fn decide_faded_streams(
    hypothesis: &Hypothesis,
    length: usize,
    slicers: &SlicerSet,
) -> Option<(Frame, Vec<StreamEstimate>)> {
    hypothesis.impairments.doppler_spread?;
    let decide = |stream: &StreamEstimate| {
        let slicer = &slicers.variants(slicers.find_candidate(stream.modulation.as_ref()?)?)[0];
        // An equaliser has no output at either end, so the nearest symbols are repeated there.
        let margin = length.checked_sub(stream.symbols.len())? / 2;
        let tail_start = (2 * stream.symbols.len() + margin).checked_sub(length)?;
        let padded =
            [stream.symbols.get(..margin)?, &stream.symbols, &stream.symbols[tail_start..]];
        let symbols = padded.into_iter().flatten().map(|&z| slicer.points[slicer.find_nearest(z)]);
        Some(StreamEstimate { symbols: symbols.collect(), modulation: None, ..*stream })
    };
    let streams: Vec<_> = hypothesis.streams.iter().map(decide).collect::<Option<_>>()?;
    let samples: Vec<C32> = streams.iter().flat_map(|stream| &stream.symbols).copied().collect();
    Some((Frame::new(samples, streams.len()).ok()?, streams))
}
