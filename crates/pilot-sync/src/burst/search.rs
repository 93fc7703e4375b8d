//! The search over delays, a quarter of a symbol apart.

use std::ops::Range;

use mimo_core::{Frame, FrameView};
use mimo_dsp::CumulativePower;

use super::fine_timing::{Receiver, TimingObjective};
use super::score::{Background, CONCLUSIVE_LOG_RATIO, Fit, Scorer};
use crate::Error;

/// A hypothesis for the pilots' delay and offset.
#[derive(Clone, Debug)]
pub(super) struct BurstCandidate {
    pub delay: f64,
    pub fit: Fit,
    /// The symbols of noise before the pilots.
    pub noise_symbols: usize,
    /// The symbols after the pilots, if they hold more power than noise does.
    pub payload_symbols: usize,
    /// The evidence, in nats, for sequences over an unstructured signal of the same power.
    pub pilot_log_likelihood_ratio: f64,
    /// The log-likelihood ratio against constant power, by which delays are compared.
    score: f64,
    /// The pilots' log-likelihood ratio, with a prior that favours high power, by which segments are
    /// compared. That ratio alone is zero when antennas use every sequence.
    segment_score: f64,
}

/// Delays tried per symbol.
pub(super) const PHASES: usize = 4;
/// In each segment, the pilots are tried at the first delays, and at the best by power alone.
const EARLY_DELAYS: usize = 8 * PHASES;
const MAX_POWER_RANKED_DELAYS: usize = 56 * PHASES;
/// After this many delays, the offset of a clear fit is the only one tried.
const FULL_OFFSET_SEARCH_DELAYS: usize = 5 * PHASES;
/// Pilots weaker than what follows them are less likely, by this power of the ratio.
const WEAK_PILOT_EXPONENT: i32 = 4;
/// The maximum number of delays that are refined, and how far below the best one may start, in nats
/// per receive antenna.
const MAX_REFINED_CANDIDATES: usize = 4;
const REFINEMENT_MARGIN: f64 = 12.0;
/// Distant offsets are tried at this many delays, half a symbol apart.
const DISTANT_OFFSET_DELAYS: usize = 8;
/// Symbols filtered at a time, so that memory holds powers only.
const BLOCK_SYMBOLS: usize = 1024;
/// Symbols after the pilots are a payload above this multiple (1.8 dB) of the noise power.
const MIN_PAYLOAD_POWER_RATIO: f64 = 1.5;

/// A span of the capture, from noise to the end of one burst.
struct SearchSegment<'a> {
    scorer: &'a Scorer,
    receiver: &'a Receiver,
    frame: FrameView<'a>,
    powers: &'a [CumulativePower; PHASES],
    symbols: Range<usize>,
    /// The estimated end of the burst.
    edge: usize,
    baseline: Background,
}

/// The first certain burst in `frame`, or else the most likely.
pub(super) fn search_delays(
    scorer: &Scorer,
    receiver: &Receiver,
    frame: FrameView<'_>,
) -> Result<BurstCandidate, Error> {
    let length = scorer.length();
    let total =
        (((frame.samples() - 1) as f64 / receiver.samples_per_symbol()) as usize + 1).max(length);
    let powers = std::array::from_fn(|phase| {
        measure_powers(receiver, frame, phase as f64 / PHASES as f64, total)
    });
    let floor = Background::empty(powers[0].max_window_mean(0..total, length)).floor;
    let search_segment = |start: usize| {
        let drop_index = powers[0].find_first_power_drop(start, floor).unwrap_or(total);
        let symbols = start..total.min(drop_index + length);
        let baseline = Background::empty(powers[0].max_window_mean(symbols.clone(), length));
        let edge = powers[0].find_last_edge(symbols.clone(), 2 * length + 16, baseline.floor);
        SearchSegment { scorer, receiver, frame, powers: &powers, symbols, edge, baseline }
            .find_best_candidate()
            .map(|candidate| (candidate, drop_index))
    };
    // Exact zeros are padding, and not the burst's noise.
    let zero_count =
        (0..total - length).take_while(|&symbol| powers[0].sum(0..symbol + 1) == 0.0).count();
    let (mut best, mut start) = search_segment(zero_count)?;
    while best.pilot_log_likelihood_ratio < CONCLUSIVE_LOG_RATIO && start + length <= total {
        let (candidate, drop_index) = search_segment(start)?;
        (best, start) = (
            if candidate.segment_score > best.segment_score { candidate } else { best },
            drop_index,
        );
    }
    Ok(best)
}

