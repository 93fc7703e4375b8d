//! Blind equalisation by kurtosis minimisation (Shalvi and Weinstein).
//!
//! Multipath and other streams both move the kurtosis towards a Gaussian's, so one search serves as
//! an equaliser over time and as a beamformer over the antennas.

use mimo_core::{C32, C64, Frame, Matrix, to_c32};
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::{self, mean_square};

use super::features::excess_autocorrelation;

/// The half-lengths of the equalisers that are tried, in symbols.
const HALF_LENGTHS: [usize; 3] = [1, 3, 8];
/// A filter is fitted to at most this many symbols.
const MAX_FIT_SYMBOLS: usize = 8192;
const MAX_ITERATIONS: usize = 30;
/// A filter is fitted only with this many symbols per tap.
pub(super) const MIN_SYMBOLS_PER_TAP: usize = 12;
/// A longer filter than this is fitted only if a shorter one gains, or some tap's gradient has this
/// multiple of its variance, which 34 redundant taps reach with a probability of 3%.
const ALWAYS_FITTED_TAPS: usize = 6;
const GRADIENT_THRESHOLD: f64 = 7.0;
/// A larger weight on the constant input makes the output mainly a constant.
const MAX_BIAS_WEIGHT: f64 = 0.6;
/// The output's autocorrelation may reach this, or exceed the input's by the margin.
const MAX_AUTOCORRELATION: f64 = 0.6;
const AUTOCORRELATION_MARGIN: f64 = 0.15;

/// `symbols` after a fractionally spaced equaliser that also removes carrier leakage; `None` if no
/// filter gains more than overfitting would. `midpoints` holds the samples half a symbol later, and
/// `is_real` means that the symbols lie on one axis. It is fitted to the symbols that are not `repeats`.
pub(super) fn equalise(
    symbols: &[C32],
    midpoints: &[C32],
    is_real: bool,
    repeats: &Repetitions,
) -> Option<Vec<C32>> {
    let (count, margin) = (symbols.len(), HALF_LENGTHS[HALF_LENGTHS.len() - 1]);
    let axis = if is_real { mean_square(symbols).arg() / 2.0 } else { 0.0 };
    let normalisation = C64::from_polar(vector::mean_power(symbols).sqrt().recip(), -axis);
    if !normalisation.is_finite() {
        return None;
    }
    let pad = |samples: &[C32]| {
        let scaled: Vec<C32> = samples.iter().map(|z| z * to_c32(normalisation)).collect();
        [vec![C32::ZERO; margin], scaled, vec![C32::ZERO; margin]].concat()
    };
    let (centres, offsets, ones) = (pad(symbols), pad(midpoints), vec![C32::ONE; count]);
    let mut taps: Vec<&[C32]> = vec![&centres[margin..][..count], &ones];
    for lag in 1..=margin {
        let starts = [
            (&offsets, margin - lag),
            (&offsets, margin + lag - 1),
            (&centres, margin - lag),
            (&centres, margin + lag),
        ];
        taps.extend(starts.map(|(samples, start)| &samples[start..][..count]));
    }

    let novel: Option<Vec<Vec<C32>>> =
        (!repeats.is_empty()).then(|| taps.iter().map(|tap| repeats.select_novel(tap)).collect());
    let inputs = match &novel {
        Some(novel) => central_window(&novel.iter().map(Vec::as_slice).collect::<Vec<_>>()),
        None => central_window(&taps),
    };
    let unequalised = Fit::new(&inputs[..1], vec![C64::ONE], is_real);
    let max_autocorrelation =
        (excess_autocorrelation(inputs[0]) + AUTOCORRELATION_MARGIN).max(MAX_AUTOCORRELATION);
    let (mut weights, mut chosen, mut best_gain) = (vec![C64::ONE], None, 0.0);
    for size in [0]
        .iter()
        .chain(&HALF_LENGTHS)
        .map(|half_length| 4 * half_length + 2)
        .filter(|size| MIN_SYMBOLS_PER_TAP * size <= inputs[0].len())
    {
        if size > ALWAYS_FITTED_TAPS
            && chosen.is_none()
            && !unequalised.has_gradient(&inputs[..size])
        {
            continue;
        }
        weights.resize(size, C64::ZERO);
        let fit = minimise_kurtosis(&inputs[..size], weights, is_real)?;
        // Half-spaced taps have about three degrees of freedom in four.
        let gain = unequalised.kurtosis
            - fit.kurtosis
            - (1.5 * size as f64 + 4.0) * fit.overfitting_gain();
        // A constant has the minimum kurtosis, and a sub-band of a wide signal may have a low one
        // too, but both give highly autocorrelated symbols.
        let autocorrelation =
            || excess_autocorrelation(&apply_filter(&inputs[..size], &fit.weights));
        if gain > best_gain
            && fit.weights[1].norm() < MAX_BIAS_WEIGHT
            && autocorrelation() < max_autocorrelation
        {
            (chosen, best_gain) = (Some(fit.weights.clone()), gain);
        }
        weights = fit.weights;
    }
    let weights: Vec<C64> = chosen?.iter().map(|weight| weight / normalisation).collect();
    Some(apply_filter(&taps[..weights.len()], &weights))
}

