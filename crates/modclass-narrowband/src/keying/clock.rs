//! Symbol rate and timing from the spectral line of the squared slope.

use std::f64::consts::LN_2;

use mimo_core::C32;
use mimo_dsp::fft::{next_fast_length, transform_padded};
use mimo_dsp::phase::unwrap_cycles;
use mimo_dsp::spectral_line::find_strongest_line;
use mimo_dsp::vector::mean_power;

use crate::kernels::compute_phase;
use crate::series::{Integral, compute_mean, estimate_quantile, halve_rate, smooth};

/// The rates that each octave searches, in cycles per its own sample. Octaves overlap.
const OCTAVE_RATES: [f64; 2] = [0.11, 0.3];
/// The highest rate of the first octave.
const MAX_RATE: f64 = 0.46;
/// The fewest samples of an octave.
const MIN_OCTAVE_SAMPLES: usize = 64;
/// A line has this multiple of the mean power of its neighbourhood; noise has with probability e⁻⁵.
const MIN_PROMINENCE: f64 = 5.0;
/// Noise reaches this prominence in any octave with a probability under 10⁻³.
const SIGNIFICANT_PROMINENCE: f64 = 20.0;
/// A tone has this prominence over a wide range of frequencies, in which data has a slope.
const TONE_PROMINENCE: f64 = 100.0;
/// The parts of an octave, each with its own reference level and strongest line.
const PARTS_PER_OCTAVE: usize = 3;
/// Lines within this fraction of each other are one.
const RATE_TOLERANCE: f64 = 0.01;
/// The radii, in symbols, over which the timing may be averaged.
const TIMING_RADII: [usize; 4] = [12, 48, 192, 768];
/// The averaged timing phasor needs this SNR, for an RMS error of 2% of a symbol.
const MIN_TIMING_SNR: f64 = 30.0;

/// A periodicity of the transitions.
#[derive(Clone, Copy, Debug)]
pub struct ClockLine {
    /// In cycles per sample.
    pub rate: f64,
    /// The line's power over the mean power of its neighbourhood.
    pub prominence: f64,
}

impl ClockLine {
    pub fn is_significant(&self) -> bool {
        self.prominence > SIGNIFICANT_PROMINENCE
    }
}

/// The candidate symbol rates of `values`, most prominent first.
pub fn find_clock_lines(values: &[f32]) -> Vec<ClockLine> {
    let (mut octave, mut decimation, mut lines) = (values.to_vec(), 1.0, Vec::new());
    while octave.len() >= MIN_OCTAVE_SAMPLES {
        let [low, high] = OCTAVE_RATES;
        let high = if decimation == 1.0 { MAX_RATE } else { high };
        let slopes: Vec<f32> = octave.array_windows().map(|[a, _, b]| (b - a) * (b - a)).collect();
        let found = find_lines(&slopes, low, high).into_iter();
        lines.extend(found.map(|line| ClockLine { rate: line.rate / decimation, ..line }));
        (octave, decimation) = (halve_rate(&octave), 2.0 * decimation);
    }
    lines.sort_by(|a, b| b.prominence.total_cmp(&a.prominence));
    let mut distinct: Vec<ClockLine> = Vec::new();
    for line in lines {
        if distinct.iter().all(|other| (other.rate / line.rate - 1.0).abs() > RATE_TOLERANCE) {
            distinct.push(line);
        }
    }
    distinct
}

/// Whether the most prominent of the clock `lines` of `values` is significant, and cannot be a
/// product of tones in them.
pub fn has_symbol_clock(values: &[f32], lines: &[ClockLine]) -> bool {
    lines.first().filter(|line| line.is_significant()).is_some_and(|line| {
        !find_lines(values, line.rate / 4.0, (4.0 * line.rate).min(MAX_RATE))
            .iter()
            .any(|tone| tone.prominence > TONE_PROMINENCE)
    })
}

/// The prominent lines in the periodogram of `values`, between the frequencies `low` and `high`.
fn find_lines(values: &[f32], low: f64, high: f64) -> Vec<ClockLine> {
    let (centre, size) = (compute_mean(values) as f32, next_fast_length(values.len() * 3 / 2));
    let bins = transform_padded(values.iter().map(|value| C32::from(value - centre)), size);
    let powers: Vec<f32> = bins.iter().map(C32::norm_sqr).collect();
    let edge = |part: usize| low * (high / low).powf(part as f64 / PARTS_PER_OCTAVE as f64);
    let find_line = |part: usize| {
        let (start, end) = (edge(part), edge(part + 1));
        let peak = find_strongest_line(&powers, start.midpoint(end), (end - start) / 2.0);
        let [first, last] = [start, end].map(|frequency| (frequency * size as f64) as usize);
        let median = f64::from(estimate_quantile(&powers[first..=last], 0.5));
        // The median of an exponential variable is ln 2 times its mean.
        let prominence = LN_2 * peak.prominence.min(peak.power / median.max(f64::MIN_POSITIVE));
        (prominence > MIN_PROMINENCE).then_some(ClockLine { rate: peak.frequency, prominence })
    };
    (0..PARTS_PER_OCTAVE).filter_map(find_line).collect()
}

/// The start of each whole symbol, by square-law timing recovery (Oerder and Meyr, 1988) on the
/// slope. The timing is averaged over as few symbols as its SNR allows, so that it follows jumps.
pub fn recover_timing(integral: &Integral, rate: f64) -> Vec<f64> {
    let period = rate.recip();
    let symbol_count = (integral.duration() * rate) as usize;
    let quarters: Vec<f64> =
        (0..4 * symbol_count + 1).map(|i| integral.at(i as f64 * period / 4.0)).collect();
    let slope_power = |i: usize| match (i.checked_sub(2), quarters.get(i + 2)) {
        (Some(before), Some(after)) => {
            (after - 2.0 * quarters[i] + quarters[before]).powi(2) as f32
        }
        _ => 0.0,
    };
    let phasor = |k: usize| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|quarter| slope_power(4 * k + quarter));
        C32::new(a - c, b - d)
    };
    let phasors: Vec<C32> = (0..symbol_count).map(phasor).collect();
    let mut averaged = Vec::new();
    for radius in TIMING_RADII {
        averaged = smooth(&smooth(&phasors, radius), radius);
        let coherent_power = mean_power(&averaged);
        let noise_power = (mean_power(&phasors) - coherent_power) / (3 * radius) as f64;
        if coherent_power > MIN_TIMING_SNR * noise_power || radius >= symbol_count {
            break;
        }
    }
    let mut delay = 0.0;
    let locate = |(k, phasor): (usize, &C32)| {
        delay = unwrap_cycles(delay, compute_phase(*phasor).into());
        (k as f64 + delay) * period
    };
    let is_whole = |start: &f64| (0.0..=integral.duration() - period).contains(start);
    averaged.iter().enumerate().map(locate).filter(is_whole).collect()
}
