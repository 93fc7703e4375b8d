//! Finds the exact edges of a track's bursts, and divides the long ones into segments.

use std::ops::Range;

use mimo_dsp::change_point::segment_by_power;
use mimo_dsp::fft;
use mimo_dsp::stats::{max_by_score, mean, quantile};
use mimo_dsp::vector::{mean_power, total_power};

use super::channel::{Channel, ChannelFilter};
use super::context::TrackContext;
use crate::band::Band;
use crate::limits::MIN_TIME_BANDWIDTH;
use crate::parallel;
use crate::sort::sort_by_key;
use crate::span::{covered_length, length, merge_spans, split_span};

/// A burst, or a part of one, that is demodulated as a whole.
#[derive(Clone, Debug)]
pub(super) struct PlannedSegment {
    pub(super) span: Range<u64>,
    /// The density in the track's band, in the capture's units.
    pub(super) density: f64,
}

/// One full search takes about this many symbols, in at most this many segments.
const SEARCH_SYMBOLS: usize = 1 << 15;
const MAX_SEARCH_SEGMENTS: usize = 96;
/// A track with more symbols is divided into segments of one part in this many of them.
const SEGMENTS_PER_SEARCH: u64 = 4;
/// The detected band is about this many symbol rates wide.
const BANDWIDTH_PER_RATE: f64 = 1.2;
/// Segments under this fraction of the median length are searched last.
const MIN_LENGTH_RATIO: f64 = 0.9;

/// The power is measured in cells of this time-bandwidth product, this many in one task.
const CELL_TIME_BANDWIDTH: f64 = 2.0;
const CELLS_PER_TASK: u64 = 4000;
/// A signal fills only about this fraction of the detected width.
const OCCUPIED_FRACTION: f64 = 0.6;
/// A span with less than this fraction (−4 dB) of a burst's power is no part of it.
const MAX_PAUSE_POWER_RATIO: f64 = 0.4;
/// Such a span is a weaker burst if it has this multiple (6 dB) of the noise density, and this
/// fraction (−30 dB) of the stronger one's.
const MIN_WEAK_BURST_SNR: f64 = 4.0;
const MIN_WEAK_BURST_RATIO: f64 = 1e-3;
/// A span is noise if it has less than this fraction of the density that the detector measured, and
/// is within this ratio (1 dB) of the noise density, plus this many standard errors.
const MAX_UNCONFIRMED_FRACTION: f64 = 0.7;
const MAX_NOISE_RATIO: f64 = 1.26;
const NOISE_DEVIATIONS: f64 = 4.0;
/// A long span is unbroken if no block of this many cells has the power of a pause, which Gaussian
/// samples have with a probability under 10⁻⁸.
const UNBROKEN_BLOCK_CELLS: usize = 32;
/// A pause shows in the total power if the band has this fraction of it.
const DOMINANT_POWER_FRACTION: f64 = 0.8;

/// The samples that hold the symbols of one full search.
fn compute_search_length(context: &TrackContext<'_>) -> u64 {
    let symbol_count = context.settings.max_symbols.max(SEARCH_SYMBOLS);
    (symbol_count as f64 * BANDWIDTH_PER_RATE / context.track.band().width()) as u64
}

/// Every burst of the track, in order.
pub(super) fn plan_segments(channel: &Channel<'_>) -> Vec<PlannedSegment> {
    let context = channel.context;
    let (detected, padding) = (context.track.spans(), 2 * context.fft_size as u64);
    // The detector's edges are uncertain by one row of its spectrogram, and it takes two more rows
    // beside a stronger burst for that one's edge.
    let pad = |span: &Range<u64>| {
        span.start.saturating_sub(padding)..(span.end + padding).min(context.window.sample_count())
    };
    let found = parallel::map(merge_spans(detected.iter().map(pad).collect()), |span| {
        let mut bursts = Vec::new();
        collect_bursts(context, &detected, &measure_levels(channel, span), &mut bursts);
        bursts
    });
    let mut bursts = found.concat();
    bursts.retain(|burst| !is_pause(context, burst));
    sort_by_key(&mut bursts, |burst| burst.span.start as f64);

    let search_length = compute_search_length(context);
    if bursts.iter().map(|burst| length(&burst.span)).sum::<u64>() <= search_length {
        return bursts;
    }
    // A fast FFT length needs no padding.
    let max_length = fft::next_fast_length((search_length / SEGMENTS_PER_SEARCH) as usize * 7 / 8);
    let split = |PlannedSegment { span, density }| {
        let spans = split_span(span, max_length as u64);
        spans.map(move |span| PlannedSegment { span, density })
    };
    bursts.into_iter().flat_map(split).collect()
}

