//! Compares the flat, the equalised and the coded fit of one segment.

use std::cmp::Ordering;

use mimo_core::{FrameView, SpaceTimeCode, argmax, from_db};
use tracing::debug;

use super::term::Dependence;
use super::whitened::WhitenedFrame;
use super::{ambiguity, deflation, space_time};
use crate::alphabet::Alphabet;
use crate::evaluation::evaluate_frame;
use crate::fitted_stream::FittedStream;
use crate::frame_evidence::FrameEvidence;
use crate::hidden_stream::MAX_IMAGE_DB;
use crate::observation::Observation;

/// Chooses among the channel models for one set of candidates.
pub(crate) struct ChannelSelector<'a> {
    pub variants: &'a [&'a [Alphabet]],
}

/// The squared distance between points over the noise variance at which symbol errors are rare.
const RESOLVED_DISTANCE_SNR: f64 = 20.0;
/// Below this SNR the equaliser, which is linear, may miss a stream that the joint flat fit finds.
const MIN_CLEAR_SNR_DB: f64 = 10.0;
/// The gap of the evidence lower bound for dense constellations, in nats per stream and symbol.
const LOWER_BOUND_GAP: f64 = 0.1;

impl ChannelSelector<'_> {
    pub(super) fn evaluate_flat(&self, frame: FrameView<'_>) -> FrameEvidence {
        evaluate_frame(&Observation::blind(frame), self.variants)
    }

    /// The best of the `flat` fit, an equalised one and a space-time code, and its log evidence.
    pub(super) fn fit_whole_frame(
        &self,
        frame: &WhitenedFrame,
        dependence: Dependence,
        code_carrier: Option<f64>,
        mut flat: FrameEvidence,
    ) -> (FrameEvidence, f64) {
        let flat_log_evidence = flat.non_gaussian_log_evidence;
        // On few receivers a code's pseudo-correlation is weak, so a poor flat fit prompts the search too.
        let is_searched = frame.rows.len() < space_time::MAX_DIMENSION
            && argmax(&flat.counts) > 0
            && !self.is_resolved(&flat);
        let coded = code_carrier.or(is_searched.then_some(0.0)).and_then(|carrier| {
            space_time::fit_space_time_code(frame, carrier, &flat, &|s| self.evaluate_flat(s))
        });
        let coded = coded.filter(|(coded, log_evidence)| {
            // One receiver has no spatial signature to confirm a code, so its symbols must.
            let is_confirmed = frame.rows.len() > 1
                || match coded.space_time_code {
                    Some(SpaceTimeCode::Alamouti) => has_clear_streams(coded),
                    _ => self.is_resolved(coded),
                };
            *log_evidence > flat_log_evidence.max(0.0) && is_confirmed
        });
        // On one receiver, an echo of real symbols resembles Alamouti's code.
        let is_explained = frame.rows.len() > 1
            && coded.as_ref().is_some_and(|(coded, _)| self.is_resolved(coded));
        let equalised = (dependence.is_detected() && !is_explained)
            .then(|| deflation::fit_equalised_streams(frame, dependence, &flat, self.variants));
        let mut equalised = equalised.flatten().filter(|(equalised, log_evidence)| {
            let stream_count = equalised.streams.len();
            debug!(stream_count, log_evidence, flat_log_evidence, "equalised model");
            let has_clear_streams = has_clear_streams(equalised);
            let gap = f64::from(has_clear_streams)
                * LOWER_BOUND_GAP
                * (stream_count * frame.len()) as f64;
            match stream_count.cmp(&flat.streams.len()) {
                _ if equalised.impairments.iq_image_db > Some(MAX_IMAGE_DB) => false,
                _ if flat.has_dependent_streams => true,
                Ordering::Less => {
                    log_evidence + gap > flat_log_evidence
                        || (has_clear_streams && self.pairs_real_streams(equalised, &flat))
                }
                _ if equalised.impairments.is_empty() => false,
                // Both give the same count, so the one with the cleaner symbols names them.
                Ordering::Equal => equalised.non_gaussian_log_evidence > flat_log_evidence,
                Ordering::Greater => *log_evidence > flat_log_evidence,
            }
        });

        if let Some((equalised, _)) = &mut equalised {
            ambiguity::allow_real_stream_pairs(equalised, self.variants);
            if equalised.streams.iter().all(|stream| stream.fit.snr_db < MIN_CLEAR_SNR_DB) {
                ambiguity::allow_flat_count(equalised, &flat);
            }
        }
        let best = coded.into_iter().chain(equalised).max_by(|a, b| a.1.total_cmp(&b.1));
        best.unwrap_or_else(|| {
            if dependence.is_detected() && !self.is_resolved(&flat) {
                ambiguity::allow_fewer_streams(&mut flat.counts);
            }
            if !frame.is_improper {
                ambiguity::allow_joined_real_streams(&mut flat, self.variants);
            }
            (flat, flat_log_evidence)
        })
    }

    /// Whether `equalised` joins real streams of `flat` into complex ones with an I/Q image. The two
    /// are then one distribution, and a difference in evidence is only the bound's gap.
    fn pairs_real_streams(&self, equalised: &FrameEvidence, flat: &FrameEvidence) -> bool {
        let count_real_dimensions = |evidence: &FrameEvidence| -> usize {
            let alphabets = evidence.streams.iter().map(|s| &self.variants[s.fit.candidate][0]);
            alphabets.map(|alphabet| if alphabet.is_real { 1 } else { 2 }).sum()
        };
        equalised.impairments.iq_image_db.is_some()
            && count_real_dimensions(equalised) >= count_real_dimensions(flat)
    }

    /// Whether the streams are independent, and each fits a constellation with distinct points.
    pub(super) fn is_resolved(&self, evidence: &FrameEvidence) -> bool {
        let has_distinct_points = |FittedStream { fit, .. }: &FittedStream| {
            self.variants[fit.candidate][0].min_distance_sqr * from_db(fit.snr_db)
                > RESOLVED_DISTANCE_SNR
        };
        !evidence.is_rejected()
            && !evidence.has_dependent_streams
            && evidence.streams.iter().all(has_distinct_points)
    }
}

fn has_clear_streams(evidence: &FrameEvidence) -> bool {
    evidence.streams.iter().all(|stream| stream.fit.snr_db > MIN_CLEAR_SNR_DB)
}
