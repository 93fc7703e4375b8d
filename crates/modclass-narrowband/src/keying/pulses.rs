//! Two levels without a clock, and the chip period that their edges may have.

use std::borrow::Cow;
use std::ops::Range;

use mimo_dsp::stats::quantile;

use crate::kernels::{sum_cosines, sum_excess};
use crate::series::{compute_mean, compute_variance, halve_rate, select_stride};

/// The fewest pulses that are fitted.
const MIN_PULSES: usize = 5;
/// The fewest values of an octave: four for each of those pulses and their gaps.
const MIN_OCTAVE_VALUES: usize = 8 * MIN_PULSES;
/// Noise has about this separability, and n pulses of it at most `SEPARABILITY_MARGIN` / √n more.
const NOISE_SEPARABILITY: f64 = 0.7;
const SEPARABILITY_MARGIN: f64 = 0.5;
/// The iterations of the two-means threshold.
const THRESHOLD_ITERATIONS: usize = 4;
/// The hysteresis on each side of the threshold, as a fraction of the distance between the levels.
const HYSTERESIS: f32 = 0.12;
/// The quantile of the durations that represents the shortest pulse or gap.
pub const SHORTEST_QUANTILE: f64 = 0.15;
/// The chip period is searched between these multiples of the mean of the shortest pulse and gap.
const PERIOD_RANGE: [f64; 2] = [0.3, 1.4];
/// The ratio of consecutive trial periods.
const PERIOD_STEP: f64 = 1.008;
/// Intervals of more than this many chips do not count: they may span two packets.
const MAX_INTERVAL_CHIPS: f64 = 10.0;
/// The most intervals that are used.
const MAX_INTERVALS: usize = 400;
/// The mean cosine of the intervals' phases from which they are multiples of a period. It is that
/// of an RMS error of 0.19 chips.
const MIN_LATTICE_COHERENCE: f64 = 0.5;
/// It also has this many standard deviations, and this fraction of the best period's value.
const LATTICE_SIGMAS: f64 = 3.5;
const MIN_RELATIVE_COHERENCE: f64 = 0.85;

/// A sequence that alternates between two levels.
pub struct PulseTrain {
    pub low: f32,
    pub high: f32,
    /// The fraction of the variance that the two levels explain (Otsu, 1979): 0.64 for Gaussian
    /// values, 0.75 for uniform ones and 0.81 for a sinusoid.
    pub separability: f64,
    /// The times at the high level, in samples.
    pub pulses: Vec<Range<f64>>,
}

/// A sequence at one octave of smoothing, divided into two classes by the two-means threshold.
struct Octave<'a> {
    values: Cow<'a, [f32]>,
    decimation: f64,
    threshold: f32,
    separability: f64,
}

impl<'a> Octave<'a> {
    fn new(values: Cow<'a, [f32]>, decimation: f64) -> Self {
        let (centre, length) = (compute_mean(&values), values.len() as f64);
        let (mut threshold, mut between_variance) = (centre, 0.0);
        for _ in 0..THRESHOLD_ITERATIONS {
            let [count, excess] = sum_excess(&values, threshold as f32);
            let sum = excess + count * (threshold - centre);
            let [high, low] = [count, length - count].map(|n| sum / n.max(1.0));
            (threshold, between_variance) = (centre + (high - low) / 2.0, high * low);
        }
        let separability = between_variance / compute_variance(&values);
        Self { values, decimation, threshold: threshold as f32, separability }
    }

    /// The octaves of `values` for as long as smoothing raises the separability.
    fn list_improving(values: &'a [f32]) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(Self::new(values.into(), 1.0)), |last| {
            let next = Self::new(halve_rate(&last.values).into(), 2.0 * last.decimation);
            (next.values.len() >= MIN_OCTAVE_VALUES && next.separability > last.separability)
                .then_some(next)
        })
    }

    fn slice(&self) -> Option<PulseTrain> {
        let selected = self.values.iter().step_by(select_stride(self.values.len() / 2));
        let (highs, lows): (Vec<f32>, Vec<f32>) = selected.partition(|&&v| v > self.threshold);
        let [low, high] = [lows, highs].map(|values| quantile(&values, 0.5) as f32);
        // Output n of each halving is centred on input 2n + 1.5.
        let to_time = |index: f64| (index + 1.5) * self.decimation - 1.0;
        let pulses = find_pulses(&self.values, low.midpoint(high), HYSTERESIS * (high - low));
        let pulses: Vec<_> = pulses.iter().map(|p| to_time(p.start)..to_time(p.end)).collect();
        let separability = self.separability;
        (pulses.len() >= MIN_PULSES).then_some(PulseTrain { low, high, separability, pulses })
    }
}

