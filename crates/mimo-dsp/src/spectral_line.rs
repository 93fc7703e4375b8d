//! Detection and frequency estimation of spectral lines. Frequencies are in cycles per sample.

use std::ops::Range;

use mimo_core::C32;

use crate::curve::Curve;
use crate::fft::{self, wrap_bin_index};
use crate::kernels::vector::{add_power, find_maximum, mean_power};
use crate::kernels::viterbi::{MAX_STEP_BINS, extend_paths};
use crate::peak::interpolate_parabolic_peak;
use crate::phase::unwrap_cycles;
use crate::stats::{max_by_score, quantile};

/// A peak of a periodogram.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SpectralPeak {
    /// The interpolated frequency.
    pub frequency: f64,
    /// The power of the peak's bin.
    pub power: f64,
    /// That power over the median of the reference bins on the higher side.
    pub prominence: f64,
}

/// A line whose frequency may drift.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LineTrack {
    /// The integral of its frequency, in cycles, against the sample index.
    pub phase: Curve,
    /// Its fraction of the total power.
    pub power_fraction: f64,
    /// The log-likelihood ratio against noise alone, in nats, less a penalty for the search.
    pub evidence: f64,
    /// Whether it was tracked through short windows, as a drifting or an intermittent line is.
    pub is_time_varying: bool,
}

/// The penalties, in nats, of a step of one bin and of a jump of any size between windows.
const BIN_STEP_PENALTY: f32 = 0.5;
const JUMP_PENALTY: f32 = 12.0;
/// An upper bound, in nats, on what the best path through noise gains in each window.
const NOISE_GAIN_PER_WINDOW: f64 = 1.5;
/// The window lengths, in samples, that are tried for a drifting line.
const DRIFT_WINDOW_LENGTHS: [usize; 3] = [1024, 256, 64];
/// Where the shortest of those gives the best track, and that has this evidence in nats, the line
/// sweeps fast, and this window is tried too.
const MIN_SWEEP_EVIDENCE: f64 = 20.0;
const SWEEP_WINDOW_LENGTH: usize = 24;

/// The frequency of a peak at `bin` of a transform of `size` bins, by parabolic interpolation of
/// the magnitudes. `magnitude` receives bin indices from 0 to `size` − 1. The result is not wrapped.
#[inline]
pub fn interpolate_frequency(bin: isize, size: usize, magnitude: impl Fn(usize) -> f64) -> f64 {
    let magnitudes = [-1, 0, 1].map(|step| magnitude(wrap_bin_index(bin + step, size)));
    (bin as f64 + interpolate_parabolic_peak(magnitudes)) / size as f64
}

/// The strongest bin of the periodogram `powers` within `half_width` of `centre`, with a
/// greatest-of ordered-statistic CFAR reference, so that a band edge is not taken for a line.
pub fn find_strongest_line(powers: &[f32], centre: f64, half_width: f64) -> SpectralPeak {
    let size = powers.len() as f64;
    let at_index = |index: usize| powers.get(index).map_or(0.0, |&power| f64::from(power));
    let power = |bin: isize| at_index(wrap_bin_index(bin, powers.len()));
    let [first, last] = [centre - half_width, centre + half_width].map(|f| (f * size).round());
    let peak = find_circular_maximum(powers, first as isize..last as isize + 1);
    let reference_bins = ((size / 32.0) as isize).clamp(4, 256);
    let median = |sign: isize| {
        quantile(&(1..=reference_bins).map(|i| power(peak + sign * i)).collect::<Vec<_>>(), 0.5)
    };
    SpectralPeak {
        frequency: interpolate_frequency(peak, powers.len(), |index| at_index(index).sqrt()),
        power: power(peak),
        prominence: power(peak) / median(-1).max(median(1)).max(f64::MIN_POSITIVE),
    }
}

/// The first of `bins`, which may be negative, with the highest of the periodic `powers`; 0 for none.
pub(crate) fn find_circular_maximum(powers: &[f32], bins: Range<isize>) -> isize {
    let (start, count) = (wrap_bin_index(bins.start, powers.len()), bins.len().min(powers.len()));
    let head = &powers[start..(start + count).min(powers.len())];
    let [before, after] = [head, &powers[..count - head.len()]].map(find_maximum);
    let offset = if after.1 > before.1 { head.len() + after.0 } else { before.0 };
    if count == 0 { 0 } else { bins.start + offset as isize }
}

