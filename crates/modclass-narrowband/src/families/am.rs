//! Amplitude modulation: sidebands that are in phase with the carrier. A message of two levels, one
//! of them near zero, is on-off keying with shaped pulses.

use mimo_dsp::stats::mean;

use super::carrier::Coherent;
use super::fit::{Fit, weigh_pair};
use super::second_tone::{GapContent, examine_gaps};
use crate::band::find_runs;
use crate::channel::Channel;
use crate::keying::clock::{ClockLine, find_clock_lines};
use crate::keying::eye::Eye;
use crate::modulation::Modulation;
use crate::series::{Integral, compute_variance, smooth};

/// The fewest channel samples; a shorter packet may be keyed faster than its channel shows.
const MIN_SAMPLES: usize = 400;
/// The in-phase variance exceeds the quadrature one by this many standard deviations,
const MIN_ASYMMETRY_SIGMAS: f64 = 4.0;
/// and by this fraction of the carrier's power: a depth of 7% RMS.
const MIN_MESSAGE_POWER: f64 = 0.005;
/// Beyond the noise, the quadrature has at most this fraction of the message's power.
const MAX_QUADRATURE_RATIO: f64 = 0.25;
/// A keyed message is averaged within this fraction of a chip before its pulses are located.
const CHIP_RADIUS: f64 = 0.4;
/// A carrier that jumps by this fraction of the channel's width is the tones of FSK.
const MAX_FREQUENCY_STEP: f64 = 0.2;
/// The noise may have this multiple of its estimated variance.
const NOISE_MARGIN: f64 = 1.5;
/// Fading is the amplitude's mean within this fraction of the burst.
const FADING_RADIUS_FRACTION: f64 = 1.0 / 16.0;
/// The off level of on-off keying lies within this fraction of the on level from zero.
const MAX_OFF_RATIO: f64 = 0.4;
/// A message with this fraction of the carrier's power is deeper than a sinusoid can be, and may be
/// keying,
const MIN_KEYED_MESSAGE_POWER: f64 = 0.55;
/// whose eye closes once the noise has this fraction (−10 dB) of its power.
const MAX_OPEN_EYE_NOISE_RATIO: f64 = 0.1;

pub fn fit(channel: &Channel<'_>, coherent: &Coherent) -> Option<Fit> {
    let radius = (FADING_RADIUS_FRACTION * coherent.in_phase.len() as f64) as usize;
    let fading_variance = compute_variance(&smooth(&coherent.in_phase, radius));
    let message_power = coherent.in_phase_variance - fading_variance - coherent.quadrature_variance;
    let quadrature_power = coherent.quadrature_variance - NOISE_MARGIN * coherent.noise_variance;
    let sigmas = coherent.measure_asymmetry(channel.width);
    if coherent.in_phase.len() < MIN_SAMPLES
        || coherent.frequency_steps.iter().any(|step| step.abs() > MAX_FREQUENCY_STEP)
        || sigmas < MIN_ASYMMETRY_SIGMAS
        || message_power < MIN_MESSAGE_POWER
        || quadrature_power > MAX_QUADRATURE_RATIO * message_power
    {
        return None;
    }
    let build = |best, other, log_odds| {
        Fit::new(weigh_pair(best, other, log_odds), coherent.span.clone(), coherent.frequency)
    };
    let lines = find_clock_lines(&coherent.in_phase);
    let is_on = vec![true; coherent.in_phase.len()];
    let eye = Eye::search(&Integral::new(&coherent.in_phase), &is_on, &lines);
    let message =
        smooth(&coherent.in_phase, eye.as_ref().map_or(0, |e| (CHIP_RADIUS / e.rate) as usize));
    let [high, low] = [true, false].map(|is_high| {
        let runs = find_runs(message.iter().map(|value| (value.abs() > 1.0) == is_high));
        runs.into_iter()
            .map(|run| coherent.start + run.start..coherent.start + run.end)
            .collect::<Vec<_>>()
    });
    let second_tone = match examine_gaps(channel, coherent.frequency, &high, &low) {
        GapContent::Nothing => None,
        GapContent::Tone(tone) => Some(tone),
        GapContent::Other => return None,
    };
    let Some(eye) = eye else {
        // A real-valued linear modulation with a carrier leak has a clock, and changes sign.
        let has_clock = lines.first().is_some_and(ClockLine::is_significant);
        let is_linear = has_clock && message_power > 1.0;
        let may_be_keyed = message_power > MIN_KEYED_MESSAGE_POWER
            && coherent.noise_variance > MAX_OPEN_EYE_NOISE_RATIO * message_power;
        return (!is_linear && !may_be_keyed && second_tone.is_none())
            .then(|| build(Modulation::Am, Modulation::Cw, sigmas / 2.0));
    };
    let select_level = |sign: f32| {
        let pairs = eye.raw_symbols.iter().zip(&eye.symbols);
        mean(&pairs.filter(|(_, s)| sign * **s > 0.0).map(|(raw, _)| *raw).collect::<Vec<_>>())
    };
    let off_ratio = select_level(-1.0) / select_level(1.0);
    tracing::trace!(eye.order, eye.opening, off_ratio, "keyed amplitude");
    (eye.order == 2 && off_ratio.abs() < MAX_OFF_RATIO).then(|| Fit {
        symbol_rate: Some(eye.rate),
        second_tone,
        symbols: eye.symbols.iter().map(|symbol| symbol.midpoint(1.0)).collect(),
        ..build(Modulation::Ook, Modulation::Am, eye.evidence() / 4.0)
    })
}
