//! Removes the carrier and the multipath from a known transmitter's symbols.

use std::ops::RangeInclusive;

use mimo_core::{C32, Frame};
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::{max_autocorrelation, negative_excess_kurtosis, strongest_channel};
use mimo_dsp::{derotate, vector};

use super::equalise::{equalise, extract_dominant_stream};
use super::features::is_improper;
use super::known_carrier::track_carrier;
use super::multipath::cancel_multipath;

/// Random data keep their mean and their correlations at these lags under this, plus this many
/// standard errors. Patterned data and carriers need the full search.
const CORRELATION_LAGS: RangeInclusive<usize> = 1..=4;
const MAX_CORRELATION: f64 = 0.05;
const MAX_MULTIPATH_CORRELATION: f64 = 0.5;
const CORRELATION_DEVIATIONS: f64 = 3.0;
/// Interference under this power (−35 dB) is not worth an equaliser. Noise exceeds this multiple of
/// its estimate's variance at one of the lags with a probability under 10⁻³.
const MIN_INTERFERENCE_POWER: f64 = 3e-4;
const INTERFERENCE_THRESHOLD: f64 = 10.0;

/// The equalised symbols without their carrier, and its offset in cycles per symbol if it has a
/// line; `None` for symbols that are not random data.
pub(super) fn remove_carrier_and_multipath(
    mut symbols: Frame,
    mut midpoints: Frame,
) -> Option<(Frame, Option<f64>)> {
    let count = symbols.samples() as f64;
    let max_correlation = |frame: &Frame| {
        max_autocorrelation(strongest_channel(frame.rows()), CORRELATION_LAGS)
            - CORRELATION_DEVIATIONS / count.sqrt()
    };
    let mut correlation = max_correlation(&symbols);
    if correlation > MAX_MULTIPATH_CORRELATION {
        return None;
    }
    let mut offset = None;
    let mut remove_carrier = |frames: &mut [&mut Frame]| {
        let Some(estimate) = track_carrier(&extract_dominant_stream(frames[0])) else { return };
        let rows = frames.iter_mut().flat_map(|frame| frame.rows_mut());
        rows.for_each(|row| derotate(row, &estimate.phase));
        *offset.get_or_insert(0.0) += estimate.phase.mean_slope(count);
    };
    remove_carrier(&mut [&mut symbols, &mut midpoints]);
    let is_real = symbols.rows().any(is_improper);
    let equalised = match symbols.antennas() {
        1 if !has_interference(symbols.row(0), is_real) => None,
        1 => equalise(
            symbols.row(0),
            midpoints.row(0),
            is_real,
            &Repetitions::none(symbols.samples()),
        )
        .and_then(|z| Frame::new(z, 1).ok()),
        _ => cancel_multipath(&symbols, &symbols, is_real),
    };
    if let Some(equalised) = equalised {
        symbols = equalised;
        remove_carrier(&mut [&mut symbols]);
        correlation = max_correlation(&symbols);
    }
    (correlation < MAX_CORRELATION).then_some((symbols, offset))
}

/// A score test for an equaliser: whether the gradient of the kurtosis with respect to any near tap
/// is significant. Its variance falls with the dispersion of the symbols, unlike a correlation's.
fn has_interference(symbols: &[C32], is_real: bool) -> bool {
    let (count, power) = (symbols.len() as f64, vector::mean_power(symbols));
    let kurtosis = negative_excess_kurtosis(symbols);
    let (inverse_power, modulus) = (power.recip() as f32, (2.0 - kurtosis) as f32);
    let errors: Vec<C32> =
        symbols.iter().map(|z| z * (z.norm_sqr() * inverse_power - modulus)).collect();
    let variance = vector::mean_power(&errors) / power / count;
    let threshold =
        INTERFERENCE_THRESHOLD * variance + MIN_INTERFERENCE_POWER * kurtosis * kurtosis;
    let is_significant =
        |gradient: mimo_core::C64| (gradient / (count * power)).norm_sqr() > threshold;
    // A path in quadrature leaves the modulus of real symbols unchanged, but not their axis.
    let is_off_axis = |lag: usize| {
        mimo_dsp::stats::autocorrelation(symbols, lag) > CORRELATION_DEVIATIONS / count.sqrt()
    };
    is_significant(vector::sum_and_peaks(&errors).0 * power.sqrt()) || { CORRELATION_LAGS }.any(
        |lag| {
            is_significant(vector::dot(symbols, &errors[lag..]))
                || is_significant(vector::dot(&errors, &symbols[lag..]))
                || (is_real && is_off_axis(lag))
        },
    )
}
