//! Whether a frame holds anything but its OFDM signals.
//!
//! The frame is divided into classes of time, by the signals that are on. In each, the frequencies
//! that those leave are tested against the noise floor and the signals' side lobes.

mod spectrogram;
mod statistics;

use std::ops::Range;

use mimo_core::{FrameView, from_db};
use mimo_dsp::stats::quantile;

use self::spectrogram::Spectrogram;
use self::statistics::{Floor, has_line};
use crate::transmission::Transmission;

/// The cells across the sampled band.
const CELL_COUNT: usize = 64;
/// The bounds of the FFT size. Between them it covers two symbols, so that the side lobes that each
/// symbol's edges cause are stationary.
const FFT_SIZE_RANGE: (usize, usize) = (128, 4096);
/// The subcarriers beside a signal's band that count as its own.
const GUARD_SUBCARRIERS: f64 = 5.0;
/// Fewer bins than the main lobe of a tone cannot show a signal.
const MIN_FREE_BINS: usize = 4;
/// The most classes of time. A frame with more is too crowded for the test to save time.
const MAX_CLASSES: usize = 16;
/// The signals, and the samples of each, from which the noise is estimated.
const MAX_NOISE_SIGNALS: usize = 16;
const MAX_NOISE_SAMPLES: usize = 1 << 13;

/// A set of cells, with one bit for each from the lowest frequency.
type CellSet = u64;

/// Whether `frame` is stationary noise outside the times and bands of `transmissions`, but for
/// their side lobes. A caller can then skip every other search. An inconclusive test gives false.
pub fn explains_frame(frame: FrameView<'_>, transmissions: &[Transmission]) -> bool {
    let symbol_lengths = transmissions.iter().map(|signal| signal.numerology.fft_size);
    let Some(symbol_length) = symbol_lengths.reduce(f64::min) else { return false };
    let fft_size = ((2.0 * symbol_length) as usize)
        .clamp(FFT_SIZE_RANGE.0, FFT_SIZE_RANGE.1)
        .next_power_of_two();
    let Some(classes) = list_classes(frame.samples(), transmissions) else { return false };
    let noise_density = estimate_noise_density(frame, transmissions);
    // A cell at a band's edge is partly free, and may hold a narrow signal.
    let mut is_shared = vec![false; fft_size];
    let mut bands: Vec<_> =
        transmissions.iter().map(|signal| locate_band(signal, fft_size)).collect();
    bands.dedup();
    bands
        .into_iter()
        .flatten()
        .for_each(|bin| is_shared[bin.rem_euclid(fft_size as i32) as usize] = true);
    classes.iter().all(|(occupied, spans)| {
        let floor = Floor { occupied: *occupied, noise_density, symbol_length };
        let free_bins = (0..fft_size)
            .filter(|&bin| !(is_shared[bin] && floor.is_occupied(bin * CELL_COUNT / fft_size)));
        if free_bins.clone().count() < MIN_FREE_BINS && *occupied == CellSet::MAX {
            return true;
        }
        let spectrogram = Spectrogram::new(frame, spans, fft_size);
        spectrogram.block_count() == 0
            || !has_line(&spectrogram, free_bins) && floor.explains_spectrogram(&spectrogram)
    })
}

/// Each set of cells that the signals occupy at some time, with the samples in which they do.
fn list_classes(
    sample_count: usize,
    transmissions: &[Transmission],
) -> Option<Vec<(CellSet, Vec<Range<usize>>)>> {
    // Each event is a sample, whether a signal starts there, and its cells.
    let mut events = vec![(sample_count, true, 0)];
    for signal in transmissions {
        // A power ramp or an error in the timing extends a span by up to half a symbol.
        let margin = (signal.numerology.fft_size / 2.0) as usize;
        let cells = locate_band(signal, CELL_COUNT)
            .fold(0, |cells, cell| cells | 1 << cell.rem_euclid(CELL_COUNT as i32));
        for span in signal.spans.iter().filter(|span| !span.is_empty()) {
            events.push((span.start.saturating_sub(margin), true, cells));
            events.push((span.end.saturating_add(margin), false, cells));
        }
    }
    events.sort_by_key(|event| event.0);
    let mut classes: Vec<(CellSet, Vec<Range<usize>>)> = Vec::new();
    let (mut active, mut start) = (Vec::new(), 0);
    for (sample, is_start, cells) in events.into_iter().take_while(|event| event.0 <= sample_count)
    {
        let occupied = active.iter().fold(0, |all, cells| all | cells);
        match classes.iter_mut().find(|class| class.0 == occupied) {
            Some((_, spans)) => spans.push(start..sample),
            None => classes.push((occupied, std::iter::once(start..sample).collect())),
        }
        start = sample;
        if is_start {
            active.push(cells);
        } else {
            active.swap_remove(active.iter().position(|&other| other == cells)?);
        }
    }
    (classes.len() <= MAX_CLASSES).then_some(classes)
}

/// The bins, of `bin_count` from the lowest frequency, that the band of `signal` touches. They wrap
/// around the sampled band.
fn locate_band(signal: &Transmission, bin_count: usize) -> Range<i32> {
    let half_width = signal.bandwidth / 2.0 + GUARD_SUBCARRIERS / signal.numerology.fft_size;
    let [first, last] = [-half_width, half_width].map(|offset| {
        ((signal.carrier + offset + 0.5).clamp(-1.0, 2.0) * bin_count as f64).floor() as i32
    });
    first..last + 1
}

/// The median of the noise densities that the signals' powers and SNRs imply, on one antenna. White
/// noise of variance 1 has 1.
fn estimate_noise_density(frame: FrameView<'_>, transmissions: &[Transmission]) -> f64 {
    let estimate = |signal: &Transmission| {
        let span = signal.spans.first()?;
        let first = span.start + span.len().saturating_sub(MAX_NOISE_SAMPLES) / 2;
        let power = frame.window(first..span.end.min(first + MAX_NOISE_SAMPLES)).mean_power();
        Some(power / (1.0 + signal.bandwidth * from_db(signal.snr_db?)))
    };
    let signals = transmissions.iter().step_by(transmissions.len().div_ceil(MAX_NOISE_SIGNALS));
    quantile(&signals.filter_map(estimate).collect::<Vec<_>>(), 0.5)
}
