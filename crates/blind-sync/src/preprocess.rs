//! Removes front-end impairments: DC removal, normalisation, impulse blanking and I/Q
//! compensation.

use std::ops::Range;

use mimo_core::{C32, C64, Frame, FrameView, to_c32};
use mimo_dsp::iq_imbalance::IqCompensator;
use mimo_dsp::{dc, vector};

use crate::band::Band;

/// What [`preprocess`] measured.
pub(crate) struct FrontEnd {
    /// Each antenna's DC offset, in the capture's units.
    pub(crate) dc_offsets: Vec<C64>,
    /// The amplitude, in the capture's units, that is now 1.
    pub(crate) amplitude_scale: f64,
    /// Whether the samples are real: I or Q is zero throughout, or both are equal.
    pub(crate) is_real: bool,
}

/// Impulses are compared with the median power of five blocks of this many samples.
const BLOCK_LENGTH: usize = 32;
/// Gaussian noise exceeds this multiple of its mean power once in ten million samples.
const IMPULSE_POWER_RATIO: f32 = 16.0;
/// A block is searched for impulses only if it has this multiple of the median energy.
const MIN_BLOCK_ENERGY_RATIO: f32 = 1.3;
/// Single-precision sums of powers in this range neither overflow nor underflow.
const SAFE_POWERS: Range<f64> = 1e-20..1e20;
/// This many samples are scaled and then measured at a time, while they are in the cache.
const CHUNK_LENGTH: usize = 64 * BLOCK_LENGTH;

/// `samples` without the DC offsets, the impulses and the I/Q image, and scaled to about 1, so that
/// no later power leaves the range of an `f32`.
pub(crate) fn preprocess(samples: FrameView<'_>) -> (Frame, FrontEnd) {
    let estimates: Vec<_> = samples.rows().map(dc::estimate_offset).collect();
    let power: f64 = estimates.iter().map(|estimate| estimate.power).sum();
    if !SAFE_POWERS.contains(&power)
        && let Some((scaled, peak)) = normalise_peak(samples)
    {
        let (frame, mut front_end) = preprocess(scaled.view());
        front_end.dc_offsets.iter_mut().for_each(|offset| *offset *= peak);
        front_end.amplitude_scale *= peak;
        return (frame, front_end);
    }
    let amplitude_scale = power.max(SAFE_POWERS.start).sqrt();
    let mut values = Vec::with_capacity(samples.antennas() * samples.samples());
    let mut block_sums = vec![(C32::ZERO, 0.0); samples.samples().div_ceil(BLOCK_LENGTH)];
    for (row, estimate) in samples.rows().zip(&estimates) {
        let (offset, gain) = (to_c32(estimate.offset), amplitude_scale.recip() as f32);
        let sum_chunks = block_sums.chunks_mut(CHUNK_LENGTH / BLOCK_LENGTH);
        for (chunk, sums) in row.chunks(CHUNK_LENGTH).zip(sum_chunks) {
            values.extend(chunk.iter().map(|z| (z - offset) * gain));
            vector::sum_blocks(&values[values.len() - chunk.len()..], BLOCK_LENGTH, sums);
        }
        let start = values.len() - row.len();
        let row = &mut values[start..];
        blank_impulses(row, &block_sums.iter().map(|&(_, energy)| energy).collect::<Vec<_>>());
        if let Some(compensator) = IqCompensator::estimate(row) {
            tracing::debug!(?compensator, "removing an I/Q image");
            compensator.apply(row);
        }
    }
    let dc_offsets = estimates.iter().map(|estimate| estimate.offset).collect();
    let is_real = Band::from_samples(samples) == Band::REAL;
    let frame = Frame::new(values, samples.antennas()).unwrap_or_default();
    (frame, FrontEnd { dc_offsets, amplitude_scale, is_real })
}

/// `samples` over their largest component, and that divisor; `None` if it is 0 or already about 1.
fn normalise_peak(samples: FrameView<'_>) -> Option<(Frame, f64)> {
    let peaks = samples.rows().flat_map(|row| vector::sum_and_peaks(row).1);
    let peak = peaks.fold(0.0, f32::max);
    (peak > 0.0 && peak != 1.0 && peak.is_finite()).then(|| {
        let mut scaled = samples.to_frame();
        scaled.as_mut_slice().iter_mut().for_each(|z| *z /= peak);
        (scaled, peak.into())
    })
}

/// `energies` are those of the blocks of `samples`.
fn blank_impulses(samples: &mut [C32], energies: &[f32]) {
    let Some(last_start) = energies.len().checked_sub(5) else { return };
    for (i, block) in samples.chunks_mut(BLOCK_LENGTH).enumerate() {
        let Some(&[a, b, c, d, e]) = energies[i.saturating_sub(2).min(last_start)..].first_chunk()
        else {
            return;
        };
        // A median preserves the edge of a burst, which a mean would classify as an impulse.
        let (low, high) = (a.min(b).max(d.min(e)), a.max(b).min(d.max(e)));
        let median = c.max(low.min(high)).min(low.max(high));
        if energies[i] > MIN_BLOCK_ENERGY_RATIO * median {
            let limit = IMPULSE_POWER_RATIO * median / BLOCK_LENGTH as f32;
            block.iter_mut().filter(|z| z.norm_sqr() > limit).for_each(|z| *z = C32::ZERO);
        }
    }
}
