//! Why a verdict is `unknown`.

use std::fmt;

/// Why a signal was not identified. It displays as an explanation; [`code`](Self::code) is its
/// stable name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The goodness-of-fit test rejects every candidate constellation.
    NoConstellationFits,
    /// The modulation that fits is not among those that the options allow.
    ExcludedModulation,
    /// Symbols of one modulus and uniform phase fit as well as the best candidate.
    ConstantModulus,
    /// Gaussian samples fit as well as the best candidate.
    GaussianSymbols,
    /// The constellation rotates by π/`order` per symbol.
    RotatedConstellation {
        /// The constellation's order of rotational symmetry: 4 for π/4-QPSK.
        order: usize,
    },
    /// Some streams are copies of others, and no channel model explains them.
    DependentStreams,
    /// There is a symbol rate, but the recovered symbols are indistinguishable from noise.
    NoiseLikeSymbols,
    /// The constellation points overlap more than the noise explains.
    UnresolvedConstellation,
    /// The SNR is too low to distinguish the candidates.
    LowSnr,
    /// I and Q are offset by half a symbol.
    OffsetQuadrature,
    /// The signal has a constant envelope or a carrier, and no model of such a signal explains it.
    NoWaveformFits,
    /// The signal has a cyclic prefix.
    CyclicPrefix,
    /// An OFDM signal has more layers than the receiver has antennas.
    InseparableLayers,
    /// The data subcarriers of an OFDM signal are Gaussian.
    GaussianSubcarriers,
    /// The data subcarriers of an OFDM signal show no distinct points.
    UnresolvedSubcarriers,
    /// The signal is too short to hold the symbols that a classification needs.
    TooFewSymbols,
    /// The modulation is real-valued, and has no symbol rate.
    RealValued,
    /// The samples are not Gaussian, and have no symbol rate.
    NoSymbolRate,
    /// The samples are Gaussian, and have no symbol rate.
    NoiseLike,
    /// There is a signal, but not the given pilots.
    PilotsNotFound,
    /// The pilots are followed by Gaussian samples that are stronger than the noise.
    NoiseLikePayload,
    /// The count needs [`PilotOptions::noise_var`](crate::PilotOptions::noise_var).
    NoiseVarianceRequired,
    /// The pilot search needs [`Options::sps`](crate::Options::sps).
    SymbolRateRequired,
    /// The features lie outside the trained model's training distribution.
    OutOfDistribution {
        /// The name of the most anomalous feature.
        feature: String,
        /// Whether the model's features depend on the signal's amplitude.
        is_scale_dependent: bool,
    },
    /// The streams differ in modulation, which a trained model cannot express.
    MixedModulations,
    /// The trained model contradicts a confident likelihood classification.
    ModelDisagrees {
        /// The trained model's class.
        predicted: String,
        /// The candidate with the highest likelihood.
        fitted: String,
    },
    /// The antenna count is not among the trained model's classes.
    CountOutOfDistribution {
        /// The count that the untrained receiver estimates.
        count: usize,
    },
}

