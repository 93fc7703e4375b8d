use std::fmt;
use std::str::FromStr;

use mimo_core::Modulation;
use pilot_sync::Assignment;
use serde::de::IntoDeserializer;
use serde::de::value::Error as NameError;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::pilots::PilotOptions;

/// How samples become features, and what is learnt from them. A saved model carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureConfig {
    /// Which features.
    pub features: FeatureSet,
    /// What the classes are.
    pub target: Target,
    /// Whether the features change with the signal's amplitude.
    pub scale_dependent: bool,
    /// Whether they change when all antennas rotate by one phase.
    pub phase_dependent: bool,
    /// The constellations whose likelihoods are among the `joint` features.
    pub candidates: Vec<Modulation>,
    /// The minimum and maximum number of symbols in a training frame, where that is known.
    pub symbols: Option<(usize, usize)>,
    /// The lowest SNR of a training frame, where that is known.
    #[serde(rename = "least_snr_db")]
    pub min_snr_db: Option<f64>,
    /// The pilots that start each frame. The features describe what follows them, and for
    /// [`Target::TxAntennas`] the pilots too.
    pub pilots: Option<PilotFeatureConfig>,
    /// The random streams of the training frames, if they were simulated.
    pub simulation: Option<SimulationRecord>,
}

/// Simulated frames, which used the random streams `0..frame_count` of `seed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SimulationRecord {
    /// The scenario's seed.
    pub seed: u64,
    /// The number of frames.
    pub frame_count: u64,
}

/// How the training frames' pilots were sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PilotFeatureConfig {
    /// `hadamard:L` or `dft:L`.
    pub book: String,
    /// Which of its sequences the antennas use.
    pub assignment: Assignment,
    /// The maximum number of transmit antennas, if not the default.
    pub max_tx: Option<usize>,
    /// Samples per symbol.
    pub sps: f64,
    /// The pulse's roll-off.
    pub rolloff: f64,
}

/// A family of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FeatureSet {
    /// The relay paper's 28 moments and cumulants. Each antenna is a row, and the rows vote.
    Paper,
    /// One row per frame: all antennas' cumulants before and after separation, the candidates'
    /// likelihoods, and the statistics that count streams.
    #[default]
    Joint,
    /// Each antenna's received power alone, which shows whether labels leak through it.
    Power,
    /// Those of a [`FeatureExtractor`](crate::FeatureExtractor).
    Custom,
}

/// What a model answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// The modulation.
    #[default]
    Modulation,
    /// The number of transmit antennas.
    TxAntennas,
}

impl FeatureConfig {
    /// Names the modulation with features that depend on neither scale nor phase, except for `power`.
    pub fn new(features: FeatureSet, candidates: &[Modulation]) -> Self {
        Self {
            features,
            target: Target::Modulation,
            scale_dependent: features == FeatureSet::Power,
            phase_dependent: false,
            candidates: candidates.to_vec(),
            symbols: None,
            min_snr_db: None,
            pilots: None,
            simulation: None,
        }
    }

    /// Records that the training frames were the first `frame_count` simulated from `seed`.
    pub fn with_simulation(self, seed: u64, frame_count: u64) -> Self {
        Self { simulation: Some(SimulationRecord { seed, frame_count }), ..self }
    }

    /// The features exactly as the relay paper has them: real parts, not normalised by power.
    pub fn as_published() -> Self {
        let invariant = Self::new(FeatureSet::Paper, &Modulation::PAPER);
        Self { scale_dependent: true, phase_dependent: true, ..invariant }
    }

    /// Whether the pilots' statistics are among the features.
    pub(crate) fn counts_by_pilots(&self) -> bool {
        self.target == Target::TxAntennas
            && self.pilots.is_some()
            && self.features != FeatureSet::Custom
    }
}

impl PilotFeatureConfig {
    /// The options that receive these pilots.
    ///
    /// # Errors
    /// If `book` names no built-in pilot book.
    pub fn options(&self) -> Result<PilotOptions, Error> {
        let default = PilotOptions::new(self.book.parse()?);
        Ok(PilotOptions { assignment: self.assignment, max_tx: self.max_tx, ..default })
    }
}

impl Target {
    /// Both targets.
    pub const ALL: [Self; 2] = [Self::Modulation, Self::TxAntennas];

    /// The name of its column in labels and tables.
    pub fn column(self) -> &'static str {
        match self {
            Self::Modulation => "modulation",
            Self::TxAntennas => "tx_antennas",
        }
    }
}

/// Parses and prints the names that serde uses.
macro_rules! impl_names_with_serde {
    ($($kind:ty),+) => {$(
        impl FromStr for $kind {
            type Err = NameError;

            fn from_str(name: &str) -> Result<Self, NameError> {
                Self::deserialize(name.into_deserializer())
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}
impl_names_with_serde!(FeatureSet, Target);
