use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES};
use mimo_core::{C32, C64, FrameView, Matrix, to_c64};

use super::linear::{dot_rows, mix_row};

/// Series of equal length in the layout that kernels read fastest, padded with zeros.
#[derive(Debug)]
pub(crate) struct Rows {
    blocks: Vec<ComplexBlock>,
    len: usize,
}

/// One of [`Rows`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series<'a> {
    pub blocks: &'a [ComplexBlock],
    pub len: usize,
}

/// The limits of a thread's pool, which together bound it at 4 MiB.
const MAX_POOLED_BUFFERS: usize = 32;
const MAX_POOLED_BLOCKS: usize = 1024;

thread_local! {
    /// Dropped buffers, for reuse: an aligned allocation takes longer than most kernels.
    static BUFFER_POOL: RefCell<Vec<Vec<ComplexBlock>>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Rows {
    fn drop(&mut self) {
        if (1..=MAX_POOLED_BLOCKS).contains(&self.blocks.capacity()) {
            // The pool is gone only while its thread exits.
            _ = BUFFER_POOL.try_with(|pool| {
                let mut pool = pool.borrow_mut();
                if pool.len() < MAX_POOLED_BUFFERS {
                    pool.push(std::mem::take(&mut self.blocks));
                }
            });
        }
    }
}

impl Clone for Rows {
    fn clone(&self) -> Self {
        let mut blocks = take_buffer();
        blocks.clear();
        blocks.extend_from_slice(&self.blocks);
        Self { blocks, len: self.len }
    }
}

/// A buffer with whatever its last user left in it.
fn take_buffer() -> Vec<ComplexBlock> {
    let pooled = BUFFER_POOL.try_with(|pool| pool.borrow_mut().pop());
    pooled.ok().flatten().unwrap_or_default()
}

impl Rows {
    /// `len` must not be zero.
    pub fn zeros(row_count: usize, len: usize) -> Self {
        let mut rows = Self::allocate(row_count, len);
        fill_zeros(&mut rows.blocks);
        rows
    }

    /// Rows with arbitrary contents, for a caller that overwrites every block.
    pub fn allocate(row_count: usize, len: usize) -> Self {
        let blocks = if row_count == 0 { Vec::new() } else { take_buffer() };
        let mut rows = Self { blocks, len };
        rows.resize(row_count);
        rows
    }

    /// A frame's samples times `scale`.
    pub fn scaled(frame: FrameView<'_>, scale: f32) -> Self {
        let mut rows = Self::allocate(frame.antennas(), frame.samples());
        for (index, samples) in frame.rows().enumerate() {
            to_blocks(samples, scale, rows.row_mut(index));
        }
        rows
    }

    /// A frame's samples at unit mean power, and the scale that gives it.
    pub fn normalised(frame: FrameView<'_>) -> (Self, f64) {
        let energy: f64 = frame.rows().map(sum_powers).sum();
        let scale = (energy / (frame.antennas() * frame.samples()) as f64).sqrt().recip();
        (Self::scaled(frame, scale as f32), scale)
    }

    /// The `range` of each of `rows`.
    pub fn from_windows(rows: &[impl AsRef<[C32]>], range: Range<usize>) -> Self {
        let mut out = Self::allocate(rows.len(), range.len());
        for (index, row) in rows.iter().enumerate() {
            to_blocks(&row.as_ref()[range.clone()], 1.0, out.row_mut(index));
        }
        out
    }

    /// One row.
    pub fn from_samples(samples: &[C32]) -> Self {
        Self::scaled(FrameView::single(samples), 1.0)
    }

    pub fn row_count(&self) -> usize {
        self.blocks.len() / self.block_count()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of blocks in a row.
    pub fn block_count(&self) -> usize {
        self.len.div_ceil(LANES)
    }

    pub fn row(&self, index: usize) -> &[ComplexBlock] {
        &self.blocks[index * self.block_count()..][..self.block_count()]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [ComplexBlock] {
        let block_count = self.block_count();
        &mut self.blocks[index * block_count..][..block_count]
    }

    pub fn sample(&self, index: usize, time: usize) -> C64 {
        let block = &self.row(index)[time / LANES];
        C64::new(block.re[time % LANES].into(), block.im[time % LANES].into())
    }

    pub fn series(&self, index: usize) -> Series<'_> {
        Series { blocks: self.row(index), len: self.len }
    }

    pub fn blocks(&self) -> &[ComplexBlock] {
        &self.blocks
    }

    pub fn blocks_mut(&mut self) -> &mut [ComplexBlock] {
        &mut self.blocks
    }

    /// The central `symbols` symbols, rounded down to whole blocks, or all if there are no more.
    pub fn central_window(&self, symbols: usize) -> Cow<'_, Self> {
        let block_count = symbols / LANES;
        if self.block_count() <= block_count {
            return Cow::Borrowed(self);
        }
        let start = (self.block_count() - block_count) / 2;
        let rows = (0..self.row_count()).flat_map(|index| &self.row(index)[start..][..block_count]);
        Cow::Owned(Self { blocks: rows.copied().collect(), len: block_count * LANES })
    }

    pub fn into_conjugate(mut self) -> Self {
        self.blocks.iter_mut().for_each(|block| block.im = block.im.map(|im| -im));
        self
    }

    /// Drops the last rows, or adds rows of zeros.
    pub fn resize(&mut self, row_count: usize) {
        resize_blocks(&mut self.blocks, row_count * self.len.div_ceil(LANES));
    }

    /// Makes room for `row_count` rows in all.
    pub fn reserve(&mut self, row_count: usize) {
        self.blocks
            .reserve_exact((row_count * self.block_count()).saturating_sub(self.blocks.len()));
    }

    /// Sets every sample of a row to 1.
    pub fn fill_ones(&mut self, index: usize) {
        let len = self.len;
        for (block_index, block) in self.row_mut(index).iter_mut().enumerate() {
            *block = ComplexBlock::default();
            block.re[..(len - block_index * LANES).min(LANES)].fill(1.0);
        }
    }

    /// The mean over time of x xᴴ.
    pub fn covariance(&self) -> Matrix {
        let mut matrix = Matrix::zeros(self.row_count(), self.row_count());
        for r in 0..self.row_count() {
            dot_rows(self.row(r), &self.blocks, &mut matrix.row_mut(r)[..=r]);
            (0..r).for_each(|c| matrix[(c, r)] = matrix[(r, c)].conj());
            matrix[(r, r)].im = 0.0;
        }
        matrix.scaled((self.len as f64).recip())
    }

    /// The mean over time of x yᴴ, where y is `other`.
    pub fn correlation(&self, other: &Self) -> Matrix {
        let mut matrix = Matrix::zeros(self.row_count(), other.row_count());
        (0..self.row_count()).for_each(|r| dot_rows(self.row(r), &other.blocks, matrix.row_mut(r)));
        matrix.scaled((self.len as f64).recip())
    }
}

/// The rows of `weights` · `rows`.
pub(crate) fn mix_rows(weights: &Matrix, rows: &Rows) -> Rows {
    let mut out = Rows::allocate(weights.rows(), rows.len());
    for index in 0..weights.rows() {
        mix_row(&[(weights.row(index), rows.blocks())], out.row_mut(index));
    }
    out
}

mimo_core::kernel! {
    /// In double precision, so that no amplitude overflows.
    fn sum_powers(_simd, samples: &[C32]) -> f64 {
        let (chunks, remainder) = samples.as_chunks::<LANES>();
        let mut sums = [[0.0; 2]; LANES];
        for chunk in chunks {
            for (sum, z) in sums.iter_mut().zip(chunk) {
                *sum = [sum[0] + f64::from(z.re).powi(2), sum[1] + f64::from(z.im).powi(2)];
            }
        }
        let tail = remainder.iter().map(|&z| to_c64(z).norm_sqr());
        sums.as_flattened().iter().copied().chain(tail).sum()
    }

    fn fill_zeros(_simd, blocks: &mut [ComplexBlock]) {
        blocks.fill(ComplexBlock::default());
    }

    fn resize_blocks(_simd, blocks: &mut Vec<ComplexBlock>, count: usize) {
        blocks.resize(count, ComplexBlock::default());
    }

    /// Loads `samples` times `scale`.
    fn to_blocks(simd, samples: &[C32], scale: f32, out: &mut [ComplexBlock]) {
        for (chunk, block) in samples.chunks(LANES).zip(out) {
            let z = ComplexLanes::load(simd, chunk);
            *block = z.scale(z.re.constant(scale)).to_block();
        }
    }

    pub(crate) fn to_samples(simd, series: Series<'_>) -> Vec<C32> {
        let mut out = vec![C32::ZERO; series.len];
        for (block, chunk) in series.blocks.iter().zip(out.chunks_mut(LANES)) {
            block.lanes(simd).store(chunk);
        }
        out
    }
}