/// Whether `burst` holds only noise. The detector's rows overlap, so the edges of two strong bursts
/// make a short pause between them look like a weak signal.
fn is_pause(context: &TrackContext<'_>, burst: &PlannedSegment) -> bool {
    let region = context.track.find_region(&burst.span);
    let deviation = (length(&burst.span) as f64 * region.band.width()).sqrt().recip();
    let max_ratio = MAX_NOISE_RATIO + NOISE_DEVIATIONS * deviation;
    burst.density < MAX_UNCONFIRMED_FRACTION * region.power_density
        && burst.density < max_ratio * context.surroundings.noise_density
}

/// Removes from `pending` the segments of one full search: all if they are few, else the longer
/// ones, which are the most informative, evenly over time.
pub(super) fn take_search_batch(
    context: &TrackContext<'_>,
    pending: &mut Vec<PlannedSegment>,
) -> Vec<PlannedSegment> {
    let lengths: Vec<f64> = pending.iter().map(|segment| length(&segment.span) as f64).collect();
    let search_length = compute_search_length(context) as f64;
    if pending.len() <= MAX_SEARCH_SEGMENTS && lengths.iter().sum::<f64>() <= search_length {
        return std::mem::take(pending);
    }
    let min_length = MIN_LENGTH_RATIO * quantile(&lengths, 0.5);
    let long: Vec<usize> = (0..pending.len()).filter(|&i| lengths[i] >= min_length).collect();
    let mean_length = long.iter().map(|&i| lengths[i]).sum::<f64>() / long.len() as f64;
    let count = ((search_length / mean_length).round() as usize)
        .clamp(1, MAX_SEARCH_SEGMENTS.min(long.len()));
    let chosen = (0..count).rev().map(|i| long[(2 * i + 1) * long.len() / (2 * count)]);
    let mut batch: Vec<PlannedSegment> = chosen.map(|index| pending.remove(index)).collect();
    batch.reverse();
    batch
}

/// Divides `span` at the abrupt changes of the power in the track's band.
fn measure_levels(channel: &Channel<'_>, span: Range<u64>) -> Vec<PlannedSegment> {
    let (width, scale) =
        (channel.context.track.band().width(), channel.context.window.power_scale());
    let cell_length = (CELL_TIME_BANDWIDTH / width).ceil() as u64;
    let cell_count = (length(&span) / cell_length).max(1);
    let is_long = cell_count > 2 * CELLS_PER_TASK;
    if is_long && let Some(density) = measure_dominant_level(channel.context, &span, cell_length) {
        return vec![PlannedSegment { span, density }];
    }
    let to_sample =
        |cell: u64| if cell == cell_count { span.end } else { span.start + cell * cell_length };
    let measure_cells = |cells: Range<u64>| -> Vec<f32> {
        let span = to_sample(cells.start)..to_sample(cells.end);
        let baseband = channel.read_baseband(&span, ChannelFilter::NARROW);
        let powers = total_power(baseband.frame.rows());
        let gain = baseband.amplitude_scale.powi(2) / scale / (baseband.width * baseband.rate);
        let step = cell_length as f64 * baseband.rate;
        let boundary = |cell: u64| ((cell as f64 * step + 0.5) as usize).min(powers.len());
        let measure = |cell| (gain * mean(&powers[boundary(cell)..boundary(cell + 1)])) as f32;
        (0..length(&cells)).map(measure).collect()
    };
    let cells = parallel::map(split_span(0..cell_count, CELLS_PER_TASK), measure_cells).concat();

    if is_long && is_steady(&cells.chunks(UNBROKEN_BLOCK_CELLS).map(mean).collect::<Vec<_>>()) {
        return vec![PlannedSegment { span, density: mean(&cells) * scale }];
    }
    let levels = segment_by_power(&cells, OCCUPIED_FRACTION * cell_length as f64 * width);
    let levels = levels.into_iter().map(|level| PlannedSegment {
        span: to_sample(level.cells.start as u64)..to_sample(level.cells.end as u64),
        density: level.power * scale,
    });
    levels.collect()
}

