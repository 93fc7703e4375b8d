//! The fit of evenly spaced levels to a sequence that is sampled at a symbol clock.

use mimo_dsp::stats::max_by_score;

use super::clock::{ClockLine, recover_timing};
use super::levels::{Levels, slice};
use crate::kernels::MAX_ORDER;
use crate::series::{Integral, compute_variance, estimate_quantile, smooth};

/// The fewest symbols that are fitted.
const MIN_SYMBOLS: usize = 24;
/// The fewest changes of level.
const MIN_TRANSITIONS: usize = 10;
/// The most symbols on which an equaliser and an order are selected.
const MAX_TRAINING_SYMBOLS: usize = 400;
/// The most clock lines that are tried.
const MAX_CLOCK_LINES: usize = 4;
/// A line that noise may explain is tried only with this fraction of the best line's prominence, or
/// in a harmonic relation to it.
const MIN_RELATIVE_PROMINENCE: f64 = 0.1;
/// The relative error of the ratio of a harmonic to its fundamental.
const HARMONIC_TOLERANCE: f64 = 0.003;
/// The fractions of each neighbour that a pulse may leak into a symbol; 0.5 is a Gaussian BT of 0.2.
const INTERFERENCE_RATIOS: [f32; 6] = [0.0, 0.1, 0.18, 0.26, 0.34, 0.44];
/// The numbers of levels. Three and eight are fitted so that they are not taken for two or four.
const ORDERS: [usize; 4] = [2, 3, 4, MAX_ORDER];
/// The levels' offset is tracked over the symbols within this radius.
const DRIFT_RADIUS: usize = 32;
/// The opening of a sequence without levels: √3 if it is uniform, and 2.07 for a sinusoid in two.
const UNIFORM_OPENING: f64 = 1.732;
const SINUSOID_OPENING: f64 = 2.07;
/// The evidence, in nats, from which an eye is open. It covers the search over rates and equalisers.
const MIN_EVIDENCE: f64 = 17.0;
/// Two levels need less, since a sinusoid is a stricter reference than their usual alternatives.
const MIN_BINARY_EVIDENCE: f64 = 12.0;
/// The smallest opening, relative to that without levels, whatever the number of symbols.
const MIN_OPENING_RATIO: f64 = 1.12;
/// A rate is too high if less than this fraction of the runs of equal symbols have a length of 1.
const MIN_SINGLE_FRACTION: f64 = 0.12;
/// A rate whose symbols hold less than this fraction of the best variance averages several chips.
const MIN_VARIANCE_RATIO: f64 = 0.6;

/// Symbols carry data if this fraction of them differ from those at each of these periods.
const MIN_NOVEL_FRACTION: f64 = 0.04;
const SHORT_PERIODS: [usize; 3] = [3, 4, 5];

/// A carrier is idle until over a quarter of this many symbols change by this fraction of the range.
const IDLE_WINDOW: usize = 12;
const MAX_IDLE_CHANGE: f32 = 0.25;
/// A rate is a harmonic of one whose symbols keep these fractions of its variance and its opening.
const FUNDAMENTAL_VARIANCE_RATIO: f64 = 0.82;
const FUNDAMENTAL_OPENING_RATIO: f64 = 0.6;

/// Symbols at evenly spaced levels.
#[derive(Clone, Debug)]
pub struct Eye {
    /// In cycles per sample.
    pub rate: f64,
    pub order: usize,
    /// Half the distance between levels, over the RMS error.
    pub opening: f64,
    /// The equalised symbols, with the outer levels at ±1.
    pub symbols: Vec<f32>,
    /// The symbols before equalisation, in the sequence's unit.
    pub raw_symbols: Vec<f32>,
    /// The number of symbols that differ from the previous one,
    transition_count: usize,
    /// and of those that differ from the next one too.
    single_count: usize,
}

