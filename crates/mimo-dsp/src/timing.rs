//! Non-data-aided symbol timing, from the spectral line that linear modulations have at the symbol
//! rate.
//!
//! [`estimate_symbol_times`] assumes nothing but the approximate rate. [`estimate_clock_offset`]
//! starts from a known timing phase and estimates one parameter, so it works on a weaker line.

use std::f64::consts::TAU;

use mimo_core::{C32, C64};

use crate::curve::Curve;
use crate::kernels::mixer::derotate;
use crate::phase::track_phase;
use crate::spectrum::Spectrum;
use crate::window::taper;

/// The symbols dropped at each end, where the filters' transients lie.
const EDGE_MARGIN_SYMBOLS: f64 = 2.0;
/// The SNR of the symbol-rate line in each block from which the timing phase is tracked.
const TRACKING_BLOCK_SNR: f64 = 12.0;
/// The shortest such block, in symbols.
const MIN_BLOCK_SYMBOLS: f64 = 32.0;
/// The symbol times are linear over this many symbols, a quarter of the shortest block.
const KNOT_SYMBOLS: i64 = 8;
/// With this many blocks, a clock offset is always fitted.
const MIN_BLOCKS_FOR_SLOPE: usize = 4;

/// Band-edge (Godard) timing recovery: the times, in samples, of the symbols of a signal centred on
/// zero frequency. It tracks a drifting clock. `rate` is in symbols per sample, and `line_snr` is
/// the power of the symbol-rate line over that of the noise in one bin, for the whole record.
/// There are no times unless `rate` is above 0 and at most 2.
///
/// The two band edges carry the same data one `rate` apart, so the product of one with the other's
/// conjugate rotates with the clock, free of the data.
pub fn estimate_symbol_times(
    spectrum: &Spectrum,
    rate: f64,
    rolloff: f64,
    line_snr: f64,
) -> Vec<f64> {
    if !(f64::MIN_POSITIVE..=2.0).contains(&rate) {
        return Vec::new();
    }
    let (size, samples) = (spectrum.size() as f64, spectrum.sample_count() as f64);
    let half_width = rate * (rolloff / 2.0).clamp(0.05, 0.3);
    let filter_edge = |sign: f64| {
        let bin = (sign * rate / 2.0 * size).round();
        let bin_error = bin / size - sign * rate / 2.0;
        let gain = |f: f64| taper(f + bin_error, half_width / 3.0, half_width);
        let stop = half_width + 1.0 / size;
        (spectrum.downconvert(bin as isize, stop, 4.0 * half_width, &gain), bin_error)
    };
    let ((upper, upper_error), (lower, lower_error)) = (filter_edge(1.0), filter_edge(-1.0));
    let mut band_edge_product = vec![C32::ZERO; upper.view().samples()];
    for (upper, lower) in upper.view().rows().zip(lower.view().rows()) {
        let pairs = band_edge_product.iter_mut().zip(upper.iter().zip(lower));
        pairs.for_each(|(z, (u, l))| *z += u * l.conj());
    }
    derotate(&mut band_edge_product, &Curve::line(0.0, (lower_error - upper_error) / upper.rate()));

    let block_count =
        (line_snr / TRACKING_BLOCK_SNR).min(samples * rate / MIN_BLOCK_SYMBOLS).max(1.0) as usize;
    let timing_phase = track_phase(&band_edge_product, band_edge_product.len() / block_count)
        .smooth(usize::from(block_count >= MIN_BLOCKS_FOR_SLOPE))
        .rescale_time(0.0, 1.0 / upper.rate());
    // Symbol k is at the t where rate · t + timing_phase(t) = k, found by fixed-point iteration.
    let first = (timing_phase.at(0.0) + EDGE_MARGIN_SYMBOLS).ceil() as i64;
    let last = (rate * samples + timing_phase.at(samples) - EDGE_MARGIN_SYMBOLS).floor() as i64;
    let (mut phase, period) = (timing_phase.at(0.0), rate.recip());
    let mut solve = |k: i64| {
        for _ in 0..2 {
            phase = timing_phase.at((k as f64 - phase) * period);
        }
        (k as f64 - phase) * period
    };
    let (mut times, mut time) =
        (Vec::with_capacity((last + 1 - first).max(0) as usize), solve(first));
    for k in (first..=last).step_by(KNOT_SYMBOLS as usize) {
        let next = solve(k + KNOT_SYMBOLS);
        let step = (next - time) / KNOT_SYMBOLS as f64;
        times.extend((0..KNOT_SYMBOLS.min(last + 1 - k)).map(|i| time + step * i as f64));
        time = next;
    }
    times
}

/// The minimum number of blocks from which a clock offset is estimated.
const MIN_OFFSET_BLOCKS: usize = 3;
/// An offset is reported only if it increases the line's in-phase amplitude by this ratio.
const MIN_COHERENT_GAIN: f64 = 1.01;

/// Square-law (Oerder and Meyr) estimation of the relative error of the symbol period, for a signal
/// whose timing is exact at the start of the first block; 0 unless the error is significant.
///
/// `measure_power(start)` returns the mean power of `block_symbols` matched-filter outputs, at the
/// nominal period from `start` symbols on. It is called at three phases of each block.
pub fn estimate_clock_offset(
    block_count: usize,
    block_symbols: usize,
    measure_power: &mut dyn FnMut(f64) -> f64,
) -> f64 {
    if block_count < MIN_OFFSET_BLOCKS {
        return 0.0;
    }
    let measure_line = |block: usize| -> C64 {
        let terms = [0.0, 1.0 / 3.0, 2.0 / 3.0].map(|phase| {
            C64::from_polar(measure_power((block * block_symbols) as f64 + phase), TAU * phase)
        });
        terms.into_iter().sum()
    };
    let lines: Vec<C64> = (0..block_count).map(measure_line).collect();
    // Each lag refines the radians per block that the shorter ones gave, so no phase is ambiguous.
    let lags = std::iter::successors(Some(1), |lag| Some(lag * 2));
    let rotation = lags.take_while(|lag| 3 * lag <= 2 * block_count).fold(0.0, |rotation, lag| {
        let product: C64 =
            lines.iter().zip(&lines[lag..]).map(|(early, late)| late * early.conj()).sum();
        rotation + (product * C64::cis(-rotation * lag as f64)).arg() / lag as f64
    });
    // The initial phase is known, so the test is on the real part.
    let in_phase = |rotation: f64| -> f64 {
        lines.iter().enumerate().map(|(i, z)| (z * C64::cis(-rotation * (i as f64 + 0.5))).re).sum()
    };
    let is_significant = in_phase(rotation) > MIN_COHERENT_GAIN * in_phase(0.0).abs();
    if is_significant { rotation / (TAU * block_symbols as f64) } else { 0.0 }
}
