//! How the results of successive searches of one window combine.

use blind_sync::Band;
use mimo_core::FrameView;
use mimo_dsp::phase::wrap_cycles;

use crate::extent::{Burst, Extent};
use crate::hypothesis::{Hypothesis, Waveform};

/// Signals with this fraction of a window's energy leave too little to search for structure.
const MIN_EXPLAINED_ENERGY: f64 = 0.7;
/// So does a signal, however short, with this multiple (10 dB) of the power that they leave.
const MIN_POWER_TO_RESIDUAL_RATIO: f64 = 10.0;

/// Whether the `found` signals leave no peak in `frame`, and only a floor that is weak beside them.
pub(crate) fn is_window_explained(found: &[Hypothesis], frame: FrameView<'_>) -> bool {
    let mut regions = found.iter().flat_map(|hypothesis| &hypothesis.spent_regions);
    if !regions.any(|(span, band)| *band == Band::COMPLEX && *span == (0..frame.samples() as u64)) {
        return false;
    }
    let measure_energy = |h: &Hypothesis| Some(h.power? * h.extent.as_ref()?.length as f64);
    let explained = found.iter().filter_map(measure_energy).sum::<f64>() / frame.samples() as f64;
    let (total, peak) =
        (frame.mean_power(), found.iter().filter_map(|h| h.power).fold(0.0, f64::max));
    explained > MIN_EXPLAINED_ENERGY * total
        || peak > MIN_POWER_TO_RESIDUAL_RATIO * (total - explained)
}

/// Whether `part` lies within the OFDM signal `whole`, as a pilot tone or a preamble does.
pub(crate) fn is_part_of_ofdm(part: &Hypothesis, whole: &Hypothesis) -> bool {
    let list_bursts =
        |h: &Hypothesis| h.extent.clone().map(Extent::into_located).unwrap_or_default().bursts;
    let overlaps =
        |a: &Burst, b: &Burst| a.start < b.start + b.length && b.start < a.start + a.length;
    let offsets = part.parameters.carrier_offset.zip(whole.parameters.carrier_offset);
    let half_width = whole.parameters.bandwidth.unwrap_or(0.0) / 2.0;
    // Repeated packets can imitate a cyclic prefix, so only a standard's signals outrank symbols.
    let has_standard = whole.ofdm.as_ref().is_some_and(|ofdm| ofdm.standard.is_some());
    if whole.waveform != Some(Waveform::Ofdm)
        || !(has_standard || part.streams.is_empty())
        || part.waveform == whole.waveform
        || !offsets.is_some_and(|(a, b)| wrap_cycles(a - b).abs() <= half_width)
    {
        return false;
    }
    let bursts = list_bursts(whole);
    list_bursts(part).iter().any(|a| bursts.iter().any(|b| overlaps(a, b)))
}

#[cfg(test)]
mod tests {
    use mimo_core::{C32, Frame};

    use super::*;
    use crate::hypothesis::{GoodnessOfFit, Score};

    #[test]
    fn a_short_burst_explains_its_window_only_above_a_weak_floor() {
        let is_explained = |power: f64| {
            let amplitude = |n: usize| if n < 10 { (1.0 + power as f32).sqrt() } else { 1.0 };
            let frame = Frame::from_fn(1, 1000, |_, n| C32::from(amplitude(n)));
            let burst = Hypothesis {
                power: Some(power),
                extent: Some(Extent::from_length(10)),
                spent_regions: vec![(0..1000, Band::COMPLEX)],
                ..Hypothesis::new(Some(Waveform::Fsk), Score::CONFIRMED, GoodnessOfFit::Accepted)
            };
            is_window_explained(&[burst], frame.view())
        };
        assert_eq!([5.0, 20.0].map(is_explained), [false, true]);
    }
}