impl Eye {
    /// The best of the `orders` at `rate`. Symbols where `is_on` is false are left out.
    pub fn fit(integral: &Integral, is_on: &[bool], rate: f64, orders: &[usize]) -> Option<Self> {
        let period = rate.recip();
        let is_valid = |start: &f64| is_on.get((start + period / 2.0) as usize) == Some(&true);
        let starts = recover_timing(integral, rate).into_iter().filter(is_valid);
        // A trapezoidal window, which averages the phase noise at the symbol's edges.
        let integrate = |start: f64| {
            let shifted = |shift: f64| integral.average(start + shift * period, period);
            ((shifted(-0.1) + shifted(0.1)) / 2.0) as f32
        };
        let raw_symbols = trim_idle_symbols(starts.map(integrate).collect());
        if raw_symbols.len() < MIN_SYMBOLS {
            return None;
        }
        let excerpt = select_training_symbols(&raw_symbols);
        let trials = INTERFERENCE_RATIOS.into_iter().flat_map(|ratio| {
            let training: Vec<f32> = equalise(excerpt, ratio).collect();
            let range = [0.04, 0.96].map(|fraction| estimate_quantile(&training, fraction));
            let fit = move |&order: &usize| {
                let levels = Levels::fit(&training, range, order);
                (ratio, order, levels, levels.measure_opening(&training, order))
            };
            orders.iter().map(fit)
        });
        let (ratio, order, levels, _) = max_by_score(trials, |trial| trial.3)?;
        let mut symbols: Vec<f32> = levels.normalise(equalise(&raw_symbols, ratio)).collect();
        let errors: Vec<f32> = symbols.iter().map(|&value| value - slice(value, order)).collect();
        if symbols.len() > 2 * DRIFT_RADIUS {
            let drift = smooth(&errors, DRIFT_RADIUS);
            symbols.iter_mut().zip(drift).for_each(|(value, drift)| *value -= drift);
        }
        let opening = Levels::UNIT.measure_opening(&symbols, order);
        let decisions: Vec<f32> = symbols.iter().map(|&value| slice(value, order)).collect();
        let transition_count = decisions.array_windows().filter(|[a, b]| a != b).count();
        let single_count =
            decisions.array_windows().filter(|[a, b, c]| (a != b) & (b != c)).count();
        Some(Self { rate, order, opening, symbols, raw_symbols, transition_count, single_count })
    }

    /// The open eye among the clock `lines` that explains the sequence best.
    pub fn search(integral: &Integral, is_on: &[bool], lines: &[ClockLine]) -> Option<Self> {
        let fit = |rate| Self::fit(integral, is_on, rate, &ORDERS);
        let log = |eye: &Self| {
            let (rate, order, opening, evidence) =
                (eye.rate, eye.order, eye.opening, eye.evidence());
            tracing::trace!(
                rate,
                order,
                opening,
                evidence,
                oversampled = eye.is_oversampled(),
                "eye"
            );
        };
        let mut fitted: Vec<Self> = select_rates(lines).into_iter().filter_map(fit).collect();
        fitted.iter().for_each(log);
        fitted.retain(|eye| !eye.is_oversampled() && !eye.is_periodic());
        // Sums of several binary chips have several levels.
        let is_sum = |eye: &Self| {
            let is_chips = |other: &Self| other.order == 2 && other.rate > eye.rate;
            eye.order > 2 && fitted.iter().any(|o| is_chips(o) && o.evidence() > eye.evidence())
        };
        let open = fitted.iter().filter(|eye| eye.is_open() && !is_sum(eye));
        let eyes: Vec<(f64, &Self)> = open.map(|e| (compute_variance(&e.raw_symbols), e)).collect();
        let best_variance = eyes.iter().map(|(variance, _)| *variance).fold(0.0, f64::max);
        let eyes = eyes.iter().filter(|(v, _)| *v >= MIN_VARIANCE_RATIO * best_variance);
        let eyes: Vec<&(f64, &Self)> = eyes.collect();
        // Pairs of binary chips have three levels.
        let is_paired = |eye: &Self| {
            let is_chips = |other: &Self| {
                other.order == 2 && is_harmonic(other.rate, eye.rate) && other.rate < 2.5 * eye.rate
            };
            eye.order == 3 && eyes.iter().any(|(_, other)| is_chips(other))
        };
        let unpaired = eyes.iter().copied().filter(|(_, eye)| !is_paired(eye));
        let (variance, best) = max_by_score(unpaired, |(_, eye)| eye.opening)?;
        let fundamentals = eyes.iter().filter(|(other_variance, other)| {
            is_harmonic(best.rate, other.rate)
                && other.order == best.order
                && *other_variance > FUNDAMENTAL_VARIANCE_RATIO * variance
                && other.opening > FUNDAMENTAL_OPENING_RATIO * best.opening
        });
        Some(max_by_score(fundamentals, |(_, eye)| -eye.rate).map_or(*best, |(_, eye)| eye).clone())
    }

    /// The opening relative to that of a sequence without levels.
    pub fn opening_ratio(&self) -> f64 {
        self.opening / if self.order == 2 { SINUSOID_OPENING } else { UNIFORM_OPENING }
    }

