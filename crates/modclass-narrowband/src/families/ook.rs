//! On-off keying: an envelope with two levels, whose pulses are unmodulated.
//!
//! The carrier's phase need not continue from pulse to pulse, since many transmitters key their
//! oscillator.

use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::{C32, C64, to_c64};
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::{dot, mean_power};

use super::fit::{Fit, weigh_pair};
use super::second_tone::{GapContent, examine_gaps};
use crate::band::merge_spans;
use crate::channel::Channel;
use crate::keying::pulses::{PulseTrain, measure_best_separability};
use crate::modulation::Modulation;
use crate::series::{Integral, compute_magnitudes, estimate_quantile, select_stride};

/// Two levels explain at least this fraction of the envelope's variance.
const MIN_SEPARABILITY: f64 = 0.8;
/// They explain this fraction within the packets, since any burst between pauses has two levels.
/// A noise-like envelope gives 0.66.
const MIN_PACKET_SEPARABILITY: f64 = 0.74;
/// The off level is at most this fraction of the on level; 4PAM's inner ring is at 1/3.
const MAX_OFF_RATIO: f64 = 0.25;
/// Noise may raise the off level to this multiple of its own RMS,
const NOISE_MARGIN: f64 = 1.5;
/// up to this fraction of the on level.
const MAX_NOISY_OFF_RATIO: f64 = 0.5;
/// The carrier is on for at most this fraction of a packet. The nulls of PSK are shorter.
const MAX_DUTY_CYCLE: f64 = 0.88;
/// The median pulse spans at least this many channel samples, or its coherence shows nothing.
const MIN_PULSE_SAMPLES: f64 = 4.0;
/// The autocorrelation of the pulses at a third of their width is at least this.
const MIN_PULSE_COHERENCE: f64 = 0.7;
/// A keyed oscillator chirps as it starts. This coherence suffices
const MIN_CHIRPED_COHERENCE: f64 = 0.35;
/// for this many pulses, with this separability, that are too short for packets of data.
const MIN_DENSE_PULSES: usize = 20;
const CLEAR_SEPARABILITY: f64 = 0.88;
const MAX_DENSE_PULSE_SAMPLES: f64 = 200.0;
/// The mean cosine of the phase change across a gap is above this; BPSK gives −1,
const MIN_GAP_COSINE: f64 = -0.6;
/// and its envelope is above one half for at least this fraction of the time.
const MIN_BPSK_DUTY_CYCLE: f64 = 0.62;
/// A gap of more than this many median pulse periods separates two packets.
const MAX_GAP_PERIODS: f64 = 8.0;
/// The samples before and after a burst that show its first and last edge.
const MARGIN_SAMPLES: usize = 16;
/// A burst's on level is measured on means of this many channel samples.
const LEVEL_WINDOW_SAMPLES: usize = 5;
/// The log odds, in nats, per unit of separability above its minimum, and at that minimum.
const SEPARABILITY_SLOPE: f64 = 50.0;
const MIN_LOG_ODDS: f64 = 2.0;