/// The separability of `values` at their best octave of smoothing.
pub fn measure_best_separability(values: &[f32]) -> f64 {
    Octave::list_improving(values).last().map_or(0.0, |octave| octave.separability)
}

impl PulseTrain {
    /// The fit at the octave of smoothing that separates the levels best, if its separability
    /// exceeds `min_separability`.
    pub fn fit(values: &[f32], min_separability: f64) -> Option<Self> {
        let octaves = Octave::list_improving(values).filter(|o| o.separability > min_separability);
        octaves.collect::<Vec<_>>().iter().rev().find_map(Octave::slice)
    }

    /// Whether the separability exceeds what so few pulses may have by chance.
    pub fn is_significant(&self) -> bool {
        let chance = NOISE_SEPARABILITY + SEPARABILITY_MARGIN / (self.pulses.len() as f64).sqrt();
        self.separability > chance
    }

    pub fn list_widths(&self) -> Vec<f64> {
        self.pulses.iter().map(|pulse| pulse.end - pulse.start).collect()
    }

    pub fn list_gaps(&self) -> Vec<f64> {
        self.pulses.array_windows().map(|[a, b]| b.start - a.end).collect()
    }

    /// The longest period of which the intervals between edges of one direction are multiples.
    /// Those intervals do not depend on the threshold, or on a transmitter's turn-on delay.
    pub fn estimate_chip_period(&self) -> Option<f64> {
        let [width, gap] =
            [self.list_widths(), self.list_gaps()].map(|d| quantile(&d, SHORTEST_QUANTILE));
        let shortest = width.midpoint(gap);
        let pairs = self.pulses.array_windows();
        let intervals = pairs.flat_map(|[a, b]| [b.start - a.start, b.end - a.end]);
        let intervals = intervals.filter(|&interval| interval < MAX_INTERVAL_CHIPS * shortest);
        let intervals: Vec<f64> = intervals.take(MAX_INTERVALS).collect();
        let single_precision: Vec<f32> = intervals.iter().map(|&value| value as f32).collect();
        let measure_coherence = |period: f64| {
            f64::from(sum_cosines(&single_precision, period.recip() as f32))
                / intervals.len().max(1) as f64
        };
        let [lowest, highest] = PERIOD_RANGE.map(|ratio| ratio * shortest);
        let periods = std::iter::successors(Some(highest), |period| Some(period / PERIOD_STEP));
        let periods = periods.take_while(|&period| period > lowest);
        let trials: Vec<(f64, f64)> = periods.map(|p| (p, measure_coherence(p))).collect();
        let best = trials.iter().map(|&(_, coherence)| coherence).fold(0.0, f64::max);
        let chance = LATTICE_SIGMAS / (2.0 * intervals.len() as f64).sqrt();
        let threshold = MIN_LATTICE_COHERENCE.max(chance).max(MIN_RELATIVE_COHERENCE * best);
        let &(period, _) = trials.iter().find(|&&(_, coherence)| coherence > threshold)?;
        // Least squares on the intervals that are near a multiple.
        let refine = |period: f64, _| {
            let chips = intervals.iter().map(|&interval| (interval, (interval / period).round()));
            let inliers = chips.filter(|(interval, n)| (interval / period - n).abs() < 1.0 / 3.0);
            let (time, count) = inliers.fold((0.0, 0.0), |(t, c), (i, n)| (t + i, c + n));
            if count > 0.0 { time / count } else { period }
        };
        Some((0..2).fold(period, refine))
    }
}

/// A Schmitt trigger. Each edge is the interpolated last crossing of `threshold`.
fn find_pulses(values: &[f32], threshold: f32, hysteresis: f32) -> Vec<Range<f64>> {
    let mut start = values.first().is_some_and(|&value| value > threshold).then_some(0.0);
    let (mut pulses, mut crossing) = (Vec::new(), 0.0);
    for (index, &[previous, value]) in values.array_windows().enumerate() {
        if (previous > threshold) != (value > threshold) {
            crossing = index as f64 + f64::from((threshold - previous) / (value - previous));
        }
        match start {
            None if value > threshold + hysteresis => start = Some(crossing),
            Some(time) if value < threshold - hysteresis => {
                pulses.push(time..crossing);
                start = None;
            }
            _ => {}
        }
    }
    pulses.extend(start.map(|time| time..values.len() as f64 - 1.0));
    pulses
}
