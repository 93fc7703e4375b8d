//! Tests of the flat, static model: are the samples, or the separated streams, dependent across
//! lags, across time or on their conjugates?

use mimo_core::simd::LANES;
use mimo_core::{C32, C64, Matrix, from_db, to_c32};
use mimo_dsp::fft;
use mimo_dsp::vector::{dot, mean_power};

use super::basis::normalise;
use super::score::Score;
use super::term::{Dependence, Term, TermSet, compute_max_lag};
use super::whitened::WhitenedFrame;
use crate::alphabet::Alphabet;
use crate::analysis::StreamFit;
use crate::kernels::{OUTLIER_PROBABILITY, Rows, to_samples};
use crate::single_stream::SingleStreamFit;

/// By the Chernoff bound, one term of a flat frame exceeds this with a probability under e⁻⁹,
/// so that under 1% of flat frames pay for an equaliser.
const MIN_LOG_RATIO_NATS: f64 = 9.0;
/// A weaker correlation is significant only in a long frame, and harms no fit.
const MIN_CORRELATED_POWER: f64 = 5e-3;
/// Below this SNR, a long echo that the samples' own correlation misses is under the noise.
const MIN_SENSITIVE_SNR_DB: f64 = 13.0;
/// Smooth fading shows in the lowest degrees.
const MAX_TESTED_DEGREE: usize = 3;
/// The length of a block within which a fading copy of a stream keeps its gain.
const COHERENCE_BLOCK_SYMBOLS: usize = 2 * LANES;
/// The median squared coherence of a block above which two streams are copies, in a long frame.
/// Independent streams give ln 2 / [`COHERENCE_BLOCK_SYMBOLS`].
const MIN_COPY_COHERENCE: f64 = 0.09;
/// The squared autocorrelation from which a signal counts as periodic: a third of it repeats.
const MIN_PERIODIC_COHERENCE: f64 = 0.1;
const MAX_PERIODICITY_WINDOW: usize = 8192;
/// The largest delay of a copy, in symbols.
const MAX_COPY_LAG: usize = 8;

/// Rao's score tests for each term. The samples' own correlation shows a term that leaves the
/// signal subspace, and the scores of the flat fit's `streams` one that stays within it.
pub(super) fn detect_dependence(
    frame: &WhitenedFrame,
    streams: &[(&StreamFit, &Alphabet)],
) -> Dependence {
    let max_lag = compute_max_lag(frame.signal_dimension).min(frame.len() / 8) as isize;
    let lags = (1..=max_lag).flat_map(|lag| [Term::new(lag, 0), Term::new(-lag, 0)]);
    let degrees = (1..=MAX_TESTED_DEGREE).map(|degree| Term::new(0, degree));
    let terms = TermSet::new(lags.chain(degrees).chain([Term::CONJUGATE]).collect(), frame.len());
    let rows = terms.apply_to_rows(Term::default(), &frame.rows);
    let scores: Vec<_> = streams.iter().map(|&(fit, x)| compute_score(fit, x)).collect();
    let symbols: Vec<_> = (streams.iter())
        .map(|(fit, _)| to_samples(normalise(&Rows::from_samples(&fit.symbols)).series(0)))
        .collect();
    // A score is largest where its own symbol is, so their product varies more than others do.
    let own_std_devs: Vec<f64> = (scores.iter().zip(&symbols))
        .map(|(scores, symbols)| {
            let products: Vec<C32> = scores.iter().zip(symbols).map(|(a, b)| a * b).collect();
            mean_power(&products).sqrt().max(1.0)
        })
        .collect();
    let scores = terms.apply_to_rows(Term::default(), &scores);
    let [score_rank, symbol_rank] = [&scores, &terms.apply_to_rows(Term::default(), &symbols)]
        .map(|rows| (rows.row_count() as f64).powi(2) / rows.covariance().norm_sqr());
    let is_proper = streams.iter().all(|(_, alphabet)| alphabet.symmetry > 2);

    let is_sensitive = streams.iter().any(|(fit, _)| fit.snr_db > MIN_SENSITIVE_SNR_DB);

    let mut dependence = Dependence::default();
    for &term in &terms.terms {
        let is_detected = match term {
            Term::CONJUGATE => &mut dependence.on_conjugate,
            Term { lag: 0, .. } => &mut dependence.across_time,
            _ => &mut dependence.across_lags,
        };
        let samples_show = || {
            let correlation = rows.correlation(&terms.apply_to_rows(term, frame.signal_rows()));
            // Without a lag the correlation matrix is symmetric, so half of its entries repeat.
            let fraction = if term.lag == 0 { 0.5 } else { 1.0 };
            is_significant(&correlation, rows.len(), fraction * correlation.as_slice().len() as f64)
        };
        let scores_show = || {
            let mut correlation = scores.correlation(&terms.apply_to_rows(term, &symbols));
            if term.lag == 0 {
                for (k, std_dev) in own_std_devs.iter().enumerate() {
                    // A stream's own phase drift is part of the flat model.
                    let own = correlation[(k, k)] / std_dev;
                    correlation[(k, k)] = if term.degree > 0 { own.re.into() } else { own };
                }
            }
            is_significant(&correlation, rows.len(), score_rank * symbol_rank)
        };
        let is_conjugate = term == Term::CONJUGATE;
        *is_detected = *is_detected
            || (term.lag >= 0 && !(is_conjugate && frame.is_improper) && samples_show())
            || ((is_proper || !is_conjugate)
                && (is_sensitive || term.lag.abs() <= 1)
                && scores_show());
    }
    dependence
}