/// Fits the `bursts` of a channel together: each may be a pulse, a packet or several packets.
/// `noise_power` is an upper estimate.
pub fn fit(channel: &Channel<'_>, bursts: &[Range<usize>], noise_power: f64) -> Option<Fit> {
    let start = bursts.first()?.start.saturating_sub(MARGIN_SAMPLES);
    let end = (bursts.last()?.end + MARGIN_SAMPLES).min(channel.samples.len());
    let (envelope, typical_level) = normalise_envelope(channel, bursts, start..end);
    let train = PulseTrain::fit(&envelope, MIN_SEPARABILITY)?;
    let to_span = |pulse: &Range<f64>| {
        let [first, last] = [pulse.start, pulse.end].map(|time| start + time.round() as usize);
        first.min(end)..last.min(end)
    };
    let pulses: Vec<Range<usize>> = train.pulses.iter().map(to_span).collect();
    let [width, gap] = [train.list_widths(), train.list_gaps()].map(|d| quantile(&d, 0.5));
    let max_gap = (MAX_GAP_PERIODS * (width + gap)) as usize;
    let max_gap_length = (2.0 * gap).ceil() as usize;
    let packets = merge_spans(pulses.iter().cloned(), max_gap);
    let gaps = pulses.array_windows().map(|[a, b]| a.end..b.start);
    // A pause between packets is empty even if the transmitter only changes its frequency in them.
    let limit_length = |gap: Range<usize>| gap.start..gap.end.min(gap.start + max_gap_length);
    let gaps: Vec<_> = gaps.filter(|gap| gap.len() <= max_gap).map(limit_length).collect();

    let off_ratio = f64::from(train.low / train.high);
    let noise_ratio = noise_power.sqrt() / f64::from(typical_level * train.high);
    let max_off_ratio = (NOISE_MARGIN * noise_ratio).clamp(MAX_OFF_RATIO, MAX_NOISY_OFF_RATIO);
    let duty_cycle = width / (width + gap);
    tracing::trace!(
        train.separability,
        off_ratio,
        max_off_ratio,
        duty_cycle,
        width,
        "OOK envelope"
    );
    let is_keyed = train.is_significant()
        && noise_ratio < MAX_NOISY_OFF_RATIO
        && off_ratio < max_off_ratio
        && duty_cycle < MAX_DUTY_CYCLE
        && width >= MIN_PULSE_SAMPLES;
    let select_envelope =
        |packet: &Range<usize>| &envelope[packet.start - start..packet.end - start];
    let is_keyed_in_packets = || {
        let values = packets.iter().map(select_envelope).collect::<Vec<_>>().concat();
        measure_best_separability(&values) > MIN_PACKET_SEPARABILITY
    };
    if !is_keyed || !is_keyed_in_packets() {
        return None;
    }
    let lag_product = |pulse: &Range<usize>| correlate(&channel.samples[pulse.clone()], 1);
    let carrier = pulses.iter().map(lag_product).sum::<C64>().arg() / TAU;
    let coherence = measure_pulse_coherence(channel, &pulses) * (1.0 + off_ratio * off_ratio);
    let gap_cosine = measure_gap_cosine(channel, &pulses, carrier);

    tracing::trace!(coherence, gap_cosine, "OOK pulses");
    let is_dense = pulses.len() >= MIN_DENSE_PULSES && width < MAX_DENSE_PULSE_SAMPLES;
    let is_clear = is_dense && train.separability > CLEAR_SEPARABILITY;
    let min_coherence = if is_clear { MIN_CHIRPED_COHERENCE } else { MIN_PULSE_COHERENCE };
    let is_one_carrier = coherence > min_coherence
        && (gap_cosine > MIN_GAP_COSINE || duty_cycle < MIN_BPSK_DUTY_CYCLE);
    if !is_one_carrier {
        return None;
    }
    let second_tone = match examine_gaps(channel, carrier, &pulses, &gaps) {
        GapContent::Nothing => None,
        GapContent::Tone(tone) => Some(tone),
        GapContent::Other => return None,
    };
    let period = train.estimate_chip_period();
    let log_odds = MIN_LOG_ODDS + SEPARABILITY_SLOPE * (train.separability - MIN_SEPARABILITY);
    Some(Fit {
        probabilities: weigh_pair(Modulation::Ook, Modulation::Am, log_odds),
        spans: packets,
        carrier,
        // The main lobe of the shortest pulse.
        bandwidth: Some((2.0 / period.unwrap_or(width.min(gap))).min(channel.width)),
        symbol_rate: period.map(f64::recip),
        deviation: None,
        second_tone,
        symbols: period.map_or_else(Vec::new, |p| sample_chips(&envelope, &train, p, max_gap)),
    })
}

