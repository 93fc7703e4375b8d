//! Families that are recognised by their blind statistics, but not demodulated.

use blind_sync::Waveform as Family;

use super::interface::SignalModel;
use crate::error::Error;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score, Waveform};
use crate::priors::Priors;
use crate::reason::Reason;
use crate::segment::{Segment, SegmentStatistics};

/// Reports one family of `blind_sync` with its band and symbol rate, and names no modulation.
pub(super) struct SignatureModel {
    family: Family,
    waveform: Option<Waveform>,
    reason: Reason,
}

const SINGLE_CARRIER: Option<Waveform> = Some(Waveform::SingleCarrier);

pub(super) const MODELS: [SignatureModel; 7] = [
    SignatureModel::new(Family::OffsetQuadrature, SINGLE_CARRIER, Reason::OffsetQuadrature),
    SignatureModel::new(Family::UnresolvedSymbols, SINGLE_CARRIER, Reason::NoiseLikeSymbols),
    SignatureModel::new(Family::Multicarrier, Some(Waveform::Ofdm), Reason::CyclicPrefix),
    SignatureModel::new(Family::TooShort, None, Reason::TooFewSymbols),
    SignatureModel::new(Family::RealValued, None, Reason::RealValued),
    SignatureModel::new(Family::NoSymbolRate, None, Reason::NoSymbolRate),
    SignatureModel::new(Family::NoiseLike, None, Reason::NoiseLike),
];

impl SignatureModel {
    const fn new(family: Family, waveform: Option<Waveform>, reason: Reason) -> Self {
        Self { family, waveform, reason }
    }
}

impl SignalModel for SignatureModel {
    fn screen(&self, statistics: &SegmentStatistics) -> Option<Score> {
        (statistics.family == Some(self.family)).then_some(Score::SUPPORTED)
    }

    fn fit(&self, segment: &Segment<'_>, _: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        let goodness_of_fit = GoodnessOfFit::Rejected(self.reason.clone());
        let hypothesis = segment.detection.map(|detection| Hypothesis {
            parameters: detection.parameters(),
            ..Hypothesis::new(self.waveform, Score::SUPPORTED, goodness_of_fit)
        });
        Ok(Vec::from_iter(hypothesis))
    }
}
