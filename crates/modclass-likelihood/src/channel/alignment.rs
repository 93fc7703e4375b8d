//! Puts the symbols of unsynchronised receivers on one time base and oscillator.

use mimo_core::{Frame, FrameView, Matrix};
use mimo_dsp::receiver_offsets::{self, Sampling};

use crate::impairments::Impairments;
use crate::kernels::Rows;

/// An offset that needs alignment, of three symbols or of three quarters of a cycle in the frame,
/// leaves two receivers less squared coherence than this.
const MIN_COHERENCE: f64 = 0.1;

/// The aligned symbols that every receiver has, and the offsets. `None` if there are no offsets.
pub(super) fn align_receivers(frame: FrameView<'_>) -> Option<(Frame, Impairments)> {
    let (rows, scale) = Rows::normalised(frame);
    if are_synchronised(&rows.covariance()) {
        return None;
    }
    let mut scaled = frame.to_frame();
    scaled.as_mut_slice().iter_mut().for_each(|sample| *sample *= scale as f32);
    let (aligned, offsets) =
        receiver_offsets::align_receivers(scaled.view(), Sampling::SymbolRate)?;
    let earliest = offsets.delays.iter().copied().fold(0.0, f64::min);
    let latest = offsets.delays.iter().copied().fold(0.0, f64::max);
    let common = aligned.view().window(-earliest as usize..frame.samples() - latest as usize);
    Some((common.to_frame(), Impairments::from_receiver_offsets(&offsets)))
}

/// Whether a chain of coherent pairs links all receivers.
fn are_synchronised(covariance: &Matrix) -> bool {
    let is_coherent = |a: usize, b: usize| {
        covariance[(a, b)].norm_sqr() > MIN_COHERENCE * (covariance[(a, a)] * covariance[(b, b)]).re
    };
    let mut unlinked: Vec<usize> = (1..covariance.rows()).collect();
    let mut pending = vec![0];
    while let Some(linked) = pending.pop() {
        pending.extend(unlinked.extract_if(.., |other| is_coherent(linked, *other)));
    }
    unlinked.is_empty()
}