/// The envelope in `span`, with each burst scaled by its own on level, and the median of those
/// levels. Between the bursts the envelope is scaled by that median, and limited to the off level.
fn normalise_envelope(
    channel: &Channel<'_>,
    bursts: &[Range<usize>],
    span: Range<usize>,
) -> (Vec<f32>, f32) {
    let magnitudes = compute_magnitudes(&channel.samples[span.clone()]);
    let locate = |burst: &Range<usize>| burst.start - span.start..burst.end - span.start;
    let measure_level = |burst: &Range<usize>| {
        let magnitudes = &magnitudes[locate(burst)];
        let width = LEVEL_WINDOW_SAMPLES.min(magnitudes.len());
        let windows = magnitudes.windows(width).step_by(select_stride(magnitudes.len()));
        let mut smoothed: Vec<f32> =
            windows.map(|w| w.iter().sum::<f32>() / width as f32).collect();
        let threshold = estimate_quantile(&smoothed, 0.98) / 2.0;
        smoothed.retain(|&value| value >= threshold);
        estimate_quantile(&smoothed, 0.5).max(f32::MIN_POSITIVE)
    };
    let levels: Vec<f32> = bursts.iter().map(measure_level).collect();
    let typical_level = estimate_quantile(&levels, 0.5);
    let limit_to_off = |value: &f32| (value / typical_level).min(MAX_NOISY_OFF_RATIO as f32 * 0.8);
    let mut envelope: Vec<f32> = magnitudes.iter().map(limit_to_off).collect();
    for (burst, level) in bursts.iter().zip(levels) {
        let pairs = envelope[locate(burst)].iter_mut().zip(&magnitudes[locate(burst)]);
        // Impulses are limited, so that they do not dominate the variance.
        pairs.for_each(|(value, magnitude)| *value = (magnitude / level).min(1.5));
    }
    (envelope, typical_level)
}

fn correlate(samples: &[C32], lag: usize) -> C64 {
    dot(samples, samples.get(lag..).unwrap_or_default())
}

/// The magnitude of each pulse's autocorrelation at a third of its width, weighted by its width.
fn measure_pulse_coherence(channel: &Channel<'_>, pulses: &[Range<usize>]) -> f64 {
    let (mut sum, mut count) = (0.0, 0.0);
    for pulse in pulses.iter().filter(|pulse| pulse.len() > 1) {
        let (samples, lag) = (&channel.samples[pulse.clone()], pulse.len().div_ceil(3));
        let power = mean_power(samples).max(f64::MIN_POSITIVE);
        sum += correlate(samples, lag).norm() / power;
        count += (pulse.len() - lag) as f64;
    }
    sum / f64::max(count, 1.0)
}

/// The mean cosine of the carrier's phase change from the end of a pulse to the start of the next.
fn measure_gap_cosine(channel: &Channel<'_>, pulses: &[Range<usize>], carrier: f64) -> f64 {
    let cosine = |[a, b]: &[Range<usize>; 2]| {
        let (before, after) =
            (a.end.saturating_sub(2), (b.start + 1).min(channel.samples.len() - 1));
        let change = to_c64(channel.samples[after] * channel.samples[before].conj());
        (change.arg() - TAU * carrier * (after - before) as f64).cos()
    };
    pulses.array_windows().map(cosine).sum::<f64>() / (pulses.len() - 1) as f64
}

/// The mean envelope of each chip, from 0 for off to 1 for on. The clock restarts at every edge.
fn sample_chips(envelope: &[f32], train: &PulseTrain, period: f64, max_gap: usize) -> Vec<f32> {
    let integral = Integral::new(envelope);
    let edges: Vec<f64> = train.pulses.iter().flat_map(|pulse| [pulse.start, pulse.end]).collect();
    let mut chips = Vec::new();
    for (index, &[start, end]) in edges.array_windows().enumerate() {
        if index.is_multiple_of(2) || end - start <= max_gap as f64 {
            let count = ((end - start) / period).round().max(1.0);
            let length = (end - start) / count;
            let level = |k| integral.average(start + k as f64 * length, length) as f32 - train.low;
            chips.extend((0..count as usize).map(|k| level(k) / (train.high - train.low)));
        }
    }
    chips
}
