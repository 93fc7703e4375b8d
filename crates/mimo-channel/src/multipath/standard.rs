//! The 3GPP power delay profiles.

use super::DelayProfile;

/// A 3GPP tapped-delay-line model: EPA, EVA and ETU of TS 36.104, annex B.2, and TDL-A to TDL-C of
/// TR 38.901, tables 7.7.2-1 to 7.7.2-3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StandardProfile {
    /// Extended Pedestrian A: 7 taps, with an RMS delay spread of 43 ns.
    Epa,
    /// Extended Vehicular A: 9 taps, 357 ns.
    Eva,
    /// Extended Typical Urban: 9 taps, 991 ns.
    Etu,
    /// 23 taps, with normalised delays.
    TdlA,
    /// 23 taps, with normalised delays.
    TdlB,
    /// 24 taps, with normalised delays.
    TdlC,
}

impl StandardProfile {
    /// Every model.
    pub const ALL: [Self; 6] =
        [Self::Epa, Self::Eva, Self::Etu, Self::TdlA, Self::TdlB, Self::TdlC];

    /// The name in the standard.
    pub fn name(self) -> &'static str {
        match self {
            Self::Epa => "EPA",
            Self::Eva => "EVA",
            Self::Etu => "ETU",
            Self::TdlA => "TDL-A",
            Self::TdlB => "TDL-B",
            Self::TdlC => "TDL-C",
        }
    }

    /// Whether the delays are in units of the RMS delay spread, rather than in nanoseconds.
    pub fn has_normalised_delays(self) -> bool {
        matches!(self, Self::TdlA | Self::TdlB | Self::TdlC)
    }

    /// The profile, with the delays in the standard's unit.
    pub fn profile(self) -> DelayProfile {
        DelayProfile::from_valid_taps(match self {
            Self::Epa => EPA,
            Self::Eva => EVA,
            Self::Etu => ETU,
            Self::TdlA => TDL_A,
            Self::TdlB => TDL_B,
            Self::TdlC => TDL_C,
        })
    }
}

/// Each tap's delay and its power in decibels, in the standard's order.
type TapTable = &'static [(f64, f64)];

#[rustfmt::skip]
const EPA: TapTable = &[
    (0.0, 0.0), (30.0, -1.0), (70.0, -2.0), (90.0, -3.0), (110.0, -8.0),
    (190.0, -17.2), (410.0, -20.8),
];

#[rustfmt::skip]
const EVA: TapTable = &[
    (0.0, 0.0), (30.0, -1.5), (150.0, -1.4), (310.0, -3.6), (370.0, -0.6),
    (710.0, -9.1), (1090.0, -7.0), (1730.0, -12.0), (2510.0, -16.9),
];

#[rustfmt::skip]
const ETU: TapTable = &[
    (0.0, -1.0), (50.0, -1.0), (120.0, -1.0), (200.0, 0.0), (230.0, 0.0),
    (500.0, 0.0), (1600.0, -3.0), (2300.0, -5.0), (5000.0, -7.0),
];

#[rustfmt::skip]
const TDL_A: TapTable = &[
    (0.0000, -13.4), (0.3819, 0.0), (0.4025, -2.2), (0.5868, -4.0), (0.4610, -6.0),
    (0.5375, -8.2), (0.6708, -9.9), (0.5750, -10.5), (0.7618, -7.5), (1.5375, -15.9),
    (1.8978, -6.6), (2.2242, -16.7), (2.1718, -12.4), (2.4942, -15.2), (2.5119, -10.8),
    (3.0582, -11.3), (4.0810, -12.7), (4.4579, -16.2), (4.5695, -18.3), (4.7966, -18.9),
    (5.0066, -16.6), (5.3043, -19.9), (9.6586, -29.7),
];

#[rustfmt::skip]
const TDL_B: TapTable = &[
    (0.0000, 0.0), (0.1072, -2.2), (0.2155, -4.0), (0.2095, -3.2), (0.2870, -9.8),
    (0.2986, -1.2), (0.3752, -3.4), (0.5055, -5.2), (0.3681, -7.6), (0.3697, -3.0),
    (0.5700, -8.9), (0.5283, -9.0), (1.1021, -4.8), (1.2756, -5.7), (1.5474, -7.5),
    (1.7842, -1.9), (2.0169, -7.6), (2.8294, -12.2), (3.0219, -9.8), (3.6187, -11.4),
    (4.1067, -14.9), (4.2790, -9.2), (4.7834, -11.3),
];

#[expect(clippy::approx_constant, reason = "0.6366 is a tabulated delay, not 2/π")]
#[rustfmt::skip]
const TDL_C: TapTable = &[
    (0.0000, -4.4), (0.2099, -1.2), (0.2219, -3.5), (0.2329, -5.2), (0.2176, -2.5),
    (0.6366, 0.0), (0.6448, -2.2), (0.6560, -3.9), (0.6584, -7.4), (0.7935, -7.1),
    (0.8213, -10.7), (0.9336, -11.1), (1.2285, -5.1), (1.3083, -6.8), (2.1704, -8.7),
    (2.7105, -13.2), (4.2589, -13.9), (4.6003, -13.9), (5.4902, -15.8), (5.6077, -17.1),
    (6.3065, -16.0), (6.6374, -15.7), (7.0427, -21.6), (8.6523, -22.8),
];
