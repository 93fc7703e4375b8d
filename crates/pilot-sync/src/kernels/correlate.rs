//! Each antenna's samples against many templates at once, one template per lane.

use std::ops::Range;

use bytemuck::cast_slice;
use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd, prefetch};
use mimo_core::{C32, FrameView, kernel};

/// Antennas correlated together, which hides the latency of the multiply-adds.
const ANTENNAS_PER_GROUP: usize = 4;

/// Frames are usually contiguous, so memory this many bytes ahead is prefetched.
pub(super) const PREFETCH_BYTES: usize = 4096;

const ZEROS_THEN_ONES: [f32; 2 * LANES] = {
    let (mut mask, mut lane) = ([0.0; 2 * LANES], LANES);
    while lane < 2 * LANES {
        (mask[lane], lane) = (1.0, lane + 1);
    }
    mask
};

/// Conjugated templates in blocks of [`LANES`], each block sample after sample.
#[derive(Clone, Debug)]
pub(crate) struct Templates {
    blocks: Vec<ComplexBlock>,
    length: usize,
    padded_count: usize,
    is_real: bool,
}

/// Where a kernel writes what it measures of some frames.
pub(crate) struct Energies<'a> {
    /// Σ over antennas of |⟨y, template⟩|², in a row of `width` for each frame.
    pub per_template: &'a mut [f32],
    pub width: usize,
    /// ‖Y‖² of each frame.
    pub totals: &'a mut [f32],
}

impl Templates {
    pub(crate) fn new(rows: FrameView<'_>) -> Self {
        let length = rows.samples().max(1);
        let mut blocks = vec![ComplexBlock::default(); rows.antennas().div_ceil(LANES) * length];
        for (index, row) in rows.rows().enumerate() {
            for (block, z) in blocks[index / LANES * length..].iter_mut().zip(row) {
                (block.re[index % LANES], block.im[index % LANES]) = (z.re, -z.im);
            }
        }
        let padded_count = rows.antennas().next_multiple_of(LANES);
        Self { blocks, length, padded_count, is_real: rows.rows().flatten().all(|z| z.im == 0.0) }
    }

    /// The number of templates, rounded up to whole blocks.
    #[inline]
    pub(crate) fn padded_count(&self) -> usize {
        self.padded_count
    }

    /// Correlates the antennas from `first` on; beyond the frame's last antenna, that one repeats.
    #[inline(always)]
    fn correlate<S: Simd>(
        &self,
        simd: S,
        block: usize,
        frame: FrameView<'_>,
        first: usize,
    ) -> [ComplexLanes<S>; ANTENNAS_PER_GROUP] {
        let templates = &self.blocks[block * self.length..][..self.length];
        let last = frame.antennas() - 1;
        let [a, b, c, d] = [first, last.min(first + 1), last.min(first + 2), last.min(first + 3)];
        let [a, b, c, d] = [frame.row(a), frame.row(b), frame.row(c), frame.row(d)];
        if const { S::F32_LANES == LANES } {
            return self.dot(simd, templates, [a, b, c, d]);
        }
        // Narrower registers hold the sums of two antennas at a time.
        let ([a, b], [c, d]) =
            (self.dot(simd, templates, [a, b]), self.dot(simd, templates, [c, d]));
        [a, b, c, d]
    }

    #[inline(always)]
    fn dot<S: Simd, const N: usize>(
        &self,
        simd: S,
        templates: &[ComplexBlock],
        mut rows: [&[C32]; N],
    ) -> [ComplexLanes<S>; N] {
        let templates = &templates[..templates.len().min(rows[0].len())];
        for row in &mut rows {
            *row = &row[..templates.len()];
        }
        let mut sums = [ComplexLanes::splat(simd, C32::ZERO); N];
        if self.is_real {
            for (time, template) in templates.iter().enumerate() {
                let x = Lanes::new(simd, template.re);
                for (sum, row) in sums.iter_mut().zip(&rows) {
                    sum.re = x.mul_add(x.constant(row[time].re), sum.re);
                    sum.im = x.mul_add(x.constant(row[time].im), sum.im);
                }
            }
        } else {
            for (time, template) in templates.iter().enumerate() {
                for (sum, row) in sums.iter_mut().zip(&rows) {
                    *sum = template.lanes(simd).mul_add(ComplexLanes::splat(simd, row[time]), *sum);
                }
            }
        }
        sums
    }
}

kernel! {
    /// Measures the `window` of each frame.
    pub(crate) fn energies(simd, templates: &Templates, window: Range<usize>, frames: &[FrameView<'_>], out: Energies<'_>) {
        for (i, (frame, total)) in frames.iter().zip(out.totals).enumerate() {
            let frame = frame.window(window.clone());
            template_energies(simd, templates, frame, &mut out.per_template[i * out.width..][..out.width]);
            *total = energy(simd, frame);
        }
    }

    /// Writes ⟨y, template⟩, one padded row of templates for each antenna.
    pub(crate) fn correlations(simd, templates: &Templates, frame: FrameView<'_>, out: &mut [C32]) {
        let width = templates.padded_count();
        for (group, rows) in out.chunks_mut(ANTENNAS_PER_GROUP * width).enumerate() {
            for block in 0..width / LANES {
                let sums = templates.correlate(simd, block, frame, group * ANTENNAS_PER_GROUP);
                for (sum, row) in sums.iter().zip(rows.chunks_exact_mut(width)) {
                    sum.store(&mut row[block * LANES..]);
                }
            }
        }
    }
}

#[inline(always)]
fn template_energies<S: Simd>(
    simd: S,
    templates: &Templates,
    frame: FrameView<'_>,
    out: &mut [f32],
) {
    for (block, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let mut energy = Lanes::splat(simd, 0.0);
        let mut first = 0;
        while first < frame.antennas() {
            let [a, b, c, d] = templates.correlate(simd, block, frame, first);
            let remaining = frame.antennas() - first;
            let weights = [1, 2, 3].map(
                #[inline(always)]
                |i| f32::from(u8::from(i < remaining)),
            );
            energy += (a.norm_sqr() + b.norm_sqr() * weights[0])
                + (c.norm_sqr() * weights[1] + d.norm_sqr() * weights[2]);
            first += ANTENNAS_PER_GROUP;
        }
        energy.store(out);
    }
}

/// ‖Y‖².
#[inline(always)]
fn energy<S: Simd>(simd: S, frame: FrameView<'_>) -> f32 {
    let mut total = Lanes::splat(simd, 0.0);
    for antenna in 0..frame.antennas() {
        let row = cast_slice::<C32, f32>(frame.row(antenna));
        let (whole, tail) = row.as_chunks::<LANES>();
        // The tail is read as the row's last vector, without the lanes that were summed already.
        let mut x = Lanes::splat(simd, 0.0);
        if !tail.is_empty() {
            x = match row.last_chunk() {
                Some(&last) => {
                    Lanes::new(simd, last) * Lanes::load(simd, &ZEROS_THEN_ONES[tail.len()..])
                }
                None => Lanes::load(simd, tail),
            };
        }
        let mut row_sum = x * x;
        for chunk in whole {
            prefetch(simd, chunk, PREFETCH_BYTES);
            let x = Lanes::new(simd, *chunk);
            row_sum = x.mul_add(x, row_sum);
        }
        total += row_sum;
    }
    total.sum()
}
