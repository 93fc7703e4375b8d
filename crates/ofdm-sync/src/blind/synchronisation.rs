//! From a detection to resource grids.

use std::cmp::Reverse;
use std::ops::Range;

use mimo_core::{C32, FrameView};
use mimo_dsp::vector::mean_power;

use super::converter::Converter;
use super::description::{Run, describe_runs};
use super::detection::Detection;
use super::prefixes::{MIN_LOOP_COHERENCE_RATIO, Prefixes};
use super::refinement::{Refinement, SymbolClock, refine};
use super::spectra::select_strongest_rows;
use super::timing::{PrefixModel, find_bursts, fit_line};
use crate::grid::Demodulator;
use crate::transmission::Transmission;

/// The antennas that time the symbols.
const TIMING_ANTENNAS: usize = 2;
/// The symbols of one burst that are demodulated. A channel is seldom constant for longer.
const MAX_RUN_SYMBOLS: usize = 256;
/// The bursts that are demodulated, longest first, unless they have that many symbols before.
const MAX_RUNS: usize = 16;
/// The elements of one run on one antenna at most, which bounds time and memory for large FFTs.
const MAX_RUN_ELEMENTS: usize = 1 << 18;
/// The fewest symbols of a signal.
const MIN_SYMBOLS: usize = 6;
/// The periods that an excerpt must span to confirm a detection by itself.
const MIN_EXCERPT_SYMBOLS: f64 = 32.0;
/// The FFT size is refined until it moves the outermost subcarrier by less than this many spacings,
const FFT_SIZE_TOLERANCE: f64 = 0.003;
/// or this many times.
const MAX_ITERATIONS: usize = 3;
/// A symbol's body correlates with the next symbol by less than this fraction of the prefix's coherence.
const MAX_BODY_COHERENCE_RATIO: f64 = 0.3;
/// The timed symbols must be able to give this fraction of the correlation that was detected. That of
/// a comb of single carriers is spread over all times, and a few periods match a prefix by chance.
const MIN_EXPLAINED_CORRELATION: f64 = 0.25;
/// The power within a period varies by less than this ratio.
const MIN_POWER_RATIO: f64 = 0.5;

/// Times and demodulates the signal of `detection`. `None` if `frame` has no burst of it, or its
/// symbols do not occupy many subcarriers at once.
pub fn synchronise(frame: FrameView<'_>, detection: &Detection) -> Option<Transmission> {
    // A false detection then costs the same in a frame of any length.
    let excerpt = frame.window(detection.samples.clone());
    let mut converter = Converter::new(detection);
    if frame.samples() > 2 * excerpt.samples()
        && excerpt.samples() as f64 > MIN_EXCERPT_SYMBOLS * detection.period
    {
        let within_excerpt = Detection { samples: 0..excerpt.samples(), ..detection.clone() };
        synchronise_frame(excerpt, &within_excerpt, &mut converter)?;
    }
    synchronise_frame(frame, detection, &mut converter)
}

fn synchronise_frame(
    frame: FrameView<'_>,
    detection: &Detection,
    converter: &mut Converter,
) -> Option<Transmission> {
    let rows = select_strongest_rows(frame, TIMING_ANTENNAS);
    let gain = mean_power(rows[0]).sqrt().recip() as f32;
    let bursts = time_bursts(&rows, gain, converter, detection)?;
    let runs = demodulate_runs(frame, gain, &bursts, detection, converter);
    let to_span = |starts: &Vec<f64>| {
        let end = starts.last().map_or(0.0, |last| last + detection.period);
        starts[0] as usize..(end as usize).min(frame.samples())
    };
    let transmission = describe_runs(runs, converter)?;
    Some(Transmission {
        spans: join_spans(bursts.iter().map(to_span), detection.fft_size),
        ..transmission
    })
}

/// Whether the timed prefixes are what OFDM gives, and not an echo, pulses or a looped signal.
fn is_cyclic_prefix(refinement: &Refinement, detection: &Detection) -> bool {
    let Refinement { coherence, body_coherence, power_ratio, .. } = *refinement;
    tracing::debug!(coherence, body_coherence, power_ratio, "prefix confirmation");
    body_coherence < MAX_BODY_COHERENCE_RATIO * coherence
        && power_ratio > MIN_POWER_RATIO
        && coherence > MIN_LOOP_COHERENCE_RATIO * detection.max_correlation
}

/// The start of each prefix of each burst, in input samples.
fn time_bursts(
    rows: &[&[C32]],
    gain: f32,
    converter: &Converter,
    detection: &Detection,
) -> Option<Vec<Vec<f64>>> {
    let (ratio, period) = (converter.ratio(), detection.period);
    let model = PrefixModel {
        fft_size: converter.native_size,
        period: period * ratio,
        bandwidth: converter.bandwidth / ratio,
        coherence: (detection.correlation * period / (period - detection.fft_size))
            .clamp(0.1, 0.85),
    };
    let native = converter.convert(rows, gain)?;
    let mut bursts = find_bursts(native.view(), &model);
    let block = [detection.samples.start, detection.samples.end].map(|n| n as f64 * ratio);
    let timed_fraction = measure_timed_fraction(native.row(0), block, &bursts, model.period);
    bursts.iter_mut().flatten().for_each(|start| *start /= ratio);
    let symbol_count: usize = bursts.iter().map(Vec::len).sum();
    tracing::debug!(
        ?detection,
        burst_count = bursts.len(),
        symbol_count,
        timed_fraction,
        "symbol timing"
    );
    let explains_correlation = timed_fraction > MIN_EXPLAINED_CORRELATION * model.coherence;
    (symbol_count >= MIN_SYMBOLS && explains_correlation).then_some(bursts)
}

