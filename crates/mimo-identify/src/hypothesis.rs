//! What a signal model reports about a segment: estimates and test results, but no verdict.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use mimo_core::{C32, Modulation, SpaceTimeCode, argmax};
use modclass_likelihood::Impairments;
use serde::Serialize;

use crate::extent::Extent;
use crate::ofdm_estimate::OfdmEstimate;
use crate::plot::Plot;
use crate::reason::Reason;
use crate::warning::Warning;

/// A family of waveforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Waveform {
    /// Linearly modulated pulses on one carrier: PSK, QAM, PAM and APSK, offset or rotated too.
    SingleCarrier,
    /// Multicarrier with a cyclic prefix.
    Ofdm,
    /// Frequency-shift keying.
    Fsk,
    /// On-off keying.
    Ook,
    /// A carrier that an analogue signal modulates in amplitude, frequency or phase.
    Analog,
    /// Linear frequency sweeps, as in chirp spread spectrum.
    Chirp,
    /// An unmodulated carrier.
    Tone,
}

impl fmt::Display for Waveform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Ranks the hypotheses for one segment; higher is better. The constants calibrate the models
/// against each other.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Score(pub f64);

impl Score {
    /// The model applies only under an assumption that no statistic of the segment confirms.
    pub const ASSUMED: Self = Self(0.0);
    /// The segment's statistics, or the user, select the model.
    pub const SUPPORTED: Self = Self(1.0);
    /// The model predicts the samples themselves, or structure that chance does not produce.
    pub const CONFIRMED: Self = Self(2.0);
}

/// One explanation of a segment.
#[derive(Clone, Debug)]
pub(crate) struct Hypothesis {
    /// `None` where the statistics do not determine a family.
    pub waveform: Option<Waveform>,
    pub score: Score,
    pub goodness_of_fit: GoodnessOfFit,
    pub parameters: SignalParameters,
    /// The samples that it explains, where that is less than the segment.
    pub extent: Option<Extent>,
    /// Further samples and frequencies that a signal from `search` explains, such as its harmonics.
    pub spent_regions: Vec<(Range<u64>, blind_sync::Band)>,
    pub modulation: ModulationPosterior,
    pub count: Option<CountEstimate>,
    /// The separated streams, strongest first.
    pub streams: Vec<StreamEstimate>,
    /// The SNR per symbol at the antennas.
    pub snr_db: Option<f64>,
    /// The mean power on one antenna while the signal is on, without the noise.
    pub power: Option<f64>,
    /// The number of data symbols or resource elements that the posterior rests on, if that is
    /// not the number of symbols in `streams`.
    pub weight: Option<f64>,
    /// `None` where the samples cannot show whether a code is in use.
    pub space_time_code: Option<SpaceTimeCode>,
    pub impairments: Impairments,
    pub ofdm: Option<OfdmEstimate>,
    pub plots: Vec<Plot>,
    pub evidence: Evidence,
    pub warnings: Vec<Warning>,
}

impl Hypothesis {
    /// A hypothesis with no estimates and no further evidence.
    pub fn new(waveform: Option<Waveform>, score: Score, goodness_of_fit: GoodnessOfFit) -> Self {
        Self {
            waveform,
            score,
            goodness_of_fit,
            parameters: SignalParameters::default(),
            extent: None,
            spent_regions: Vec::new(),
            modulation: ModulationPosterior::default(),
            count: None,
            streams: Vec::new(),
            snr_db: None,
            power: None,
            weight: None,
            space_time_code: None,
            impairments: Impairments::default(),
            ofdm: None,
            plots: Vec::new(),
            evidence: Evidence::default(),
            warnings: Vec::new(),
        }
    }
}

/// The result of a model's own tests of its best modulation against the samples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum GoodnessOfFit {
    Accepted,
    /// There is a signal, but no modulation of the model explains it.
    Rejected(Reason),
    /// White noise explains the symbols as well.
    NoiseOnly,
    /// The hypothesis has reference signals and no data symbols to test.
    NoPayload,
}

