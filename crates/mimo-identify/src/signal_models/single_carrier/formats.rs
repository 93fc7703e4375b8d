//! π/4-QPSK, π/2-BPSK and OQPSK. Without their rotation or offset they are QPSK and BPSK, so the
//! probability of each is that of its format times that of its constellation.

use std::sync::LazyLock;

use blind_sync::FormatKind;
use mimo_core::{Frame, FrameView, Modulation};
use mimo_dsp::shift_frame;

use super::classifier::SymbolClassifier;
use super::patterns::classify_data;
use crate::error::Error;
use crate::hypothesis::{Candidate, GoodnessOfFit, Hypothesis};
use crate::reason::Reason;

/// A modulation that is one constellation in one format.
pub(super) struct FormatModulation {
    kind: FormatKind,
    name: &'static str,
    /// The modulation that has the rest of the probability.
    alternative: &'static str,
    /// The reason for `unknown`, where the format has another constellation.
    reason: Reason,
    pub classifier: SymbolClassifier,
}

static MODULATIONS: LazyLock<Vec<FormatModulation>> = LazyLock::new(FormatModulation::build_all);

/// Given symbols rotate by their nominal angle to within this many cycles per symbol. A carrier
/// offset, uniform up to the second value, is unlikely to imitate that.
const MAX_ROTATION_ERROR: f64 = 1e-3;
const MAX_GIVEN_CARRIER_OFFSET: f64 = 0.125;
const QUARTER_PI_QPSK: &str = "pi/4-QPSK";
/// A modulation with less probability than this is not listed as an alternative.
const MIN_LISTED_PROBABILITY: f64 = 1e-3;

impl FormatModulation {
    /// The modulation that has the format `kind`; `None` for a fixed constellation.
    pub fn find(kind: FormatKind) -> Option<&'static Self> {
        MODULATIONS.iter().find(|modulation| modulation.kind == kind)
    }

    fn build_all() -> Vec<Self> {
        use FormatKind::{HalfPiRotation, Offset, QuarterPiRotation};
        use Modulation::{Bpsk, Qpsk};
        let rotated = |order| Reason::RotatedConstellation { order };
        let table = [
            (QuarterPiRotation, Qpsk, QUARTER_PI_QPSK, Qpsk.name(), rotated(4)),
            (HalfPiRotation, Bpsk, "pi/2-BPSK", "MSK", rotated(2)),
            (Offset, Qpsk, "OQPSK", "MSK", Reason::OffsetQuadrature),
        ];
        let modulations = table.map(|(kind, modulation, name, alternative, reason)| {
            let classifier = SymbolClassifier::new(&[modulation.constellation()]).ok()?;
            Some(Self { kind, name, alternative, reason, classifier })
        });
        modulations.into_iter().flatten().collect()
    }

    /// Renames `hypothesis`, a fit of [`Self::classifier`] to symbols whose format has `log_odds`.
    pub fn rename(&self, hypothesis: &mut Hypothesis, log_odds: f64) {
        for stream in &mut hypothesis.streams {
            stream.modulation = Some(self.name.to_owned());
        }
        if hypothesis.goodness_of_fit == GoodnessOfFit::Rejected(Reason::NoConstellationFits) {
            hypothesis.goodness_of_fit = GoodnessOfFit::Rejected(self.reason.clone());
            hypothesis.modulation.candidates.clear();
        }
        if let Some(candidate) = hypothesis.modulation.candidates.first_mut() {
            self.name.clone_into(&mut candidate.name);
        }
        share_probability(hypothesis, self.name, self.alternative, log_odds);
    }
}

/// Names `frames` of given symbols whose `hypothesis` was rejected for a rotating constellation. They
/// have no spectrum to tell a rotation from a carrier offset, so the rotation must be exact.
pub(super) fn fit_given_rotation(
    hypothesis: Hypothesis,
    frames: &[FrameView<'_>],
) -> Result<Hypothesis, Error> {
    let GoodnessOfFit::Rejected(reason @ Reason::RotatedConstellation { order }) =
        &hypothesis.goodness_of_fit
    else {
        return Ok(hypothesis);
    };
    let Some(format) = MODULATIONS.iter().find(|format| format.reason == *reason) else {
        return Ok(hypothesis);
    };
    let derotated: Vec<_> =
        frames.iter().map(|&frame| shift_frame(frame, -0.5 / *order as f64)).collect();
    let views: Vec<_> = derotated.iter().map(Frame::view).collect();
    let mut fit = classify_data(&format.classifier, &views, 1.0, None)?;
    if fit.parameters.residual_carrier_offset.is_none_or(|f| f.abs() > MAX_ROTATION_ERROR) {
        return Ok(hypothesis);
    }
    format.rename(&mut fit, (MAX_GIVEN_CARRIER_OFFSET / MAX_ROTATION_ERROR).ln());
    Ok(fit)
}

/// Gives π/4-QPSK its share of the probability of QPSK, whose fixed format has `log_odds`.
pub(super) fn allow_for_rotation(hypothesis: &mut Hypothesis, log_odds: f64) {
    share_probability(hypothesis, Modulation::Qpsk.name(), QUARTER_PI_QPSK, log_odds);
}

/// Divides the probability of the candidate `name` with `alternative`, at these `log_odds`.
fn share_probability(hypothesis: &mut Hypothesis, name: &str, alternative: &str, log_odds: f64) {
    let candidates = &mut hypothesis.modulation.candidates;
    let Some(candidate) = candidates.iter_mut().find(|c| c.name == name) else { return };
    let probability = candidate.probability / (1.0 + log_odds.exp());
    if probability > MIN_LISTED_PROBABILITY {
        candidate.probability -= probability;
        let shared = Candidate { name: alternative.to_owned(), probability, ..*candidate };
        candidates.push(shared);
    }
}
