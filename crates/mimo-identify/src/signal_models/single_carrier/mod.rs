//! Linear modulation on one carrier, with one or several spatial streams. Three front ends supply
//! symbols to one [`SymbolClassifier`].

mod formats;
mod patterns;
mod pilot_aided;
mod recovered;
mod symbol_rate_input;

use blind_sync::Waveform as Family;
use mimo_core::Constellation;

use super::classifier::{self, SymbolClassifier};
use super::interface::SignalModel;
use crate::error::Error;
use crate::hypothesis::{Hypothesis, Score};
use crate::priors::Priors;
use crate::segment::{Segment, SegmentStatistics};

/// Independent symbols at one sample per symbol are white, so they occupy more than this fraction
/// of the sampled band.
const MIN_WHITE_BANDWIDTH: f64 = 0.9;

pub(super) struct SingleCarrierModel {
    classifier: SymbolClassifier,
}

impl SingleCarrierModel {
    pub fn new(candidates: &[Constellation]) -> Result<Self, Error> {
        Ok(Self { classifier: SymbolClassifier::new(candidates)? })
    }
}

impl SignalModel for SingleCarrierModel {
    fn screen(&self, statistics: &SegmentStatistics) -> Option<Score> {
        if statistics.family == Some(Family::Linear) {
            return Some(Score::SUPPORTED);
        }
        let may_be_symbols =
            statistics.symbol_rate.is_none() && statistics.bandwidth > MIN_WHITE_BANDWIDTH;
        may_be_symbols.then_some(Score::ASSUMED)
    }

    fn fit(&self, segment: &Segment<'_>, priors: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        let classifier = &self.classifier;
        if let Some(detection) = segment.detection
            && detection.signal.waveform == Family::Linear
        {
            return Ok(vec![recovered::fit(classifier, detection, priors)?]);
        }
        segment.samples.with_frames(priors.max_symbols, |frames| match priors.pilots {
            Some(receiver) => pilot_aided::fit(classifier, receiver, frames, priors),
            None => symbol_rate_input::fit(classifier, frames, priors).map(Vec::from_iter),
        })
    }
}
