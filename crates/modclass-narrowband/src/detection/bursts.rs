//! Energy detection in time, within one channel.

use std::ops::Range;

use mimo_dsp::change_point::detect_active_ranges;
use mimo_dsp::vector::mean_power;

use crate::band::{Region, find_runs, merge_spans};
use crate::channel::Channel;
use crate::series::{estimate_quantile, smooth};

/// The resolution, in channel samples.
const BLOCK_LENGTH: usize = 16;
/// The levels are measured on the mean of the blocks within this many of each other.
const LEVEL_RADIUS_BLOCKS: usize = 2;
/// The quantile of those means that represents the pauses.
const PAUSE_QUANTILE: f64 = 0.08;
/// A signal whose level varies by less than this ratio (8 dB) is continuous.
const MIN_CONTRAST: f32 = 6.0;
/// A burst exceeds the pauses by this ratio, which is 4.5 dB above their mean.
const PAUSE_MARGIN: f32 = 4.0;
/// A level within this ratio (12 dB) of the peak is a fade, unless it is near the noise.
const MAX_FADE: f32 = 16.0;
/// Bursts that are weaker than the peak by more than this ratio (22 dB) are left for a later pass.
const DYNAMIC_RANGE: f32 = 160.0;
/// The log-likelihood ratio of a block, in nats, per neper of power above the threshold.
const NATS_PER_NEPER: f64 = 4.0;
/// The cost of a burst's edge, in nats. An empty block gives −1, so 8 of them separate two bursts.
const EDGE_PENALTY: f64 = 4.0;

/// The bursts of `channel` outside the `explained` regions, in channel samples.
/// `noise_power` is an upper estimate.
pub fn detect_bursts(
    channel: &Channel<'_>,
    noise_power: f64,
    explained: &[Region],
) -> Vec<Range<usize>> {
    let blocks = channel.samples.chunks(BLOCK_LENGTH);
    let mut powers: Vec<f32> = blocks.map(|block| mean_power(block) as f32).collect();
    let mut is_free = vec![true; powers.len()];
    for region in explained.iter().filter(|region| region.band.contains(channel.centre)) {
        let to_block = |index: usize| index as f64 * channel.rate / BLOCK_LENGTH as f64;
        let end = (to_block(region.span.end).ceil() as usize).min(powers.len());
        let blocks = (to_block(region.span.start) as usize).min(end)..end;
        is_free[blocks.clone()].fill(false);
        powers[blocks].fill(0.0);
    }
    let free_runs = find_runs(is_free);
    let smooth_run = |run: &Range<usize>| smooth(&powers[run.clone()], LEVEL_RADIUS_BLOCKS);
    let levels: Vec<f32> = free_runs.iter().flat_map(smooth_run).collect();
    let pause = estimate_quantile(&levels, PAUSE_QUANTILE);
    let peak = levels.iter().copied().fold(0.0, f32::max);
    let runs = if peak <= MIN_CONTRAST * pause {
        free_runs
    } else {
        let ceiling = (MIN_CONTRAST * noise_power as f32).max(peak / MAX_FADE);
        let threshold = (PAUSE_MARGIN * pause).min(ceiling).max(peak / DYNAMIC_RANGE);
        let log_ratio = |&power: &f32| NATS_PER_NEPER * f64::from((power / threshold).ln());
        detect_active_ranges(powers.iter().map(|p| log_ratio(p).max(-1.0)), EDGE_PENALTY)
    };
    let to_samples = |run: Range<usize>| {
        run.start * BLOCK_LENGTH..(run.end * BLOCK_LENGTH).min(channel.samples.len())
    };
    merge_spans(runs.into_iter().map(to_samples), 0)
}
