//! From a segment to a decision: screen the models, fit those that remain, and decide.

use mimo_core::{Constellation, FrameView};

use crate::decided_segment::DecidedSegment;
use crate::decision::{DecisionPolicy, decide};
use crate::error::Error;
use crate::extent::Extent;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score};
use crate::names::restrict_hypothesis;
use crate::priors::Priors;
use crate::reason::Reason;
use crate::segment::{Segment, Window};
use crate::signal_models::{SignalModel, build_models, is_part_of_ofdm, is_window_explained};

/// The signal models and the decision policy.
pub(crate) struct Receiver {
    models: Vec<Box<dyn SignalModel>>,
    policy: DecisionPolicy,
}

impl Receiver {
    pub fn new(candidates: &[Constellation]) -> Result<Self, Error> {
        Ok(Self { models: build_models(candidates)?, policy: DecisionPolicy::default() })
    }

    pub fn examine_segment(
        &self,
        segment: &Segment<'_>,
        priors: &Priors<'_>,
    ) -> Result<DecidedSegment, Error> {
        let statistics = segment.statistics();
        tracing::debug!(
            start = segment.extent.start,
            length = segment.extent.length,
            family = statistics.family.map(tracing::field::debug),
            symbol_rate = statistics.symbol_rate,
            bandwidth = statistics.bandwidth,
            "segment"
        );
        let mut hypotheses = Vec::new();
        for model in self.models.iter().filter(|model| model.screen(&statistics).is_some()) {
            hypotheses.extend(model.fit(segment, priors)?);
        }
        hypotheses.iter_mut().for_each(|h| restrict_hypothesis(h, priors.excluded_modulations));
        Ok(self.decide_segment(&segment.extent, hypotheses))
    }

    /// One decision for each signal that the models find in `frame` by their own structure.
    /// With `is_brief`, the deferrable searches are skipped.
    pub fn search_window(
        &self,
        frame: FrameView<'_>,
        band: blind_sync::Band,
        is_brief: bool,
        priors: &Priors<'_>,
    ) -> Result<Vec<DecidedSegment>, Error> {
        let mut models: Vec<_> = self.models.iter().collect();
        models.retain(|model| !(is_brief && model.is_search_deferrable()));
        models.sort_by_cached_key(|model| !model.is_searched_first(frame));
        // The other models are not told of OFDM signals, so their order cannot change a result.
        let (mut found, mut ofdm) = (Vec::new(), Vec::new());
        for model in models {
            let signals = model.search(&Window { frame, band, explained: &found }, priors)?;
            for signal in signals {
                if signal.ofdm.is_some() { &mut ofdm } else { &mut found }.push(signal);
            }
            if is_only_ofdm(&ofdm, frame) || is_window_explained(&found, frame) {
                break;
            }
        }
        found.retain(|part| !ofdm.iter().any(|whole| is_part_of_ofdm(part, whole)));
        found.append(&mut ofdm);
        found.iter_mut().for_each(|h| restrict_hypothesis(h, priors.excluded_modulations));
        let extent = Extent::from_frames(&[frame]);
        Ok(found.into_iter().map(|signal| self.decide_segment(&extent, vec![signal])).collect())
    }

    /// Examines whole frames that hold symbols or open with pilots. Pilots at an unknown rate are
    /// tried at one sample per symbol, and then at the blindly estimated symbol rate.
    pub fn examine_frames(
        &self,
        frames: &[FrameView<'_>],
        priors: &Priors<'_>,
    ) -> Result<DecidedSegment, Error> {
        let segment = Segment::from_frames(frames);
        let decided = self.examine_segment(&segment, priors)?;
        let (Some(pilots), Some(&first_frame), None) =
            (priors.pilots, frames.first(), decided.hypothesis())
        else {
            return Ok(decided);
        };
        let settings = blind_sync::Settings { rolloff: priors.rolloff, ..Default::default() };
        let Some(symbol_rate) = blind_sync::estimate_symbol_rate(&first_frame, &settings)? else {
            let goodness_of_fit = GoodnessOfFit::Rejected(Reason::SymbolRateRequired);
            let unsynchronised = Hypothesis::new(None, Score::ASSUMED, goodness_of_fit);
            return Ok(self.decide_segment(&segment.extent, vec![unsynchronised]));
        };
        let pilots = pilots.with_samples_per_symbol(symbol_rate.recip())?;
        let samples_per_symbol = Some(symbol_rate.recip());
        let priors = Priors { samples_per_symbol, pilots: Some(&pilots), ..*priors };
        self.examine_segment(&segment, &priors)
    }

    /// The decision among `hypotheses` about the samples of `extent`.
    pub fn decide_segment(
        &self,
        extent: &Extent,
        mut hypotheses: Vec<Hypothesis>,
    ) -> DecidedSegment {
        let decision = decide(&hypotheses, &self.policy);
        let hypothesis = decision.hypothesis_index.map(|index| hypotheses.swap_remove(index));
        DecidedSegment::new(decision, hypothesis, extent)
    }
}

/// Whether the rest of `frame` is noise, and a standard or a constellation confirms each of the OFDM
/// `signals`. Repeated packets can imitate a cyclic prefix alone.
fn is_only_ofdm(signals: &[Hypothesis], frame: FrameView<'_>) -> bool {
    let whole = (0..frame.samples() as u64, blind_sync::Band::COMPLEX);
    let is_confirmed = |signal: &Hypothesis| {
        signal.ofdm.as_ref().is_some_and(|ofdm| ofdm.standard.is_some())
            || signal.goodness_of_fit == GoodnessOfFit::Accepted
    };
    signals.iter().any(|signal| signal.spent_regions.contains(&whole))
        && signals.iter().all(is_confirmed)
}
