//! A MIMO deflation equaliser. Without it, each delayed path would count as another stream.

use mimo_core::{C32, C64, Frame, Matrix};
use mimo_dsp::stats::{max_by_score, negative_excess_kurtosis};
use mimo_dsp::vector;

use super::equalise::{MIN_SYMBOLS_PER_TAP, apply_filter, covariance, extract_stream};

/// Paths are cancelled up to this delay, before or after the main one.
const MAX_DELAY_SYMBOLS: usize = 6;
/// Deflation stops when the residual has this fraction (−30 dB) of the power.
const MIN_RESIDUAL_FRACTION: f64 = 1e-3;
/// A stream needs this negative excess kurtosis beyond what overfitting gives,
const MIN_STREAM_KURTOSIS: f64 = 0.15;
/// or this where the residual is weak (−13 dB), and may be a cancellation error.
const MIN_WEAK_STREAM_KURTOSIS: f64 = 0.3;
const WEAK_RESIDUAL_FRACTION: f64 = 0.05;
/// The threshold of the whiteness test, in standard deviations.
const WHITENESS_DEVIATIONS: f64 = 6.0;

/// `symbols` as a flat channel would have given them; `None` where it already is flat. `is_real` means
/// that the streams are real symbols with no carrier, and `novel` holds the symbols outside periodic patterns.
///
/// Each stream is extracted by a space-time filter, and subtracted from the residual.
pub(super) fn cancel_multipath(symbols: &Frame, novel: &Frame, is_real: bool) -> Option<Frame> {
    let (antennas, count) = (symbols.antennas(), symbols.samples());
    let max_delay = (16 / antennas).clamp(1, MAX_DELAY_SYMBOLS);
    if count < MIN_SYMBOLS_PER_TAP * antennas * (2 * max_delay + 1) || !has_multipath(novel)? {
        return None;
    }
    let mut streams: Vec<DelayLine> = Vec::new();
    let (mut residual, mut responses) = (symbols.clone(), Matrix::zeros(0, 0));
    while streams.len() < antennas {
        let rows: Vec<DelayLine> = residual.rows().map(DelayLine::new).collect();
        let taps: Vec<&[C32]> = rows.iter().flat_map(|row| row.taps(max_delay)).collect();
        let strongest = max_by_score(0..antennas, |&i| vector::mean_power(residual.row(i)))?;
        let stream = extract_stream(&taps, strongest * (2 * max_delay + 1) + max_delay, is_real)?;
        // A filter with many taps lowers the kurtosis even of noise.
        let residual_fraction = residual.view().mean_power() / symbols.view().mean_power();
        let overfitting = (12.0 * taps.len() as f64 / count as f64).min(0.35);
        let margin = if residual_fraction < WEAK_RESIDUAL_FRACTION {
            MIN_WEAK_STREAM_KURTOSIS
        } else {
            MIN_STREAM_KURTOSIS
        };
        if residual_fraction < MIN_RESIDUAL_FRACTION
            || negative_excess_kurtosis(&stream) < overfitting + margin
        {
            break;
        }
        streams.push(DelayLine::new(&stream));
        responses = estimate_responses(&collect_taps(&streams), symbols)?;
        residual = subtract_streams(symbols, &collect_taps(&streams), &responses);
    }

    // Each stream's strongest path is kept.
    for first in (0..streams.len()).map(|stream| stream * (2 * MAX_DELAY_SYMBOLS + 1)) {
        let power = |&tap: &usize| responses.row(tap).iter().map(C64::norm_sqr).sum();
        let main = max_by_score(first..=first + 2 * MAX_DELAY_SYMBOLS, power)?;
        responses.row_mut(main).fill(C64::ZERO);
    }
    (!streams.is_empty()).then(|| subtract_streams(symbols, &collect_taps(&streams), &responses))
}

/// A multivariate portmanteau (Box-Pierce) test: whether the whitened antennas are autocorrelated.
fn has_multipath(symbols: &Frame) -> Option<bool> {
    const LAGS: usize = 4;
    let rows: Vec<&[C32]> = symbols.rows().collect();
    let (size, count) = (rows.len(), symbols.samples() as f64);
    let root = covariance(&rows, 1e-3).cholesky()?;
    let whitened = |lag: usize| {
        let lagged = Matrix::from_fn(size, size, |i, j| vector::dot(rows[i], &rows[j][lag..]));
        root.solve_lower(root.solve_lower(lagged).adjoint()).norm_sqr() / count
    };
    // Without multipath, each entry is a unit exponential.
    let entries = (LAGS * size * size) as f64;
    Some((1..=LAGS).map(whitened).sum::<f64>() > entries + WHITENESS_DEVIATIONS * entries.sqrt())
}

/// Each tap's gain to each antenna.
fn estimate_responses(taps: &[&[C32]], symbols: &Frame) -> Option<Matrix> {
    let projection = |i: usize, antenna| vector::dot(taps[i], symbols.row(antenna));
    let projections = Matrix::from_fn(taps.len(), symbols.antennas(), projection);
    covariance(taps, 1e-6).solve_hermitian(&projections.scaled(1.0 / symbols.samples() as f64))
}

fn subtract_streams(symbols: &Frame, taps: &[&[C32]], responses: &Matrix) -> Frame {
    let mut residual = symbols.clone();
    for (antenna, row) in residual.rows_mut().enumerate() {
        let gains: Vec<C64> = (0..taps.len()).map(|tap| responses[(tap, antenna)]).collect();
        row.iter_mut().zip(apply_filter(taps, &gains)).for_each(|(z, received)| *z -= received);
    }
    residual
}

fn collect_taps(streams: &[DelayLine]) -> Vec<&[C32]> {
    streams.iter().flat_map(|stream| stream.taps(MAX_DELAY_SYMBOLS)).collect()
}

/// A row with [`MAX_DELAY_SYMBOLS`] zeros at each end.
struct DelayLine(Vec<C32>);

impl DelayLine {
    fn new(row: &[C32]) -> Self {
        Self([&[C32::ZERO; MAX_DELAY_SYMBOLS], row, &[C32::ZERO; MAX_DELAY_SYMBOLS]].concat())
    }

    /// The row at each delay up to `max_delay` either way.
    fn taps(&self, max_delay: usize) -> impl Iterator<Item = &[C32]> {
        self.0
            .windows(self.0.len() - 2 * MAX_DELAY_SYMBOLS)
            .skip(MAX_DELAY_SYMBOLS - max_delay)
            .take(2 * max_delay + 1)
    }
}