fn measure_powers(
    receiver: &Receiver,
    frame: FrameView<'_>,
    delay: f64,
    symbols: usize,
) -> CumulativePower {
    let mut powers = CumulativePower::default();
    for first in (0..symbols).step_by(BLOCK_SYMBOLS) {
        powers.extend(
            receiver
                .symbols(frame, delay + first as f64, BLOCK_SYMBOLS.min(symbols - first))
                .view(),
        );
    }
    powers
}

impl SearchSegment<'_> {
    /// Searches the offsets near zero, and then, if the result calls for it, those near the best
    /// distant one. The grid's spacing is inversely proportional to the pilots' length.
    fn find_best_candidate(&self) -> Result<BurstCandidate, Error> {
        let near = self.search_grid()?;
        let (pilots, log_ratio) = (self.pilots(near.delay), near.pilot_log_likelihood_ratio);
        if !self.scorer.may_have_distant_offset(pilots.view(), &near.fit, log_ratio) {
            return Ok(near);
        }
        let Some(offset) = self.find_distant_offset()? else { return Ok(near) };
        let scorer = &self.scorer.with_grid_centre(offset);
        let distant =
            SearchSegment { scorer, symbols: self.symbols.clone(), ..*self }.search_grid()?;
        Ok(if distant.score > near.score { distant } else { near })
    }

    /// The best distant offset over the delays that power alone favours, if pilots fit there better
    /// than an unstructured signal does.
    fn find_distant_offset(&self) -> Result<Option<f64>, Error> {
        let ranked = self.rank_delays_by_power().into_iter().map(|(_, delay_index)| delay_index);
        let (mut highest, mut offset) = (f64::NEG_INFINITY, None);
        for delay_index in
            ranked.filter(|index| index % (PHASES / 2) == 0).take(DISTANT_OFFSET_DELAYS)
        {
            let pilots = self.pilots(delay_index as f64 / PHASES as f64);
            let fit =
                self.scorer.fit_distant_offsets(pilots.view(), &self.background(delay_index))?;
            let Some(fit) = fit else { continue };
            let score = fit.score + self.context_score(delay_index);
            if score > highest && fit.score > self.unstructured_log_likelihood(delay_index) {
                (highest, offset) = (score, Some(fit.offset));
            }
        }
        Ok(offset)
    }

    fn search_grid(&self) -> Result<BurstCandidate, Error> {
        let margin = REFINEMENT_MARGIN * self.frame.antennas() as f64;
        let mut trials = self.score_delays(margin)?;
        trials.sort_unstable_by(|a, b| b.2.total_cmp(&a.2));
        let highest = trials[0].2;
        let (mut best, mut refined) = (self.refine(trials[0].0, &trials[0].1)?, vec![trials[0].0]);
        for (delay_index, fit, _) in trials.iter().take_while(|trial| trial.2 > highest - margin) {
            if refined.len() < MAX_REFINED_CANDIDATES
                && refined.iter().all(|other| other.abs_diff(*delay_index) > 1)
            {
                let candidate = self.refine(*delay_index, fit)?;
                refined.push(*delay_index);
                best = if candidate.score > best.score { candidate } else { best };
            }
        }
        Ok(best)
    }

    /// Scores by power alone, each with its delay index in quarter symbols; the best first.
    fn rank_delays_by_power(&self) -> Vec<(f64, usize)> {
        let all = self.delay_indices();
        let by_power = |delay_index| {
            (
                self.unstructured_log_likelihood(delay_index) + self.context_score(delay_index),
                delay_index,
            )
        };
        let mut ranked: Vec<(f64, usize)> = all.map(by_power).collect();
        let higher_first = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0);
        if ranked.len() > MAX_POWER_RANKED_DELAYS {
            ranked.select_nth_unstable_by(MAX_POWER_RANKED_DELAYS, higher_first);
            let early = self.delay_indices().start + EARLY_DELAYS;
            let others = ranked.split_off(MAX_POWER_RANKED_DELAYS);
            ranked.extend(others.into_iter().filter(|&(_, delay_index)| delay_index < early));
        }
        ranked.sort_unstable_by(higher_first);
        ranked
    }

    fn delay_indices(&self) -> Range<usize> {
        self.symbols.start * PHASES..(self.symbols.end - self.scorer.length() + 1) * PHASES
    }

    /// Each delay index that may come within `margin` of the best, with its fit and score; at least one.
    fn score_delays(&self, margin: f64) -> Result<Vec<(usize, Fit, f64)>, Error> {
        let (mut trials, mut highest, mut known_offset) = (Vec::new(), f64::NEG_INFINITY, None);
        let delay_indices = self.rank_delays_by_power();
        for (rank, &(by_power, delay_index)) in delay_indices.iter().enumerate() {
            if self.upper_bound(delay_index) < highest - margin {
                continue;
            }
            let (pilots, background) =
                (self.pilots(delay_index as f64 / PHASES as f64), self.background(delay_index));
            // With no noise before it, a burst's start causes no change of power.
            let is_at_start = delay_index < self.delay_indices().start + EARLY_DELAYS
                && by_power > delay_indices[0].0 - margin / 2.0;
            let fit =
                match known_offset.filter(|_| rank >= FULL_OFFSET_SEARCH_DELAYS && !is_at_start) {
                    Some(offset) => self.scorer.fit_at(pilots.view(), offset, &background),
                    None => self.scorer.fit_on_grid(pilots.view(), &background),
                }?;
            let score = fit.score + self.context_score(delay_index);
            if score > highest {
                highest = score;
                known_offset = (fit.score - self.unstructured_log_likelihood(delay_index)
                    > CONCLUSIVE_LOG_RATIO / 2.0)
                    .then_some(fit.offset);
            }
            trials.push((delay_index, fit, score));
        }
        Ok(trials)
    }

    /// Coordinate ascent in delay and offset from a grid point. The second round starts without the
    /// sequences into which the grid's timing error had leaked energy.
    fn refine(&self, mut delay_index: usize, start: &Fit) -> Result<BurstCandidate, Error> {
        let (mut delay, mut fit) = (delay_index as f64 / PHASES as f64, start.clone());
        let payload_symbols = self.payload_symbols(delay_index, &fit);
        for _ in 0..2 {
            let objective = TimingObjective::new(
                self.scorer,
                self.receiver,
                self.frame,
                delay,
                &fit,
                payload_symbols,
            );
            delay = objective.maximise();
            delay_index = ((delay * PHASES as f64).round() as usize)
                .clamp(self.delay_indices().start, self.delay_indices().end - 1);
            let (pilots, background) = (self.pilots(delay), self.background(delay_index));
            let derotated = self.scorer.refine(pilots.view(), &fit, &background)?;
            fit = self.scorer.fit_at(pilots.view(), 0.0, &background)?.better(derotated);
        }
        let pilot_log_likelihood_ratio = fit.score - self.unstructured_log_likelihood(delay_index);
        let [_, within, _] = self.split_symbols(delay_index);
        let power = self.powers[delay_index % PHASES].mean(within) + self.baseline.floor;
        Ok(BurstCandidate {
            delay,
            pilot_log_likelihood_ratio,
            segment_score: pilot_log_likelihood_ratio + f64::from(WEAK_PILOT_EXPONENT) * power.ln(),
            noise_symbols: delay_index / PHASES - self.symbols.start,
            payload_symbols: self.payload_symbols(delay_index, &fit),
            score: fit.score + self.context_score(delay_index),
            fit,
        })
    }

    fn pilots(&self, delay: f64) -> Frame {
        self.receiver.symbols(self.frame, delay, self.scorer.length())
    }

    fn payload_symbols(&self, delay_index: usize, fit: &Fit) -> usize {
        let [_, _, after] = self.split_symbols(delay_index);
        let power = self.powers[delay_index % PHASES].mean(after.clone());
        if power > MIN_PAYLOAD_POWER_RATIO * (fit.noise_var + self.baseline.floor) {
            after.len()
        } else {
            0
        }
    }

    /// The symbols before, within and after pilots at `delay_index`.
    fn split_symbols(&self, delay_index: usize) -> [Range<usize>; 3] {
        let (first, last) = (delay_index / PHASES, delay_index / PHASES + self.scorer.length());
        [self.symbols.start..first, first..last, last..self.symbols.end]
    }

    /// The energy and the dimensions of these symbols, at the phase of `delay_index`.
    fn measure(&self, delay_index: usize, symbols: Range<usize>) -> (f64, f64) {
        let antennas = self.frame.antennas() as f64;
        (
            antennas * self.powers[delay_index % PHASES].sum(symbols.clone()),
            antennas * symbols.len() as f64,
        )
    }

    fn gaussian_log_likelihood(&self, delay_index: usize, symbols: Range<usize>) -> f64 {
        let (energy, dimensions) = self.measure(delay_index, symbols);
        self.baseline.gaussian_log_likelihood(energy, dimensions)
    }

    fn background(&self, delay_index: usize) -> Background {
        let [before, ..] = self.split_symbols(delay_index);
        let (energy, dimensions) = self.measure(delay_index, before);
        Background { energy, dimensions, ..self.baseline }
    }

    /// The log-likelihood of noise, and then a stronger Gaussian signal instead of the pilots.
    fn unstructured_log_likelihood(&self, delay_index: usize) -> f64 {
        let ([before, within, _], powers) =
            (self.split_symbols(delay_index), &self.powers[delay_index % PHASES]);
        match powers.mean(within.clone()) > powers.mean(before.clone()) {
            true => {
                self.gaussian_log_likelihood(delay_index, before)
                    + self.gaussian_log_likelihood(delay_index, within)
            }
            false => self.gaussian_log_likelihood(delay_index, before.start..within.end),
        }
    }

    /// The term that makes the scores of different delays comparable: the likelihood of what follows
    /// the pilots, over that of one power throughout, and a prior that favours early, strong pilots.
    fn context_score(&self, delay_index: usize) -> f64 {
        let [before, within, after] = self.split_symbols(delay_index);
        let edge = self.edge.max(after.start);
        let (after, tail) = (after.start..edge, edge..after.end);
        let power = |symbols| self.powers[delay_index % PHASES].mean(symbols) + self.baseline.floor;
        let weakness = (power(after.clone()) / power(within)).max(1.0);
        let prior = -((8 + before.len()) as f64 * weakness.powi(WEAK_PILOT_EXPONENT)).ln();
        prior
            + self.gaussian_log_likelihood(delay_index, after)
            + self.gaussian_log_likelihood(delay_index, tail)
            - self.gaussian_log_likelihood(delay_index, self.symbols.clone())
    }

    fn upper_bound(&self, delay_index: usize) -> f64 {
        let [_, within, _] = self.split_symbols(delay_index);
        let (antennas, length) = (self.frame.antennas() as f64, within.len() as f64);
        let energy = self.measure(delay_index, within).0;
        self.background(delay_index).upper_bound_from_energy(energy, antennas, length)
            + self.context_score(delay_index)
    }
}
