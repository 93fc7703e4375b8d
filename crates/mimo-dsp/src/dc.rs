//! A receiver's DC offset, estimated from the low-power blocks of a bursty signal.
//!
//! The mean of all samples is biased by the mean of the bursts, which is large if they open with an
//! unmodulated carrier or a constant pilot sequence. [`estimate_from_pauses`] needs pauses, and is
//! then efficient. [`detect_offset`] needs none, and reports only an offset that it can prove.

use mimo_core::{C32, C64, FrameView, to_c64};

use crate::kernels::vector::{sum_and_peaks, sum_blocks};
use crate::stats::{max_by_score, quantile};

fn block_mean(block: &[C32]) -> C64 {
    sum_and_peaks(block).0 / block.len() as f64
}

/// The first and second moments of a block of samples.
#[derive(Clone, Copy)]
struct BlockMoments {
    mean: C64,
    power: f64,
}

impl BlockMoments {
    /// Those of each block of [`PAUSE_BLOCK_LENGTH`] samples; a shorter last one is padded with zeros.
    fn measure(samples: &[C32]) -> Vec<Self> {
        let mut sums = vec![(C32::ZERO, 0.0); samples.len().div_ceil(PAUSE_BLOCK_LENGTH)];
        sum_blocks(samples, PAUSE_BLOCK_LENGTH, &mut sums);
        let scale = (PAUSE_BLOCK_LENGTH as f64).recip();
        let to_moments = |&(sum, energy): &(C32, f32)| Self {
            mean: to_c64(sum) * scale,
            power: f64::from(energy) * scale,
        };
        sums.iter().map(to_moments).collect()
    }

    /// The mean of |z − `offset`|².
    fn power_about(&self, offset: C64) -> f64 {
        self.power - self.mean.norm_sqr() + (self.mean - offset).norm_sqr()
    }
}

/// The result of [`estimate_offset`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OffsetEstimate {
    /// The DC offset.
    pub offset: C64,
    /// The mean power of the samples, offset included.
    pub power: f64,
}

/// The offset of `samples`, in one pass: by [`estimate_from_pauses`], or else their mean if
/// [`is_mean_significant`], or else zero, since a signal's own sample mean is part of its symbols.
/// It is valid if the power is a normal single-precision number.
pub fn estimate_offset(samples: &[C32]) -> OffsetEstimate {
    let mut blocks = BlockMoments::measure(samples);
    let scale = PAUSE_BLOCK_LENGTH as f64 / samples.len().max(1) as f64;
    let mean = blocks.iter().map(|block| block.mean).sum::<C64>() * scale;
    let power = blocks.iter().map(|block| block.power).sum::<f64>() * scale;
    blocks.truncate(samples.len() / PAUSE_BLOCK_LENGTH);
    for block in &mut blocks {
        *block = BlockMoments { mean: block.mean - mean, power: block.power_about(mean) };
    }
    // The pauses lie near the mean, which is now zero, or near the receiver's own zero.
    let offset = match fit_pauses(&blocks, &[C64::ZERO, -mean]) {
        Some(residual) if residual.is_finite() => mean + residual,
        _ if exceeds_scatter(&blocks, mean) => mean,
        _ => C64::ZERO,
    };
    OffsetEstimate { offset, power }
}

/// The block length, in samples, of [`estimate_from_pauses`].
const PAUSE_BLOCK_LENGTH: usize = 128;
/// A block with less than this fraction of the mean power is a pause.
const MAX_PAUSE_POWER: f64 = 0.25;
/// More than one block in this many must be a pause.
const MAX_BLOCKS_PER_PAUSE: f64 = 50.0;
/// Block powers are floored at this fraction of the mean, which bounds their weights.
const POWER_FLOOR: f64 = 1e-4;
const REWEIGHTING_ITERATIONS: usize = 3;

/// The offset of `samples`, by iteratively reweighted least squares: each block's mean is weighted
/// by the inverse of its power about the last estimate. It starts from whichever of the
/// `initial_estimates` gives more pauses, and is `None` if the signal has no pauses.
pub fn estimate_from_pauses(samples: &[C32], initial_estimates: &[C64]) -> Option<C64> {
    let blocks = BlockMoments::measure(samples);
    fit_pauses(&blocks[..samples.len() / PAUSE_BLOCK_LENGTH], initial_estimates)
}