impl Reason {
    /// The stable kebab-case name, which JSON gives as `reason_code`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoConstellationFits => "no-constellation-fits",
            Self::ExcludedModulation => "excluded-modulation",
            Self::ConstantModulus => "constant-modulus",
            Self::GaussianSymbols => "gaussian-symbols",
            Self::RotatedConstellation { .. } => "rotated-constellation",
            Self::DependentStreams => "dependent-streams",
            Self::NoiseLikeSymbols => "noise-like-symbols",
            Self::UnresolvedConstellation => "unresolved-constellation",
            Self::LowSnr => "low-snr",
            Self::OffsetQuadrature => "offset-quadrature",
            Self::NoWaveformFits => "no-waveform-fits",
            Self::CyclicPrefix => "cyclic-prefix",
            Self::InseparableLayers => "inseparable-layers",
            Self::GaussianSubcarriers => "gaussian-subcarriers",
            Self::UnresolvedSubcarriers => "unresolved-subcarriers",
            Self::TooFewSymbols => "too-few-symbols",
            Self::RealValued => "real-valued",
            Self::NoSymbolRate => "no-symbol-rate",
            Self::NoiseLike => "noise-like",
            Self::PilotsNotFound => "pilots-not-found",
            Self::NoiseLikePayload => "noise-like-payload",
            Self::NoiseVarianceRequired => "noise-variance-required",
            Self::SymbolRateRequired => "symbol-rate-required",
            Self::OutOfDistribution { .. } => "out-of-distribution",
            Self::MixedModulations => "mixed-modulations",
            Self::ModelDisagrees { .. } => "model-disagrees",
            Self::CountOutOfDistribution { .. } => "count-out-of-distribution",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::NoConstellationFits => "no candidate constellation fits",
            Self::ExcludedModulation => "the modulation that fits is not among the candidates",
            Self::ConstantModulus => "constant envelope, no constellation fits",
            Self::GaussianSymbols => "Gaussian, as in coloured noise, OFDM or a very weak signal",
            Self::RotatedConstellation { order } => {
                write!(f, "the constellation rotates by π/{order} per symbol")?;
                match order {
                    2 => ", as in π/2-BPSK",
                    4 => ", as in π/4-QPSK",
                    _ => "",
                }
            }
            Self::DependentStreams => {
                "the streams are copies of each other, and no channel model fits"
            }
            Self::NoiseLikeSymbols => {
                "a symbol rate, but noise-like symbols: too weak, or several signals"
            }
            Self::UnresolvedConstellation => {
                "a symbol rate, but no distinct points: distorted, or not PSK or QAM"
            }
            Self::LowSnr => "a symbol rate, but too low an SNR to identify the constellation",
            Self::OffsetQuadrature => "I and Q are offset in time, as in OQPSK, MSK or π/2-BPSK",
            Self::NoWaveformFits => {
                "a constant envelope or a carrier, but no FSK, OOK, chirp or analogue model fits"
            }
            Self::CyclicPrefix => "a cyclic prefix and no single symbol rate, as in OFDM",
            Self::InseparableLayers => {
                "there are more layers than receive antennas, so the data cannot be separated"
            }
            Self::GaussianSubcarriers => {
                "OFDM with Gaussian subcarriers: DFT-spread, too weak, or more streams than \
                 receive antennas"
            }
            Self::UnresolvedSubcarriers => {
                "OFDM whose data subcarriers show no distinct points: too weak, or interfered with"
            }
            Self::TooFewSymbols => "too few symbols to classify: at least 32 are needed",
            Self::RealValued => {
                "real-valued with no symbol rate, as in DSB, or BPSK too weak to synchronise"
            }
            Self::NoSymbolRate => "no symbol rate: analogue, or too short or too weak to show one",
            Self::NoiseLike => "noise-like, with no symbol rate: OFDM, spread or filtered noise",
            Self::PilotsNotFound => "there is a signal, but the pilots were not found in it",
            Self::NoiseLikePayload => "the payload is noise-like, but stronger than the noise",
            Self::NoiseVarianceRequired => {
                "the count depends on the noise variance, which must be given because every pilot \
                 sequence may be in use"
            }
            Self::SymbolRateRequired => {
                "the symbol rate could not be estimated, so the samples per symbol must be given"
            }
            Self::OutOfDistribution { feature, is_scale_dependent } => {
                write!(f, "outside the model's training distribution, furthest in `{feature}`")?;
                if *is_scale_dependent { "; its features depend on scale" } else { "" }
            }
            Self::MixedModulations => {
                "the streams differ in modulation, which is outside the model's training \
                 distribution"
            }
            Self::ModelDisagrees { predicted, fitted } => {
                return write!(f, "the model predicts {predicted}, but the symbols fit {fitted}");
            }
            Self::CountOutOfDistribution { count } => {
                return write!(
                    f,
                    "a count of {count} is outside the model's training distribution"
                );
            }
        };
        f.write_str(text)
    }
}