    /// The log-likelihood ratio of discrete levels against a continuous distribution, in nats.
    pub fn evidence(&self) -> f64 {
        let independent_count = self.symbols.len().min(2 * self.transition_count);
        independent_count as f64 * self.opening_ratio().ln()
    }

    pub fn is_open(&self) -> bool {
        self.opening_ratio() > MIN_OPENING_RATIO
            && self.evidence() > if self.order == 2 { MIN_BINARY_EVIDENCE } else { MIN_EVIDENCE }
            && self.transition_count >= MIN_TRANSITIONS
    }

    /// Whether the decisions repeat with a short period, as those of a sinusoid do, and those of the
    /// constant part of a line code.
    fn is_periodic(&self) -> bool {
        let decisions = self.decisions();
        SHORT_PERIODS.into_iter().any(|period| {
            let pairs = decisions.iter().zip(&decisions[period..]);
            let max_change_count = MIN_NOVEL_FRACTION * pairs.len() as f64;
            (pairs.filter(|(a, b)| a != b).count() as f64) < max_change_count
                && self.transition_count > decisions.len() / period
        })
    }

    pub fn decisions(&self) -> Vec<f32> {
        self.symbols.iter().map(|&value| slice(value, self.order)).collect()
    }

    /// Whether almost no level lasts for only one symbol.
    fn is_oversampled(&self) -> bool {
        (self.single_count as f64) < MIN_SINGLE_FRACTION * self.transition_count as f64
    }
}

fn is_harmonic(rate: f64, fundamental: f64) -> bool {
    let ratio = rate / fundamental;
    ratio > 1.5 && (ratio - ratio.round()).abs() < HARMONIC_TOLERANCE * ratio
}

/// The most prominent rates, and then those of which the first is a harmonic. Sharp edges give many
/// harmonics, above a lower noise level than the fundamental's.
fn select_rates(lines: &[ClockLine]) -> Vec<f64> {
    let (prominent, others) = lines.split_at(lines.len().min(MAX_CLOCK_LINES));
    let is_plausible = |line: &&ClockLine| {
        line.is_significant()
            || line.prominence > MIN_RELATIVE_PROMINENCE * lines[0].prominence
            || is_harmonic(lines[0].rate, line.rate)
            || is_harmonic(2.0 * line.rate, lines[0].rate)
    };
    let is_fundamental = |line: &&ClockLine| is_harmonic(lines[0].rate, line.rate);
    let fundamentals = others.iter().filter(is_fundamental).take(MAX_CLOCK_LINES);
    prominent.iter().filter(is_plausible).chain(fundamentals).map(|line| line.rate).collect()
}

/// Removes the unmodulated carrier that may precede and follow the data, at any frequency.
fn trim_idle_symbols(symbols: Vec<f32>) -> Vec<f32> {
    let range = estimate_quantile(&symbols, 0.96) - estimate_quantile(&symbols, 0.04);
    let is_keyed = |window: &[f32]| {
        let changes =
            window.array_windows().filter(|[a, b]| (a - b).abs() > MAX_IDLE_CHANGE * range);
        changes.count() > IDLE_WINDOW / 4
    };
    let start = symbols.windows(IDLE_WINDOW).position(is_keyed).unwrap_or(0);
    let end =
        symbols.windows(IDLE_WINDOW).rposition(is_keyed).map_or(symbols.len(), |i| i + IDLE_WINDOW);
    symbols[start..end].to_vec()
}

/// The block of `symbols` that changes most, since a carrier may precede or follow the data.
fn select_training_symbols(symbols: &[f32]) -> &[f32] {
    let blocks = symbols.chunks_exact(symbols.len() / symbols.len().div_ceil(MAX_TRAINING_SYMBOLS));
    // At a distance of two symbols an alternating preamble does not change.
    let measure_change = |block: &&[f32]| {
        block.array_windows().map(|[a, _, b]| f64::from((a - b).abs())).sum::<f64>()
    };
    max_by_score(blocks, measure_change).unwrap_or(symbols)
}

/// The zero-forcing equaliser of the pulse (`ratio`, 1, `ratio`), truncated to five taps.
fn equalise(symbols: &[f32], ratio: f32) -> impl Iterator<Item = f32> {
    let (last, second_tap) = (symbols.len() - 1, ratio * ratio * (1.0 - ratio));
    (0..=last).map(move |k| {
        let pair = |lag: usize| symbols[k.saturating_sub(lag)] + symbols[(k + lag).min(last)];
        symbols[k] - ratio * pair(1) + second_tap * pair(2)
    })
}
