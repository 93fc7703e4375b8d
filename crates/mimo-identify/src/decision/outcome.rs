//! What a decision states.

use std::fmt;

use mimo_core::SpaceTimeCode;
use serde::Serialize;

use crate::hypothesis::Waveform;
use crate::reason::Reason;
use crate::warning::Warning;

/// The outcome of an identification.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// A candidate fits.
    Identified,
    /// There is a signal, and no candidate fits it.
    Unknown,
    /// Noise or silence.
    #[default]
    NoSignal,
    /// The antennas were counted, and the pilots are followed by too few symbols or only noise.
    PilotsOnly,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Identified => "identified",
            Self::Unknown => "unknown",
            Self::NoSignal => "no-signal",
            Self::PilotsOnly => "pilots-only",
        })
    }
}

/// A verdict, and the estimates that it supports. The default is the null hypothesis: noise.
#[derive(Clone, Debug, Default)]
pub(crate) struct Decision {
    /// The index of the selected hypothesis; `None` for the null hypothesis.
    pub hypothesis_index: Option<usize>,
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    pub waveform: Option<Waveform>,
    /// The modulation of all streams, and its probability.
    pub modulation: Option<(String, f64)>,
    pub modulation_probabilities: Vec<(String, f64)>,
    /// One entry for each stream of the hypothesis that is reported.
    pub stream_modulations: Vec<Option<String>>,
    pub count: CountDecision,
    pub space_time_code: Option<SpaceTimeCode>,
    pub snr_db: Option<f64>,
    pub warning: Option<Warning>,
}

/// What is reported about the number of transmit antennas.
#[derive(Clone, Debug, Default)]
pub(crate) struct CountDecision {
    pub value: Option<usize>,
    pub probabilities: Vec<f64>,
    pub is_lower_bound: Option<bool>,
}
