//! From half symbols to the symbols of OQPSK or π/2-BPSK.

use std::ops::RangeInclusive;

use mimo_core::{C32, Frame, FrameView, Matrix};
use mimo_dsp::phase::track_phase;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::negative_excess_kurtosis;
use mimo_dsp::{derotate, vector};

use super::pulse::classify_pulse;
use super::synchronise::HalfSymbolClock;
use crate::format::FormatKind;
use crate::pulse_shape::{self, Shape};
use crate::recover::conditioning::{ActiveSymbols, MIN_SYMBOLS, normalise_gain};
use crate::recover::demodulate::measure_power_density;
use crate::recover::equalise::{MIN_SYMBOLS_PER_TAP, apply_filter, covariance, equalise};
use crate::recover::features::excess_autocorrelation;
use crate::recover::segment::BurstSegment;
use crate::recover::symbol_test::SymbolTest;
use crate::signal::SymbolSegment;

/// The symbols of one segment. Rates and frequencies are in cycles per sample of the capture.
pub(super) struct OffsetDemodulated {
    pub(super) kind: FormatKind,
    pub(super) shape: Shape,
    pub(super) rate: f64,
    pub(super) carrier: f64,
    pub(super) power_density: f64,
    pub(super) spectral_snr: RangeInclusive<f64>,
    pub(super) kurtosis: f64,
    pub(super) symbol_segments: Vec<SymbolSegment>,
}

/// The roll-off, at the arm rate, of the filter for the first decisions.
const DEFAULT_ROLLOFF: f64 = 0.6;
/// The weaker arm has at least this fraction (−3 dB) of the other's power. BPSK has one arm.
const MIN_ARM_POWER_RATIO: f64 = 0.5;
/// The equaliser of OQPSK reaches at most this many half symbols to each side.
const MAX_EQUALISER_SPAN: usize = 8;
/// The decision-directed phase is measured in blocks of this many half symbols.
const PHASE_BLOCK_LENGTH: usize = 32;

/// `None` unless `segment` holds OQPSK or π/2-BPSK with data.
pub(super) fn demodulate(segment: &BurstSegment) -> Option<OffsetDemodulated> {
    let clock = HalfSymbolClock::recover(segment)?;
    let (spectrum, arm_rate) = (&clock.spectrum, clock.arm_rate);
    let filtered = Shape::with_rolloff(DEFAULT_ROLLOFF).apply_matched_filter(spectrum, arm_rate);
    let half_symbols = clock.sample(&filtered, 0.0).into_vec();
    let [in_phase, quadrature] = [0, 1].map(|arm| {
        half_symbols.iter().skip(arm).step_by(2).map(|z| f64::from(z.re * z.re)).sum::<f64>()
    });
    if in_phase.min(quadrature) <= MIN_ARM_POWER_RATIO * in_phase.max(quadrature) {
        return None;
    }
    let (format, shape) = classify_pulse(&clock, &decide_signs(&half_symbols))?;

    let step = if format.kind() == FormatKind::Offset { 2 } else { 1 };
    let rate = 2.0 * arm_rate / step as f64;
    let filtered = shape.apply_matched_filter(spectrum, rate);
    let (mut samples, mut midpoints) = (clock.sample(&filtered, 0.0), clock.sample(&filtered, 0.5));
    let repeats = Repetitions::find(samples.view());
    normalise_gain(&mut samples, &mut midpoints, &repeats);
    let symbols = match format.kind() {
        FormatKind::Offset => align_arms(samples.into_vec())?,
        _ => {
            equalise(samples.row(0), midpoints.row(0), true, &repeats).unwrap_or(samples.into_vec())
        }
    };

    let spectral_snr = pulse_shape::estimate_snr(&pulse_shape::estimate_psd(spectrum, rate), shape);
    let symbols = FrameView::single(&symbols).to_frame();
    let active = ActiveSymbols::detect(&symbols, *spectral_snr.end())?;
    let symbols: Frame = symbols.view().window(active.extent.clone()).to_frame();
    let kurtosis = test_symbols(&symbols)?;
    let times: Vec<f64> = active.extent.clone().map(|k| clock.times[step * k]).collect();
    let baseband = &segment.baseband;
    let carrier = baseband.centre + clock.carrier * baseband.rate;
    let to_segment = |(span, symbols)| {
        let (has_carrier_estimate, receiver_offsets) = (true, None);
        SymbolSegment { span, carrier, has_carrier_estimate, receiver_offsets, format, symbols }
    };
    Some(OffsetDemodulated {
        kind: format.kind(),
        shape,
        rate: rate * baseband.rate,
        carrier,
        power_density: measure_power_density(baseband, &segment.spectrum, clock.carrier, rate),
        spectral_snr,
        kurtosis,
        symbol_segments: active.split(baseband, &times, &symbols).map(to_segment).collect(),
    })
}

