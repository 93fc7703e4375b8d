use std::fmt;

use serde::{Deserialize, Serialize};

/// How to count. Equation numbers are the paper's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// The posterior of each count, zero included, over unknown noise level, gain and assignment.
    #[default]
    Bayes,
    /// The GLRT (eq. 14) of each count against more, at thresholds that give exactly the
    /// false-alarm rate requested, with the noise level known or not.
    Glrt,
    /// The GLRT at Proposition 1's Gaussian threshold (eq. 15), which gives too many false alarms.
    GlrtGaussian,
    /// The largest likelihood (eq. 12). Unless the counts have separate sequences, that is always
    /// the largest count.
    Ml,
    /// The largest likelihood less m·j·ln L, which needs the noise level.
    Mdl,
    /// The largest correlation (eq. 18), at the delay of eq. 19.
    Correlation,
    /// The largest correlation at the earliest delay, with none estimated.
    CorrelationNoDelay,
    /// The largest likelihood over unknown assignments, by EM (eq. 26). It favours larger counts.
    Hml,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 8] = [
        Self::Bayes,
        Self::Glrt,
        Self::GlrtGaussian,
        Self::Ml,
        Self::Mdl,
        Self::Correlation,
        Self::CorrelationNoDelay,
        Self::Hml,
    ];

    /// The name that [`FromStr`](std::str::FromStr) reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bayes => "bayes",
            Self::Glrt => "glrt",
            Self::GlrtGaussian => "glrt-gaussian",
            Self::Ml => "ml",
            Self::Mdl => "mdl",
            Self::Correlation => "correlation",
            Self::CorrelationNoDelay => "correlation-no-delay",
            Self::Hml => "hml",
        }
    }

    /// Whether the method has a threshold, and so a false-alarm rate.
    pub fn has_threshold(self) -> bool {
        matches!(self, Self::Glrt | Self::GlrtGaussian)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