/// One stream of the antennas' mixture, for carrier estimation.
pub(super) fn extract_dominant_stream(symbols: &Frame) -> Vec<C32> {
    let rows: Vec<&[C32]> = symbols.rows().collect();
    let strongest = max_by_score(0..rows.len(), |&i| vector::mean_power(rows[i])).unwrap_or(0);
    let beamformed = (rows.len() > 1).then(|| extract_stream(&rows, strongest, false)).flatten();
    beamformed.unwrap_or_else(|| rows[strongest].to_vec())
}

/// The minimum-kurtosis combination of `inputs`, starting from input `first` alone.
pub(super) fn extract_stream(inputs: &[&[C32]], first: usize, is_real: bool) -> Option<Vec<C32>> {
    let mut start = vec![C64::ZERO; inputs.len()];
    start[first] =
        if is_real { C64::cis(-mean_square(inputs[first]).arg() / 2.0) } else { C64::ONE };
    Some(apply_filter(inputs, &minimise_kurtosis(&central_window(inputs), start, is_real)?.weights))
}

/// The lower triangle of the inputs' covariance, with diagonal `loading` relative to their mean power.
pub(super) fn covariance(inputs: &[&[C32]], loading: f64) -> Matrix {
    let (size, count) = (inputs.len(), inputs[0].len() as f64);
    let entry = |i: usize, j: usize| vector::dot(inputs[i], inputs[j]) / count;
    let lower = Matrix::from_fn(size, size, |i, j| if j <= i { entry(i, j) } else { C64::ZERO });
    let power = lower.trace().re / size as f64;
    lower.plus_diagonal(loading * power)
}

/// The central samples of each input, on which a filter is fitted.
fn central_window<'a>(inputs: &[&'a [C32]]) -> Vec<&'a [C32]> {
    let margin = inputs[0].len().saturating_sub(MAX_FIT_SYMBOLS) / 2;
    inputs.iter().map(|input| &input[margin..input.len() - margin]).collect()
}

/// A filter of unit output power, and the statistics of its output.
struct Fit {
    weights: Vec<C64>,
    /// E|y|⁴ / (E|y|²)², or for real symbols E|y|⁴ / (Re E y²)².
    kurtosis: f64,
    /// The cost's derivative with respect to each output.
    errors: Vec<C32>,
    /// The cost's curvature, in units of the inputs' covariance.
    curvature: f64,
}

impl Fit {
    fn new(inputs: &[&[C32]], weights: Vec<C64>, is_real: bool) -> Self {
        let mut y = apply_filter(inputs, &weights);
        let count = y.len() as f64;
        let scale = vector::mean_power(&y).sqrt().recip();
        y.iter_mut().for_each(|y| *y *= scale as f32);
        let mut errors: Vec<C32> = y.iter().map(|y| y * y.norm_sqr()).collect();
        let fourth = vector::dot(&y, &errors).re / count;
        if is_real {
            y.iter_mut().for_each(|y| *y = y.conj());
        }
        let second = if is_real { mean_square(&y).re } else { 1.0 };
        errors.iter_mut().zip(&y).for_each(|(error, y)| *error -= y * (fourth / second) as f32);
        Self {
            weights: weights.iter().map(|weight| weight * scale).collect(),
            kurtosis: fourth / (second * second),
            errors,
            curvature: if is_real { 1.0 + fourth } else { (2.0 - fourth).max(0.25) },
        }
    }

    /// A score test: whether the cost has a significant gradient along any of `inputs`.
    fn has_gradient(&self, inputs: &[&[C32]]) -> bool {
        let energy = vector::mean_power(&self.errors) * self.errors.len() as f64;
        inputs.iter().any(|input| {
            let variance = energy * vector::mean_power(input);
            vector::dot(input, &self.errors).norm_sqr() > GRADIENT_THRESHOLD * variance
        })
    }

    /// The expected decrease in kurtosis from one redundant weight.
    fn overfitting_gain(&self) -> f64 {
        2.0 * vector::mean_power(&self.errors) / (self.curvature * self.errors.len() as f64)
    }
}

/// Newton's method, with the inputs' covariance for the Hessian.
fn minimise_kurtosis(inputs: &[&[C32]], start: Vec<C64>, is_real: bool) -> Option<Fit> {
    let (size, count) = (inputs.len(), inputs[0].len() as f64);
    // Oversampled taps and more antennas than streams make the covariance singular.
    let inverse = covariance(inputs, 2e-3).inverse_hermitian()?;

    let mut fit = Fit::new(inputs, start, is_real);
    for _ in 0..MAX_ITERATIONS {
        let gradient: Vec<C64> =
            inputs.iter().map(|x| vector::dot(x, &fit.errors) / count).collect();
        let step = |i: usize| inverse.row(i).iter().zip(&gradient).map(|(a, g)| a * g).sum::<C64>();
        let line_search = [1.0, 0.4, 0.1].into_iter().map(|length| {
            let weights = (0..size).map(|i| fit.weights[i] - step(i) * length / fit.curvature);
            Fit::new(inputs, weights.collect(), is_real)
        });
        let Some(next) = { line_search }.find(|next| next.kurtosis < fit.kurtosis) else { break };
        let gain = fit.kurtosis - next.kurtosis;
        fit = next;
        if gain < fit.overfitting_gain() {
            break;
        }
    }
    Some(fit)
}

pub(super) fn apply_filter(inputs: &[&[C32]], weights: &[C64]) -> Vec<C32> {
    let mut out = vec![C32::ZERO; inputs[0].len()];
    vector::combine(inputs, &weights.iter().copied().map(to_c32).collect::<Vec<_>>(), &mut out);
    out
}
