//! Tells OQPSK, π/2-BPSK and MSK apart by a decision-directed estimate of the pulse, which noise
//! does not bias. Only the even part of its magnitude response is used, so a timing error or a
//! tilted passband has no effect.

use std::f64::consts::{PI, TAU};

use mimo_core::{C32, C64, Matrix};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::{taper, vector};

use super::synchronise::HalfSymbolClock;
use crate::format::{FormatKind, SymbolFormat};
use crate::pulse_shape::Shape;
use crate::recover::equalise::covariance;

/// The pulse is estimated this many half symbols to each side, from at most this many of them.
const HALF_SPAN: usize = 7;
const MAX_HALF_SYMBOLS: usize = 8192;
/// Responses are compared at this many frequencies, up to this many arm rates.
const FREQUENCY_COUNT: usize = 24;
const MAX_FREQUENCY: f64 = 1.5;
/// The frequencies, in arm rates, at which a Gaussian filter lowers the half-sine pulse by 1/e. They
/// approximate the main Laurent pulse of MSK, and of GMSK with a BT from 0.7 to 0.25.
const GAUSSIAN_BANDWIDTHS: [f64; 7] = [f64::INFINITY, 2.4, 1.7, 1.35, 1.15, 1.0, 0.88];
/// A pulse that leaves more than this fraction of the estimate's energy is not the signal's.
const MAX_MISMATCH: f64 = 0.05;
/// Practical filters leave at least this fraction.
const MISMATCH_FLOOR: f64 = 3e-4;
/// Half the degrees of freedom of the distortion, which the channel's few paths determine. With its
/// variance unknown, the likelihood is the mismatch to the minus this power.
const MISMATCH_EXPONENT: f64 = 4.0;

type Response = [f64; FREQUENCY_COUNT];

/// The format and the pulse, given the `decisions` on the half symbols; `None` if MSK is more probable, or if no
/// pulse fits.
pub(super) fn classify_pulse(
    clock: &HalfSymbolClock,
    decisions: &[C32],
) -> Option<(SymbolFormat, Shape)> {
    let response = estimate_response(clock, decisions)?;
    let fit_shapes = |kind: FormatKind, symbol_rate: f64| {
        Shape::list_with_penalties().map(move |(shape, penalty)| {
            let mismatch = measure_mismatch(&response, |f| shape.response(f / symbol_rate));
            (kind, shape, penalty * mismatch)
        })
    };
    let fits =
        fit_shapes(FormatKind::Offset, 1.0).chain(fit_shapes(FormatKind::HalfPiRotation, 2.0));
    let (kind, shape, mismatch) = max_by_score(fits, |fit| -fit.2)?;
    let msk_mismatches = GAUSSIAN_BANDWIDTHS.map(|bandwidth| {
        measure_mismatch(&response, |f| compute_half_sine(f) * (-(f / bandwidth).powi(2)).exp())
    });
    let msk_mismatch = msk_mismatches.into_iter().fold(f64::MAX, f64::min);
    let log_odds = MISMATCH_EXPONENT * (msk_mismatch / mismatch).ln();
    tracing::debug!(?kind, ?shape, mismatch, msk_mismatch, log_odds, "pulse of half symbols");
    (mismatch < MAX_MISMATCH && log_odds > 0.0).then(|| (SymbolFormat::new(kind, log_odds), shape))
}

/// The least-squares response from `decisions` to the signal, sampled twice per half symbol.
fn estimate_response(clock: &HalfSymbolClock, decisions: &[C32]) -> Option<Response> {
    let rate = clock.arm_rate;
    let filtered = clock.spectrum.filter(2.0 * rate, 8.0 * rate, &|f| taper(f / rate, 1.6, 2.0));
    let count = decisions.len().min(MAX_HALF_SYMBOLS).checked_sub(2 * HALF_SPAN)?;
    let inputs: Vec<&[C32]> = decisions.windows(count.max(1)).take(2 * HALF_SPAN + 1).collect();
    let outputs = [0.0, 0.5].map(|delay| clock.sample(&filtered, delay));
    let projections = Matrix::from_fn(inputs.len(), 2, |tap, phase| {
        vector::dot(inputs[tap], &outputs[phase].row(0)[HALF_SPAN..][..count])
    });
    let taps = covariance(&inputs, 1e-4).solve_hermitian(&projections)?;
    let measure_magnitude = |f: f64| {
        let terms = (0..inputs.len()).flat_map(|tap| [(tap, 0), (tap, 1)]).map(|(tap, phase)| {
            // Sampling removed a quarter of a cycle for each half symbol of the lag.
            let lag = HALF_SPAN as f64 - tap as f64;
            taps[(tap, phase)] * C64::cis(TAU * (lag / 4.0 - f * (lag / 2.0 + phase as f64 / 4.0)))
        });
        terms.sum::<C64>().norm()
    };
    Some(list_frequencies().map(|f| measure_magnitude(f) + measure_magnitude(-f)))
}

fn list_frequencies() -> Response {
    std::array::from_fn(|i| (i as f64 + 0.5) * MAX_FREQUENCY / FREQUENCY_COUNT as f64)
}

/// The fraction of the energy of `response` that no multiple of |`model`| explains.
fn measure_mismatch(response: &Response, model: impl Fn(f64) -> f64) -> f64 {
    let model = list_frequencies().map(|f| model(f).abs());
    let dot = |a: &Response, b: &Response| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    1.0 - dot(response, &model).powi(2) / (dot(response, response) * dot(&model, &model))
        + MISMATCH_FLOOR
}

/// The spectrum of a half sine of one arm period, at `f` arm rates other than ½.
fn compute_half_sine(f: f64) -> f64 {
    (PI * f).cos() / (1.0 - 4.0 * f * f)
}