/// Rates and frequencies, in cycles per sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SignalParameters {
    pub symbol_rate: Option<f64>,
    /// The non-data-aided or pilot-aided estimate.
    pub carrier_offset: Option<f64>,
    /// The decision-directed correction, which is valid only if the modulation is right.
    pub residual_carrier_offset: Option<f64>,
    pub bandwidth: Option<f64>,
    /// From the carrier to the outermost tone.
    pub frequency_deviation: Option<f64>,
    /// From the frame's first sample to the centre of the first pilot pulse.
    pub delay_symbols: Option<f64>,
}

/// The candidates' probabilities, given that one of them was sent. Empty with no symbols.
#[derive(Clone, Debug, Default)]
pub(crate) struct ModulationPosterior {
    pub candidates: Vec<Candidate>,
    /// Whether the streams differ in modulation.
    pub is_mixed: bool,
}

impl ModulationPosterior {
    /// The maximum a posteriori candidate.
    pub fn best(&self) -> Option<&Candidate> {
        self.candidates.iter().rev().max_by(|a, b| a.probability.total_cmp(&b.probability))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub name: String,
    pub probability: f64,
    /// The squared minimum distance between its points, at unit power.
    pub min_distance_sqr: f64,
}

/// An estimate of the number of transmit antennas.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CountEstimate {
    pub count: usize,
    /// The probability of each count from 0 up; empty for a method with no posterior.
    pub probabilities: Vec<f64>,
    /// Whether the receiver could not have resolved more.
    pub is_lower_bound: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct StreamEstimate {
    /// The name of its most likely candidate.
    pub modulation: Option<String>,
    /// The SNR after separation.
    pub snr_db: f64,
    pub symbols: Vec<C32>,
}

/// What sources other than the model's own fit contribute. Each part is optional.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub timing: SymbolTiming,
    pub pilots: Option<PilotEvidence>,
    pub modulation_prediction: Option<ModulationPrediction>,
    pub count_prediction: Option<CountPrediction>,
}

/// How the symbol instants were obtained, which determines the tests that the symbols must pass.
#[derive(Clone, Debug, Default)]
pub(crate) enum SymbolTiming {
    /// From the user or from pilots.
    #[default]
    Known,
    /// The samples were assumed to be symbols.
    Assumed {
        /// The samples' peak autocorrelation, which is 0 for independent symbols.
        autocorrelation: f64,
    },
    /// By blind synchronisation.
    Recovered {
        /// The linear SNR per symbol that the spectrum implies, where the carrier is confirmed.
        spectral_snr: Option<RangeInclusive<f64>>,
    },
}

/// What the pilots show, regardless of the payload.
#[derive(Clone, Debug)]
pub(crate) struct PilotEvidence {
    pub count: CountEstimate,
    /// Whether the count depends on a noise variance that is neither given nor measurable.
    pub needs_noise_variance: bool,
    /// Whether the posterior excludes every count but 0.
    pub are_absent: bool,
    /// Whether the pilot interval has significantly more power than the noise before it.
    pub exceeds_noise_power: bool,
    /// Whether the payload was resampled or derotated with estimates from the pilots.
    pub synchronised_payload: bool,
}

/// A trained model's prediction of the modulation.
#[derive(Clone, Debug)]
pub(crate) struct ModulationPrediction {
    pub classes: Vec<String>,
    pub probabilities: Vec<f64>,
    /// The predicted class, if all classes are built in and so comparable with the likelihoods.
    pub built_in_class: Option<Modulation>,
    /// The lowest SNR of a training frame, where that is known.
    pub min_training_snr_db: Option<f64>,
    pub novelty: Option<Novelty>,
}

impl ModulationPrediction {
    /// The predicted class and its probability.
    pub fn best(&self) -> (&str, f64) {
        let index = argmax(&self.probabilities);
        (&self.classes[index], self.probabilities[index])
    }
}

/// A trained model's prediction of the antenna count.
#[derive(Clone, Debug)]
pub(crate) struct CountPrediction {
    /// Each class's count and probability.
    pub classes: Vec<(usize, f64)>,
    pub novelty: Option<Novelty>,
}

/// Shows that most feature rows lie outside a model's training distribution.
#[derive(Clone, Debug)]
pub(crate) struct Novelty {
    /// The name of the most anomalous feature.
    pub feature: String,
    pub is_scale_dependent: bool,
}
