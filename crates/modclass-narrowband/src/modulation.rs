//! The names that the models give.

use std::fmt;

/// A modulation that a constellation does not describe. Gaussian shaping does not change a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Modulation {
    /// Binary frequency-shift keying, with an index other than 0.5.
    Fsk2,
    /// Quaternary frequency-shift keying.
    Fsk4,
    /// Binary frequency-shift keying with an index of 0.5.
    Msk,
    /// On-off keying.
    Ook,
    /// An unmodulated carrier.
    Cw,
    /// Amplitude modulation with a carrier.
    Am,
    /// Frequency modulation.
    Fm,
    /// Phase modulation with a residual carrier.
    Pm,
    /// Chirp spread spectrum.
    Css,
}

impl Modulation {
    /// Every modulation.
    pub const ALL: [Self; 9] = [
        Self::Fsk2,
        Self::Fsk4,
        Self::Msk,
        Self::Ook,
        Self::Cw,
        Self::Am,
        Self::Fm,
        Self::Pm,
        Self::Css,
    ];

    /// The name that answers use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fsk2 => "2FSK",
            Self::Fsk4 => "4FSK",
            Self::Msk => "MSK",
            Self::Ook => "OOK",
            Self::Cw => "CW",
            Self::Am => "AM",
            Self::Fm => "FM",
            Self::Pm => "PM",
            Self::Css => "CSS",
        }
    }
}

impl fmt::Display for Modulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