/// The negative excess kurtosis of `symbols`, if they are independent and clearly not Gaussian.
fn test_symbols(symbols: &Frame) -> Option<f64> {
    let novel = Repetitions::find(symbols.view()).select_novel(symbols.row(0));
    let test = SymbolTest {
        symbol_count: novel.len() as f64,
        kurtosis: negative_excess_kurtosis(&novel),
        line_power_fraction: 0.0,
        has_carrier: true,
        has_distinct_points: false,
        autocorrelation: excess_autocorrelation(&novel),
        is_rate_ambiguous: false,
    };
    tracing::debug!(?test, "testing half symbols");
    let is_data = novel.len() >= MIN_SYMBOLS && !test.rejects_rate() && !test.is_autocorrelated();
    (is_data && test.is_confirmed()).then_some(test.kurtosis)
}

fn decide_signs(half_symbols: &[C32]) -> Vec<C32> {
    half_symbols.iter().map(|z| z.re.signum().into()).collect()
}

/// The QPSK symbols in the `half_symbols` of OQPSK. A phase error mixes the arms instead of rotating
/// the symbols, so it is removed here, by decision-directed tracking and a widely linear equaliser.
fn align_arms(mut half_symbols: Vec<C32>) -> Option<Vec<C32>> {
    let decisions = decide_signs(&half_symbols);
    let span = (half_symbols.len() / (16 * MIN_SYMBOLS_PER_TAP)).clamp(1, MAX_EQUALISER_SPAN);
    let predicted = fit_filter(&[&decisions], &half_symbols, MAX_EQUALISER_SPAN.min(2 + span))?;
    let errors: Vec<C32> = half_symbols.iter().zip(&predicted).map(|(z, p)| z * p.conj()).collect();
    derotate(&mut half_symbols, &track_phase(&errors, PHASE_BLOCK_LENGTH).smooth(0));
    let conjugates: Vec<C32> = half_symbols.iter().map(C32::conj).collect();
    let equalised = fit_filter(&[&half_symbols, &conjugates], &decide_signs(&half_symbols), span)?;
    // Sampling removed a factor of −1 from every second symbol.
    let pairs = equalised.as_chunks().0.iter().zip([1.0, -1.0].into_iter().cycle());
    Some(pairs.map(|([i, q], sign)| C32::new(i.re, q.re) * sign).collect())
}

/// The least-squares estimate of `target` from `rows`, each at lags up to `span` either way.
fn fit_filter(rows: &[&[C32]], target: &[C32], span: usize) -> Option<Vec<C32>> {
    let margin = vec![C32::ZERO; span];
    let padded: Vec<Vec<C32>> = rows.iter().map(|row| [&margin, *row, &margin].concat()).collect();
    let taps: Vec<&[C32]> = padded.iter().flat_map(|row| row.windows(target.len())).collect();
    let project = |tap: usize, _| vector::dot(taps[tap], target) / target.len() as f64;
    let weights =
        covariance(&taps, 1e-3).solve_hermitian(&Matrix::from_fn(taps.len(), 1, project))?;
    Some(apply_filter(&taps, weights.as_slice()))
}
