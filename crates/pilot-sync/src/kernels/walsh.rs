//! The energy in each of Sylvester's sequences, by the fast Walsh–Hadamard transform.

use std::array::from_fn;

use bytemuck::cast_slice;
use mimo_core::simd::{LANES, Lanes, Simd, prefetch};
use mimo_core::{C32, FrameView, kernel};

use super::correlate::{Energies, PREFETCH_BYTES};

/// Whether `rows` are the first of Sylvester's matrix, of unit energy, and of a length that
/// [`energies`] takes.
pub(crate) fn is_sylvester(rows: FrameView<'_>) -> bool {
    let length = rows.samples();
    let amplitude = (length as f32).sqrt().recip();
    let entry = |r: usize, c: usize| amplitude * (1.0 - 2.0 * ((r & c).count_ones() % 2) as f32);
    let matches = |(r, row): (usize, &[C32])| {
        row.iter().enumerate().all(|(c, z)| (z - entry(r, c)).l1_norm() < 1e-6 * amplitude)
    };
    length.is_power_of_two() && (16..=512).contains(&length) && rows.rows().enumerate().all(matches)
}

kernel! {
    /// As [`correlate::energies`](super::correlate::energies), for the first `length` samples.
    pub(crate) fn energies(simd, length: usize, frames: &[FrameView<'_>], out: Energies<'_>) {
        match length {
            16 => transform_frames::<_, 2>(simd, frames, out),
            _ => long_energies(length, frames, out),
        }
    }

    /// Not inlined, so that short pilots avoid its large stack frame.
    #[inline(never)]
    fn long_energies(simd, length: usize, frames: &[FrameView<'_>], out: Energies<'_>) {
        match length {
            32 => transform_frames::<_, 4>(simd, frames, out),
            64 => transform_frames::<_, 8>(simd, frames, out),
            128 => transform_frames::<_, 16>(simd, frames, out),
            256 => transform_frames::<_, 32>(simd, frames, out),
            _ => transform_frames::<_, 64>(simd, frames, out),
        }
    }
}

#[inline(always)]
fn transform_frames<S: Simd, const V: usize>(simd: S, frames: &[FrameView<'_>], out: Energies<'_>) {
    for (i, (frame, total)) in frames.iter().zip(out.totals).enumerate() {
        *total = transform_frame::<S, V>(
            simd,
            *frame,
            &mut out.per_template[i * out.width..][..out.width],
        );
    }
}

/// For rows of `V` vectors, in which I and Q stay interleaved until they have been squared.
#[inline(always)]
fn transform_frame<S: Simd, const V: usize>(simd: S, frame: FrameView<'_>, out: &mut [f32]) -> f32 {
    let zero = Lanes::splat(simd, 0.0);
    let (mut squares, mut x) = ([zero; V], [zero; V]);
    for antenna in 0..frame.antennas() {
        let row = &cast_slice::<C32, f32>(frame.row(antenna)).as_chunks().0[..V];
        for i in 0..V {
            prefetch(simd, &row[i], PREFETCH_BYTES);
            x[i] = apply_lane_butterflies::<S, 8>(
                simd,
                apply_lane_butterflies::<S, 4>(
                    simd,
                    apply_lane_butterflies::<S, 2>(simd, Lanes::new(simd, row[i])),
                ),
            );
        }
        for stage in 0..V.ilog2() {
            for pair in 0..V / 2 {
                let i = pair + (pair >> stage << stage);
                let (a, b) = (x[i], x[i + (1 << stage)]);
                (x[i], x[i + (1 << stage)]) = (a + b, a - b);
            }
        }
        for i in 0..V {
            squares[i] = x[i].mul_add(x[i], squares[i]);
        }
    }
    let (mut total, blocks) = (zero, out.as_chunks_mut::<LANES>().0);
    for block in 0..V / 2 {
        let both = [squares[2 * block].to_array(), squares[2 * block + 1].to_array()];
        let both = both.as_flattened();
        let (re, im) = (from_fn(|k| both[2 * k]), from_fn(|k| both[2 * k + 1]));
        let energy = (Lanes::new(simd, re) + Lanes::new(simd, im)) * (2.0 / (V * LANES) as f32);
        total += energy;
        if let Some(out) = blocks.get_mut(block) {
            *out = energy.to_array();
        }
    }
    total.sum()
}

/// The butterflies between lanes that are `STEP` apart.
#[inline(always)]
fn apply_lane_butterflies<S: Simd, const STEP: usize>(simd: S, x: Lanes<S>) -> Lanes<S> {
    let values = x.to_array();
    let signs = Lanes::new(simd, from_fn(|lane| if lane & STEP == 0 { 1.0 } else { -1.0 }));
    x.mul_add(signs, Lanes::new(simd, from_fn(|lane| values[lane ^ STEP])))
}