/// Whether the strongest row repeats at a lag beyond any echo. A filter can turn such a row into
/// any constellation, and its repetitions resemble a code, so neither model is identifiable.
pub(super) fn is_periodic(frame: &WhitenedFrame) -> bool {
    let row = &frame.rows[0][..frame.len().min(MAX_PERIODICITY_WINDOW)];
    let size = fft::next_fast_length(2 * row.len());
    let mut correlation = fft::transform_padded(row.iter().copied(), size);
    correlation.iter_mut().for_each(|z| *z = (z.norm_sqr() / size as f32).into());
    fft::inverse(&mut correlation, size);
    let (power, length) = (f64::from(correlation[0].re) / row.len() as f64, row.len() as f64);
    let min_lag = 2 * compute_max_lag(1).min(row.len() / 8);
    (min_lag..row.len() / 2).any(|lag| {
        let overlap = length - lag as f64;
        let coherence = f64::from(correlation[lag].norm_sqr()) / (overlap * power).powi(2);
        coherence > MIN_PERIODIC_COHERENCE.max(2.0 * (length.ln() + MIN_LOG_RATIO_NATS) / overlap)
    })
}

/// The likelihood's score at each symbol of a stream, scaled to unit power.
fn compute_score(stream: &StreamFit, alphabet: &Alphabet) -> Vec<C32> {
    let symbols = Rows::from_samples(&stream.symbols);
    let fit = SingleStreamFit::with_constant_phase(alphabet, C64::ONE, from_db(-stream.snr_db));
    let mut means = Rows::allocate(1, symbols.len());
    fit.compute_posterior(symbols.series(0), OUTLIER_PROBABILITY, means.row_mut(0));
    to_samples(normalise(&Score::from_posterior(&symbols, &fit, &means).gradient).series(0))
}

/// Whether the `correlation` of rows of unit power exceeds chance, for which each squared entry
/// times the `length` is a unit exponential. Their sum has `degrees_of_freedom` by Satterthwaite's
/// approximation: fewer than there are entries, where rows are correlated or entries repeat.
fn is_significant(correlation: &Matrix, length: usize, degrees_of_freedom: f64) -> bool {
    let (power, entry_count) = (correlation.norm_sqr(), correlation.as_slice().len() as f64);
    let log_ratio = compute_excess_log_ratio(power * length as f64, entry_count);
    power > MIN_CORRELATED_POWER
        && log_ratio * degrees_of_freedom / entry_count > MIN_LOG_RATIO_NATS
}

/// The generalised log likelihood ratio that a sum of `count` exponentials has a mean above 1.
pub(super) fn compute_excess_log_ratio(sum: f64, count: f64) -> f64 {
    if sum > count { sum - count - count * (sum / count).ln() } else { 0.0 }
}

/// Whether most blocks of `b` are delayed, slowly modulated or conjugated copies of some of the
/// `sources`, which may swap streams in mid-frame. A common preamble is not most blocks.
pub(super) fn is_copy(sources: &[Vec<C32>], b: &[C32]) -> bool {
    let is_coherent = |sources: &[Vec<C32>], source_start: usize, b: &[C32]| {
        let blocks = b[..b.len() - source_start].as_chunks::<COHERENCE_BLOCK_SYMBOLS>().0;
        // The median of few blocks is noisy.
        let threshold = MIN_COPY_COHERENCE + (blocks.len() as f64).recip();
        let is_copied = |&(index, b): &(usize, &[C32; COHERENCE_BLOCK_SYMBOLS])| {
            sources.iter().any(|source| {
                let a = &source[source_start + index * b.len()..][..b.len()];
                (dot(a, b) / a.len() as f64).norm_sqr() > threshold * mean_power(a) * mean_power(b)
            })
        };
        2 * blocks.iter().enumerate().filter(is_copied).count() > blocks.len()
    };
    let conjugate: Vec<C32> = b.iter().map(C32::conj).collect();
    let is_coherent_at = |lag: usize| {
        is_coherent(sources, lag, b) || (lag > 0 && is_coherent(sources, 0, &b[lag..]))
    };
    is_coherent(sources, 0, &conjugate) || (0..=MAX_COPY_LAG.min(b.len() / 2)).any(is_coherent_at)
}

/// Whether one of `streams` is a copy of another. Separating streams of similar channels correlates
/// their noise, so a constant correlation without a lag counts only if it is in the symbols too.
pub(super) fn has_copies(streams: &[(&StreamFit, &Alphabet)]) -> bool {
    let mut pairs =
        (0..streams.len()).flat_map(|b| (0..b).map(move |a| (streams[a].0, streams[b].0)));
    pairs.any(|(first, second)| {
        let (a, b) = (&first.symbols[..], &second.symbols[..]);
        let [first_noise, second_noise] =
            [first, second].map(|fit| (1.0 + from_db(fit.snr_db)).recip());
        let gain = dot(a, b) / dot(a, a);
        let coherence = gain.norm_sqr() * mean_power(a) / mean_power(b);
        let gain = to_c32(gain);
        coherence > f64::midpoint(first_noise * second_noise, 1.0)
            || is_copy(
                std::slice::from_ref(&first.symbols),
                &a.iter().zip(b).map(|(a, b)| b - gain * a).collect::<Vec<_>>(),
            )
    })
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;

    use super::*;

    #[test]
    fn a_stream_that_two_outputs_swap_is_their_copy_and_an_independent_one_is_not() {
        let [first, second, third] = [0, 1, 2].map(|index| {
            let mut symbols = vec![C32::ZERO; 512];
            Stream::new(1, index).fill_gaussian(1.0, &mut symbols);
            symbols
        });
        let outputs =
            [[&first[..256], &second[256..]].concat(), [&second[..256], &first[256..]].concat()];
        assert!(is_copy(&outputs, &first));
        assert!(!is_copy(&outputs, &third));
    }
}
