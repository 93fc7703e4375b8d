//! Fine estimates from a run of symbols: the period, the FFT window, the FFT size and the carrier.

use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::{C32, C64, FrameView, argmax, to_c32, to_c64};
use mimo_dsp::peak::interpolate_parabolic_peak;
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::mean_power;

use super::lag_product::{LagProduct, compute_moving_average};
use super::timing::fit_line;

/// The groups of symbols whose timings give the period.
const GROUP_COUNT: usize = 8;
/// The fraction of the prefix that is taken to be free of intersymbol interference.
const CLEAN_FRACTION: f64 = 0.3;
/// Fewer samples than this would be coherent by chance in a looped signal.
const MIN_CLEAN_LENGTH: f64 = 4.0;
/// The taps at distances 1 to 4 of a Hann-windowed differentiator, accurate to 0.3 cycles per sample.
const DIFFERENTIATOR: [f32; 4] = [0.905, -0.327, 0.115, -0.024];
/// A symbol whose body repeats with this fraction of the prefixes' coherence is a training symbol.
const TRAINING_COHERENCE_RATIO: f64 = 0.7;

/// Evenly spaced symbols, in samples.
#[derive(Clone, Copy, Debug)]
pub(super) struct SymbolClock {
    /// The start of the first prefix.
    pub start: f64,
    pub period: f64,
    pub symbol_count: usize,
}

impl SymbolClock {
    /// The start of the prefix of `symbol`.
    pub fn locate(&self, symbol: usize) -> f64 {
        self.start + symbol as f64 * self.period
    }

    /// The same instants at `ratio` times the sample rate.
    pub fn resample(self, ratio: f64) -> Self {
        Self { start: self.start * ratio, period: self.period * ratio, ..self }
    }
}

/// What the prefixes of a run show. Lengths are in samples.
#[derive(Clone, Debug)]
pub(super) struct Refinement {
    pub clock: SymbolClock,
    /// From the start of a prefix to the start of the FFT window with the least interference.
    pub window_offset: f64,
    /// The length of the part of a prefix around that start that is free of interference.
    pub clean_length: f64,
    /// The true FFT size less the assumed one.
    pub fft_size_error: f64,
    /// The residual carrier offset, in cycles per sample.
    pub carrier: f64,
    /// The power of noise and interference per sample and antenna.
    pub noise_variance: f64,
    /// The correlation coefficient between the clean part of the prefixes and its copy.
    pub coherence: f64,
    /// The median of that coefficient over the rest of each symbol, which only an echo raises.
    pub body_coherence: f64,
    /// The lowest power in a quarter of the period over the highest, which for pulses is low.
    pub power_ratio: f64,
    /// Whether each symbol is repeated beyond its prefix, as a preamble is.
    pub is_training: Vec<bool>,
}

/// Refines `clock` for symbols of about `fft_size` samples. `None` without power in the prefixes.
pub(super) fn refine(
    frame: FrameView<'_>,
    fft_size: usize,
    clock: SymbolClock,
) -> Option<Refinement> {
    let product = LagProduct::new(frame, fft_size, 1);
    let prefix_length = clock.period - fft_size as f64;
    let prefixes = list_windows(&clock, 0.0, prefix_length, product.products.len());
    let angle = sum_windows(&product, &prefixes).0.arg();
    let correlations = product.project(angle);
    let clock = track_clock(&correlations, &product.energies, clock, prefix_length);
    let prefix_length = Some(clock.period - fft_size as f64).filter(|length| *length > 0.0)?;

    let clean_length = (CLEAN_FRACTION * prefix_length).max(MIN_CLEAN_LENGTH).min(prefix_length);
    let symbols = 0..clock.symbol_count;
    let coherences = fold_coherence(
        &correlations,
        &product.energies,
        &clock,
        symbols,
        prefix_length,
        clean_length,
    );
    let window_offset =
        argmax(&coherences) as f64 - (coherences.len() / 2) as f64 + prefix_length / 2.0;
    let first = window_offset - clean_length / 2.0;
    let windows = list_windows(&clock, first, clean_length, product.products.len());
    let (correlation, energy) = sum_windows(&product, &windows);
    let coherence = Some(correlation.norm() / energy).filter(|c| c.is_finite())?;
    let sample_count = frame.antennas() * windows.iter().map(Range::len).sum::<usize>();

    let bodies = list_windows(&clock, prefix_length, fft_size as f64, product.products.len());
    let measure_body = |body: &Range<usize>| {
        let (product, energy) = sum_windows(&product, std::slice::from_ref(body));
        (product * C64::cis(-correlation.arg())).re / energy.max(f64::MIN_POSITIVE)
    };
    let body_coherences: Vec<f64> = bodies.iter().map(measure_body).collect();
    let repeats: Vec<bool> = body_coherences
        .iter()
        .map(|&body| body > TRAINING_COHERENCE_RATIO * coherence.max(0.7))
        .collect();
    Some(Refinement {
        clock,
        window_offset,
        clean_length,
        fft_size_error: estimate_lag_error(frame, fft_size, &windows, correlation.arg()),
        carrier: correlation.arg() / (TAU * fft_size as f64),
        noise_variance: (energy - correlation.norm()).max(0.0) / sample_count as f64,
        coherence,
        body_coherence: quantile(&body_coherences, 0.5),
        power_ratio: measure_power_ratio(frame, &clock),
        is_training: (0..repeats.len())
            .map(|i| repeats[i] || repeats[i.saturating_sub(1)])
            .collect(),
    })
}

