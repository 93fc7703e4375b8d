//! Finds the parts of a symbol sequence that are not payload: periodic preambles, idle bytes and
//! looped test patterns, and headers in a real-valued modulation.
//!
//! Blind estimators assume independent symbols of one constellation, so they are given only the
//! other, *novel* symbols.

use std::ops::Range;

use mimo_core::{C32, Frame, FrameView};

use crate::change_point::detect_active_ranges;
use crate::fft;
use crate::kernels::vector::total_power;
use crate::stats::max_by_score;

/// The symbols of a sequence that repeat earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repetitions {
    is_repeated: Vec<bool>,
    period: Option<usize>,
}

/// The longest period that is searched, in symbols.
const MAX_PERIOD: usize = 4096;
/// The number of different periods that one sequence may have.
const MAX_PERIOD_COUNT: usize = 3;
/// A lag is tested if its autocorrelation has this log-likelihood ratio, in nats, after a prior of
/// 1/lag². Independent symbols reach it with a probability of about 1%.
const MIN_LAG_EVIDENCE: f64 = 5.0;
/// The log-likelihood ratio of an exact match, in nats: a binary symbol matches half of the time.
const MATCH_LOG_RATIO: f64 = std::f64::consts::LN_2;
/// That ratio is 0 at this |a − b|²/(|a|² + |b|²), the mean of equal symbols at an SNR of 1.8 dB.
const MATCH_DISTANCE: f64 = 0.4;
/// The penalty for each end of a run, in nats: a false run once in 10⁶ binary symbols.
const TRANSITION_PENALTY: f64 = 7.0;
/// The power SNR of the squared phase steps' mean that starts the search for a header: a false-alarm
/// probability of e⁻⁹.
const MIN_HEADER_SNR: f64 = 9.0;
/// Outside a header that mean is under this fraction of its value inside. Noisy BPSK has more.
const MAX_PAYLOAD_LINE_RATIO: f32 = 0.2;
/// Runs are multiples of this length, so that the blocks of a space-time code stay aligned.
const RUN_LENGTH_STEP: usize = 8;

impl Repetitions {
    /// `symbol_count` symbols that are known to be random.
    pub fn none(symbol_count: usize) -> Self {
        Self { is_repeated: vec![false; symbol_count], period: None }
    }

    /// Takes each period from a peak of the autocorrelation, and finds its runs by the Viterbi
    /// algorithm. A constant carrier offset has no effect.
    pub fn find(symbols: FrameView<'_>) -> Self {
        let mut found = Self::none(symbols.samples());
        for _ in 0..MAX_PERIOD_COUNT {
            let Some((lag, rotation)) = found.estimate_period(symbols) else { break };
            let novel_count = found.novel_count();
            for run in find_runs(symbols, lag, rotation) {
                found.is_repeated[run].fill(true);
            }
            if found.novel_count() == novel_count {
                break;
            }
            found.period.get_or_insert(lag);
        }
        found.align_runs();
        found
    }

    /// Also marks the runs in which `symbols` are real, if most novel ones are clearly not. Their
    /// squared phase steps are constant, whatever the carrier offset, in π/2-BPSK too.
    pub fn mark_headers(mut self, symbols: &[C32]) -> Self {
        let square_step = |pair: &[C32]| {
            let step = pair[1] * pair[0].conj();
            step * step / step.norm_sqr().max(f32::MIN_POSITIVE)
        };
        let steps: Vec<C32> = symbols.windows(2).map(square_step).collect();
        let steps: Vec<C32> = self.blank_repeated(&steps).collect();
        let (total, novel_count) = (steps.iter().sum::<C32>(), self.novel_count());
        if f64::from(total.norm_sqr()) <= MIN_HEADER_SNR * novel_count as f64 {
            return self;
        }
        let direction = total.conj() / total.norm();
        let runs = detect_matches(steps.iter().map(|step| 1.0 - (step * direction).re));
        let header_sum: C32 = runs.iter().flat_map(|run| &steps[run.clone()]).sum();
        let header_count: usize = runs.iter().map(Range::len).sum();
        let payload_count = novel_count.saturating_sub(header_count);
        let payload_line = (total - header_sum).norm() / payload_count as f32;
        if payload_count > header_count
            && payload_line < MAX_PAYLOAD_LINE_RATIO * header_sum.norm() / header_count as f32
        {
            runs.into_iter().for_each(|run| self.is_repeated[run.start..=run.end].fill(true));
            self.align_runs();
        }
        self
    }

    /// Whether every symbol is novel.
    pub fn is_empty(&self) -> bool {
        !self.is_repeated.contains(&true)
    }

