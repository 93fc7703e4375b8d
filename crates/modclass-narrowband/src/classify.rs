//! Applies the models to the bursts of one channel, from the most specific to the least.

use std::cell::OnceCell;
use std::ops::Range;

use crate::band::count_samples;
use crate::channel::Channel;
use crate::envelope::Discriminated;
use crate::families::carrier::Coherent;
use crate::families::fit::Fit;
use crate::families::fsk::{FskBurst, pool_bursts};
use crate::families::{am, css, cw, fm, ook, pm};
use crate::keying::clock::{ClockLine, find_clock_lines, has_symbol_clock};
use crate::keying::eye::Eye;
use crate::modulation::Modulation;
use crate::screening::has_strong_carrier;
use crate::series::Integral;

/// A longer burst is fitted in parts of about this many channel samples, so that it may change.
const MAX_PART_SAMPLES: usize = 16_384;
/// The opening, relative to that without levels, at a known rate that makes a search needless,
const CLEAR_OPENING_RATIO: f64 = 1.4;
/// and that which confirms a burst in which the search found nothing.
const MIN_OPENING_RATIO: f64 = 1.05;
/// After this many parts in a row without a fit, the full search stops.
const MAX_FAILED_SEARCHES: usize = 6;
/// A fit with less than this fraction of the evidence of another with its tones, or in its
/// burst, is a part of it.
const MAX_MINOR_EVIDENCE_RATIO: f64 = 0.5;
/// A model without symbols must explain this fraction of the time that is left to it.
const MIN_ANALOG_FRACTION: f64 = 0.5;

/// Which models apply to a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One lobe of the spectrum: every model.
    Lobe,
    /// Several lobes: the models that show that they are one signal.
    Lobes,
    /// Several lobes, without the noise between them: FSK alone, whose tones lie far apart.
    Tones,
}

/// One part of a burst, with the statistics that several models need.
struct Part {
    span: Range<usize>,
    /// `None` unless the envelope may be constant.
    discriminated: Option<Discriminated>,
    /// The fit of a chirp, which is cheap and excludes every other model.
    chirp: OnceCell<Option<Fit>>,
    keying: OnceCell<Keying>,
}

/// The symbols in a part's frequency.
#[derive(Default)]
struct Keying {
    lines: Vec<ClockLine>,
    eye: Option<Eye>,
}

impl Part {
    /// The input of the models of FSK and FM.
    fn get_angle_modulation(&self) -> Option<&Discriminated> {
        self.discriminated.as_ref().filter(|burst| burst.is_angle_modulated)
    }

    fn fit_chirp(&self, channel: &Channel<'_>) -> Option<&Fit> {
        let fit = || css::fit(channel, self.span.clone(), self.discriminated.is_some());
        self.chirp.get_or_init(fit).as_ref()
    }

    fn find_keying(&self) -> &Keying {
        self.keying.get_or_init(|| {
            let Some(burst) = self.get_angle_modulation() else { return Keying::default() };
            let lines = find_clock_lines(&burst.frequency);
            let eye = Eye::search(&Integral::new(&burst.frequency), &burst.is_on, &lines);
            Keying { lines, eye }
        })
    }
}

/// The transmitters in the `bursts` of `channel`. `noise_power` is an upper estimate.
pub fn classify_channel(
    channel: &Channel<'_>,
    bursts: &[Range<usize>],
    scope: Scope,
    noise_power: f64,
) -> Vec<Fit> {
    let mut parts: Vec<Part> =
        bursts.iter().flat_map(|burst| divide_burst(channel, burst)).collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.span.len()));
    let mut fits = extract_fsk(channel, &mut parts);
    let is_left = |burst: &&Range<usize>| {
        let mut spans = fits.iter().flat_map(|fit| &fit.spans);
        !spans.any(|span| span.start < burst.end && burst.start < span.end)
    };
    let remaining: Vec<Range<usize>> = bursts.iter().filter(is_left).cloned().collect();
    let explained_count: usize = fits.iter().map(Fit::sample_count).sum();
    if scope == Scope::Tones || count_samples(&remaining) < explained_count {
        return fits;
    }
    match ook::fit(channel, &remaining, noise_power) {
        Some(fit) => fits.push(fit),
        None => fits.extend(fit_analog(channel, &parts, scope)),
    }
    fits
}

fn divide_burst(channel: &Channel<'_>, burst: &Range<usize>) -> impl Iterator<Item = Part> {
    let count = burst.len().div_ceil(MAX_PART_SAMPLES);
    (0..count).map(move |index| {
        let [start, end] = [index, index + 1].map(|i| burst.start + i * burst.len() / count);
        let discriminated = Discriminated::new(channel, start..end);
        Part { span: start..end, discriminated, chirp: OnceCell::new(), keying: OnceCell::new() }
    })
}

