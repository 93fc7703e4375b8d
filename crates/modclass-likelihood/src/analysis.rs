use std::fmt;

use mimo_core::{C32, SpaceTimeCode};

use crate::impairments::Impairments;

/// The classifier's result for one frame, or for a pool of frames.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// Whether the candidate [`Self::best`] passed the rejection tests.
    pub verdict: Verdict,
    /// The index of the most probable candidate.
    pub best: usize,
    /// Each candidate's probability, given that one of them was sent.
    pub probabilities: Vec<f64>,
    /// Each candidate's log likelihood ratio against Gaussian samples, in nats per symbol period.
    /// It is a lower bound for fits that were stopped early.
    pub log_likelihoods: Vec<f64>,
    /// Whether the streams clearly differ in modulation.
    pub has_mixed_modulations: bool,
    /// The most probable number of streams.
    pub count: usize,
    /// The probability of each count from 0 up.
    pub count_probabilities: Vec<f64>,
    /// Whether [`Self::count`] is a lower bound, because it reaches the rank of the covariance.
    pub count_is_lower_bound: bool,
    /// The power of all streams over that of the noise, at the antennas.
    pub snr_db: Option<f64>,
    /// The eigenvalues of the antennas' covariance as fractions of the power, largest first.
    pub eigenvalues: Vec<f64>,
    /// The separated streams, strongest first.
    pub streams: Vec<StreamFit>,
    /// The space-time block code, whose antennas [`Self::count`] then counts. It is `None` where
    /// the samples cannot show whether one is in use.
    pub space_time_code: Option<SpaceTimeCode>,
    /// What the fit had to model beyond a flat, static channel.
    pub impairments: Impairments,
}

/// One separated stream.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StreamFit {
    /// The index of its candidate.
    pub candidate: usize,
    /// Its post-equalisation SINR: power over noise plus residual inter-stream interference.
    pub snr_db: f64,
    /// Its carrier offset, in cycles per symbol.
    pub carrier_offset: f64,
    /// Its noisy symbols, on the candidate's points up to the constellation's own symmetry.
    pub symbols: Vec<C32>,
}

/// Whether a candidate fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The best candidate fits.
    Identified,
    /// There is a signal that no candidate fits.
    Unknown(Reason),
    /// There is only noise.
    NoSignal,
}

/// Why no candidate was accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The goodness-of-fit test rejects the best candidate.
    GoodnessOfFitRejected,
    /// A constant modulus with uniform phase fits as well as the best candidate.
    ConstantModulus,
    /// Gaussian samples fit as well as the best candidate.
    NoiseLike,
    /// Some streams are delayed, modulated or conjugated copies of others, and no channel model
    /// explains them.
    DependentStreams,
    /// The constellation rotates by half its symmetry angle per symbol.
    RotatedConstellation {
        /// The constellation's order of rotational symmetry: 4 for π/4-QPSK.
        order: usize,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GoodnessOfFitRejected => write!(f, "no candidate constellation fits"),
            Self::ConstantModulus => write!(f, "constant envelope, no constellation fits"),
            Self::NoiseLike => {
                write!(f, "Gaussian, like coloured noise, OFDM or a very weak signal")
            }
            Self::DependentStreams => {
                write!(f, "the streams are copies of each other, and no channel model fits")
            }
            Self::RotatedConstellation { order: 2 } => {
                write!(f, "rotates by π/2 per symbol, like π/2-BPSK")
            }
            Self::RotatedConstellation { order: 4 } => {
                write!(f, "rotates by π/4 per symbol, like π/4-QPSK")
            }
            Self::RotatedConstellation { order } => write!(f, "rotates by π/{order} per symbol"),
        }
    }
}
