//! Selects the channel model of a frame. The flat, static model is fitted first, and a richer one
//! only where a test shows dependence that it cannot explain.

mod alignment;
mod ambiguity;
mod basis;
mod deflation;
mod dependence;
mod equaliser;
mod impulses;
mod response;
mod score;
mod selector;
mod space_time;
mod term;
mod whitened;

use mimo_core::{FrameView, SpaceTimeCode, argmax};
use rayon::prelude::*;
use tracing::debug;

use crate::evaluation::evaluate_frame;
use crate::frame_evidence::FrameEvidence;
use crate::impairments::Impairments;
use crate::observation::Observation;
pub(crate) use selector::ChannelSelector;
use term::Dependence;
use whitened::WhitenedFrame;

/// One model of a frame: the evidence in each of its segments, and its total log evidence.
struct Fit {
    segments: Vec<FrameEvidence>,
    log_evidence: f64,
}

/// Shorter frames cannot determine an equaliser.
const MIN_SEGMENT_SYMBOLS: usize = 64;
/// Longer frames are equalised in segments, which bounds memory and follows slow changes.
const MAX_SEGMENT_SYMBOLS: usize = 4096;
/// Shorter frames are not bisected: the basis expansion already follows all that they can show.
const MIN_BISECTED_SYMBOLS: usize = 512;
/// The basis expansion follows an RMS Doppler spread of these many cycles in a frame exactly.
const MAX_EXPANDED_DOPPLER_CYCLES: f64 = 0.15;

