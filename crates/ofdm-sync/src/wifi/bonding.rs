//! Where a packet of 40, 80 or 160 MHz lies, given one of its 20 MHz channels. Every channel has
//! the same SIG fields, and these do not state its position.

use mimo_core::FrameView;
use mimo_dsp::fft;
use mimo_dsp::vector::add_power;

use super::tuning::{HALF_OCCUPANCY, Tuning};

/// The power that is assumed for a channel outside the capture, relative to the known one: −15 dB.
/// A channel of the packet is stronger despite fading, and the spectral mask is 20 dB down.
const UNSEEN_RELATIVE_POWER: f32 = 0.03;

/// The indices that the channel of `tuning` may have among the packet's `channel_count`, given the
/// spectrum of `preamble`, which has the capture's rate. Several remain where the capture is narrow.
pub(super) fn list_channel_indices(
    preamble: FrameView<'_>,
    tuning: Tuning,
    channel_count: usize,
) -> Vec<usize> {
    let size = fft::next_fast_length(preamble.samples());
    let mut spectrum = vec![0.0; size];
    for row in preamble.rows() {
        add_power(&fft::transform_padded(row.iter().copied(), size), &mut spectrum);
    }
    let measure_power = |offset: isize| -> f32 {
        let centre = tuning.shift(offset as f64).carrier;
        let [low, high] = [-HALF_OCCUPANCY, HALF_OCCUPANCY]
            .map(|edge| ((centre + edge * tuning.width) * size as f64) as isize);
        (low..=high).map(|bin| spectrum[fft::wrap_bin_index(bin, size)]).sum()
    };
    let own_power = measure_power(0);
    // A channel counts up to the known one's power, so that a strong neighbour cannot attract.
    let count = channel_count as isize;
    let log_powers: Vec<f32> = (1 - count..count)
        .map(|offset| match offset == 0 || tuning.is_captured(offset as f64) {
            true => (measure_power(offset) / own_power).min(1.0).ln(),
            false => UNSEEN_RELATIVE_POWER.ln(),
        })
        .collect();
    let scores: Vec<f32> =
        log_powers.windows(channel_count).rev().map(|w| w.iter().sum()).collect();
    let best_score = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    // The tolerance covers rounding only.
    (0..channel_count).filter(|&index| scores[index] >= best_score - 1e-3).collect()
}