/// Removes the parts that are FSK, and pools them by transmitter. A known transmitter's rate is
/// tried first, which is faster and more sensitive than a search.
fn extract_fsk(channel: &Channel<'_>, parts: &mut Vec<Part>) -> Vec<Fit> {
    let mut transmitters: Vec<Vec<FskBurst>> = Vec::new();
    let mut failure_count = 0;
    for is_first_pass in [true, false] {
        parts.retain_mut(|part| {
            let Some(discriminated) = part.get_angle_modulation() else { return true };
            let ratio = if is_first_pass { CLEAR_OPENING_RATIO } else { MIN_OPENING_RATIO };
            let mut burst =
                transmitters.iter().find_map(|known| known[0].confirm(discriminated, ratio));
            if burst.is_none() && is_first_pass && failure_count < MAX_FAILED_SEARCHES {
                if part.fit_chirp(channel).is_none() {
                    burst = FskBurst::fit(discriminated, part.find_keying().eye.clone());
                }
                failure_count = if burst.is_some() { 0 } else { failure_count + 1 };
            }
            let Some(mut burst) = burst else { return true };
            burst.span = part.span.clone();
            match transmitters.iter_mut().find(|known| known[0].is_same_transmitter(&burst)) {
                Some(known) => known.push(burst),
                None => transmitters.push(vec![burst]),
            }
            false
        });
    }
    merge_minor_fits(transmitters).into_iter().map(pool_bursts).collect()
}

/// A preamble or a short burst may give a multiple or a fraction of the rate, on the same tones.
fn merge_minor_fits(mut transmitters: Vec<Vec<FskBurst>>) -> Vec<Vec<FskBurst>> {
    let sum_evidence = |bursts: &[FskBurst]| bursts.iter().map(FskBurst::evidence).sum::<f64>();
    transmitters.sort_by(|a, b| sum_evidence(b).total_cmp(&sum_evidence(a)));
    let mut merged: Vec<Vec<FskBurst>> = Vec::new();
    for mut bursts in transmitters {
        bursts.sort_by(|a, b| b.evidence().total_cmp(&a.evidence()));
        let is_major = |major: &&mut Vec<FskBurst>| {
            let is_adjacent = |a: &FskBurst| {
                bursts.iter().any(|b| a.span.start == b.span.end || a.span.end == b.span.start)
            };
            (major[0].has_same_tones(&bursts[0]) || major.iter().any(is_adjacent))
                && sum_evidence(&bursts) < MAX_MINOR_EVIDENCE_RATIO * sum_evidence(major)
        };
        match merged.iter_mut().find(is_major) {
            Some(major) => major.extend(bursts),
            None => merged.push(bursts),
        }
    }
    merged
}

/// The models without symbols, pooled by modulation.
fn fit_analog(channel: &Channel<'_>, parts: &[Part], scope: Scope) -> Vec<Fit> {
    let (mut fits, mut failure_count) = (Vec::<Fit>::new(), 0);
    for part in parts {
        let Some(fit) = fit_analog_part(channel, part, scope) else {
            failure_count += 1;
            if failure_count >= MAX_FAILED_SEARCHES {
                break;
            }
            continue;
        };
        failure_count = 0;
        match fits.iter_mut().find(|known| known.modulation() == fit.modulation()) {
            Some(known) => {
                known.spans.push(part.span.clone());
                known.symbols.extend(fit.symbols);
            }
            None => fits.push(Fit { spans: vec![part.span.clone()], ..fit }),
        }
    }
    // The pauses of a message are not a second transmitter.
    let is_carrier = |fit: &Fit| fit.modulation() == Modulation::Cw;
    fits.sort_by_key(|fit| (is_carrier(fit), std::cmp::Reverse(fit.sample_count())));
    if let [modulated, .., last] = &mut fits[..]
        && is_carrier(last)
    {
        modulated.spans.append(&mut last.spans);
        fits.pop();
    }
    let total: usize = parts.iter().map(|part| part.span.len()).sum();
    let explained: usize = fits.iter().map(Fit::sample_count).sum();
    if (explained as f64) < MIN_ANALOG_FRACTION * total as f64 { Vec::new() } else { fits }
}

fn fit_analog_part(channel: &Channel<'_>, part: &Part, scope: Scope) -> Option<Fit> {
    let fit_carrier = || {
        if part.discriminated.is_none() && !has_strong_carrier(&channel.samples[part.span.clone()])
        {
            return None;
        }
        let coherent = Coherent::new(channel, part.span.clone())?;
        let fit_pm = || {
            let has_symbols = part.find_keying().eye.is_some();
            pm::fit(channel, &coherent, part.discriminated.as_ref()?, has_symbols)
        };
        let fit_cw = || cw::fit(channel, &coherent).filter(|_| scope == Scope::Lobe);
        am::fit(channel, &coherent).or_else(fit_pm).or_else(fit_cw)
    };
    let fit_fm = || {
        let burst = part.get_angle_modulation()?;
        let lines = &part.find_keying().lines;
        let fit = fm::fit(channel, burst, lines.first().is_some_and(ClockLine::is_significant));
        fit.filter(|_| fm::has_subcarrier(burst) || !has_symbol_clock(&burst.frequency, lines))
    };
    part.fit_chirp(channel).cloned().or_else(fit_carrier).or_else(fit_fm)
}
