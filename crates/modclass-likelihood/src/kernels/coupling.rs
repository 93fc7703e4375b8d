//! The Gaussian half of expectation propagation, for unmixed rows z = x + CN(0, C).
//!
//! Each symbol of each stream has a Gaussian site CN(t, V) that approximates its constellation.
//! Given these sites, each symbol period has the precision matrix P = (C + diag V)⁻¹, and the score
//! vector r = P (z − t).

#![allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]

use std::ops::Range;

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, Matrix, to_c32, to_c64};

use super::blocks::valid_lane_mask;
use super::rows::Rows;
use crate::limits::MAX_ANTENNAS;

/// The blocks that are processed together, so that their precisions stay in the cache.
pub(crate) const CHUNK_BLOCKS: usize = 32;

/// A block of one stream's sites.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub mean: ComplexBlock,
    pub variance: [f32; LANES],
}

impl Default for Site {
    /// The initial site: zero mean and unit power.
    fn default() -> Self {
        Self { mean: ComplexBlock::default(), variance: [1.0; LANES] }
    }
}

/// To a stream, its entries of r and of P's diagonal. Back from it, the changes δ and D that its
/// constellation makes: the score becomes r + P δ, and the curvature P − P D P.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Message {
    pub score: ComplexBlock,
    pub precision: [f32; LANES],
}

/// A chunk of all streams, between [`Self::compute_messages`] and [`Self::apply_corrections`].
#[derive(Default)]
pub(crate) struct Coupling {
    /// The lower triangle of each block's P.
    precisions: Vec<ComplexBlock>,
    /// [`CHUNK_BLOCKS`] for each stream.
    messages: Vec<Message>,
}

impl Coupling {
    pub fn new(streams: usize) -> Self {
        Self {
            precisions: vec![ComplexBlock::default(); CHUNK_BLOCKS * triangle_len(streams)],
            messages: vec![Message::default(); CHUNK_BLOCKS * streams],
        }
    }

    pub fn messages(&mut self, stream: usize, blocks: usize) -> &mut [Message] {
        &mut self.messages[stream * CHUNK_BLOCKS..][..blocks]
    }

    /// Replaces `blocks` of the `rows` z by r, writes the messages, and returns the log likelihood.
    /// `sites` are laid out as the rows are.
    pub fn compute_messages(
        &mut self,
        noise: &Matrix,
        sites: &[Site],
        rows: &mut Rows,
        blocks: Range<usize>,
    ) -> f64 {
        dispatch_messages(self, noise, sites, rows, blocks)
    }

    /// Corrects the scores in `rows`, and adds Σ (r rᴴ − curvature), the log likelihood's gradient
    /// by C, to the lower triangle of `gradient`. Returns Σ δᴴ P δ off the diagonal: the log
    /// likelihood that two streams' updates both count.
    pub fn apply_corrections(
        &self,
        rows: &mut Rows,
        blocks: Range<usize>,
        gradient: &mut Matrix,
    ) -> f64 {
        dispatch_corrections(self, rows, blocks, gradient)
    }
}

/// Calls `$function` with the smallest capacity that holds `$size` streams. Sizes up to 4 are
/// specialised where the registers are wide enough to gain from it.
macro_rules! dispatch_by_size {
    ($function:ident($simd:expr, $size:expr, $($argument:expr),+)) => {
        if const { S::F32_LANES < 8 } {
            $function::<_, MAX_ANTENNAS>($simd, $size, $($argument),+)
        } else {
            match $size {
                1 => $function::<_, 1>($simd, 1, $($argument),+),
                2 => $function::<_, 2>($simd, 2, $($argument),+),
                3 => $function::<_, 3>($simd, 3, $($argument),+),
                4 => $function::<_, 4>($simd, 4, $($argument),+),
                size => $function::<_, MAX_ANTENNAS>($simd, size, $($argument),+),
            }
        }
    };
}

/// A loop over the streams in `$range`. The compiler does not unroll nests of them, and so keeps
/// the matrices in memory; where `CAPACITY` is small, this unrolls every iteration.
macro_rules! for_each_stream {
    ($index:ident in $range:expr => $body:block) => {
        if const { CAPACITY > 4 } {
            for $index in $range $body
        } else {
            for_each_stream!(@ $index, $range, $body, 0 1 2 3);
        }
    };
    (@ $index:ident, $range:expr, $body:block, $($iteration:literal)+) => {$(
        if const { $iteration < CAPACITY } {
            let $index: usize = $iteration % CAPACITY;
            if ($range).contains(&$index) $body
        }
    )+};
}

