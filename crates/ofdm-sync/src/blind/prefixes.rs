//! What the prefixes of a run hold: how many of them are distinct, and at which frequencies.

use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::{C32, C64, FrameView, to_c32};
use mimo_dsp::stats::{max_by_score, mean, quantile};
use mimo_dsp::vector::dot;

use super::converter::Converter;
use super::refinement::{Refinement, SymbolClock, list_windows};
use crate::lag_spectrum::WindowPairs;

/// The symbols that are examined at most.
const MAX_SYMBOLS: usize = 96;
/// The longest repetition that is sought, in symbols.
const MAX_LOOP_SYMBOLS: usize = 16;
/// Prefixes repeat if they are this coherent, relative to a prefix and its copy. A lag that is half
/// a sample off leaves 0.78.
const MIN_REPETITION_RATIO: f64 = 0.7;
/// Only noise keeps a prefix from its copy, so it is about as coherent as any other repetition.
pub(super) const MIN_LOOP_COHERENCE_RATIO: f64 = 0.93;
/// The rest of a symbol differs if it has less than this fraction of the prefixes' repetition.
const MAX_BODY_RATIO: f64 = 0.5;
/// With fewer prefixes on all antennas, the coherence at one frequency errs by more than 0.125.
const MIN_SPECTRUM_TERMS: usize = 32;
/// The signal has this fraction of the highest coherence at its own frequencies.
const MIN_COHERENCE_RATIO: f32 = 0.6;
/// The highest coherence from which a neighbour can be told: an SNR of 0 dB.
const MIN_PEAK_COHERENCE: f32 = 0.5;
/// Incoherent power of this multiple (6 dB) of that among the subcarriers is another signal.
const MIN_NEIGHBOUR_RATIO: f32 = 4.0;

/// The measurements on the prefixes of one run.
pub(super) struct Prefixes {
    /// The number of symbols after which the prefixes repeat, or else the number of symbols. It is
    /// 0 if they are no cyclic prefixes: padding, which repeats while its symbols do not, or a
    /// chance correlation in a loop, which repeats better than it matches its copy.
    pub distinct_count: usize,
    /// The indices into the converter's subcarriers that no neighbouring signal occupies.
    pub own_subcarriers: Range<usize>,
    /// The noise among those, over that in the whole band.
    pub noise_ratio: f64,
}

impl Prefixes {
    /// `native` is the frame that `refinement` describes.
    pub fn measure(native: FrameView<'_>, converter: &Converter, refinement: &Refinement) -> Self {
        let symbol_count = refinement.clock.symbol_count;
        let clock = SymbolClock { symbol_count: symbol_count.min(MAX_SYMBOLS), ..refinement.clock };
        let subcarriers = converter.list_subcarriers();
        let (own_subcarriers, noise_ratio) = exclude_neighbours(
            native,
            converter.native_size,
            &clock,
            refinement.carrier,
            &subcarriers,
        )
        .unwrap_or((0..subcarriers.len(), 1.0));
        let distinct_count = find_repetition(native, converter.native_size, &clock, refinement);
        Self {
            distinct_count: distinct_count.unwrap_or(symbol_count),
            own_subcarriers,
            noise_ratio,
        }
    }
}

/// [`Prefixes::distinct_count`], if the prefixes repeat.
fn find_repetition(
    native: FrameView<'_>,
    fft_size: usize,
    clock: &SymbolClock,
    refinement: &Refinement,
) -> Option<usize> {
    let Refinement { window_offset, clean_length, coherence, .. } = *refinement;
    let prefix_length = clock.period - fft_size as f64;
    let correlate = |offset: f64, length: f64, lag: usize| {
        let (mut product, mut energy) = (C64::ZERO, f64::MIN_POSITIVE);
        for window in list_windows(clock, offset, length, native.samples().saturating_sub(lag)) {
            for row in native.rows() {
                let (early, late) =
                    (&row[window.clone()], &row[lag.min(row.len())..][window.clone()]);
                product += dot(early, late);
                energy += (dot(early, early).re + dot(late, late).re) / 2.0;
            }
        }
        product.norm() / energy
    };
    (1..=(clock.symbol_count / 2).min(MAX_LOOP_SYMBOLS)).find_map(|distance| {
        let nearest = (distance as f64 * clock.period) as usize;
        let measure = |lag| (correlate(window_offset - clean_length / 2.0, clean_length, lag), lag);
        let (repetition, lag) = max_by_score([nearest, nearest + 1].map(measure), |pair| pair.0)?;
        (repetition > MIN_REPETITION_RATIO * coherence).then(|| {
            let body = correlate(prefix_length, fft_size as f64 - prefix_length, lag);
            let is_padding = body < MAX_BODY_RATIO * repetition;
            let is_chance = coherence < MIN_LOOP_COHERENCE_RATIO * repetition.max(body);
            if is_padding || is_chance { 0 } else { distance }
        })
    })
}

/// [`Prefixes::own_subcarriers`] and [`Prefixes::noise_ratio`], if there is a neighbour: power at
/// either end of `subcarriers` that the prefixes do not repeat.
fn exclude_neighbours(
    native: FrameView<'_>,
    fft_size: usize,
    clock: &SymbolClock,
    carrier: f64,
    subcarriers: &[i32],
) -> Option<(Range<usize>, f64)> {
    let length = (clock.period as usize).saturating_sub(fft_size).min(fft_size);
    if clock.symbol_count * native.antennas() < MIN_SPECTRUM_TERMS {
        return None;
    }
    let firsts: Vec<f64> = (0..clock.symbol_count).map(|symbol| clock.locate(symbol)).collect();
    let pairs = WindowPairs { frame: native, scale: (&[], 1.0), length, lag: fft_size };
    let spectrum = pairs.measure_spectrum(&firsts, fft_size);
    let rotation = to_c32(C64::cis(-TAU * carrier * fft_size as f64));
    let split = |(product, energy): (&C32, &f32)| {
        let coherent = (product * rotation).re;
        (2.0 * coherent / energy, energy / 2.0 - coherent)
    };
    let (coherences, all_residuals): (Vec<f32>, Vec<f32>) =
        spectrum.products.iter().zip(&spectrum.energies).map(split).unzip();
    let first_bin = (subcarriers.first()? + fft_size as i32 / 2) as usize;
    let [coherences, residuals] =
        [&coherences, &all_residuals].map(|all| &all[first_bin..][..subcarriers.len()]);
    let peak = Some(quantile(coherences, 0.9) as f32).filter(|&peak| peak > MIN_PEAK_COHERENCE)?;
    let is_coherent = |&coherence: &f32| coherence > MIN_COHERENCE_RATIO * peak;
    let own =
        coherences.iter().position(is_coherent)?..coherences.iter().rposition(is_coherent)? + 1;
    let noise = quantile(&residuals[own.clone()], 0.5);
    let has_neighbour =
        |side: &[f32]| side.iter().any(|&power| power > MIN_NEIGHBOUR_RATIO * noise as f32);
    let start = if has_neighbour(&residuals[..own.start]) { own.start } else { 0 };
    let end = if has_neighbour(&residuals[own.end..]) { own.end } else { subcarriers.len() };
    (end - start < subcarriers.len()).then(|| (start..end, (noise / mean(&all_residuals)).min(1.0)))
}