/// The fraction of the energy of `row`, between the ends of `block`, that lies in the `bursts`.
fn measure_timed_fraction(row: &[C32], block: [f64; 2], bursts: &[Vec<f64>], period: f64) -> f64 {
    let measure_energy = |ends: [f64; 2]| {
        let [start, end] = ends.map(|n| (n.clamp(block[0], block[1]) as usize).min(row.len()));
        if start < end { mean_power(&row[start..end]) * (end - start) as f64 } else { 0.0 }
    };
    let spans =
        bursts.iter().filter_map(|starts| Some([*starts.first()?, starts.last()? + period]));
    spans.map(measure_energy).sum::<f64>() / measure_energy(block)
}

/// Demodulates the longest bursts. The first of them refines the FFT size of `converter`, and must
/// confirm the detection.
fn demodulate_runs(
    frame: FrameView<'_>,
    gain: f32,
    bursts: &[Vec<f64>],
    detection: &Detection,
    converter: &mut Converter,
) -> Vec<Run> {
    let period = detection.period;
    let mut longest: Vec<&Vec<f64>> = bursts.iter().collect();
    longest.sort_by_key(|starts| Reverse(starts.len()));
    let mut remaining =
        (MAX_RUN_ELEMENTS / converter.native_size).clamp(MIN_SYMBOLS, MAX_RUN_SYMBOLS);
    let mut runs: Vec<Run> = Vec::new();
    for starts in longest.into_iter().take(MAX_RUNS) {
        if starts.len() > remaining && !runs.is_empty() {
            break;
        }
        let starts = &starts[..starts.len().min(remaining)];
        remaining -= starts.len();
        let offsets =
            (0..).zip(starts).map(|(i, start)| (f64::from(i), start - f64::from(i) * period));
        let (start, slope) = fit_line(&offsets.collect::<Vec<_>>(), MIN_SYMBOLS.pow(2) as f64);
        let clock = SymbolClock { start, period: period + slope, symbol_count: starts.len() };
        let iteration_count = if runs.is_empty() { MAX_ITERATIONS } else { 0 };
        runs.extend(demodulate_run(frame, gain, clock, converter, iteration_count));
        if iteration_count > 0
            && runs.iter().any(|run| !is_cyclic_prefix(&run.refinement, detection))
        {
            return Vec::new();
        }
    }
    runs
}

/// Demodulates the symbols of `clock`, after up to `iteration_count` corrections of the FFT size.
fn demodulate_run(
    frame: FrameView<'_>,
    gain: f32,
    clock: SymbolClock,
    converter: &mut Converter,
    iteration_count: usize,
) -> Option<Run> {
    let first = (clock.start - clock.period).max(0.0) as usize;
    let window = frame.window(first..clock.locate(clock.symbol_count + 1) as usize);
    let rows: Vec<&[C32]> = window.rows().collect();
    let clock = SymbolClock { start: clock.start - first as f64, ..clock };
    let mut iteration = 0;
    let (native, refinement) = loop {
        let (native, ratio) = (converter.convert(&rows, gain)?, converter.ratio());
        let refinement = refine(native.view(), converter.native_size, clock.resample(ratio))?;
        let error = refinement.fft_size_error / ratio;
        tracing::debug!(converter.fft_size, error, refinement.coherence, ?refinement.clock, refinement.window_offset, "prefix fit");
        if iteration == iteration_count
            || error.abs() * converter.bandwidth / 2.0 < FFT_SIZE_TOLERANCE
        {
            break (native, refinement);
        }
        converter.fft_size += error;
        iteration += 1;
    };
    let prefix_length = refinement.clock.period - converter.native_size as f64;
    let demodulator = Demodulator {
        fft_size: converter.native_size,
        subcarriers: &converter.list_subcarriers(),
        carrier: refinement.carrier,
        window_advance: prefix_length - refinement.window_offset,
    };
    let starts: Vec<f64> = (0..clock.symbol_count)
        .map(|symbol| refinement.clock.locate(symbol) + prefix_length)
        .collect();
    // The first run, which alone is iterated, also shows what the prefixes hold.
    let prefixes =
        (iteration_count > 0).then(|| Prefixes::measure(native.view(), converter, &refinement));
    Some(Run { grid: demodulator.demodulate(native.view(), &starts), refinement, prefixes })
}

/// Joins the spans that are less than `max_gap` samples apart.
fn join_spans(spans: impl Iterator<Item = Range<usize>>, max_gap: f64) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if (span.start as f64) < last.end as f64 + max_gap => last.end = span.end,
            _ => joined.push(span),
        }
    }
    joined
}