/// The density of the track's band during `span`, if the band has nearly all the power and that is
/// steady. This needs no filter.
fn measure_dominant_level(
    context: &TrackContext<'_>,
    span: &Range<u64>,
    cell_length: u64,
) -> Option<f64> {
    let (window, band) = (context.window, context.track.band());
    let [density, total] =
        [band, Band::COMPLEX].map(|band| window.measure_density(band, std::slice::from_ref(span)));
    let measure_block = |block: Range<u64>| -> f64 {
        let samples = window.frame.view().window(block.start as usize..block.end as usize);
        samples.rows().map(mean_power).sum()
    };
    let blocks = split_span(span.clone(), cell_length * UNBROKEN_BLOCK_CELLS as u64);
    (density * band.width() > DOMINANT_POWER_FRACTION * total
        && is_steady(&blocks.map(measure_block).collect::<Vec<_>>()))
    .then_some(density)
}

fn is_steady(block_powers: &[f64]) -> bool {
    let min_power = MAX_PAUSE_POWER_RATIO * mean(block_powers);
    block_powers.iter().all(|&power| power > min_power)
}

/// Joins the consecutive `levels` near or above the one with the most energy into `bursts`, and
/// then does the same within the weaker ones. `detected` is the track's active time.
fn collect_bursts(
    context: &TrackContext<'_>,
    detected: &[Range<u64>],
    levels: &[PlannedSegment],
    bursts: &mut Vec<PlannedSegment>,
) {
    let detected_length = |level: &PlannedSegment| covered_length(&level.span, detected);
    let is_detected = |level: &PlannedSegment| {
        let is_inside = |span: &Range<u64>| {
            2 * covered_length(span, std::slice::from_ref(&level.span)) > length(span)
        };
        2 * detected_length(level) > length(&level.span) || detected.iter().any(is_inside)
    };
    let Some(main) = max_by_score(levels, |level| level.density * detected_length(level) as f64)
    else {
        return;
    };
    // A stronger level in the padding is another signal's.
    let is_active = |level: &PlannedSegment| {
        level.density > MAX_PAUSE_POWER_RATIO * main.density
            && (MAX_PAUSE_POWER_RATIO * level.density < main.density || is_detected(level))
    };
    let min_density = (MIN_WEAK_BURST_SNR * context.surroundings.noise_density)
        .max(MIN_WEAK_BURST_RATIO * main.density);
    let is_weak_burst = |level: &PlannedSegment| {
        level.density > min_density && level.density <= MAX_PAUSE_POWER_RATIO * main.density
    };
    let kind = |level: &PlannedSegment| (is_active(level), is_weak_burst(level));
    let groups: Vec<&[PlannedSegment]> = levels.chunk_by(|a, b| kind(a) == kind(b)).collect();
    let is_idle = |index: usize| groups.get(index).is_some_and(|g| kind(&g[0]) == (false, false));
    for (index, group) in groups.iter().enumerate() {
        let span = group[0].span.start..group[group.len() - 1].span.end;
        let energy: f64 =
            group.iter().map(|level| level.density * length(&level.span) as f64).sum();
        let joined = PlannedSegment { density: energy / length(&span) as f64, span };
        let time_bandwidth = length(&joined.span) as f64 * context.track.band().width();
        if is_active(&group[0]) && is_detected(&joined) {
            bursts.push(joined);
        } else if is_weak_burst(&group[0]) && time_bandwidth >= MIN_TIME_BANDWIDTH {
            // A pause on each side shows a whole burst, even one that the detector missed.
            let is_whole = is_idle(index.wrapping_sub(1)) && is_idle(index + 1);
            let whole = [joined.span];
            collect_bursts(context, if is_whole { &whole } else { detected }, group, bursts);
        }
    }
}