/// The most significant line, over several window lengths: a stable line shows best in one long
/// transform, and a drifting one in many short ones. `None` for no power or under two samples.
///
/// `noise_density_factor` is the noise density near the line over the mean density: 1 if white.
pub fn track_line(samples: &[C32], noise_density_factor: f64) -> Option<LineTrack> {
    let power = mean_power(samples);
    let short = DRIFT_WINDOW_LENGTHS.into_iter().filter(|window| 2 * window <= samples.len());
    let windows = [samples.len()].into_iter().chain(short).filter(|&n| power > 0.0 && n > 1);
    let track_with = |n| (n, track_line_viterbi(samples, noise_density_factor * power, n));
    let (window, mut track) = max_by_score(windows.map(track_with), |(_, track)| track.evidence)?;
    if Some(&window) == DRIFT_WINDOW_LENGTHS.last() && track.evidence > MIN_SWEEP_EVIDENCE {
        track = max_by_score([track, track_with(SWEEP_WINDOW_LENGTH).1], |track| track.evidence)?;
    }
    Some(LineTrack { power_fraction: noise_density_factor * track.power_fraction, ..track })
}

/// Viterbi frequency tracking through the periodograms of half-overlapping windows.
fn track_line_viterbi(samples: &[C32], noise_power: f64, window: usize) -> LineTrack {
    let (size, hop) = (fft::next_fast_length(2 * window), window / 2);
    let count = (samples.len() - window) / hop + 1;
    // Overlapping windows count each sample twice.
    let scale = (noise_power * window as f64 * count.min(2) as f64).sqrt().recip() as f32;
    let (mut gains, mut spectrum) = (vec![0.0; count * size], Vec::with_capacity(size));
    let mut scores = Vec::with_capacity(count * size);
    let (mut wrapped, mut peaks) = (Vec::new(), Vec::<(usize, f32)>::with_capacity(count));
    for (i, gains) in gains.chunks_mut(size).enumerate() {
        spectrum.clear();
        spectrum.extend(samples[i * hop..][..window].iter().map(|z| z * scale));
        spectrum.resize(size, C32::ZERO);
        fft::forward(&mut spectrum, size);
        add_power(&spectrum, gains);
        scores.extend_from_slice(gains);
        let (earlier, current) = scores.split_at_mut(i * size);
        if let Some(&(_, highest)) = peaks.last() {
            let previous = &earlier[(i - 1) * size..];
            wrapped.clear();
            for part in [&previous[size - MAX_STEP_BINS..], previous, &previous[..MAX_STEP_BINS]] {
                wrapped.extend_from_slice(part);
            }
            extend_paths(&wrapped, current, BIN_STEP_PENALTY, highest - JUMP_PENALTY);
        }
        peaks.push(find_maximum(current));
    }
    let row = |i: usize| &scores[i * size..][..size];
    let mut path = vec![peaks[count - 1].0; count];
    for i in (0..count - 1).rev() {
        let steps = (-(MAX_STEP_BINS as isize)..=MAX_STEP_BINS as isize).map(|step| {
            let bin = wrap_bin_index(path[i + 1] as isize + step, size);
            (bin, BIN_STEP_PENALTY * step.abs() as f32)
        });
        let transitions = steps.chain([(peaks[i].0, JUMP_PENALTY)]);
        let best = max_by_score(transitions, |&(bin, penalty)| (row(i)[bin] - penalty).into());
        path[i] = best.map_or(0, |(bin, _)| bin);
    }

    let mut frequency = 0.0;
    let frequencies = path.iter().enumerate().map(|(i, &bin)| {
        let magnitude = |index: usize| gains[i * size + index].sqrt().into();
        frequency = unwrap_cycles(frequency, interpolate_frequency(bin as isize, size, magnitude));
        frequency
    });
    let total = f64::from(row(count - 1)[path[count - 1]]);
    LineTrack {
        phase: Curve::from_blocks(hop, frequencies.collect())
            .rescale_time(hop as f64 / 2.0, 1.0)
            .integrate(),
        is_time_varying: count > 1,
        power_fraction: total / samples.len() as f64,
        evidence: total - NOISE_GAIN_PER_WINDOW * count as f64 - (size as f64).ln(),
    }
}