mimo_core::kernel! {
    fn dispatch_messages(
        simd,
        coupling: &mut Coupling,
        noise: &Matrix,
        sites: &[Site],
        rows: &mut Rows,
        blocks: Range<usize>,
    ) -> f64 {
        dispatch_by_size!(compute_messages(
            simd,
            noise.rows(),
            coupling,
            noise,
            sites,
            rows,
            blocks
        ))
    }

    fn dispatch_corrections(
        simd,
        coupling: &Coupling,
        rows: &mut Rows,
        blocks: Range<usize>,
        gradient: &mut Matrix,
    ) -> f64 {
        dispatch_by_size!(apply_corrections(
            simd,
            gradient.rows(),
            coupling,
            rows,
            blocks,
            gradient
        ))
    }
}

/// A Hermitian matrix for each lane, of which only the lower triangle is valid.
type Hermitian<S, const CAPACITY: usize> = [[ComplexLanes<S>; CAPACITY]; CAPACITY];

#[inline(always)]
fn compute_messages<S: Simd, const CAPACITY: usize>(
    simd: S,
    size: usize,
    coupling: &mut Coupling,
    noise: &Matrix,
    sites: &[Site],
    rows: &mut Rows,
    blocks: Range<usize>,
) -> f64 {
    let (zero, block_count, len) = (Lanes::splat(simd, 0.0), rows.block_count(), rows.len());
    let complex_zero = ComplexLanes { re: zero, im: zero };
    let mut negated = [[C32::ZERO; CAPACITY]; CAPACITY];
    for (i, row) in negated[..size].iter_mut().enumerate() {
        row.iter_mut().zip(noise.row(i)).for_each(|(out, &noise)| *out = -to_c32(noise));
    }
    let (mut p, mut error, mut loss) =
        ([[complex_zero; CAPACITY]; CAPACITY], [complex_zero; CAPACITY], zero);
    let (rows, stored) =
        (rows.blocks_mut(), coupling.precisions.chunks_exact_mut(triangle_len(size)));
    for ((index, block_index), stored) in blocks.enumerate().zip(stored) {
        for_each_stream!(i in 0..size => {
            for_each_stream!(j in 0..i + 1 => {
                p[i][j] = ComplexLanes::splat(simd, negated[i][j]);
            });
            let site = &sites[i * block_count + block_index];
            p[i][i].re = p[i][i].re - Lanes::new(simd, site.variance);
            error[i] = rows[i * block_count + block_index].lanes(simd) - site.mean.lanes(simd);
        });
        let mut exponent = invert_negated(&mut p, size);
        complete_rows(&mut p, size);
        for_each_stream!(i in 0..size => {
            let score = dot_row(&p, i, &error, size);
            exponent = score.re.mul_add(error[i].re, score.im.mul_add(error[i].im, exponent));
            rows[i * block_count + block_index] = score.to_block();
            coupling.messages[i * CHUNK_BLOCKS + index] =
                Message { score: score.to_block(), precision: p[i][i].re.to_array() };
            for_each_stream!(j in 0..i + 1 => {
                stored[triangle_len(i) + j] = p[i][j].to_block();
            });
        });
        loss = exponent.mul_add(valid_lane_mask(simd, len - block_index * LANES), loss);
    }
    -f64::from(loss.sum())
}

#[inline(always)]
fn apply_corrections<S: Simd, const CAPACITY: usize>(
    simd: S,
    size: usize,
    coupling: &Coupling,
    rows: &mut Rows,
    blocks: Range<usize>,
    gradient: &mut Matrix,
) -> f64 {
    let (zero, block_count, len) = (Lanes::splat(simd, 0.0), rows.block_count(), rows.len());
    let complex_zero = ComplexLanes { re: zero, im: zero };
    let (mut p, mut sums) =
        ([[complex_zero; CAPACITY]; CAPACITY], [[complex_zero; CAPACITY]; CAPACITY]);
    let (mut shift, mut score, mut weighted) =
        ([complex_zero; CAPACITY], [complex_zero; CAPACITY], [complex_zero; CAPACITY]);
    let (mut change, mut cross_terms) = ([zero; CAPACITY], zero);
    let (rows, stored) = (rows.blocks_mut(), coupling.precisions.chunks_exact(triangle_len(size)));
    for ((index, block_index), stored) in blocks.enumerate().zip(stored) {
        let valid = valid_lane_mask(simd, len - block_index * LANES);
        for_each_stream!(i in 0..size => {
            for_each_stream!(j in 0..i + 1 => {
                p[i][j] = stored[triangle_len(i) + j].lanes(simd).scale(valid);
            });
            let message = &coupling.messages[i * CHUNK_BLOCKS + index];
            (shift[i], change[i]) =
                (message.score.lanes(simd), Lanes::new(simd, message.precision));
        });
        complete_rows(&mut p, size);
        for_each_stream!(i in 0..size => {
            let correction = dot_row(&p, i, &shift, size);
            cross_terms += ((correction - shift[i].scale(p[i][i].re)) * shift[i].conj()).re;
            score[i] = rows[i * block_count + block_index].lanes(simd).scale(valid) + correction;
            rows[i * block_count + block_index] = score[i].to_block();
        });
        for_each_stream!(j in 0..size => {
            for_each_stream!(k in 0..size => {
                weighted[k] = get_entry(&p, k, j).scale(change[k]);
            });
            for_each_stream!(i in j..size => {
                let curvature = p[i][j] - dot_row(&p, i, &weighted, size);
                sums[i][j] = score[i].mul_add(score[j].conj(), sums[i][j] - curvature);
            });
        });
    }
    for i in 0..size {
        gradient[(i, i)].re += f64::from(sums[i][i].re.sum());
        for j in 0..i {
            gradient[(i, j)] += to_c64(sums[i][j].sum());
        }
    }
    cross_terms.sum().into()
}