/// For each symbol, the `length` samples from `offset` after its prefix's start, below `limit`.
pub(super) fn list_windows(
    clock: &SymbolClock,
    offset: f64,
    length: f64,
    limit: usize,
) -> Vec<Range<usize>> {
    let locate = |symbol| {
        let start = ((clock.locate(symbol) + offset).round() as usize).min(limit);
        start..(start + length.round().max(1.0) as usize).min(limit)
    };
    (0..clock.symbol_count).map(locate).collect()
}

/// The sums of the products and of the energies over `windows`.
fn sum_windows(product: &LagProduct, windows: &[Range<usize>]) -> (C64, f64) {
    windows.iter().cloned().flatten().fold((C64::ZERO, 0.0), |sums, n| {
        (sums.0 + to_c64(product.products[n]), sums.1 + f64::from(product.energies[n]))
    })
}

/// The lowest power in a quarter of the period over the highest, summed over the symbols.
fn measure_power_ratio(frame: FrameView<'_>, clock: &SymbolClock) -> f64 {
    let measure = |eighth: u8| -> f64 {
        let (offset, length) = (f64::from(eighth) * clock.period / 8.0, clock.period / 4.0);
        let windows = list_windows(clock, offset, length, frame.samples());
        windows.into_iter().flat_map(|window| frame.window(window).rows()).map(mean_power).sum()
    };
    let powers: Vec<f64> = (0..8).map(measure).collect();
    quantile(&powers, 0.0) / quantile(&powers, 1.0)
}

/// The correlation coefficient in a window of `width` samples, summed over `symbols`, for window
/// centres within a prefix length of the middle of the prefix.
fn fold_coherence(
    correlations: &[f32],
    energies: &[f32],
    clock: &SymbolClock,
    symbols: Range<usize>,
    prefix_length: f64,
    width: f64,
) -> Vec<f64> {
    let reach = prefix_length.ceil() as usize + 1;
    let fold = |values: &[f32]| {
        let mut sums = vec![0.0; 2 * reach + 1];
        for symbol in symbols.clone() {
            let first = clock.locate(symbol) + prefix_length / 2.0 - reach as f64;
            let fraction = first.fract() as f32;
            let tail = values.get(first as usize..).filter(|_| first >= 0.0).unwrap_or_default();
            for (sum, [early, late]) in sums.iter_mut().zip(tail.array_windows()) {
                *sum += early + fraction * (late - early);
            }
        }
        compute_moving_average(&sums, width as usize)
    };
    let pairs = fold(correlations).into_iter().zip(fold(energies));
    pairs
        .map(|(correlation, energy)| f64::from(correlation / energy.max(f32::MIN_POSITIVE)))
        .collect()
}

/// Fits a line through the timings of groups of symbols.
fn track_clock(
    correlations: &[f32],
    energies: &[f32],
    clock: SymbolClock,
    prefix_length: f64,
) -> SymbolClock {
    let group_length = clock.symbol_count.div_ceil(GROUP_COUNT).max(1);
    let measure = |first: usize| {
        let symbols = first..(first + group_length).min(clock.symbol_count);
        let centre = (symbols.start + symbols.end - 1) as f64 / 2.0;
        let coherences =
            fold_coherence(correlations, energies, &clock, symbols, prefix_length, prefix_length);
        let peak = argmax(&coherences);
        let values = coherences.get(peak.checked_sub(1)?..peak + 2)?.try_into().ok()?;
        let offset =
            peak as f64 - (coherences.len() / 2) as f64 + interpolate_parabolic_peak(values);
        // A preamble or a fade gives a group no timing of its own.
        (offset.abs() < 1.0 + prefix_length / 4.0).then_some((centre, offset))
    };
    let offsets: Vec<_> =
        (0..clock.symbol_count).step_by(group_length).filter_map(measure).collect();
    let (offset, slope) = fit_line(&offsets, GROUP_COUNT as f64);
    SymbolClock { start: clock.start + offset, period: clock.period + slope, ..clock }
}

/// One Gauss–Newton step for δ in x\[n + lag + δ\] = x\[n\] exp(i `angle`), over `windows`.
fn estimate_lag_error(
    frame: FrameView<'_>,
    lag: usize,
    windows: &[Range<usize>],
    angle: f64,
) -> f64 {
    let (reach, rotation) = (DIFFERENTIATOR.len(), to_c32(C64::cis(-angle)));
    let (mut gradient, mut curvature) = (0.0, f64::MIN_POSITIVE);
    let (mut frequency, mut energy) = (0.0, f64::MIN_POSITIVE);
    for row in frame.rows() {
        let differentiate = |n: usize| -> C32 {
            (1..).zip(DIFFERENTIATOR).map(|(d, tap)| (row[n + d] - row[n - d]) * tap).sum()
        };
        let samples = windows.iter().cloned().flatten();
        for n in samples.filter(|&n| n >= reach && n + lag + reach < row.len()) {
            let (early, late) = (row[n], row[n + lag] * rotation);
            let slopes = (differentiate(n), differentiate(n + lag) * rotation);
            gradient += f64::from(((slopes.0 + slopes.1).conj() * (early - late)).re) / 2.0;
            // Products of the two copies are free of the noise's power.
            curvature += f64::from((slopes.0.conj() * slopes.1).re);
            frequency += f64::from((early.conj() * slopes.1).im);
            energy += f64::from((early.conj() * late).re);
        }
    }
    // The free angle absorbs the part of the derivative that the mean frequency gives.
    let error = gradient / (curvature - frequency * frequency / energy);
    if error.is_finite() { error.clamp(-1.0, 1.0) } else { 0.0 }
}