    /// The dominant period in symbols; `None` if nothing repeats.
    pub fn period(&self) -> Option<usize> {
        self.period
    }

    /// For each symbol, whether it repeats an earlier one or is in a marked header.
    pub fn mask(&self) -> &[bool] {
        &self.is_repeated
    }

    /// The number of novel symbols.
    pub fn novel_count(&self) -> usize {
        self.is_repeated.iter().filter(|&&is_repeated| !is_repeated).count()
    }

    /// Those of `values`, one for each symbol, that belong to novel symbols.
    pub fn select_novel<T: Copy>(&self, values: &[T]) -> Vec<T> {
        if self.is_empty() {
            return values.to_vec();
        }
        let pairs = values.iter().zip(&self.is_repeated);
        pairs.filter(|&(_, &is_repeated)| !is_repeated).map(|(&value, _)| value).collect()
    }

    /// [`Self::select_novel`] on each antenna.
    pub fn select_novel_frame(&self, symbols: FrameView<'_>) -> Frame {
        let samples = symbols.rows().flat_map(|row| self.select_novel(row)).collect();
        Frame::new(samples, symbols.antennas()).unwrap_or_default()
    }

    /// `symbols` with zero for each that is not novel.
    pub fn blank_repeated(&self, symbols: &[C32]) -> impl Iterator<Item = C32> {
        let pairs = symbols.iter().zip(&self.is_repeated);
        pairs.map(|(&z, &is_repeated)| if is_repeated { C32::ZERO } else { z })
    }

    /// The most significant lag of the novel symbols' autocorrelation, and its phasor.
    fn estimate_period(&self, symbols: FrameView<'_>) -> Option<(usize, C32)> {
        let max_lag = (symbols.samples() / 2).min(MAX_PERIOD);
        let size = fft::next_fast_length(symbols.samples() + max_lag);
        let transform = |row| fft::transform_padded(self.blank_repeated(row), size);
        let spectra: Vec<_> = symbols.rows().map(transform).collect();
        let powers = total_power(spectra.iter().map(Vec::as_slice));
        let mut lags: Vec<C32> = powers.into_iter().map(C32::from).collect();
        fft::inverse(&mut lags, size);
        let (scale, count) = (lags.first()?.re.recip(), self.novel_count() as f64);
        let log_ratios = (1..=max_lag)
            .map(|lag| (lag, count * f64::from((lags[lag] * scale).norm_sqr()) - MIN_LAG_EVIDENCE));
        let scores = (log_ratios.filter(|&(_, log_ratio)| log_ratio > 0.0))
            .map(|(lag, log_ratio)| (lag, log_ratio - 2.0 * (lag as f64).ln()));
        let (lag, score) = max_by_score(scores, |&(_, score)| score)?;
        (score > 0.0).then(|| (lag, C32::cis(lags[lag].arg())))
    }

    fn align_runs(&mut self) {
        if !self.is_empty() {
            for run in self.is_repeated.chunk_by_mut(|a, b| a == b) {
                let excess = run.len() % RUN_LENGTH_STEP;
                run[..excess].fill(false);
            }
        }
    }
}

/// The runs in which each symbol is `rotation` times the one `lag` before it.
fn find_runs(symbols: FrameView<'_>, lag: usize, rotation: C32) -> Vec<Range<usize>> {
    let mut sums = vec![(0f32, f32::MIN_POSITIVE); symbols.samples() - lag];
    for row in symbols.rows() {
        for ((distance, power), (early, late)) in sums.iter_mut().zip(row.iter().zip(&row[lag..])) {
            *distance += (late - early * rotation).norm_sqr();
            *power += early.norm_sqr() + late.norm_sqr();
        }
    }
    let runs = detect_matches(sums.iter().map(|(distance, power)| distance / power));
    runs.into_iter().map(|run| run.start + lag..run.end + lag).collect()
}

/// The runs of small `distances`, each |a − b|²/(|a|² + |b|²), by the Viterbi algorithm.
fn detect_matches(distances: impl ExactSizeIterator<Item = f32>) -> Vec<Range<usize>> {
    let count = distances.len();
    let log_ratios = distances.map(|d| MATCH_LOG_RATIO * (1.0 - f64::from(d) / MATCH_DISTANCE));
    // Mismatches are assumed beyond each end, so that a run there has both penalties.
    let border = [-2.0 * TRANSITION_PENALTY];
    let cells = border.into_iter().chain(log_ratios).chain(border);
    let to_index = |cell: usize| cell.saturating_sub(1).min(count);
    let runs = detect_active_ranges(cells, TRANSITION_PENALTY).into_iter();
    runs.map(|run| to_index(run.start)..to_index(run.end)).collect()
}