/// Replaces −K by K⁻¹ with the sweep operator, and returns ln det K.
#[inline(always)]
fn invert_negated<S: Simd, const CAPACITY: usize>(
    a: &mut Hermitian<S, CAPACITY>,
    size: usize,
) -> Lanes<S> {
    let one = a[0][0].re.constant(1.0);
    let (mut ln_det, mut product, mut column) = (one.constant(0.0), one, a[0]);
    for_each_stream!(pivot in 0..size => {
        let inverse = one / -a[pivot][pivot].re;
        product = product * -a[pivot][pivot].re;
        // Four pivots cannot leave the range of single precision.
        if pivot % 4 == 3 && pivot + 1 < size {
            (ln_det, product) = (ln_det + product.ln(), one);
        }
        for_each_stream!(i in 0..size => {
            column[i] = get_entry(a, i, pivot);
        });
        // The update has no branch, and the pivot's own row and column are replaced after it.
        for_each_stream!(i in 0..size => {
            let scaled = column[i].scale(inverse);
            for_each_stream!(j in 0..i + 1 => {
                a[i][j] = scaled.mul_add(column[j].conj(), a[i][j]);
            });
        });
        for_each_stream!(j in 0..pivot => {
            a[pivot][j] = column[j].conj().scale(-inverse);
        });
        for_each_stream!(i in pivot + 1..size => {
            a[i][pivot] = column[i].scale(-inverse);
        });
        a[pivot][pivot] = ComplexLanes { re: inverse, im: one.constant(0.0) };
    });
    ln_det + product.ln()
}

/// Fills in the upper triangle where the loops are not unrolled, so that they need no branch.
#[inline(always)]
fn complete_rows<S: Simd, const CAPACITY: usize>(a: &mut Hermitian<S, CAPACITY>, size: usize) {
    if const { CAPACITY > 4 } {
        for i in 0..size {
            a[i][i].im = a[i][i].im.constant(0.0);
            for j in 0..i {
                a[j][i] = a[i][j].conj();
            }
        }
    }
}

/// Row `i` of `a` times `vector`, after [`complete_rows`].
#[inline(always)]
fn dot_row<S: Simd, const CAPACITY: usize>(
    a: &Hermitian<S, CAPACITY>,
    i: usize,
    vector: &[ComplexLanes<S>; CAPACITY],
    size: usize,
) -> ComplexLanes<S> {
    if const { CAPACITY > 4 } {
        let [mut rr, mut ii, mut ri, mut ir] = [vector[0].re.constant(0.0); 4];
        for (a, z) in a[i][..size].iter().zip(vector) {
            (rr, ii) = (a.re.mul_add(z.re, rr), a.im.mul_add(z.im, ii));
            (ri, ir) = (a.re.mul_add(z.im, ri), a.im.mul_add(z.re, ir));
        }
        return ComplexLanes { re: rr - ii, im: ri + ir };
    }
    let mut sum = vector[i].scale(a[i][i].re);
    for_each_stream!(j in 0..size => {
        if j != i {
            sum = get_entry(a, i, j).mul_add(vector[j], sum);
        }
    });
    sum
}

#[inline(always)]
fn get_entry<S: Simd, const CAPACITY: usize>(
    a: &Hermitian<S, CAPACITY>,
    i: usize,
    j: usize,
) -> ComplexLanes<S> {
    match i.cmp(&j) {
        std::cmp::Ordering::Less => a[j][i].conj(),
        std::cmp::Ordering::Equal => ComplexLanes { re: a[i][i].re, im: a[i][i].re.constant(0.0) },
        std::cmp::Ordering::Greater => a[i][j],
    }
}

/// The number of entries in a lower triangle of `rows` rows.
#[inline(always)]
const fn triangle_len(rows: usize) -> usize {
    rows * (rows + 1) / 2
}
