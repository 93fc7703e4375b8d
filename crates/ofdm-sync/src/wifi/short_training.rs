//! Packet detection by the autocorrelation of the L-STF (Schmidl and Cox, 1997), at any sample rate
//! and carrier offset.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, FrameView};
use mimo_dsp::fft;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::vector::{add_power, dot};

use super::kernels::{BlockSums, add_block_sums};

/// The L-STF's period, in samples at 20 MS/s.
pub(super) const PERIOD: usize = 16;
/// The periods that one correlation covers. The L-STF has ten, and gain control may distort some.
const WINDOW_PERIOD_COUNT: usize = 7;
/// The smallest correlation coefficient at the period: an SNR of −1 dB. White noise exceeds it with
/// a probability of exp(−112 · 0.45²) = 10⁻¹⁰ per window.
const MIN_COHERENCE: f32 = 0.45;
/// Its smallest excess over the coefficient at half the period, which is 0 for the L-STF and equal
/// to it for a tone.
const MIN_CONTRAST: f32 = 0.25;
/// The periods from a detected window to the starts at which the L-LTF is sought.
const LONG_TRAINING_OFFSETS: [usize; 4] = [9, 11, 7, 13];
/// The L-LTF has the SNR of the L-STF. This fraction of its coefficient allows for misalignment.
const MIN_LONG_COHERENCE_RATIO: f32 = 0.7;
/// Further antennas add little to the detection, and cost time on signals of other kinds.
const MAX_ANTENNAS: usize = 4;
/// The L-STF has six tones on each side of the carrier, at multiples of the inverse period.
const TONE_COUNT_PER_SIDE: i32 = 6;

/// A window of samples that is periodic as an L-STF is.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShortTraining {
    /// The window's first sample, within a few periods of the packet's.
    pub start: usize,
    /// The correlation coefficient at the period, less that at half the period.
    pub contrast: f32,
    /// The carrier in cycles per sample, modulo the inverse of the period.
    pub frequency: f64,
}

/// The windows of `frame` that repeat after `period` samples, in order of time.
pub(super) fn detect_short_training(frame: FrameView<'_>, period: usize) -> Vec<ShortTraining> {
    let mut sums = vec![BlockSums::default(); (frame.samples() / period).saturating_sub(1)];
    frame.rows().take(MAX_ANTENNAS).for_each(|row| add_block_sums(row, period, &mut sums));
    // Each block has the same weight, so that a gain step or an impulse cannot dominate a window.
    for block in &mut sums {
        let weight = 2.0 / WINDOW_PERIOD_COUNT as f32 / block.energy.max(f32::MIN_POSITIVE);
        (block.full_lag, block.half_lag) = (block.full_lag * weight, block.half_lag * weight);
    }
    let mut peaks: Vec<ShortTraining> = Vec::new();
    for (index, window) in sums.array_windows::<WINDOW_PERIOD_COUNT>().enumerate() {
        let full_lag: C32 = window.iter().map(|block| block.full_lag).sum();
        if full_lag.norm_sqr() < MIN_COHERENCE * MIN_COHERENCE {
            continue;
        }
        let half_lag: C32 = window.iter().map(|block| block.half_lag).sum();
        let (start, coherence) = (index * period, full_lag.norm_sqr().sqrt());
        let contrast = coherence - half_lag.norm_sqr().sqrt();
        let is_near = |peak: &ShortTraining| start <= peak.start + WINDOW_PERIOD_COUNT * period;
        let is_maximum = peaks.last().is_none_or(|peak| !is_near(peak) || contrast > peak.contrast);
        if contrast >= MIN_CONTRAST && is_maximum && is_wideband(frame, start, period, coherence) {
            peaks.pop_if(|peak| is_near(peak));
            let frequency = f64::from(full_lag.arg()) / TAU / period as f64;
            peaks.push(ShortTraining { start, contrast, frequency });
        }
    }
    peaks
}

/// Whether the correlation at an eighth of the period is below `coherence`, the one at a later lag.
/// In a narrowband signal, whose windows often correlate by chance, it is above.
fn is_wideband(frame: FrameView<'_>, start: usize, period: usize, coherence: f32) -> bool {
    let window = frame.window(start..start + (WINDOW_PERIOD_COUNT + 1) * period);
    measure_coherence(window, period.div_ceil(8)) < coherence
}

/// The magnitude of the correlation coefficient at `lag`; NaN if `window` is no longer than that.
fn measure_coherence(window: FrameView<'_>, lag: usize) -> f32 {
    let (mut correlation, mut energy) = (C64::ZERO, 0.0);
    for row in window.rows().take(MAX_ANTENNAS) {
        let count = row.len().saturating_sub(lag);
        let (early, late) = (&row[..count], &row[row.len() - count..]);
        correlation += dot(early, late);
        energy += (dot(early, early).re + dot(late, late).re) / 2.0;
    }
    (correlation.norm() / energy) as f32
}

impl ShortTraining {
    /// Whether samples follow that repeat after four periods and not after one, as the L-LTF does.
    /// This rejects the periodic preambles of other systems before any resampling.
    pub fn precedes_long_training(&self, frame: FrameView<'_>, period: f64) -> bool {
        let to_samples = |periods: usize| (periods as f64 * period).round() as usize;
        LONG_TRAINING_OFFSETS.into_iter().any(|offset| {
            let first = self.start + to_samples(offset);
            let window = frame.window(first..first + to_samples(8));
            let coherence = measure_coherence(window, to_samples(4));
            coherence > MIN_COHERENCE.max(MIN_LONG_COHERENCE_RATIO * self.contrast)
                && coherence - measure_coherence(window, to_samples(1)) > MIN_CONTRAST
                && is_wideband(frame, first, to_samples(1), coherence)
        })
    }

    /// The carriers that are consistent with `frequency`, in cycles per sample, ordered by how well
    /// the L-STF's twelve tones and central null match the spectrum. `period` may be fractional.
    pub fn rank_carriers(&self, frame: FrameView<'_>, period: f64) -> Vec<f64> {
        let lag = period.round() as usize;
        let window = frame.window(self.start + lag..self.start + WINDOW_PERIOD_COUNT * lag);
        let size = fft::next_fast_length(4 * window.samples());
        let mut powers = vec![0.0; size];
        for row in window.rows().take(MAX_ANTENNAS) {
            add_power(&fft::transform_padded(row.iter().copied(), size), &mut powers);
        }
        let score_carrier = |carrier: f64| -> f32 {
            let amplitude = |tone: i32| {
                let bin = (carrier + f64::from(tone) / period) * size as f64;
                powers[fft::wrap_bin_index(bin.round() as isize, size)].sqrt()
            };
            let sides = (1..=TONE_COUNT_PER_SIDE).map(|tone| amplitude(tone) + amplitude(-tone));
            sides.sum::<f32>() - amplitude(0)
        };
        let mut ranked: Vec<(f32, f64)> = (0..lag)
            .map(|alias| wrap_cycles(self.frequency + alias as f64 / lag as f64))
            .map(|carrier| (score_carrier(carrier), carrier))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, carrier)| carrier).collect()
    }
}
