//! Tells a keyed carrier from one tone of a frequency-keyed signal, by what its gaps hold.
//!
//! This is the noncoherent detector of FSK, with the first tone's keying as the known data. It needs
//! neither a constant envelope nor an SNR in the band between the tones.

use std::ops::Range;

use mimo_core::C32;
use mimo_dsp::fft::{next_fast_length, transform_padded};
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::spectral_line::interpolate_frequency;
use mimo_dsp::stats::{max_by_score, quantile};
use mimo_dsp::vector::{add, total_power};

use crate::channel::Channel;

/// A segment has this fraction of the median length of the pulses or the gaps, without their edges,
const SEGMENT_FRACTION: f64 = 0.7;
/// and these limits, in input samples.
const SEGMENT_LENGTHS: [usize; 2] = [8, 256];
/// The most segments of the pulses, and of the gaps.
const MAX_SEGMENTS: usize = 64;
/// A second tone is this many reciprocal segment lengths from the first.
const MIN_DISTANCE_BINS: f64 = 1.5;
/// It has this fraction (−13 dB) of the first tone's power. The spurs that a clipped pulse
/// suppresses are weaker.
const MIN_POWER_RATIO: f32 = 0.05;
/// Its bin is stronger in the gaps by this ratio (3 dB), and its log by this many standard deviations.
const MIN_GAP_RATIO: f64 = 2.0;
const MIN_SIGMAS: f64 = 5.0;
/// Binary FSK has this fraction of the mean power in this fraction of the gaps; 4FSK in a third.
const MIN_PRESENT_POWER_RATIO: f32 = 0.3;
const MIN_OCCUPANCY: f64 = 0.75;

/// What the gaps of a keyed carrier hold.
pub enum GapContent {
    /// Nothing that the pulses do not hold too.
    Nothing,
    /// One other tone: the signal is binary FSK.
    Tone(SecondTone),
    /// The signal's power at varying frequencies: it hops, or has more tones, or is FM.
    Other,
}

/// A tone that is on while the channel's carrier is off.
#[derive(Clone, Copy, Debug)]
pub struct SecondTone {
    /// Its frequency less the carrier's, in cycles per input sample.
    pub offset: f64,
    /// Its power while it is on.
    pub power: f64,
}

/// Examines the input during the `gaps` between the `pulses` of `carrier`, all in the units of
/// `channel`.
pub fn examine_gaps(
    channel: &Channel<'_>,
    carrier: f64,
    pulses: &[Range<usize>],
    gaps: &[Range<usize>],
) -> GapContent {
    if let Some(content) = find_other_tones(channel, carrier, [pulses, gaps]) {
        return content;
    }
    if channel.is_power_modulated(pulses, gaps) { GapContent::Nothing } else { GapContent::Other }
}

/// `None` if no frequency is significantly stronger in the gaps.
fn find_other_tones(
    channel: &Channel<'_>,
    carrier: f64,
    pulses_and_gaps: [&[Range<usize>]; 2],
) -> Option<GapContent> {
    let measure_median = |spans: &[Range<usize>]| {
        quantile(&spans.iter().map(|span| span.len() as f64).collect::<Vec<_>>(), 0.5)
    };
    let [width, gap] = pulses_and_gaps.map(measure_median);
    let length = (SEGMENT_FRACTION * width.min(gap) / channel.rate) as usize;
    let length = length.clamp(SEGMENT_LENGTHS[0], SEGMENT_LENGTHS[1]);
    let size = next_fast_length(3 * length / 2);
    let [pulses, gaps] = pulses_and_gaps.map(|s| compute_periodograms(channel, s, length, size));
    let [on, off] = [&pulses, &gaps].map(|rows| average_rows(rows, size));

    let first_frequency = channel.centre + carrier * channel.rate;
    let is_apart = |&bin: &usize| {
        let distance = wrap_cycles(bin as f64 / size as f64 - first_frequency).abs();
        distance * length as f64 > MIN_DISTANCE_BINS
    };
    let excess = |bin: usize| off[bin] - on[bin];
    let first_power =
        (0..size).filter(|bin| !is_apart(bin)).map(|b| -excess(b)).fold(0.0, f32::max);
    let bin = max_by_score((0..size).filter(is_apart), |&bin| excess(bin).into())?;
    // The log of the mean of n exponential variables has a variance of about 1/n.
    let sigma = ((pulses.len() as f64).recip() + (gaps.len() as f64).recip()).sqrt();
    let min_ratio = MIN_GAP_RATIO.max((MIN_SIGMAS * sigma).exp());
    let is_significant = f64::from(off[bin]) > min_ratio * f64::from(on[bin])
        && excess(bin) > MIN_POWER_RATIO * first_power;
    is_significant.then(|| {
        let present = gaps.iter().filter(|row| row[bin] > MIN_PRESENT_POWER_RATIO * off[bin]);
        let occupancy = present.count() as f64 / gaps.len() as f64;
        tracing::trace!(occupancy, power_ratio = excess(bin) / first_power, "tone in the gaps");
        if occupancy < MIN_OCCUPANCY {
            return GapContent::Other;
        }
        let magnitude = |bin: usize| f64::from(excess(bin).max(0.0).sqrt());
        let frequency = interpolate_frequency(bin as isize, size, magnitude);
        GapContent::Tone(SecondTone {
            offset: wrap_cycles(frequency) - wrap_cycles(first_frequency),
            power: f64::from(excess(bin)) / (length * length) as f64,
        })
    })
}

/// The periodograms, of `size` bins, of segments of `length` input samples within `spans`.
fn compute_periodograms(
    channel: &Channel<'_>,
    spans: &[Range<usize>],
    length: usize,
    size: usize,
) -> Vec<Vec<f32>> {
    let divide = |span: &Range<usize>| {
        let samples = &channel.input[channel.to_input_span(span)];
        samples[samples.len() % length / 2..].chunks_exact(length)
    };
    let segments: Vec<&[C32]> = spans.iter().flat_map(divide).collect();
    let selected = segments.iter().step_by(segments.len().div_ceil(MAX_SEGMENTS).max(1));
    let transform = |segment: &&[C32]| transform_padded(segment.iter().copied(), size);
    selected.map(transform).map(|bins| total_power([&bins[..]].into_iter())).collect()
}

fn average_rows(rows: &[Vec<f32>], size: usize) -> Vec<f32> {
    let mut sums = vec![0.0; size];
    rows.iter().for_each(|row| add(row, &mut sums));
    sums.into_iter().map(|sum| sum / rows.len().max(1) as f32).collect()
}