impl ChannelSelector<'_> {
    /// The evidence in each segment of the frame that has a channel of its own.
    pub fn evaluate(&self, observation: &Observation<'_>) -> Vec<FrameEvidence> {
        let evaluate = |payload| {
            let observation = Observation { payload, pilots: observation.pilots.clone() };
            evaluate_frame(&observation, self.variants)
        };
        let (mut payload, mut impairments) = (observation.payload, Impairments::default());
        let mut flat = evaluate(payload);
        let has_array = payload.antennas() > 1 && payload.samples() >= 2 * MIN_SEGMENT_SYMBOLS;

        let cleaned = has_array.then(|| impulses::replace_impulses(payload)).flatten();
        if let Some((frame, impulse_fraction)) = &cleaned {
            let evidence = evaluate(frame.view());
            if evidence.non_gaussian_log_evidence > flat.non_gaussian_log_evidence.max(0.0) {
                debug!(impulse_fraction, "replaced impulses");
                impairments.impulse_fraction = Some(*impulse_fraction);
                (payload, flat) = (frame.view(), evidence);
            }
        }
        // Receivers that are not synchronised show one stream each.
        let aligned = (has_array && flat.streams.len() > 1)
            .then(|| alignment::align_receivers(payload))
            .flatten();
        if let Some((frame, offsets)) = &aligned {
            debug!(?offsets, "aligned the receivers");
            impairments = impairments.merge(offsets.clone());
            (payload, flat) = (frame.view(), self.evaluate_flat(frame.view()));
        }
        let mut segments = self.select_model(payload, flat).segments;
        segments[0].impairments = impairments.merge(std::mem::take(&mut segments[0].impairments));
        segments
    }

    fn fit_blindly(&self, frame: FrameView<'_>) -> Fit {
        self.select_model(frame, self.evaluate_flat(frame))
    }

    fn select_model(&self, payload: FrameView<'_>, mut flat: FrameEvidence) -> Fit {
        let length = payload.samples();
        let is_testable = length >= MIN_SEGMENT_SYMBOLS;
        let frame = is_testable.then(|| WhitenedFrame::new(payload, flat.streams.len())).flatten();
        let Some(frame) = frame else { return Fit { segments: vec![flat], log_evidence: 0.0 } };
        let streams: Vec<_> =
            flat.streams.iter().map(|s| (&s.fit, &self.variants[s.fit.candidate][0])).collect();
        let code_carrier = space_time::detect_conjugate_repetition(&frame).or_else(|| {
            let carrier = flat.streams.first().map_or(0.0, |stream| stream.fit.carrier_offset);
            let mut carriers = [0.0, carrier].into_iter().filter(|_| frame.rows.len() == 1);
            carriers.find(|&carrier| space_time::has_mixed_pairs(&frame, carrier))
        });
        // A single resolved stream on one receiver, or in a long frame, leaves nothing to gain.
        let is_conclusive = flat.streams.len() == 1
            && code_carrier.is_none()
            && self.is_resolved(&flat)
            && (frame.rows.len() == 1 || length > MAX_SEGMENT_SYMBOLS);
        let dependence = match is_conclusive {
            true => Dependence::default(),
            false => dependence::detect_dependence(&frame, &streams),
        };
        debug!(length, ?dependence, code_carrier, frame.is_improper, "tests of the flat model");
        if (dependence.is_detected() || code_carrier.is_some() || !self.is_resolved(&flat))
            && dependence::is_periodic(&frame)
        {
            let log_evidence = flat.non_gaussian_log_evidence + frame.gaussian_log_evidence;
            return Fit { segments: vec![flat], log_evidence };
        }
        flat.has_dependent_streams = dependence.is_detected() && dependence::has_copies(&streams);
        // One receiver cannot rule out a code whose second antenna is weak.
        let is_uncoded = code_carrier.is_none() && frame.rows.len() > 1;
        flat.space_time_code = is_uncoded.then_some(SpaceTimeCode::None);

        let (evidence, log_evidence) = match length <= MAX_SEGMENT_SYMBOLS {
            true => self.fit_whole_frame(&frame, dependence, code_carrier, flat),
            false => {
                let log_evidence = flat.non_gaussian_log_evidence;
                (flat, log_evidence)
            }
        };
        let is_slow = |spread: f64| spread * (length as f64) < MAX_EXPANDED_DOPPLER_CYCLES;
        let follows_fading = self.is_resolved(&evidence)
            || (!evidence.is_rejected()
                && evidence.impairments.doppler_spread.is_some_and(is_slow));
        let segment_count = match length {
            ..MIN_BISECTED_SYMBOLS => 1,
            ..=MAX_SEGMENT_SYMBOLS if dependence.across_time && !follows_fading => 2,
            _ if dependence.is_detected() || code_carrier.is_some() => {
                length.div_ceil(MAX_SEGMENT_SYMBOLS)
            }
            _ => 1,
        };
        let log_evidence = log_evidence + frame.gaussian_log_evidence;
        let mut fit = Fit { segments: vec![evidence], log_evidence };
        if segment_count > 1 {
            let segmented = self.fit_segments(payload, segment_count);
            debug!(segment_count, gain = segmented.log_evidence - log_evidence, "segmented model");
            if segmented.log_evidence > log_evidence && changes_result(&fit.segments[0], &segmented)
            {
                fit = segmented;
            }
        }
        fit
    }

    fn fit_segments(&self, frame: FrameView<'_>, segment_count: usize) -> Fit {
        let boundary = |index: usize| index * frame.samples() / segment_count;
        let fit_segment =
            |index| self.fit_blindly(frame.window(boundary(index)..boundary(index + 1)));
        let fits: Vec<Fit> = (0..segment_count).into_par_iter().map(fit_segment).collect();
        Fit {
            log_evidence: fits.iter().map(|fit| fit.log_evidence).sum(),
            segments: fits.into_iter().flat_map(|fit| fit.segments).collect(),
        }
    }
}

/// Whether most segments differ from the `whole` frame's result. Otherwise the whole is kept, since
/// its symbols have one phase reference throughout.
fn changes_result(whole: &FrameEvidence, segmented: &Fit) -> bool {
    let summarise = |evidence: &FrameEvidence| {
        let is_valid = !evidence.is_rejected() && !evidence.has_dependent_streams;
        (argmax(&evidence.counts), argmax(&evidence.candidates), is_valid)
    };
    let unchanged = segmented.segments.iter().filter(|s| summarise(s) == summarise(whole)).count();
    2 * unchanged <= segmented.segments.len()
}