fn fit_pauses(blocks: &[BlockMoments], initial_estimates: &[C64]) -> Option<C64> {
    let power = blocks.iter().map(|block| block.power).sum::<f64>() / blocks.len() as f64;
    let residual =
        |block: &BlockMoments, offset: C64| block.power_about(offset).max(POWER_FLOOR * power);
    let count_pauses = |&offset: &C64| {
        blocks.iter().filter(|block| residual(block, offset) < MAX_PAUSE_POWER * power).count()
            as f64
    };
    let start = max_by_score(initial_estimates.iter().copied(), count_pauses)
        .filter(|offset| count_pauses(offset) > blocks.len() as f64 / MAX_BLOCKS_PER_PAUSE)?;
    let reweight = |offset: C64, _| {
        let sum: C64 = blocks.iter().map(|block| block.mean / residual(block, offset)).sum();
        sum / blocks.iter().map(|block| residual(block, offset).recip()).sum::<f64>()
    };
    Some((0..REWEIGHTING_ITERATIONS).fold(start, reweight))
}

/// Whether `mean`, which was subtracted from the `centred` samples, is more than a signal's own
/// sample mean. Its variance follows from the scatter of the blocks' means.
pub fn is_mean_significant(centred: &[C32], mean: C64) -> bool {
    exceeds_scatter(&BlockMoments::measure(centred)[..centred.len() / PAUSE_BLOCK_LENGTH], mean)
}

fn exceeds_scatter(blocks: &[BlockMoments], mean: C64) -> bool {
    /// A zero-mean signal exceeds this multiple of the variance with probability e⁻⁶.
    const MIN_POWER_RATIO: f64 = 6.0;
    let scatter: f64 = blocks.iter().map(|block| block.mean.norm_sqr()).sum();
    let pair_count = (blocks.len() * blocks.len().saturating_sub(1)) as f64;
    mean.norm_sqr() * pair_count >= MIN_POWER_RATIO * scatter || blocks.len() < 2
}

/// The maximum number of blocks that [`detect_offset`] examines, evenly spaced.
const MAX_BLOCKS: usize = 1024;
/// Blocks within this power ratio (3 dB) of the weakest ones are used too.
const MAX_BLOCK_POWER_RATIO: f64 = 2.0;
/// The threshold on the offset's energy over its variance, which is about 1.1 without an offset. It
/// is strict because the weakest blocks may be data, and a false offset is worse than a missed one.
const DETECTION_THRESHOLD: f64 = 50.0;

/// Each antenna's offset, if it is significant: the median of the means of the `min_block_count` or
/// more weakest blocks of `block_length` samples. `None` also if the frame has fewer blocks.
pub fn detect_offset(
    frame: FrameView<'_>,
    block_length: usize,
    min_block_count: usize,
) -> Option<Vec<C64>> {
    let count = frame.samples().checked_div(block_length)?;
    let block = |i: usize| frame.window(i * block_length..(i + 1) * block_length);
    let all = (0..count).step_by(count.div_ceil(MAX_BLOCKS).max(1)).map(block);
    let powers: Vec<f64> = all.clone().map(FrameView::mean_power).collect();
    let rank = min_block_count.checked_sub(1).filter(|&rank| rank < powers.len())?;
    let limit = MAX_BLOCK_POWER_RATIO * quantile(&powers, rank as f64 / (powers.len() - 1) as f64);
    let blocks: Vec<_> =
        all.zip(powers).filter_map(|(block, power)| (power <= limit).then_some(block)).collect();

    let (mut offsets, mut spread) = (Vec::new(), 0.0);
    for antenna in 0..frame.antennas() {
        let means: Vec<C64> = blocks.iter().map(|block| block_mean(block.row(antenna))).collect();
        let quantile_of = |fraction: f64, value: &dyn Fn(C64) -> f64| {
            quantile(&means.iter().copied().map(value).collect::<Vec<_>>(), fraction)
        };
        let offset = C64::new(quantile_of(0.5, &|z| z.re), quantile_of(0.5, &|z| z.im));
        spread += quantile_of(0.75, &|z| (z - offset).norm_sqr());
        offsets.push(offset);
    }
    let energy: f64 = offsets.iter().map(C64::norm_sqr).sum();
    (energy * blocks.len() as f64 > DETECTION_THRESHOLD * spread).then_some(offsets)
}
